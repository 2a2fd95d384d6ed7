package pgcdc_test

import (
	"regexp"
	"testing"

	"github.com/millrace-project/millrace/internal/connector/pgcdc"
	"github.com/millrace-project/millrace/internal/testenv"
)

// A table with no key has all its columns in each checksum, so each value must be spelled alike by the snapshot, the stream and a read.
func TestChecksumsTellAWideningFromUsing(t *testing.T) {
	t.Parallel()
	f := newBareJob(t, testenv.Postgres(t))
	f.script(`CREATE TABLE t (n smallint, price numeric(6, 2), note text, data bytea)` + full + `; INSERT INTO t VALUES
		(1, 1.5, E'a\tb\\N\n', '\x00ff'), (NULL, 100, '', NULL),
		(3, 0, (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 300) i), '')`)
	f.succeeds()
	for _, change := range []string{
		"UPDATE t SET n = 4 WHERE n = 3; ALTER TABLE t ADD d int DEFAULT 7; UPDATE t SET d = 8 WHERE n = 1",
		"DELETE FROM t WHERE n = 1; ALTER TABLE t ALTER n TYPE int, ALTER price TYPE numeric(9, 4), ALTER d TYPE bigint",
		"TRUNCATE t; INSERT INTO t VALUES (1, 1), (2, 2)",
		"ALTER TABLE t ALTER n TYPE bigint",
	} {
		f.script(change)
		f.succeeds()
	}
	f.script("ALTER TABLE t ALTER d TYPE numeric USING d + n - 1")
	f.stops(pgcdc.CauseColumn)
}

func TestAPositionGainsTheChecksumsThatItLacks(t *testing.T) {
	t.Parallel()
	f := newBareJob(t, testenv.Postgres(t))
	f.script(plain + full)
	f.succeeds()
	f.position = checksums.ReplaceAll(f.position, []byte("}\n"))
	f.script("UPDATE t SET n = 5 WHERE id = 1; ALTER TABLE t ADD d int DEFAULT 7; INSERT INTO t VALUES (3, 3, 3)")
	if f.succeeds(); !checksums.Match(f.position) {
		t.Fatalf("the position has no checksums: %s", f.position)
	}
	f.script("ALTER TABLE t ALTER n TYPE bigint, ALTER d TYPE bigint")
	f.succeeds()
}

var checksums = regexp.MustCompile(`,"checksums":.*\n`)
