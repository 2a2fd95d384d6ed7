package sqleval

import (
	"errors"
	"fmt"
	"math"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqleval/portable"
)

var errNotPositive = errors.New("a logarithm needs a number above zero")

func maps(f func(float64) float64) binder {
	return func(c *compiler, args []*node) *node {
		x := c.widened(args[0])
		return c.strict(doubleType, []*node{x}, func(n *node, sel []int32) {
			for _, i := range sel {
				n.floats[i] = f(x.floats[i])
			}
		})
	}
}

func combines(f func(x, y float64) float64) binder {
	return func(c *compiler, args []*node) *node {
		return c.eachRow(doubleType, args, func(n *node, i int32) error { return n.setFloat(i, f(args[0].float(i), args[1].float(i))) })
	}
}

func logarithm(f func(float64) float64) binder {
	return func(c *compiler, args []*node) *node {
		return c.eachRow(doubleType, args, func(n *node, i int32) error {
			if x := args[0].float(i); x <= 0 {
				return errNotPositive
			}
			return n.setFloat(i, f(args[0].float(i)))
		})
	}
}

func (c *compiler) log(args []*node) *node {
	return c.eachRow(doubleType, args, func(n *node, i int32) error {
		switch base, x := args[0].float(i), args[1].float(i); {
		case base <= 0 || x <= 0:
			return errNotPositive
		case base == 10:
			return n.setFloat(i, portable.Log10(x))
		default:
			return n.setFloat(i, portable.Log(x)/portable.Log(base))
		}
	})
}

func (c *compiler) cot(args []*node) *node {
	return c.eachRow(doubleType, args, func(n *node, i int32) error {
		tan := portable.Tan(args[0].float(i))
		if tan == 0 {
			return catalog.ErrDivisionByZero
		}
		return n.setFloat(i, 1/tan)
	})
}

func (c *compiler) signum(args []*node) *node {
	return c.eachRow(intType, args, func(n *node, i int32) error {
		x := args[0].float(i)
		return n.setInt(i, bit(x > 0)-bit(x < 0))
	})
}

// wholes is FLOOR or CEIL.
func wholes(mode rounding) binder {
	return func(c *compiler, args []*node) *node {
		x := args[0]
		if isFloat(x.typ) {
			return c.wholeOfFloat(x, mode)
		}
		t := wholeType(x.typ)
		if t.Kind != catalog.Int {
			c.revised()
		}
		return c.eachRow(t, args, func(n *node, i int32) error { return n.setRounded(i, x.column, i, 0, mode) })
	}
}

// wholeType returns the first of INT, BIGINT and DECIMAL that holds any value of t, rounded to a whole number.
func wholeType(t catalog.Type) catalog.Type {
	switch digits := wholeDigits(t); {
	case t.Kind.IsInteger():
		return catalog.TypeOf(max(t.Kind, catalog.Int))
	case digits <= 9:
		return intType
	case digits <= 18:
		return bigIntType
	default:
		return decimalWith(digits+1, 0)
	}
}

// wholeOfFloat gives an INT, as SeaTunnel does, unless it is cast to another number.
func (c *compiler) wholeOfFloat(x *node, mode rounding) *node {
	name, whole := "FLOOR", math.Floor
	if mode == upward {
		name, whole = "CEIL", math.Ceil
	}
	result := c.eachRow(intType, []*node{x}, func(n *node, i int32) error {
		err := n.setWhole(i, whole(x.floats[i]))
		if err == nil || !errors.Is(err, errOverflow) {
			return err
		}
		wider := "BIGINT"
		if math.Abs(x.floats[i]) >= 1e38 {
			wider = "DOUBLE"
		} else if math.Abs(x.floats[i]) >= 1<<63 {
			wider = "DECIMAL(38,0)"
		}
		return fmt.Errorf("%w; write CAST(%s(...) AS %s)", err, name, wider)
	})
	result.unbounded = maps(func(f float64) float64 { return whole(f) + 0 })(c, []*node{x}) // adding 0 turns -0.0 into 0.0
	return result
}

// rounds is ROUND or TRUNC.
func rounds(mode rounding) binder {
	return func(c *compiler, args []*node) *node {
		x, digits, t := args[0], c.optional(args, 1, c.integer(intType, 0)), args[0].typ
		whole := math.Round
		if mode == towardZero {
			whole = math.Trunc
		}
		switch {
		case mode == halfUp && t.Kind == catalog.Decimal: // 9.99 may become 10.00
			t = decimalWith(wholeDigits(t)+1, t.Scale)
		case mode == halfUp:
		case t.Kind == catalog.BigInt || t.Kind == catalog.Decimal:
			c.revised()
		default: // as in SeaTunnel, since a DOUBLE holds all of these
			t = doubleType
		}
		return c.eachRow(t, []*node{x, digits}, func(n *node, i int32) error {
			const most = 400 // no number has digits further from the point
			if digits.ints[i] == 0 && x.typ.Kind == catalog.Double {
				return n.setFloat(i, whole(x.floats[i])+0) // adding 0 turns -0.0 into 0.0
			}
			return n.setRounded(i, x.column, i, int(min(max(digits.ints[i], -most), most)), mode)
		})
	}
}

// mod is %, except that integers give b's type, and floats count as their shortest text.
func (c *compiler) mod(args []*node) *node {
	a, b := args[0], args[1]
	var t catalog.Type
	switch {
	case areDecimal(a, b):
		a, b = c.exact(a), c.exact(b)
		t = decimalResult('%', a, b)
	case a.typ.Kind.IsInteger():
		t = b.typ
	case a.typ.Kind == catalog.Float && b.typ.Kind == catalog.Float:
		t = b.typ
	default:
		a, t = c.asWritten(a), doubleType
	}
	if old := args[1].typ; t.Kind != old.Kind || t.Scale != old.Scale {
		c.revised()
	}
	return c.eachRow(t, []*node{a, b}, func(n *node, i int32) error {
		if a.ints != nil && b.ints != nil && b.ints[i] != 0 {
			return n.setInt(i, a.ints[i]%b.ints[i])
		}
		if n.floats != nil {
			return n.setByFractions(i, '%', a.column, b.column)
		}
		return n.setExact(i, '%', a.column, b.column)
	})
}
