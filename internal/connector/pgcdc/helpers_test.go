package pgcdc_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/internal/testenv"
)

// patience only ends a test that has already failed.
const patience = 60 * time.Second

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "millrace-pgcdc-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", binDir, testenv.Root("cmd", "millrace")).CombinedOutput()
})

// db is a database, reached anew for each statement, since its server may restart.
type db struct {
	t   *testing.T
	url string
}

func (d db) try(sql string) (lines []string, err error) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, d.url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	for i := 0; err == nil && i < len(results[len(results)-1].Rows); i++ {
		lines = append(lines, string(results[len(results)-1].Rows[i][0]))
	}
	return lines, err
}

// exec runs statements, each argument as a transaction, and returns the first column of the last.
func (d db) exec(transactions ...string) string {
	d.t.Helper()
	var lines []string
	for _, sql := range transactions {
		var err error
		if lines, err = d.try(sql); err != nil {
			d.t.Fatalf("%s: %v", sql, err)
		}
	}
	return strings.Join(lines, "\n")
}

func (d db) rows(query string) ([]string, error) {
	lines, err := d.try("SELECT row_to_json(q) FROM (" + query + ") q")
	return canonical(lines), err
}

// canonical sorts rows of JSON, and spells each in one way.
func canonical(lines []string) []string {
	for i, line := range lines {
		var row any
		if json.Unmarshal([]byte(line), &row) == nil {
			spelled, _ := json.Marshal(row)
			lines[i] = string(spelled)
		}
	}
	slices.Sort(lines)
	return lines
}

// rig is a job from one database to another.
type rig struct {
	t              *testing.T
	dir            string
	source, target db
}

func newRig(t *testing.T, setup ...string) *rig {
	t.Helper()
	t.Parallel()
	return rigOn(t, testenv.Postgres(t), setup...)
}

func rigOn(t *testing.T, source string, setup ...string) *rig {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	if out, err := build(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	r := &rig{t: t, dir: t.TempDir(), source: db{t, source}, target: db{t, testenv.Postgres(t)}}
	r.source.exec(setup...)
	return r
}

const (
	batch  = "env: {job.mode: BATCH}\n"
	toJdbc = "sink: [{Jdbc: {url: '${TARGET}', allow_destructive_changes: true}}]\n"
)

// job writes the job's file, from the source's options and the other blocks.
func (r *rig) job(options string, blocks ...string) {
	r.write("job.yaml", "source: [{Postgres-CDC: {url: '${SOURCE}', "+options+"}}]\n"+strings.Join(blocks, ""))
}

func (r *rig) write(name, text string) {
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) env() []string {
	return append(os.Environ(), "SOURCE="+r.source.url, "TARGET="+r.target.url,
		"MILLRACE_HOME="+filepath.Join(r.dir, "home"), "MILLRACE_CACHE="+testenv.Cache(), "MILLRACE_CALL_TIMEOUT=30s")
}

// process is a run of the binary.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	done           chan struct{}
	err            error
}

func (r *rig) start(args ...string) *process {
	p := &process{t: r.t, cmd: exec.Command(filepath.Join(binDir, "millrace"), args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = r.dir, r.env(), &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	go func() {
		p.err = p.cmd.Wait()
		close(p.done)
	}()
	r.t.Cleanup(p.kill)
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.done
}

func (p *process) wait() {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.kill()
		p.t.Fatalf("%v did not end:\n%s", p.cmd.Args[1:], &p.stderr)
	}
}

func (p *process) succeeds() *process {
	p.t.Helper()
	if p.wait(); p.err != nil {
		p.t.Fatalf("%v: %v\n%s", p.cmd.Args[1:], p.err, &p.stderr)
	}
	return p
}

func (p *process) says(wants ...string) {
	p.t.Helper()
	for _, want := range wants {
		if !strings.Contains(p.stderr.String(), want) {
			p.t.Fatalf("%v did not say %q:\n%s", p.cmd.Args[1:], want, &p.stderr)
		}
	}
}

func (p *process) fails(wants ...string) {
	p.t.Helper()
	if p.wait(); p.err == nil {
		p.t.Fatalf("%v succeeded:\n%s", p.cmd.Args[1:], &p.stderr)
	}
	p.says(wants...)
}

// stop requires that SIGTERM is a success.
func (p *process) stop() *process {
	p.t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // if it has ended, succeeds tells how
	return p.succeeds()
}

// until waits for check to pass while the process runs.
func (p *process) until(check func() error) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; {
		err := check()
		if err == nil {
			return
		}
		select {
		case <-p.done:
		case <-time.After(100 * time.Millisecond):
			if time.Now().Before(deadline) {
				continue
			}
		}
		p.kill()
		p.t.Fatalf("%v\nthe job (%v):\n%s", err, p.err, &p.stderr)
	}
}

func (r *rig) run(flags ...string) *process {
	return r.start(append(append([]string{"run"}, flags...), "job.yaml")...)
}

func (d db) holds(condition string) func() error {
	return func() error {
		lines, err := d.try("SELECT " + condition)
		if err == nil && !slices.Equal(lines, []string{"t"}) {
			err = fmt.Errorf("not true: %s", condition)
		}
		return err
	}
}

// equals checks that some rows are those of a query on the source.
func (r *rig) equals(query string, rows func() ([]string, error)) func() error {
	return func() error {
		want, err := r.source.rows(query)
		if err != nil {
			return err
		}
		got, err := rows()
		if err != nil || slices.Equal(got, want) {
			return err
		}
		i := 0
		for i < min(len(got), len(want)) && got[i] == want[i] {
			i++
		}
		return fmt.Errorf("%d rows, want %d; the first to differ is\n%.300s\nwant\n%.300s", len(got), len(want), append(got, "")[i], append(want, "")[i])
	}
}

func (r *rig) inTarget(table string) func() ([]string, error) {
	return func() ([]string, error) { return r.target.rows("TABLE " + table) }
}

func (r *rig) inStore(table string) func() ([]string, error) {
	return func() ([]string, error) {
		r.write("read.yaml", "source: [{Table: {table: "+table+"}}]\nsink: [{LocalFile: {path: '-', file_format_type: json}}]\n")
		p := r.start("run", "read.yaml")
		if p.wait(); p.err != nil {
			return nil, fmt.Errorf("%w: %s", p.err, &p.stderr)
		}
		return canonical(strings.FieldsFunc(p.stdout.String(), func(c rune) bool { return c == '\n' })), nil
	}
}

func (r *rig) copied(table string) func() error { return r.equals("TABLE "+table, r.inTarget(table)) }

// catchUp runs a batch job, and requires the tables to be equal then.
func (r *rig) catchUp(tables ...string) *process {
	r.t.Helper()
	p := r.run().succeeds()
	for _, table := range tables {
		if err := r.copied(table)(); err != nil {
			r.t.Fatalf("%s: %v", table, err)
		}
	}
	return p
}

const (
	ownSlots   = " FROM pg_replication_slots WHERE database = current_database()"
	leftBehind = "SELECT (SELECT count(*)" + ownSlots + ") + count(*) FROM pg_publication"
)

// identities runs a test for each replica identity.
func identities(t *testing.T, test func(t *testing.T, identity string)) {
	t.Parallel()
	for _, identity := range []string{"DEFAULT", "FULL"} {
		t.Run(identity, func(t *testing.T) { test(t, identity) })
	}
}
