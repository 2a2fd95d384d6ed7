package database

import (
	"bytes"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
)

// CopyWhole is CopyOut for a job's source. A value that does not fit the type
// that PostgreSQL gave its column is kept as opaque. One that does not fit a type
// that the job declared is a reject, whose error names its key.
func CopyWhole(ctx context.Context, conn *pgx.Conn, query string, t *catalog.Table, batchRows int, emit Emit) error {
	return CopyOut(ctx, conn, query, t, batchRows, finishing(emit, func(part *changelog.Part) {
		keepOpaque(part, t)
		nameKeys(part, t, ParsePostgres)
	}))
}

// finishing returns an Emit that has finish change each part once it is decoded.
func finishing(emit Emit, finish func(*changelog.Part)) Emit {
	return func(decode func() (changelog.Part, error)) error {
		return emit(func() (changelog.Part, error) {
			part, err := decode()
			if err == nil {
				finish(&part)
			}
			return part, err
		})
	}
}

// fieldsOf splits a line of COPY's text format. NULL is nil.
func fieldsOf(line string) [][]byte {
	fields := bytes.Split([]byte(line), []byte("\t"))
	for i, field := range fields {
		fields[i] = nil
		if string(field) != `\N` {
			fields[i] = appendUnescaped([]byte{}, field)
		}
	}
	return fields
}

// keepOpaque reads a part's rejects again, and puts those that opaque values save back among its rows.
func keepOpaque(part *changelog.Part, t *catalog.Table) {
	if len(part.Rejects) == 0 {
		return
	}
	b, rejects := part.Batch, part.Rejects
	good, next := b.Len, 0
	var order []int32
	part.Rejects = nil
	for _, r := range rejects {
		for ; next < r.Row; next++ {
			order = append(order, int32(next))
		}
		if r.Err = appendWhole(b, t, fieldsOf(r.Record)); r.Err != nil {
			r.Row = len(order)
			part.Rejects = append(part.Rejects, r)
			continue
		}
		order = append(order, int32(b.Len))
		b.Len, b.Positions = b.Len+1, append(b.Positions, r.Position)
	}
	for ; next < good; next++ {
		order = append(order, int32(next))
	}
	part.Batch = b.Take(order)
}

// appendWhole appends a value to each of b's columns, or leaves them as they were.
func appendWhole(b *changelog.Batch, t *catalog.Table, fields [][]byte) error {
	for i, c := range t.Columns {
		parse := KeepPostgres
		if c.SourceType == "" { // the job declared its type
			parse = ParsePostgres
		}
		if fields[i] == nil {
			b.Columns[i].AppendNull()
		} else if err := parse(b.Columns[i], fields[i]); err != nil {
			b.DiscardRow()
			return fmt.Errorf("column %q: %w", c.Name, err)
		}
	}
	return nil
}

// nameKeys has the errors of a part's rows and rejects name their keys.
func nameKeys(part *changelog.Part, t *catalog.Table, parse parser) {
	part.ShowKey = true
	if len(t.PrimaryKey.Columns) == 0 {
		return
	}
	for n, r := range part.Rejects {
		row, fields := changelog.NewBatch(t, 1), fieldsOf(r.Record)
		for _, i := range t.KeyIndexes() {
			if fields[i] == nil {
				row.Columns[i].AppendNull()
			} else if parse(row.Columns[i], fields[i]) != nil {
				row.Columns[i].AppendOpaque(string(bytes.ToValidUTF8(fields[i], []byte("?"))))
			}
		}
		part.Rejects[n].Err = fmt.Errorf("%s: %w", changes.NameKey(t, row, 0), r.Err)
	}
}
