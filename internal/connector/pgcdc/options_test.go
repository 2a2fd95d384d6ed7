package pgcdc_test

import (
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/testenv"
)

func TestOptionsAreObeyedOrRefused(t *testing.T) {
	t.Parallel()
	server := db{t, testenv.Postgres(t)}
	server.script(plain)
	debezium := func(key string, value any) abi.Entry {
		return abi.Entry{Key: "debezium", Value: abi.Map{{Key: key, Value: value}}}
	}
	for _, c := range []struct {
		option abi.Entry
		want   string
	}{
		{debezium("max.batch.size", int64(10)), ""},
		{debezium("snapshot.mode", "initial"), ""},
		{debezium("heartbeat", abi.Map{{Key: "interval.ms", Value: "100"}}), ""},
		{debezium("snapshot.mode", "never"), "startup.mode"},
		{debezium("column.mask.with.3.chars", "public.t.n"), "use a transform"},
		{debezium("skipped.operations", "d"), "skipped.operations"},
		{debezium("database.password", "hunter2"), "in the url"},
		{debezium("no.such.property", true), "no.such.property"},
		{abi.Entry{Key: "format", Value: "DEFAULT"}, ""},
		{abi.Entry{Key: "format", Value: "COMPATIBLE_DEBEZIUM_JSON"}, "debezium_json"},
		{abi.Entry{Key: "require-replica-identity-full", Value: true}, "REPLICA IDENTITY FULL"},
		{abi.Entry{Key: "database-names", Value: "another"}, "the url names"},
	} {
		var got string
		if err := newBareJob(t, server.url, c.option).run(); err != nil {
			got = err.Error()
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%v: got %q, want %q", c.option, got, c.want)
		}
	}
	f := newBareJob(t, server.url, abi.Entry{Key: "schema-changes.enabled", Value: false})
	f.succeeds()
	server.exec("ALTER TABLE t ADD more int")
	if err := f.run(); err == nil || !strings.Contains(err.Error(), "schema-changes.enabled") {
		t.Errorf("got %v", err)
	}
}
