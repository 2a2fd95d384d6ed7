// Package query evaluates a SELECT over rows from anywhere: its filter, select
// list, count, order and limit. Its callers decide where the rows come from.
package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/sqleval"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

// Piece decodes some rows, on any goroutine. A column that is not needed may be nil.
type Piece = func() (*changelog.Batch, error)

// Rows hands over rows in order, until emit fails.
type Rows func(ctx context.Context, emit func(Piece) error) error

// Projection is expressions and a condition that many goroutines may evaluate.
type Projection struct {
	*sqleval.Program
	pool sync.Pool
}

// Project compiles expressions, and a condition that may be nil.
func Project(scope sqleval.Scope, items []sqlsyntax.Expr, where sqlsyntax.Expr) (*Projection, error) {
	first, err := scope.Compile(items, where)
	if err != nil {
		return nil, err
	}
	return &Projection{Program: first, pool: sync.Pool{New: func() any {
		again, _ := scope.Compile(items, where) // it has compiled once
		return again
	}}}, nil
}

// Apply returns the expressions for the rows that meet the condition, and which rows those are.
func (p *Projection) Apply(b *changelog.Batch) (*changelog.Batch, []int32, error) {
	program := p.pool.Get().(*sqleval.Program)
	defer p.pool.Put(program)
	result := program.Eval(b.Columns, b.Len)
	if len(result.Errors) > 0 {
		return nil, nil, result.Errors[0].Err
	}
	return &changelog.Batch{Len: len(result.Rows), Columns: result.Vectors}, result.Rows, nil
}

// Query is a checked SELECT.
type Query struct {
	// Table is the result's.
	Table *catalog.Table
	// Reads are the columns of the input that it needs.
	Reads []int

	// projection gives the result's columns, and then the sort keys.
	projection *Projection
	order      []sqlsyntax.Order
	counts     bool
	// limit is -1 for none.
	offset, limit int64
}

// Compile checks a query against its input, the scope's table. Its FROM and JOIN are not looked at.
func Compile(scope sqleval.Scope, s *sqlsyntax.Select) (*Query, error) {
	q := &Query{Table: &catalog.Table{ID: catalog.DefaultID("result")}, order: s.OrderBy, limit: -1}
	if s.Limit != nil {
		q.limit = s.Limit.N
	}
	if s.Offset != nil {
		q.offset = s.Offset.N
	}
	scope, err := scope.Explode(s.Views)
	if err != nil {
		return nil, err
	}
	items, err := q.selectList(scope, s.Items)
	if err != nil {
		return nil, err
	}
	if q.counts {
		items, q.order = nil, nil
	}
	shown := items
	for _, o := range q.order {
		key, err := q.sortKey(o.Expr, shown)
		if err != nil {
			return nil, err
		}
		items = append(items, key)
	}
	if q.projection, err = Project(scope, items, s.Where); err != nil {
		return nil, err
	}
	for i, t := range q.projection.Types {
		if i < len(shown) {
			q.Table.Columns[i].Type = t
		} else if t.Kind.IsNested() {
			return nil, sqlsyntax.Errorf(q.order[i-len(shown)].Expr, "rows cannot be ordered by %s", t)
		}
	}
	q.Reads = q.projection.Reads
	return q, nil
}

// IsCount reports whether an expression is count(*) or count(1).
func IsCount(e sqlsyntax.Expr) bool {
	call, ok := e.(*sqlsyntax.Call)
	if !ok || !strings.EqualFold(call.Name, "count") || call.Star || len(call.Args) != 1 {
		return ok && call.Star && strings.EqualFold(call.Name, "count")
	}
	literal, ok := call.Args[0].(*sqlsyntax.Literal)
	return ok && literal.Kind == sqlsyntax.Integer
}

// selectList names the result's columns, and returns their expressions.
func (q *Query) selectList(scope sqleval.Scope, items []sqlsyntax.Item) (exprs []sqlsyntax.Expr, err error) {
	if items, err = scope.Expand(items); err != nil {
		return nil, err
	}
	taken := map[string]bool{}
	q.counts = slices.ContainsFunc(items, func(item sqlsyntax.Item) bool { return IsCount(item.Expr) })
	for _, item := range items {
		if q.counts && !IsCount(item.Expr) {
			return nil, sqlsyntax.Errorf(item, "count(*) must stand alone, since there is no GROUP BY")
		}
		name := item.Name()
		for base, n := name, 1; taken[name]; n++ {
			name = fmt.Sprintf("%s_%d", base, n)
		}
		taken[name], exprs = true, append(exprs, item.Expr)
		q.Table.Columns = append(q.Table.Columns, catalog.Column{Name: name, Type: catalog.TypeOf(catalog.BigInt)})
	}
	return exprs, nil
}

// sortKey lets ORDER BY name a column of the result, or give its number.
func (q *Query) sortKey(e sqlsyntax.Expr, shown []sqlsyntax.Expr) (sqlsyntax.Expr, error) {
	switch e := e.(type) {
	case *sqlsyntax.Literal:
		n, err := strconv.Atoi(e.Text)
		if e.Kind != sqlsyntax.Integer || err != nil || n < 1 || n > len(shown) {
			return nil, sqlsyntax.Errorf(e, "ORDER BY takes an expression, or a column's number from 1 to %d", len(shown))
		}
		return shown[n-1], nil
	case *sqlsyntax.Column:
		if i := q.Table.Index(e.Path.Last()); i >= 0 && len(e.Path) == 1 {
			return shown[i], nil
		}
	}
	return e, nil
}

var errEnough = errors.New("the limit is reached")

// Run evaluates the query over its input, and emits the result's rows in order.
func (q *Query) Run(ctx context.Context, input Rows, workers int, emit func(*changelog.Batch) error) error {
	skip, left := q.offset, q.limit
	deliver := func(b *changelog.Batch) error {
		start := int(min(skip, int64(b.Len)))
		end := b.Len
		if skip -= int64(start); left >= 0 {
			end = start + int(min(left, int64(b.Len-start)))
			left -= int64(end - start)
		}
		if end > start {
			shown := &changelog.Batch{Len: b.Len, Columns: b.Columns[:len(q.Table.Columns)]}
			if err := emit(shown.Slice(start, end)); err != nil {
				return err
			}
		}
		if left == 0 {
			return errEnough
		}
		return nil
	}
	if err := q.run(ctx, input, workers, deliver); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}

func (q *Query) run(ctx context.Context, input Rows, workers int, deliver func(*changelog.Batch) error) error {
	project := func(b *changelog.Batch) (*changelog.Batch, error) {
		b, _, err := q.projection.Apply(b)
		return b, err
	}
	switch {
	case q.counts:
		var n int64
		if err := Each(ctx, input, workers, project, func(b *changelog.Batch) error { n += int64(b.Len); return nil }); err != nil {
			return err
		}
		b := changelog.NewBatch(q.Table, 1)
		if err := b.AppendRow(abi.Insert, slices.Repeat([]any{n}, len(b.Columns))...); err != nil {
			return err
		}
		return deliver(b)
	case len(q.order) == 0:
		return Each(ctx, input, workers, project, deliver)
	}
	s := &sorter{order: q.order, keep: -1}
	if q.limit >= 0 && q.offset+q.limit >= 0 {
		s.keep = q.offset + q.limit
	}
	if err := Each(ctx, input, workers, project, s.add); err != nil {
		return err
	}
	return s.drain(deliver)
}
