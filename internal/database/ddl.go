package database

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// CheckName refuses a name that the database would cut short, or cannot hold.
func (db *DB) CheckName(name string) error {
	switch {
	case strings.ContainsRune(name, 0):
		return fmt.Errorf("the name %q holds a NUL character; rename it", name)
	case db.name == PostgreSQL && len(name) > 63, db.name == MySQL && utf8.RuneCountInString(name) > 64:
		return fmt.Errorf("the name %q is too long for %s; rename it", name, db.name)
	case db.name == MySQL && (strings.HasSuffix(name, " ") || strings.ContainsFunc(name, func(r rune) bool { return r > 0xffff })):
		return fmt.Errorf("the name %q ends in a space or holds an emoji, which MySQL forbids; rename it", name)
	}
	return nil
}

// Keys returns the columns of t's primary key, if it has one, and of each other unique key.
func Keys(t *catalog.Table) (keys [][]string) {
	if len(t.PrimaryKey.Columns) > 0 {
		keys = append(keys, t.PrimaryKey.Columns)
	}
	for _, c := range t.Constraints {
		if c.Kind == catalog.UniqueKey && !slices.ContainsFunc(keys, func(key []string) bool { return slices.Equal(key, c.Columns) }) {
			keys = append(keys, c.Columns)
		}
	}
	return keys
}

// TypeName spells the type that c gets as a column of t.
func (db *DB) TypeName(t *catalog.Table, c catalog.Column) string {
	parts := 0
	for _, key := range Keys(t) {
		if slices.Contains(key, c.Name) {
			parts = max(parts, len(key))
		}
	}
	return db.dialect.typeName(c, parts)
}

// DefaultLiteral spells c's default, or NULL. DDL takes no arguments, so it cannot be bound.
func (db *DB) DefaultLiteral(c catalog.Column) string {
	v := abi.NewVector(c.Type, 1)
	if c.Default == nil || text.ParseDefault(v, *c.Default) != nil {
		return "NULL"
	}
	switch value := db.Bind(v, 0).(type) {
	case string:
		return db.dialect.literal(value)
	case []byte:
		return "x'" + hex.EncodeToString(value) + "'"
	default:
		return fmt.Sprint(value)
	}
}

func (db *DB) columnDefinition(c catalog.Column, typeName string) string {
	s := db.Quote(c.Name) + " " + typeName
	if c.NotNull {
		s += " NOT NULL"
	} else if db.name == MySQL {
		s += " NULL" // which a timestamp may not be by default
	}
	if literal := db.DefaultLiteral(c); literal != "NULL" {
		if db.name == MySQL && strings.HasPrefix(typeName, "long") {
			literal = "(" + literal + ")"
		}
		s += " DEFAULT " + literal
	}
	switch {
	case c.Comment == "":
	case db.name == MySQL:
		s += " COMMENT " + db.dialect.literal(c.Comment)
	case db.name == SQLite:
		s += sqliteComment(c.Comment)
	}
	return s
}

// sqliteComment words a comment, which SQLite keeps only in the text of its schema.
func sqliteComment(s string) string {
	return " /* " + strings.NewReplacer("*/", "* /", "\x00", " ").Replace(s) + " */"
}

// CreateTable returns the statements that make t.
func (db *DB) CreateTable(t *catalog.Table) []string {
	var lines, after []string
	name, start, end := db.QuoteTable(t.ID), "", ""
	switch {
	case db.name == MySQL:
		if end = " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"; t.Comment != "" {
			end += " COMMENT=" + db.dialect.literal(t.Comment)
		}
	case t.Comment == "":
	case db.name == SQLite:
		start = sqliteComment(t.Comment)
	default:
		after = append(after, "COMMENT ON TABLE "+name+" IS "+db.dialect.literal(t.Comment))
	}
	for _, c := range t.Columns {
		lines, after = append(lines, db.columnDefinition(c, db.TypeName(t, c))), append(after, db.commentOn(t.ID, c)...)
	}
	for i, key := range Keys(t) {
		if i == 0 && len(t.PrimaryKey.Columns) > 0 {
			lines = append(lines, "PRIMARY KEY ("+db.QuoteAll(key)+")")
		} else {
			lines = append(lines, "UNIQUE ("+db.QuoteAll(key)+")")
		}
	}
	return append([]string{"CREATE TABLE " + name + " (" + start + "\n  " + strings.Join(lines, ",\n  ") + "\n)" + end}, after...)
}

func (db *DB) commentOn(id catalog.ID, c catalog.Column) []string {
	if db.name != PostgreSQL || c.Comment == "" {
		return nil
	}
	return []string{"COMMENT ON COLUMN " + db.QuoteTable(id) + "." + db.Quote(c.Name) + " IS " + db.dialect.literal(c.Comment)}
}

// CreateNamespace returns the statement that makes a table's schema or MySQL database, if that is absent.
func (db *DB) CreateNamespace(ctx context.Context, id catalog.ID) ([]string, error) {
	query, name := "SELECT 1 FROM pg_namespace WHERE nspname = $1", id.Schema
	switch db.name {
	case SQLite:
		return nil, nil
	case MySQL:
		query, name = "SELECT 1 FROM information_schema.schemata WHERE schema_name = ?", id.Database
	}
	if rows, err := rowsFrom(ctx, db.pool)(query, name); err != nil || len(rows) > 0 {
		return nil, Transient(err)
	}
	return []string{"CREATE SCHEMA IF NOT EXISTS " + db.Quote(name)}, nil
}

// AddColumn returns the statements that add c to t. The rows there get its default.
func (db *DB) AddColumn(t *catalog.Table, c catalog.Column) []string {
	c.NotNull = c.NotNull && db.DefaultLiteral(c) != "NULL"
	return append([]string{"ALTER TABLE " + db.QuoteTable(t.ID) + " ADD COLUMN " + db.columnDefinition(c, db.TypeName(t, c))}, db.commentOn(t.ID, c)...)
}

// ChangeType returns the statements that give old, a column of t, the type of c.
func (db *DB) ChangeType(ctx context.Context, q Querier, t *catalog.Table, old, c catalog.Column) ([]string, error) {
	c.Name, c.NotNull = old.Name, old.NotNull
	name, typeName, alter := db.Quote(c.Name), db.TypeName(t, c), "ALTER TABLE "+db.QuoteTable(t.ID)
	switch db.name {
	case MySQL:
		return []string{alter + " MODIFY " + db.columnDefinition(c, typeName)}, nil
	case SQLite:
		return db.rewriteSQLite(ctx, q, t.ID, old, typeName)
	}
	column := " ALTER COLUMN " + name
	change := column + " TYPE " + typeName
	if !strings.HasPrefix(typeName, "varchar") { // a cast to which would cut long values
		change += " USING " + name + "::" + typeName
	}
	if old.Default != nil { // which may not convert
		change = column + " DROP DEFAULT," + change + "," + column + " SET DEFAULT " + db.DefaultLiteral(c)
	}
	return []string{alter + change}, nil
}

// DropNotNull returns the statement that lets a described column be NULL.
func (db *DB) DropNotNull(ctx context.Context, id catalog.ID, c catalog.Column) (string, error) {
	alter := "ALTER TABLE " + db.QuoteTable(id)
	if db.name != MySQL {
		return alter + " ALTER COLUMN " + db.Quote(c.Name) + " DROP NOT NULL", nil
	}
	rows, err := rowsFrom(ctx, db.pool)(`SELECT collation_name FROM information_schema.columns
		WHERE table_schema = ? AND table_name = ? AND column_name = ?`, id.Database, id.Name, c.Name)
	if c.NotNull = false; len(rows) > 0 && rows[0][0] != "" {
		c.SourceType += " COLLATE " + db.Quote(rows[0][0])
	}
	return alter + " MODIFY " + db.columnDefinition(c, c.SourceType), err
}
