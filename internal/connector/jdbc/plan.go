package jdbc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

// The save modes.
const (
	createSchema   = "CREATE_SCHEMA_WHEN_NOT_EXIST"
	recreateSchema = "RECREATE_SCHEMA"
	requireSchema  = "ERROR_WHEN_SCHEMA_NOT_EXIST"
	ignoreSchema   = "IGNORE"

	appendData   = "APPEND_DATA"
	dropData     = "DROP_DATA"
	customData   = "CUSTOM_PROCESSING"
	requireEmpty = "ERROR_WHEN_DATA_EXISTS"
)

// Sink is the Jdbc sink plugin.
var Sink = pipeline.SinkPlugin{
	Name: "Jdbc",
	Help: "Writes to tables in PostgreSQL, MySQL, MariaDB or SQLite, which it creates and evolves.",
	Options: slices.Concat(connectionOptions, []abi.Option{
		{Name: "table", Type: abi.StringOption, Aliases: []string{"table_path"}, Help: "The table; by default ${table_name}, the stream's own name"},
		{Name: "database", Type: abi.StringOption, Help: "The database, if it is not the url's"},
		{Name: "primary_keys", Type: abi.ListOption, Help: "The columns that rows are applied by; by default the stream's key"},
		{Name: "schema_save_mode", Type: abi.StringOption, Choices: []string{createSchema, recreateSchema, requireSchema, ignoreSchema},
			Help: "What to do about the table at the start; by default it is created if absent"},
		{Name: "data_save_mode", Type: abi.StringOption, Choices: []string{appendData, dropData, customData, requireEmpty},
			Help: "What to do about its rows at the start; by default they stay"},
		{Name: "custom_sql", Type: abi.StringOption, Help: "What CUSTOM_PROCESSING runs"},
		{Name: "enable_upsert", Type: abi.BoolOption, Default: true, Help: "If false, an append stream's row with a key that is taken is an error"},
		{Name: "create_index", Type: abi.BoolOption, Default: true, Help: "If false, a new table gets no unique key but its primary one"},
		{Name: "allow_destructive_changes", Type: abi.BoolOption, Default: false, Help: "Follow the source when it drops or narrows a column"},
		{Name: "field_ide", Type: abi.StringOption, Choices: []string{"ORIGINAL", "UPPERCASE", "LOWERCASE"}, Help: "The letter case of column names"},
		{Name: "query", Type: abi.StringOption, Help: "A statement to run for each row, with a ? for each column, in place of a table"},
	}, plugin.Ignored("generate_sink_sql", "batch_size", "batch_interval_ms", "max_retries", "is_exactly_once", "xa_data_source_class_name",
		"max_commit_attempts", "transaction_timeout_sec", "auto_commit", "support_upsert_by_query_primary_key_exist",
		"use_copy_statement", "multi_table_sink_replica")),
	Plan:  planSink,
	Saved: saved,
}

func sinkConfig(setup *pipeline.Setup, readOnly bool) database.Config {
	c := configOf(setup, readOnly)
	// One session of PostgreSQL reaches one database. One of MySQL reaches all, and can make them.
	if name := setup.Options.String("database"); database.DialectOf(c.URL) == database.PostgreSQL && !strings.Contains(name, "${") {
		c.Database = name
	}
	return c
}

// tablePath returns the parts of the table's path, with their placeholders.
func tablePath(db *database.DB, options abi.Map) ([]string, error) {
	path, err := database.SplitPath(cmp.Or(options.String("table"), "${table_name}"))
	if name := options.String("database"); name != "" && len(path) == 1 && db.Dialect() == database.MySQL {
		path = []string{name, path[0]}
	}
	return path, err
}

func fill(s string, t *catalog.Table) string { return plugin.Expand(s, t, "", nil) }

func planSink(ctx context.Context, setup *pipeline.Setup, streams []changelog.Stream) (pipeline.Sink, error) {
	o, config := setup.Options, sinkConfig(setup, true)
	s := &sink{setup: setup, query: o.String("query"),
		schemaMode: cmp.Or(o.String("schema_save_mode"), createSchema), dataMode: cmp.Or(o.String("data_save_mode"), appendData)}
	switch custom := o.String("custom_sql") != ""; {
	case s.query != "" && (s.schemaMode != createSchema && s.schemaMode != ignoreSchema || s.dataMode != appendData || setup.Rebuild):
		return nil, errors.New("a sink with a query has no table for a save mode or a rebuild to work on; give table in its place")
	case !custom && s.dataMode == customData:
		return nil, errors.New("data_save_mode CUSTOM_PROCESSING needs custom_sql")
	case custom && s.dataMode != customData:
		if err := plugin.Refuse(setup, "a data_save_mode other than CUSTOM_PROCESSING", "custom_sql"); err != nil {
			return nil, err
		}
	}
	db, err := database.Open(ctx, config)
	absent := errors.Is(err, fs.ErrNotExist) && database.DialectOf(config.URL) == database.SQLite
	if absent {
		path, _ := database.SQLitePath(config) // Open has checked it
		db, err = database.Unopened(path), nil
	} else if err != nil {
		return nil, err
	}
	defer db.Close()
	s.usage, s.peers = usageOf(setup, db), peersOf(setup, db)
	if setup.Periodic && setup.Job != "" {
		if s.positions, err = newPositions(db, setup); err == nil && !absent {
			err = s.positions.load(ctx, db, setup.Rebuild)
		}
	}
	for i := 0; err == nil && i < len(streams); i++ {
		err = s.addTarget(ctx, db, streams[i])
	}
	if err == nil {
		err = s.planTargets(ctx, db, absent)
	}
	if err != nil {
		return nil, database.Transient(err)
	}
	return s, nil
}

func (s *sink) addTarget(ctx context.Context, db *database.DB, stream changelog.Stream) error {
	if s.query != "" {
		return s.checkQuery(db, stream)
	}
	path, err := tablePath(db, s.setup.Options)
	if err != nil {
		return err
	}
	var parts []string
	for i, part := range path {
		// A stream from a file has no database or schema but "default".
		if filled := fill(part, stream.Table); filled == part || i == len(path)-1 || filled != "" && filled != "default" {
			parts = append(parts, filled)
		}
	}
	t := &target{source: stream.Table.ID, mode: stream.Mode, readsDatabase: len(s.usage.queries) > 0}
	t.noUpsert = t.mode == abi.Append && !s.setup.Options.Bool("enable_upsert")
	if t.id, err = db.ResolveParts(parts); err != nil {
		return err
	}
	if t.into = t.id; s.setup.Rebuild {
		t.into.Name = fmt.Sprintf("millrace_shadow_%.8x", sha256.Sum256([]byte(t.id.Name)))
	}
	if err := s.chooseKey(t, stream.Table); err != nil {
		return fmt.Errorf("table %s: %w", stream.Table.ID, err)
	}
	if t.table, err = s.shape(db, t.id, stream.Table, t.key); err != nil {
		return err
	}
	for _, first := range s.targets {
		if same, err := db.SameTable(ctx, first.id, t.id); err != nil {
			return err
		} else if same {
			s.byStream = append(s.byStream, first)
			return first.merge(t, strings.Contains(path[len(path)-1], "${"))
		}
	}
	if err := s.peers.claim(s, t.id); err != nil {
		return err
	}
	s.targets, s.byStream = append(s.targets, t), append(s.byStream, t)
	return s.checkOverlap(ctx, db, t.id)
}

// merge lets another stream share the table, if the user has named it for both.
func (t *target) merge(other *target, byName bool) error {
	switch {
	case byName && t.source != other.source:
		return fmt.Errorf("tables %s and %s would both go to table %s, because of their names; put ${schema_name} or ${database_name} "+
			"in the option table, or name one table there to merge them", t.source, other.source, t.id)
	case t.mode != other.mode || !catalog.Compare(t.table, other.table, nil).Same():
		return fmt.Errorf("streams that differ would all go to table %s; put ${table_name} in its name", t.id)
	}
	// Each stream vouches only for its own keys.
	t.merged = true
	t.claimed = t.claimed || t.mode == abi.Retract || t.mode == abi.Append && !t.keyGiven
	return nil
}

// ownKeys returns the keys that tell a table's rows apart, the primary one first.
func ownKeys(t *catalog.Table) [][]string {
	return slices.DeleteFunc(database.Keys(t), func(key []string) bool {
		return slices.ContainsFunc(key, func(name string) bool { return !t.Columns[t.Index(name)].NotNull })
	})
}

func (s *sink) chooseKey(t *target, in *catalog.Table) error {
	own := ownKeys(in)
	names := s.setup.Options.List("primary_keys")
	t.keyGiven = len(names) > 0 && names[0] != "${primary_key}" && names[0] != "${unique_key}"
	if !t.keyGiven {
		if names = nil; len(own) > 0 {
			names = own[0]
		}
	}
	for _, name := range names {
		i, err := in.Find(name)
		if err != nil { // it may be spelled as field_ide has it
			if i = slices.IndexFunc(in.Columns, func(c catalog.Column) bool { return s.cased(c.Name) == name }); i < 0 {
				return fmt.Errorf("primary_keys: %w", err)
			}
		}
		if slices.Contains(t.key, i) {
			return fmt.Errorf("primary_keys has %q twice", name)
		}
		t.key = append(t.key, i)
	}
	names = pick(in.Names(), t.key)
	isOwn := slices.ContainsFunc(own, func(key []string) bool { return plugin.SameItems(key, names) })
	t.claimed = t.keyGiven && !isOwn && (len(own) > 0 || t.mode != abi.Append)
	switch {
	case t.mode == abi.Raw:
		return errors.New("its changes are raw, and cannot be applied in order; turn them into rows with RowKindExtractor")
	case t.mode == abi.Retract && t.key == nil:
		return errors.New("it has updates and deletes but no key to apply them by; keep its key columns, or give primary_keys")
	case t.mode == abi.Upsert && !plugin.SameItems(names, in.PrimaryKey.Columns):
		return fmt.Errorf("its updates carry no old row, so they apply only by its own key (%s); remove primary_keys", strings.Join(in.PrimaryKey.Columns, ", "))
	}
	return nil
}

func pick[T any](all []T, indexes []int) (picked []T) {
	for _, i := range indexes {
		picked = append(picked, all[i])
	}
	return picked
}

func (s *sink) cased(name string) string {
	switch s.setup.Options.String("field_ide") {
	case "UPPERCASE":
		return strings.ToUpper(name)
	case "LOWERCASE":
		return strings.ToLower(name)
	}
	return name
}

// shape returns the table that the sink would create for a stream.
func (s *sink) shape(db *database.DB, id catalog.ID, in *catalog.Table, key []int) (*catalog.Table, error) {
	t := &catalog.Table{ID: id, Comment: in.Comment}
	err := db.CheckName(id.Name)
	for _, c := range in.Columns {
		if c.Name = s.cased(c.Name); find(db, t, c.Name) >= 0 {
			err = fmt.Errorf("two columns would be named %q, whatever the letter case; rename one", c.Name)
		}
		t.Columns, err = append(t.Columns, c), cmp.Or(err, db.CheckName(c.Name))
	}
	t.SetPrimaryKey(catalog.Key{Columns: pick(t.Names(), key)})
	for _, c := range in.Constraints {
		if c.Kind == catalog.UniqueKey && s.setup.Options.Bool("create_index") {
			unique := catalog.Constraint{Kind: c.Kind}
			for _, name := range c.Columns {
				unique.Columns = append(unique.Columns, s.cased(name))
			}
			t.Constraints = append(t.Constraints, unique)
		}
	}
	return t, err
}
