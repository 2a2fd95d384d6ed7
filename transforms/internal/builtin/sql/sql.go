// Package sql is the Sql transform.
package sql

import (
	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/internal/sqleval"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

var (
	query  = guest.StringOption("query", "SELECT item, ... [FROM name] [LATERAL VIEW ...] [WHERE condition]").Required()
	engine = guest.StringOption("engine", "Accepted for SeaTunnel's jobs; there is one engine").Choices("ZETA", "INTERNAL").Default("ZETA")
)

// Transform computes columns and filters rows with a query.
var Transform = guest.Transform{
	Name:    "Sql",
	Help:    "Computes columns and filters rows with a SELECT.",
	Options: []guest.Declared{query, engine},
	Schema: func(t *guest.Table) (guest.RowFunc, error) {
		return nil, sqlsyntax.Locate(plan(t), query.Get(t))
	},
}

// parse accepts only a query that takes one row at a time.
func parse(text string) (*sqlsyntax.Select, error) {
	statement, err := sqlsyntax.Parse(text)
	if err != nil {
		return nil, err
	}
	refuse := func(at sqlsyntax.Node, what string) (*sqlsyntax.Select, error) {
		return nil, sqlsyntax.Errorf(at, "%s is not supported in a transform, which sees one row of its input at a time", what)
	}
	switch q, ok := statement.(*sqlsyntax.Select); {
	case !ok:
		return nil, sqlsyntax.Errorf(statement, "the query must be a SELECT")
	case q.Join != nil:
		return refuse(q.Join, "JOIN")
	case q.OrderBy != nil:
		return refuse(q.OrderBy[0].Expr, "ORDER BY")
	case q.Limit != nil:
		return refuse(q.Limit, "LIMIT")
	case q.Offset != nil:
		return refuse(q.Offset, "OFFSET")
	case q.From != nil && len(q.From.Name) > 1:
		return nil, sqlsyntax.Errorf(q.From.Name, "a schema before the table's name is not supported; FROM always means the transform's input")
	case q.From != nil && q.From.Alias.Text != "":
		return nil, sqlsyntax.Errorf(q.From.Alias, "a table alias is not supported; FROM always means the transform's input")
	default:
		return q, nil
	}
}

func plan(t *guest.Table) error {
	q, err := parse(query.Get(t))
	if err != nil {
		return err
	}
	scope, items, err := sqleval.Scope{Table: t.Input(), Types: t.Types(), TimeZone: t.TimeZone()}.Select(q)
	if err != nil {
		return err
	}
	columns, computed, err := draft(scope, items)
	if err != nil {
		return err
	}
	program, err := scope.Compile(computed, q.Where)
	if err != nil {
		return err
	}
	var outs []*guest.ValueOut
	for i := range columns {
		if c := &columns[i]; c.From == catalog.Computed {
			c.Type = program.Types[len(outs)]
			t.Output.Columns = nil // set below; with none, AddColumn has no names to search
			outs = append(outs, t.AddColumn(c.Column))
		}
	}
	if t.Output.Columns = columns; q.Where != nil {
		t.DropsRows()
	}
	if q.Views != nil {
		t.MultipliesRows()
	} else if key := scope.CastKey(items); key != nil {
		t.Output.PrimaryKey = &catalog.Key{Name: t.Input().PrimaryKey.Name, Columns: key}
	}
	if q.Where != nil || q.Views != nil || outs != nil {
		run(t, program, outs, q.Views != nil)
	}
	return nil
}

// draft returns the produced columns, and the expressions of those that are not bare input columns.
func draft(scope sqleval.Scope, items []sqlsyntax.Item) (columns []catalog.DraftColumn, computed []sqlsyntax.Expr, err error) {
	taken := map[string]bool{}
	for _, item := range items {
		c := catalog.DraftColumn{Column: catalog.Column{Name: item.Name()}, From: scope.Column(item.Expr)}
		if taken[c.Name] {
			return nil, nil, sqlsyntax.Errorf(item, "duplicate column name %q; give one another name with AS", c.Name)
		}
		if c.From < 0 || scope.IsElement(c.From) {
			c.From, computed = catalog.Computed, append(computed, item.Expr)
		}
		taken[c.Name], columns = true, append(columns, c)
	}
	return columns, computed, nil
}

// run declares what the program needs, and has it called for each batch.
func run(t *guest.Table, program *sqleval.Program, outs []*guest.ValueOut, multiplies bool) {
	if program.Clock {
		t.Needs(abi.Clock)
	}
	if program.Random {
		t.Needs(abi.Random)
	}
	for _, alias := range program.Aliases {
		t.UsesType(alias)
	}
	var ins []*guest.ValueIn
	for _, i := range program.Reads {
		ins = append(ins, t.Value(t.Input().Columns[i].Name))
	}
	input := make([]*abi.Vector, len(t.Input().Columns))
	program.Reuse = true // the host copies a reply before the next call
	t.EachBatch(func(b *guest.Batch) {
		for k, i := range program.Reads {
			input[i] = ins[k].Vector()
		}
		result := program.Eval(input, b.Len)
		for k, out := range outs {
			*out.Vector() = *result.Vectors[k]
		}
		if multiplies || len(result.Rows) < b.Len {
			b.Sources = result.Rows
		}
		for _, e := range result.Errors {
			b.Fail(e.Row, e.Err)
		}
	})
}
