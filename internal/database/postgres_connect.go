package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// PostgresConfig returns the settings of a session whose output ParsePostgres reads.
func PostgresConfig(c Config) (*pgx.ConnConfig, error) {
	if DialectOf(c.URL) != PostgreSQL {
		return nil, errors.New("the url must start with jdbc:postgresql:// or postgresql://")
	}
	a, err := parseAddress(c)
	if err != nil {
		return nil, err
	}
	query := url.Values{}
	if ssl, set := a.parameters["ssl"]; set && ssl != "false" {
		query.Set("sslmode", "verify-full")
	}
	for _, name := range []string{"host", "port", "dbname", "sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword",
		"options", "passfile", "service", "target_session_attrs", "channel_binding", "search_path"} {
		if value := a.parameters[name]; value != "" {
			query.Set(name, value)
		}
	}
	if a.user != "" {
		query.Set("user", a.user)
	}
	u := url.URL{Scheme: "postgresql", Host: a.host, Path: "/" + a.database, RawQuery: strings.ReplaceAll(query.Encode(), "+", "%20")}
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		return nil, fmt.Errorf("the url's parameters: %w", cmp.Or(errors.Unwrap(err), errURL)) // the outer error quotes the URL
	}
	config.Password, config.ConnectTimeout = cmp.Or(a.password, config.Password), a.timeout(time.Second)
	for name, value := range map[string]string{
		"timezone": "UTC", "datestyle": "ISO, YMD", "intervalstyle": "postgres", "bytea_output": "hex", "extra_float_digits": "3",
		"client_encoding": "UTF8", "standard_conforming_strings": "on", "search_path": a.parameters["currentschema"],
		"application_name": cmp.Or(a.parameters["applicationname"], a.parameters["application_name"], "millrace"),
	} {
		if value != "" {
			config.RuntimeParams[name] = value
		}
	}
	if c.ReadOnly {
		config.RuntimeParams["default_transaction_read_only"] = "on"
	}
	return config, nil
}

func (postgres) connect(ctx context.Context, db *DB, c Config) error {
	config, err := PostgresConfig(c)
	if err != nil {
		return err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // results are text, and no plan outlives its table
	db.pool, db.server = stdlib.OpenDB(*config), fmt.Sprint(config.Host, ":", config.Port)
	rows, err := rowsFrom(ctx, db.pool)(`SELECT current_database(), current_schema(), (SELECT nspname FROM pg_namespace WHERE nspname = current_database())`)
	if err != nil {
		return err
	}
	db.database, db.schema, db.schemas = rows[0][0], cmp.Or(rows[0][1], "public"), map[string]bool{rows[0][2]: true}
	return nil
}

// Postgres calls f with the driver's own side of a connection to PostgreSQL.
func Postgres(conn *sql.Conn, f func(*pgx.Conn) error) error {
	return conn.Raw(func(raw any) error { return f(raw.(*stdlib.Conn).Conn()) })
}

func (db *DB) withPostgres(ctx context.Context, f func(*pgx.Conn) error) error {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return Transient(err)
	}
	defer conn.Close()
	return Postgres(conn, f)
}
