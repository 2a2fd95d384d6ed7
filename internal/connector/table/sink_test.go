package table_test

import "testing"

const users = "id INT PRIMARY KEY, name STRING"

func TestSinkMatchesColumnsByName(t *testing.T) {
	b := newBench(t)
	b.create("t", "by STRING DEFAULT job, Name STRING, id BIGINT PRIMARY KEY, n DECIMAL(12,2)")
	check(t, b.load("id INT, by STRING", "mode: append", "+I 1,me", "t"))
	check(t, b.load(users+", n INT", "mode: upsert", "+U 1,a,5; +U 2,b,-; +I 3,c,-; -D 3,-,-", "T"))
	same(t, b.read("t"), "+I me,a,1,5.00", "+I job,b,2,-")
}

func TestSinkRefusesAtPlanning(t *testing.T) {
	b := newBench(t)
	b.create("t", "id INT PRIMARY KEY, name STRING, n INT NOT NULL")
	b.create("events", "id INT, name STRING")
	for _, c := range []struct{ schema, mode, sinks, want string }{
		{"id BIGINT, n INT", "append", into("t"), "cannot hold every BIGINT"},
		{"id INT, n INT, nam STRING", "append", into("t"), `no column "nam"`},
		{users, "append", into("t"), `the input has no column "n"`},
		{"id INT, n INT", "append", into("t, primary_keys: [n]"), "has the key (id)"},
		{"id INT, n INT", "append", into("t, partition_by: n"), "is not partitioned"},
		{"id INT, n INT PRIMARY KEY", "upsert", into("t"), "upserts by the key (n)"},
		{users, "retract", into("events"), "has no key"},
		{"id INT", "retract", into("u"), "has no key"},
		{users, "raw", into("u"), "raw stream"},
		{users, "append", into("u$changelog"), "read-only"},
		{users, "append", into("u, retention: soon"), "not a length of time"},
		{users, "append", into("u, primary_keys: [ib]"), `column "ib"`},
		{users, "append", into("u") + "," + into("U"), "go to table \"U\""},
	} {
		_, err := b.runner.Plan(t.Context(), b.job("", scriptOf(c.schema, "mode: "+c.mode, ""), c.sinks))
		wantError(t, err, c.want)
	}
	plan, err := b.runner.Plan(t.Context(), b.job("", scriptOf(users, "", ""), into("u")))
	check(t, err)
	check(t, plan.Close())
	wantError(t, b.run(b.job("", into("u"), "{Record: {}}")), "there is no table")
}

func TestClaimedKey(t *testing.T) {
	b := newBench(t)
	wantError(t, b.load(users, "", "+I 1,a; +I 2,a", "a, primary_keys: [name]"), "line 2: sink Table: (name) is the key")
	wantError(t, b.load(users, "", "+I 1,a; -D 2,a", "b, primary_keys: [name]"), "this -D is not the row")
	wantError(t, b.load(users, "", "+I 1,a; +I 2,b; -U 2,b; +U 2,a", "c, primary_keys: [name]"), "another row has")
	wantError(t, b.load(users, "", "+I 1,-", "d, primary_keys: [name]"), `line 1: sink Table: column "name"`)
	check(t, b.load(users, "", "+I 1,a; -U 1,a; +U 1,b; +I 2,a", "e, primary_keys: [name]"))
	same(t, b.read("e"), "+I 2,a", "+I 1,b")
	check(t, b.load("id INT, name STRING", "mode: append", "+I 1,a; +I 2,a", "f, primary_keys: [name]"))
	same(t, b.read("f"), "+I 2,a")
}

func TestSinkFollowsEvents(t *testing.T) {
	b := newBench(t)
	// With one sink, the missing old rows come from the table, also those of another job.
	check(t, b.load(users, "", "+I 1,a; +I 2,b", "t"))
	check(t, b.load(users, "partial: true", "-D 2,-; alter id BIGINT PRIMARY KEY, n INT NOT NULL, title STRING [title<name]; "+
		"+U 1,5,c; alter id BIGINT PRIMARY KEY, n INT; truncate; +I 3,7", "t"))
	same(t, b.read("t$changelog"), "0 +I 1,-", "1 +I 2,-", "2 -D 2,-", "3 -U 1,-", "4 +U 1,5", "5 -D 1,5", "6 +I 3,7")
	wantError(t, b.load("id INT PRIMARY KEY, n INT", "", "+I 4,4; alter id INT PRIMARY KEY, n DATE", "t"), "does not hold")
	same(t, b.read("t"), "+I 3,7", "+I 4,4")
}

func TestSinkThatIsAheadOfASchemaChange(t *testing.T) {
	b := newBench(t)
	job := b.job("j", scriptOf(users, "", "+I 1,a; alter id INT PRIMARY KEY, title STRING [title<name]; +I 2,b"), into("t")+", {Record: {}}")
	b.refusing = "title"
	wantError(t, b.run(job), "refuses")
	b.refusing = ""
	check(t, b.run(job))
	same(t, b.recorded(), "+I 1,a", "[rename name to title]", "+I 2,b")
	same(t, b.read("t$changelog"), "0 +I 1,a", "1 +I 2,b")
}

func TestSinkThatIsAddedAfterSchemaChanges(t *testing.T) {
	b := newBench(t)
	const lines = "+I 1,a; alter id INT PRIMARY KEY, x STRING [x<name]; +I 2,b; alter id INT PRIMARY KEY, y STRING [y<x]; +I 3,c"
	check(t, b.run(b.job("j", scriptOf(users, "", lines), into("t"))))
	check(t, b.run(b.job("j", scriptOf(users, "", lines+"; alter id INT PRIMARY KEY, y STRING, n INT; +I 4,d,5"), into("t")+","+into("u"))))
	for _, log := range []string{"t$changelog", "u$changelog"} {
		same(t, b.read(log), "0 +I 1,a,-", "1 +I 2,b,-", "2 +I 3,c,-", "3 +I 4,d,5")
	}
}

func TestPositionGoesWithItsTable(t *testing.T) {
	b := newBench(t)
	job := b.job("j", scriptOf("id INT", "mode: append", "+I 1; +I 2"), into(`"raw_${table_name}"`)+","+into("u"))
	for range 2 {
		check(t, b.run(job))
	}
	b.drop("u")
	check(t, b.run(job))
	same(t, b.read("raw_script"), "+I 1", "+I 2")
	same(t, b.read("u"), "+I 1", "+I 2")
}

func TestRebuild(t *testing.T) {
	b := newBench(t)
	rebuild := func(schema, lines, table string) error {
		job := b.job("j", scriptOf(schema, "mode: append", lines), into(table))
		job.Rebuild = true
		return b.run(job)
	}
	check(t, rebuild(users+", secret STRING", "+I 1,a,x", "t"))
	wantError(t, rebuild("name STRING PRIMARY KEY, id DATE", "+I b,2024-01-01; fail", "t"), "fails")
	same(t, b.read("t"), "+I 1,a,x")
	check(t, rebuild("name STRING PRIMARY KEY, id DATE", "+I b,2024-01-01", "t, partition_by: id"))
	same(t, b.read("t"), "+I b,2024-01-01")
	same(t, b.read("t$changelog"), "0 +I a,-", "1 -D a,-", "2 +I b,2024-01-01")
	check(t, rebuild("name STRING", "", "t"))
	same(t, b.read("t"))

	// A table that was made by hand keeps its columns while they will do.
	b.create("u", users+", by STRING DEFAULT job")
	check(t, rebuild("id INT, name STRING", "+I 1,a", "u"))
	same(t, b.read("u"), "+I 1,a,job")
}

func TestWiderDecimalsAreCheckedByValue(t *testing.T) {
	b := newBench(t)
	b.create("t", "id INT PRIMARY KEY, total DECIMAL(4,2)")
	const wider = "id INT PRIMARY KEY, total DECIMAL(20,2)"
	check(t, b.load(wider, "", "+I 1,99.99", "t"))
	for range 2 { // the first failure must not widen the table
		wantError(t, b.load(wider, "", "+I 2,100.00", "t"), `column "total"`)
	}
	same(t, b.read("t"), "+I 1,99.99")
}
