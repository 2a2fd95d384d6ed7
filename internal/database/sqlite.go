package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/atomicfile"
)

// SQLiteDigits is how many digits SQLite keeps of a number with a fraction.
const SQLiteDigits = 15

type sqliteDialect struct{}

// SQLitePath returns the absolute path of the file that c names.
func SQLitePath(c Config) (string, error) {
	address := strings.TrimSpace(c.URL)
	if strings.HasPrefix(strings.ToLower(address), "jdbc:") {
		address = address[len("jdbc:"):]
	}
	_, path, _ := strings.Cut(address, ":")
	path, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, "file:"), "//"), "?")
	if path == "" || path == ":memory:" {
		return "", errors.New("the url must name a file, as in jdbc:sqlite:shop.db")
	}
	if err := atomicfile.CheckLocal(path); err != nil {
		return "", err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.Dir, path)
	}
	return filepath.Abs(path)
}

// Unopened returns a DB that words SQL for an SQLite file yet to be made, and runs none.
func Unopened(path string) *DB { return &DB{dialect: sqliteDialect{}, name: SQLite, server: path} }

func (sqliteDialect) connect(ctx context.Context, db *DB, c Config) (err error) {
	if db.server, err = SQLitePath(c); err != nil {
		return err
	}
	query := "_pragma=busy_timeout(10000)" + db.pragmas
	if c.ReadOnly {
		// Not mode=ro, which cannot roll back what a killed writer left.
		query += "&mode=rw&_pragma=query_only(1)"
		_, err = os.Stat(db.server)
	} else {
		err = os.MkdirAll(filepath.Dir(db.server), 0o777)
	}
	if err != nil {
		return err
	}
	u := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(db.server), "/"), RawQuery: query}
	if db.pool, err = sql.Open("sqlite", u.String()); err == nil {
		_, err = rowsFrom(ctx, db.pool)("SELECT count(*) FROM sqlite_schema")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", db.server, err)
	}
	return nil
}

func (sqliteDialect) define(ctx context.Context, q Querier, id catalog.ID) (*Definition, error) {
	query := rowsFrom(ctx, q)
	columns, err := query("SELECT name, type, `notnull`, dflt_value, hidden, pk FROM pragma_table_xinfo(?) WHERE hidden != 1 ORDER BY cid", id.Name)
	if err != nil || len(columns) == 0 {
		return nil, cmp.Or(err, ErrNoTable)
	}
	d := newDefinition(id)
	strict, err := query("SELECT 1 FROM pragma_table_list(?) WHERE strict", id.Name)
	if err != nil {
		return nil, err
	}
	d.strict = len(strict) > 0
	for _, r := range columns {
		c := sqliteColumn(r[0], r[1])
		c.NotNull = r[2] == "1"
		if value, ok := constant(r[3]); ok {
			c.Default = defaultOf(c.Type, parsePlain, value)
		}
		d.Columns, d.Generated[c.Name] = append(d.Columns, c), r[4] != "0"
		d.Filled[c.Name] = r[3] != "" || r[4] != "0" || r[5] != "0" && c.SourceType == "INTEGER"
	}
	keys, err := query(`SELECT '', 1, name, pk FROM pragma_table_info(?1) WHERE pk > 0 UNION ALL
		SELECT l.name, 0, iif(l.partial, NULL, i.name), i.seqno FROM pragma_index_list(?1) l, pragma_index_info(l.name) i
		WHERE l."unique" AND l.origin != 'pk' ORDER BY 1, 4`, id.Name)
	d.addKeys(keys)
	return d, err
}

var sqliteKinds = map[string]catalog.Kind{
	"boolean": catalog.Boolean, "bool": catalog.Boolean, "tinyint": catalog.TinyInt, "smallint": catalog.SmallInt,
	"int32": catalog.Int, "float32": catalog.Float, "date": catalog.Date, "time": catalog.Time, "datetime": catalog.Timestamp,
	"timestamp": catalog.Timestamp, "timestamptz": catalog.TimestampLTZ, "timestamp with time zone": catalog.TimestampLTZ,
}

// sqliteColumn goes by the declared type if it knows it, and else as SQLite's affinity does.
func sqliteColumn(column, declared string) catalog.Column {
	name, size, scale := splitDeclared(declared)
	c := catalog.Column{Name: column, SourceType: strings.ToUpper(declared), Type: catalog.TypeOf(catalog.String)}
	switch has := func(part string) bool { return strings.Contains(name, part) }; {
	case sqliteKinds[name] != 0:
		c.Type = withDigits(sqliteKinds[name], size)
	case has("decimal") || name == "numeric":
		c.Type = decimalOrString(size, scale)
	case has("int") && !has("point") && !has("interval"):
		c.Type.Kind = catalog.BigInt
	case has("char"):
		c.Length = int64(max(size, 0))
	case has("blob") || has("binary"):
		c.Type.Kind = catalog.Bytes
	case has("real") || has("floa") || has("double"):
		c.Type.Kind = catalog.Double
	}
	return c
}

// describeQuery types an expression, which SQLite does not, by its first values.
func (sqliteDialect) describeQuery(ctx context.Context, db *DB, query string) (columns []catalog.Column, err error) {
	const sample = 1000
	rows, err := db.pool.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	values, into, seen := make([]any, len(types)), make([]any, len(types)), make([]catalog.Kind, len(types))
	for i, t := range types {
		columns, into[i] = append(columns, sqliteColumn(t.Name(), t.DatabaseTypeName())), &values[i]
	}
	for n := 0; n < sample && rows.Next(); n++ {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		for i, value := range values {
			switch value.(type) { // the greater kind holds the lesser
			case int64:
				seen[i] = max(seen[i], catalog.BigInt)
			case float64:
				seen[i] = max(seen[i], catalog.Double)
			case string:
				seen[i] = max(seen[i], catalog.String)
			case []byte:
				seen[i] = catalog.Bytes
			}
		}
	}
	for i, kind := range seen {
		if columns[i].SourceType == "" && kind != 0 {
			columns[i].Type = catalog.TypeOf(kind)
		}
	}
	return columns, rows.Err()
}

// Verbatim returns a query with t's columns that gives each STRING as it is stored.
// SQLite's driver would respell the text of a column that is declared as a date.
func (db *DB) Verbatim(query string, t *catalog.Table) string {
	if db.name != SQLite {
		return query
	}
	values := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		if values[i] = db.Quote(c.Name); c.Type.Kind == catalog.String {
			values[i] = "+" + values[i] // an expression has no declared type
		}
	}
	return "WITH millrace_rows (" + db.QuoteAll(t.Names()) + ") AS (" + query + "\n) SELECT " + strings.Join(values, ", ") + " FROM millrace_rows"
}

func (sqliteDialect) parse(v *abi.Vector, value []byte) error { return parsePlain(v, value) }

func (sqliteDialect) bind(v *abi.Vector, i int) any {
	value := bindPlain(v, i)
	if f, ok := value.(float64); ok && math.IsNaN(f) {
		return "NaN" // as a number it would become NULL
	}
	return value
}

func (sqliteDialect) literal(s string) string { return quoteWith("'", s) }

var sqliteNames = map[catalog.Kind]string{
	catalog.Boolean: "BOOLEAN", catalog.TinyInt: "TINYINT", catalog.SmallInt: "SMALLINT", catalog.Int: "INT32", catalog.BigInt: "BIGINT",
	catalog.Float: "FLOAT32", catalog.Double: "DOUBLE", catalog.Bytes: "BLOB", catalog.Date: "DATE",
	catalog.Time: "TIME", catalog.Timestamp: "TIMESTAMP", catalog.TimestampLTZ: "TIMESTAMPTZ",
}

func (sqliteDialect) typeName(c catalog.Column, _ int) string {
	switch t := c.Type; {
	case t.Kind == catalog.String && c.Length > 0:
		return fmt.Sprintf("VARCHAR(%d)", c.Length)
	case t.Kind == catalog.Decimal && t.Precision > SQLiteDigits: // the word TEXT keeps SQLite from rounding it
		return fmt.Sprintf("DECIMAL_TEXT(%d,%d)", t.Precision, t.Scale)
	case t.Kind == catalog.Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.HasPrecision:
		return fmt.Sprintf("%s(%d)", sqliteNames[t.Kind], t.Precision)
	}
	return cmp.Or(sqliteNames[c.Type.Kind], "TEXT")
}
