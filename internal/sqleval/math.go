package sqleval

import (
	"errors"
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

func wholes(mode rounding) binder {
	return func(c *compiler, args []*node) *node {
		return c.eachRow(intType, args, func(n *node, i int32) error { return n.setInteger(i, args[0].column, mode) })
	}
}

// rounds is ROUND, which keeps the type, or TRUNC, which gives a DOUBLE.
func rounds(mode rounding) binder {
	return func(c *compiler, args []*node) *node {
		x, digits, t := args[0], c.optional(args, 1, c.integer(intType, 0)), args[0].typ
		whole := math.Round
		if mode == towardZero {
			t, whole = doubleType, math.Trunc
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

func (c *compiler) mod(args []*node) *node {
	a, b := c.exact(args[0]), args[1]
	return c.eachRow(b.typ, []*node{a, b}, func(n *node, i int32) error {
		if a.ints != nil && b.ints != nil && b.ints[i] != 0 {
			return n.setInt(i, a.ints[i]%b.ints[i])
		}
		return n.setExact(i, '%', a.column, b.column, towardZero)
	})
}
