package millrace

import (
	"context"

	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/pipeline"
)

// SQLOptions say where the results of statements go.
type SQLOptions struct {
	// Output is the sink for each result's rows. The default is JSON Lines on standard output.
	Output pipeline.Plugin
	// Route is "auto", "native" or "oltp". It overrides cost, never legality or the budget.
	Route string
	// OneResult refuses a script with several results, as a file needs.
	OneResult bool
	// Plain lets CHECKPOINT print its folder on standard output as a bare line, and EXPLAIN its tree, not as rows.
	Plain bool
	// Notice receives the message of each statement that gives no rows. It may be nil.
	Notice func(message string)
}

// SQL runs a script of the statements of `millrace sql`, and stops at the first error.
func (r *Runner) SQL(ctx context.Context, script string, o SQLOptions) error {
	return r.inner.SQL(ctx, script, runner.SQLOptions(o))
}
