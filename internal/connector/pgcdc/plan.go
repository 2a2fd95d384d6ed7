package pgcdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/suggest"
)

var tableConfigOptions = []abi.Option{
	{Name: "table", Type: abi.StringOption, Required: true},
	{Name: "primaryKeys", Aliases: []string{"primary_keys"}, Type: abi.ListOption},
	{Name: "snapshotSplitColumn", Type: abi.StringOption},
}

// plan finds the tables, and reports at once every prerequisite that is not met. It changes nothing.
func (s *source) plan(ctx context.Context) error {
	if s.version < 130000 {
		return errors.New("it needs PostgreSQL 13 or later")
	}
	faults := []error{s.checkServer(ctx)}
	var oids []uint32
	s.only, s.checksums = map[uint32]bool{}, map[uint32]*checksum{}
	for _, name := range s.setup.Options.List("table-names") {
		name, only := strings.CutPrefix(name, "ONLY ")
		oid, err := s.find(ctx, name)
		if err != nil {
			return errors.Join(append(faults, err)...)
		} else if slices.Contains(oids, oid) {
			return fmt.Errorf("table-names has %s twice", name)
		}
		oids, s.only[oid] = append(oids, oid), only
	}
	if oids == nil {
		return errors.New("table-names lists no table")
	}
	keys, err := s.givenKeys(ctx, oids)
	if err != nil {
		return err
	}
	v, err := s.look(ctx, oids...)
	if err != nil {
		return errors.Join(append(faults, err)...)
	}
	for _, oid := range oids {
		l, err := s.planTable(ctx, v.Relations[oid], v.Publication, keys[oid])
		s.layouts, s.rows, faults = append(s.layouts, l), append(s.rows, uncounted), append(faults, err)
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	return s.checkDisjoint()
}

// checkDisjoint refuses a partition beside a table that it is part of, since
// PostgreSQL sends each change under the name of only one of them.
func (s *source) checkDisjoint() error {
	holders := map[uint32]*layout{}
	for _, l := range s.layouts {
		for oid := range l.Files {
			if other := holders[oid]; other != nil {
				return fmt.Errorf("tables %s and %s share their rows, and only one would get the changes; list just one", other.named(), l.named())
			}
			holders[oid] = l
		}
	}
	return nil
}

func (s *source) checkServer(ctx context.Context) error {
	var freeSlots, senders int
	var level, role string
	var standby, replicates, creates, hasSlot, hasPublication bool
	// Hosted servers grant replication through a role of their own.
	err := s.conn.QueryRow(ctx, `SELECT current_setting('wal_level'), pg_is_in_recovery(),
		quote_ident(rolname), rolsuper OR rolreplication
			OR EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')),
		has_database_privilege(current_database(), 'CREATE'), current_setting('max_wal_senders')::int,
		current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots),
		EXISTS (SELECT FROM pg_replication_slots WHERE starts_with(slot_name, $1)), EXISTS (SELECT FROM pg_publication WHERE pubname = $2)
		FROM pg_roles WHERE rolname = current_user`, s.slot, s.publication).
		Scan(&level, &standby, &role, &replicates, &creates, &senders, &freeSlots, &hasSlot, &hasPublication)
	faults := []error{err}
	need := func(met bool, format string, args ...any) {
		if !met && err == nil {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	need(!standby, "the server is a standby; connect to the primary")
	need(level == "logical", "wal_level is %s; run ALTER SYSTEM SET wal_level = logical, and restart the server", level)
	need(senders > 0, "max_wal_senders is 0; raise it, and restart the server")
	need(replicates, "role %s may not replicate; run: ALTER ROLE %[1]s REPLICATION", role)
	need(hasSlot || freeSlots > 0, "no replication slot is free; drop one that pg_replication_slots shows to be unused, "+
		"or raise max_replication_slots and restart the server")
	need(hasPublication || s.borrowed || creates, "role %s may not create a publication; run: GRANT CREATE ON DATABASE %s TO %[1]s",
		role, quote(s.config.Database))
	need(hasPublication || !s.borrowed, "there is no publication %s; create it, or leave out publication.name", s.publication)
	if err := errors.Join(faults...); err != nil {
		return err
	}
	if _, _, err := s.markOf(ctx, s.slot); err != nil {
		return err
	}
	_, err = s.slotState(ctx, s.slot)
	return err
}

// find returns the table with a name as it is spelled, or else in lower case.
func (s *source) find(ctx context.Context, name string) (oid uint32, err error) {
	parts, err := database.SplitPath(name)
	if err != nil || len(parts) > 3 {
		return 0, fmt.Errorf("table %q must be database.schema.table, schema.table or table", name)
	}
	if len(parts) == 3 && parts[0] != s.config.Database {
		return 0, fmt.Errorf("table %s is not in the URL's database, %s", name, s.config.Database)
	}
	table, schemas := parts[len(parts)-1], s.setup.Options.List("schema-names")
	var candidates []string
	if len(parts) > 1 {
		candidates = append(candidates, quote(parts[len(parts)-2], table))
	}
	if len(parts) == 1 || len(parts) == 2 && parts[0] == s.config.Database {
		for _, schema := range schemas {
			candidates = append(candidates, quote(schema, table))
		}
		if len(schemas) == 0 {
			candidates = append(candidates, quote(table))
		}
	}
	err = s.conn.QueryRow(ctx, `SELECT found::oid FROM unnest($1::text[]) WITH ORDINALITY c (name, n),
		coalesce(to_regclass(name), to_regclass(lower(name))) found WHERE found IS NOT NULL ORDER BY n LIMIT 1`, candidates).Scan(&oid)
	if !errors.Is(err, pgx.ErrNoRows) {
		return oid, err
	}
	var names []string
	if err := s.conn.QueryRow(ctx, `SELECT array_agg(tablename::text ORDER BY tablename) FROM pg_tables
		WHERE schemaname NOT IN ('pg_catalog', 'information_schema')`).Scan(&names); err != nil {
		return 0, err
	}
	return 0, fmt.Errorf("database %s has no table %s%s", s.config.Database, name, suggest.Hint(table, names))
}

func (s *source) givenKeys(ctx context.Context, oids []uint32) (map[uint32][]string, error) {
	configs, err := s.setup.CheckList(tableConfigOptions, s.setup.Options.Get("table-names-config"))
	if err != nil {
		return nil, fmt.Errorf("table-names-config: %w", err)
	}
	keys := map[uint32][]string{}
	for _, c := range configs {
		oid, err := s.find(ctx, c.String("table"))
		if err != nil {
			return nil, fmt.Errorf("table-names-config: %w", err)
		} else if !slices.Contains(oids, oid) {
			return nil, fmt.Errorf("table-names-config: %s is not among table-names", c.String("table"))
		}
		keys[oid] = c.List("primaryKeys")
	}
	return keys, nil
}

// checkTable fails unless the job can read the table and follow all its changes.
func (s *source) checkTable(ctx context.Context, r *relation, p *publication) error {
	switch {
	case r == nil:
		return errors.New("a table was dropped while the job was starting")
	case r.Kind != "r" && !r.partitioned():
		return fmt.Errorf("%s is not a table, so it has no changes to follow; read it with the Jdbc source", r)
	}
	if why := r.unwritable(); why != nil {
		return errors.Join(why, s.unpublish(ctx, r))
	}
	if _, obstacle := s.tableObstacle(r); obstacle != "" {
		return fmt.Errorf("table %s: %s", r, obstacle)
	}
	switch {
	case !r.Readable && s.snapshots():
		return fmt.Errorf("table %s may not be read; run: GRANT SELECT ON %s TO %s", r, quote(r.Schema, r.Name), quote(s.config.User))
	case r.Hidden && s.snapshots():
		return fmt.Errorf("row-level security may hide rows of table %s from the snapshot; run: ALTER ROLE %s BYPASSRLS",
			r, quote(s.config.User))
	case !r.Owned && !r.Listed && !s.borrowed:
		return fmt.Errorf("only its owner may publish table %s; grant the owner's role to %s, or have the owner run "+
			"CREATE PUBLICATION name FOR TABLE %s WITH (publish_via_partition_root), and set publication.name", r, s.config.User, r.rows())
	case s.setup.Options.Bool("require-replica-identity-full") && r.Members[0].Identity != "f":
		return fmt.Errorf("require-replica-identity-full is set; leave it out, or run: ALTER TABLE %s REPLICA IDENTITY FULL",
			quote(r.Schema, r.Name))
	case s.borrowed && p != nil:
		return s.checkFollowable(r, p)
	}
	return nil
}

func (s *source) planTable(ctx context.Context, r *relation, p *publication, givenKey []string) (*layout, error) {
	if err := s.checkTable(ctx, r, p); err != nil {
		return nil, err
	}
	identity, whole, err := r.identity()
	if err != nil {
		return nil, err
	}
	l := &layout{OID: r.OID, Whole: whole, Identity: identity, Key: identity}
	if len(givenKey) > 0 {
		if l.Key, err = r.numbers(givenKey); err != nil {
			return nil, err
		}
		if !whole && !plugin.SameItems(l.Key, identity) {
			return nil, fmt.Errorf("the changes of table %s carry only its own key; for another, run: ALTER TABLE %s REPLICA IDENTITY FULL",
				r, quote(r.Schema, r.Name))
		}
	}
	described, err := s.describe(ctx, r)
	if err != nil {
		return nil, err
	}
	var columns []catalog.Column
	for _, a := range r.Attributes {
		switch i := described.Index(a.Name); {
		case a.Dropped:
		case i < 0:
			return nil, errChangedAtStart(r)
		default:
			l.Columns, columns = append(l.Columns, columnOf(a)), append(columns, described.Columns[i])
		}
	}
	l.Last, l.Files = r.Attributes[len(r.Attributes)-1].Num, r.files()
	return l, s.planLayout(ctx, l, r, described, columns)
}

func (s *source) describe(ctx context.Context, r *relation) (*catalog.Table, error) {
	return database.DescribePostgres(ctx, s.conn, catalog.ID{Database: s.config.Database, Schema: r.Schema, Name: r.Name})
}

func errChangedAtStart(r *relation) error {
	return fmt.Errorf("table %s was altered while the job was starting; run it again", r)
}
