//go:build unix

package table_test

import (
	"archive/zip"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/supervisor"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
)

// The stores in testdata were each written by the build that brought in their
// format, and are never written again. Beside each is what it then read as.

const fixtureStatements = `
CREATE TYPE ADDRESS AS STRUCT<number INT, street STRING>;
CREATE TABLE keyed (id BIGINT, tag STRING, flag BOOLEAN, tiny TINYINT, small SMALLINT, n INT, f FLOAT, x DOUBLE,
  amount DECIMAL(30,4), raw BYTES, d DATE, t TIME, ts TIMESTAMP, nanos TIMESTAMP(9), instant TIMESTAMP_LTZ,
  list ARRAY<INT>, counts MAP<STRING,INT>, home ADDRESS, PRIMARY KEY (id, tag));
CREATE TABLE days (id INT, ts TIMESTAMP, PRIMARY KEY (id)) PARTITION BY date_trunc('day', ts);
INSERT INTO days VALUES (1, '2026-06-01 10:00:00'), (2, '2026-06-02 10:00:00'), (3, NULL);
CHECKPOINT days;
INSERT INTO days VALUES (1, '2026-06-02 11:00:00');
DELETE FROM days WHERE id = 2;
CREATE TABLE events (n INT, s STRING);
INSERT INTO events VALUES (1, 'a'), (1, 'a'), (NULL, 'b')`

const fixtureRows = `{"id":-1,"tag":"é","flag":true,"tiny":-128,"small":32767,"n":7,"f":1.5,"x":-0.1,"amount":12345678901234567890123456.7891,` +
	`"raw":"AP8=","d":"1969-12-31","t":"23:59:59.123456789","ts":"2024-02-29T10:00:00.000001","nanos":"2024-02-29T10:00:00.000000001",` +
	`"instant":"2024-02-29T10:00:00Z","list":[1,null],"counts":{"a":1},"home":{"number":1,"street":"High"}}
{"id":2,"tag":""}
`

// alteredJob has two sinks, so that it keeps a state of its own beside its position.
func (b *bench) alteredJob(more string) *pipeline.Job {
	const lines = "+I 1,a,x; +I 2,b,y; alter id BIGINT PRIMARY KEY, title STRING, n INT DEFAULT 7 [title<name]; +U 2,c,8"
	return b.job("altered", scriptOf(users+", gone STRING", "partial: true", lines+more), into("altered")+", {Record: {}}")
}

func (b *bench) readFixture() string {
	var all []string
	for _, statement := range []string{"SHOW TYPES", "SELECT * FROM keyed WHERE id = 2 AND tag = ''"} {
		all = append(all, statement, b.millrace("sql", statement, "--to", "json"))
	}
	for _, name := range []string{"keyed", "events", "days", "altered"} {
		for _, statement := range []string{"DESCRIBE " + name, "SELECT * FROM " + name, "SELECT * FROM " + name + store.LogSuffix} {
			all = append(all, statement, b.millrace("sql", statement, "--to", "json"))
		}
	}
	b.write("a.csv", "a\n21\n")
	for _, command := range []string{"sql SHOW CATALOGS; SHOW MAPPINGS", "module list", "token list", "apply a.csv"} {
		args := strings.SplitN(command, " ", 2)
		if args[0] == "apply" {
			args = append(args, "-t", "twice@1 {column: a}")
		}
		all = append(all, command, b.millrace(args...))
	}
	b.supervise(func(s *supervisor.Supervisor) {
		for _, job := range s.List(b.t.Context()) {
			all = append(all, fmt.Sprint("the server's job ", job.Name, " is ", job.State, " with ", job.Modules[0].SHA256))
		}
	})
	return strings.Join(all, "\n")
}

func (b *bench) supervise(use func(*supervisor.Supervisor)) {
	home := &store.Home{Dir: filepath.Join(b.dir, "home")}
	s, err := supervisor.Open(b.t.Context(), b.runner, home)
	check(b.t, err)
	use(s)
	check(b.t, errors.Join(s.Close(), home.Close()))
}

// writeDefinitions stores one of each thing that is not a table.
func (b *bench) writeDefinitions() {
	guest, err := os.Open(testenv.Root("wasm-tests", "conformance", "testdata", "v1-wat.wasm.gz"))
	check(b.t, err)
	defer guest.Close()
	plain, err := gzip.NewReader(guest)
	check(b.t, err)
	wasm, err := io.ReadAll(plain)
	check(b.t, err)
	b.write("twice.wasm", string(wasm))
	b.millrace("module", "add", "twice.wasm", "--name", "twice")
	b.millrace("token", "create", "reports", "--role", "reader")
	b.write("shop.yaml", "source: [FakeSource: {schema: {fields: {n: int}}}]\nsink: [Jdbc: {url: 'jdbc:sqlite:shop.db', table: events}]")
	b.millrace("run", "shop.yaml")
	b.millrace("sql", "CREATE EXTERNAL CATALOG shop PROPERTIES ('type' = 'jdbc', 'jdbc_uri' = '${SHOP_URL}'); CREATE MAPPING FOR events FROM shop.main.events (n)")
	b.supervise(func(s *supervisor.Supervisor) {
		_, err := s.Submit(b.t.Context(), supervisor.Submission{Name: "served", Dir: "/",
			Text: "source: [FakeSource: {row.num: 0, schema: {fields: {a: bigint}}}]\ntransform: [twice: {column: a}]\nsink: [Console]"}, false)
		check(b.t, err)
		_, err = s.Stop(b.t.Context(), "served")
		check(b.t, err)
	})
}

// writeFixture writes the store of a format that has none yet.
func writeFixture(b *bench, path string) {
	b.millrace("sql", fixtureStatements)
	cmd, stderr := b.command(0, "apply", "-", "--from", "json", "--into", "keyed")
	if cmd.Stdin = strings.NewReader(fixtureRows); cmd.Run() != nil {
		b.t.Fatal(stderr)
	}
	job := b.alteredJob("")
	job.Path = ""
	check(b.t, b.run(job))
	b.writeDefinitions()
	check(b.t, os.WriteFile(path+".txt", []byte(b.readFixture()), 0o600))
	out, err := os.Create(path + ".zip")
	check(b.t, err)
	defer out.Close()
	archive := zip.NewWriter(out)
	check(b.t, archive.AddFS(os.DirFS(filepath.Join(b.dir, "home"))))
	check(b.t, archive.Close())
}

func TestStoresOfEveryFormatOpen(t *testing.T) {
	for version := 1; version <= store.FormatVersion; version++ {
		path := filepath.Join("testdata", fmt.Sprint("format", version))
		if _, err := os.Stat(path + ".zip"); err != nil && version == store.FormatVersion {
			b := openBench(t, t.TempDir())
			t.Setenv("SHOP_URL", "jdbc:sqlite:"+filepath.Join(b.dir, "shop.db"))
			writeFixture(b, path)
			t.Fatalf("wrote %s.zip; check %[1]s.txt, and commit both", path)
		}
		archive, err := zip.OpenReader(path + ".zip")
		check(t, err)
		b := openBench(t, t.TempDir())
		check(t, os.CopyFS(filepath.Join(b.dir, "home"), archive))
		check(t, archive.Close())
		want, err := os.ReadFile(path + ".txt")
		check(t, err)
		same(t, strings.Split(b.readFixture(), "\n"), strings.Split(string(want), "\n")...)

		// The job goes on from its position, and finds the old row in its state.
		check(t, b.run(b.alteredJob("; +U 1,d,9")))
		same(t, b.recorded(), "-U 1,a,7", "+U 1,d,9")
		same(t, b.read("altered$changelog, start_offset: 4"), "4 -U 1,a,7", "5 +U 1,d,9")
	}
}

func TestEveryTypeSurvivesParquet(t *testing.T) {
	b := newBench(t)
	b.write("rows.jsonl", fixtureRows)
	b.millrace("sql", strings.Replace(fixtureStatements, "(id, tag))", "(id, tag)) PARTITION BY date_trunc('hour', nanos)", 1))
	b.millrace("apply", "rows.jsonl", "--into", "keyed")
	fromFiles := b.millrace("sql", "SELECT * FROM keyed ORDER BY id", "--to", "json")
	if files, _ := filepath.Glob(filepath.Join(b.dir, "home", "tables", "keyed", "*", "*.parquet")); len(files) != 2 {
		t.Fatalf("the files are %q", files)
	}
	first, _, _ := strings.Cut(fixtureRows, "\n")
	same(t, strings.Split(fromFiles, "\n")[:1], first)
}
