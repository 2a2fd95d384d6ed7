package database

import (
	"bytes"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// AdjustForReading gives a table's columns the types that tinyInt1isBit and zeroDateTimeBehavior in the URL ask for.
func (db *DB) AdjustForReading(t *catalog.Table) {
	for i := range t.Columns {
		c := &t.Columns[i]
		if db.tinyIntIsNumber && c.Type.Kind == catalog.Boolean && strings.HasPrefix(c.SourceType, "tinyint") {
			c.Type = catalog.TypeOf(catalog.TinyInt)
			if c.Default != nil {
				c.Default = new(map[string]string{"false": "0", "true": "1"}[*c.Default])
			}
		}
		if db.zeroDateIsNull && c.Type.Kind.IsTemporal() && c.Type.Kind != catalog.Time {
			c.NotNull = slices.Contains(t.PrimaryKey.Columns, c.Name)
		}
	}
}

// parser returns what reads the values of a query's result.
func (db *DB) parser() parser {
	if !db.zeroDateIsNull {
		return db.dialect.parse
	}
	return func(v *abi.Vector, value []byte) error {
		if v.Type.Kind.IsTemporal() && bytes.HasPrefix(value, []byte("0000-00-00")) {
			v.AppendNull()
			return nil
		}
		return db.dialect.parse(v, value)
	}
}
