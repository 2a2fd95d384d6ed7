package statement

import (
	"context"
	"fmt"
	"io"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/router"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

func (s *Session) router(ctx context.Context) (*router.Router, error) {
	set, err := s.Types.Load(ctx)
	r := &router.Router{Config: s.Config, Route: s.Route, Discreet: s.Discreet}
	r.Config.Types = set.Types
	return r, err
}

func (s *Session) withQuery(ctx context.Context, st *sqlsyntax.Select, use func(*router.Query) error) error {
	r, err := s.router(ctx)
	if err != nil {
		return err
	}
	return s.view(ctx, func(view *store.View) error {
		q, err := r.Plan(ctx, view, st)
		if err != nil {
			return err
		}
		return use(q)
	})
}

func (s *Session) selectRows(ctx context.Context, st *sqlsyntax.Select) error {
	return s.withQuery(ctx, st, func(q *router.Query) error {
		var report *router.Report
		err := write(ctx, s.Config, s.Output, result{q.Table, func(ctx context.Context, emit func(*changelog.Batch) error) (err error) {
			report, err = q.Run(ctx, emit)
			return err
		}})
		if err != nil || !q.Mapped {
			return err
		}
		return s.tell(fmt.Sprintf("route %s: %s", report.Route, report.Reason), nil)
	})
}

func (s *Session) explain(ctx context.Context, st *sqlsyntax.Explain) error {
	return s.withQuery(ctx, st.Query, func(q *router.Query) (err error) {
		var r *router.Report
		if st.Analyze {
			r, err = q.Run(ctx, func(*changelog.Batch) error { return nil })
		} else {
			r, err = q.Explain(ctx)
		}
		if err != nil {
			return failed{err}
		}
		if (s.Plain || s.Output.Options.String("file_format_type") == "table") && !s.OneResult {
			_, err = io.WriteString(s.Config.Stdout, r.String())
			return err
		}
		schema, row := r.Row()
		return s.show(ctx, schema, [][]any{row})
	})
}

// define runs a statement about a catalog or a mapping.
func (s *Session) define(ctx context.Context, st sqlsyntax.Statement) error {
	r, err := s.router(ctx)
	if err != nil {
		return err
	}
	var define router.Definition
	err = s.view(ctx, func(view *store.View) (err error) {
		define, err = r.Define(ctx, view, st)
		return err
	})
	if err != nil {
		return err
	}
	return s.update(ctx, define)
}

func (s *Session) showDefinitions(ctx context.Context, object sqlsyntax.Object) error {
	return s.view(ctx, func(view *store.View) error {
		schema, rows, err := (&router.Router{Discreet: s.Discreet}).Show(ctx, view, object)
		if err != nil {
			return err
		}
		return s.show(ctx, schema, rows)
	})
}
