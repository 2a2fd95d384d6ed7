package e2e

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/millrace-project/millrace/internal/testenv"
)

// A dialect is a kind of database. MariaDB counts as MySQL.
type dialect string

const (
	onPostgres dialect = "postgres"
	onMySQL    dialect = "mysql"
	onSQLite   dialect = "sqlite"
)

// null stands for NULL among the results of a query. No test stores this text.
const null = "<NULL>"

// A database is the test's own session with a throwaway database.
type database struct {
	t       *testing.T
	dialect dialect
	// url is how a job reaches the database.
	url  string
	conn *sql.Conn
	// record receives each statement of exec.
	record func(statement string)
}

func connect(t *testing.T, d dialect, jobURL string, pool *sql.DB) *database {
	t.Helper()
	t.Cleanup(func() { pool.Close() })
	conn, err := pool.Conn(t.Context())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return &database{t: t, dialect: d, url: jobURL, conn: conn, record: func(string) {}}
}

func connectPostgres(t *testing.T, address string) *database {
	t.Helper()
	config, err := pgx.ParseConfig(address)
	check(t, err)
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol // DDL would outdate prepared statements
	config.RuntimeParams["timezone"] = "UTC"
	return connect(t, onPostgres, address, stdlib.OpenDB(*config))
}

// newTarget makes an empty database. A job reaches it as a user who has no rights outside it.
func newTarget(t *testing.T, d dialect) *database {
	t.Helper()
	switch d {
	case onPostgres:
		return newPostgresTarget(t)
	case onMySQL:
		return newMySQLTarget(t)
	}
	path := filepath.Join(t.TempDir(), "target.db")
	pool, err := sql.Open("sqlite", path+"?_pragma=foreign_keys(1)&_pragma=synchronous(0)")
	check(t, err)
	return connect(t, onSQLite, "jdbc:sqlite:"+path, pool)
}

func newPostgresTarget(t *testing.T) *database {
	t.Helper()
	admin := connectPostgres(t, testenv.Postgres(t))
	address, user, password := asNewUser(t, admin.url)
	admin.exec("CREATE ROLE %s LOGIN PASSWORD '%s'", user, password)
	t.Cleanup(func() { admin.exec("REASSIGN OWNED BY %s TO CURRENT_USER; DROP OWNED BY %[1]s; DROP ROLE %[1]s", user) })
	admin.exec("ALTER DATABASE %s OWNER TO %s", address.Path[1:], user)
	return connectPostgres(t, address.String())
}

func newMySQLTarget(t *testing.T) *database {
	t.Helper()
	adminURL := testenv.MySQL(t)
	parsed, err := url.Parse(adminURL)
	check(t, err)
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", parsed.Host, parsed.Path[1:]
	config.User = parsed.User.Username()
	config.Passwd, _ = parsed.User.Password()
	connector, err := mysql.NewConnector(config)
	check(t, err)

	// The test's own session stays the administrator's, since only that may make triggers under a binary log.
	address, user, password := asNewUser(t, adminURL)
	db := connect(t, onMySQL, address.String(), sql.OpenDB(connector))
	db.exec("CREATE USER %s IDENTIFIED BY '%s'", user, password)
	t.Cleanup(func() { db.exec("DROP USER %s", user) })
	db.exec("GRANT ALL ON %s.* TO %s", config.DBName, user)
	return db
}

// asNewUser returns a URL with a new name and password in it.
func asNewUser(t *testing.T, address string) (changed *url.URL, user, password string) {
	t.Helper()
	changed, err := url.Parse(address)
	check(t, err)
	user, password = "user_"+strings.ToLower(rand.Text()[:12]), rand.Text()
	changed.User = url.UserPassword(user, password)
	return changed, user, password
}

// try runs a statement without recording it. It also works during a test's cleanup.
func (db *database) try(statement string) error {
	_, err := db.conn.ExecContext(context.Background(), statement)
	return err
}

// exec runs and records a statement that must succeed.
func (db *database) exec(format string, args ...any) {
	db.t.Helper()
	statement := fmt.Sprintf(format, args...)
	db.record(statement)
	if err := db.try(statement); err != nil {
		db.t.Fatalf("%s: %v", statement, err)
	}
}

// query returns each value of a result as text.
func (db *database) query(format string, args ...any) [][]string {
	db.t.Helper()
	statement := fmt.Sprintf(format, args...)
	rows, err := db.conn.QueryContext(db.t.Context(), statement)
	if err != nil {
		db.t.Fatalf("%s: %v", statement, err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	check(db.t, err)
	values := make([]sql.NullString, len(names))
	pointers := make([]any, len(names))
	for i := range values {
		pointers[i] = &values[i]
	}
	var result [][]string
	for rows.Next() {
		check(db.t, rows.Scan(pointers...))
		result = append(result, mapped(values, textOrNull))
	}
	check(db.t, rows.Err())
	return result
}

func textOrNull(value sql.NullString) string {
	if !value.Valid {
		return null
	}
	return value.String
}

// list returns the first column of a result.
func (db *database) list(format string, args ...any) []string {
	db.t.Helper()
	return mapped(db.query(format, args...), func(row []string) string { return row[0] })
}

// columnNames returns nothing for a table that does not exist.
func (db *database) columnNames(table string) []string {
	db.t.Helper()
	return db.list(map[dialect]string{
		onPostgres: "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass('%s') AND attnum > 0 AND NOT attisdropped",
		onMySQL:    "SELECT column_name FROM information_schema.columns WHERE table_schema = database() AND table_name = '%s'",
		onSQLite:   "SELECT name FROM pragma_table_xinfo('%s')",
	}[db.dialect], table)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mapped[T, U any](items []T, f func(T) U) []U {
	result := make([]U, len(items))
	for i, item := range items {
		result[i] = f(item)
	}
	return result
}

func commas(items []string) string { return strings.Join(items, ", ") }
