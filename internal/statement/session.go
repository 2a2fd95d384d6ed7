// Package statement runs the statements of `millrace sql`.
package statement

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/aliases"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

// ErrFailed marks the error of a statement that was accepted, and failed as it ran.
var ErrFailed = errors.New("the statement failed")

type failed struct{ error }

func (f failed) Is(target error) bool { return target == ErrFailed }
func (f failed) Unwrap() error        { return f.error }

// Session runs statements, one at a time.
type Session struct {
	Home  *store.Home
	Types *aliases.Registry
	// Config is what queries run with. Its Types are not used.
	Config pipeline.Config
	// Output is the sink for the rows of each result.
	Output pipeline.Plugin
	// OneResult refuses a script with several results, which would overwrite each other.
	OneResult bool
	// Plain lets a statement whose result is one value print just that, to Config.Stdout.
	Plain bool
	// Notice receives the message of a statement that gives no rows.
	Notice func(message string)
}

// Run runs a script, and stops at the first error. A script that does not parse is not begun.
func (s *Session) Run(ctx context.Context, script string) error {
	var statements []sqlsyntax.Statement
	results := 0
	for statement, err := range sqlsyntax.Statements(script) {
		if err == nil && givesRows(statement) {
			if results++; results > 1 && s.OneResult {
				err = sqlsyntax.Errorf(statement, "the output holds one result, and this statement gives a second")
			}
		}
		if err != nil {
			return sqlsyntax.Locate(err, script)
		}
		statements = append(statements, statement)
	}
	for _, statement := range statements {
		if err := s.run(ctx, statement); err != nil {
			return sqlsyntax.Locate(err, script)
		}
	}
	return nil
}

func givesRows(statement sqlsyntax.Statement) bool {
	switch statement.(type) {
	case *sqlsyntax.Select, *sqlsyntax.Show, *sqlsyntax.Describe, *sqlsyntax.Explain:
		return true
	}
	return false
}

func (s *Session) run(ctx context.Context, statement sqlsyntax.Statement) error {
	switch st := statement.(type) {
	case *sqlsyntax.CreateType:
		return s.tell(s.Types.Create(ctx, st))
	case *sqlsyntax.Drop:
		if st.Object == sqlsyntax.TypeObject {
			return s.tell(s.Types.Drop(ctx, st.Name.String(), st.IfExists))
		}
	case *sqlsyntax.Show:
		if st.Object == sqlsyntax.TypeObject {
			return s.showTypes(ctx)
		}
	}
	return sqlsyntax.Errorf(statement, "this statement is not supported")
}

func (s *Session) tell(message string, err error) error {
	if err == nil && s.Notice != nil {
		s.Notice(message)
	}
	return err
}

func (s *Session) show(ctx context.Context, schema string, rows [][]any) error {
	return Show(ctx, s.Config, s.Output, schema, rows)
}

// Show writes rows, whose columns are given as a schema's text, to a sink.
func Show(ctx context.Context, config pipeline.Config, sink pipeline.Plugin, schema string, rows [][]any) error {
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
	config.Progress = nil
	config.Sources = append(slices.Clone(config.Sources), pipeline.SourcePlugin{Name: "Result",
		Open: func(context.Context, *pipeline.Setup) (pipeline.Source, error) { return result{table, b}, nil }})
	return runJob(ctx, &config, &pipeline.Job{Sources: []pipeline.Plugin{{Name: "Result"}}, Sinks: []pipeline.Plugin{sink}})
}

func runJob(ctx context.Context, config *pipeline.Config, job *pipeline.Job) error {
	plan, err := config.Plan(ctx, job)
	if err != nil {
		return err
	}
	summary, err := plan.Run(ctx)
	if err = errors.Join(err, plan.Close()); err != nil && summary != nil {
		return failed{err}
	}
	return err
}

// result is a source of rows that are already in memory.
type result struct {
	table *catalog.Table
	rows  *changelog.Batch
}

func (r result) Streams() []changelog.Stream {
	return []changelog.Stream{{Table: r.table, Mode: abi.Append}}
}
func (r result) Close() error { return nil }

func (r result) Read(_ context.Context, emit func(pipeline.Chunk) error) error {
	return emit(pipeline.Chunk{Decode: func() ([]changelog.Part, error) { return []changelog.Part{{Batch: r.rows}}, nil }})
}
