package supervisor_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/supervisor"
	"github.com/millrace-project/millrace/internal/testenv"
)

type rig struct {
	*supervisor.Supervisor
	t       *testing.T
	dir     string
	runner  *runner.Runner
	modules registry.Registry
	version func(string) []byte
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), version: testenv.Versions(t)}
	r.modules.Home = &store.Home{Dir: filepath.Join(r.dir, "home")}
	var err error
	r.runner, err = runner.New(runner.Options{Home: r.modules.Home.Dir, CacheDir: testenv.Cache(), BatchRows: 7, CallTimeout: time.Minute})
	r.ok(err)
	r.open()
	t.Cleanup(func() { r.ok(errors.Join(r.Close(), r.runner.Close(), r.modules.Home.Close())) })
	return r
}

func (r *rig) ok(err error) {
	if r.t.Helper(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) refused(err, kind error, words string) {
	if r.t.Helper(); !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		r.t.Fatalf("got %v, want %v with %q", err, kind, words)
	}
}

func (r *rig) open() {
	var err error
	r.Supervisor, err = supervisor.Open(r.t.Context(), r.runner, r.modules.Home)
	r.ok(err)
}

func (r *rig) restart() {
	r.ok(r.Close())
	r.open()
}

func (r *rig) upload(letter string) {
	_, _, err := r.modules.Add(r.t.Context(), r.runner.Config(), "tag", r.version(letter))
	r.ok(err)
}

func (r *rig) sql(script string) string {
	r.t.Helper()
	var out bytes.Buffer
	other, err := runner.New(runner.Options{Home: r.modules.Home.Dir, Stdout: &out})
	r.ok(err)
	r.ok(errors.Join(other.SQL(r.t.Context(), script, runner.SQLOptions{}), other.Close()))
	return out.String()
}

func (r *rig) submit(text string) error {
	_, err := r.Submit(r.t.Context(), supervisor.Submission{Name: "j", Text: text, Dir: r.dir}, false)
	return err
}

func (r *rig) swap(want supervisor.SwapKind) {
	r.t.Helper()
	kind, _, err := r.Swap(r.t.Context(), "j", supervisor.SwapOptions{})
	if r.ok(err); kind != want {
		r.t.Fatalf("the swap was %s, want %s", kind, want)
	}
}

func (r *rig) status() supervisor.Status {
	s, err := r.Get(r.t.Context(), "j")
	r.ok(err)
	return s
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if s := r.status(); s.State == supervisor.Failed || time.Now().After(deadline) {
			r.t.Fatalf("waiting for %s: %+v", what, s)
		}
	}
}

func (r *rig) awaitRows(where string, n int) {
	r.t.Helper()
	r.await(where, func() bool {
		return strings.Contains(r.sql("SHOW TABLES"), `"dst"`) && strings.Count(r.sql("SELECT k FROM dst WHERE "+where), "\n") >= n
	})
}

// The log of src is an append stream, and dst has no key that could hide a repeat.
const appendJob = `
env: {job.mode: STREAMING, dead_letter: dead.jsonl, checkpoint.interval: 20}
source: [{Table: {table: src$changelog}}]
transform: [tag, {Filter: {include_fields: [k, v]}}]
sink: [{Table: {table: dst}}]`

func (r *rig) insert(from, to int) {
	var values []string
	for k := from; k <= to; k++ {
		values = append(values, fmt.Sprintf("(%d)", k))
	}
	r.sql("INSERT INTO src VALUES " + strings.Join(values, ","))
}

// letters checks that dst has 1 to n once each, and returns the runs of its versions.
func (r *rig) letters(n int) string {
	r.t.Helper()
	var letters []string
	for line := range strings.Lines(r.sql("SELECT k, v FROM dst ORDER BY k")) {
		var row struct {
			K int
			V string
		}
		r.ok(json.Unmarshal([]byte(line), &row))
		if letters = append(letters, row.V); row.K != len(letters) {
			r.t.Fatalf("row %d has k = %d", len(letters), row.K)
		}
	}
	if len(letters) != n {
		r.t.Fatalf("%d rows, want %d", len(letters), n)
	}
	return strings.Join(slices.Compact(letters), "")
}

func TestSwapRollbackAndRestartUnderLoad(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.upload("A")
	r.sql("CREATE TABLE src (k BIGINT)")
	r.ok(r.submit(appendJob))
	stop, total := make(chan struct{}), make(chan int, 1)
	go func() {
		for n := 0; ; n += 50 {
			select {
			case <-stop:
				total <- n
				return
			case <-time.After(20 * time.Millisecond):
				r.insert(n+1, n+50)
			}
		}
	}()
	r.awaitRows("v = 'A'", 1)
	r.refused(r.submit(appendJob), supervisor.ErrConflict, "is running")
	r.swap(supervisor.Unchanged)

	r.upload("B")
	r.restart()
	if pin := r.status().Modules[0]; pin.Version != 1 || pin.Current != 2 {
		t.Fatalf("after a restart: %+v", pin)
	}
	r.await("the start", func() bool { return r.status().RowsPerSecond > 0 })
	r.swap(supervisor.Hot)
	r.awaitRows("v = 'B'", 1)

	r.upload("W")
	_, _, err := r.Swap(t.Context(), "j", supervisor.SwapOptions{})
	r.refused(err, supervisor.ErrRefused, "transform Filter")
	r.awaitRows("v = 'B'", strings.Count(r.sql("SELECT k FROM dst WHERE v = 'B'"), "\n")+200)
	r.refused(r.modules.Remove(t.Context(), "tag@2"), registry.ErrConflict, "the job j")

	before := strings.Count(r.sql("SELECT k FROM dst WHERE v = 'A'"), "\n")
	_, err = r.modules.Rollback(t.Context(), "tag", 1)
	r.ok(err)
	r.swap(supervisor.Hot)
	r.ok(r.modules.Remove(t.Context(), "tag@2"))
	r.restart()
	r.awaitRows("v = 'A'", before+1)
	close(stop)
	n := <-total
	if r.awaitRows("true", n); r.letters(n) != "ABA" {
		t.Fatal(r.letters(n))
	}

	_, err = r.Stop(t.Context(), "j")
	r.ok(err)
	if r.restart(); r.status().State != supervisor.Stopped {
		t.Fatal(r.status())
	}
	r.ok(r.Remove(t.Context(), "j", true))
	r.ok(r.modules.Remove(t.Context(), "tag"))
}

func TestASwapThatTheSinkCannotTakeLeavesTheOldVersion(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.upload("A")
	r.sql("CREATE TABLE src (k BIGINT); CREATE TABLE dst (k BIGINT, v STRING)")
	r.ok(r.submit(strings.Replace(appendJob, "include_fields: [k, v]", "exclude_fields: [_change_type, _log_offset, _commit_timestamp]", 1)))
	r.upload("W")
	_, _, err := r.Swap(t.Context(), "j", supervisor.SwapOptions{})
	r.refused(err, supervisor.ErrRefused, "other columns")
	r.insert(1, 20)
	if r.awaitRows("true", 20); r.letters(20) != "A" {
		t.Fatal(r.letters(20))
	}
}

func TestASwapOnUpdatesIsARebuild(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.upload("A")
	r.sql("CREATE TABLE src (k BIGINT, PRIMARY KEY (k))")
	r.insert(1, 30)
	r.ok(r.submit(strings.Replace(appendJob, "$changelog", "", 1)))
	r.awaitRows("v = 'A'", 30)
	r.upload("B")
	r.swap(supervisor.Rebuilt)
	r.awaitRows("v = 'B'", 30)
	r.await("the rebuild's end", func() bool { return !r.status().Rebuilding })
	r.restart()
	r.insert(31, 31)
	if r.awaitRows("true", 31); r.letters(31) != "B" || !r.status().Summary.Resumed {
		t.Fatal(r.letters(31), r.status().Summary)
	}
}

func TestDeadLettersAreReplayedAfterAFix(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.upload("F")
	r.sql("CREATE TABLE src (k BIGINT)")
	r.insert(1, 21)
	r.ok(r.submit(appendJob))
	r.awaitRows("true", 19)
	dead := func() (n int) {
		r.ok(r.DeadLetters("j", func(l json.RawMessage) bool { n += bytes.Count(l, []byte("k is round")); return true }))
		return n
	}
	logs, err := r.Logs("j", 1)
	if r.ok(err); dead() != 2 || len(logs) != 1 || logs[0].Stage != "tag" || !strings.HasPrefix(logs[0].Text, "failing on") {
		t.Fatal(dead(), logs)
	}
	r.upload("B")
	r.swap(supervisor.Hot)
	summary, err := r.Replay(t.Context(), "j")
	if r.ok(err); summary.RowsWritten != 2 || dead() != 0 {
		t.Fatal(summary, dead())
	}
	r.insert(22, 22)
	if r.awaitRows("true", 22); r.letters(22) != "FBFBFB" {
		t.Fatal(r.letters(22))
	}
}

func TestSecretsNeverReachTheStore(t *testing.T) {
	const secret = "hunter2-xyzzy"
	t.Setenv("JOB_SECRET", secret)
	r := newRig(t)
	r.upload("A")
	const fake = "source: [{FakeSource: {row.num: 1, schema: {fields: {k: bigint, password: string}}}}]\n"
	for _, text := range []string{
		"transform: [{tag: {token: '%s'}}]\nsink: [Console]",
		"transform: [{Wasm: {module: tag, options: {token: '%s'}}}]\nsink: [Console]",
		"sink: [{Jdbc: {url: 'jdbc:sqlite:out.db', table: t, password: '%s'}}]",
	} {
		r.refused(r.submit(fake+fmt.Sprintf(text, secret)), supervisor.ErrRefused, "never stores")
		text = fake + fmt.Sprintf(text, "${JOB_SECRET}")
		_, err := r.Submit(t.Context(), supervisor.Submission{Text: text, Dir: r.dir, Variables: map[string]string{"JOB_SECRET": secret}}, false)
		r.refused(err, supervisor.ErrRefused, "never stores")
		r.ok(r.submit(text))
		r.await("the end", func() bool { return r.status().State == supervisor.Finished })
	}
	r.ok(filepath.WalkDir(r.modules.Home.Dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s has the secret", path)
		}
		return err
	}))
}

func TestOneServerToAHome(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	if _, err := supervisor.Open(t.Context(), r.runner, r.modules.Home); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Fatal(err)
	}
}
