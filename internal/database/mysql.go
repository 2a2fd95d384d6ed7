package database

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

type mysqlDialect struct {
	maria                         bool
	knowsJSONParser, misreadsJSON atomic.Bool
}

func (db *DB) isMariaDB() bool {
	m, ok := db.dialect.(*mysqlDialect)
	return ok && m.maria
}

var mysqlUnescaper = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `''`, `'`, `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\Z`, "\x1a")

func (m *mysqlDialect) define(ctx context.Context, q Querier, id catalog.ID) (*Definition, error) {
	query := rowsFrom(ctx, q)
	if err := m.learnJSONParser(query); err != nil {
		return nil, err
	}
	const where = " WHERE table_schema = ? AND table_name = ?"
	tables, err := query(`SELECT IF(table_type = 'VIEW', '', table_comment),
		(SELECT transactions FROM information_schema.engines e WHERE e.engine = t.engine) FROM information_schema.tables t`+where, id.Database, id.Name)
	if err != nil || len(tables) == 0 {
		return nil, cmp.Or(err, ErrNoTable)
	}
	d := newDefinition(id)
	d.Comment, d.Volatile = tables[0][0], tables[0][1] == "NO"
	columns, err := query(`SELECT column_name, column_type, is_nullable, column_default, column_default IS NOT NULL, column_comment, lower(extra),
		character_set_name, character_octet_length FROM information_schema.columns`+where+" ORDER BY ordinal_position", id.Database, id.Name)
	if err != nil {
		return nil, err
	}
	for _, r := range columns {
		c := mysqlColumn(r[0], r[1])
		c.NotNull, c.Comment = r[2] == "NO", r[5]
		if r[4] == "1" {
			c.Default = m.readDefault(query, id, c, r[3], strings.Contains(r[6], "generated"))
		}
		d.storage[c.Name] = storage{charset: r[7], length: number(r[8])}
		d.Generated[c.Name] = strings.Contains(r[6], " generated")
		d.Columns, d.Filled[c.Name] = append(d.Columns, c), r[4] == "1" || d.Generated[c.Name] || strings.Contains(r[6], "auto_increment")
	}
	keys, err := query("SELECT index_name, index_name = 'PRIMARY', column_name FROM information_schema.statistics"+where+
		" AND non_unique = 0 ORDER BY index_name, seq_in_index", id.Database, id.Name)
	d.addKeys(keys)
	return d, err
}

// WidenBooleans makes TINYINT of each tinyint(1) of t that has other numbers than 0 and 1 in the query's rows.
// MySQL has no other boolean, so only the values tell which is meant.
func (db *DB) WidenBooleans(ctx context.Context, t *catalog.Table, query string) error {
	var columns []*catalog.Column
	var tests []string
	for i, c := range t.Columns {
		if db.name == MySQL && c.Type.Kind == catalog.Boolean && c.SourceType == "tinyint(1)" {
			columns, tests = append(columns, &t.Columns[i]), append(tests, "MAX("+db.Quote(c.Name)+" NOT IN (0, 1))")
		}
	}
	if columns == nil {
		return nil
	}
	rows, err := rowsFrom(ctx, db.pool)("SELECT " + strings.Join(tests, ", ") + " FROM (" + query + "\n) AS q")
	if err != nil {
		return Transient(fmt.Errorf("table %s: %w", t.ID, err))
	}
	for i, c := range columns {
		if rows[0][i] == "1" {
			wide := catalog.Column{Type: catalog.TypeOf(catalog.TinyInt)}
			c.Type, c.Default = wide.Type, convertedDefault(*c, wide)
		}
	}
	return nil
}

var mysqlKinds = map[string]catalog.Kind{
	"tinyint": catalog.TinyInt, "smallint": catalog.SmallInt, "year": catalog.SmallInt, "mediumint": catalog.Int, "int": catalog.Int,
	"bigint": catalog.BigInt, "float": catalog.Float, "double": catalog.Double, "date": catalog.Date, "time": catalog.Time,
	"datetime": catalog.Timestamp, "timestamp": catalog.TimestampLTZ, "bit": catalog.Bytes, "binary": catalog.Bytes,
	"varbinary": catalog.Bytes, "tinyblob": catalog.Bytes, "blob": catalog.Bytes, "mediumblob": catalog.Bytes, "longblob": catalog.Bytes,
	"geometry": catalog.Bytes, "point": catalog.Bytes, "linestring": catalog.Bytes, "polygon": catalog.Bytes, "multipoint": catalog.Bytes,
	"multilinestring": catalog.Bytes, "multipolygon": catalog.Bytes, "geometrycollection": catalog.Bytes, "geomcollection": catalog.Bytes,
	"vector": catalog.Bytes,
}

func mysqlColumn(column, declared string) catalog.Column {
	name, size, scale := splitDeclared(declared)
	name, _, _ = strings.Cut(name, " ")
	kind, unsigned := cmp.Or(mysqlKinds[name], catalog.String), strings.Contains(declared, " unsigned")
	c := catalog.Column{Name: column, SourceType: declared, Type: withDigits(kind, max(size, 0))}
	switch {
	case size == 1 && (name == "bit" || name == "tinyint" && !unsigned):
		c.Type = catalog.TypeOf(catalog.Boolean)
	case name == "decimal":
		c.Type = decimalOrString(size, scale)
	case unsigned && kind == catalog.BigInt:
		c.Type = catalog.DecimalOf(20, 0)
	case unsigned && kind.IsInteger() && name != "mediumint" && name != "year":
		c.Type = catalog.TypeOf(kind + 1)
	case strings.HasSuffix(name, "char") || strings.HasSuffix(name, "binary"):
		c.Length = int64(max(size, 0))
	}
	return c
}

func (*mysqlDialect) describeQuery(ctx context.Context, db *DB, query string) (columns []catalog.Column, err error) {
	rows, err := db.pool.QueryContext(ctx, "SELECT * FROM ("+query+"\n) AS q LIMIT 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	for _, t := range types {
		declared, unsigned := strings.CutPrefix(strings.ToLower(t.DatabaseTypeName()), "unsigned ")
		precision, scale, _ := t.DecimalSize()
		switch {
		case unsigned:
			declared += " unsigned"
		case declared == "decimal":
			// The driver counts a sign, which an unsigned column lacks, so a digit is added.
			declared = fmt.Sprintf("decimal(%d,%d)", max(precision, min(precision+1, catalog.MaxPrecision)), scale)
		case mysqlKinds[declared].IsTemporal() && declared != "date":
			declared += fmt.Sprintf("(%d)", min(scale, 6))
		}
		columns = append(columns, mysqlColumn(t.Name(), declared))
	}
	return columns, err
}

func (*mysqlDialect) parse(v *abi.Vector, value []byte) error {
	if v.Type.Kind == catalog.Boolean && len(value) == 1 && value[0] <= 1 { // a BIT(1)
		v.AppendBool(value[0] == 1)
		return nil
	}
	return parsePlain(v, value)
}

func (*mysqlDialect) bind(v *abi.Vector, i int) any { return bindPlain(v, i) }

func (*mysqlDialect) literal(s string) string {
	return quoteWith("'", strings.ReplaceAll(s, `\`, `\\`))
}

var mysqlNames = map[catalog.Kind]string{
	catalog.Boolean: "boolean", catalog.TinyInt: "tinyint", catalog.SmallInt: "smallint", catalog.Int: "int", catalog.BigInt: "bigint",
	catalog.Float: "float", catalog.Double: "double", catalog.String: "longtext", catalog.Bytes: "longblob", catalog.Date: "date",
	catalog.Time: "time", catalog.Timestamp: "datetime", catalog.TimestampLTZ: "datetime",
}

func (m *mysqlDialect) typeName(c catalog.Column, keyLength int) string {
	const rowChars = 1024 // a longer varchar would take too much of the row
	length := c.Length
	if keyLength > 0 && (length == 0 || length > int64(keyLength)) {
		length = int64(keyLength)
	}
	sized := length > 0 && length <= rowChars
	switch t := c.Type; {
	case t.Kind == catalog.String && keyLength > 0 && m.maria:
		return fmt.Sprintf("varchar(%d) COLLATE utf8mb4_nopad_bin", length)
	case t.Kind == catalog.String && keyLength > 0:
		return fmt.Sprintf("varchar(%d) COLLATE utf8mb4_0900_bin", length)
	case t.Kind == catalog.String && sized:
		return fmt.Sprintf("varchar(%d)", length)
	case t.Kind == catalog.Bytes && sized:
		return fmt.Sprintf("varbinary(%d)", length)
	case t.Kind == catalog.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind.IsNested() && !m.maria && m.jsonWouldRound(t):
		return "longtext"
	case t.Kind.IsNested():
		return "json"
	case t.Kind.IsTemporal() && t.Kind != catalog.Date:
		name := mysqlNames[t.Kind]
		// A timestamp ends in 2038, so only what came from one goes into one.
		if t.Kind == catalog.TimestampLTZ && strings.TrimRight(c.SourceType, "(0123456)") == "timestamp" {
			name = "timestamp"
		}
		return fmt.Sprintf("%s(%d)", name, min(Digits(t), 6))
	}
	return mysqlNames[c.Type.Kind]
}

// jsonWouldRound reports whether MySQL's json lacks some of the numbers in values of t.
func (m *mysqlDialect) jsonWouldRound(t catalog.Type) bool {
	const doubleDigits = 15
	switch t.Kind {
	case catalog.Decimal:
		return t.Precision > doubleDigits
	case catalog.Double:
		return m.misreadsJSON.Load()
	}
	return slices.ContainsFunc(t.Fields, func(f catalog.Field) bool { return m.jsonWouldRound(f.Type) })
}

// Digits returns how many digits of a second a server's column of type t keeps.
func Digits(t catalog.Type) int {
	if t.HasPrecision {
		return t.Precision
	}
	return 6
}
