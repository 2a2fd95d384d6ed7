package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// postgresSettings make the server spell values as ParsePostgres reads them, whatever its own defaults are.
var postgresSettings = map[string]string{
	"timezone": "UTC", "datestyle": "ISO, YMD", "intervalstyle": "postgres", "bytea_output": "hex", "extra_float_digits": "3",
	"client_encoding": "UTF8", "standard_conforming_strings": "on",
}

// postgresSettingRules judge a URL's own values for those settings. Most change only the spelling on the wire.
var postgresSettingRules = []rule{
	tuning(`intervalstyle|byteaoutput|extrafloatdigits|clientencoding`),
	refuse(`timezone`, utcValue, utcAdvice),
	refuse(`datestyle`, `iso(?:, *ymd)?`, "write the dates in a query as year-month-day, and remove it"),
	refuse(`standardconformingstrings`, trueValue, "write E'...' for a string with escapes, and remove it"),
}

// postgresRules judge the parameters of pgjdbc, libpq and pgx that are not obeyed.
var postgresRules = append([]rule{
	tuning(`keepalives.*|tcpusertimeout|loadbalancehosts|fallbackapplicationname|(?:ssl|gss)responsetimeout|` +
		`pool.*|.*cachecapacity|defaultqueryexecmode|connectionlimit`),
	refuse(`gssencmode`, `disable|allow|prefer`, "encrypt with sslmode=verify-full"),
	refuse(`sslcompression|gssdelegation|jaaslogin|usespnego|replication`, falseValue, ""),
	refuse(`role`, ``, "write options=-c role=NAME"),
	refuse(`schema`, ``, "write currentSchema"),
	refuse(`hostaddr|localsocketaddress|pghost|pgport|pgdbname`, ``, "write the host, the port and the database before the ?"),
}, postgresSettingRules...)

var postgresServerTypes = map[string]string{
	"any": "any", "readwrite": "read-write", "readonly": "read-only", "primary": "primary", "master": "primary", "preferprimary": "any",
	"standby": "standby", "secondary": "standby", "slave": "standby",
	"preferstandby": "prefer-standby", "prefersecondary": "prefer-standby", "preferslave": "prefer-standby",
}

// PostgresConfig returns the settings of a session whose output ParsePostgres reads. ConnectPostgres completes them.
func PostgresConfig(c Config) (*pgx.ConnConfig, error) {
	if DialectOf(c.URL) != PostgreSQL {
		return nil, errors.New("the url must start with jdbc:postgresql:// or postgresql://")
	}
	a, err := parseAddress(c)
	if err != nil {
		return nil, err
	}
	given := map[string]string{"user": a.user, "application_name": cmp.Or(a.take("applicationname"), "millrace")}
	for _, name := range []string{"host", "port", "options", "passfile", "service", "servicefile", "sslpassword",
		"min_protocol_version", "max_protocol_version"} {
		given[name] = a.take(parameterKey(name))
	}
	for _, name := range []string{"channel_binding", "require_auth", "sslcertmode"} {
		given[name] = strings.ToLower(a.take(parameterKey(name)))
	}
	given["search_path"] = a.take("currentschema", "searchpath")
	given["target_session_attrs"], _ = choose(a.parameters, postgresServerTypes, "any, primary, secondary or preferSecondary",
		"targetsessionattrs", "targetservertype")
	limits := takePostgresTLS(a.parameters, given)
	timeout, readOnly := a.timeout(time.Second), a.flag("readonly").on
	checkOptions(a.parameters, given["options"])
	if err := a.finish(postgresRules, "give a setting of the server as options=-c name=value"); err != nil {
		return nil, err
	}

	query := url.Values{}
	for name, value := range given {
		if value != "" {
			query.Set(name, value)
		}
	}
	u := url.URL{Scheme: "postgresql", Host: a.host, Path: "/" + a.database, RawQuery: strings.ReplaceAll(query.Encode(), "+", "%20")}
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		return nil, fmt.Errorf("the url's parameters: %w", cmp.Or(errors.Unwrap(err), errURL)) // the outer error quotes the URL
	}
	config.Password, config.ConnectTimeout = cmp.Or(a.password, config.Password), timeout
	limits.apply(config.TLSConfig)
	for _, fallback := range config.Fallbacks {
		limits.apply(fallback.TLSConfig)
	}
	maps.Copy(config.RuntimeParams, postgresSettings)
	if c.ReadOnly || readOnly {
		config.RuntimeParams["default_transaction_read_only"] = "on"
	}
	if c.AllRows {
		config.RuntimeParams["row_security"] = "off"
	}
	return config, nil
}

var postgresTLSModes = map[tlsMode]string{tlsDisabled: "disable", tlsAllowed: "allow", tlsPreferred: "prefer",
	tlsRequired: "require", tlsVerifyCA: "verify-ca", tlsVerifyIdentity: "verify-full"}

// takePostgresTLS puts the TLS parameters of pgjdbc and libpq among those given to the driver.
func takePostgresTLS(p *parameters, given map[string]string) tlsLimits {
	d := &tlsDemand{p: p}
	d.mode, d.by = choose(p, tlsModes, "disable, allow, prefer, require, verify-ca or verify-full", "sslmode")
	factories := map[string]bool{"org.postgresql.ssl.libpqfactory": false, "org.postgresql.ssl.nonvalidatingfactory": true}
	trusting, factory := choose(p, factories, "left out; give the authority's PEM file as sslrootcert", "sslfactory")
	named, ssl := d.mode != tlsUnset, p.flag("ssl")
	switch {
	case ssl.on && (named || trusting):
		d.atLeast(tlsRequired, ssl.name)
	case ssl.on:
		d.atLeast(tlsVerifyIdentity, ssl.name)
	case ssl.off && !named: // to pgjdbc it does not forbid TLS, so a server may still insist
		d.atLeast(tlsAllowed, ssl.name)
	}
	if require := p.flag("requiressl"); require.on {
		d.atLeast(tlsRequired, require.name)
	}
	direct, negotiation := choose(p, map[string]bool{"postgres": false, "direct": true}, "postgres or direct", "sslnegotiation")
	if direct {
		given["sslnegotiation"] = "direct"
		d.atLeast(tlsRequired, negotiation)
	}
	if p.flag("sslsni").off {
		given["sslsni"] = "0"
	}
	for name, mode := range map[string]tlsMode{"sslrootcert": tlsVerifyCA, "sslcert": tlsRequired, "sslkey": tlsRequired} {
		file := p.find(name)
		given[name] = p.path(file.value)
		d.implied(mode, file)
	}
	limits := takeTLSLimits(d)
	if trusting {
		d.atMost(tlsRequired, factory)
	}
	if !named && d.mode != tlsUnset { // what is only implied must not weaken a mode from elsewhere
		d.mode = max(d.mode, tlsModes[parameterKey(os.Getenv("PGSSLMODE"))])
		if given["service"] != "" || os.Getenv("PGSERVICE") != "" {
			p.fail("with a service, the url's parameter %s needs sslmode beside it; add that", d.by)
		}
	}
	given["sslmode"] = postgresTLSModes[d.mode]
	return limits
}

// checkOptions refuses a setting among the options that one of ours would override.
func checkOptions(p *parameters, options string) {
	settings, _ := parseOptions(options) // the server judges the rest
	for _, s := range settings {
		for _, r := range postgresSettingRules {
			if r.keys.MatchString(parameterKey(s.name)) && !r.harmless.MatchString(s.value) {
				p.unsupported("options, with "+s.name+",", r.advice)
			}
		}
	}
}

// postgresSession tells whether our startup parameters reached the session, as they do unless a
// pooler is in between, and whether money should be respelled. The C locale's spelling is the one
// that other databases read alike. But it has two decimals, so it would misread any other currency.
const postgresSession = `SELECT (SELECT source = 'client' FROM pg_settings WHERE name = 'bytea_output'),
	scale(1::money::numeric) = 2 AND (-1234.5)::money::text <> '-$1,234.50'`

// ErrPooled reports that a pooler is in the way of something that needs a session of its own.
var ErrPooled = errors.New("the url leads to a connection pooler, such as PgBouncer, but following changes needs " +
	"a session of its own; give the address of PostgreSQL itself")

// ConnectPostgres opens a session that keeps its settings, and completes the configuration for later ones.
func ConnectPostgres(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if refusesSettings(err) {
		return nil, ErrPooled
	} else if err != nil {
		return nil, Transient(err)
	}
	var direct, respell bool
	err = conn.QueryRow(ctx, postgresSession, pgx.QueryExecModeExec).Scan(&direct, &respell)
	switch {
	case err != nil:
	case !direct:
		err = ErrPooled
	case respell:
		config.RuntimeParams["lc_monetary"] = "C"
		_, err = conn.Exec(ctx, "SET lc_monetary = 'C'")
	}
	if err != nil {
		_ = conn.Close(ctx)
		return nil, Transient(err)
	}
	return conn, nil
}

func (postgres) connect(ctx context.Context, db *DB, c Config) error {
	config, err := PostgresConfig(c)
	if err != nil {
		return err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // results are text, and no plan outlives its table
	db.server = fmt.Sprint(config.Host, ":", config.Port)
	var direct, respell bool
	open := func(pooled bool) (err error) {
		_ = db.Close()
		if pooled {
			if db.pool, db.settings, err = openPooled(config); err != nil {
				return err
			}
		} else {
			db.pool = stdlib.OpenDB(*config.Copy())
		}
		var namesake string
		err = db.pool.QueryRowContext(ctx, postgresSession+`, current_database(), coalesce(current_schema(), 'public'),
			coalesce((SELECT nspname FROM pg_namespace WHERE nspname = current_database()), ''),
			concat_ws(' ', pg_postmaster_start_time(), current_setting('port'), current_database())`).
			Scan(&direct, &respell, &db.database, &db.schema, &namesake, &db.identity)
		db.schemas = map[string]bool{namesake: true}
		return err
	}
	err = open(false)
	pooled := refusesSettings(err) || err == nil && !direct
	if pooled {
		err = open(true)
	}
	if err != nil || !respell {
		return err
	}
	config.RuntimeParams["lc_monetary"] = "C"
	return open(pooled)
}

// Postgres calls f with the driver's own side of a connection to PostgreSQL.
// Behind a pooler, f has the session's settings only within a transaction that Begin began.
func Postgres(conn *sql.Conn, f func(*pgx.Conn) error) error {
	return conn.Raw(func(raw any) error {
		if pooled, ok := raw.(pooledConn); ok {
			raw = pooled.Conn
		}
		return f(raw.(*stdlib.Conn).Conn())
	})
}

// withPostgres calls f, which must only read, with a connection that has the session's settings.
func (db *DB) withPostgres(ctx context.Context, f func(*pgx.Conn) error) error {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return Transient(err)
	}
	defer conn.Close()
	if db.settings != "" {
		defer rollBack(ctx, conn)
		if _, err := conn.ExecContext(ctx, db.Begin()); err != nil {
			return Transient(err)
		}
	}
	return Postgres(conn, f)
}
