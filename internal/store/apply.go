package store

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

// rowError is the fault of one row of a batch.
type rowError struct {
	batch *changelog.Batch
	row   int
	err   error
}

func (e rowError) Unwrap() error { return e.err }

func (e rowError) Error() string {
	if e.batch.Positions == nil {
		return fmt.Sprintf("row %d: %v", e.row+1, e.err)
	}
	return e.err.Error()
}

// Position lets a job say where in its input the row came from.
func (e rowError) Position() int64 { return e.batch.Position(e.row) }

// Rules refine how changes meet the rows that a keyed table holds.
type Rules struct {
	// Kept are columns that the changes do not carry: a row that exists keeps its values.
	Kept []int
	// CheckOld makes it an error if a -U or a -D is not the stored row of its key.
	CheckOld bool
	// Identity, if set, makes it an error to add a row onto one that differs in these columns.
	Identity []int
}

// Changes are a batch that is checked and encoded for a table.
type Changes struct {
	batch *changelog.Batch
	rows  [][]byte
	// keys are the distinct keys, in order; slots gives each row's index among them.
	keys  [][]byte
	slots []int32
}

// Prepare does the part of Draft.Apply that needs no draft, on any goroutine.
func Prepare(schema *catalog.Table, b *changelog.Batch) (*Changes, error) {
	if err := checkRows(schema, b); err != nil {
		return nil, err
	}
	c := &Changes{batch: b, rows: encodeRows(b)}
	key := schema.KeyIndexes()
	if key == nil {
		return c, nil
	}
	keys := encodeEach(b.Len, 8*b.Len*len(key), func(to []byte, i int) []byte { return rowcodec.AppendSortedKey(to, b, key, i) })
	order := make([]int32, b.Len)
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(i, j int32) int { return bytes.Compare(keys[i], keys[j]) })
	c.keys, c.slots = make([][]byte, 0, b.Len), make([]int32, b.Len)
	for n, i := range order {
		if n == 0 || !bytes.Equal(keys[i], keys[order[n-1]]) {
			c.keys = append(c.keys, keys[i])
		}
		c.slots[i] = int32(len(c.keys) - 1)
	}
	return c, nil
}

func encodeRows(b *changelog.Batch) [][]byte {
	return encodeEach(b.Len, b.Size(0, b.Len)+b.Len*len(b.Columns), func(to []byte, i int) []byte { return rowcodec.Encode(to, b, i) })
}

// encodeEach returns what encode appends for each row, in one buffer of about size bytes.
func encodeEach(rows, size int, encode func(to []byte, i int) []byte) [][]byte {
	each, data := make([][]byte, rows), make([]byte, 0, size)
	for i := range each {
		start := len(data)
		data = encode(data, i)
		each[i] = data[start:len(data):len(data)]
	}
	return each
}

func checkRows(schema *catalog.Table, b *changelog.Batch) error {
	name, key := schema.ID.Name, schema.KeyIndexes()
	if !slices.EqualFunc(schema.Columns, b.Columns, func(c catalog.Column, v *abi.Vector) bool { return v.Len == b.Len && c.Type.Equal(v.Type) }) {
		return fmt.Errorf("the rows do not have the columns of table %q", name)
	}
	if i := slices.IndexFunc(b.Kinds, func(k abi.RowKind) bool { return k != abi.Insert }); i >= 0 && key == nil {
		return rowError{b, i, fmt.Errorf("table %q has no primary key, so it is append-only: its rows cannot be updated or deleted", name)}
	}
	for c, column := range schema.Columns {
		for i := 0; column.NotNull && i < min(b.Len, 8*len(b.Columns[c].Valid)); i++ {
			if b.Columns[c].IsNull(i) && (b.Kind(i).Adds() || slices.Contains(key, c)) {
				return rowError{b, i, fmt.Errorf("column %q of table %q is NOT NULL, but has no value", column.Name, name)}
			}
		}
	}
	return nil
}

// Apply makes changes to a table, and returns how many rows they added, updated
// or deleted. With a key, +I and +U are upserts, and -U and -D need only the key.
func (d *Draft) Apply(ctx context.Context, t *Table, b *changelog.Batch) (changed int64, err error) {
	c, err := Prepare(t.Schema, b)
	if err != nil {
		return 0, err
	}
	return d.Write(ctx, t, c, Rules{})
}

// Write is Apply for changes that were prepared with t's columns and key.
func (d *Draft) Write(ctx context.Context, t *Table, c *Changes, rules Rules) (changed int64, err error) {
	var again change
	if d.edit == nil {
		if again, err = d.record(t, c, rules); err != nil {
			d.broken = d.store.explain(err)
		}
	}
	err = d.changeTable(ctx, t, func(ctx context.Context, w *writer) (err error) {
		changed, err = w.write(ctx, c, rules)
		return err
	}, again)
	return changed, err
}

func (w *writer) write(ctx context.Context, c *Changes, rules Rules) (changed int64, err error) {
	t := w.table
	if !t.keyed() {
		return int64(len(c.rows)), w.logAll(abi.Insert, c.batch, c.rows)
	}
	m := merge{writer: w, Changes: c, Rules: rules, partitionOf: t.partitioner(), scratch: changelog.NewBatch(t.Schema, 1)}
	err = m.run(ctx)
	return m.changed, err
}

func (w *writer) logAll(kind abi.RowKind, b *changelog.Batch, rows [][]byte) error {
	partitionOf := w.table.partitioner()
	for i, row := range rows {
		w.log(kind, row, partitionOf(b.Columns, i))
		if err := w.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}
