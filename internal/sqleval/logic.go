package sqleval

import (
	"fmt"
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
func (c *compiler) branch(tests, given []*node) *node {
	t, results := c.unify(given)
	if t.Kind == 0 {
		return c.null(t)
	}
	var hits []int32
	choice := c.lazy(t, slices.Concat(tests, results), func(n *node, sel []int32) {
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
	return c.withExact(choice, given, func(c *compiler, results []*node) *node { return c.branch(tests, results) })
}

func (c *compiler) coalesce(given []*node) *node {
	t, args := c.unify(given)
	if t.Kind == 0 {
		return c.null(t)
	}
	choice := c.lazy(t, args, func(n *node, sel []int32) {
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
	return c.withExact(choice, given, (*compiler).coalesce)
}

func (c *compiler) nullIf(args []*node) *node {
	return c.let(args[0], func(x *node) *node {
		return c.branch([]*node{c.compare("=", c.at, x, args[1])}, []*node{c.null(x.typ), x})
	})
}

// unify casts values to their common type, which has Kind 0 if all are bare NULLs.
func (c *compiler) unify(given []*node) (catalog.Type, []*node) {
	values := slices.Clone(given)
	temporal := slices.ContainsFunc(values, func(x *node) bool { return x.typ.Kind.IsTemporal() })
	decimal := areDecimal(values...)
	var t catalog.Type
	for k, x := range values {
		own := x.typ
		switch {
		case temporal:
			x = c.moment(x)
			own = x.typ
		case decimal:
			x = c.exact(x)
			own = typeBesideDecimal(x)
		}
		common, ok := commonType(t, own)
		if !ok {
			c.fail(x.at, "%s and %s have no common type; CAST one of them", typeName(t), typeName(x.typ))
		}
		t, values[k] = common, x
	}
	c.noteRescaled(t, given...)
	for k, x := range values {
		values[k] = c.promote(x, t)
	}
	return t, values
}

// promote is a cast that nobody wrote, so it fails a row whose number a float would round.
func (c *compiler) promote(x *node, t catalog.Type) *node {
	mayRound := isFloat(t) && x.typ.Kind.IsNumeric() && !t.Holds(x.typ)
	if !mayRound {
		return c.cast(x, t)
	}
	rounded := newColumn(t)
	compare := numberComparator(rounded, x.column)
	return c.eachRow(t, []*node{x}, func(n *node, i int32) error {
		if err := rounded.setFloat(0, x.float(i)); err != nil {
			return err
		}
		if compare(0, i) != equal {
			return fmt.Errorf("the %s has more digits than %s holds; CAST the values to one type", x.typ, t)
		}
		n.floats[i] = rounded.floats[0]
		return nil
	})
}

func commonNumber(a, b catalog.Type) catalog.Type {
	switch kind := max(a.Kind, b.Kind); {
	case kind != catalog.Decimal:
		return catalog.TypeOf(kind)
	case isFloat(a) || isFloat(b):
		return doubleType
	}
	return decimalWith(max(wholeDigits(a), wholeDigits(b)), max(a.Scale, b.Scale))
}

func commonType(a, b catalog.Type) (catalog.Type, bool) {
	switch {
	case a.Kind == 0:
		return b, true
	case b.Kind == 0 || a.Equal(b) && a.Precision >= b.Precision && a.HasPrecision == b.HasPrecision:
		return a, true
	case a.Kind.IsNumeric() && b.Kind.IsNumeric():
		return commonNumber(a, b), true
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
