// Package router answers queries on stored tables by the cheaper of two routes:
// a scan of the table, or indexed lookups in the OLTP database that it is a copy
// of. docs/routing.md gives the rules. Programs use it through Runner.SQL in the
// root package.
package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/query"
	"github.com/millrace-project/millrace/internal/sqleval"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

// Route is a way to answer a query.
type Route string

// The routes. Auto is only ever asked for, and Tiered only reported.
const (
	Auto   Route = "auto"
	Native Route = "native"
	OLTP   Route = "oltp"
	Tiered Route = "tiered"
)

// Router plans queries, and defines catalogs and mappings.
type Router struct {
	// Config runs the transforms that derive columns. It has the named types and the time zone.
	Config executor.Config
	// Route overrides cost, but never legality or the budget. The default is Auto.
	Route Route
	// Discreet keeps a source's address and user, and this machine's paths, out of results and reasons.
	Discreet bool
}

// detailed marks an error whose text may name addresses, users or paths.
type detailed struct {
	brief string
	cause error
}

func (d detailed) Error() string { return d.brief + ": " + d.cause.Error() }
func (d detailed) Unwrap() error { return d.cause }

// reason words why the OLTP route failed.
func (r *Router) reason(err error) string {
	if d, ok := errors.AsType[detailed](err); ok && r.Discreet {
		return d.brief
	}
	return err.Error()
}

func (r *Router) workers() int { return cmp.Or(r.Config.Workers, runtime.GOMAXPROCS(0)) }

func (r *Router) scope(t *catalog.Table, name string) sqleval.Scope {
	return sqleval.Scope{Table: t, Name: name, Types: r.Config.Types, TimeZone: r.Config.TimeZone}
}

// Query is a planned SELECT. It runs or is explained once, while its view is open.
type Query struct {
	// Table is the result's.
	Table *catalog.Table
	// Mapped is set if some table has a mapping, so that there was a route to choose.
	Mapped bool

	router   *Router
	compiled *query.Query
	// input reads the rows and fills in the report. With dry, it only decides how it would.
	input  func(ctx context.Context, dry bool, emit func(query.Piece) error) error
	report Report
}

// Plan checks a query. It does not touch any source.
func (r *Router) Plan(ctx context.Context, view *store.View, s *sqlsyntax.Select) (*Query, error) {
	q := &Query{router: r, report: Report{Route: Native}}
	var err error
	switch {
	case s.From == nil:
		q.report.Reason = "the query reads no table"
		q.input = func(ctx context.Context, _ bool, emit func(query.Piece) error) error {
			return query.Batches(&changelog.Batch{Len: 1})(ctx, emit)
		}
		q.compiled, err = query.Compile(r.scope(nil, ""), s)
	case s.Join == nil:
		err = q.planTable(ctx, view, s)
	default:
		err = q.planJoin(ctx, view, s)
	}
	if err != nil {
		return nil, err
	}
	q.Table = q.compiled.Table
	return q, nil
}

// Run emits the result's rows, and reports the route that it took.
func (q *Query) Run(ctx context.Context, emit func(*changelog.Batch) error) (*Report, error) {
	start := time.Now()
	q.report.Actual = &Actual{}
	input := func(ctx context.Context, emit func(query.Piece) error) error { return q.input(ctx, false, emit) }
	err := q.compiled.Run(ctx, input, q.router.workers(), func(b *changelog.Batch) error {
		q.report.Rows += int64(b.Len)
		return emit(b)
	})
	q.report.Seconds = time.Since(start).Seconds()
	return &q.report, err
}

// Explain reports the route that the query would take. It may ask a source for
// its indexes and statistics, but for no rows.
func (q *Query) Explain(ctx context.Context) (*Report, error) {
	q.report.Actual = &Actual{}
	err := q.input(ctx, true, func(query.Piece) error { return nil })
	q.report.Actual = nil
	return &q.report, err
}

// table is a stored table in a query.
type table struct {
	*query.Stored
	// name is what the query calls it.
	name    string
	scope   sqleval.Scope
	mapping *mapping
}

func (q *Query) findTable(ctx context.Context, view *store.View, from sqlsyntax.Table) (*table, error) {
	stored, err := query.Find(ctx, view, from.Name)
	if err != nil {
		return nil, err
	}
	t := &table{Stored: stored, name: cmp.Or(from.Alias.Text, from.Name.Last())}
	if t.scope = q.router.scope(stored.Schema, t.name); !stored.Log {
		t.mapping, err = mappings.Get(ctx, view, stored.Table.Name)
	}
	q.Mapped = q.Mapped || t.mapping != nil
	return t, err
}

func (q *Query) planTable(ctx context.Context, view *store.View, s *sqlsyntax.Select) error {
	t, err := q.findTable(ctx, view, *s.From)
	if err != nil {
		return err
	}
	if q.compiled, err = query.Compile(t.scope, s); err != nil {
		return err
	}
	where := s.Where
	if slices.ContainsFunc(s.Views, func(view sqlsyntax.Lateral) bool { return t.Schema.Index(view.Column.Text) >= 0 }) {
		where = nil // it may speak of an element, and not of the stored column of that name
	}
	bounds := query.BoundsOf(t.scope, where)
	q.input = func(ctx context.Context, dry bool, emit func(query.Piece) error) error {
		if t.Log {
			q.report.Reason = "a changelog is kept only here"
			q.report.add(&Step{What: "scan " + s.From.Name.String()})
			if dry {
				return nil
			}
			return t.Rows(q.compiled.Reads, bounds)(ctx, emit)
		}
		a := &access{Query: q, table: t, columns: q.compiled.Reads, scan: t.Plan(q.compiled.Reads, bounds), wants: wantsOf(t, bounds)}
		defer a.close()
		if err := a.choose(ctx, dry); err != nil {
			return err
		}
		a.describe(q.report.add(&Step{What: fmt.Sprintf("read %s", t.Table.Name)}), OLTP)
		if dry {
			return nil
		}
		rows, err := a.rows(ctx)
		a.describe(q.report.Steps[0], OLTP)
		if err != nil {
			return err
		}
		return rows(ctx, emit)
	}
	return nil
}
