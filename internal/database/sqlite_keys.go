package database

import (
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
)

// verifySQLiteKeys drops what d's keys promise and its rows do not keep. A primary key
// may have NULLs, and a column of no type may have both 1 and '1', which are read alike.
func (db *DB) verifySQLiteKeys(query rowsOf, d *Definition) error {
	table := db.QuoteTable(d.ID)
	for _, key := range Keys(d.Table) {
		var asRead, present []string
		untyped := false
		for _, name := range key {
			value := db.Quote(name)
			present = append(present, value+" IS NOT NULL")
			if affinityOf(d.Columns[d.Index(name)].SourceType, d.strict) == noAffinity && d.Columns[d.Index(name)].Type.Kind == catalog.String {
				value, untyped = "CAST("+value+" AS TEXT)", true
			}
			asRead = append(asRead, value)
		}
		if !untyped {
			continue
		}
		twins, err := query("SELECT 1 FROM " + table + " WHERE " + strings.Join(present, " AND ") +
			" GROUP BY " + strings.Join(asRead, ", ") + " HAVING count(*) > 1 LIMIT 1")
		if err != nil {
			return err
		}
		if len(twins) > 0 {
			if err := d.dropKey(query, key); err != nil {
				return err
			}
		}
	}
	key := d.PrimaryKey.Columns
	for _, name := range key {
		nulls, err := query("SELECT 1 FROM " + table + " WHERE " + db.Quote(name) + " IS NULL LIMIT 1")
		if err != nil {
			return err
		}
		if len(nulls) > 0 {
			err := d.dropKey(query, key)
			d.Constraints = append(d.Constraints, catalog.Constraint{Kind: catalog.UniqueKey, Columns: key})
			return err
		}
	}
	return nil
}

// dropKey removes a key of a table of SQLite, with the NOT NULL that a primary key implied.
func (d *Definition) dropKey(query rowsOf, key []string) error {
	d.Constraints = slices.DeleteFunc(d.Constraints, func(c catalog.Constraint) bool { return slices.Equal(c.Columns, key) })
	if !slices.Equal(d.PrimaryKey.Columns, key) {
		return nil
	}
	d.PrimaryKey = catalog.Key{}
	nullable, err := query("SELECT name FROM pragma_table_info(?) WHERE pk > 0 AND NOT `notnull`", d.ID.Name)
	for _, row := range nullable {
		d.Columns[d.Index(row[0])].NotNull = false
	}
	return err
}
