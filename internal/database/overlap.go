package database

import (
	"context"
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
		if r.uses, err = r.findUses(ctx, target); err != nil {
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

func (r *Reader) findUses(ctx context.Context, target *DB) (map[string]Use, error) {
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
		read, err := r.db.readBy(ctx, query, target)
		if err != nil {
			return nil, err
		}
		copied := read
		if bare := withoutFilters(r.db.name, query); bare != query {
			// If the query was cut in the wrong place, all that it reads counts as copied.
			if fewer, err := r.db.readBy(ctx, bare, target); err == nil {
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

// readBy returns a key for each table that a query reads. The target's user may see a view's definition where db's may not.
func (db *DB) readBy(ctx context.Context, query string, target *DB) ([]string, error) {
	if db.name == PostgreSQL {
		return db.postgresReadBy(ctx, query)
	}
	search := tableSearch{sessions: []*DB{db, target}, found: map[string]bool{}}
	err := search.add(ctx, namedTables(db.name, query), db.database)
	return slices.Collect(maps.Keys(search.found)), err
}

// storedIn returns a key for each table that a write to a table or a view may change.
func (db *DB) storedIn(ctx context.Context, id catalog.ID) ([]string, error) {
	if db.name == PostgreSQL {
		return postgresStoredIn(rowsFrom(ctx, db.pool), id, true)
	}
	search := tableSearch{sessions: []*DB{db}, writing: true, found: map[string]bool{}}
	err := search.add(ctx, [][]string{{id.Name}}, id.Database)
	return slices.Collect(maps.Keys(search.found)), err
}

// tableSearch finds the tables of MySQL or SQLite that lie under views. Neither
// database tells which tables a statement reads, so they are found in its text.
type tableSearch struct {
	// sessions are asked for a view's definition, until one may see it.
	sessions []*DB
	// writing leaves out the tables that only a view's conditions read.
	writing bool
	found   map[string]bool
}

func (s tableSearch) add(ctx context.Context, paths [][]string, database string) error {
	db := s.sessions[0]
	for _, path := range paths {
		id := catalog.ID{Database: database, Name: path[len(path)-1]}
		if db.name == MySQL && len(path) > 1 {
			id.Database = path[len(path)-2]
		}
		key := db.QuoteTable(id)
		if db.name == SQLite {
			key = lowerASCII(key)
		} else if db.foldsNames {
			key = strings.ToLower(key)
		}
		if s.found[key] {
			continue
		}
		s.found[key] = true
		definition, err := s.viewDefinition(ctx, id)
		if err != nil {
			return err
		}
		if s.writing {
			definition = withoutFilters(db.name, definition)
		}
		if err := s.add(ctx, namedTables(db.name, definition), id.Database); err != nil {
			return err
		}
	}
	return nil
}

// viewDefinition returns "" for a table.
func (s tableSearch) viewDefinition(ctx context.Context, id catalog.ID) (string, error) {
	for _, db := range s.sessions {
		query, args := "SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = ? COLLATE NOCASE", []any{id.Name}
		if db.name == MySQL {
			query = "SELECT view_definition FROM information_schema.views WHERE table_name = ? AND table_schema = ?"
			args = append(args, id.Database)
		}
		views, err := rowsFrom(ctx, db.pool)(query, args...)
		if err != nil || len(views) == 0 {
			return "", err
		}
		if views[0][0] != "" {
			return views[0][0], nil
		}
	}
	return "", nil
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
