package pgcdc_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/connector/pgcdc"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
)

// bareJob runs the source by itself, as a batch job that commits every position.
type bareJob struct {
	db
	options  abi.Map
	position []byte
	// rows counts those of the last run.
	rows int
	// onChunk, if set, is called before each chunk is taken.
	onChunk func()
}

func newBareJob(t *testing.T, url string, options ...abi.Entry) *bareJob {
	t.Helper()
	given := append(abi.Map{{Key: "url", Value: url}, {Key: "table-names", Value: "t"}}, options...)
	checked, err := abi.CheckOptions(pgcdc.Source.Options, given, nil)
	if err != nil {
		t.Fatal(err)
	}
	return &bareJob{db: db{t, url}, options: checked}
}

func (f *bareJob) run() error {
	ctx := f.t.Context()
	f.rows = 0
	opened, err := pgcdc.Source.Open(ctx, &pipeline.Setup{Job: "job", Options: f.options, Batch: true, BatchRows: 2, Warn: func(error) {},
		History: func(context.Context) (pipeline.History, error) { return pipeline.History{Store: "store"}, nil }})
	if err != nil {
		return err
	}
	defer opened.Close()
	source := opened.(pipeline.Resumable)
	if _, err := source.Resume(ctx, f.position, nil); err != nil {
		return err
	}
	return opened.Read(ctx, func(c pipeline.Chunk) error {
		if c.Expect != nil {
			return c.Expect.Mismatch // it keeps no rows
		}
		if f.onChunk != nil {
			f.onChunk()
		}
		parts, err := c.Decode()
		for _, part := range parts {
			f.rows += part.Batch.Len
		}
		if err != nil || c.Position == nil {
			return err
		}
		f.position = c.Position()
		return source.Committed(ctx, f.position)
	})
}

func (f *bareJob) succeeds() {
	f.t.Helper()
	if err := f.run(); err != nil {
		f.t.Fatal(err)
	}
}

// stops requires the same gap in two runs, with no row passed on.
func (f *bareJob) stops(cause pgcdc.Cause) {
	f.t.Helper()
	for range 2 {
		err := f.run()
		gap, ok := errors.AsType[*pgcdc.GapError](err)
		if !ok || gap.Cause != cause || len(gap.Tables) != 1 || gap.Tables[0].Name != "t" || f.rows > 0 {
			f.t.Fatalf("want a gap of cause %s and no rows; got %d rows and %v", cause, f.rows, err)
		}
	}
}

func (d db) version() int {
	version, _ := strconv.Atoi(d.exec("SELECT current_setting('server_version_num')::int / 10000"))
	return version
}

// script runs each statement as a transaction. PUB stands for the database's one publication.
func (d db) script(statements string) {
	d.t.Helper()
	for statement := range strings.SplitSeq(statements, "; ") {
		if strings.Contains(statement, "PUB ") {
			statement = strings.ReplaceAll(statement, "PUB ", d.exec("SELECT pubname FROM pg_publication")+" ")
		}
		d.exec(strings.ReplaceAll(statement, " THEN ", "; "))
	}
}

const (
	plain = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)"
	whole = "CREATE TABLE t (id int, n int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 1), (2, 2)"
	tree  = "CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); " +
		"CREATE TABLE t_a PARTITION OF t FOR VALUES FROM (0) TO (10); " +
		"CREATE TABLE t_mid PARTITION OF t FOR VALUES FROM (10) TO (30) PARTITION BY RANGE (id); " +
		"CREATE TABLE t_b PARTITION OF t_mid FOR VALUES FROM (10) TO (20); " +
		"CREATE TABLE t_empty PARTITION OF t_mid FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (1, 1), (11, 11), (12, 12)"
	full     = "; ALTER TABLE t REPLICA IDENTITY FULL"
	outsider = "CREATE TABLE t_c (id int PRIMARY KEY, n int); "
	attach   = "ALTER TABLE t ATTACH PARTITION t_c FOR VALUES FROM (30) TO (40)"
	feed     = plain + "; CREATE PUBLICATION feed FOR TABLE t"
	states   = "CREATE TYPE t_state AS ENUM ('new', 'sent', 'unused'); "
	rename   = "ALTER TYPE t_state RENAME VALUE "
)

// holding is a table with one row, whose column n has a type made from the enum.
func holding(columnType, value string) string {
	return fmt.Sprintf("CREATE TABLE t (id int PRIMARY KEY, n %s); INSERT INTO t VALUES (1, '%s')", columnType, value)
}

func TestAGapStopsEveryRun(t *testing.T) {
	t.Parallel()
	const pair = "CREATE TYPE pair AS (a int, b t_state); "
	for _, c := range []struct {
		name, setup, change string
		cause               pgcdc.Cause
		version             int
	}{
		{"attached", tree, outsider + "INSERT INTO t_c VALUES (31, 1); " + attach, pgcdc.CausePartition, 0},
		{"attached in one transaction", tree, "CREATE TABLE t_c (LIKE t INCLUDING ALL) THEN INSERT INTO t_c VALUES (31, 1) THEN " + attach,
			pgcdc.CausePartition, 0},
		{"attached and updated", tree, outsider + "INSERT INTO t_c VALUES (31, 1); " + attach + "; UPDATE t SET n = 0; DROP TABLE t_a",
			pgcdc.CausePartition, 0},
		{"attached for a while", tree, outsider + "INSERT INTO t_c VALUES (31, 1); " + attach +
			"; UPDATE t_c SET n = 2; ALTER TABLE t DETACH PARTITION t_c", pgcdc.CausePartition, 15},
		{"detached", tree, "ALTER TABLE t DETACH PARTITION t_mid", pgcdc.CausePartition, 0},
		{"detached for a while", tree, "ALTER TABLE t DETACH PARTITION t_mid; UPDATE t_b SET n = 0; " +
			"ALTER TABLE t ATTACH PARTITION t_mid FOR VALUES FROM (10) TO (30)", pgcdc.CausePartition, 0},
		{"dropped partition", tree, "DROP TABLE t_b; INSERT INTO t VALUES (2, 2)", pgcdc.CausePartition, 0},
		{"truncated partition", tree, "TRUNCATE t_b; INSERT INTO t VALUES (13, 1), (14, 1)", pgcdc.CausePartition, 0},
		{"truncated after the table", tree, "TRUNCATE t; INSERT INTO t VALUES (1, 1); TRUNCATE t_a", pgcdc.CausePartition, 0},
		{"new partition truncated", tree, "CREATE TABLE t_c PARTITION OF t DEFAULT; INSERT INTO t VALUES (31, 1); TRUNCATE t_c",
			pgcdc.CausePartition, 0},
		{"partition unlogged", tree, "ALTER TABLE t_b SET UNLOGGED; UPDATE t SET n = 0; ALTER TABLE t_b SET LOGGED", pgcdc.CauseUnlogged, 0},
		{"table unlogged", plain + "; CREATE PUBLICATION feed FOR ALL TABLES",
			"ALTER TABLE t SET UNLOGGED; DELETE FROM t; ALTER TABLE t SET LOGGED", pgcdc.CauseUnlogged, 0},
		{"out and back", plain, "ALTER PUBLICATION PUB DROP TABLE t; UPDATE t SET n = 0; ALTER PUBLICATION PUB ADD TABLE t",
			pgcdc.CausePublication, 0},
		{"inserts only", feed, "ALTER PUBLICATION feed SET (publish = 'insert'); DELETE FROM t; " +
			"ALTER PUBLICATION feed SET (publish = 'insert, update, delete, truncate')", pgcdc.CausePublication, 0},
		{"row filter", feed, "ALTER PUBLICATION feed SET TABLE t WHERE (id > 1); UPDATE t SET n = 0; ALTER PUBLICATION feed SET TABLE t",
			pgcdc.CausePublication, 15},
		{"column list", feed, "ALTER PUBLICATION feed SET TABLE t (id); UPDATE t SET n = 0; ALTER PUBLICATION feed SET TABLE t",
			pgcdc.CausePublication, 15},
		{"not through the root", tree, "ALTER PUBLICATION PUB SET (publish_via_partition_root = false); UPDATE t SET n = 0; " +
			"ALTER PUBLICATION PUB SET (publish_via_partition_root = true)", pgcdc.CausePublication, 0},
		{"another schema", plain + "; CREATE PUBLICATION feed FOR TABLES IN SCHEMA public",
			"CREATE SCHEMA s; ALTER TABLE t SET SCHEMA s; UPDATE s.t SET n = 0; ALTER TABLE s.t SET SCHEMA public", pgcdc.CausePublication, 15},
		{"publication made again", feed, "DROP PUBLICATION feed; CREATE PUBLICATION feed FOR TABLE t", pgcdc.CausePublication, 0},
		{"sent as its parent", plain + "; CREATE PUBLICATION feed FOR ALL TABLES WITH (publish_via_partition_root)",
			"CREATE TABLE p (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); ALTER TABLE p ATTACH PARTITION t DEFAULT; " +
				"UPDATE t SET n = 0; ALTER TABLE p DETACH PARTITION t", pgcdc.CausePublication, 0},
		{"label", states + holding("t_state", "sent"), rename + "'sent' TO 'gone'", pgcdc.CauseType, 0},
		{"labels swapped", states + holding("t_state[]", "{new,sent}"),
			rename + "'new' TO 'x'; " + rename + "'sent' TO 'new'; " + rename + "'x' TO 'sent'", pgcdc.CauseType, 0},
		{"label in a domain", states + "CREATE DOMAIN d AS t_state; " + holding("d", "sent"), rename + `'sent' TO 'a"b'`, pgcdc.CauseType, 0},
		{"label in a composite", states + pair + holding("pair[]", `{"(1,sent)"}`), rename + "'sent' TO 'on way'", pgcdc.CauseType, 0},
		{"label in a range", states + "CREATE TYPE r AS RANGE (subtype = t_state); " + holding("r", "[new,sent]"),
			rename + "'sent' TO 'gone'", pgcdc.CauseType, 0},
		{"label renamed and back", states + holding("t_state", "new"),
			rename + "'sent' TO 'x'; INSERT INTO t VALUES (2, 'x'); " + rename + "'x' TO 'sent'", pgcdc.CauseType, 0},
		{"label added and renamed", states + holding("t_state", "new"),
			"ALTER TYPE t_state ADD VALUE 'x'; INSERT INTO t VALUES (2, 'x'); " + rename + "'x' TO 'y'", pgcdc.CauseType, 0},
		{"composite", states + pair + holding("pair", "(1,sent)"), "ALTER TYPE pair ADD ATTRIBUTE c int", pgcdc.CauseType, 0},
		{"using", plain, "ALTER TABLE t ALTER n TYPE bigint USING n * 100; INSERT INTO t VALUES (3, 300)", pgcdc.CauseColumn, 0},
		{"using the same type", tree, "ALTER TABLE t ALTER n TYPE int USING n + 1; VACUUM FULL t", pgcdc.CauseColumn, 0},
		{"using after a truncate", plain, "TRUNCATE t THEN INSERT INTO t VALUES (1, 1) THEN ALTER TABLE t ALTER n TYPE int USING -n",
			pgcdc.CauseColumn, 0},
		{"using on the key", plain, "ALTER TABLE t ALTER id TYPE int USING id + 10; DELETE FROM t", pgcdc.CauseColumn, 0},
		{"using with no key", whole, "ALTER TABLE t ALTER n TYPE int USING -n; UPDATE t SET n = 0", pgcdc.CauseColumn, 0},
		{"using to trade values", plain + full, "ALTER TABLE t ALTER n TYPE bigint USING 3 - n", pgcdc.CauseColumn, 0},
		{"using to trade keys", plain + full, "ALTER TABLE t ALTER id TYPE bigint USING 3 - id", pgcdc.CauseColumn, 0},
		{"using to trade with no key", whole, "ALTER TABLE t ALTER n TYPE bigint USING 3 - n", pgcdc.CauseColumn, 0},
		{"respelled", holding("cidr", "10.0.0.1/32"), "ALTER TABLE t ALTER n TYPE inet", pgcdc.CauseColumn, 0},
		{"volatile default", plain, "ALTER TABLE t ADD r float8 DEFAULT random()", pgcdc.CauseColumn, 0},
		{"dropped and added again", plain, "ALTER TABLE t DROP n; ALTER TABLE t ADD n int; INSERT INTO t VALUES (3, 3)", pgcdc.CauseColumn, 0},
		{"renamed, dropped and added again", plain, "ALTER TABLE t RENAME n TO m; INSERT INTO t VALUES (3, 3); " +
			"ALTER TABLE t DROP m; ALTER TABLE t ADD m text", pgcdc.CauseColumn, 0},
		{"swapped", plain, "CREATE TABLE u (LIKE t INCLUDING ALL); ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t", pgcdc.CauseTable, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var options []abi.Entry
			if strings.Contains(c.setup, "PUBLICATION feed") {
				options = append(options, abi.Entry{Key: "publication.name", Value: "feed"})
			}
			f := newBareJob(t, testenv.Postgres(t), options...)
			if f.version() < c.version {
				t.Skipf("needs PostgreSQL %d", c.version)
			}
			f.script(c.setup)
			f.succeeds()
			f.script(c.change)
			f.stops(c.cause)
			f.position = nil
			f.succeeds()
		})
	}
}

// routines are changes after which the right result can be known. Each has a table of its own, for which t stands.
var routines = []struct{ name, setup, change string }{
	{"upkeep", tree, "VACUUM (FULL, FREEZE) t; CLUSTER t_b USING t_b_pkey; ANALYZE t; REINDEX TABLE t_a; CREATE INDEX ON t (n); " +
		"GRANT SELECT (n) ON t TO PUBLIC; COMMENT ON COLUMN t.n IS 'x'; ALTER TABLE t ALTER n SET STATISTICS 5; UPDATE t SET n = 0 WHERE id = 1"},
	{"all_updated", tree, "VACUUM FULL t; ALTER TABLE t ALTER n SET NOT NULL; UPDATE t SET n = n + 1; DELETE FROM t WHERE id = 12"},
	{"created", tree, "CREATE TABLE t_c PARTITION OF t FOR VALUES FROM (30) TO (40); INSERT INTO t VALUES (31, 1); UPDATE t SET n = 0"},
	{"attached_empty", tree, outsider + attach + "; INSERT INTO t VALUES (31, 1); UPDATE t SET id = 32 WHERE id = 1"},
	{"dropped_empty", tree, "DROP TABLE t_empty; DELETE FROM t_a; ALTER TABLE t DETACH PARTITION t_a"},
	{"reattached", tree, "ALTER TABLE t DETACH PARTITION t_a; ALTER TABLE t ATTACH PARTITION t_a FOR VALUES FROM (0) TO (10)"},
	{"truncated", tree, "TRUNCATE t; BEGIN THEN SAVEPOINT s THEN INSERT INTO t VALUES (1, 5), (13, 5) THEN COMMIT; UPDATE t SET n = 6"},
	{"renamed_back", plain, "ALTER TABLE t RENAME TO t_x; UPDATE t_x SET n = 0; ALTER TABLE t_x RENAME TO t"},
	{"inherited", plain, "CREATE TABLE t_x () INHERITS (t); INSERT INTO t_x VALUES (5, 5); UPDATE t SET n = 0; DROP TABLE t_x"},
	{"new_label", states + holding("t_state", "new"), "ALTER TYPE t_state ADD VALUE 'ne' BEFORE 'new'; INSERT INTO t VALUES (2, 'ne')"},
	{"unused_label", states + holding("t_state", "new"), rename + "'unused' TO 'lost'; INSERT INTO t VALUES (2, 'lost')"},
	{"longer", holding("varchar(3)", "abc"), "ALTER TABLE t ALTER n TYPE varchar(9); VACUUM FULL t; INSERT INTO t VALUES (2, 'abcdef')"},
	{"widened", tree, "UPDATE t SET n = 5 WHERE id = 1; ALTER TABLE t ALTER n TYPE bigint; UPDATE t SET n = 1e12 WHERE id = 11"},
	{"widened_key", plain + ", (3, NULL)", "ALTER TABLE t ALTER id TYPE bigint, ALTER n TYPE numeric(20, 2); DELETE FROM t WHERE id = 1"},
	{"widened_full", plain + full, "DELETE FROM t WHERE id = 1; ALTER TABLE t ALTER id TYPE bigint, ALTER n TYPE numeric(20, 2); " +
		"INSERT INTO t VALUES (3, 0.5)"},
	{"altered_vacuum", plain + full, "ALTER TABLE t ALTER n SET NOT NULL; VACUUM FULL t; UPDATE t SET n = 0 WHERE id = 1"},
	{"readded", plain, "ALTER TABLE t DROP n; UPDATE t SET id = 3 WHERE id = 1; ALTER TABLE t ADD n int; UPDATE t SET n = 4 WHERE id = 3"},
	{"renamed_dropped", plain + "; ALTER TABLE t ADD m int DEFAULT 5", "ALTER TABLE t RENAME n TO x; INSERT INTO t VALUES (3, 3, 3); " +
		"ALTER TABLE t DROP x; UPDATE t SET m = 6 WHERE id = 1; ALTER TABLE t ADD x int; UPDATE t SET x = 1 WHERE id = 2"},
	{"rescaled", holding("numeric(6, 2)", "1.5"), "INSERT INTO t VALUES (2, 2.5) THEN ALTER TABLE t ALTER n TYPE numeric(12, 4)"},
	{"widened_large", tree + "; ALTER TABLE t ADD body text; UPDATE t SET body = (SELECT string_agg(md5(i::text), '') " +
		"FROM generate_series(1, 300) i)", "UPDATE t SET n = 0 WHERE id = 1; ALTER TABLE t ALTER n TYPE bigint"},
	{"add_truncate", plain, "ALTER TABLE t ADD s text; INSERT INTO t VALUES (4, 4, 'a'); TRUNCATE t; INSERT INTO t VALUES (5, 5, 'b')"},
	{"random_truncate", tree, "ALTER TABLE t ADD r float8 DEFAULT random() THEN TRUNCATE t THEN INSERT INTO t VALUES (1, 1), (2, 2)"},
	{"add_vacuum", plain, "ALTER TABLE t ADD d int DEFAULT 7, ADD e text; VACUUM FULL t; UPDATE t SET d = 8, e = 'x' WHERE id = 1"},
	{"add_update_all", plain + "; ALTER TABLE t REPLICA IDENTITY FULL",
		"ALTER TABLE t ADD d int DEFAULT 7; VACUUM FULL t; UPDATE t SET d = id"},
	{"retype_truncate", holding("text", "abc"), "ALTER TABLE t ALTER n TYPE int USING length(n); TRUNCATE t; INSERT INTO t VALUES (2, 2)"},
	{"retype_update_all", plain, "ALTER TABLE t ALTER n TYPE bigint USING n * 2; UPDATE t SET n = n + 1e12"},
}

func TestRoutineDoesNotStopTheJob(t *testing.T) {
	for _, mode := range []string{"stopped", "running"} {
		t.Run(mode, func(t *testing.T) {
			r := newRig(t)
			var tables []string
			for _, c := range routines {
				// A running job sees the steps before the last, which by themselves are gaps.
				transient := strings.Contains(" reattached renamed_back inherited retype_truncate retype_update_all ", " "+c.name+" ")
				if mode == "stopped" || !transient {
					tables = append(tables, c.name)
					r.source.script(tableT.ReplaceAllString(c.setup, c.name+"$1"))
				}
			}
			options := "table-names: [" + strings.Join(tables, ", ") + "]"
			r.job(options, batch, toJdbc)
			r.catchUp(tables...)
			var p *process
			if mode == "running" {
				r.job(options, toJdbc)
				p = r.run()
				p.until(r.source.holds("bool_and(active)" + ownSlots))
			}
			for _, c := range routines {
				if slices.Contains(tables, c.name) {
					r.source.script(tableT.ReplaceAllString(c.change, c.name+"$1"))
				}
			}
			if p == nil {
				r.catchUp(tables...)
				return
			}
			for _, table := range tables {
				p.until(r.copied(table))
			}
			p.stop()
		})
	}
}

// Before PostgreSQL 15, a stream that has seen a table outside the publication never sends its changes.
func TestFollowsAPartitionThatWasWrittenBeforeItWasAttached(t *testing.T) {
	r := newRig(t)
	r.source.script(tree)
	r.job("table-names: [t]", toJdbc)
	p := r.run()
	for _, change := range []string{"UPDATE t SET n = 0", "UPDATE t SET n = 1", outsider + "INSERT INTO t_c VALUES (31, 1); DELETE FROM t_c",
		"UPDATE t SET n = 2", attach + "; UPDATE t SET n = 3", "INSERT INTO t VALUES (32, 2)"} {
		r.source.script(change)
		p.until(r.copied("t"))
	}
	p.stop()
}

func TestUsingIsToldFromAWideningByTheKeptRows(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, n numeric(6, 1)); INSERT INTO t SELECT i, i FROM generate_series(1, 5000) i")
	r.job("table-names: [t]", batch, toJdbc)
	for _, change := range []string{
		"ALTER TABLE t ALTER n TYPE numeric(9, 3) USING n + (id = 4999)::int * 0.001",
		"ALTER TABLE t ALTER id TYPE bigint USING 5001 - id",
		"ALTER TABLE t ALTER id TYPE bigint USING id + 5000; DELETE FROM t",
	} {
		r.run("--rebuild").succeeds()
		r.source.script(change)
		r.run().fails("rewrote its values", "--rebuild")
	}
}

var tableT = regexp.MustCompile(`\bt(_\w+)?\b`)

func TestAGapStopsARunningJobBeforeItsRows(t *testing.T) {
	r := newRig(t)
	r.source.script(tree)
	r.job("table-names: [t]", toJdbc)
	for _, c := range [][2]string{
		{"TRUNCATE t_b", "truncated"},
		{"ALTER TABLE t_a SET UNLOGGED", "not logged"},
		{"ALTER TABLE t RENAME TO u; ALTER TABLE u ADD x int", "renamed to public.u"},
	} {
		p := r.run("--rebuild")
		p.until(r.copied("t"))
		p.until(r.source.holds("bool_or(active)" + ownSlots))
		r.source.exec("UPDATE t SET n = n + 1")
		p.until(r.copied("t"))
		before := r.target.exec("SELECT sum(n) FROM t")
		r.source.exec(c[0] + "; UPDATE t_a SET n = n + 1")
		if p.fails("public.t", c[1], "--rebuild"); r.target.exec("SELECT sum(n) FROM t") != before {
			t.Errorf("%s: rows from after the gap reached the target", c[0])
		}
		r.source.exec("ALTER TABLE t_a SET LOGGED")
	}
}

func TestAGapDuringTheSnapshotLeavesNoPosition(t *testing.T) {
	t.Parallel()
	f := newBareJob(t, testenv.Postgres(t))
	f.script(tree + "; " + outsider + "INSERT INTO t_c VALUES (31, 1)")
	f.onChunk = sync.OnceFunc(func() { f.script(attach) })
	if _, ok := errors.AsType[*pgcdc.GapError](f.run()); !ok || f.position != nil || f.exec(leftBehind) != "0" {
		t.Errorf("the run did not stop, or left its slot or the position %s", f.position)
	}
}

func TestTablesThatCannotBeFollowedAreRefused(t *testing.T) {
	t.Parallel()
	for want, setup := range map[string]string{
		"t_b are not logged":     tree + "; ALTER TABLE t_b SET UNLOGGED",
		"inherit from it (heir)": plain + "; CREATE TABLE heir () INHERITS (t)",
		"far is a foreign table": "CREATE TABLE t (id int) PARTITION BY RANGE (id); CREATE FOREIGN DATA WRAPPER w; " +
			"CREATE SERVER s FOREIGN DATA WRAPPER w; CREATE FOREIGN TABLE far PARTITION OF t DEFAULT SERVER s",
	} {
		f := newBareJob(t, testenv.Postgres(t))
		f.script(setup)
		if err := f.run(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if strings.Contains(want, "inherit") {
			f.options = f.options.With("table-names", []any{"ONLY t"})
			f.succeeds()
		}
	}
}

func TestRowLevelSecurityIsRefused(t *testing.T) {
	t.Parallel()
	server := db{t, testenv.Postgres(t)}
	role := server.exec("SELECT current_database()")
	server.script(feed + "; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE ROLE " + role + " LOGIN REPLICATION PASSWORD 'pw'")
	t.Cleanup(func() { server.exec("DROP OWNED BY " + role + "; DROP ROLE " + role) })
	server.exec("GRANT SELECT ON t TO " + role)
	f := newBareJob(t, server.url, abi.Entry{Key: "username", Value: role}, abi.Entry{Key: "password", Value: "pw"},
		abi.Entry{Key: "publication.name", Value: "feed"})
	if err := f.run(); err == nil || !strings.Contains(err.Error(), "BYPASSRLS") {
		t.Fatalf("got %v", err)
	}
	server.exec("ALTER ROLE " + role + " BYPASSRLS")
	f.succeeds()
	server.script("CREATE TABLE u (id int); ALTER PUBLICATION feed SET TABLE t, u; UPDATE t SET n = 0")
	if f.succeeds(); f.rows != 2 {
		t.Errorf("after another table joined the publication, got %d rows", f.rows)
	}
}
