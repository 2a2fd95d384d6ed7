package pgcdc_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/connector/pgcdc"
	"github.com/millrace-project/millrace/internal/testenv"
)

func TestThePublicationKeepsGeneratedColumnsWritable(t *testing.T) {
	t.Parallel()
	const stored = "ALTER TABLE t ADD g int GENERATED ALWAYS AS (n * 2) STORED"
	for _, c := range [][2]string{
		{whole + "; " + stored, "ANALYZE t"},
		{whole, stored},
		{tree + "; " + stored, "ALTER TABLE t_b REPLICA IDENTITY FULL"},
	} {
		f := newBareJob(t, testenv.Postgres(t))
		f.script(c[0])
		f.succeeds()
		f.script(c[1] + "; UPDATE t SET n = 0; DELETE FROM t")
	}
}

func TestARunUnpublishesWhatCannotBeUpdated(t *testing.T) {
	t.Parallel()
	for name, c := range map[string][3]string{
		"key":       {plain, "ALTER TABLE t DROP CONSTRAINT t_pkey", "no usable key"},
		"partition": {tree, "ALTER TABLE t_b REPLICA IDENTITY NOTHING", "t_b has no usable key"},
		"virtual":   {plain + "; ALTER TABLE t ADD g int GENERATED ALWAYS AS (n) VIRTUAL", "ALTER TABLE t REPLICA IDENTITY FULL", "virtual"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if name == "virtual" && r.source.version() < 18 {
				t.Skip("needs PostgreSQL 18")
			}
			r.source.script(c[0])
			r.job("table-names: [t]", batch, toJdbc)
			r.catchUp("t")
			r.source.exec(c[1])
			r.start("plan", "job.yaml").fails(c[2], "DROP TABLE")
			r.run().fails(c[2])
			r.source.exec("UPDATE t SET n = 0")
		})
	}
}

func TestATableThatLeftTheJobLeavesItsPublication(t *testing.T) {
	r := newRig(t, plain, "CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
	r.job("table-names: [t, u]", batch, toJdbc)
	r.catchUp("t", "u")
	r.job("table-names: [t]", batch, toJdbc)
	r.catchUp("t")
	r.source.exec("ALTER TABLE u DROP CONSTRAINT u_pkey", "UPDATE u SET id = 2")
}

func (f *bareJob) forgetBaseline() {
	lines := bytes.SplitAfter(f.position, []byte("\n"))
	f.position = bytes.Join(slices.Delete(lines, 1, 2), nil)
}

// The first release's positions have only layouts, and its publications name no store.
func TestResumesAPositionWithNoBaseline(t *testing.T) {
	t.Parallel()
	begin := func() *bareJob {
		f := newBareJob(t, testenv.Postgres(t))
		f.script(tree)
		f.succeeds()
		f.forgetBaseline()
		// It made the publication and its comment in one transaction.
		f.script("ALTER PUBLICATION PUB SET (publish_via_partition_root) THEN ALTER PUBLICATION PUB DROP TABLE t THEN " +
			"ALTER PUBLICATION PUB ADD TABLE t THEN COMMENT ON PUBLICATION PUB IS 'Millrace job job, source '")
		return f
	}
	f := begin()
	f.script("VACUUM FULL t_a; UPDATE t SET n = 0 WHERE id = 11")
	if f.succeeds(); f.rows != 1 || !strings.Contains(string(f.position), "baseline") {
		t.Fatalf("got %d rows, and the position %s", f.rows, f.position)
	}
	f.script("DROP TABLE t_empty")
	f.succeeds()

	f = begin()
	f.script(outsider + attach + "; INSERT INTO t VALUES (31, 1)")
	f.succeeds()

	f = begin()
	f.script("TRUNCATE t_b")
	f.stops(pgcdc.CausePartition)
	f = begin()
	f.script("ALTER PUBLICATION PUB DROP TABLE t; ALTER PUBLICATION PUB ADD TABLE t")
	f.stops(pgcdc.CausePublication)
}

func TestFindsGapsAfterAPositionWithNoBaseline(t *testing.T) {
	t.Parallel()
	for cause, change := range map[pgcdc.Cause]string{
		pgcdc.CauseType:        rename + "'sent' TO 'gone'",
		pgcdc.CausePublication: "ALTER PUBLICATION feed DROP TABLE t; DELETE FROM t; ALTER PUBLICATION feed ADD TABLE t",
	} {
		f := newBareJob(t, testenv.Postgres(t), abi.Entry{Key: "publication.name", Value: "feed"})
		f.script(states + holding("t_state", "sent") + "; CREATE PUBLICATION feed FOR TABLE t")
		f.succeeds()
		f.forgetBaseline()
		f.script(change)
		f.stops(cause)
	}
}
