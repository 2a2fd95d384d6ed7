package pgcdc_test

import (
	"path/filepath"
	"strings"
	"testing"
)

// elsewhere returns the flag for a store that has not run the job.
func elsewhere(t *testing.T) string { return "--home=" + filepath.Join(t.TempDir(), "home") }

func TestAnotherStoreLeavesTheSlotAlone(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"stop.mode: latest", "slot.name: DB", "publication.name: feed"} {
		t.Run(option, func(t *testing.T) {
			r := newRig(t, feed)
			r.job("table-names: [t], "+strings.Replace(option, "DB", r.source.exec("SELECT current_database()"), 1), batch, toStore)
			r.catchUp()
			r.source.exec("INSERT INTO t VALUES (3, 3)")
			other := elsewhere(t)
			for _, args := range [][]string{{"run"}, {"run", "--rebuild"}, {"job", "reset", "--drop-slot"}} {
				p := r.start(append(args, other, "job.yaml")...)
				if strings.Contains(option, "feed") {
					p.succeeds() // with a slot of its own
				} else {
					p.fails("another store")
				}
			}
			r.catchUp()
			if err := r.equals("TABLE t", r.inStore("t"))(); err != nil {
				t.Fatal(err)
			}
			if r.start("job", "reset", "--drop-slot", "job.yaml").succeeds(); r.source.exec("SELECT count(*)"+ownSlots) != "0" {
				t.Error("a slot is left")
			}
		})
	}
}

func TestAPositionInTheSinkNeedsNoStore(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"stop.mode: latest", "publication.name: feed"} {
		t.Run(option, func(t *testing.T) {
			r := newRig(t, feed, "ALTER TABLE t REPLICA IDENTITY FULL")
			r.job("table-names: [t], "+option, batch, toJdbc)
			for _, flags := range [][]string{nil, nil, {"--rebuild"}, nil} {
				r.source.exec("UPDATE t SET n = n + 1")
				r.run(append(flags, elsewhere(t))...).succeeds()
				if err := r.copied("t")(); err != nil {
					t.Fatal(err)
				}
			}
			r.start("job", "reset", "--drop-slot", elsewhere(t), "job.yaml").succeeds()
			if r.source.exec("SELECT count(*)"+ownSlots) != "0" {
				t.Error("a slot is left")
			}
		})
	}
}

func TestAnUnfinishedSnapshotIsTakenOverOnlyAfterItsRunHasEnded(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 20000)")
	r.job("table-names: [t]", "env: {read_limit.rows_per_second: 20}\n", toStore)
	p := r.run("--batch-rows", "10")
	p.until(r.source.holds("count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY%'"))
	r.job("table-names: [t]", batch, toJdbc)
	other := elsewhere(t)
	r.run(other).fails("in use by a run of this job with another store")
	p.kill()
	r.run(other).succeeds()
	if err := r.copied("t")(); err != nil {
		t.Fatal(err)
	}
}
