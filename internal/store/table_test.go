package store

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestWhatChangesLog(t *testing.T) {
	f := openFixture(t, t.TempDir())
	f.create("Users", "id INT PRIMARY KEY, name STRING", nil)
	f.apply("users", "+I 2,b", "+I 1,a", "+I 1,a", "+I 1,c")
	f.apply("USERS", "+U 2,b", "-D 9,-", "-D 2,-", "-U 1,x", "+U 3,c", "-U 3,c", "+U 3,d", "+U -4,-")
	same(t, "rows", f.rows("users"), "-4,-", "3,d")
	check(t, f.try("users", func(d *Draft, table *Table) error {
		return d.Truncate(t.Context(), table)
	}))
	same(t, "rows", f.rows("users"))
	same(t, "log", f.log("users"), "0 +I 2,b", "1 +I 1,a", "2 -U 1,a", "3 +U 1,c", "4 -D 2,b", "5 -D 1,c",
		"6 +I 3,c", "7 -U 3,c", "8 +U 3,d", "9 +I -4,-", "10 -D -4,-", "11 -D 3,d")
	same(t, "a range", f.logWithin("users", Range{3, 4}, Everything), "3 +U 1,c", "4 -D 2,b")
}

func TestRefusals(t *testing.T) {
	f := openFixture(t, t.TempDir())
	f.create("t", "id INT PRIMARY KEY, n INT NOT NULL, at DATE", &Partition{"day", "at"})
	f.create("events", "id INT UNIQUE", nil)
	f.apply("t", "+I 1,1,-")
	f.apply("events", "+I 1", "+I 1")
	if err := f.tryCreate("T", "a INT", nil, ""); !errors.Is(err, ErrTableExists) {
		t.Errorf("got %v", err)
	}
	if err := f.tryApply("event"); !errors.Is(err, ErrNoTable) {
		t.Errorf("got %v", err)
	}
	wantError(t, f.tryCreate("a$b", "a INT", nil, ""), "contains $")
	wantError(t, f.tryCreate("u", "_Log_Offset INT", nil, ""), "reserved")
	wantError(t, f.tryCreate("u", "a INT DEFAULT x", nil, ""), "default")
	wantError(t, f.tryCreate("u", "a INT", &Partition{"day", "a"}, ""), "must be a DATE")
	wantError(t, f.tryCreate("u", "a INT", nil, "7"), "not a length of time")
	wantError(t, f.tryApply("t", "+I 2,2,-", "+I 3,-,-"), `row 2: column "n"`)
	wantError(t, f.tryApply("events", "-D 1"), "append-only")
	wantError(t, f.alter("t", "id INT PRIMARY KEY, n SMALLINT, at DATE", nil), "does not hold")
	wantError(t, f.alter("t", "id INT, n INT PRIMARY KEY, at DATE", nil), "key cannot change")
	wantError(t, f.alter("t", "id INT PRIMARY KEY, n INT", nil), "partitioned by it")
	wantError(t, f.alter("t", "id INT PRIMARY KEY, at DATE, x INT NOT NULL", nil), "needs a default")
	same(t, "t", f.rows("t"), "1,1,-")
	same(t, "events", f.rows("events"), "1", "1")
}

func TestOldRowsFollowTheSchema(t *testing.T) {
	f := openFixture(t, t.TempDir())
	f.create("t", "id INT PRIMARY KEY, a INT, b STRING", nil)
	f.apply("t", "+I 1,10,x", "+I 3,30,z")
	check(t, f.alter("t", "id BIGINT PRIMARY KEY, n DOUBLE, c INT DEFAULT 7", map[string]string{"n": "a"}))
	f.apply("t", "+I 2,2.5,-", "+I 1,10,7")
	check(t, f.alter("t", "b STRING, id BIGINT PRIMARY KEY, n DOUBLE, c INT DEFAULT 8", nil))
	f.apply("t", "+I new,0,0,0")
	same(t, "rows", f.rows("t"), "new,0,0.0,0", "-,1,10.0,7", "-,2,2.5,-", "-,3,30.0,7")
	f.apply("t", "-D -,3,-,-")
	same(t, "log", f.log("t"), "0 +I -,1,10.0,7", "1 +I -,3,30.0,7", "2 +I -,2,2.5,-", "3 +I new,0,0.0,0", "4 -D -,3,30.0,7")

	v, table := f.view("t")
	keys := batchOf(t, schemaOf(t, "id INT"), "+I 2", "+I -", "+I 9", "+I 1", "+I 2")
	same(t, "by key", f.scan(v, table, Scan{Keys: keys, Columns: []int{2, 1}}), "10.0,1", "2.5,2")
}

func TestTimesNeverFall(t *testing.T) {
	f := openFixture(t, t.TempDir())
	f.create("t", "id INT", nil)
	for i, micros := range []int64{100, 200, 50, 300} {
		f.now = func() time.Time { return time.UnixMicro(micros) }
		f.apply("t", fmt.Sprint("+I ", i))
	}
	same(t, "between", f.logWithin("t", Everything, Range{101, 299}), "1 +I 1", "2 +I 2")
	same(t, "at", f.logWithin("t", Everything, Range{201, 201}), "2 +I 2")
}

func TestLogFiltersReadOnlyTheirBlocks(t *testing.T) {
	f := openFixture(t, t.TempDir())
	f.create("t", "id INT", nil)
	for i := range int64(3) {
		f.now = func() time.Time { return time.UnixMicro(i) }
		f.apply("t", fmt.Sprint("+I ", i))
	}
	_, err := f.db.Exec("UPDATE log SET data = x'ff' WHERE first <> 1")
	check(t, err)
	same(t, "by offset", f.logWithin("t", Range{1, 1}, Everything), "1 +I 1")
	same(t, "by time", f.logWithin("t", Everything, Range{1, 1}), "1 +I 1")
}

func TestRetention(t *testing.T) {
	f, now := openFixture(t, t.TempDir()), time.Now()
	f.now = func() time.Time { return now }
	names := []string{"keyed", "events", "parted"}
	check(t, f.tryCreate("keyed", "id INT PRIMARY KEY, at DATE", nil, "1 min"))
	check(t, f.tryCreate("events", "id INT, at DATE", nil, "1m"))
	check(t, f.tryCreate("parted", "id INT PRIMARY KEY, at DATE", &Partition{"day", "at"}, "0.5m30s"))
	for i := range 2 {
		now = now.Add(2 * time.Minute)
		for _, name := range names {
			f.apply(name, fmt.Sprintf("+I %d,-", i))
		}
	}
	same(t, "before compaction", f.log("parted"), "0 +I 0,-", "1 +I 1,-")
	f.checkpoint("parted")
	for _, name := range names {
		same(t, name, f.log(name), "1 +I 1,-")
		same(t, name, f.rows(name), "0,-", "1,-")
	}
}

func TestWritersTakeTurns(t *testing.T) {
	dir := t.TempDir()
	openFixture(t, dir).create("t", "writer INT", nil)
	// Each goes on without a pause until both have had their share.
	var commits [2]atomic.Int64
	var running sync.WaitGroup
	for i := range commits {
		f := openFixture(t, dir)
		running.Go(func() {
			for min(commits[0].Load(), commits[1].Load()) < 20 && commits[i].Add(1) < 200 {
				if err := f.try("t", func(d *Draft, table *Table) error {
					time.Sleep(2 * lockPoll)
					_, err := d.Apply(t.Context(), table, batchOf(t, table.Schema, fmt.Sprint("+I ", i)))
					return err
				}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	if order := strings.Join(openFixture(t, dir).rows("t"), ""); strings.Count(order, "01") < 5 {
		t.Errorf("the writers committed in the order %s", order)
	}
}

func TestFullDatabase(t *testing.T) {
	f := openFixture(t, t.TempDir())
	f.create("t", "id INT PRIMARY KEY, s STRING", nil)
	f.apply("t", "+I 1,a")
	f.db.SetMaxOpenConns(1) // the limit is a connection's
	_, err := f.db.Exec("PRAGMA max_page_count = 1")
	check(t, err)
	err = f.try("t", func(d *Draft, table *Table) error {
		_, _ = d.Apply(t.Context(), table, batchOf(t, table.Schema, "-D 1,-", "+I 2,"+strings.Repeat("x", 1<<20)))
		return nil // even so, nothing may commit
	})
	wantError(t, err, "the disk is full")
	same(t, "rows", f.rows("t"), "1,a")
	same(t, "log", f.log("t"), "0 +I 1,a")
}

// FuzzParsePartition checks that what is accepted reads back the same from its printed form.
func FuzzParsePartition(f *testing.F) {
	for _, seed := range []string{"at", "date_trunc('Hour', \"a\"\"b\")", "date_trunc(`a``, b`, 'year')", "``"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ParsePartition(text)
		if err != nil {
			return
		}
		if again, err := ParsePartition(p.String()); err != nil || *again != *p {
			t.Fatalf("%q is printed as %s, which gives %v, %v", text, p, again, err)
		}
	})
}

func TestParsePartition(t *testing.T) {
	for text, want := range map[string]Partition{
		"at": {"day", "at"}, "DATE_TRUNC( 'Hour' , at )": {"hour", "at"}, "date_trunc(`a, b`, 'year')": {"year", "a, b"},
	} {
		if got, err := ParsePartition(text); err != nil || *got != want {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "a, b", "date_trunc('week', at)", "year(at)"} {
		if _, err := ParsePartition(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
