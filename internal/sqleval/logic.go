package sqleval

import (
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

// logic is OR or AND. A term sees only the rows that earlier ones left open.
func (c *compiler) logic(or bool, terms []*node) *node {
	if len(terms) == 1 {
		return terms[0]
	}
	decisive := bit(or)
	return c.lazy(booleanType, terms, func(n *node, sel []int32) {
		open := n.scratch(sel)
		for _, term := range terms {
			term.eval(open)
			rest := open[:0]
			for _, i := range open {
				if term.null[i] {
					n.setNull(i)
				} else if term.ints[i] == decisive {
					n.ints[i], n.null[i] = decisive, false
					continue
				}
				rest = append(rest, i)
			}
			open = rest
		}
		for _, i := range open {
			n.ints[i] = 1 - decisive
		}
	})
}

// negated returns NOT x if not is true, and otherwise x.
func (c *compiler) negated(not bool, x *node) *node {
	if !not {
		return x
	}
	return c.strict(booleanType, []*node{x}, func(n *node, sel []int32) {
		for _, i := range sel {
			n.ints[i] = 1 - x.ints[i]
		}
	})
}

func (c *compiler) is(x *node, what string) *node {
	if what != "NULL" {
		return c.notDistinct(c.expect(x, 'b', "IS "+what), c.integer(booleanType, bit(what == "TRUE")))
	}
	return c.eager(booleanType, []*node{x}, func(n *node, sel []int32) {
		for _, i := range sel {
			n.setBool(i, x.null[i])
		}
	})
}

func (c *compiler) caseExpr(e *sqlsyntax.Case) *node {
	build := func(test func(sqlsyntax.Expr) *node) *node {
		var tests, results []*node
		for _, w := range e.Whens {
			if c.err == nil {
				tests, results = append(tests, test(w.If)), append(results, c.expr(w.Then))
			}
		}
		if e.Else == nil {
			return c.branch(tests, append(results, c.null(catalog.Type{})))
		}
		return c.branch(tests, append(results, c.expr(e.Else)))
	}
	if e.Operand == nil {
		return build(c.condition)
	}
	return c.let(c.expr(e.Operand), func(x *node) *node {
		return build(func(value sqlsyntax.Expr) *node { return c.compare("=", value, x, c.expr(value)) })
	})
}

// branch gives each row the result of its first true test, or else the last result.
func (c *compiler) branch(tests, results []*node) *node {
	t, results := c.unify(results)
	if t.Kind == 0 {
		return c.null(t)
	}
	var hits []int32
	return c.lazy(t, slices.Concat(tests, results), func(n *node, sel []int32) {
		open := n.scratch(sel)
		for k, test := range tests {
			test.eval(open)
			rest := open[:0]
			hits = hits[:0]
			for _, i := range open {
				if !test.null[i] && test.ints[i] != 0 {
					hits = append(hits, i)
				} else {
					rest = append(rest, i)
				}
			}
			results[k].eval(hits)
			n.copyFrom(results[k].column, hits)
			open = rest
		}
		results[len(tests)].eval(open)
		n.copyFrom(results[len(tests)].column, open)
	})
}

func (c *compiler) coalesce(args []*node) *node {
	t, args := c.unify(args)
	if t.Kind == 0 {
		return c.null(t)
	}
	return c.lazy(t, args, func(n *node, sel []int32) {
		open := n.scratch(sel)
		for _, x := range args {
			x.eval(open)
			n.copyFrom(x.column, open)
			rest := open[:0]
			for _, i := range open {
				if n.null[i] = x.null[i]; x.null[i] {
					rest = append(rest, i)
				}
			}
			open = rest
		}
	})
}

func (c *compiler) nullIf(args []*node) *node {
	return c.let(args[0], func(x *node) *node {
		return c.branch([]*node{c.compare("=", c.at, x, args[1])}, []*node{c.null(x.typ), x})
	})
}

// unify casts values to their common type, which has Kind 0 if all are bare NULLs.
func (c *compiler) unify(values []*node) (catalog.Type, []*node) {
	values = slices.Clone(values)
	temporal := slices.ContainsFunc(values, func(x *node) bool { return x.typ.Kind.IsTemporal() })
	var t catalog.Type
	for k, x := range values {
		if temporal {
			x = c.moment(x)
			values[k] = x
		}
		common, ok := commonType(t, x.typ)
		if !ok {
			c.fail(x.at, "%s and %s have no common type; CAST one of them", typeName(t), typeName(x.typ))
		}
		t = common
	}
	for k, x := range values {
		values[k] = c.cast(x, t)
	}
	return t, values
}

func commonType(a, b catalog.Type) (catalog.Type, bool) {
	switch {
	case a.Kind == 0:
		return b, true
	case b.Kind == 0 || a.Equal(b) && a.Precision >= b.Precision && a.HasPrecision == b.HasPrecision:
		return a, true
	case a.Kind.IsNumeric() && b.Kind.IsNumeric():
		return catalog.Type{Kind: max(a.Kind, b.Kind), Precision: max(a.Precision, b.Precision), Scale: max(a.Scale, b.Scale)}, true
	case hasDate(a) && hasDate(b):
		if b.Nanos() {
			a, b = b, a
		}
		return withKind(a, max(a.Kind, b.Kind)), true
	case a.Kind == catalog.Time && b.Kind == catalog.Time:
		return timeType, true
	case a.Kind != b.Kind || a.Kind == catalog.Struct && !slices.Equal(fieldNames(a), fieldNames(b)):
		return a, false
	}
	t := catalog.Type{Kind: a.Kind, Fields: slices.Clone(a.Fields)}
	for k := range t.Fields {
		var ok bool
		if t.Fields[k].Type, ok = commonType(a.Fields[k].Type, b.Fields[k].Type); !ok {
			return a, false
		}
	}
	return t, true
}
