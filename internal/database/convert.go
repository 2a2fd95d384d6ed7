package database

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// convert returns the one value of from as type t. It fails if that would round or cut it.
func convert(from *abi.Vector, t catalog.Type) (*abi.Vector, error) {
	to := abi.NewVector(t, 1)
	s := textOf(from, 0)
	switch kind := from.Type.Kind; {
	case kind == catalog.Bytes:
		s = from.Str(0)
	case kind == catalog.Boolean && t.Kind.IsNumeric():
		s = map[bool]string{false: "0", true: "1"}[from.Bool(0)]
	case kind == catalog.TimestampLTZ && t.Kind.IsTemporal(): // sessions are in UTC
		s = strings.TrimSuffix(s, "Z")
	}
	if parsePlain(to, []byte(s)) != nil {
		return nil, errInexact
	}
	if t.Kind == catalog.Float || t.Kind == catalog.Double {
		back := textOf(to, 0)
		if back != s && !sameNumber(back, strings.TrimSpace(s)) {
			return nil, errInexact
		}
	}
	return to, nil
}

var errInexact = errors.New("the column has a value that the new type would round, cut or not take")

// defaultValue returns c's default as a vector of one value, or nil if it has none that fits its type.
func defaultValue(c catalog.Column) *abi.Vector {
	if c.Default == nil {
		return nil
	}
	v := abi.NewVector(c.Type, 1)
	if text.ParseDefault(v, *c.Default) == nil {
		return v
	}
	v = abi.NewVector(c.Type, 1)
	if c.Type.Kind.IsNested() && parseJSON(v, []byte(*c.Default)) == nil {
		return v
	}
	return nil
}

// eachValue calls f with each value of a column that is not NULL, read as c's type.
func (db *DB) eachValue(ctx context.Context, q Querier, id catalog.ID, c catalog.Column, f func(v *abi.Vector) error) error {
	name := db.Quote(c.Name)
	value := name
	switch {
	case db.name == PostgreSQL:
		value = "format('%s', " + name + ")"
	case db.name == SQLite:
		value = "+" + name // or the driver would parse what is declared as a date
	case c.Type.Kind == catalog.Float:
		value += " + 0e0" // or MySQL would send only 6 digits
	}
	rows, err := q.QueryContext(ctx, "SELECT "+value+" FROM "+db.QuoteTable(id)+" WHERE "+name+" IS NOT NULL")
	if err != nil {
		return err
	}
	defer rows.Close()
	v := abi.NewVector(c.Type, 1)
	var raw sql.RawBytes
	for rows.Next() {
		if err := rows.Scan(&raw); err != nil {
			return err
		}
		v.Truncate(0)
		if db.dialect.parse(v, raw) != nil {
			return errInexact
		}
		if err := f(v); err != nil {
			return err
		}
	}
	return rows.Err()
}

// CheckConversion reads a column of d, and fails unless each of its values is also one of c's type.
// Databases round and cut in their own ways, so such a value might no longer be the source's.
func (db *DB) CheckConversion(ctx context.Context, q Querier, d *Definition, old, c catalog.Column) error {
	sizes := &Guard{}
	if db.name != SQLite {
		sizes.addSizeRules(c, c)
	}
	return db.eachValue(ctx, q, d.ID, old, func(v *abi.Vector) error {
		converted, err := convert(v, c.Type)
		if err != nil || sizes.Check(converted, 0, nil) != nil {
			return errInexact
		}
		return nil
	})
}

// HoldsOnlyDefault reports whether each value in a column of d is NULL or the default of c.
func (db *DB) HoldsOnlyDefault(ctx context.Context, q Querier, d *Definition, column, c catalog.Column) (bool, error) {
	want := defaultValue(c)
	err := db.eachValue(ctx, q, d.ID, column, func(v *abi.Vector) error {
		converted, err := convert(v, c.Type)
		if err != nil || want == nil || !converted.Same(0, want, 0) {
			return errInexact
		}
		return nil
	})
	if errors.Is(err, errInexact) {
		return false, nil
	}
	return err == nil, err
}
