package router

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/sqleval"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/pipeline"
)

// maxOrigin caps an origin's text, which a chain of queries could double at each step.
const maxOrigin = 4096

// lineage says how each column of a table descends from a source table.
type lineage struct {
	source, table *catalog.Table
	// origins has each column as an expression over the source, or nil if a module computes it.
	origins []sqlsyntax.Expr
	// impure marks the columns that depend on the clock or on randomness.
	impure []bool
}

func sourceLineage(t *catalog.Table) *lineage {
	l := &lineage{source: t, table: t, impure: make([]bool, len(t.Columns))}
	for _, c := range t.Columns {
		l.origins = append(l.origins, sqlsyntax.NewColumn(sqlsyntax.Span{}, c.Name))
	}
	return l
}

func (l *lineage) isImpure(column int) bool { return l.impure[column] }

// identical returns the source column that a column is, or "".
func (l *lineage) identical(column int) string {
	if c, ok := l.origins[column].(*sqlsyntax.Column); ok && len(c.Path) == 1 {
		return c.Path.Last()
	}
	return ""
}

// origin rewrites an expression over the table as one over the source, or returns nil.
func (l *lineage) origin(scope sqleval.Scope, e sqlsyntax.Expr) sqlsyntax.Expr {
	known := true
	origin := sqlsyntax.Rewrite(e, func(e sqlsyntax.Expr) sqlsyntax.Expr {
		if _, ok := e.(*sqlsyntax.Column); !ok {
			return e
		}
		if i := scope.Column(e); i >= 0 && l.origins[i] != nil {
			return l.origins[i]
		}
		known = false
		return e
	})
	if !known || len(sqlsyntax.Format(origin)) > maxOrigin {
		return nil
	}
	return origin
}

// link is a table after a stage, on the way from a source to a sink.
type link struct {
	stage *executor.Stage
	table *executor.StageTable
}

var errMerges = errors.New("it merges several streams or tables into one, so a row cannot be traced to one source table")

// tracePath returns the way from a source to one of a sink's tables.
func tracePath(sink *executor.Stage, into *executor.StageTable) ([]link, error) {
	var path []link
	for stage, table := sink, into.Table; stage.Role != pipeline.SourceRole; {
		if len(stage.Inputs) != 1 {
			return nil, errMerges
		}
		stage = stage.Inputs[0]
		i := slices.IndexFunc(stage.Tables, func(t *executor.StageTable) bool { return t.Table == table })
		if i < 0 {
			return nil, errMerges
		}
		if path = append(path, link{stage, stage.Tables[i]}); stage.Tables[i].Input != nil {
			table = stage.Tables[i].Input.Table
		}
	}
	slices.Reverse(path)
	return path, nil
}

func (r *Router) traceLineage(path []link) (*lineage, error) {
	l := sourceLineage(path[0].table.Table)
	for _, step := range path[1:] {
		if step.table.Transform == nil {
			continue
		}
		var err error
		if l, err = r.through(l, step); err != nil {
			return nil, fmt.Errorf("transform %s cannot be routed: %w", step.stage.Label, err)
		}
	}
	return l, nil
}

var errImpureFilter = errors.New("which rows it keeps may depend on the clock or on randomness")

func (r *Router) through(in *lineage, step link) (*lineage, error) {
	t := step.table.Transform
	switch {
	case t.Reply.Multiplies:
		return nil, errors.New("it multiplies rows")
	case t.Reply.Kinds:
		return nil, errors.New("it works on row kinds")
	}
	impure := len(t.Capabilities)+len(t.Reply.Metadata) > 0 || slices.ContainsFunc(t.Reply.Reads, in.isImpure)
	out := &lineage{source: in.source, table: t.Table, origins: make([]sqlsyntax.Expr, len(t.Lineage)), impure: make([]bool, len(t.Lineage))}
	for i, from := range t.Lineage {
		if out.impure[i] = impure; from != catalog.Computed {
			out.origins[i], out.impure[i] = in.origins[from], in.impure[from]
		}
	}
	if s := sqlOf(step); s != nil {
		return out, r.throughSQL(in, out, s)
	}
	if impure && t.Reply.Drops {
		return nil, errImpureFilter
	}
	return out, nil
}

// sqlOf returns the query of a Sql transform that has one for all its tables, with any secrets hidden.
func sqlOf(step link) *sqlsyntax.Select {
	if !step.stage.Guest.Builtin || step.stage.Name != "Sql" || step.stage.Plugin().Options.Get("table_transform") != nil {
		return nil
	}
	statement, _ := sqlsyntax.Parse(step.stage.Options.String("query")) // a query that does not parse is just opaque
	s, _ := statement.(*sqlsyntax.Select)
	return s
}

// throughSQL refines out, since each item of a query can be judged on its own.
func (r *Router) throughSQL(in, out *lineage, s *sqlsyntax.Select) error {
	scope := r.scope(in.table, "")
	isImpure := func(items []sqlsyntax.Expr, where sqlsyntax.Expr) bool {
		p, err := scope.Compile(items, where)
		return err != nil || p.Clock || p.Random || slices.ContainsFunc(p.Reads, in.isImpure)
	}
	if s.Where != nil && isImpure(nil, s.Where) {
		return errImpureFilter
	}
	for _, item := range s.Items {
		if item.Expr == nil {
			continue
		}
		if i := out.table.Index(item.Name()); i >= 0 && out.origins[i] == nil {
			out.origins[i] = in.origin(scope, item.Expr)
			out.impure[i] = out.impure[i] && isImpure([]sqlsyntax.Expr{item.Expr}, nil)
		}
	}
	return nil
}
