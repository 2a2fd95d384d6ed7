package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/millrace-project/millrace/pipeline"
)

type transientError struct{ error }

func (e transientError) Unwrap() []error { return []error{e.error, pipeline.ErrTransient} }

// Transient marks with pipeline.ErrTransient a lost or refused connection, a
// shutdown or a deadlock. It returns any other error as it is.
func Transient(err error) error {
	if err == nil || errors.Is(err, pipeline.ErrTransient) || errors.Is(err, context.Canceled) || !passes(err) {
		return err
	}
	return transientError{err}
}

var poolerOutage = regexp.MustCompile(`server conn crashed|server login has been failing|cannot connect|shutting down|` +
	`query_wait_timeout|client_login_timeout|no more connections allowed`)

func passes(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		if e.Code == "08P01" { // a fault of the protocol, but also PgBouncer's code for everything
			return poolerOutage.MatchString(e.Message)
		}
		return strings.HasPrefix(e.Code, "08") ||
			slices.Contains([]string{"57P01", "57P02", "57P03", "57P05", "25P03", "40001", "40P01", "53300"}, e.Code)
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		// Too many connections, shutdown, lock timeout, deadlock, a table made anew since the snapshot, killed, and idle for too long.
		return slices.Contains([]uint16{1040, 1053, 1205, 1213, 1412, 1927, 4031}, e.Number)
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()&0xff == sqlite3.SQLITE_BUSY
	}
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		return !e.IsNotFound
	}
	e, network := errors.AsType[*net.OpError](err)
	if network && e.Op == "remote error" { // the server refused the terms of TLS, and will again
		return false
	}
	return network || pgconn.Timeout(err) || slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, driver.ErrBadConn,
		sql.ErrConnDone, mysql.ErrInvalidConn, pgconn.ErrConnClosed}, func(lost error) bool { return errors.Is(err, lost) })
}

// ignoreDenied returns nil for PostgreSQL's refusal of a privilege, and any other error as it is.
func ignoreDenied(err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == "42501" {
		return nil
	}
	return err
}

// IsDuplicate reports whether err says that a primary or unique key was violated.
func IsDuplicate(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code == "23505"
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number == 1062
	}
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && (e.Code() == sqlite3.SQLITE_CONSTRAINT_UNIQUE || e.Code() == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY)
}
