package statement

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/pipeline"
)

func (s *Session) show(ctx context.Context, schema string, rows [][]any) error {
	return Show(ctx, s.Config, s.Output, schema, rows)
}

// Show writes rows, whose columns are given as a schema's text, to a sink.
func Show(ctx context.Context, config executor.Config, sink pipeline.Plugin, schema string, rows [][]any) error {
	table, err := catalog.Aliases(nil).ParseSchema(schema)
	if err != nil {
		return err
	}
	table.ID = catalog.DefaultID("result")
	b := changelog.NewBatch(table, len(rows))
	for i, row := range rows {
		if err := b.AppendRow(abi.Insert, row...); err != nil {
			return fmt.Errorf("row %d: %w", i+1, err)
		}
	}
	return write(ctx, config, sink, result{table, func(_ context.Context, emit func(*changelog.Batch) error) error { return emit(b) }})
}

// write runs a job from a result to a sink.
func write(ctx context.Context, config executor.Config, sink pipeline.Plugin, r result) error {
	var own error
	read := r.read
	r.read = func(ctx context.Context, emit func(*changelog.Batch) error) error {
		own = read(ctx, emit)
		return own
	}
	config.Progress = nil
	config.Sources = append(slices.Clone(config.Sources), pipeline.SourcePlugin{Name: "Result",
		Open: func(context.Context, *pipeline.Setup) (pipeline.Source, error) { return r, nil }})
	plan, err := config.Plan(ctx, &pipeline.Job{Sources: []pipeline.Plugin{{Name: "Result"}}, Sinks: []pipeline.Plugin{sink}})
	if err != nil {
		return err
	}
	summary, err := plan.Run(ctx)
	if own != nil && errors.Is(err, own) {
		err = own // the user wrote no source, so the error should name none
	}
	if err = errors.Join(err, plan.Close()); err != nil && summary != nil {
		return failed{err}
	}
	return err
}

// result is the rows of a statement, as a source.
type result struct {
	table *catalog.Table
	read  func(ctx context.Context, emit func(*changelog.Batch) error) error
}

func (r result) Streams() []changelog.Stream {
	return []changelog.Stream{{Table: r.table, Mode: abi.Append}}
}

func (r result) Read(ctx context.Context, emit func(pipeline.Chunk) error) error {
	return r.read(ctx, func(b *changelog.Batch) error {
		return emit(pipeline.Chunk{Decode: func() ([]changelog.Part, error) { return []changelog.Part{{Batch: b}}, nil }})
	})
}

func (r result) Close() error { return nil }
