package pgcdc_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	toStore     = "sink: [{Table: {table: t}}]\n"
	deadLetters = "env: {job.mode: BATCH, dead_letter: rejected.jsonl}\n"
)

func sqlTransform(query string) string { return "transform: [{Sql: {query: '" + query + "'}}]\n" }

// follows runs each transaction and then the job, and requires the rows to be those of the query each time.
func (r *rig) follows(query string, rows func() ([]string, error), transactions ...string) {
	r.t.Helper()
	for _, sql := range append([]string{"SELECT 'the snapshot'"}, transactions...) {
		r.source.exec(sql)
		r.run("--batch-rows", "50").succeeds()
		if err := r.equals(query, rows)(); err != nil {
			r.t.Fatalf("after %s: %v", sql, err)
		}
	}
}

func TestDeferrableKey(t *testing.T) {
	const setup = `CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, item text, body text);
		ALTER TABLE t REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
		INSERT INTO t SELECT i, md5(i::text), CASE WHEN i < 4 THEN repeat(md5(i::text), 300) END FROM generate_series(1, 500) i`
	transactions := []string{
		"UPDATE t SET id = id + 1",
		"UPDATE t SET id = 503 - id",
		`INSERT INTO t VALUES (7, 'second'), (8, 'gone'); UPDATE t SET item = item || '!' WHERE id = 7; DELETE FROM t WHERE item = 'gone';
			UPDATE t SET id = 1 WHERE id = 7 AND item <> 'second!'; UPDATE t SET id = id % 501 + 1`,
		`UPDATE t SET id = id + 1; SET CONSTRAINTS ALL IMMEDIATE; TRUNCATE t;
			INSERT INTO t VALUES (1, 'a'), (2, 'b'); UPDATE t SET id = 3 - id`,
	}
	t.Parallel()
	t.Run("database", func(t *testing.T) {
		r := newRig(t, setup)
		r.job("table-names: [t]", batch, toJdbc)
		r.follows("TABLE t", r.inTarget("t"), append(transactions,
			"UPDATE t SET id = id + 1; SET CONSTRAINTS ALL IMMEDIATE; ALTER TABLE t ADD n int DEFAULT 1; UPDATE t SET id = id + 1")...)
	})
	t.Run("store", func(t *testing.T) {
		const query = "SELECT id, upper(item) AS item, body FROM t WHERE id <> 100"
		r := newRig(t, setup)
		r.job("table-names: [t], table-names-config: [{table: t, primaryKeys: [id]}]", batch, sqlTransform(query), toStore)
		r.follows(query, r.inStore("t"), transactions...)
	})
}

func TestADeferrableKeyThatIsDroppedStopsTheJob(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, n int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 1)")
	r.job("table-names: [t]", toJdbc)
	p := r.run()
	p.until(r.copied("t"))
	r.source.exec("ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 2)")
	p.fails("its key", "--rebuild")
	if got := r.target.exec("SELECT n FROM t"); got != "1" {
		t.Errorf("the target has %q", got)
	}
}

const withGenerated = `CREATE FUNCTION half(n numeric) RETURNS numeric IMMUTABLE LANGUAGE sql AS 'SELECT n / 2';
	CREATE TABLE t (id int PRIMARY KEY, size int GENERATED ALWAYS AS (length("Title" || body)) STORED NOT NULL,
		"Title" varchar(9) COLLATE "C", body text, n numeric(6, 2), half numeric(5, 1) GENERATED ALWAYS AS (half(n)) STORED,
		tags text[], marks text[] GENERATED ALWAYS AS (tags || upper("Title")) STORED, one int GENERATED ALWAYS AS (1) STORED);
	ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
	INSERT INTO t (id, "Title", body, n, tags)
		SELECT i, 'é', repeat(md5(i::text), 100 * i), i + 0.33, '{a,"b c"}' FROM generate_series(1, 4) i;
	ALTER TABLE t REPLICA IDENTITY `

var generatedChanges = []string{
	`UPDATE t SET "Title" = 'it''s'; UPDATE t SET id = 9, n = NULL WHERE id = 2; DELETE FROM t WHERE id = 3`,
	`INSERT INTO t (id, "Title", body) VALUES (5, '', repeat('x', 9000)); UPDATE t SET "Title" = 'new', id = 6 WHERE id = 5;
		UPDATE t SET "Title" = 'newer' WHERE id = 6`,
}

func TestGeneratedColumns(t *testing.T) {
	identities(t, func(t *testing.T, identity string) {
		r := newRig(t, withGenerated+identity)
		r.job("table-names: [t]", batch, toJdbc)
		r.follows("TABLE t", r.inTarget("t"), append(generatedChanges,
			"UPDATE t SET n = 'NaN', tags = '[0:0]={z}' WHERE id = 1",
			`UPDATE t SET n = 1; ALTER TABLE t RENAME n TO m; ALTER TABLE t RENAME half TO part;
				ALTER FUNCTION half RENAME TO halve; UPDATE t SET m = 2`,
			"UPDATE t SET m = 3; ALTER TABLE t ALTER part DROP EXPRESSION; UPDATE t SET part = 0 WHERE id = 1",
			"UPDATE t SET m = 4; ALTER TABLE t DROP tags CASCADE; UPDATE t SET m = 5")...)
		r.source.exec("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (id * 2) STORED")
		r.run().fails(`"twice"`, "--rebuild")
	})
}

// The filter needs the generated column of each old row, to tell an update from an insert.
func TestOldRowsHaveTheirGeneratedColumns(t *testing.T) {
	identities(t, func(t *testing.T, identity string) {
		const query = "SELECT id, size, half FROM t WHERE size % 2 = 1"
		r := newRig(t, withGenerated+identity)
		r.job("table-names: [t]", batch, sqlTransform(query), toStore)
		r.follows(query, r.inStore("t"), generatedChanges...)
	})
}

func TestVirtualColumnsAndChangedExpressions(t *testing.T) {
	r := newRig(t)
	if r.source.holds("current_setting('server_version_num')::int >= 180000")() != nil {
		t.Log("before PostgreSQL 18 a generated column is stored, and keeps its expression")
		r.source.exec("CREATE TABLE t (id int, k int GENERATED ALWAYS AS (id + 1) STORED PRIMARY KEY)")
		r.job("table-names: [t]", batch, toJdbc)
		r.run().fails(`key column "k"`, "REPLICA IDENTITY FULL")
		return
	}
	r.source.exec(`CREATE TABLE t (id int, v int GENERATED ALWAYS AS (id * 2) VIRTUAL,
			k int GENERATED ALWAYS AS (id + 1) STORED PRIMARY KEY);
		INSERT INTO t VALUES (1), (2)`)
	r.job("table-names: [t]", batch, toJdbc)
	r.follows("TABLE t", r.inTarget("t"), "UPDATE t SET id = id + 10; INSERT INTO t VALUES (3); DELETE FROM t WHERE id = 11")
	r.source.exec("ALTER TABLE t ALTER k SET EXPRESSION AS (id * 3)")
	r.run().fails(`expression of column "k"`, "--rebuild")
}

func TestValuesThatOnlyPostgresHolds(t *testing.T) {
	const create = `CREATE TABLE t (id int, until date, at timestamp(3), instant timestamptz, clock time, n numeric(8, 2),
		grid int[], words text[], days date[], PRIMARY KEY (id, until));`
	const unusual = `'infinity', '12000-01-01 00:00:00.123', '0044-03-15 12:00:00+00 BC', '24:00:00', 'NaN',
		'{{1,2},{3,4}}', E'[0:1]={"a\tb","c\\\\d"}', '{-infinity}'`
	identities(t, func(t *testing.T, identity string) {
		r := newRig(t, create+"ALTER TABLE t REPLICA IDENTITY "+identity,
			"INSERT INTO t (id, until) VALUES (1, '1970-01-01'), (2, '-infinity'); INSERT INTO t VALUES (1, "+unusual+")")
		query := "SELECT * FROM t"
		if identity == "FULL" {
			r.target.exec(create)
			query += " WHERE id > 0"
		}
		r.job("table-names: [t]", batch, sqlTransform(query), toJdbc)
		inText := func() ([]string, error) { return r.target.rows("SELECT t::text FROM t") }
		r.follows("SELECT t::text FROM t", inText,
			"UPDATE t SET (until, at, instant, clock, n, grid, words, days) = ("+unusual+") WHERE id = 2",
			"UPDATE t SET at = '1970-01-01', grid = '{}' WHERE id = 2; DELETE FROM t WHERE id = 1 AND until = 'infinity'")
	})
}

func TestARowsErrorNamesItsKey(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (shop text, id int, at timestamp, note text, PRIMARY KEY (shop, id));
		INSERT INTO t VALUES ('north', 1, '2024-01-01', '1'), ('south', 48213907, 'infinity', E'private\n')`)
	const key = `key shop = "south", id = 48213907: `
	fails := func(wants ...string) {
		t.Helper()
		p := r.run()
		if p.fails(wants...); strings.Contains(p.stderr.String(), "private") {
			t.Errorf("the error has a value: %s", &p.stderr)
		}
	}
	r.job("table-names: [t]", batch, toStore)
	fails(key+`column "at"`, "infinite")
	r.job("table-names: [t]", batch, sqlTransform("SELECT shop, id, year(at) AS y FROM t"), "sink: [Console]")
	fails(key + `transform Sql: column "at"`)
	r.job("table-names: [t]", batch, sqlTransform("SELECT 1 / (length(note) - 8) AS n FROM t"), "sink: [Console]")
	fails(key + "transform Sql")
	r.job("table-names: [t]", batch, "sink: [{LocalFile: {path: out, file_format_type: debezium_json}}]")
	fails(key + `sink LocalFile: column "at"`)

	r.write("job.yaml", "source: [{Jdbc: {url: '${SOURCE}', table_path: t, schema: note INT}}]\nsink: [Console]")
	fails(key + `column "note"`)
	r.write("job.yaml", "source: [{Jdbc: {url: '${SOURCE}', table_path: t}}]\nsink: [{LocalFile: {path: out.csv}}]")
	fails(key + `sink LocalFile: column "at"`)
	r.write("job.yaml", "source: [{Jdbc: {url: '${SOURCE}', table_path: t, schema: at STRING}}]\n"+
		"sink: [{LocalFile: {path: out.txt, file_format_type: text}}]")
	fails(key + `sink LocalFile: column "note"`)
	r.write("job.yaml", "source: [{Jdbc: {url: '${SOURCE}', table_path: t}}]\n"+toJdbc)
	r.catchUp("t")
}

func TestAMendedRowArrivesWhole(t *testing.T) {
	const query = "SELECT id, n + 0 AS n, body FROM t"
	t.Parallel()
	for name, c := range map[string]struct{ identity, transform string }{
		"store": {"DEFAULT", ""}, "transform": {"DEFAULT", sqlTransform(query)}, "whole": {"FULL", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, n numeric(8, 2), body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
				INSERT INTO t SELECT i, CASE WHEN i = 1 THEN 1 ELSE 'NaN'::numeric END, repeat(md5(i::text), 300)
					FROM generate_series(1, 4) i;
				ALTER TABLE t REPLICA IDENTITY `+c.identity)
			r.job("table-names: [t]", deadLetters, c.transform, toStore)
			r.follows(query+" WHERE n <> 'NaN'", r.inStore("t"),
				`UPDATE t SET n = 2 WHERE id = 2; UPDATE t SET id = 9 WHERE id = 3;
					DELETE FROM t WHERE id = 4; UPDATE t SET n = 'NaN' WHERE id = 1`)
			letters, err := os.ReadFile(filepath.Join(r.dir, "rejected.jsonl"))
			if err != nil || !strings.Contains(string(letters), `{"id":9,"n":"NaN",`) {
				t.Errorf("the dead letters lack the value: %.200s, %v", letters, err)
			}
			if c.identity == "DEFAULT" { // the job has kept the old rows, and does not fail for them again
				r.job("table-names: [t]", batch, c.transform, toStore)
			}
			r.follows(query+" WHERE n <> 'NaN'", r.inStore("t"), "UPDATE t SET n = 5")
		})
	}
}

func TestAReplicaComputesItsOwnGeneratedColumns(t *testing.T) {
	r := newRig(t, withGenerated+"DEFAULT")
	r.target.exec(withGenerated+"DEFAULT", "DELETE FROM t")
	r.job("table-names: [t]", batch, toJdbc)
	r.follows("TABLE t", r.inTarget("t"), generatedChanges...)
}
