package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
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
	err = tx.change(ctx, func(ctx context.Context) error {
		err := tx.tx.QueryRowContext(ctx, "INSERT INTO tables (folded, uid, derived) VALUES (?, ?, ?) RETURNING id", fold(t.Name), t.UID, t.Derived).Scan(&t.id)
		if err != nil {
			return err
		}
		t, err = tx.addVersion(ctx, t, catalog.Compare(&catalog.Table{}, schema, nil), t.Partition, 0)
		return err
	})
	return t, err
}

// addVersion stores d.To as the table's schema from an offset on.
func (tx *Tx) addVersion(ctx context.Context, t *Table, d catalog.Diff, p *Partition, first int64) (*Table, error) {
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
	definition, err := config.EncodeTable(d.To)
	if err != nil {
		return nil, err
	}
	ids, _ := json.Marshal(v.ids) // integers always can
	if err := tx.exec(ctx, "INSERT INTO schemas VALUES (?, ?, ?, ?, ?)", t.id, next.Version(), first, string(ids), definition); err != nil {
		return nil, err
	}
	if p == nil {
		p = &Partition{}
	}
	return &next, tx.exec(ctx, "UPDATE tables SET partition_unit = ?, partition_column = ? WHERE id = ?", p.Unit, p.Column, t.id)
}

func (w *writer) redefine(ctx context.Context, d catalog.Diff, p *Partition) (err error) {
	if !d.Same() {
		w.epoch++
	}
	t, err := w.tx.addVersion(ctx, w.table, d, p, w.LogEnd)
	if err == nil {
		w.table, w.Version = t, t.Version()
	}
	return err
}

// Drop removes a table with its log, its files and the positions of the jobs that write it.
func (tx *Tx) Drop(ctx context.Context, t *Table) error {
	if _, err := tx.Extent(ctx, t); err != nil {
		return err
	}
	return tx.change(ctx, func(ctx context.Context) error {
		delete(tx.writers, t.id)
		tx.store.segments.share(t.id, nil, nil)
		tx.dropped = append(tx.dropped, t.Name)
		if err := tx.exec(ctx, "DELETE FROM tables WHERE id = ?", t.id); err != nil {
			return err
		}
		return tx.dropPositions(ctx, t)
	})
}

// Alter gives a table the columns and options of d.To; d.From is its schema. No
// row is rewritten. It refuses to narrow a column, or to change the key.
func (tx *Tx) Alter(ctx context.Context, t *Table, d catalog.Diff) (altered *Table, err error) {
	e, err := tx.current(ctx, t)
	if err != nil {
		return nil, err
	}
	d.From = t.Schema
	var p *Partition
	if t.Partition != nil {
		at := slices.Index(d.Sources, t.Schema.Index(t.Partition.Column))
		if at < 0 {
			return nil, fmt.Errorf("column %q cannot be dropped: table %q is partitioned by it", t.Partition.Column, t.Name)
		}
		p = &Partition{t.Partition.Unit, d.To.Columns[at].Name}
	}
	for _, c := range t.Schema.KeyIndexes() {
		if !slices.Contains(d.Sources, c) {
			return nil, fmt.Errorf("column %q cannot be dropped: it is in the key of table %q", t.Schema.Columns[c].Name, t.Name)
		}
	}
	if d.To, err = Define(t.Name, d.To, p); err != nil {
		return nil, err
	}
	if err := checkAlter(d, e.Rows > 0); err != nil {
		return nil, fmt.Errorf("table %q: %w", t.Name, err)
	}
	err = tx.changeTable(ctx, t, func(ctx context.Context, w *writer) error {
		err := w.redefine(ctx, d, p)
		altered = w.table
		return err
	})
	return altered, err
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

// Truncate deletes every row, and logs a -D for each. It returns their count.
func (tx *Tx) Truncate(ctx context.Context, t *Table) (deleted int64, err error) {
	err = tx.changeTable(ctx, t, func(ctx context.Context, w *writer) error {
		deleted = w.Rows
		return w.truncate(ctx)
	})
	return deleted, err
}

func (w *writer) truncate(ctx context.Context) error {
	err := w.tx.scanRows(ctx, w.table, w.Extent, blockRows, decoded(func(b *changelog.Batch) error {
		return w.logAll(ctx, abi.Delete, b, encodeRows(b))
	}))
	if err != nil {
		return err
	}
	if err := w.flush(ctx); err != nil {
		return err
	}
	clear(w.tallies)
	w.liveFrom, w.Bytes = w.LogEnd, 0
	w.epoch++
	if tree := w.tx.trees[w.table.id]; tree != nil { // the scan has opened it, if there is one
		if err := tree.Clear(); err != nil {
			return err
		}
	}
	return w.tx.exec(ctx, "DELETE FROM partitions WHERE table_id = ?", w.table.id)
}

// Replace truncates a table, and gives it any other schema, key and partitions.
// In older log rows, a column is NULL unless one of its name had values that it can hold.
func (tx *Tx) Replace(ctx context.Context, t *Table, schema *catalog.Table, p *Partition) (replaced *Table, err error) {
	if schema, err = Define(t.Name, schema, p); err != nil {
		return nil, err
	}
	if reflect.DeepEqual(schema, t.Schema) && reflect.DeepEqual(p, t.Partition) {
		_, err := tx.Truncate(ctx, t)
		return t, err
	}
	d := catalog.Compare(t.Schema, schema, nil)
	for i, source := range d.Sources {
		if source != catalog.Computed && !schema.Columns[i].Type.Holds(t.Schema.Columns[source].Type) {
			d.Sources[i] = catalog.Computed
		}
	}
	err = tx.changeTable(ctx, t, func(ctx context.Context, w *writer) error {
		err := w.truncate(ctx)
		if err == nil {
			err = w.redefine(ctx, d, p)
		}
		replaced = w.table
		return err
	})
	return replaced, err
}
