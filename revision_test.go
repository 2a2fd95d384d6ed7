package millrace_test

import (
	"context"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/pipeline"
)

// steadySink is a flakySink that never crashes.
type steadySink struct{ flakySink }

func (s *steadySink) Checkpoint(_ context.Context, checkpoint []byte) error {
	s.saved = checkpoint
	return nil
}

func TestAJobOfTheFirstReleaseStopsOnlyIfItsResultsChanged(t *testing.T) {
	table, err := catalog.Aliases(nil).ParseSchema("k BIGINT PRIMARY KEY, a BIGINT, b BIGINT")
	if err != nil {
		t.Fatal(err)
	}
	source, sink := &partialLog{feed: feed{table: table, rng: rand.New(rand.NewPCG(0, 0))}}, &steadySink{}
	changes, _ := randomChanges(source.rng)
	source.changes = upserts(changes)
	plugin := sink.named("Steady")
	plugin.Plan = func(context.Context, *pipeline.Setup, []changelog.Stream) (pipeline.Sink, error) { return sink, nil }
	r := newRunner(t, millrace.Options{Sinks: []pipeline.SinkPlugin{plugin}, Sources: []pipeline.SourcePlugin{
		{Name: "Feed", Open: func(context.Context, *pipeline.Setup) (pipeline.Source, error) { return source, nil }}}})
	for item, stops := range map[string]bool{"a::decimal(20,2) * 3": false, "a::decimal(20,2) * 1.0005": true} {
		sink.saved, source.next = nil, 0
		job := &pipeline.Job{Name: item, Sources: []pipeline.Plugin{{Name: "Feed"}}, Sinks: []pipeline.Plugin{{Name: "Steady"}},
			Transforms: []pipeline.Plugin{{Name: "Sql", Options: abi.Map{}.With("query", "select k, "+item+" as total")}}}
		for range 2 {
			if _, err := r.Run(t.Context(), job); err != nil {
				t.Fatal(err)
			}
		}
		// The first release saved no meaning.
		sink.saved = regexp.MustCompile(`"meaning":"\w+",`).ReplaceAll(sink.saved, nil)
		_, err := r.Run(t.Context(), job)
		if !stops && err != nil {
			t.Errorf("%s: %v", item, err)
		}
		if stops && (err == nil || !strings.Contains(err.Error(), item) || !strings.Contains(err.Error(), "--rebuild")) {
			t.Errorf("%s: got %v, want an error with the expression and the next step", item, err)
		}
	}
}
