package millrace_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/metrics"
	"github.com/millrace-project/millrace/pipeline"
)

// droppingLog loses its connection once, after its last chunk.
type droppingLog struct {
	partialLog
	dropped bool
}

func (d *droppingLog) Read(ctx context.Context, emit func(pipeline.Chunk) error) error {
	if err := d.partialLog.Read(ctx, emit); err != nil || d.dropped {
		return err
	}
	d.dropped = true
	return fmt.Errorf("connection reset: %w", pipeline.ErrTransient)
}

func (d *droppingLog) Traits() pipeline.Traits { return pipeline.Traits{Resumable: true, Log: true} }

func TestReconnectShowsInTheMetrics(t *testing.T) {
	table, err := catalog.Aliases(nil).ParseSchema("k BIGINT PRIMARY KEY, a BIGINT, b BIGINT")
	if err != nil {
		t.Fatal(err)
	}
	source, sink, jobs := &droppingLog{}, &collector{}, &metrics.Jobs{}
	source.feed = feed{table: table, rng: rand.New(rand.NewPCG(0, 0)), changes: []change{{row: row{1, 2, 3}}}}
	r := newRunner(t, millrace.Options{Progress: jobs.Observe, Sinks: []pipeline.SinkPlugin{sink.plugin()}, Sources: []pipeline.SourcePlugin{
		{Name: "Feed", Open: func(context.Context, *pipeline.Setup) (pipeline.Source, error) { return source, nil }}}})
	summary, err := r.Run(t.Context(), &pipeline.Job{Name: "j", Sources: []pipeline.Plugin{{Name: "Feed"}},
		Transforms: []pipeline.Plugin{link{op: "Copy"}.plugin("")}, Sinks: []pipeline.Plugin{{Name: "Collect"}}})
	if err != nil || summary.Reconnects != 1 {
		t.Fatalf("%+v, %v", summary, err)
	}
	page := httptest.NewRecorder()
	jobs.Handler().ServeHTTP(page, httptest.NewRequest("GET", "/metrics", nil))
	for _, want := range []string{`millrace_reconnects_total{job_name="j"} 1`, `millrace_guest_seconds_total{job_name="j",role="transform",stage="Copy"}`,
		fmt.Sprint(`millrace_rows_read_total{job_name="j"} `, summary.RowsRead), "millrace_lag_seconds", "millrace_row_errors_total"} {
		if !strings.Contains(page.Body.String(), want) {
			t.Errorf("no %s in\n%s", want, page.Body)
		}
	}
}
