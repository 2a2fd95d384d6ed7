package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// ErrNoTable reports a table that does not exist.
var ErrNoTable = errors.New("there is no such table")

// Definition is a table, with what only a writer needs to know.
type Definition struct {
	*catalog.Table
	// Filled has the columns that get a value when none is written, and
	// Generated those that take none.
	Filled, Generated map[string]bool
	// Volatile is set if writes to it cannot be rolled back.
	Volatile bool

	// inherited is set if other tables of PostgreSQL inherit from it. A SELECT gives their rows too, which its keys do not bind.
	inherited bool
	// storage has what a Guard needs to know of a column beyond its type.
	storage map[string]storage
	// unverified has the columns whose NOT NULL does not cover old rows.
	unverified []string
	// strict is set for a STRICT table of SQLite.
	strict bool
}

// storage is how a server keeps the values of a column, or the items of its arrays.
type storage struct {
	// name is PostgreSQL's type beneath any domain, or "enum". spelled also has its modifier.
	name, spelled string
	// scale is that of PostgreSQL's numeric.
	scale int
	// length is the characters of PostgreSQL's varchar, or the bytes of MySQL's text.
	length int64
	// charset is MySQL's.
	charset string
}

func newDefinition(id catalog.ID) *Definition {
	return &Definition{Table: &catalog.Table{ID: id}, Filled: map[string]bool{}, Generated: map[string]bool{},
		storage: map[string]storage{}}
}

// Describe returns a table or a view as the database defines it, less any key that does not hold for all its rows.
func (db *DB) Describe(ctx context.Context, id catalog.ID) (*catalog.Table, error) {
	d, err := db.Define(ctx, db.pool, id)
	if err != nil {
		return nil, err
	}
	if d.inherited {
		d.PrimaryKey, d.Constraints = catalog.Key{}, nil
	}
	if db.name == SQLite {
		if err := db.verifySQLiteKeys(rowsFrom(ctx, db.pool), d); err != nil {
			return nil, Transient(fmt.Errorf("table %s: %w", id, err))
		}
	}
	return d.asRead(), nil
}

// asRead returns the table without the NOT NULLs that only new rows must meet.
func (d *Definition) asRead() *catalog.Table {
	for _, name := range d.unverified {
		if !slices.Contains(d.PrimaryKey.Columns, name) {
			d.Columns[d.Index(name)].NotNull = false
		}
	}
	return d.Table
}

// Define is Describe for a writer, as one connection sees the table.
func (db *DB) Define(ctx context.Context, q Querier, id catalog.ID) (*Definition, error) {
	d, err := db.dialect.define(ctx, q, id)
	if err != nil {
		return nil, Transient(fmt.Errorf("table %s: %w", id, err))
	}
	return d, nil
}

// DescribeQuery returns the columns of a query's result.
func (db *DB) DescribeQuery(ctx context.Context, query string) ([]catalog.Column, error) {
	columns, err := db.dialect.describeQuery(ctx, db, query)
	return columns, Transient(err)
}

// rowsOf runs a catalog query, and gives each value as text and NULL as "".
type rowsOf func(query string, args ...any) ([][]string, error)

func rowsFrom(ctx context.Context, q Querier) rowsOf {
	return func(query string, args ...any) (all [][]string, err error) {
		rows, err := q.QueryContext(ctx, query, args...)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		names, err := rows.Columns()
		if err != nil {
			return nil, err
		}
		values, into := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range values {
			into[i] = &values[i]
		}
		for rows.Next() {
			if err := rows.Scan(into...); err != nil {
				return nil, err
			}
			row := make([]string, len(values))
			for i, v := range values {
				row[i] = v.String
			}
			all = append(all, row)
		}
		return all, rows.Err()
	}
}

// addKeys takes rows of a unique index's name, 1 if it is primary, and one of
// its columns or else "". The rows of an index are together and in order.
func (d *Definition) addKeys(rows [][]string) {
	for len(rows) > 0 {
		first := rows[0]
		var columns []string
		for ; len(rows) > 0 && rows[0][0] == first[0]; rows = rows[1:] {
			columns = append(columns, rows[0][2])
		}
		switch {
		case slices.ContainsFunc(columns, func(name string) bool { return d.Index(name) < 0 }): // as a partial index, it is no key
		case first[1] == "1":
			d.SetPrimaryKey(catalog.Key{Name: first[0], Columns: columns})
		default:
			d.Constraints = append(d.Constraints, catalog.Constraint{Name: first[0], Kind: catalog.UniqueKey, Columns: columns})
		}
	}
}

var constantPattern = regexp.MustCompile(`(?is)^\(?(?:'((?:[^']|'')*)'|(-?[0-9.]+(?:e[-+]?[0-9]+)?|true|false))\)?(?:::[\w ."]+(?:\([0-9,]+\))?[\w ]*(?:\[\])*)?$`)

// constant returns the text of an SQL expression that is only a literal.
func constant(expression string) (string, bool) {
	m := constantPattern.FindStringSubmatch(expression)
	if m == nil {
		return "", false
	}
	return strings.ReplaceAll(m[1], "''", "'") + m[2], true
}

// defaultOf respells a default from the database's way in ours, or returns nil.
func defaultOf(t catalog.Type, parse parser, value string) *string {
	v := abi.NewVector(t, 1)
	if parse(v, []byte(value)) != nil {
		return nil
	}
	return new(string(text.Append(nil, v, 0)))
}

var declaredPattern = regexp.MustCompile(`^([^(]*)(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?`)

// splitDeclared reads a type such as decimal(10,2). size is -1 if it has none.
func splitDeclared(declared string) (name string, size, scale int) {
	m := declaredPattern.FindStringSubmatch(strings.ToLower(declared))
	size, err := strconv.Atoi(m[2])
	if err != nil {
		size = -1
	}
	scale, _ = strconv.Atoi(m[3])
	return strings.TrimSpace(m[1]), size, scale
}

// decimalOrString returns STRING for a decimal that ours cannot hold.
func decimalOrString(precision, scale int) catalog.Type {
	if precision < 1 || precision > catalog.MaxPrecision || scale < 0 || scale > precision {
		return catalog.TypeOf(catalog.String)
	}
	return catalog.DecimalOf(precision, scale)
}

// withDigits gives a time the digits that it was declared with, if it was.
func withDigits(k catalog.Kind, digits int) catalog.Type {
	if digits < 0 || digits > 9 || k == catalog.Date || !k.IsTemporal() {
		return catalog.TypeOf(k)
	}
	return catalog.Type{Kind: k, Precision: digits, HasPrecision: true}
}
