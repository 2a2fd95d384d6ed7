package database

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/catalog"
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

// TypeName spells the type that c gets as a column of t, if the row has room for it.
func (db *DB) TypeName(t *catalog.Table, c catalog.Column) string {
	return db.dialect.typeName(c, keyLength(t, c.Name))
}

// DefaultLiteral spells c's default, or NULL. DDL takes no arguments, so it cannot be bound.
func (db *DB) DefaultLiteral(c catalog.Column) string {
	v := defaultValue(c)
	if v == nil {
		return "NULL"
	}
	switch value := db.Bind(v, 0).(type) {
	case nil:
		return "NULL"
	case string:
		if db.name == MySQL && c.Type.Kind.IsNested() && db.dialect.typeName(c, 0) == "json" {
			value = db.ForJSON(value)
		}
		if db.name == SQLite && strings.ContainsRune(value, 0) { // which would end the statement
			return "(CAST(x'" + hex.EncodeToString([]byte(value)) + "' AS TEXT))"
		}
		return db.dialect.literal(value)
	case []byte:
		return "x'" + hex.EncodeToString(value) + "'"
	case float32, float64:
		if math.IsInf(v.Float(0), 0) {
			return fmt.Sprint(math.Copysign(9, v.Float(0)), "e999") // SQLite's spelling
		}
		return fmt.Sprint(v.Float(0))
	default:
		return fmt.Sprint(value)
	}
}

func (db *DB) defaultClause(value, typeName string) string {
	isLarge := strings.HasSuffix(typeName, "text") || strings.HasSuffix(typeName, "blob") || typeName == "json"
	if db.name == MySQL && isLarge && value != "NULL" {
		return "DEFAULT (" + value + ")" // MySQL allows these types only an expression
	}
	return "DEFAULT " + value
}

// checkDefault fails if c has a default that a new column of the given type cannot hold.
func (db *DB) checkDefault(c catalog.Column, typeName string) error {
	if c.Default == nil {
		return nil
	}
	v := defaultValue(c)
	if v == nil {
		return errors.New("it is not of the column's type")
	}
	column := c
	column.SourceType = typeName
	if c.Type.Kind.IsNested() && !strings.HasSuffix(typeName, "[]") {
		column.Type = catalog.TypeOf(catalog.String)
	}
	return db.Guard(&Definition{}, column, c).Check(v, 0, nil)
}

// columnDefinition words a new column. MySQL gets at most commentBytes of its comment.
func (db *DB) columnDefinition(c catalog.Column, typeName string, commentBytes int) string {
	s := db.Quote(c.Name) + " " + typeName
	if c.NotNull {
		s += " NOT NULL"
	} else if db.name == MySQL {
		s += " NULL" // which a timestamp may not be by default
	}
	if value := db.DefaultLiteral(c); value != "NULL" {
		s += " " + db.defaultClause(value, typeName)
	}
	switch {
	case c.Comment == "":
	case db.name == MySQL:
		s += " COMMENT " + db.dialect.literal(mysqlComment(c.Comment, maxColumnComment, commentBytes))
	case db.name == SQLite:
		s += sqliteComment(c.Comment)
	}
	return s
}

// The characters that MySQL keeps of a comment. MariaDB also has only 64 KiB for
// all of a table's names, comments and expressions.
const (
	maxColumnComment, maxTableComment = 1024, 2048
	mariaCommentBytes                 = 40000
)

// mysqlComment returns as much of a comment as MySQL can keep. Its catalog has no emoji.
func mysqlComment(s string, chars, bytes int) string {
	s = replaceEmoji(s, '?')
	for at, r := range s {
		if chars == 0 || at+utf8.RuneLen(r) > bytes {
			return s[:at]
		}
		chars--
	}
	return s
}

// replaceEmoji replaces each character that MySQL's utf8mb3 lacks.
func replaceEmoji(s string, with rune) string {
	return strings.Map(func(r rune) rune {
		if r > 0xffff {
			return with
		}
		return r
	}, s)
}

// commentRoom returns the bytes that are left for comments beside those of columns, which may be less than none.
func (db *DB) commentRoom(columns []catalog.Column) int {
	if !db.isMariaDB() {
		return math.MaxInt
	}
	room := mariaCommentBytes
	for _, c := range columns {
		room -= len(mysqlComment(c.Comment, maxColumnComment, math.MaxInt))
	}
	return room
}

func postgresComment(s string) string { return quoteWith("'", strings.ReplaceAll(s, "\x00", " ")) }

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
		end = " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"
		if t.Comment != "" {
			end += " COMMENT=" + db.dialect.literal(mysqlComment(t.Comment, maxTableComment, math.MaxInt))
		}
	case t.Comment == "":
	case db.name == SQLite:
		start = sqliteComment(t.Comment)
	default:
		after = append(after, "COMMENT ON TABLE "+name+" IS "+postgresComment(t.Comment))
	}
	typeNames, commentBytes := db.typeNames(t), math.MaxInt
	if db.commentRoom(t.Columns) < 0 {
		commentBytes = mariaCommentBytes / len(t.Columns)
	}
	for i, c := range t.Columns {
		if db.checkDefault(c, typeNames[i]) != nil { // the sink writes every column, so no row needs it
			c.Default = nil
		}
		lines = append(lines, db.columnDefinition(c, typeNames[i], commentBytes))
		after = append(after, db.commentOn(t.ID, c)...)
	}
	for i, key := range Keys(t) {
		if i == 0 && len(t.PrimaryKey.Columns) > 0 {
			lines = append(lines, "PRIMARY KEY ("+db.QuoteAll(key)+")")
		} else if db.name == SQLite {
			// It can drop an index, but no constraint. The name must differ from those of the table that a shadow replaces.
			after = append(after, "CREATE UNIQUE INDEX "+sqliteKeyPrefix+strings.ToLower(rand.Text()[:10])+" ON "+name+" ("+db.QuoteAll(key)+")")
		} else {
			lines = append(lines, "UNIQUE ("+db.QuoteAll(key)+")")
		}
	}
	create := "CREATE TABLE " + name + " (" + start + "\n  " + strings.Join(lines, ",\n  ") + "\n)" + end
	return append(db.AllowWide(typeNames, create), after...)
}

// typeNames spells the types of a new table's columns.
func (db *DB) typeNames(t *catalog.Table) (names []string) {
	var outsideKeys []int
	for i, c := range t.Columns {
		names = append(names, db.TypeName(t, c))
		if keyLength(t, c.Name) == 0 {
			outsideKeys = append(outsideKeys, i)
		}
	}
	if db.name == MySQL {
		shrinkRow(names, outsideKeys, maxRowBytes)
	}
	return names
}

func (db *DB) commentOn(id catalog.ID, c catalog.Column) []string {
	if db.name != PostgreSQL || c.Comment == "" {
		return nil
	}
	return []string{"COMMENT ON COLUMN " + db.QuoteTable(id) + "." + db.Quote(c.Name) + " IS " + postgresComment(c.Comment)}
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
