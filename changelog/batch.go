// Package changelog holds rows with their kinds, as sources give them and sinks take them.
package changelog

import (
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// KindColumn is the column that carries row kinds in a file.
const KindColumn = "_change_type"

// Stream is what is known of a flow of rows before any moves.
type Stream struct {
	Table *catalog.Table
	Mode  abi.Mode
	// Partial is set by a source of a retract stream whose changes may lack their
	// old row or some values, or come twice. The job completes them from the rows that it keeps by key.
	Partial bool
}

// Batch is consecutive rows of one stream. Once shared it is not changed.
type Batch struct {
	Len int
	// Columns has a vector of Len values for each of the table's columns.
	Columns []*abi.Vector
	// Kinds is nil if every row is +I.
	Kinds []abi.RowKind
	// Positions gives each row's line or number in its source, from 1; or is nil.
	Positions []int64
	// EventTimes is nil, or a BIGINT vector of when each change happened at its
	// source, in milliseconds since 1970.
	EventTimes *abi.Vector
	// Carried is what a source sends beside its rows for a sink of its own kind, such as the headers
	// of messages; or is nil. The sink finds a row's share by its position. The job only passes it on.
	Carried any
}

// NewBatch returns an empty batch with room for about capacity rows.
func NewBatch(t *catalog.Table, capacity int) *Batch {
	b := &Batch{Columns: make([]*abi.Vector, len(t.Columns))}
	for i, c := range t.Columns {
		b.Columns[i] = abi.NewVector(c.Type, capacity)
	}
	return b
}

// Kind returns the kind of row i.
func (b *Batch) Kind(i int) abi.RowKind {
	if b.Kinds == nil {
		return abi.Insert
	}
	return b.Kinds[i]
}

// Position returns the position of row i, or 0 if it is not known.
func (b *Batch) Position(i int) int64 {
	if b.Positions == nil {
		return 0
	}
	return b.Positions[i]
}

// Row returns a copy of row i, as abi.Vector.Value gives each column.
func (b *Batch) Row(i int) []any {
	row := make([]any, len(b.Columns))
	for j, c := range b.Columns {
		row[j] = c.Value(i)
	}
	return row
}

// AppendRow appends a row of the values that abi.Vector.AppendValue takes, one
// for each column, to a batch without positions. After an error the batch is as it was.
func (b *Batch) AppendRow(kind abi.RowKind, values ...any) error {
	if len(values) != len(b.Columns) {
		return fmt.Errorf("the row has %d values, but the table has %d columns", len(values), len(b.Columns))
	}
	for i, c := range b.Columns {
		if err := c.AppendValue(values[i]); err != nil {
			b.DiscardRow()
			return err
		}
	}
	b.EndRow(kind)
	return nil
}

// EndRow completes a row whose values the caller has appended to every column.
func (b *Batch) EndRow(kind abi.RowKind) {
	if b.Kinds == nil && kind != abi.Insert {
		b.Kinds = make([]abi.RowKind, b.Len, b.Len+1)
	}
	if b.Kinds != nil {
		b.Kinds = append(b.Kinds, kind)
	}
	b.Len++
}

// DiscardRow removes the values of a row that was begun and not ended.
func (b *Batch) DiscardRow() {
	for _, c := range b.Columns {
		c.Truncate(b.Len)
	}
}

// Size returns the bytes that the rows from start to end take.
func (b *Batch) Size(start, end int) int {
	size := 0
	for _, c := range b.Columns {
		size += c.Size(start, end)
	}
	return size
}

// Slice returns the rows from start to end: b itself if that is all of them.
func (b *Batch) Slice(start, end int) *Batch {
	if start == 0 && end == b.Len {
		return b
	}
	out := b.mapVectors(end-start, func(v *abi.Vector) *abi.Vector { return v.Slice(start, end) })
	if b.Kinds != nil {
		out.Kinds = b.Kinds[start:end:end]
	}
	if b.Positions != nil {
		out.Positions = b.Positions[start:end:end]
	}
	return out
}

// Take returns a new batch of the given rows, in that order.
func (b *Batch) Take(rows []int32) *Batch {
	out := b.mapVectors(len(rows), func(v *abi.Vector) *abi.Vector { return v.Take(rows) })
	out.Kinds, out.Positions = take(b.Kinds, rows), take(b.Positions, rows)
	return out
}

// Project returns the same rows with only the given columns, sharing their values.
func (b *Batch) Project(columns []int) *Batch {
	out := *b
	out.Columns = make([]*abi.Vector, len(columns))
	for i, from := range columns {
		out.Columns[i] = b.Columns[from]
	}
	return &out
}

// AppendKey appends bytes that stand for the given columns of row i.
func (b *Batch) AppendKey(key []byte, columns []int, i int) []byte {
	for _, c := range columns {
		key = b.Columns[c].AppendKey(key, i)
	}
	return key
}

func (b *Batch) mapVectors(rows int, f func(*abi.Vector) *abi.Vector) *Batch {
	out := &Batch{Len: rows, Columns: make([]*abi.Vector, len(b.Columns)), Carried: b.Carried}
	for i, c := range b.Columns {
		out.Columns[i] = f(c)
	}
	if b.EventTimes != nil {
		out.EventTimes = f(b.EventTimes)
	}
	return out
}

func take[T any](values []T, rows []int32) []T {
	if values == nil {
		return nil
	}
	out := make([]T, len(rows))
	for i, row := range rows {
		out[i] = values[row]
	}
	return out
}
