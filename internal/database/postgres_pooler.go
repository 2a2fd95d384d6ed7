package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// A pooler in transaction mode, such as PgBouncer, lends a client one of the server's sessions for
// each transaction. Whatever a transaction leaves in that session is lost to us, and is met by
// another client. So behind one, every statement runs in a transaction that makes its settings
// with SET LOCAL, and no prepared statement has a name.

// poolerParameters are the startup parameters that every version of PgBouncer accepts.
var poolerParameters = []string{"application_name", "client_encoding", "datestyle", "standard_conforming_strings", "timezone"}

// refusesSettings reports whether a pooler has turned a connection away for its startup parameters.
func refusesSettings(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == "08P01" && strings.Contains(e.Message, "startup parameter")
}

// openPooled returns a pool for use behind a pooler, and the statements that follow each BEGIN.
func openPooled(direct *pgx.ConnConfig) (pool *sql.DB, statements string, err error) {
	settings, whole := parseOptions(direct.RuntimeParams["options"])
	if !whole {
		return nil, "", errors.New("through a connection pooler, the url's options can hold only settings; write each as -c name=value")
	}
	for _, name := range slices.Sorted(maps.Keys(direct.RuntimeParams)) {
		if name != "options" {
			settings = append(settings, parameter{name, direct.RuntimeParams[name]})
		}
	}
	for _, s := range settings {
		name := strings.ToLower(s.name)
		if strings.HasPrefix(name, "default_transaction_") { // too late for this one
			name = strings.TrimPrefix(name, "default_")
		}
		value := quoteWith("'", s.value)
		if name == "search_path" {
			value = schemaList(s.value)
		}
		statements += "; SET LOCAL " + quoteWith(`"`, name) + " = " + value
	}
	config := direct.Copy()
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return !slices.Contains(poolerParameters, name) })
	return sql.OpenDB(pooledConnector{stdlib.GetConnector(*config), statements}), statements, nil
}

var listedSchema = regexp.MustCompile(`"((?:[^"]|"")*)"|[^,\s]+`)

// schemaList respells a search path as SET takes it, with a literal for each schema.
func schemaList(path string) string {
	var schemas []string
	for _, match := range listedSchema.FindAllStringSubmatch(path, -1) {
		name := strings.ReplaceAll(match[1], `""`, `"`)
		if match[0][0] != '"' {
			name = lowerASCII(match[0])
		}
		schemas = append(schemas, quoteWith("'", name))
	}
	if schemas == nil {
		return "''"
	}
	return strings.Join(schemas, ", ")
}

func lowerASCII(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, s)
}

var (
	optionSetting = regexp.MustCompile(`(?:^|\s)(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)`)
	optionEscape  = regexp.MustCompile(`\\(.)`)
)

// parseOptions returns the settings among the server's command-line options, and whether there is nothing else.
func parseOptions(options string) (settings []parameter, whole bool) {
	for _, match := range optionSetting.FindAllStringSubmatch(options, -1) {
		settings = append(settings, parameter{strings.ReplaceAll(match[1], "-", "_"), optionEscape.ReplaceAllString(match[2], "$1")})
	}
	return settings, strings.TrimSpace(optionSetting.ReplaceAllString(options, "")) == ""
}

type pooledConnector struct {
	driver.Connector
	settings string
}

func (c pooledConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return pooledConn{conn.(*stdlib.Conn), c.settings}, nil
}

// pooledConn gives a transaction of its own to each statement that is in none.
type pooledConn struct {
	*stdlib.Conn
	settings string
}

func (c pooledConn) inTransaction() bool { return c.Conn.Conn().PgConn().TxStatus() != 'I' }

func (c pooledConn) run(ctx context.Context, statements string) error {
	_, err := c.Conn.ExecContext(ctx, statements, nil)
	return err
}

// end commits a statement's own transaction, or rolls it back if it failed. It returns the first error.
func (c pooledConn) end(ctx context.Context, failure error) error {
	if failure != nil {
		_ = c.run(ctx, "ROLLBACK")
		return failure
	}
	return c.run(ctx, "COMMIT")
}

func (c pooledConn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	if c.inTransaction() || strings.HasPrefix(statement, "BEGIN") {
		return c.Conn.ExecContext(ctx, statement, args)
	}
	if err := c.run(ctx, "BEGIN"+c.settings); err != nil {
		return nil, c.end(ctx, err)
	}
	result, err := c.Conn.ExecContext(ctx, statement, args)
	return result, c.end(ctx, err)
}

func (c pooledConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if c.inTransaction() {
		return c.Conn.QueryContext(ctx, query, args)
	}
	if err := c.run(ctx, "BEGIN"+c.settings); err != nil {
		return nil, c.end(ctx, err)
	}
	rows, err := c.Conn.QueryContext(ctx, query, args)
	if err != nil {
		return nil, c.end(ctx, err)
	}
	return pooledRows{rows, func(failure error) error { return c.end(ctx, failure) }}, nil
}

func (c pooledConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := c.Conn.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := c.run(ctx, c.settings); err != nil {
		return nil, c.end(ctx, err)
	}
	return tx, nil
}

func (c pooledConn) PrepareContext(_ context.Context, statement string) (driver.Stmt, error) {
	return unnamedStatement{conn: c, text: statement}, nil
}

type pooledRows struct {
	driver.Rows
	end func(error) error
}

func (r pooledRows) Close() error { return r.end(r.Rows.Close()) }

// unnamedStatement sends its text each time that it runs.
type unnamedStatement struct {
	driver.Stmt // for the methods without a context, which database/sql does not call
	conn        pooledConn
	text        string
}

func (unnamedStatement) Close() error  { return nil }
func (unnamedStatement) NumInput() int { return -1 }

func (s unnamedStatement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.text, args)
}

func (s unnamedStatement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.text, args)
}
