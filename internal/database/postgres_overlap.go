package database

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
)

// postgresReadBy plans a query, and sees which tables that has locked. So views,
// inlined functions and the partitions that are left after pruning all count.
func (db *DB) postgresReadBy(ctx context.Context, query string) ([]string, error) {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer rollBack(ctx, conn)
	if _, err := conn.ExecContext(ctx, db.Begin()); err != nil {
		return nil, err
	}
	ask := rowsFrom(ctx, conn)
	if _, err := ask("EXPLAIN (COSTS OFF) " + query); err != nil {
		return nil, err
	}
	rows, err := ask("SELECT relation::text FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation'")
	return slices.Concat(rows...), err
}

// postgresStoredIn returns the oids of the tables that hold a relation's rows: itself, its
// partitions, what it is a view of and, with heirs, the tables that inherit from it.
func postgresStoredIn(ask rowsOf, id catalog.ID, heirs bool) ([]string, error) {
	rows, err := ask(`WITH RECURSIVE found(oid) AS (
		SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = $2
		UNION SELECT below.oid FROM found JOIN pg_class c USING (oid), LATERAL (
			SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid AND (c.relkind = 'p' OR $3::bool)
			UNION SELECT d.refobjid FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
			WHERE r.ev_class = c.oid AND c.relkind = 'v' AND d.refclassid = 'pg_class'::regclass) below(oid))
		SELECT oid::text FROM found JOIN pg_class USING (oid) WHERE relkind IN ('r', 'f')`, id.Schema, id.Name, fmt.Sprint(heirs))
	return slices.Concat(rows...), err
}

// postgresReaches reports whether a write to one database arrives in another: it is the same, or on its standby.
func postgresReaches(target, source rowsOf) (bool, error) {
	const server = `SELECT (SELECT oid::text FROM pg_database WHERE datname = current_database()),
		extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_setting('port'),
		(SELECT count(*) FROM pg_stat_wal_receiver), (SELECT count(*) FROM pg_stat_replication)`
	written, err := target(server)
	if err != nil {
		return false, err
	}
	read, err := source(server)
	switch {
	case err != nil || read[0][0] != written[0][0]:
		return false, err
	case read[0][1] == written[0][1]:
		return true, nil
	case read[0][2] == "0" || written[0][3] == "0":
		return false, nil
	}
	// A clone has its origin's system identifier, but once it is restored it has a timeline of its own.
	const history = `SELECT system_identifier, CASE WHEN pg_is_in_recovery() THEN greatest(timeline_id, min_recovery_end_timeline)
		ELSE ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int END
		FROM pg_control_system(), pg_control_checkpoint(), pg_control_recovery()`
	if written, err = target(history); err != nil {
		return false, ignoreDenied(err)
	}
	if read, err = source(history); err != nil {
		return false, ignoreDenied(err)
	}
	return slices.Equal(read[0], written[0]), nil
}
