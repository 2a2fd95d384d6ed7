package millrace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/router"
	"github.com/millrace-project/millrace/internal/statement"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

// ErrStatementFailed marks the error of a statement that was accepted, and failed as it ran.
var ErrStatementFailed = statement.ErrFailed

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

// SQL runs a script of statements, and stops at the first error.
func (r *Runner) SQL(ctx context.Context, script string, o SQLOptions) error {
	if !slices.Contains([]router.Route{"", router.Auto, router.Native, router.OLTP}, router.Route(o.Route)) {
		return fmt.Errorf("the route must be auto, native or oltp, not %q", o.Route)
	}
	return r.session(o).Run(ctx, script)
}

func (r *Runner) session(o SQLOptions) *statement.Session {
	if o.Output.Name == "" {
		o.Output = pipeline.Plugin{Name: "LocalFile", Options: abi.Map{}.With("path", "-").With("file_format_type", "json")}
	}
	config := r.config
	config.Progress = nil
	return &statement.Session{Home: r.types.Home, Types: r.types, Config: config, Route: router.Route(o.Route),
		Output: o.Output, OneResult: o.OneResult, Plain: o.Plain, Notice: o.Notice}
}

// TableSchema returns the columns and keys of a stored table, or nil if there is none of that name.
func (r *Runner) TableSchema(ctx context.Context, name string) (*catalog.Table, error) {
	home, err := r.types.Home.Existing(ctx)
	if home == nil {
		return nil, err
	}
	view, err := home.View(ctx)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	t, err := view.Table(ctx, name)
	if errors.Is(err, store.ErrNoTable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return t.Schema, nil
}
