package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/pipeline"
)

// Snapshot reads a database as it was at one moment.
type Snapshot struct {
	db   *DB
	conn *sql.Conn
}

// Snapshot begins a read-only transaction for the given queries. It must be closed.
func (db *DB) Snapshot(ctx context.Context, queries []string) (*Snapshot, error) {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return nil, Transient(err)
	}
	s := &Snapshot{db, conn}
	switch db.name {
	case PostgreSQL:
		err = s.beginPostgres(ctx, queries)
	case MySQL:
		err = s.run(ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
	default:
		err = s.run(ctx, "BEGIN")
	}
	if err != nil {
		s.Close(ctx)
		return nil, Transient(err)
	}
	return s, nil
}

func (s *Snapshot) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// postgresRewritten finds a locked table whose file is newer than the transaction's snapshot.
const postgresRewritten = `SELECT 1 FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation
	WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation'
	AND (c.oid IS NULL OR c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid)))`

// beginPostgres locks the queries' tables, by planning them, because a table that is truncated or
// rewritten looks empty to an older snapshot. If that happened before the lock came, it begins again.
func (s *Snapshot) beginPostgres(ctx context.Context, queries []string) error {
	const attempts = 3
	// A slow sink may keep the transaction idle between two tables.
	statements := []string{"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" + s.db.settings +
		"; SET LOCAL idle_in_transaction_session_timeout = 0"}
	for _, query := range queries {
		statements = append(statements, "EXPLAIN (COSTS OFF) "+query)
	}
	for range attempts {
		if err := s.run(ctx, statements...); err != nil {
			return err
		}
		rewritten, err := rowsFrom(ctx, s.conn)(postgresRewritten)
		if err != nil || len(rewritten) == 0 {
			return err
		}
		if err := s.run(ctx, "ROLLBACK"); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: the tables keep being truncated or rewritten; run the job again", pipeline.ErrTransient)
}

// Read streams the rows of one of the snapshot's queries, for a job's source.
// A row's error names its key, and PostgreSQL's values are kept as in CopyWhole.
func (s *Snapshot) Read(ctx context.Context, query string, t *catalog.Table, batchRows int, emit Emit) error {
	if s.db.name == PostgreSQL {
		return Postgres(s.conn, func(conn *pgx.Conn) error { return CopyWhole(ctx, conn, query, t, batchRows, emit) })
	}
	parse := s.db.parser()
	emit = finishing(emit, func(part *changelog.Part) { nameKeys(part, t, parse) })
	c := &cutter{table: t, parse: parse, batchRows: batchRows, emit: emit}
	return c.finish(scan(ctx, s.conn, query, nil, c))
}

// Close ends the transaction.
func (s *Snapshot) Close(ctx context.Context) {
	rollBack(ctx, s.conn)
	_ = s.conn.Close()
}

// rollBack ends a transaction that has only read. If it cannot, it hangs up, which does the same.
func rollBack(ctx context.Context, conn *sql.Conn) {
	if _, err := conn.ExecContext(ctx, "ROLLBACK"); err != nil && !errors.Is(err, sql.ErrConnDone) {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}
