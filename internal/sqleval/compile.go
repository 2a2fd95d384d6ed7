package sqleval

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

var (
	booleanType   = catalog.Type{Kind: catalog.Boolean}
	intType       = catalog.Type{Kind: catalog.Int}
	bigIntType    = catalog.Type{Kind: catalog.BigInt}
	doubleType    = catalog.Type{Kind: catalog.Double}
	stringType    = catalog.Type{Kind: catalog.String}
	dateType      = catalog.Type{Kind: catalog.Date}
	timeType      = catalog.Type{Kind: catalog.Time}
	timestampType = catalog.Type{Kind: catalog.Timestamp}
)

// compiler turns expressions into nodes. Its first error sticks; from then on
// it returns NULLs with no type, which every operator accepts.
type compiler struct {
	Scope
	program       *Program
	m             *machine
	at            sqlsyntax.Expr // the expression whose nodes are being made
	nodes         int
	functions     []function
	keepFractions bool
	err           error
}

func newCompiler(s Scope) (*compiler, error) {
	zone, err := Zone(cmp.Or(s.TimeZone, "UTC"))
	m := &machine{zone: zone}
	m.begin(1)
	return &compiler{Scope: s, program: &Program{m: m}, m: m}, err
}

func (c *compiler) addItem(n *node) {
	c.program.items, c.program.Types = append(c.program.items, n), append(c.program.Types, n.typ)
}

func (c *compiler) finish() (*Program, error) {
	if c.err != nil {
		return nil, c.err
	}
	p := c.program
	slices.Sort(p.Reads)
	slices.Sort(p.Aliases)
	p.Reads, p.Aliases = slices.Compact(p.Reads), slices.Compact(p.Aliases)
	p.every = make([]int32, min(maxChunk, maxSlots/max(c.nodes, 1)))
	for i := range p.every {
		p.every[i] = int32(i)
	}
	p.kept = slices.Clone(p.every)
	return p, nil
}

func (c *compiler) fail(at sqlsyntax.Node, format string, args ...any) *node {
	if c.err == nil {
		c.err = sqlsyntax.Errorf(at, format, args...)
	}
	return c.null(catalog.Type{})
}

func (c *compiler) expr(e sqlsyntax.Expr) *node {
	outer := c.at
	if c.at = e; c.nodes > maxOperations || c.err != nil {
		return c.fail(e, "the query has more than %d values and operations", maxOperations)
	}
	n := c.form(e)
	c.at = outer
	return n
}

func (c *compiler) exprs(list ...sqlsyntax.Expr) []*node {
	nodes := make([]*node, 0, len(list))
	for _, e := range list {
		if nodes = append(nodes, c.expr(e)); c.err != nil {
			return slices.Repeat([]*node{c.null(catalog.Type{})}, len(list))
		}
	}
	return nodes
}

func (c *compiler) form(e sqlsyntax.Expr) *node {
	switch e := e.(type) {
	case *sqlsyntax.Literal:
		return c.literal(e)
	case *sqlsyntax.Column:
		return c.path(e.Path)
	case *sqlsyntax.Field:
		return c.field(c.expr(e.X), e.Name)
	case *sqlsyntax.Index:
		return c.index(c.expr(e.X), c.expr(e.Key))
	case *sqlsyntax.Unary:
		if e.Op == "NOT" {
			return c.negated(true, c.condition(e.X))
		}
		return c.sign(e.Op, c.expr(e.X))
	case *sqlsyntax.Binary:
		return c.binary(e)
	case *sqlsyntax.Chain:
		if e.Op == "||" {
			return c.concat(c.exprs(e.Terms...))
		}
		return c.logic(e.Op == "OR", c.expectAll(c.exprs(e.Terms...), 'b', e.Op))
	case *sqlsyntax.Is:
		return c.negated(e.Not, c.is(c.expr(e.X), e.What))
	case *sqlsyntax.In:
		return c.negated(e.Not, c.in(c.expr(e.X), e.List))
	case *sqlsyntax.Between:
		return c.negated(e.Not, c.between(e))
	case *sqlsyntax.Like:
		return c.negated(e.Not, c.like(e))
	case *sqlsyntax.Case:
		return c.caseExpr(e)
	case *sqlsyntax.Cast:
		return c.castExpr(e)
	case *sqlsyntax.Call:
		return c.call(e)
	case *sqlsyntax.Extract:
		return c.extract(c.expect(c.expr(e.X), 't', "EXTRACT"), strings.ToUpper(e.Unit.Text), e.Unit)
	}
	return c.fail(e, "an INTERVAL can only be added to a date or a time, or subtracted from one")
}

func (c *compiler) binary(e *sqlsyntax.Binary) *node {
	if span, ok := e.R.(*sqlsyntax.Interval); ok && (e.Op == "+" || e.Op == "-") {
		return c.addInterval(c.expr(e.L), span, e.Op == "-")
	}
	if span, ok := e.L.(*sqlsyntax.Interval); ok && e.Op == "+" {
		return c.addInterval(c.expr(e.R), span, false)
	}
	a, b := c.expr(e.L), c.expr(e.R)
	switch e.Op {
	case "+", "-", "*", "/", "%":
		return c.arithmetic(e.Op[0], a, b)
	case "AT TIME ZONE":
		return c.atTimeZone(c.expect(a, 'd', e.Op), c.expect(b, 's', e.Op))
	case "IS DISTINCT FROM", "IS NOT DISTINCT FROM":
		return c.negated(e.Op == "IS DISTINCT FROM", c.notDistinct(a, b))
	}
	return c.compare(e.Op, e.OpAt, a, b)
}

func (c *compiler) condition(e sqlsyntax.Expr) *node { return c.expect(c.expr(e), 'b', "a condition") }

// volatile returns a node that is computed for every row.
func (c *compiler) volatile(t catalog.Type, run func(n *node, sel []int32)) *node {
	c.nodes++
	return &node{column: newColumn(t), m: c.m, at: c.at, run: run}
}

// constant returns a node whose value the caller puts in row 0.
func (c *compiler) constant(t catalog.Type) *node {
	n := c.volatile(t, nil)
	n.constant = true
	return n
}

func (c *compiler) null(t catalog.Type) *node {
	n := c.constant(t)
	n.setNull(0)
	return n
}

// typed gives a type to a NULL that has none.
func (c *compiler) typed(x *node, t catalog.Type) *node {
	if x.typ.Kind != 0 {
		return x
	}
	n := c.null(t)
	n.at = x.at
	return n
}

// lazy returns a node whose run evaluates args itself. If they are constants,
// so is it, unless it fails: that is left to the rows that reach it.
func (c *compiler) lazy(t catalog.Type, args []*node, run func(n *node, sel []int32)) *node {
	if c.err != nil {
		return c.null(catalog.Type{})
	}
	n := c.volatile(t, run)
	if slices.ContainsFunc(args, func(arg *node) bool { return !arg.constant }) {
		return n
	}
	if n.eval([]int32{0}); !c.m.failed[0] {
		n.run, n.constant = nil, true
	}
	c.m.failed[0], c.m.errors = false, nil
	return n
}

// eager returns a node whose kernel sees its arguments evaluated, NULLs and all.
func (c *compiler) eager(t catalog.Type, args []*node, kernel func(n *node, sel []int32)) *node {
	return c.lazy(t, args, func(n *node, sel []int32) {
		evalAll(args, sel)
		kernel(n, sel)
	})
}

// strict returns a node that is NULL where an argument is. Its kernel gets the other rows.
func (c *compiler) strict(t catalog.Type, args []*node, kernel func(n *node, sel []int32)) *node {
	return c.lazy(t, args, func(n *node, sel []int32) {
		evalAll(args, sel)
		kernel(n, n.nonNull(sel, args...))
	})
}

// eachRow is strict with a call for each row, for work that outweighs the call.
func (c *compiler) eachRow(t catalog.Type, args []*node, f func(n *node, i int32) error) *node {
	return c.strict(t, args, func(n *node, sel []int32) {
		for _, i := range sel {
			if err := f(n, i); err != nil {
				n.fail(i, err)
			}
		}
	})
}

// let evaluates x once for a body that uses it several times.
func (c *compiler) let(x *node, body func(x *node) *node) *node {
	if x.constant {
		return body(x)
	}
	result := body(&node{column: x.column, m: c.m, at: x.at})
	if result.constant {
		return result
	}
	after := func(result *node) *node {
		return &node{column: result.column, m: c.m, at: c.at, run: func(_ *node, sel []int32) {
			x.eval(sel)
			result.eval(sel)
		}}
	}
	return c.withExact(after(result), []*node{result}, func(_ *compiler, args []*node) *node { return after(args[0]) })
}

// prepared returns a function that gives parse of x's string in a row. A
// constant is parsed now, so that its fault is found at planning.
func prepared[T any](c *compiler, x *node, parse func(string) (T, error)) func(i int32) (T, error) {
	if x.constant && !x.null[0] && c.err == nil {
		value, err := parse(x.strs[0])
		if err != nil {
			c.fail(x.at, "%w", err)
		}
		return func(int32) (T, error) { return value, nil }
	}
	cached := memo(parse)
	return func(i int32) (T, error) { return cached(x.strs[i]) }
}

// memo remembers a few of parse's results.
func memo[T any](parse func(string) (T, error)) func(string) (T, error) {
	cache := map[string]T{}
	return func(s string) (T, error) {
		if value, ok := cache[s]; ok {
			return value, nil
		}
		s = strings.Clone(s)
		value, err := parse(s)
		if err == nil {
			if len(cache) == 256 {
				clear(cache)
			}
			cache[s] = value
		}
		return value, err
	}
}
