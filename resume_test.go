package millrace_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
)

// partialLog is a resumable source whose updates lack their old row, and whose deletes have only a key.
type partialLog struct {
	feed
	next int
}

func (l *partialLog) Streams() []changelog.Stream {
	return []changelog.Stream{{Table: l.table, Mode: abi.Retract, Partial: true}}
}
func (l *partialLog) Traits() pipeline.Traits                 { return pipeline.Traits{Resumable: true} }
func (l *partialLog) Committed(context.Context, []byte) error { return nil }

func (l *partialLog) Resume(_ context.Context, from, _ []byte) (bool, error) {
	l.next, _ = strconv.Atoi(string(from))
	return true, nil
}

func (l *partialLog) Read(_ context.Context, emit func(pipeline.Chunk) error) error {
	for start := l.next; start < len(l.changes); {
		end := min(start+1+l.rng.IntN(6), len(l.changes))
		part := changelog.Part{Batch: changelog.NewBatch(l.table, 0), Unsent: map[int][]int{}}
		for i, c := range l.changes[start:end] {
			values := []any{c.k, c.a, c.b}
			if c.kind == abi.Delete {
				values, part.Unsent[i] = []any{c.k, nil, nil}, []int{1, 2}
			}
			if err := part.Batch.AppendRow(c.kind, values...); err != nil {
				return err
			}
		}
		time.Sleep(time.Duration(l.rng.IntN(600)) * time.Microsecond) // lets commits fall anywhere
		if err := emit(pipeline.Chunk{Decode: func() ([]changelog.Part, error) { return []changelog.Part{part}, nil },
			Position: func() []byte { return fmt.Append(nil, end) }}); err != nil {
			return err
		}
		start = end
	}
	return nil
}

var errCrash = errors.New("crash")

// flakySink commits rows with their position, when it does not crash just before or after.
type flakySink struct {
	collector
	rng       *rand.Rand
	committed []*changelog.Batch
	saved     []byte
}

func (f *flakySink) Checkpoint(_ context.Context, checkpoint []byte) error {
	if f.rng.IntN(6) == 0 {
		return errCrash
	}
	f.committed, f.batches, f.saved = append(f.committed, f.batches...), nil, checkpoint
	if f.rng.IntN(6) == 0 {
		return errCrash
	}
	return nil
}

func (f *flakySink) named(name string) pipeline.SinkPlugin {
	return pipeline.SinkPlugin{Name: name,
		Saved: func(context.Context, *pipeline.Setup) ([]byte, error) { return f.saved, nil },
		Plan: func(context.Context, *pipeline.Setup, []changelog.Stream) (pipeline.Sink, error) {
			f.batches = nil
			return f, nil
		}}
}

func upserts(changes []change) (out []change) {
	for i, c := range changes {
		if c.kind == abi.UpdateBefore && c.k != changes[i+1].k {
			c.kind = abi.Delete
		}
		if c.kind != abi.UpdateBefore {
			out = append(out, c)
		}
	}
	return out
}

func TestCrashesLoseAndRepeatNothing(t *testing.T) {
	module := testenv.Guest(t, "internal/testenv/guest")
	table, err := catalog.Aliases(nil).ParseSchema("k BIGINT PRIMARY KEY, a BIGINT, b BIGINT")
	if err != nil {
		t.Fatal(err)
	}
	source, a, b := &partialLog{feed: feed{table: table, rng: rand.New(rand.NewPCG(0, 0))}}, &flakySink{}, &flakySink{}
	r := newRunner(t, millrace.Options{Sinks: []pipeline.SinkPlugin{a.named("A"), b.named("B")}, Sources: []pipeline.SourcePlugin{
		{Name: "Feed", Open: func(context.Context, *pipeline.Setup) (pipeline.Source, error) { return source, nil }}}})
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 2))
		changes, final := randomChanges(rng)
		source.changes, *a, *b = upserts(changes), flakySink{rng: rng}, flakySink{rng: rng}
		job, want := lawJob(module, final, [][]link{{{"filter", 3}, {"explode", 3}}})
		job.Name, job.CheckpointInterval = fmt.Sprint("seed ", seed), time.Millisecond
		job.Sinks = []pipeline.Plugin{{Name: "A"}, {Name: "B"}}
		for _, err := r.Run(t.Context(), job); err != nil; _, err = r.Run(t.Context(), job) {
			if !errors.Is(err, errCrash) {
				t.Fatal(err)
			}
		}
		first, second := (&collector{batches: a.committed}).changes(t), (&collector{batches: b.committed}).changes(t)
		if got, err := replay(first, true); err != nil || !maps.Equal(got, want) || !slices.Equal(first, second) {
			t.Fatalf("seed %d: %v\n got %v\nwant %v\nA %v\nB %v", seed, err, got, want, first, second)
		}
		job.Transforms[0].Options = job.Transforms[0].Options.With("n", 4)
		if _, err := r.Run(t.Context(), job); err == nil || !strings.Contains(err.Error(), "--rebuild") {
			t.Fatalf("resuming with other options: %v", err)
		}
	}
}

// A transform that reads the clock is retracted from its kept results.
func TestClockResultsAreRetractedAsEmitted(t *testing.T) {
	module := testenv.Guest(t, "internal/testenv/guest")
	table, err := catalog.Aliases(nil).ParseSchema("k BIGINT PRIMARY KEY, a BIGINT, b BIGINT")
	if err != nil {
		t.Fatal(err)
	}
	source, sink := &feed{table: table, rng: rand.New(rand.NewPCG(0, 0))}, &collector{}
	var final map[int64]row
	source.changes, final = randomChanges(source.rng)
	r := newRunner(t, millrace.Options{Allow: []string{abi.Clock}, Sinks: []pipeline.SinkPlugin{sink.plugin()}, Sources: []pipeline.SourcePlugin{
		{Name: "Feed", Open: func(context.Context, *pipeline.Setup) (pipeline.Source, error) { return source, nil }}}})
	job := &pipeline.Job{Sources: []pipeline.Plugin{{Name: "Feed"}}, Sinks: []pipeline.Plugin{{Name: "Collect"}},
		Transforms: []pipeline.Plugin{link{"clock", 1}.plugin(module), {Name: "Filter", Options: abi.Map{}.With("fields", "k, a, now")}}}
	if _, err := r.Run(t.Context(), job); err != nil {
		t.Fatal(err)
	}
	if got, err := replay(sink.changes(t), true); err != nil || len(got) != len(final) {
		t.Errorf("%d rows, %v; want %d", len(got), err, len(final))
	}
	table.PrimaryKey = catalog.Key{}
	if _, err := r.Plan(t.Context(), job); err == nil || !strings.Contains(err.Error(), "no key") {
		t.Errorf("with no key: %v", err)
	}
}
