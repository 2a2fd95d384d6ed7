package database

import (
	"errors"
	"slices"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// IsRefusal reports whether the database itself refused a statement, so that the session can go on with another.
func IsRefusal(err error) bool {
	_, postgres := errors.AsType[*pgconn.PgError](err)
	_, mySQL := errors.AsType[*mysql.MySQLError](err)
	_, sqLite := errors.AsType[*sqlite.Error](err)
	return (postgres || mySQL || sqLite) && !passes(err)
}

// IsConflict reports whether err says that two rows violate a unique or an exclusion constraint.
func IsConflict(err error) bool {
	const exclusionViolation = "23P01"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return IsDuplicate(err) || ok && e.Code == exclusionViolation
}

// IsForeignKeyViolation reports whether err says that a row would refer to none.
func IsForeignKeyViolation(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		const foreignKeyViolation, restrictViolation = "23503", "23001"
		return e.Code == foreignKeyViolation || e.Code == restrictViolation
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		// The first two are what a user gets who may not see the other table.
		return e.Number == 1216 || e.Number == 1217 || e.Number == 1451 || e.Number == 1452
	}
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && e.Code() == sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY
}

// RefusesRow reports whether err is about a row's values, so that other rows could still be written.
func RefusesRow(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Bad data, a constraint, a view's check option, an exception from a trigger, and a value too large for an index.
		return slices.Contains([]string{"22", "23", "44"}, e.Code[:2]) || e.Code == "P0001" || e.Code == "54000"
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		// These have no state of their own: a value that is cut or wrong, no partition for it, and a check.
		others := []uint16{1265, 1366, 1526, 3819}
		return slices.Contains([]string{"22", "23", "45"}, string(e.SQLState[:2])) || slices.Contains(others, e.Number)
	}
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && slices.Contains([]int{sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG}, e.Code()&0xff)
}
