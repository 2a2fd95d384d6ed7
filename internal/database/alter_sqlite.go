package database

import (
	"database/sql/driver"
	"fmt"
	"slices"

	"modernc.org/sqlite"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// strictTypeName returns the type that keeps t's values in a STRICT table, which allows only these.
func strictTypeName(t catalog.Type) string {
	switch {
	case t.Kind == catalog.Boolean || t.Kind.IsInteger():
		return "INT"
	case t.Kind == catalog.Float || t.Kind == catalog.Double:
		return "REAL"
	case t.Kind == catalog.Bytes:
		return "BLOB"
	}
	return "TEXT"
}

// sqliteConstraintStarts are the words that end a column's type.
var sqliteConstraintStarts = []string{
	"CONSTRAINT", "PRIMARY", "NOT", "NULL", "UNIQUE", "CHECK", "DEFAULT", "COLLATE", "REFERENCES", "GENERATED", "AS",
}

// retypeSQLite edits the type in the table's stored definition, as https://sqlite.org/lang_altertable.html describes.
// Copying the table instead would fire the ON DELETE actions of its children.
func (db *DB) retypeSQLite(query rowsOf, d *Definition, old, c catalog.Column, typeName string) ([]string, error) {
	rows, err := query(`SELECT name, sql, (SELECT schema_version FROM pragma_schema_version),
			EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
		FROM sqlite_schema WHERE type = 'table' AND name = ?1 COLLATE NOCASE`, d.ID.Name)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errNoColumn
	}
	table, create, version := rows[0][0], rows[0][1], number(rows[0][2])
	// A lone INTEGER key is stored as the rowid, or in its place, so the table's layout depends on that word.
	if old.SourceType == "INTEGER" && slices.Equal(d.PrimaryKey.Columns, []string{old.Name}) && rows[0][3] == "0" {
		return nil, fmt.Errorf("its column is the table's rowid, which is always an integer; make the table anew with %s", typeName)
	}
	name, rest, found := findColumn(create, old.Name, SQLite)
	if !found {
		return nil, errNoColumn
	}
	end := name.end()
	for _, t := range rest {
		if slices.ContainsFunc(sqliteConstraintStarts, t.is) {
			break
		}
		end = t.end()
	}
	literal := db.dialect.literal
	edited := create[:name.end()] + " " + typeName + create[end:]
	statements := []string{
		"PRAGMA writable_schema = ON",
		"UPDATE sqlite_schema SET sql = " + literal(edited) + " WHERE type = 'table' AND name = " + literal(table),
		fmt.Sprint("PRAGMA schema_version = ", version+1),
		"PRAGMA writable_schema = RESET",
	}
	if storedAlike(old, c, typeName, d.strict) {
		return statements, nil
	}
	rewrite, err := db.rewriteSQLite(query, d, old, c)
	return append(statements, rewrite...), err
}

// storedAlike reports whether the values of old are stored just as those of c will be.
func storedAlike(old, c catalog.Column, typeName string, strict bool) bool {
	a := affinityOf(typeName, strict)
	switch {
	case a != affinityOf(old.SourceType, strict):
		return false
	case a != textAffinity && old.Type.Kind.IsNumeric() && c.Type.Kind.IsNumeric():
		return c.Type.Kind != catalog.Float
	}
	return old.Type.Kind == c.Type.Kind && old.Type.Scale == c.Type.Scale
}

// rewriteSQLite returns the statements that store a column's values as the sink would write them in c's type.
// The table's triggers are set aside meanwhile, since no row has changed upstream.
func (db *DB) rewriteSQLite(query rowsOf, d *Definition, old, c catalog.Column) ([]string, error) {
	table, name := db.QuoteTable(d.ID), db.Quote(old.Name)
	filled, err := query("SELECT 1 FROM " + table + " WHERE " + name + " IS NOT NULL LIMIT 1")
	if err != nil || len(filled) == 0 {
		return nil, err
	}
	children, err := query(`SELECT t.name FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
		WHERE t.type = 'table' AND k."table" = ?1 COLLATE NOCASE AND k.on_update != 'NO ACTION'
			AND coalesce(k."to", (SELECT name FROM pragma_table_info(?1) WHERE pk = k.seq + 1)) = ?2 COLLATE NOCASE`, d.ID.Name, old.Name)
	if err != nil {
		return nil, err
	}
	if len(children) > 0 {
		return nil, fmt.Errorf("its values must be rewritten, which would fire the ON UPDATE action of a foreign key of table %q; "+
			"change the type in both tables by hand", children[0][0])
	}
	triggers, err := query("SELECT name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE ORDER BY rowid", d.ID.Name)
	if err != nil {
		return nil, err
	}
	var drops, creates []string
	for _, trigger := range triggers {
		drops, creates = append(drops, "DROP TRIGGER "+db.Quote(trigger[0])), append(creates, trigger[1])
	}
	if c.Type.Kind.IsNested() {
		c.Type = catalog.TypeOf(catalog.String)
	}
	types := db.dialect.literal(old.SourceType) + ", " + db.dialect.literal(db.dialect.typeName(c, 0))
	update := fmt.Sprintf("UPDATE OR ABORT %s SET %s = millrace_convert(%[2]s, %s) WHERE %[2]s IS NOT NULL", table, name, types)
	// An index on an expression may depend on the column's affinity.
	return slices.Concat(drops, []string{"REINDEX " + table, update}, creates), nil
}

func init() { sqlite.MustRegisterDeterministicScalarFunction("millrace_convert", 3, convertInSQLite) }

// convertInSQLite takes a value, its declared type, and the declared type to convert it to.
// It leaves a value that does not convert: one that was never of its type, or that a rebuild is about to replace.
func convertInSQLite(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
	stored, isBlob := args[0].([]byte)
	if !isBlob {
		stored = fmt.Append(nil, args[0])
	}
	v := abi.NewVector(sqliteColumn("", fmt.Sprint(args[1])).Type, 1)
	if parsePlain(v, stored) != nil {
		return args[0], nil
	}
	converted, err := convert(v, sqliteColumn("", fmt.Sprint(args[2])).Type)
	if err != nil {
		return args[0], nil
	}
	return driver.DefaultParameterConverter.ConvertValue(sqliteDialect{}.bind(converted, 0))
}
