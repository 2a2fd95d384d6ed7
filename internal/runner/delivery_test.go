package runner

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/pipeline"
)

func fileJob(t *testing.T, content string, sinks ...string) *pipeline.Job {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in.csv")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	options := abi.Map{}.With("path", path).With("schema", "k BIGINT")
	job := &pipeline.Job{Name: path, Sources: []pipeline.Plugin{{Name: "LocalFile", Options: options}}}
	for _, name := range sinks {
		job.Sinks = append(job.Sinks, pipeline.Plugin{Name: name})
	}
	return job
}

func newRunner(t *testing.T, o Options) *Runner {
	t.Helper()
	o.Home = t.TempDir()
	r, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

var errCrash = errors.New("crash")

// countingSink commits a count of its rows with the position. around is called before and after that, and may fail.
type countingSink struct {
	around        func() error
	written, rows int
	saved         []byte
}

func (*countingSink) Open(context.Context) error   { return nil }
func (*countingSink) Flush(context.Context) error  { return nil }
func (*countingSink) Commit(context.Context) error { return errors.New("a commit with no position") }
func (c *countingSink) Close() error               { c.written = 0; return nil }

func (c *countingSink) Write(_ context.Context, _ int, b *changelog.Batch) error {
	c.written += b.Len
	return nil
}

func (c *countingSink) Checkpoint(_ context.Context, checkpoint []byte) error {
	if err := c.around(); err != nil {
		return err
	}
	c.rows, c.written, c.saved = c.rows+c.written, 0, checkpoint
	return c.around()
}

func (c *countingSink) named(name string) pipeline.SinkPlugin {
	return pipeline.SinkPlugin{Name: name,
		Saved: func(context.Context, *pipeline.Setup) ([]byte, error) { return c.saved, nil },
		Plan:  func(context.Context, *pipeline.Setup, []changelog.Stream) (pipeline.Sink, error) { return c, nil }}
}

func TestLagRisesWhileASinkIsBlocked(t *testing.T) {
	waiting, proceed := make(chan struct{}, 100), make(chan struct{})
	sink := &countingSink{around: func() error {
		waiting <- struct{}{}
		<-proceed
		return nil
	}}
	lags := make(chan func() time.Duration, 100)
	r := newRunner(t, Options{Progress: func(p pipeline.Progress) { lags <- p.Lag }, Sinks: []pipeline.SinkPlugin{sink.named("A")}})
	job, done := fileJob(t, "k\n1\n", "A"), make(chan error)
	go func() {
		_, err := r.Run(t.Context(), job)
		done <- err
	}()
	select {
	case <-waiting:
	case err := <-done:
		t.Fatal(err)
	}
	lag := <-lags
	const wait = 50 * time.Millisecond
	before := lag()
	time.Sleep(wait)
	if after := lag(); after < before+wait {
		t.Errorf("the lag went from %s to %s", before, after)
	}
	close(proceed)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	time.Sleep(time.Second) // the last commit's delay is shown for that long
	if lag() != 0 {
		t.Errorf("the lag is %s with nothing left to write", lag())
	}
}

func TestReplayThatCrashesRepeatsNothing(t *testing.T) {
	a, b := &countingSink{}, &countingSink{}
	r := newRunner(t, Options{Sinks: []pipeline.SinkPlugin{a.named("A"), b.named("B")}})
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 3))
		crash := func() error {
			if rng.IntN(4) == 0 {
				return errCrash
			}
			return nil
		}
		*a, *b = countingSink{around: crash}, countingSink{around: crash}
		job := fileJob(t, "k\n1\nmended\nbad\n", "A", "B")
		job.Errors.DeadLetter = filepath.Join(t.TempDir(), "dead.jsonl")
		for _, err := r.Run(t.Context(), job); err != nil; _, err = r.Run(t.Context(), job) {
			if !errors.Is(err, errCrash) {
				t.Fatal(err)
			}
		}
		letters, err := os.ReadFile(job.Errors.DeadLetter)
		mended := strings.Replace(string(letters), `"row":"mended"`, `"row":{"k":2}`, 1)
		if err := errors.Join(err, os.WriteFile(job.Errors.DeadLetter, []byte(mended), 0o600)); err != nil {
			t.Fatal(err)
		}
		for err = errCrash; errors.Is(err, errCrash); {
			plan, planErr := r.Plan(t.Context(), job)
			if planErr != nil {
				t.Fatal(planErr)
			}
			_, err = plan.Replay(t.Context())
			err = errors.Join(err, plan.Close())
		}
		left, _ := os.ReadFile(job.Errors.DeadLetter)
		files, _ := os.ReadDir(filepath.Dir(job.Errors.DeadLetter))
		if err != nil || strings.Count(string(left), "\n") != 1 || len(files) != 1 {
			t.Fatalf("seed %d: %v, %d files, and these letters: %s", seed, err, len(files), left)
		}
		if a.rows != 2 || b.rows != 2 {
			t.Fatalf("seed %d: the sinks have %d and %d rows, want 2", seed, a.rows, b.rows)
		}
	}
}
