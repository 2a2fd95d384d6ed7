package store

import (
	"context"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

// replay makes the changes of a stale writer on its table as it is now.
func (d *Draft) replay(ctx context.Context, stale *writer) error {
	now, err := d.View.Table(ctx, stale.table.Name)
	if err != nil {
		return err
	}
	bothAltered := now.Version() != stale.base.Version && stale.Version != stale.base.Version
	if bothAltered {
		return now.changedMeanwhile()
	}
	w, err := d.writer(ctx, now)
	if err != nil {
		return err
	}
	for _, c := range stale.journal {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := w.apply(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// record keeps some changes in the scratch file, each as its kind and its row.
// It returns what writes them again.
func (d *Draft) record(t *Table, c *Changes, rules Rules) (change, error) {
	start := d.scratch.size()
	for i, row := range c.rows {
		d.scratch.buffer = append(append(d.scratch.buffer, byte(c.batch.Kind(i))), row...)
	}
	end, rows := d.scratch.size(), len(c.rows)
	return func(ctx context.Context, w *writer) error {
		data, err := d.scratch.read(start, end)
		if err != nil {
			return err
		}
		b := changelog.NewBatch(t.Schema, rows)
		for range rows {
			if data, err = rowcodec.Decode(b, abi.RowKind(data[0]), data[1:]); err != nil {
				return err
			}
		}
		b.Positions = make([]int64, rows) // an error must not pass off a row's place in the batch as that in the input
		return w.writeFrom(ctx, t.Version(), b, rules)
	}, d.scratch.flushIfFull()
}

// writeFrom writes changes that were made for an earlier version of the table, as if they had come before the later ones.
func (w *writer) writeFrom(ctx context.Context, version int, b *changelog.Batch, rules Rules) (err error) {
	for v := version + 1; v <= w.Version; v++ {
		step := w.table.Step(v)
		if !rowcodec.SameSortedKeys(step) {
			return w.table.changedMeanwhile()
		}
		if b, err = b.Evolve(step); err != nil {
			return err
		}
		rules = rules.after(step)
	}
	c, err := Prepare(w.table.Schema, b)
	if err != nil {
		return err
	}
	_, err = w.write(ctx, c, rules)
	return err
}

// after returns the rules for the same changes once the table has other columns. They carry no new one.
func (r Rules) after(d catalog.Diff) Rules {
	next := Rules{CheckOld: r.CheckOld}
	for c, source := range d.Sources {
		if source == catalog.Computed || slices.Contains(r.Kept, source) {
			next.Kept = append(next.Kept, c)
		}
		if slices.Contains(r.Identity, source) {
			next.Identity = append(next.Identity, c)
		}
	}
	return next
}
