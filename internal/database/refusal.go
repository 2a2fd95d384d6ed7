package database

import (
	"errors"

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
