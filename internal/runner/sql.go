package runner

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

// SQLOptions are those of the root package, which documents them.
type SQLOptions struct {
	Output    pipeline.Plugin
	Route     string
	OneResult bool
	Plain     bool
	Notice    func(message string)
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
func (r *Runner) TableSchema(ctx context.Context, name string) (schema *catalog.Table, err error) {
	err = r.types.Home.Read(ctx, func(view *store.View) error {
		t, err := view.Table(ctx, name)
		if err == nil {
			schema = t.Schema
		}
		return err
	})
	if errors.Is(err, store.ErrNoTable) {
		return nil, nil
	}
	return schema, err
}
