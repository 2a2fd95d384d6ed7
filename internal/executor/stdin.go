package executor

import (
	"context"
	"slices"

	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/pipeline"
)

// ReadsStdin reports whether a source of the job is standard input.
func ReadsStdin(job *pipeline.Job) bool {
	return slices.ContainsFunc(job.Sources, func(source pipeline.Plugin) bool {
		paths, _ := source.Options.Get("path").([]any)
		return source.Options.Get("path") == "-" || slices.Contains(paths, "-")
	})
}

// findStages opens the sources, and finds the other plugins. Standard input may be
// slow to give its first row, so a job that reads it has its other faults found first.
func (p *Plan) findStages(ctx context.Context) error {
	if !ReadsStdin(p.job) {
		return p.each(ctx, p.openSource, p.findTransform, p.findSink)
	}
	if err := p.each(ctx, nil, p.findTransform, p.findSink); err != nil {
		return err
	}
	if err := p.each(ctx, nil, p.checkEarly, nil); err != nil {
		return err
	}
	return p.each(ctx, p.openSource, nil, nil)
}

// checkEarly finds the faults of a transform that do not depend on its input's columns.
func (p *Plan) checkEarly(_ context.Context, s *Stage) error {
	if s.plugin.Options.Get("table_transform") != nil { // each table has options of its own
		return nil
	}
	setup := p.setup(s)
	setup.Warn = func(error) {} // planning gives the same warnings
	options, err := setup.Check(s.Guest.Description.Options, s.Guest.options)
	if err != nil || !s.Guest.isSQL() {
		return err
	}
	if _, err := sqlsyntax.Parse(options.String("query")); err != nil {
		return sqlsyntax.Locate(err, options.String("query"))
	}
	return nil
}
