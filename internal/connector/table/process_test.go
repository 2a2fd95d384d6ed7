//go:build unix

package table_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/cli"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/testenv"
)

// When the test binary is the command, no file of its may pass diskVariable bytes, unless that is 0.
const diskVariable = "TABLE_TEST_DISK"

func TestMain(m *testing.M) {
	if !testenv.IsCommand() {
		os.Exit(m.Run())
	}
	if limit, _ := strconv.ParseUint(os.Getenv(diskVariable), 10, 64); limit > 0 {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
			panic(err)
		}
	}
	os.Exit(cli.Main(os.Args))
}

func (b *bench) command(disk int, args ...string) (*exec.Cmd, *bytes.Buffer) {
	program, err := os.Executable()
	check(b.t, err)
	cmd, stderr := exec.CommandContext(b.t.Context(), program, append(args, "--home", "home", "--cache", testenv.Cache(), "--batch-rows", "100")...), &bytes.Buffer{}
	cmd.Dir, cmd.Stderr, cmd.Env = b.dir, stderr, append(os.Environ(), fmt.Sprint(diskVariable, "=", disk))
	return cmd, stderr
}

func (b *bench) millrace(args ...string) string {
	b.t.Helper()
	cmd, stderr := b.command(0, args...)
	out, err := cmd.Output()
	if err != nil {
		b.t.Fatalf("%v: %s", err, stderr)
	}
	return string(out)
}

func (b *bench) write(name, content string) {
	check(b.t, os.WriteFile(filepath.Join(b.dir, name), []byte(content), 0o600))
}

// writeOrders writes Debezium events with no old images, and returns the log that
// they make of a table of those with an n above 0, which shows n doubled.
func (b *bench) writeOrders(events int) (log []string) {
	var file strings.Builder
	rng, live := rand.New(rand.NewPCG(1, 2)), map[int]string{}
	logged := func(kind, row string) { log = append(log, fmt.Sprint(len(log), " ", kind, " ", row)) }
	for i := range events {
		id, n, day := rng.IntN(events/4), rng.IntN(5)*i, fmt.Sprintf("2026-06-%02d", 1+rng.IntN(5))
		old, row := live[id], fmt.Sprintf("%d,%s,%d", id, day, 2*n)
		if rng.IntN(10) == 0 {
			fmt.Fprintf(&file, `{"op":"d","before":{"id":%d},"after":null}`+"\n", id)
			n = 0
		} else {
			fmt.Fprintf(&file, `{"op":"u","before":null,"after":{"id":%d,"d":%q,"n":%d}}`+"\n", id, day, n)
		}
		switch live[id] = row; {
		case n == 0 && old != "":
			logged("-D", old)
			fallthrough
		case n == 0:
			delete(live, id)
		case old == "":
			logged("+I", row)
		case old != row:
			logged("-U", old)
			logged("+U", row)
		}
	}
	b.write("orders.json", file.String())
	return log
}

const ordersJob = `
env: {checkpoint.interval: 10, read_limit.rows_per_second: %d}
source: [{LocalFile: {path: orders.json, file_format_type: debezium_json, schema: "id BIGINT PRIMARY KEY, d DATE, n BIGINT"}}]
transform: [{Sql: {query: "SELECT id, d, n * 2 AS twice FROM dual WHERE n > 0"}}]
sink: [%s]`

// writeEvents writes a file of plain rows and a job for it, and returns the log that they make.
func (b *bench) writeEvents(table string, rows, rate int) (log []string) {
	var file strings.Builder
	for i := range rows {
		fmt.Fprintf(&file, "%d,text%d\n", i/2, i*7919)
		log = append(log, fmt.Sprintf("%d +I %d,text%d", i, i/2, i*7919))
	}
	b.write(table+".csv", "id,s\n"+file.String())
	b.write(table+".yaml", fmt.Sprintf("env: {checkpoint.interval: 10, read_limit.rows_per_second: %d}\n"+
		"source: [{LocalFile: {path: %s.csv}}]\nsink: [{Table: {table: %[2]s}}]", rate, table))
	return log
}

// logEnd returns how long a table's log is, as another process sees it.
func (b *bench) logEnd(name string) int {
	home := &store.Home{Dir: filepath.Join(b.dir, "home")}
	defer home.Close()
	s, err := home.Open(b.t.Context())
	check(b.t, err)
	v, err := s.View(b.t.Context())
	check(b.t, err)
	defer v.Close()
	table, err := v.Table(b.t.Context(), name)
	if err != nil {
		return 0
	}
	e, err := v.Extent(b.t.Context(), table)
	check(b.t, err)
	return int(e.LogEnd)
}

// checkTable checks that a table's log is the start of the whole one, and replays to its rows. It returns the log's length.
func (b *bench) checkTable(name string, whole []string) int {
	b.t.Helper()
	log := b.read(name + store.LogSuffix)
	same(b.t, log, whole[:min(len(log), len(whole))]...)
	replayed := map[string]bool{}
	for _, line := range log {
		if change := strings.Fields(line); change[1][0] == '+' {
			replayed["+I "+change[2]] = true
		} else {
			delete(replayed, "+I "+change[2])
		}
	}
	same(b.t, slices.Sorted(slices.Values(b.read(name))), slices.Sorted(maps.Keys(replayed))...)
	return len(log)
}

// killUntilDone kills a job again and again, each time at a random moment after it has committed more.
func (b *bench) killUntilDone(job string, whole []string, tables ...string) {
	rng, midway := rand.New(rand.NewPCG(3, 4)), 0
	for at := 0; at < len(whole); {
		cmd, stderr := b.command(0, "run", job)
		check(b.t, cmd.Start())
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		for b.logEnd(tables[0]) == at && len(ended) == 0 {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Duration(rng.IntN(40_000)) * time.Microsecond)
		_ = cmd.Process.Kill() // it may have ended
		if <-ended; cmd.ProcessState.ExitCode() > 0 {
			b.t.Fatal(stderr)
		}
		before := at
		if at = b.checkTable(tables[0], whole); at == before {
			b.t.Fatalf("the job ended with %d changes of %d", at, len(whole))
		}
		for _, other := range tables[1:] {
			if n := b.checkTable(other, whole); n != at {
				b.t.Fatalf("one table has %d changes, and the other %d", at, n)
			}
		}
		midway++
	}
	b.millrace("run", job)
	for _, table := range tables {
		same(b.t, b.read(table+store.LogSuffix), whole...)
	}
	if midway < 2 {
		b.t.Error("the job was never killed midway")
	}
}

func TestKilledLoadOfKeyedTables(t *testing.T) {
	b := newBench(t)
	whole := b.writeOrders(20_000)
	b.write("job.yaml", fmt.Sprintf(ordersJob, 20_000, into("t")+","+into("days, partition_by: d")))
	b.killUntilDone("job.yaml", whole, "t", "days")

	// The job's end has brought the files up to date.
	out, err := exec.CommandContext(t.Context(), testenv.Program(t, "duckdb"), "-csv", "-c",
		fmt.Sprintf("SELECT id, d, twice FROM '%s/home/tables/days/**/*.parquet' ORDER BY id", b.dir)).Output()
	check(t, err)
	same(t, strings.Fields(string(out)), strings.Fields(b.millrace("sql", "SELECT * FROM days ORDER BY id", "--to", "csv"))...)
}

func TestKilledLoadOfAnAppendOnlyTable(t *testing.T) {
	b := newBench(t)
	b.killUntilDone("t.yaml", b.writeEvents("t", 30_000, 30_000), "t")
}

func TestFullDisk(t *testing.T) {
	b := newBench(t)
	whole := b.writeEvents("t", 100_000, 1e9)
	cmd, stderr := b.command(600<<10, "run", "t.yaml")
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "the disk is full") {
		t.Fatalf("%v: %s", err, stderr)
	}
	b.checkTable("t", whole)
	b.millrace("run", "t.yaml")
	same(t, b.read("t$changelog"), whole...)
}

func TestTwoJobsAndAReader(t *testing.T) {
	b := newBench(t)
	// At this rate neither job ends while the test runs.
	whole := b.writeEvents("t", 400_000, 20_000)
	b.writeEvents("u", 400_000, 20_000)
	for _, job := range []string{"t.yaml", "u.yaml"} {
		cmd, _ := b.command(0, "run", job)
		check(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context kills it
	}
	deadline := time.Now().Add(time.Minute)
	for _, table := range []string{"t", "u", "t", "u"} {
		for was := b.logEnd(table); b.logEnd(table) == was; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the job for %s is stuck", table)
			}
		}
		log := b.read(table + store.LogSuffix)
		same(t, log, whole[:len(log)]...)
	}
}
