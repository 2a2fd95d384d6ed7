package router

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/suggest"
)

// widen rewrites a query over the wide table, and returns its ON.
func (j *join) widen(s *sqlsyntax.Select) (wide *sqlsyntax.Select, on sqlsyntax.Expr, err error) {
	var unknown []sqlsyntax.Path
	rewrite := func(e sqlsyntax.Expr) sqlsyntax.Expr {
		if e == nil {
			return nil
		}
		return sqlsyntax.Rewrite(e, func(e sqlsyntax.Expr) sqlsyntax.Expr {
			c, ok := e.(*sqlsyntax.Column)
			if !ok {
				return e
			}
			resolved, fault := j.resolve(c)
			if errors.Is(fault, errUnknownColumn) {
				unknown = append(unknown, c.Path)
			}
			err = cmp.Or(err, fault)
			return resolved
		})
	}
	wide = &sqlsyntax.Select{Where: rewrite(s.Where), Limit: s.Limit, Offset: s.Offset}
	for _, item := range s.Items {
		if item.Expr != nil {
			wide.Items = append(wide.Items, sqlsyntax.Item{Span: item.Span, Expr: rewrite(item.Expr), Alias: sqlsyntax.Name{Text: item.Name()}})
			continue
		}
		before := len(wide.Items)
		for _, t := range []*table{j.left, j.right} {
			for i := 0; i < len(t.Schema.Columns) && (item.Table == nil || strings.EqualFold(item.Table.Last(), t.name)); i++ {
				name := t.Schema.Columns[i].Name
				wide.Items = append(wide.Items, sqlsyntax.Item{Span: item.Span, Expr: sqlsyntax.NewColumn(item, t.name+"."+name), Alias: sqlsyntax.Name{Text: name}})
			}
		}
		if len(wide.Items) == before { // it names no table, so it must name a STRUCT
			column := sqlsyntax.NewColumn(item.Table)
			column.Path = item.Table
			wide.Items = append(wide.Items, sqlsyntax.Item{Span: item.Span, Table: rewrite(column).(*sqlsyntax.Column).Path})
		}
	}
	for _, o := range s.OrderBy {
		c, bare := o.Expr.(*sqlsyntax.Column)
		if !bare || !slices.ContainsFunc(wide.Items, func(item sqlsyntax.Item) bool { return item.Alias.Text == c.Path.String() }) {
			o.Expr = rewrite(o.Expr)
		}
		wide.OrderBy = append(wide.OrderBy, o)
	}
	on = rewrite(s.Join.On)
	if unknown != nil {
		var names []string
		for _, path := range unknown {
			names = append(names, path.String())
		}
		err = sqlsyntax.Errorf(unknown[0], "%w", suggest.UnknownAll("column", names, j.scope.Table.Names()))
	}
	return wide, on, err
}

var errUnknownColumn = errors.New("unknown column")

func (j *join) resolve(c *sqlsyntax.Column) (sqlsyntax.Expr, error) {
	var owners []*table
	path := c.Path
	for _, t := range []*table{j.left, j.right} {
		if len(c.Path) > 1 && strings.EqualFold(c.Path[0].Text, t.name) {
			owners, path = []*table{t}, c.Path[1:]
			if t.Schema.Index(path[0].Text) < 0 {
				return c, errUnknownColumn
			}
			break
		}
		if t.Schema.Index(path[0].Text) >= 0 {
			owners = append(owners, t)
		}
	}
	switch len(owners) {
	case 0:
		return c, errUnknownColumn
	case 2:
		return c, sqlsyntax.Errorf(c, "both tables have a column %q; write %s.%[1]s or %[3]s.%[1]s", path[0].Text, j.left.name, j.right.name)
	}
	parts := []string{owners[0].name + "." + path[0].Text}
	for _, field := range path[1:] {
		parts = append(parts, field.Text)
	}
	return sqlsyntax.NewColumn(c, parts...), nil
}

// sides reports which tables an expression names.
func (j *join) sides(e sqlsyntax.Expr) (left, right bool) {
	sqlsyntax.Walk(e, func(e sqlsyntax.Expr) bool {
		if c, ok := e.(*sqlsyntax.Column); ok {
			isLeft := j.scope.Table.Index(c.Path[0].Text) < j.width()
			left, right = left || isLeft, right || !isLeft
		}
		return true
	})
	return left, right
}

func (j *join) onlyLeft(e sqlsyntax.Expr) bool  { left, right := j.sides(e); return left && !right }
func (j *join) onlyRight(e sqlsyntax.Expr) bool { left, right := j.sides(e); return right && !left }
