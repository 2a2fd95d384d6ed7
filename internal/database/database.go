// Package database speaks to PostgreSQL, MySQL or MariaDB, and SQLite behind one
// dialect interface: it connects, describes tables, streams rows and words DDL.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// The names of the dialects.
const (
	PostgreSQL = "postgresql"
	MySQL      = "mysql"
	SQLite     = "sqlite"
)

// Config says how to reach a database.
type Config struct {
	// URL is in JDBC's form or the database's own. User and Password win over
	// those in it. Dir is where a relative SQLite path starts.
	URL, User, Password, Dir string
	// Database, if set, wins over the URL's. SQLite ignores it.
	Database string
	// Properties are further parameters of the URL.
	Properties map[string]string
	// ReadOnly has the session refuse writes.
	ReadOnly bool
	// AllRows has a query fail rather than leave out rows that row-level security hides.
	AllRows bool
}

// dialect is what differs between databases.
type dialect interface {
	// connect sets db's pool and place.
	connect(ctx context.Context, db *DB, c Config) error
	define(ctx context.Context, q Querier, id catalog.ID) (*Definition, error)
	describeQuery(ctx context.Context, db *DB, query string) ([]catalog.Column, error)
	// parse appends a value as the database spells it.
	parse(v *abi.Vector, value []byte) error
	bind(v *abi.Vector, i int) any
	// typeName spells the type of a new column; keyParts is the size of the widest key that it is in.
	typeName(c catalog.Column, keyParts int) string
	literal(s string) string
}

// Querier is a pool or one of its connections.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// DB is a pool of connections. It is safe for concurrent use.
type DB struct {
	dialect dialect
	name    string
	pool    *sql.DB
	// server is an address or a file; database and schema are the session's defaults.
	server, database, schema string
	// schemas tells schema.table from database.table where both have one name.
	schemas map[string]bool
	// identity tells a running server, and on PostgreSQL its database, from any other.
	identity string
	// settings give a transaction behind a pooler its settings. Each statement follows a semicolon.
	settings string
	// pragmas are what the URL adds to the parameters of SQLite's driver.
	pragmas string
	// foldsNames is set if MySQL ignores the letter case of tables' names.
	foldsNames bool
	// These are set by the parameters of a MySQL URL.
	tinyIntIsNumber, zeroDateIsNull bool
}

// Open connects. A read-only SQLite file that is absent gives fs.ErrNotExist.
func Open(ctx context.Context, c Config) (*DB, error) {
	db := &DB{name: DialectOf(c.URL)}
	switch db.name {
	case PostgreSQL:
		db.dialect = postgres{}
	case MySQL:
		db.dialect = &mysqlDialect{}
	case SQLite:
		pragmas, err := sqliteParameters(c)
		if err != nil {
			return nil, err
		}
		db.dialect, db.pragmas = sqliteDialect{}, pragmas
	default:
		return nil, errors.New("the url must start with jdbc:postgresql://, jdbc:mysql://, jdbc:mariadb:// or jdbc:sqlite:FILE")
	}
	if err := db.dialect.connect(ctx, db, c); err != nil {
		_ = db.Close()
		return nil, Transient(err)
	}
	return db, nil
}

// Close closes the connections.
func (db *DB) Close() error {
	if db.pool == nil {
		return nil
	}
	return db.pool.Close()
}

// Dialect returns PostgreSQL, MySQL or SQLite.
func (db *DB) Dialect() string { return db.name }

// SQL returns the pool.
func (db *DB) SQL() *sql.DB { return db.pool }

// Begin returns the SQL that begins a transaction with all the settings that it needs.
// Run it without arguments. Behind a pooler, no setting outlives a transaction.
func (db *DB) Begin() string {
	if db.name == SQLite {
		return "BEGIN IMMEDIATE"
	}
	return "BEGIN" + db.settings
}

// Place names the server and the database, or the file. It holds no secret.
func (db *DB) Place() string { return strings.TrimSuffix(db.server+"/"+db.database, "/") }

// Resolve reads a table's path, and fills in the session's database and schema.
// A part that holds a dot is written in double quotes or backticks.
func (db *DB) Resolve(path string) (catalog.ID, error) {
	parts, err := SplitPath(path)
	if err != nil {
		return catalog.ID{}, err
	}
	return db.ResolveParts(parts)
}

// ResolveParts is Resolve for a path that has been split.
func (db *DB) ResolveParts(parts []string) (catalog.ID, error) {
	n, path := len(parts), strings.Join(parts, ".")
	id := catalog.ID{Database: db.database, Schema: db.schema, Name: parts[n-1]}
	switch {
	case n == 1:
	case db.name == MySQL && n == 2:
		id.Database = parts[0]
	case db.name == SQLite && n == 2 && parts[0] == "main":
	case db.name != PostgreSQL || n > 3:
		return id, fmt.Errorf("table %q has too many parts for %s; put a name that holds a dot in double quotes", path, db.name)
	case n == 3 && parts[0] != db.database:
		return id, fmt.Errorf("table %q is not in %q, the database of the url", path, db.database)
	case n == 3 || parts[0] != db.database || db.schemas[parts[0]]:
		id.Schema = parts[n-2]
	}
	if db.name == MySQL && id.Database == "" {
		return id, fmt.Errorf("the url names no database, so write table %q as database.table", path)
	}
	return id, nil
}

// SplitPath cuts a table's path at the dots that are not in quotes.
func SplitPath(path string) (parts []string, err error) {
	for rest, more := path, true; more; {
		var part string
		if rest != "" && (rest[0] == '"' || rest[0] == '`') {
			part, rest, more, err = cutQuoted(rest)
		} else {
			part, rest, more = strings.Cut(rest, ".")
		}
		if parts = append(parts, part); err != nil || part == "" {
			return nil, fmt.Errorf("table %q must be table, schema.table or database.schema.table", path)
		}
	}
	return parts, nil
}

func cutQuoted(s string) (part, rest string, more bool, err error) {
	quote := s[:1]
	for rest = s[1:]; ; rest = rest[1:] {
		piece, after, closed := strings.Cut(rest, quote)
		part, rest = part+piece, after
		switch {
		case closed && strings.HasPrefix(rest, quote):
			part += quote
		case closed && (rest == "" || rest[0] == '.'):
			rest, more = strings.CutPrefix(rest, ".")
			return part, rest, more, nil
		default:
			return "", "", false, strconv.ErrSyntax
		}
	}
}

// Quote returns a name as an identifier, whatever it holds.
func (db *DB) Quote(name string) string {
	if db.name == PostgreSQL {
		return quoteWith(`"`, name)
	}
	return quoteWith("`", name) // SQLite would take an unknown name in double quotes for a string
}

func quoteWith(quote, s string) string {
	return quote + strings.ReplaceAll(s, quote, quote+quote) + quote
}

// QuoteAll returns names as a list of identifiers.
func (db *DB) QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = db.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// QuoteTable returns the name by which SQL knows a table.
func (db *DB) QuoteTable(id catalog.ID) string {
	switch {
	case db.name == PostgreSQL && id.Schema != "":
		return db.Quote(id.Schema) + "." + db.Quote(id.Name)
	case db.name == MySQL && id.Database != "":
		return db.Quote(id.Database) + "." + db.Quote(id.Name)
	}
	return db.Quote(id.Name)
}

// Placeholder returns the mark of argument n, counted from 1.
func (db *DB) Placeholder(n int) string {
	if db.name == PostgreSQL {
		return "$" + strconv.Itoa(n)
	}
	return "?"
}

// Bind returns value i as an argument for a column of its own type.
func (db *DB) Bind(v *abi.Vector, i int) any {
	if v.IsNull(i) {
		return nil
	}
	return db.dialect.bind(v, i)
}
