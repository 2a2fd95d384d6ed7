package sqleval

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

// order is the outcome of a comparison; an operator is the set of those that satisfy it.
type order uint8

const (
	less order = 1 << iota
	equal
	greater
	unordered // NaN, or values of which one can only say that they differ
)

func orderOf(sign int) order { return 1 << (sign + 1) }

func satisfying(op string) order {
	switch op {
	case "=":
		return equal
	case "<":
		return less
	case "<=":
		return less | equal
	case ">":
		return greater
	case ">=":
		return greater | equal
	}
	return less | greater | unordered
}

// comparator returns how to compare row i of a with row j of b, or nil if their types do not allow it.
func comparator(a, b *column) func(i, j int32) order {
	switch s, t := a.typ, b.typ; {
	case s.Kind.IsNumeric() && t.Kind.IsNumeric():
		return numberComparator(a, b)
	case s.Kind != t.Kind:
		return nil
	case a.strs != nil:
		return func(i, j int32) order { return orderOf(strings.Compare(a.strs[i], b.strs[j])) }
	case s.Nanos() != t.Nanos():
		return func(i, j int32) order { return orderOf(a.utc(i).Compare(b.utc(j))) }
	case a.ints != nil:
		return func(i, j int32) order { return orderOf(cmp.Compare(a.ints[i], b.ints[j])) }
	case !s.Equal(t):
		return nil
	}
	return func(i, j int32) order {
		if a.refs[i].vec.Same(a.refs[i].at, b.refs[j].vec, b.refs[j].at) {
			return equal
		}
		return unordered
	}
}

func numberComparator(a, b *column) func(i, j int32) order {
	switch {
	case a.ints != nil && b.ints != nil:
		return func(i, j int32) order { return orderOf(cmp.Compare(a.ints[i], b.ints[j])) }
	case a.decs == nil && b.decs == nil:
		return func(i, j int32) order {
			o := compareFloats(a.float(i), b.float(j))
			if o == equal && math.Abs(a.float(i)) >= 1<<53 { // an integer may have been rounded
				return orderOf(a.bigFloat(i).Cmp(b.bigFloat(j)))
			}
			return o
		}
	}
	return func(i, j int32) order {
		d, ok := a.dec(i)
		if e, alsoOK := b.dec(j); ok && alsoOK {
			if d, e, ok = align(d, e); ok {
				return orderOf(d.Cmp(e))
			}
		}
		if x, y := a.rat(i), b.rat(j); x != nil && y != nil {
			return orderOf(x.Cmp(y))
		}
		return compareFloats(a.float(i), b.float(j))
	}
}

func compareFloats(x, y float64) order {
	switch {
	case x < y:
		return less
	case x > y:
		return greater
	case x == y:
		return equal
	}
	return unordered
}

// comparable brings two operands to types that compare, where there are such.
func (c *compiler) comparable(a, b *node) (*node, *node) {
	a, b = c.facing(a, b), c.facing(b, a)
	if a.refs != nil && b.refs != nil && !a.typ.Equal(b.typ) {
		if t, ok := commonType(a.typ, b.typ); ok {
			c.revised()
			return c.cast(a, t), c.cast(b, t)
		}
	}
	if a.typ.Kind != b.typ.Kind && hasDate(a.typ) && hasDate(b.typ) {
		kind := max(a.typ.Kind, b.typ.Kind)
		return c.cast(a, withKind(a.typ, kind)), c.cast(b, withKind(b.typ, kind))
	}
	return a, b
}

// facing reads a literal in the light of what it is compared with.
func (c *compiler) facing(x, other *node) *node {
	switch t := other.typ; {
	case x.typ.Kind == 0:
		return c.typed(x, t)
	case t.Kind == 0:
		return x
	case t.Kind.IsTemporal():
		return c.moment(x)
	case x.constant && x.typ.Kind == catalog.String && t.Kind != catalog.String && !t.Kind.IsNested():
		return c.quotedValue(x, other)
	case t.Kind == catalog.Decimal:
		return c.exact(x)
	case t.Kind.IsInteger() && x.constant && isFloat(x.typ) && math.Abs(x.floats[0]) >= 1<<52:
		return c.asWritten(x)
	case t.Kind == catalog.Float && x.constant && x.exact != nil:
		return c.asFloat(x)
	}
	return x
}

// quotedValue reads constant text as the number, BOOLEAN or BYTES that it is compared with.
func (c *compiler) quotedValue(x, other *node) *node {
	if x.null[0] {
		return c.null(other.typ)
	}
	c.revised()
	t := other.typ
	if t.Kind.IsInteger() || t.Kind == catalog.Decimal {
		// The text keeps all its digits: '19.994' is not the DECIMAL(5,2) 19.99.
		if d, err := catalog.ParseDec(strings.TrimSpace(x.strs[0])); err == nil {
			return c.decimal(d)
		}
	} else if value := c.convert(x, t); value.constant {
		return value
	}
	return c.fail(x.at, "%s is not a valid %s, so it cannot be compared with one", quoted(x.strs[0]), t)
}

// asFloat returns a constant as a FLOAT, if that prints the same: the FLOAT 0.1 is not the DOUBLE 0.1.
func (c *compiler) asFloat(x *node) *node {
	narrow := float64(float32(x.floats[0]))
	if narrow == x.floats[0] || strconv.FormatFloat(narrow, 'e', -1, 32) != strconv.FormatFloat(x.floats[0], 'e', -1, 64) {
		return x
	}
	c.revised()
	return c.convert(x, catalog.TypeOf(catalog.Float))
}

func (c *compiler) incomparable(at sqlsyntax.Node, a, b *node) *node {
	return c.fail(at, "cannot compare %s and %s; CAST one of them", typeName(a.typ), typeName(b.typ))
}

func (c *compiler) compare(op string, at sqlsyntax.Node, a, b *node) *node {
	a, b = c.comparable(a, b)
	wanted, compare, args := satisfying(op), comparator(a.column, b.column), []*node{a, b}
	equality := wanted == equal || wanted&unordered != 0
	switch {
	case !equality && (compare == nil || a.refs != nil):
		return c.fail(at, "cannot order %s and %s; CAST one of them", typeName(a.typ), typeName(b.typ))
	case compare == nil:
		return c.incomparable(at, a, b)
	case a.ints != nil && b.ints != nil && a.typ.Nanos() == b.typ.Nanos():
		return c.strict(booleanType, args, func(n *node, sel []int32) { compareAll(n.ints, a.ints, b.ints, wanted, sel) })
	case a.floats != nil && b.floats != nil:
		return c.strict(booleanType, args, func(n *node, sel []int32) { compareAll(n.ints, a.floats, b.floats, wanted, sel) })
	case a.strs != nil && equality:
		return c.strict(booleanType, args, func(n *node, sel []int32) {
			out, xs, ys := n.ints, a.strs, b.strs
			for _, i := range sel {
				out[i] = bit((xs[i] == ys[i]) == (wanted == equal))
			}
		})
	}
	return c.strict(booleanType, args, func(n *node, sel []int32) {
		for _, i := range sel {
			n.setBool(i, compare(i, i)&wanted != 0)
		}
	})
}

func compareAll[T int64 | float64](out []int64, xs, ys []T, wanted order, sel []int32) {
	ifLess, ifEqual, ifGreater, otherwise := bit(wanted&less != 0), bit(wanted&equal != 0), bit(wanted&greater != 0), bit(wanted&unordered != 0)
	for _, i := range sel {
		switch x, y := xs[i], ys[i]; {
		case x < y:
			out[i] = ifLess
		case x > y:
			out[i] = ifGreater
		case x == y:
			out[i] = ifEqual
		default:
			out[i] = otherwise
		}
	}
}

func (c *compiler) notDistinct(a, b *node) *node {
	a, b = c.comparable(a, b)
	compare := comparator(a.column, b.column)
	if compare == nil {
		return c.incomparable(c.at, a, b)
	}
	return c.eager(booleanType, []*node{a, b}, func(n *node, sel []int32) {
		for _, i := range sel {
			n.setBool(i, a.null[i] == b.null[i] && (a.null[i] || compare(i, i) == equal))
		}
	})
}

func (c *compiler) between(e *sqlsyntax.Between) *node {
	return c.let(c.expr(e.X), func(x *node) *node {
		return c.logic(false, []*node{c.compare(">=", e.Low, x, c.expr(e.Low)), c.compare("<=", e.High, x, c.expr(e.High))})
	})
}

// in looks plain integers and strings up in a set, and compares with any other item.
func (c *compiler) in(x *node, list []sqlsyntax.Expr) *node {
	return c.let(x, func(x *node) *node {
		var terms []*node
		ints, strs := map[int64]bool{}, map[string]bool{}
		for _, item := range list {
			if e, ok := item.(*sqlsyntax.Literal); ok && e.Kind == sqlsyntax.String && x.typ.Kind == catalog.String {
				strs[e.Text] = true
			} else if n, ok := integerLiteral(item); ok && x.typ.Kind.IsInteger() {
				ints[n] = true
			} else if c.err == nil {
				terms = append(terms, c.compare("=", item, x, c.expr(item)))
			}
		}
		if len(ints)+len(strs) > 0 {
			terms = slices.Insert(terms, 0, c.strict(booleanType, []*node{x}, func(n *node, sel []int32) {
				for _, i := range sel {
					n.setBool(i, x.strs != nil && strs[x.strs[i]] || x.ints != nil && ints[x.ints[i]])
				}
			}))
		}
		return c.logic(true, terms)
	})
}

func integerLiteral(e sqlsyntax.Expr) (int64, bool) {
	if l, ok := e.(*sqlsyntax.Literal); ok && l.Kind == sqlsyntax.Integer {
		n, err := strconv.ParseInt(l.Text, 10, 64)
		return n, err == nil
	}
	return 0, false
}

// extreme is GREATEST or LEAST. It skips NULLs.
func extreme(wanted order) binder {
	return func(c *compiler, given []*node) *node {
		t, args := c.unify(given)
		if t.Kind.IsNested() {
			return c.fail(c.at, "cannot order %s", typeName(t))
		}
		choice := c.eager(t, args, func(n *node, sel []int32) {
			n.copyFrom(args[0].column, sel)
			for _, x := range args[1:] {
				compare, better := comparator(x.column, n.column), n.scratch(nil)
				for _, i := range sel {
					if !x.null[i] && (n.null[i] || compare(i, i) == wanted) {
						better, n.null[i] = append(better, i), false
					}
				}
				n.copyFrom(x.column, better)
				n.rows = better
			}
		})
		return c.withExact(choice, given, extreme(wanted))
	}
}
