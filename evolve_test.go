package millrace_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/pipeline"
)

// liveLog is an endless source that runs a function.
type liveLog struct {
	table *catalog.Table
	read  func(emit func(pipeline.Chunk) error)
}

func (l liveLog) Streams() []changelog.Stream {
	return []changelog.Stream{{Table: l.table, Mode: abi.Append}}
}
func (liveLog) Close() error                                         { return nil }
func (liveLog) Committed(context.Context, []byte) error              { return nil }
func (liveLog) Resume(context.Context, []byte, []byte) (bool, error) { return false, nil }

func (liveLog) Traits() pipeline.Traits {
	return pipeline.Traits{Resumable: true, Log: true, Endless: true, Evolves: true}
}

func (l liveLog) Read(ctx context.Context, emit func(pipeline.Chunk) error) error {
	l.read(emit)
	<-ctx.Done()
	return nil
}

func (l liveLog) named(name string) pipeline.SourcePlugin {
	return pipeline.SourcePlugin{Name: name, Open: func(context.Context, *pipeline.Setup) (pipeline.Source, error) { return l, nil }}
}

// nullRow is a chunk of one row. The job may commit after it if it has a position.
func nullRow(table *catalog.Table, position string) pipeline.Chunk {
	c := pipeline.Chunk{Decode: func() ([]changelog.Part, error) {
		b := changelog.NewBatch(table, 1)
		return []changelog.Part{{Batch: b, Table: table}}, b.AppendRow(abi.Insert, make([]any, len(table.Columns))...)
	}}
	if position != "" {
		c.Position = func() []byte { return []byte(position) }
	}
	return c
}

// journal notes the calls that a sink gets.
type journal struct {
	collector
	calls []string
}

func (j *journal) note(call string) error                             { j.calls = append(j.calls, call); return nil }
func (j *journal) Commit(context.Context) error                       { return j.note("commit") }
func (j *journal) Evolve(context.Context, int, catalog.Diff) error    { return j.note("evolve") }
func (j *journal) Write(context.Context, int, *changelog.Batch) error { return j.note("write") }

func TestASchemaChangeDoesNotCommitHalfOfAnotherSourcesTransaction(t *testing.T) {
	table := func(name, schema string) *catalog.Table {
		table, err := catalog.Aliases(nil).ParseSchema(schema)
		if err != nil {
			t.Fatal(err)
		}
		table.ID = catalog.DefaultID(name)
		return table
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	send := func(emit func(pipeline.Chunk) error, c pipeline.Chunk) {
		if err := emit(c); err != nil {
			t.Error(err)
		}
	}
	steady, wider := table("steady", "a INT"), table("changing", "a INT, b INT")
	begun, changed := make(chan struct{}), make(chan struct{})
	sink := &journal{}
	r := newRunner(t, millrace.Options{
		Sources: []pipeline.SourcePlugin{
			liveLog{steady, func(emit func(pipeline.Chunk) error) {
				send(emit, nullRow(steady, ""))
				close(begun)
				<-changed
				send(emit, nullRow(steady, "2"))
				stop()
			}}.named("Steady"),
			liveLog{table("changing", "a INT"), func(emit func(pipeline.Chunk) error) {
				<-begun
				send(emit, nullRow(wider, "1"))
				close(changed)
			}}.named("Changing")},
		Sinks: []pipeline.SinkPlugin{
			{Name: "Journal", Plan: func(context.Context, *pipeline.Setup, []changelog.Stream) (pipeline.Sink, error) { return sink, nil }},
			{Name: "Other", Plan: func(context.Context, *pipeline.Setup, []changelog.Stream) (pipeline.Sink, error) {
				return &journal{}, nil
			}}}})
	_, err := r.Run(ctx, &pipeline.Job{Name: "j", CheckpointInterval: time.Hour,
		Sources: []pipeline.Plugin{{Name: "Steady", Output: "steady"}, {Name: "Changing", Output: "changing"}},
		Sinks:   []pipeline.Plugin{{Name: "Journal", Inputs: []string{"steady"}}, {Name: "Other", Inputs: []string{"changing"}}}})
	if got := strings.Join(sink.calls, " "); err != nil || got != "write write commit" {
		t.Errorf("%s, %v; want both rows in one commit", got, err)
	}
}
