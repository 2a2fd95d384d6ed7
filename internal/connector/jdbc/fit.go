package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
)

// isOurs reports whether a column is just what the sink would make for c, as a key that MySQL keeps short is.
func isOurs(db *database.DB, t *catalog.Table, column, c catalog.Column) bool {
	return hasType(column, db.TypeName(t, c)) || db.IsShortKey(t, column, c)
}

func hasType(column catalog.Column, typeName string) bool {
	name, _, _ := strings.Cut(typeName, " COLLATE")
	return strings.EqualFold(name, column.SourceType)
}

// holds reports whether a table's column can take those of a stream. What only values can tell is left to fit.
func holds(db *database.DB, column, c catalog.Column) bool {
	to, from := column.Type, c.Type
	switch {
	case column.Length > 0 && c.Length > column.Length:
		return false
	case db.Dialect() == database.MySQL && (to.Kind == catalog.Float || to.Kind == catalog.Double) && strings.Contains(column.SourceType, ","):
		return column.SourceType == c.SourceType && to.Kind == from.Kind // it rounds to its scale
	case db.Dialect() == database.MySQL && column.SourceType == "tinyint(1)" && from.Kind == catalog.TinyInt:
		return true // it is read as a boolean, but keeps any tinyint
	case to.Kind == catalog.Array && from.Kind == catalog.Array:
		element := from.Fields[0].Type
		return !element.Kind.IsNested() && holds(db, catalog.Column{Type: to.Fields[0].Type}, catalog.Column{Type: element})
	case from.Kind.IsNested():
		return to.Kind == catalog.String
	case to.Kind == from.Kind && to.Kind.IsTemporal(), to.Holds(from):
		return true
	case db.Dialect() == database.MySQL && to.Kind >= catalog.Timestamp && from.Kind >= catalog.Timestamp:
		return true // the session is in UTC
	}
	return db.Dialect() != database.PostgreSQL && from.Kind == catalog.Boolean && to.Kind.IsInteger()
}

// fit checks that a stream's values will land in a table exactly. It is safe for concurrent use.
type fit struct{ columns []columnFit }

type columnFit struct {
	name           string
	notNull, isKey bool
	guard          *database.Guard
}

// newFit is for a table that has each of the stream's columns.
func newFit(db *database.DB, live *database.Definition, stream *catalog.Table, key []int) *fit {
	f := &fit{}
	for i, c := range stream.Columns {
		column, isKey := live.Columns[find(db, live.Table, c.Name)], slices.Contains(key, i)
		f.columns = append(f.columns, columnFit{column.Name, column.NotNull || isKey, isKey, db.Guard(live, column, c)})
	}
	return f
}

// doubt has the values of one column of a batch that only the server can judge, each once.
type doubt struct {
	column *columnFit
	batch  *changelog.Batch
	values []string
	// rows has the first row with each value.
	rows []int
}

var errNull = errors.New("the value is NULL, which the table does not allow")

// check refuses a batch with a value that its column would change. The doubts must be resolved before it is written.
func (f *fit) check(b *changelog.Batch) (doubts []doubt, err error) {
	for j, v := range b.Columns {
		d := doubt{column: &f.columns[j], batch: b}
		if err := d.check(v); err != nil {
			return nil, err
		}
		if d.values != nil {
			doubts = append(doubts, d)
		}
	}
	return doubts, nil
}

func (d *doubt) check(v *abi.Vector) error {
	c := d.column
	if c.guard.PassesAll() && (!c.notNull || len(v.Valid) == 0) {
		return nil
	}
	var row int
	seen := map[string]bool{}
	add := func(s string) {
		if !seen[s] {
			seen[s] = true
			d.values, d.rows = append(d.values, s), append(d.rows, row)
		}
	}
	for row = range d.batch.Len {
		if !c.isKey && !d.batch.Kind(row).Adds() { // only the key of a removed row is sent
			continue
		}
		if c.notNull && v.IsNull(row) {
			return d.placed(row, errNull)
		}
		if err := c.guard.Check(v, row, add); err != nil {
			return d.placed(row, err)
		}
	}
	return nil
}

func (d *doubt) placed(row int, err error) error {
	return rowError{fmt.Errorf("column %q: %w", d.column.name, err), d.batch.Position(row)}
}

// resolve asks the server about doubtful values, and fails if it would change one.
func (s *session) resolve(ctx context.Context, doubts []doubt) error {
	for _, d := range doubts {
		if err := s.ready(ctx); err != nil {
			return err
		}
		i, err := d.column.guard.Ask(ctx, s.conn, d.values)
		switch {
		case i >= 0:
			return d.placed(d.rows[i], err)
		case err != nil:
			return fmt.Errorf("column %q: %w", d.column.name, err)
		}
	}
	return nil
}
