package pgcdc_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/connector/pgcdc"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
)

func TestTheServersLogIsLogicalAndKept(t *testing.T) {
	t.Parallel()
	url, restart := ownServer(t)
	r := rigOn(t, url, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)", "ALTER SYSTEM SET wal_level = replica")
	r.job("table-names: [t]", batch, toJdbc)
	restart()
	r.start("plan", "job.yaml").fails("wal_level is replica", "ALTER SYSTEM SET wal_level = logical")
	r.source.exec("ALTER SYSTEM SET wal_level = logical", "ALTER SYSTEM SET max_slot_wal_keep_size = '32MB'")
	restart()
	r.catchUp("t")

	for range 5 { // segments of 16 MB
		r.source.exec("INSERT INTO t SELECT max(id) + 1 FROM t", "SELECT pg_switch_wal()")
	}
	r.source.exec("CHECKPOINT")
	r.run().fails("has given up slot", "--rebuild")
	r.run("--rebuild").succeeds()
	r.source.exec("DELETE FROM t WHERE id = 2")
	r.catchUp("t")
}

// No process holds a slot during its snapshot, so a second run of the job may make it anew.
func TestASlotMadeAgainDuringTheSnapshotStopsTheJob(t *testing.T) {
	t.Parallel()
	server := db{t, testenv.Postgres(t)}
	name := server.exec("CREATE TABLE t (id int PRIMARY KEY)", "SELECT current_database()")
	options, err := abi.CheckOptions(pgcdc.Source.Options,
		abi.Map{{Key: "url", Value: server.url}, {Key: "table-names", Value: "t"}, {Key: "slot.name", Value: name}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	source, err := pgcdc.Source.Open(t.Context(), &pipeline.Setup{Job: "job", Options: options, BatchRows: 10, Warn: func(error) {}})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	if _, err := source.(pipeline.Resumable).Resume(t.Context(), nil, nil); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	replaced := false
	err = source.Read(ctx, func(pipeline.Chunk) error {
		if replaced {
			return errors.New("it went on past the row that it missed")
		}
		replaced = true
		server.exec("INSERT INTO t VALUES (1)", "SELECT pg_drop_replication_slot('"+name+"')",
			"SELECT pg_create_logical_replication_slot('"+name+"', 'pgoutput')", "INSERT INTO t VALUES (2)")
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "the changes between are lost") {
		t.Errorf("got %v", err)
	}
}
