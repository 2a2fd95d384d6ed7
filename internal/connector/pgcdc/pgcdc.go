// Package pgcdc is the Postgres-CDC source: a consistent snapshot of some
// tables, and then their changes, from a logical replication slot.
package pgcdc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

// Source is the Postgres-CDC plugin.
var Source = pipeline.SourcePlugin{
	Name: "Postgres-CDC",
	Help: "Reads a snapshot of PostgreSQL tables, and then follows their changes.",
	Options: append([]abi.Option{
		{Name: "base-url", Aliases: []string{"url"}, Type: abi.StringOption, Required: true, Secret: true,
			Help: "The database, such as postgresql://localhost/shop"},
		{Name: "username", Aliases: []string{"user"}, Type: abi.StringOption, Help: "A role that has REPLICATION"},
		{Name: "password", Type: abi.StringOption, Secret: true, Help: "Its password"},
		{Name: "table-names", Aliases: []string{"table-name"}, Type: abi.ListOption, Required: true,
			Help: "The tables, each as database.schema.table, schema.table or table; ONLY before one leaves out child tables"},
		{Name: "table-names-config", Type: abi.AnyOption, Help: "Keys for tables with REPLICA IDENTITY FULL, each {table, primaryKeys}"},
		{Name: "database-names", Aliases: []string{"database-name"}, Type: abi.ListOption, Help: "The database, if the URL names none"},
		{Name: "schema-names", Aliases: []string{"schema-name"}, Type: abi.ListOption, Help: "Where to look for a table named without its schema"},
		{Name: "startup.mode", Type: abi.StringOption, Default: "initial", Choices: []string{"initial", "latest", "earliest"},
			Help: "initial begins with a snapshot; the others give only changes"},
		{Name: "stop.mode", Type: abi.StringOption, Default: "never", Choices: []string{"never", "latest"},
			Help: "latest stops after the changes made before the run began"},
		{Name: "slot.name", Type: abi.StringOption, Help: "The replication slot; by default it is named after the job"},
		{Name: "publication.name", Type: abi.StringOption, Help: "An existing publication to use, in place of one of the job's own"},
		{Name: "decoding.plugin.name", Type: abi.StringOption, Choices: []string{"pgoutput"}, Help: "Only pgoutput"},
		{Name: "schema-changes.enabled", Type: abi.BoolOption, Help: "false stops the job when a table's columns change"},
		{Name: "require-replica-identity-full", Type: abi.BoolOption, Help: "true refuses a table with another replica identity"},
		{Name: "format", Type: abi.StringOption, Help: "Only DEFAULT"},
		{Name: "debezium", Type: abi.AnyOption, Secret: true,
			Help: "Debezium's properties: tuning is passed over, and what would change the result is refused"},
	}, plugin.Ignored("driver", "exactly_once", "server-time-zone", "incremental.parallelism",
		"snapshot.split.size", "snapshot.fetch.size", "connect.timeout.ms", "connect.max-retries", "connection.pool.size",
		"chunk-key.even-distribution.factor.upper-bound", "chunk-key.even-distribution.factor.lower-bound",
		"sample-sharding.threshold", "inverse-sampling.rate")...),
	Open:    open,
	Release: release,
}

// closeTimeout is how long a server is given to take its leave.
const closeTimeout = 2 * time.Second

type source struct {
	setup  *pipeline.Setup
	config *pgx.ConnConfig
	// conn is for the catalog, and for the snapshot.
	conn        *pgx.Conn
	replication *pgconn.PgConn
	feedback    feedback
	calculator  calculator
	emit        func(pipeline.Chunk) error
	// streaming is set once the stream has begun, after which a replay needs a copy of the slot.
	streaming bool
	version   int
	origin    origin
	history   pipeline.History

	// baseSlot is the slot's name, less any suffix that tells one store's from another's.
	slot, baseSlot, publication string
	// named is set if the job gives its slot's name, and borrowed if it gives a publication's.
	named, borrowed bool
	// temporary is set if the job keeps no position, so that the slot ends with it.
	temporary bool

	// layouts has each stream's table as it is at lsn, the point up to which all has been read.
	layouts []*layout
	lsn     pglogrepl.LSN
	// rows has the number of each table's rows at lsn, or is negative, and lastCommit is the last transaction before it.
	rows       []int64
	lastCommit commit
	// checksums has, by table, the checksums of its rows at lsn, or nil.
	checksums map[uint32]*checksum
	// only has the tables that the job wants without those that inherit from them.
	only map[uint32]bool
	// view is the last in which there was no gap, or nil before the run's first, and baseline is what positions keep of it.
	view     *view
	baseline *baseline
	// fresh is set until the snapshot of a slot made by this run has been read, and unused until a position in it may have been kept.
	fresh, unused bool
	// unmarked is set while the publication's mark says that no position has been committed.
	unmarked atomic.Bool
}

var (
	slotName    = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)
	notSlotName = regexp.MustCompile(`[^a-z0-9]+`)
)

func connect(ctx context.Context, setup *pipeline.Setup) (*source, error) {
	o := setup.Options
	config, err := database.PostgresConfig(database.Config{
		URL: o.String("base-url"), User: o.String("username"), Password: o.String("password"), Dir: setup.Dir})
	if err != nil {
		return nil, err
	}
	if names := o.List("database-names"); len(names) > 1 {
		return nil, errors.New("a slot follows one database; add a source for each of database-names")
	} else if len(names) == 1 {
		config.Database = cmp.Or(config.Database, names[0])
		if config.Database != names[0] {
			return nil, fmt.Errorf("database-names has %s, but the url names the database %s; leave out one of them", names[0], config.Database)
		}
	}
	// A snapshot takes as long as it takes, and must fail rather than leave out rows that a policy hides.
	// The query for a view runs often, and is quicker than planning or compiling it again.
	for name, value := range map[string]string{
		"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "row_security": "off",
		"jit": "off", "plan_cache_mode": "force_generic_plan",
	} {
		config.RuntimeParams[name] = value
	}
	s := &source{setup: setup, config: config, slot: o.String("slot.name"), publication: o.String("publication.name")}
	s.named, s.borrowed = s.slot != "", s.publication != ""
	switch {
	case s.named && !slotName.MatchString(s.slot):
		return nil, fmt.Errorf("slot.name %q must be up to 63 lower-case letters, digits and underscores", s.slot)
	case s.named && s.borrowed:
		return nil, errors.New("with publication.name, leave out slot.name: only its default name then shows whose the slot is")
	}
	if s.conn, err = database.ConnectPostgres(ctx, config); err != nil {
		return nil, err
	}
	err = s.conn.QueryRow(ctx, "SELECT current_database(), current_setting('server_version_num')::int").Scan(&config.Database, &s.version)
	if err != nil {
		return nil, errors.Join(database.Transient(err), s.Close())
	}
	s.slot = cmp.Or(s.slot, defaultSlot(setup, config.Database))
	s.baseSlot, s.publication = s.slot, cmp.Or(s.publication, s.slot)
	return s, nil
}

// defaultSlot is unique to a job's source and its database, since a server has one set of slot names.
func defaultSlot(setup *pipeline.Setup, db string) string {
	name := strings.TrimSuffix(filepath.Base(setup.Job), filepath.Ext(setup.Job))
	name = strings.Trim(notSlotName.ReplaceAllString(strings.ToLower(name), "_"), "_")
	return fmt.Sprintf("millrace_%.30s_%.6x", name, sha256.Sum256([]byte(setup.Job+"\x00"+setup.Label+"\x00"+db)))
}

func open(ctx context.Context, setup *pipeline.Setup) (pipeline.Source, error) {
	if err := checkOptions(setup.Options); err != nil {
		return nil, err
	}
	s, err := connect(ctx, setup)
	if err != nil {
		return nil, err
	}
	if err := s.plan(ctx); err != nil {
		return nil, errors.Join(database.Transient(err), s.Close())
	}
	database.RegisterTables(setup, s.conn, s.tableIDs())
	return s, nil
}

func (s *source) tableIDs() []catalog.ID {
	ids := make([]catalog.ID, len(s.layouts))
	for i, l := range s.layouts {
		ids[i] = l.table.ID
	}
	return ids
}

func (s *source) Streams() []changelog.Stream {
	streams := make([]changelog.Stream, len(s.layouts))
	for i, l := range s.layouts {
		streams[i] = changelog.Stream{Table: l.table, Mode: abi.Retract, Partial: !l.Whole}
	}
	return streams
}

func (s *source) Traits() pipeline.Traits {
	return pipeline.Traits{Resumable: true, Log: true, Evolves: true,
		Endless: !s.setup.Batch && s.setup.Options.String("stop.mode") != "latest"}
}

// Resume makes the slot, if need be, before any sink is open: that waits for
// every transaction on the server that has written, and a sink's may be one.
func (s *source) Resume(ctx context.Context, from, furthest []byte) (repeats bool, err error) {
	switch {
	case from != nil:
		return true, database.Transient(s.resume(ctx, from))
	case furthest != nil:
		return false, needsRebuild("only some of the sinks hold the snapshot, and it cannot be read again")
	}
	return false, database.Transient(s.begin(ctx))
}

func (s *source) Read(ctx context.Context, emit func(pipeline.Chunk) error) error {
	var refused error
	err := s.read(ctx, func(c pipeline.Chunk) error {
		refused = emit(c)
		return refused
	})
	if refused != nil {
		return refused
	}
	return database.Transient(err)
}

func (s *source) read(ctx context.Context, emit func(pipeline.Chunk) error) error {
	s.emit = emit
	if s.replication == nil {
		s.temporary, s.slot = true, fmt.Sprintf("%.58s_once", s.slot)
		if !s.borrowed {
			s.publication = s.slot
		}
		if err := s.begin(ctx); err != nil {
			return err
		}
	}
	if s.fresh {
		if err := s.checkedSnapshot(ctx); err != nil || !s.Traits().Endless {
			return err
		}
	}
	return s.follow(ctx)
}

// checkedSnapshot holds back the snapshot's position until it is known that the tables did not change under it.
func (s *source) checkedSnapshot(ctx context.Context) error {
	return s.snapshot(ctx, func(c pipeline.Chunk) error {
		if c.Position == nil {
			return s.emit(c)
		}
		if err := s.check(ctx); err != nil {
			s.unused = true
			return err
		}
		s.fresh = false
		c.Position = s.position(s.lsn, slices.Clone(s.layouts))
		return s.emit(c)
	})
}

func (s *source) Committed(ctx context.Context, saved []byte) error {
	p, err := parsePosition(saved)
	if err != nil {
		return err
	}
	s.feedback.confirm(p.lsn)
	if s.unmarked.Swap(false) {
		return database.Transient(s.markKept(ctx))
	}
	return nil
}

// Close reports nothing: what the server misses of it, the next run makes up for.
func (s *source) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if s.replication != nil {
		s.feedback.end()
		_ = s.replication.Close(ctx)
	}
	_ = s.conn.Close(ctx)
	s.calculator.close(ctx)
	// A slot that no position can name would only make the server keep its log.
	if s.unused {
		if conn, err := pgx.ConnectConfig(ctx, s.config); err == nil {
			s.conn = conn
			// Another store may have claimed it since our lock ended.
			if m, _, err := s.markOf(ctx, s.slot); err == nil && (s.borrowed || m == s.ownMark(true)) {
				_ = s.dropAll(ctx)
			}
			_ = conn.Close(ctx)
		}
	}
	return nil
}

func (s *source) oids() []uint32 {
	oids := make([]uint32, len(s.layouts))
	for i, l := range s.layouts {
		oids[i] = l.OID
	}
	return oids
}

// streamOf returns the stream of a table, or -1.
func (s *source) streamOf(oid uint32) int {
	return slices.IndexFunc(s.layouts, func(l *layout) bool { return l.OID == oid })
}

func needsRebuild(format string, args ...any) error {
	return fmt.Errorf(format+"; start from a new snapshot with `run --rebuild`", args...)
}

func quote(names ...string) string { return pgx.Identifier(names).Sanitize() }
