package runner

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/localfile"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/pipeline"
)

// checkFileSinks finds the faults of a job's file sinks that do not depend on
// their columns. Planning would find them too, but only once a row has come.
func checkFileSinks(ctx context.Context, job *pipeline.Job) error {
	for _, sink := range job.Sinks {
		if !strings.EqualFold(sink.Name, localfile.Sink.Name) || strings.Contains(sink.Options.String("path"), "${") {
			continue
		}
		if err := checkFileSink(ctx, job, sink.Options); err != nil {
			return fault.At(job.Path, sink.Line, fmt.Errorf("sink %s: %w", localfile.Sink.Name, err))
		}
	}
	return nil
}

// checkFileSink plans the sink for a table that has every column that its options name.
func checkFileSink(ctx context.Context, job *pipeline.Job, given abi.Map) (err error) {
	setup := &pipeline.Setup{Dir: filepath.Dir(job.Path), SeaTunnel: job.SeaTunnel, Stdout: io.Discard, Warn: func(error) {}}
	if setup.Options, err = setup.Check(localfile.Sink.Options, given.Without("parallelism")); err != nil {
		return err
	}
	t := &catalog.Table{ID: catalog.DefaultID("stdin")}
	names := slices.Concat(setup.Options.List("sink_columns"), setup.Options.List("partition_by"), []string{"other"})
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		t.Columns = append(t.Columns, catalog.Column{Name: name, Type: catalog.TypeOf(catalog.String)})
	}
	sink, err := localfile.Sink.Plan(ctx, setup, []changelog.Stream{{Table: t, Mode: abi.Append}})
	if err != nil {
		return err
	}
	return sink.Close()
}
