package database

import (
	"cmp"
	"context"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// mysqlRules judge the parameters of Connector/J, MariaDB's connector and the Go driver that are not obeyed.
var mysqlRules = []rule{
	tuning(`(?:read|write)timeout|useunicode|localinfile|pool.*|ha\..*|characterset.*|passwordcharacterencoding|disconnectonexpiredpasswords`),
	// These tell a driver which zone the session is in, so that it reads instants rightly. Ours is known.
	tuning(`servertimezone|connectiontimezone`),
	refuse(`timezone`, utcValue+`|auto|disabled?`, utcAdvice),
	refuse(`forceconnectiontimezonetosession`, falseValue, utcAdvice),
	refuse(`fallbacktosystem(?:trust|key)store`, trueValue, "give sslCa, which is then the only authority"),
	refuse(`trustcertificatekeystore.*|truststore.*`, ``, "export the store's certificates as PEM, and give that file as sslCa"),
	refuse(`clientcertificatekeystore.*|keystore.*|keypassword`, ``, "export the store as PEM, and give its files as sslCert and sslKey"),
	refuse(`padcharswithspace|blobsarestrings|functionsneverreturnblobs|useblobtostoreutf8outsidebmp|autodeserialize`, falseValue,
		"convert the column in the query"),
	refuse(`sendfractionalseconds(?:fortime)?`, trueValue, "cut the times in a transform"),
	refuse(`maxrows`, `-1|0`, "write LIMIT in the query"),
	refuse(`initsql|initcommand`, ``, "set variables with sessionVariables"),
	refuse(`host|port|pipe|namedpipepath|protocol`, `tcp`, "write the host and the port before the database's name"),
	refuse(`.*interceptors|propertiestransform`, ``, "Java classes cannot run here, so remove it"),
	refuse(`allowoldpasswords|allowfallbacktoplaintext`, falseValue, ""),
}

// mysqlConfig returns the driver's settings, and the URL's own variables for a SET statement.
func mysqlConfig(db *DB, c Config) (config *mysql.Config, variables []string, err error) {
	a, err := parseAddress(c)
	if err != nil {
		return nil, nil, err
	}
	server := url.URL{Host: a.host}
	host := cmp.Or(server.Hostname(), "localhost")
	config = mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(server.Port(), "3306"))
	config.DBName, config.User, config.Passwd = a.database, a.user, a.password
	if socket := a.take("socket", "localsocket", "unixsocket"); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	config.Timeout, config.Logger, config.ClientFoundRows = a.timeout(time.Millisecond), &mysql.NopLogger{}, true
	config.MaxAllowedPacket = 0 // the server's
	config.AllowCleartextPasswords = a.flag("allowcleartextpasswords").on
	config.AllowNativePasswords = !a.flag("allownativepasswords").off
	if err := setMySQLTLS(config, a.parameters, host, schemeOf(c.URL) == "mariadb"); err != nil {
		return nil, nil, err
	}

	db.tinyIntIsNumber = a.flag("tinyint1isbit", "tinyint1isbool").off
	zeroDates := map[string]bool{"exception": false, "converttonull": true}
	db.zeroDateIsNull, _ = choose(a.parameters, zeroDates, "EXCEPTION or CONVERT_TO_NULL", "zerodatetimebehavior")
	if collation := a.find("connectioncollation", "collation"); collationName.MatchString(collation.value) {
		variables = append(variables, "collation_connection = "+collation.value)
	} else if collation.value != "" {
		a.unsupported(collation.name, "name a collation of utf8mb4")
	}
	if given := a.take("sessionvariables"); given != "" {
		variables = append(variables, given)
	}
	return config, variables, a.finish(mysqlRules, "set a variable of the server with sessionVariables=name=value")
}

var collationName = regexp.MustCompile(`(?i)^utf8mb4_\w+$`)

func (m *mysqlDialect) connect(ctx context.Context, db *DB, c Config) error {
	config, variables, err := mysqlConfig(db, c)
	if err != nil {
		return err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	db.pool = sql.OpenDB(mysqlConnector{connector, variables, c.ReadOnly})
	db.server, db.database = config.Addr, config.DBName
	ctx, cancel := context.WithTimeout(ctx, 2*config.Timeout) // the driver's covers only the dialling
	defer cancel()
	// The high bits of UUID_SHORT are the server's id and the second in which it started.
	rows, err := rowsFrom(ctx, db.pool)("SELECT VERSION(), @@lower_case_table_names, @@hostname, @@port, @@datadir, UUID_SHORT() >> 24")
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		err = fmt.Errorf("%w; give the authority's PEM file as the url's parameter sslCa", err)
	}
	if err != nil {
		return fmt.Errorf("connect to %s: %w", db.server, err)
	}
	m.maria = strings.Contains(rows[0][0], "MariaDB")
	db.foldsNames, db.identity = rows[0][1] != "0", strings.Join(rows[0][2:], " ")
	return nil
}

// mysqlConnector sets up each session.
type mysqlConnector struct {
	driver.Connector
	variables []string
	readOnly  bool
}

// mysqlSettings undo any of the server's defaults that would change a value or leave out a row.
// The timeout is long so that a slow sink does not make the server give up on its reader.
const mysqlSettings = "SET NAMES utf8mb4 COLLATE utf8mb4_general_ci, time_zone = '+00:00', autocommit = 1, " +
	"sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, net_write_timeout = 86400"

func (c mysqlConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.setUp(ctx, conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

var utcZone = regexp.MustCompile(`(?i)^` + utcValue + `$`)

func (c mysqlConnector) setUp(ctx context.Context, conn driver.Conn) error {
	exec := func(statement string) error {
		_, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil)
		return err
	}
	if err := exec(mysqlSettings); err != nil {
		return err
	}
	if c.variables != nil {
		if err := exec("SET " + strings.Join(c.variables, ", ")); err != nil {
			return fmt.Errorf("the url's sessionVariables or collation: %w", err)
		}
	}
	session, err := firstRow(ctx, conn, "SELECT @@sql_mode, @@time_zone, "+
		"CONCAT_WS(' ', @@character_set_client, @@character_set_connection, @@character_set_results)")
	switch {
	case err != nil:
		return err
	case !utcZone.MatchString(session[1]):
		return errors.New("the url's sessionVariables cannot set time_zone; " + utcAdvice)
	case session[2] != "utf8mb4 utf8mb4 utf8mb4":
		return errors.New("the url's sessionVariables cannot set a character set; sessions are in utf8mb4, so remove it")
	}
	if err := exec("SET sql_mode = '" + sqlMode(session[0], c.readOnly) + "'"); err != nil {
		return err
	}
	if c.readOnly {
		return exec("SET SESSION TRANSACTION READ ONLY")
	}
	return nil
}

func firstRow(ctx context.Context, conn driver.Conn, query string) (row []string, err error) {
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, query, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := make([]driver.Value, len(rows.Columns()))
	if err := rows.Next(values); err != nil {
		return nil, err
	}
	for _, value := range values {
		row = append(row, fmt.Sprintf("%s", value))
	}
	return row, nil
}

// harmfulModes are taken out of a session's sql_mode.
var harmfulModes = []string{
	// These change values.
	"EMPTY_STRING_IS_NULL", "PAD_CHAR_TO_FULL_LENGTH", "TIME_ROUND_FRACTIONAL", "TIME_TRUNCATE_FRACTIONAL", "REAL_AS_FLOAT",
	// These hide parts of a table's definition.
	"NO_FIELD_OPTIONS", "NO_KEY_OPTIONS", "NO_TABLE_OPTIONS",
	// These change the grammar, or bring back the modes above. The server lists their other parts singly, so those stay.
	"ANSI", "DB2", "MAXDB", "MSSQL", "MYSQL323", "MYSQL40", "ORACLE", "POSTGRESQL",
}

// sqlMode returns a session's mode, given the server's. Modes such as ANSI_QUOTES
// stay, because a user's own query was written for them and ours do not mind.
func sqlMode(server string, readOnly bool) string {
	modes := slices.DeleteFunc(splitNames(server), func(mode string) bool {
		// Only a writer puts literals in its statements.
		return slices.Contains(harmfulModes, mode) || mode == "NO_BACKSLASH_ESCAPES" && !readOnly
	})
	// Strictness makes an error of a value that would be cut.
	return strings.Join(append(modes, "STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "NO_ENGINE_SUBSTITUTION"), ",")
}
