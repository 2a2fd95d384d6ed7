package statement

import (
	"context"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/query"
	"github.com/millrace-project/millrace/internal/sqleval"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

// scope returns what an expression that names no table may refer to.
func (s *Session) scope(ctx context.Context) (sqleval.Scope, error) {
	set, err := s.Types.Load(ctx)
	return sqleval.Scope{Types: set.Types, TimeZone: s.Config.TimeZone}, err
}

// view calls read with a snapshot of the store.
func (s *Session) view(ctx context.Context, read func(*store.View) error) error {
	home, err := s.Home.Open(ctx)
	if err != nil {
		return err
	}
	view, err := home.View(ctx)
	if err != nil {
		return err
	}
	defer view.Close()
	return read(view)
}

func (s *Session) selectRows(ctx context.Context, st *sqlsyntax.Select) error {
	scope, err := s.scope(ctx)
	if err != nil {
		return err
	}
	if st.From == nil {
		q, err := query.Compile(scope, st)
		if err != nil {
			return err
		}
		return s.emit(ctx, q, query.Batches(&changelog.Batch{Len: 1}))
	}
	if st.Join != nil {
		return sqlsyntax.Errorf(st.Join, "JOIN is not supported")
	}
	return s.view(ctx, func(view *store.View) error {
		from, err := query.Find(ctx, view, st.From.Name)
		if err != nil {
			return err
		}
		if scope.Table, scope.Name = from.Schema, st.From.Alias.Text; scope.Name == "" {
			scope.Name = st.From.Name.Last()
		}
		q, err := query.Compile(scope, st)
		if err != nil {
			return err
		}
		return s.emit(ctx, q, from.Rows(q.Reads, query.BoundsOf(scope, st.Where)))
	})
}

func (s *Session) emit(ctx context.Context, q *query.Query, input query.Rows) error {
	return write(ctx, s.Config, s.Output, result{q.Table, func(ctx context.Context, emit func(*changelog.Batch) error) error {
		return q.Run(ctx, input, s.workers(), emit)
	}})
}
