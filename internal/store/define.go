package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

// Create makes an empty table, or returns an ErrTableExists. p may be nil.
func (tx *Tx) Create(ctx context.Context, name string, schema *catalog.Table, p *Partition) (*Table, error) {
	return tx.create(ctx, &Table{Name: name, Schema: schema, Partition: p})
}

// CreateDerived is Create for a job, which makes the table to fit its rows.
func (tx *Tx) CreateDerived(ctx context.Context, name string, schema *catalog.Table, p *Partition) (*Table, error) {
	return tx.create(ctx, &Table{Name: name, Schema: schema, Partition: p, Derived: true})
}

func (tx *Tx) create(ctx context.Context, t *Table) (*Table, error) {
	schema, err := Define(t.Name, t.Schema, t.Partition)
	if err != nil {
		return nil, err
	}
	if other, err := tx.Table(ctx, t.Name); err == nil {
		return nil, fmt.Errorf("%w %q", ErrTableExists, other.Name)
	} else if !errors.Is(err, ErrNoTable) {
		return nil, err
	}
	t.UID = fold(rand.Text()[:8])
	const insert = "INSERT INTO tables (folded, uid, derived) VALUES (?, ?, ?) RETURNING id"
	if err := tx.tx.QueryRowContext(context.WithoutCancel(ctx), insert, fold(t.Name), t.UID, t.Derived).Scan(&t.id); err != nil {
		return nil, err
	}
	t = t.withVersion(catalog.Compare(&catalog.Table{}, schema, nil), t.Partition, 0)
	return t, tx.saveVersion(ctx, t, 0)
}

// withVersion returns the table with d.To as its schema from an offset on.
func (t *Table) withVersion(d catalog.Diff, p *Partition, first int64) *Table {
	lastID := 0
	for _, v := range t.versions {
		lastID = max(lastID, slices.Max(v.ids))
	}
	v := version{schema: d.To, first: first}
	for _, source := range d.Sources {
		if source == catalog.Computed {
			lastID++
			v.ids = append(v.ids, lastID)
		} else {
			v.ids = append(v.ids, t.versions[t.Version()].ids[source])
		}
	}
	next := *t
	next.Schema, next.Partition, next.versions = d.To, p, append(slices.Clip(t.versions), v)
	return &next
}

// saveVersion stores one of a table's versions, and its partitioning.
func (tx *Tx) saveVersion(ctx context.Context, t *Table, number int) error {
	v := t.versions[number]
	definition, err := config.EncodeTable(v.schema)
	if err != nil {
		return err
	}
	ids, _ := json.Marshal(v.ids) // integers always can
	if err := tx.exec(ctx, "INSERT INTO schemas VALUES (?, ?, ?, ?, ?)", t.id, number, v.first, string(ids), definition); err != nil {
		return err
	}
	p := cmp.Or(t.Partition, &Partition{})
	return tx.exec(ctx, "UPDATE tables SET partition_unit = ?, partition_column = ? WHERE id = ?", p.Unit, p.Column, t.id)
}

func (w *writer) redefine(d catalog.Diff, p *Partition) {
	if !d.Same() {
		w.epoch++
	}
	w.table = w.table.withVersion(d, p, w.LogEnd)
	w.Version = w.table.Version()
}

// Drop removes a table with its log, its files and the positions of the jobs that write it.
func (tx *Tx) Drop(ctx context.Context, t *Table) error {
	if _, err := tx.Extent(ctx, t); err != nil {
		return err
	}
	tx.store.segments.share(t.id, nil, nil)
	tx.dropped = append(tx.dropped, t.Name)
	const markAsGarbage = "UPDATE tables SET folded = '$' || id, log_start = ?1, log_kept = ?1 WHERE id = ?2"
	if err := tx.exec(ctx, markAsGarbage, int64(math.MaxInt64), t.id); err != nil {
		return err
	}
	if err := tx.exec(ctx, "DELETE FROM definitions WHERE table_id = ?", t.id); err != nil {
		return err
	}
	return tx.dropPositions(ctx, t)
}

// Alter gives a table the columns and options of diff.To; diff.From is its schema. No
// row is rewritten. It refuses to narrow a column, or to change the key.
func (d *Draft) Alter(ctx context.Context, t *Table, diff catalog.Diff) (*Table, error) {
	alter := func(_ context.Context, w *writer) error { return w.alter(diff) }
	if err := d.changeTable(ctx, t, alter, alter); err != nil {
		return nil, err
	}
	return d.writers[t.id].table, nil
}

func (w *writer) alter(d catalog.Diff) (err error) {
	t := w.table
	d.From = t.Schema
	var p *Partition
	if t.Partition != nil {
		at := slices.Index(d.Sources, t.Schema.Index(t.Partition.Column))
		if at < 0 {
			return fmt.Errorf("column %q cannot be dropped: table %q is partitioned by it", t.Partition.Column, t.Name)
		}
		p = &Partition{t.Partition.Unit, d.To.Columns[at].Name}
	}
	for _, c := range t.Schema.KeyIndexes() {
		if !slices.Contains(d.Sources, c) {
			return fmt.Errorf("column %q cannot be dropped: it is in the key of table %q", t.Schema.Columns[c].Name, t.Name)
		}
	}
	if d.To, err = Define(t.Name, d.To, p); err != nil {
		return err
	}
	if err := checkAlter(d, w.Rows > 0); err != nil {
		return fmt.Errorf("table %q: %w", t.Name, err)
	}
	w.redefine(d, p)
	return nil
}

func checkAlter(d catalog.Diff, hasRows bool) error {
	for _, c := range d.Changes() {
		switch {
		case c.New == nil:
		case c.Old == nil && c.New.NotNull && c.New.Default == nil && hasRows:
			return fmt.Errorf("the new column %q is NOT NULL, so it needs a default for the rows that exist", c.New.Name)
		case c.Old == nil:
		case !c.New.Type.Holds(c.Old.Type):
			return fmt.Errorf("column %q cannot change from %s to %s, which does not hold all its values", c.Old.Name, c.Old.Type, c.New.Type)
		case c.New.NotNull && !c.Old.NotNull && hasRows:
			return fmt.Errorf("column %q cannot become NOT NULL while the table has rows", c.Old.Name)
		}
	}
	if !rowcodec.SameSortedKeys(d) {
		return errors.New("its primary key cannot change, except to wider integers or more decimal digits")
	}
	return nil
}

// Truncate deletes every row, and logs a -D for each.
func (d *Draft) Truncate(ctx context.Context, t *Table) error {
	truncate := func(ctx context.Context, w *writer) error { return w.truncate(ctx) }
	return d.changeTable(ctx, t, truncate, truncate)
}

func (w *writer) truncate(ctx context.Context) error {
	err := w.scanRows(ctx, decoded(func(b *changelog.Batch) error { return w.logAll(abi.Delete, b, encodeRows(b)) }))
	if err != nil {
		return err
	}
	if err := w.flush(); err != nil {
		return err
	}
	clear(w.tallies)
	w.liveFrom, w.Bytes, w.truncated = w.LogEnd, 0, true
	w.epoch++
	if w.tree == nil { // the scan has opened it, if there is one
		return nil
	}
	return w.tree.Clear()
}

// scanRows hands over the table's rows, with the draft's changes so far.
func (w *writer) scanRows(ctx context.Context, emit func(Piece) error) error {
	t, drafted := w.table, w.blocks
	if t.keyed() {
		tree, err := w.openTree(ctx)
		if err != nil {
			return err
		}
		return t.scanTree(ctx, tree, blockRows, emit)
	}
	stored := logWalk{offsets: Range{w.liveFrom, w.base.LogEnd - 1}, partitions: Everything, batchRows: blockRows}
	if err := w.draft.View.walkLog(ctx, t, stored, emit); err != nil {
		return err
	}
	for _, b := range drafted {
		if b.first < w.liveFrom {
			continue
		}
		whole, err := w.readBlock(b)
		if err != nil {
			return err
		}
		if err := emit(func() (*changelog.Batch, error) { return t.decodeBlocks([]block{whole}, false) }); err != nil {
			return err
		}
	}
	return nil
}

// Replace truncates a table, and gives it any other schema, key and partitions.
// In older log rows, a column is NULL unless one of its name had values that it can hold.
func (d *Draft) Replace(ctx context.Context, t *Table, schema *catalog.Table, p *Partition) (*Table, error) {
	schema, err := Define(t.Name, schema, p)
	if err != nil {
		return nil, err
	}
	if reflect.DeepEqual(schema, t.Schema) && reflect.DeepEqual(p, t.Partition) {
		return t, d.Truncate(ctx, t)
	}
	diff := catalog.Compare(t.Schema, schema, nil)
	for i, source := range diff.Sources {
		if source != catalog.Computed && !schema.Columns[i].Type.Holds(t.Schema.Columns[source].Type) {
			diff.Sources[i] = catalog.Computed
		}
	}
	replace := func(ctx context.Context, w *writer) error {
		if err := w.truncate(ctx); err != nil {
			return err
		}
		w.redefine(diff, p)
		return nil
	}
	if err := d.changeTable(ctx, t, replace, replace); err != nil {
		return nil, err
	}
	return d.writers[t.id].table, nil
}
