package pgcdc_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/testenv"
)

func TestToastAndTruncate(t *testing.T) {
	identities(t, func(t *testing.T, identity string) {
		r := newRig(t, `CREATE TABLE docs (id int PRIMARY KEY, n int, body text NOT NULL); ALTER TABLE docs ALTER body SET STORAGE EXTERNAL;
			INSERT INTO docs SELECT i, 0, repeat(md5(i::text), 500) FROM generate_series(1, 4) i;
			CREATE TABLE "Odd ""one" (id int PRIMARY KEY, at timestamptz, tags text[], price numeric(8, 2), raw bytea);
			ALTER TABLE docs REPLICA IDENTITY `+identity)
		const odd = `"Odd ""one"`
		r.job(`table-names: [public.docs, 'Odd "one']`, batch, toJdbc)
		r.catchUp("docs")
		r.source.exec("UPDATE docs SET n = 1", "UPDATE docs SET id = 9 WHERE id = 1; DELETE FROM docs WHERE id = 2",
			"INSERT INTO "+odd+` VALUES (1, now(), '{a,"b c",NULL}', 1.5, '\x00ff')`)
		r.catchUp("docs", odd)
		r.source.exec("TRUNCATE docs, " + odd)
		r.catchUp("docs", odd)
		r.source.exec("INSERT INTO docs VALUES (3, 3, 'x'); TRUNCATE docs; INSERT INTO docs VALUES (3, 4, 'y'), (5, 5, 'z')")
		r.catchUp("docs")
	})
}

func TestColumnChanges(t *testing.T) {
	identities(t, func(t *testing.T, identity string) {
		r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, a varchar(5) NOT NULL, b int, c int);
			INSERT INTO t VALUES (1, 'x', 1, 1), (2, 'y', 2, 2); ALTER TABLE t REPLICA IDENTITY `+identity)
		r.job("table-names: [t]", batch, toJdbc)
		r.catchUp("t")
		for _, transactions := range [][]string{
			{`ALTER TABLE t ADD d int NOT NULL DEFAULT 7, ADD e text[] DEFAULT '{p,"q r"}', ADD f timestamptz DEFAULT now()`, "ALTER TABLE t ALTER d SET DEFAULT 8"},
			{"ALTER TABLE t RENAME a TO name", "UPDATE t SET b = 5 WHERE id = 1", "ALTER TABLE t RENAME name TO title", "ALTER TABLE t RENAME id TO k"},
			{"UPDATE t SET b = 6", "ALTER TABLE t DROP b, ADD g int", "ALTER TABLE t ALTER g SET DEFAULT 3", "INSERT INTO t (k, title) VALUES (3, 'z')"},
			{"ALTER TABLE t ALTER title TYPE varchar(20), ALTER title DROP NOT NULL", "INSERT INTO t (k, title) VALUES (4, NULL), (5, 'rather longer')"},
		} {
			r.source.exec(transactions...)
			r.catchUp("t")
		}
		r.job("table-names: [t]", toJdbc)
		p := r.run()
		p.until(r.source.holds("active" + ownSlots))
		r.source.exec("ALTER TABLE t ADD h boolean DEFAULT true")
		p.until(r.copied("t"))
		p.stop()
	})
}

func TestWhatCannotBeFollowedStopsUntilARebuild(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)")
	r.job("table-names: [t]", batch, toJdbc)
	r.catchUp("t")
	for _, c := range [][2]string{
		{"ALTER TABLE t ADD r float8 DEFAULT random()", "volatile default"},
		{"ALTER TABLE t ALTER a TYPE text USING 'n' || a", "rewrote"},
		{"ALTER TABLE t DROP b, ADD b int", "dropped and added again"},
		{"ALTER TABLE t REPLICA IDENTITY FULL", "replica identity"},
		{"ALTER TABLE t REPLICA IDENTITY DEFAULT; UPDATE t SET b = 3; ALTER TABLE t REPLICA IDENTITY FULL", "replica identity"},
		{"SELECT pg_drop_replication_slot(slot_name)" + ownSlots, "no longer exists"},
		{"DELETE FROM t WHERE id = 1", ""},
		{"SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn())" + ownSlots, "past the saved position"},
		{"DO $$ BEGIN EXECUTE 'DROP PUBLICATION ' || (SELECT pubname FROM pg_publication); END $$; UPDATE t SET b = 4", "publication"},
		{"DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (5)", "made again"},
	} {
		if r.source.exec(c[0]); c[1] == "" {
			continue
		}
		r.run().fails(c[1], "--rebuild")
		r.run("--rebuild").succeeds()
		if err := r.copied("t")(); err != nil {
			t.Fatalf("%s: %v", c[0], err)
		}
	}
	r.source.exec("CREATE TABLE u (id int PRIMARY KEY)")
	r.job("table-names: [t, u]", batch, toJdbc)
	r.run().fails("public.u was not in the job", "--rebuild")
}

func TestChangedTransformNeedsARebuild(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)")
	const query = "SELECT id, n * 3 AS m FROM t WHERE id > 1"
	r.job("table-names: [t], stop.mode: latest", "transform: [{Sql: {query: 'SELECT id, n * 2 AS m FROM t'}}]\n", toJdbc)
	r.run().succeeds()
	r.job("table-names: [t]", "transform: [{Sql: {query: '"+query+"'}}]\n", toJdbc)
	r.run().fails("--rebuild")
	p := r.run("--rebuild")
	p.until(r.equals(query, r.inTarget("t")))
	r.source.exec("UPDATE t SET n = 10")
	p.until(r.equals(query, r.inTarget("t")))
	p.stop()
}

func TestPartitionsAndGeneratedColumns(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, n int, g int GENERATED ALWAYS AS (n * 2) STORED) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20);
		ALTER TABLE low REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 1), (2, 2), (11, 11)`)
	r.job("table-names: [t]", batch, toJdbc)
	r.catchUp("t")
	r.source.exec("UPDATE t SET id = 12 WHERE id = 1", "ALTER TABLE t ADD d int DEFAULT 4", "UPDATE t SET n = 0 WHERE id < 12",
		"CREATE TABLE later PARTITION OF t DEFAULT", "INSERT INTO t VALUES (30, 30)")
	r.catchUp("t")
	r.source.exec("DROP TABLE low")
	r.run().fails("a partition was detached or dropped")
}

func TestAPartitionIsNotListedBesideItsParent(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t DEFAULT")
	r.job("table-names: [low, t]", batch, toJdbc)
	r.start("plan", "job.yaml").fails("public.low and public.t share")
}

func TestANameMayHoldADot(t *testing.T) {
	r := newRig(t, `CREATE TABLE "a.b" (id int PRIMARY KEY); INSERT INTO "a.b" VALUES (1)`)
	r.job(`table-names: ['public."a.b"']`, batch, toJdbc)
	r.catchUp(`"a.b"`)
}

func TestUnreadableRowCountsAsDropped(t *testing.T) {
	identities(t, func(t *testing.T, identity string) {
		r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, n numeric(5, 1)); INSERT INTO t VALUES (1, 1), (2, 2), (3, 'NaN'), (4, 4);
			ALTER TABLE t REPLICA IDENTITY `+identity)
		r.job("table-names: [t]", "env: {job.mode: BATCH, on_error: skip}\n", sqlTransform("SELECT * FROM t WHERE n > 0"), toJdbc)
		r.catchUp()
		r.source.exec("UPDATE t SET n = 'NaN' WHERE id = 1", "UPDATE t SET n = 'NaN', id = 9 WHERE id = 2", "UPDATE t SET n = 3 WHERE id = 3")
		r.catchUp()
		if err := r.equals("SELECT * FROM t WHERE n <> 'NaN'", r.inTarget("t"))(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestKeylessTableStaysWritable(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
	r.job("table-names: [t]", toJdbc)
	r.run().fails("ALTER TABLE t REPLICA IDENTITY FULL")
	r.source.exec("UPDATE t SET id = 2", "ALTER TABLE t ADD PRIMARY KEY (id)")
	p := r.run()
	p.until(r.copied("t"))
	r.source.exec("ALTER TABLE t DROP CONSTRAINT t_pkey")
	p.fails("REPLICA IDENTITY FULL")
	r.source.exec("UPDATE t SET id = 3")
}

func TestIdleSlotAdvancesAndCanBeDropped(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	r.job("table-names: [t]", toJdbc)
	if r.start("plan", "job.yaml").succeeds(); r.source.exec(leftBehind) != "0" {
		t.Fatal("planning made a slot or a publication")
	}
	p := r.run()
	p.until(r.copied("t"))
	lsn := r.source.exec("CREATE TABLE other AS SELECT generate_series(1, 1000)", "SELECT pg_current_wal_lsn()")
	p.until(r.source.holds("confirmed_flush_lsn >= '" + lsn + "'" + ownSlots))
	r.start("job", "reset", "--drop-slot", "job.yaml").fails("running")
	p.stop()
	if status := r.start("job", "status", "job.yaml").succeeds().stdout.String(); !strings.Contains(status, "lsn") || strings.Contains(status, "columns") {
		t.Errorf("the status should show just the LSN and the slot: %s", status)
	}
	r.source.exec("DROP TABLE t")
	if r.start("job", "reset", "job.yaml", "--drop-slot").succeeds(); r.source.exec(leftBehind) != "0" {
		t.Error("the slot or the publication is still there")
	}
}

func TestLeavesOtherJobsSlotsAlone(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	name := r.source.exec("SELECT current_database()")
	r.source.exec("SELECT pg_create_logical_replication_slot('" + name + "_x', 'pgoutput')")
	r.job("table-names: [t], slot.name: "+name+"_x", batch, toJdbc)
	r.run().fails("did not make it")
	r.job("table-names: ["+name+".public.t], slot.name: "+name, "env: {job.mode: BATCH, job.name: first}\n", toJdbc)
	r.catchUp("t")
	r.job("table-names: [t], slot.name: "+name, "env: {job.mode: BATCH, job.name: second}\n", toJdbc)
	r.run().fails("not this job's", "first")
}

func TestPrerequisitesAndAnOwnersPublication(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	role := r.source.exec("SELECT current_database()")
	r.source.exec("CREATE ROLE " + role + " LOGIN PASSWORD 'pw'; GRANT SELECT ON t TO " + role)
	t.Cleanup(func() { r.source.exec("DROP OWNED BY " + role + "; DROP ROLE " + role) })
	options := "table-names: [t], password: pw, startup.mode: latest, username: " + role
	r.job(options, batch, toJdbc)
	r.start("plan", "job.yaml").fails("ALTER ROLE "+role+" REPLICATION", "GRANT CREATE", "publication.name")
	r.source.exec("ALTER ROLE " + role + " REPLICATION; CREATE PUBLICATION p FOR TABLE t WITH (publish = 'insert')")
	r.job(options+", publication.name: p", batch, toJdbc)
	r.run().fails("kind of change")
	r.source.exec("ALTER PUBLICATION p SET (publish = 'insert, update, delete, truncate')")
	r.catchUp()
	r.source.exec("INSERT INTO t VALUES (2)")
	if r.catchUp(); r.target.exec("TABLE t") != "2" {
		t.Errorf("with no snapshot, the target has %q", r.target.exec("TABLE t"))
	}
}

func TestStopsIfItsTableLeavesAnOwnersPublication(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR TABLE t")
	r.job("table-names: [t], publication.name: p", toJdbc)
	p := r.run()
	p.until(r.copied("t"))
	r.source.exec("ALTER PUBLICATION p DROP TABLE t")
	p.fails("no longer in publication p")

	// These have the table, and do not name it.
	r.source.exec("CREATE PUBLICATION everything FOR ALL TABLES", "CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY RANGE (id)",
		"ALTER TABLE parent ATTACH PARTITION t DEFAULT; CREATE PUBLICATION family FOR TABLE parent")
	for _, name := range []string{"everything", "family"} {
		r.job("table-names: [t], publication.name: "+name, batch, toJdbc)
		r.run("--rebuild").succeeds()
		r.source.exec("UPDATE t SET id = id + 1")
		r.catchUp("t")
	}
}

func TestLeavesNoSlotThatNoPositionNames(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, n numeric(3)); INSERT INTO t VALUES (1, 'NaN')")
	r.job("table-names: [t]", toStore)
	r.source.exec("INSERT INTO t SELECT generate_series(2, 20000)")
	if r.run("--batch-rows", "10").fails(`column "n"`); r.source.exec(leftBehind) != "0" {
		t.Error("a snapshot that failed left its slot or publication")
	}
	// With a source that cannot resume, the job keeps no position.
	r.source.exec("DELETE FROM t; INSERT INTO t VALUES (1, 1)")
	r.write("job.yaml", `source:
  - FakeSource: {schema: n INT, plugin_output: fake}
  - Postgres-CDC: {url: '${SOURCE}', table-names: [t], plugin_output: live}
sink: [{Console: {plugin_input: fake}}, {Jdbc: {url: '${TARGET}', plugin_input: live}}]`)
	p := r.run()
	p.until(r.copied("t"))
	r.source.exec("UPDATE t SET n = 2")
	p.until(r.copied("t"))
	if p.stop(); r.source.exec(leftBehind) != "0" {
		t.Error("a job with no position left its slot or publication")
	}
}

func TestExample(t *testing.T) {
	testenv.Program(t, "psql")
	r := newRig(t)
	cmd := exec.CommandContext(t.Context(), testenv.Root("examples", "postgres", "run"))
	cmd.Env = append(r.env(), "MILLRACE="+filepath.Join(binDir, "millrace"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	got := r.target.exec("SELECT concat_ws(' ', id, email, phone, plan) FROM customers ORDER BY id")
	want := "1 a9b97702a5c8280a9f93c52e@example.com ********0100 free\n2 56e920e125a61e7a1785def4@example.com free"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s\n%s", got, want, out)
	}
}
