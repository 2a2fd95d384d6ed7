package database

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
)

// Alter returns the statements that apply one clause of ALTER TABLE to d.
func (db *DB) Alter(d *Definition, clause string) []string {
	return db.AllowWide(d.typeNames(), "ALTER TABLE "+db.QuoteTable(d.ID)+" "+clause)
}

func (d *Definition) typeNames() (names []string) {
	for _, c := range d.Columns {
		names = append(names, c.SourceType)
	}
	return names
}

// typeIn spells the type that c, a column of t, gets at a place in the existing table d.
// It also returns the types of all d's columns as they will be.
func (db *DB) typeIn(d *Definition, place int, t *catalog.Table, c catalog.Column) (typeName string, all []string) {
	typeName = db.TypeName(t, c)
	if d.strict {
		typeName = strictTypeName(c.Type)
	}
	all = slices.Replace(d.typeNames(), place, min(place+1, len(d.Columns)), typeName)
	if db.name == MySQL && keyLength(t, c.Name) == 0 {
		limit := maxRowBytes
		if place == len(d.Columns) { // more columns may follow
			limit = roomyRowBytes
		}
		shrinkRow(all, []int{place}, limit)
	}
	return all[place], all
}

// AddColumn returns the statements that add c, a column of t, to d. The rows there get its default.
func (db *DB) AddColumn(d *Definition, t *catalog.Table, c catalog.Column) ([]string, error) {
	typeName, all := db.typeIn(d, len(d.Columns), t, c)
	if err := db.checkDefault(c, typeName); err != nil {
		return nil, fmt.Errorf("the rows that are there cannot get its default: %w", err)
	}
	c.NotNull = c.NotNull && db.DefaultLiteral(c) != "NULL"
	add := "ALTER TABLE " + db.QuoteTable(d.ID) + " ADD COLUMN " + db.columnDefinition(c, typeName, db.commentRoom(d.Columns))
	return append(db.AllowWide(all, add), db.commentOn(d.ID, c)...), nil
}

// ChangeType returns the statements that give old, a column of d, the type that c has as a column of t.
// All else about the column stays.
func (db *DB) ChangeType(ctx context.Context, q Querier, d *Definition, t *catalog.Table, old, c catalog.Column) ([]string, error) {
	typeName, all := db.typeIn(d, d.Index(old.Name), t, c)
	c.Name, c.Default = old.Name, convertedDefault(old, c)
	switch db.name {
	case MySQL:
		statements, err := db.retypeMySQL(rowsFrom(ctx, q), d, old, c, typeName)
		return db.AllowWide(all, statements...), err
	case SQLite:
		return db.retypeSQLite(rowsFrom(ctx, q), d, old, c, typeName)
	}
	return db.retypePostgres(rowsFrom(ctx, q), d, old, c, typeName)
}

// convertedDefault returns old's constant default in c's type, or c's own if that type has no such value.
func convertedDefault(old, c catalog.Column) *string {
	v := defaultValue(old)
	if v == nil {
		return nil
	}
	converted, err := convert(v, c.Type)
	if err != nil {
		return c.Default
	}
	return new(textOf(converted, 0))
}

// DropNotNull returns the statements that let a column of d be NULL.
func (db *DB) DropNotNull(ctx context.Context, q Querier, d *Definition, c catalog.Column) ([]string, error) {
	if db.name != MySQL {
		return db.Alter(d, "ALTER COLUMN "+db.Quote(c.Name)+" DROP NOT NULL"), nil
	}
	column, err := db.showColumn(rowsFrom(ctx, q), d, c)
	if err != nil {
		return nil, err
	}
	column.allowNull()
	return db.Alter(d, column.modify(db, c)), nil
}

func (db *DB) retypePostgres(query rowsOf, d *Definition, old, c catalog.Column, typeName string) ([]string, error) {
	rows, err := query(`SELECT pg_get_expr(adbin, adrelid), nullif(attcollation, typcollation)::regcollation::text,
			CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END,
			CASE to_jsonb(a) ->> 'attcompression' WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
			typtype = 'd' AND (typnotnull OR typdefault IS NOT NULL OR EXISTS (SELECT FROM pg_constraint WHERE contypid = atttypid))
		FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
		WHERE attrelid = $1::regclass AND attname = $2`, db.QuoteTable(d.ID), old.Name)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errNoColumn
	}
	expression, collation, storage, compression := rows[0][0], rows[0][1], rows[0][2], rows[0][3]
	if rows[0][4] == "true" {
		return nil, fmt.Errorf("its column is of the domain %s, whose rules would be lost; give it a type that holds %s", old.SourceType, typeName)
	}
	column := "ALTER COLUMN " + db.Quote(c.Name)
	change := column + " TYPE " + typeName
	if collation != "" && (strings.HasPrefix(typeName, "text") || strings.HasPrefix(typeName, "varchar")) {
		change += " COLLATE " + collation
	}
	clauses := []string{change}
	// The server converts a value and a default by itself only among like types.
	if using := postgresConversion(db.Quote(c.Name), old, c, typeName); using != "" {
		clauses[0] += " USING " + using
		value := postgresConversion("("+expression+")", old, c, typeName)
		if old.Default != nil {
			value = db.DefaultLiteral(c)
		}
		if expression != "" {
			clauses = []string{column + " DROP DEFAULT", clauses[0], column + " SET DEFAULT " + value}
		}
	}
	statements := db.Alter(d, strings.Join(clauses, ", "))
	// A change of type resets these two.
	if storage != "" && old.Type.Kind == c.Type.Kind {
		statements = append(statements, db.Alter(d, column+" SET STORAGE "+storage)...)
	}
	if compression != "" && old.Type.Kind == c.Type.Kind {
		statements = append(statements, db.Alter(d, column+" SET COMPRESSION "+compression)...)
	}
	return statements, nil
}

// postgresConversion returns an expression for a value of old as one of c, or "" if the server needs none.
// It never casts to varchar(n), since that would cut long text.
func postgresConversion(value string, old, c catalog.Column, typeName string) string {
	from, to := old.Type.Kind, c.Type.Kind
	isText := typeName == "text" || strings.HasPrefix(typeName, "varchar")
	isFloat := func(k catalog.Kind) bool { return k == catalog.Float || k == catalog.Double }
	switch {
	case from == catalog.Bytes && isText:
		return "convert_from(" + value + ", 'UTF8')"
	case from == catalog.Array && to != catalog.Array && isText:
		return "to_json(" + value + ")::text"
	case from == catalog.Array && to != catalog.Array:
		return "to_json(" + value + ")::" + typeName
	case isText:
		return ""
	case to == catalog.Bytes:
		return "convert_to(" + value + "::text, 'UTF8')"
	case isFloat(from) && !isFloat(to): // a direct cast keeps only 15 digits
		return value + "::text::numeric::" + typeName
	case from.IsNumeric() && to.IsNumeric(), from.IsTemporal() && to.IsTemporal():
		return ""
	case from == catalog.Boolean || to == catalog.Boolean && from.IsNumeric():
		return value + "::integer::" + typeName
	}
	return value + "::" + typeName
}
