package database

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/pipeline"
)

// Identity is equal for two DBs that reach the same tables, however their URLs
// are spelled. It lasts until the server restarts.
func (db *DB) Identity() string {
	if db.name != SQLite {
		return db.identity
	}
	// The file, and even its folder, may be yet to be made.
	for known, rest := db.server, ""; known != filepath.Dir(known); {
		if resolved, err := filepath.EvalSymlinks(known); err == nil {
			return filepath.Join(resolved, rest)
		}
		known, rest = filepath.Dir(known), filepath.Join(filepath.Base(known), rest)
	}
	return db.server
}

// Reader is what one of a job's sources reads, so that no sink writes it. It asks
// its server only if a sink asks it, which is while the job is planned.
type Reader struct {
	label string
	// A source gives db and queries, or else conn and tables.
	db      *DB
	queries []string
	conn    *pgx.Conn
	tables  []catalog.ID

	// reaches says for each sink's DB whether its writes arrive where this source reads.
	reaches map[*DB]bool
	// uses is nil until it is needed. Its keys are as those of storedIn.
	uses map[string]Use
}

// Use says how a source uses a table.
type Use int

// A table is consulted if only a WHERE clause reads it, so that none of its values is copied.
const (
	Unused Use = iota
	Consulted
	Copied
)

const readersKey = "database readers"

func (r *Reader) register(setup *pipeline.Setup) {
	r.label, r.reaches = setup.Label, map[*DB]bool{}
	if setup.Shared != nil {
		setup.Shared[readersKey] = append(Readers(setup), r)
	}
}

// RegisterQueries tells a job's sinks which queries a source runs. db must stay open while the job is planned.
func RegisterQueries(setup *pipeline.Setup, db *DB, queries []string) {
	(&Reader{db: db, queries: queries}).register(setup)
}

// RegisterTables is RegisterQueries for a source that follows whole tables of PostgreSQL.
func RegisterTables(setup *pipeline.Setup, conn *pgx.Conn, tables []catalog.ID) {
	(&Reader{conn: conn, tables: tables}).register(setup)
}

// Readers returns the sources of a job that read a database.
func Readers(setup *pipeline.Setup) []*Reader {
	readers, _ := setup.Shared[readersKey].([]*Reader)
	return readers
}

// Label returns the source's label.
func (r *Reader) Label() string { return r.label }

// Use says how the source uses the rows that a write to a table or a view of target would change.
func (r *Reader) Use(ctx context.Context, target *DB, id catalog.ID) (use Use, err error) {
	reached, asked := r.reaches[target]
	if !asked {
		if reached, err = r.reachedFrom(ctx, target); err != nil {
			return Unused, Transient(err)
		}
		r.reaches[target] = reached
	}
	if !reached {
		return Unused, nil
	}
	if r.uses == nil {
		if r.uses, err = r.findUses(ctx); err != nil {
			return Unused, Transient(err)
		}
	}
	written, err := target.storedIn(ctx, id)
	for _, table := range written {
		use = max(use, r.uses[table])
	}
	return use, Transient(err)
}

func (r *Reader) ask(ctx context.Context) rowsOf {
	if r.db == nil {
		return rowsFromPostgres(ctx, r.conn)
	}
	return rowsFrom(ctx, r.db.pool)
}

// reachedFrom reports whether the source reads the target's database, or a standby of it.
func (r *Reader) reachedFrom(ctx context.Context, target *DB) (bool, error) {
	dialect := PostgreSQL
	if r.db != nil {
		dialect = r.db.name
	}
	switch {
	case dialect != target.name:
		return false, nil
	case dialect == PostgreSQL:
		return postgresReaches(rowsFrom(ctx, target.pool), r.ask(ctx))
	case dialect == MySQL:
		return target.identity == r.db.identity || mysqlReplicates(ctx, target, r.db), nil
	}
	read, err := os.Stat(r.db.server)
	if err != nil {
		return false, err
	}
	written, _ := os.Stat(target.server) // a file that is absent is another
	return os.SameFile(read, written), nil
}

func (r *Reader) findUses(ctx context.Context) (map[string]Use, error) {
	uses := map[string]Use{}
	for _, id := range r.tables {
		tables, err := postgresStoredIn(r.ask(ctx), id, false)
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			uses[table] = Copied
		}
	}
	for _, query := range r.queries {
		read, err := r.db.readBy(ctx, query)
		if err != nil {
			return nil, err
		}
		copied := read
		if bare := withoutFilters(r.db.name, query); bare != query {
			// If the query was cut in the wrong place, all that it reads counts as copied.
			if fewer, err := r.db.readBy(ctx, bare); err == nil {
				copied = fewer
			}
		}
		for _, table := range read {
			uses[table] = max(uses[table], Consulted)
			if slices.Contains(copied, table) {
				uses[table] = Copied
			}
		}
	}
	return uses, nil
}

// readBy returns a key for each table that a query reads.
func (db *DB) readBy(ctx context.Context, query string) ([]string, error) {
	if db.name == PostgreSQL {
		return db.postgresReadBy(ctx, query)
	}
	found := map[string]bool{}
	err := db.addNamed(ctx, found, namedTables(db.name, query), db.database, false)
	return slices.Collect(maps.Keys(found)), err
}

// storedIn returns a key for each table that a write to a table or a view may change.
func (db *DB) storedIn(ctx context.Context, id catalog.ID) ([]string, error) {
	if db.name == PostgreSQL {
		return postgresStoredIn(rowsFrom(ctx, db.pool), id, true)
	}
	found := map[string]bool{}
	err := db.addNamed(ctx, found, [][]string{{id.Name}}, id.Database, true)
	return slices.Collect(maps.Keys(found)), err
}

// addNamed adds tables of MySQL or SQLite, and what the views among them select from.
// Neither tells which tables a statement reads, so they are found in its text.
func (db *DB) addNamed(ctx context.Context, found map[string]bool, paths [][]string, database string, writing bool) error {
	for _, path := range paths {
		within, name := database, path[len(path)-1]
		if db.name == MySQL && len(path) > 1 {
			within = path[len(path)-2]
		}
		key := fmt.Sprintf("%q.%q", within, name)
		if db.name == SQLite {
			key = lowerASCII(name)
		} else if db.foldsNames {
			key = strings.ToLower(key)
		}
		if found[key] {
			continue
		}
		found[key] = true
		query, args := "SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = ? COLLATE NOCASE", []any{name}
		if db.name == MySQL {
			query, args = "SELECT view_definition FROM information_schema.views WHERE table_schema = ? AND table_name = ?", []any{within, name}
		}
		views, err := rowsFrom(ctx, db.pool)(query, args...)
		if err != nil {
			return err
		}
		for _, view := range views {
			definition := view[0]
			if writing {
				definition = withoutFilters(db.name, definition)
			}
			if err := db.addNamed(ctx, found, namedTables(db.name, definition), within, writing); err != nil {
				return err
			}
		}
	}
	return nil
}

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

// mysqlReplicates reports whether source is a running replica of target, as far as their users may see.
func mysqlReplicates(ctx context.Context, target, source *DB) bool {
	// Each question has a spelling that some servers lack, or needs a privilege, so errors are only a lack of evidence.
	channels, err := namedRows(ctx, source.pool, "SHOW REPLICA STATUS")
	if err != nil {
		channels, _ = namedRows(ctx, source.pool, "SHOW SLAVE STATUS")
	}
	ask := rowsFrom(ctx, target.pool)
	for _, c := range channels {
		if c["Replica_IO_Running"]+c["Slave_IO_Running"] != "Yes" {
			continue
		}
		// MariaDB has no UUID, and many servers share an id, so the target must also be feeding some replica.
		query, args := `SELECT 1 FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%' AND @@server_id = ? AND @@port = ?`,
			[]any{c["Master_Server_Id"], c["Master_Port"]}
		if uuid := c["Source_UUID"] + c["Master_UUID"]; uuid != "" {
			query, args = "SELECT 1 FROM DUAL WHERE @@server_uuid = ?", []any{uuid}
		}
		if found, _ := ask(query, args...); len(found) > 0 {
			return true
		}
	}
	return false
}
