package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// drafted returns a draft that has made some changes, and not committed them.
func (f fixture) drafted(name string, changes ...string) *Draft {
	d, table := f.begin(name)
	_, err := d.Apply(f.t.Context(), table, batchOf(f.t, table.Schema, changes...))
	check(f.t, err)
	return d
}

func (f fixture) count(from string) (n int) {
	check(f.t, f.db.QueryRow("SELECT count(*) FROM "+from).Scan(&n))
	return n
}

// wideRows returns enough inserts to fill several segments and log blocks.
func wideRows() (changes []string) {
	for i := range 100 {
		changes = append(changes, fmt.Sprintf("+I %d,%s", 10+i, strings.Repeat("x", 100<<10)))
	}
	return changes
}

func TestADraftKeepsNoWriterWaiting(t *testing.T) {
	f := openFixture(t, t.TempDir())
	f.create("t", "id INT PRIMARY KEY, s STRING", nil)
	f.apply("t", "+I 1,a", "+I 2,b")
	load := f.drafted("t", "+I 1,a", "-D 2,-", "+I 3,c")

	f.create("other", "n INT", nil)
	f.apply("other", "+I 1")
	check(t, f.alter("t", "id BIGINT PRIMARY KEY, n INT DEFAULT 7, title STRING", map[string]string{"title": "s"}))
	f.apply("t", "+I 1,8,z", "+I 4,9,d")
	same(t, "before the commit", f.rows("t"), "1,8,z", "2,7,b", "4,9,d")

	check(t, load.Commit(t.Context()))
	same(t, "rows", f.rows("t"), "1,8,a", "3,7,c", "4,9,d")
	same(t, "log", f.log("t")[5:], "5 -U 1,8,z", "6 +U 1,8,a", "7 -D 2,7,b", "8 +I 3,7,c")
}

func TestATruncateRemovesWhatCameMeanwhile(t *testing.T) {
	f := openFixture(t, t.TempDir())
	f.create("t", "n INT", nil)
	f.apply("t", "+I 1")
	d, table := f.begin("t")
	for _, row := range []string{"+I 3", "+I 4"} {
		check(t, d.Truncate(t.Context(), table))
		_, err := d.Apply(t.Context(), table, batchOf(t, table.Schema, row))
		check(t, err)
	}
	f.apply("t", "+I 2")
	check(t, d.Commit(t.Context()))
	same(t, "log", f.log("t"), "0 +I 1", "1 +I 2", "2 -D 1", "3 -D 2", "4 +I 3", "5 -D 3", "6 +I 4")
	same(t, "rows", f.rows("t"), "4")
}

func TestAnEditActsOnWhatIsCommitted(t *testing.T) {
	f := openFixture(t, t.TempDir())
	f.create("t", "id INT PRIMARY KEY, s STRING", nil)
	f.apply("t", "+I 1,a")
	meanwhile := []string{"+I 1,b"}
	check(t, f.Edit(t.Context(), func(d *Draft) error {
		table, err := d.View.Table(t.Context(), "t")
		check(t, err)
		_, err = d.Apply(t.Context(), table, batchOf(t, table.Schema, "+I "+f.scan(d.View, table, Scan{})[0]+"!"))
		if meanwhile != nil {
			f.apply("t", meanwhile...)
			meanwhile = nil
		}
		return err
	}))
	same(t, "rows", f.rows("t"), "1,b!")
}

func TestACommitThatIsCutShortLeavesNothing(t *testing.T) {
	for _, columns := range []string{"id INT PRIMARY KEY, s STRING", "id INT, s STRING"} {
		f := openFixture(t, t.TempDir())
		f.turnTime = 0
		f.create("t", columns, nil)
		f.apply("t", "+I 1,a")
		d, killed := f.drafted("t", wideRows()...), errors.New("killed")
		check(t, d.finish())
		err := f.inTurns(func(turns *turns) error {
			for _, w := range d.writers {
				check(t, w.copyIn(t.Context(), turns))
			}
			return killed
		})
		if !errors.Is(err, killed) || f.count("log") < 3 {
			t.Fatalf("%v, with %d log blocks", err, f.count("log"))
		}
		same(t, "after the kill", f.rows("t"), "1,a")
		same(t, "the log after the kill", f.log("t"), "0 +I 1,a")
		f.apply("t", "+I 2,b")
		same(t, "after the next commit", f.rows("t"), "1,a", "2,b")
		if f.count("log") != 2 || f.count("blocks") > 4 {
			t.Errorf("%d log blocks and %d others are left", f.count("log"), f.count("blocks"))
		}
	}
}

func TestDropFreesTheRoomAndFailsADraft(t *testing.T) {
	f := openFixture(t, t.TempDir())
	f.turnTime = 0
	f.create("t", "id INT PRIMARY KEY, s STRING", nil)
	f.apply("t", wideRows()...)
	d := f.drafted("t", "+I 1,a")
	f.drop("t")
	for _, name := range []string{"tables", "schemas", "segments", "blocks", "log", "commits"} {
		if n := f.count(name); n > 0 {
			t.Errorf("%d rows are left in %s", n, name)
		}
	}
	f.create("t", "id INT PRIMARY KEY, s STRING", nil)
	wantError(t, d.Commit(t.Context()), "dropped meanwhile")
	same(t, "the new table", f.rows("t"))
}

func TestDamagedRowsAreNoticed(t *testing.T) {
	const flip = "SET data = CAST(replace(data, 'value', 'valud') AS BLOB)"
	for _, c := range []struct{ columns, damage string }{
		{"id INT PRIMARY KEY, s STRING", "UPDATE blocks " + flip},
		{"id INT PRIMARY KEY, s STRING", "UPDATE segments SET last = first"},
		{"id INT, s STRING", "UPDATE log " + flip},
		{"id INT, s STRING", "DELETE FROM log WHERE first = 0"},
		{"id INT, s STRING", "DELETE FROM log WHERE first > 0"},
	} {
		dir := t.TempDir()
		f := openFixture(t, dir)
		f.create("t", c.columns, nil)
		f.apply("t", "+I 1,value", "+I 2,b")
		f.apply("t", "+I 3,c")
		_, err := f.db.Exec(c.damage)
		check(t, err)
		v, table := openFixture(t, dir).view("t")
		err = v.Scan(t.Context(), table, Scan{}, func(p Piece) error {
			_, err := p()
			return err
		})
		wantError(t, err, `table "t": the stored rows are damaged`)
	}
}

func TestASweepThatIsCutShortShowsNoRowTwice(t *testing.T) {
	// The row moves to an earlier partition, whose new file is the first to appear.
	f := openFixture(t, t.TempDir())
	f.create("t", "id INT PRIMARY KEY, d DATE", &Partition{"day", "d"})
	f.apply("t", "+I 1,2024-01-03")
	folder := f.checkpoint("t")
	old := parquetFiles(t, folder)[0]
	f.apply("t", "+I 1,2024-01-01", "+I 2,2024-01-02")
	check(t, f.rewrite(t.Context(), "t", always))

	v, table := f.view("t")
	listed, err := v.files(t.Context(), table, Everything)
	check(t, err)
	check(t, os.MkdirAll(filepath.Join(listed[1].in(folder), "in the way"), 0o700))
	check(t, os.WriteFile(filepath.Join(listed[1].in(folder), "in the way", "file"), nil, 0o600))
	if f.sweepTable(t.Context(), "t") == nil {
		t.Fatal("the sweep was not cut short")
	}
	_, oldErr := os.Stat(old)
	if _, err := os.Stat(listed[0].in(folder)); err != nil || oldErr == nil {
		t.Errorf("the new file: %v; the old file: %v", err, oldErr)
	}
}
