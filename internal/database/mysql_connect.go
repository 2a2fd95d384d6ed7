package database

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

func (m *mysqlDialect) connect(ctx context.Context, db *DB, c Config) error {
	a, err := parseAddress(c)
	if err != nil {
		return err
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName, config.User, config.Passwd = "tcp", a.host, a.database, a.user, a.password
	if _, _, err := net.SplitHostPort(a.host); err != nil {
		config.Addr = cmp.Or(a.host, "localhost") + ":3306"
	}
	if socket := cmp.Or(a.parameters["socket"], a.parameters["localsocket"]); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	config.Timeout, config.Logger, config.ClientFoundRows = a.timeout(time.Millisecond), &mysql.NopLogger{}, true
	config.MaxAllowedPacket = 0 // the server's
	if config.TLSConfig, err = mysqlTLS(a.parameters); err != nil {
		return err
	}
	config.Params = map[string]string{
		"time_zone": "'+00:00'",
		// Strictness makes an error of a value that would be cut.
		"sql_mode": "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'",
		// A slow sink must not make the server give up on its reader.
		"net_write_timeout": "86400",
	}
	open := func() error {
		connector, err := mysql.NewConnector(config)
		if err == nil {
			db.pool = sql.OpenDB(connector)
		}
		return err
	}
	if err := open(); err != nil {
		return err
	}
	db.server, db.database = config.Addr, a.database
	ctx, cancel := context.WithTimeout(ctx, 2*config.Timeout) // the driver's covers only the dialling
	defer cancel()
	var version string
	if err := db.pool.QueryRowContext(ctx, "SELECT VERSION()").Scan(&version); err != nil {
		return fmt.Errorf("connect to %s: %w", db.server, err)
	}
	if m.maria = strings.Contains(version, "MariaDB"); !c.ReadOnly {
		return nil
	}
	// The variable's name depends on the server.
	if _ = db.pool.Close(); m.maria || strings.HasPrefix(version, "5.") {
		config.Params["tx_read_only"] = "1"
	} else {
		config.Params["transaction_read_only"] = "1"
	}
	return open()
}

func mysqlTLS(parameters map[string]string) (string, error) {
	mode := strings.ToLower(cmp.Or(parameters["sslmode"], parameters["ssl-mode"], parameters["tls"]))
	switch {
	case mode == "" && parameters["verifyservercertificate"] == "true":
		return "true", nil
	case mode == "" && parameters["usessl"] == "false", slices.Contains([]string{"disabled", "disable", "false"}, mode):
		return "false", nil
	case mode == "" && parameters["requiressl"] == "true", slices.Contains([]string{"required", "trust", "skip-verify"}, mode):
		return "skip-verify", nil
	case mode == "", mode == "preferred":
		return "preferred", nil
	case mode == "true", strings.HasPrefix(mode, "verify"):
		return "true", nil
	}
	return "", fmt.Errorf("sslMode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY, not %q", mode)
}
