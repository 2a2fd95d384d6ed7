package sqleval

import (
	"fmt"
	"math"
	"math/big"

	"github.com/millrace-project/millrace/catalog"
)

func (c *compiler) arithmetic(op byte, a, b *node) *node {
	if a.typ.Kind.IsTemporal() && (op == '+' || op == '-') {
		return c.fail(a.at, "%c on a %s needs an INTERVAL, such as INTERVAL 1 DAY; for a difference, use DATEDIFF", op, a.typ)
	}
	a, b = c.expect(a, 'n', string(op)), c.expect(b, 'n', string(op))
	switch {
	case areDecimal(a, b):
		return c.decimalArithmetic(op, a, b)
	case isFloat(a.typ) || isFloat(b.typ):
		return c.doubleArithmetic(op, a, b)
	}
	return c.strict(catalog.TypeOf(max(a.typ.Kind, b.typ.Kind, catalog.Int)), []*node{a, b}, func(n *node, sel []int32) {
		n.integerArithmetic(op, a.ints, b.ints, sel)
	})
}

func (c *compiler) doubleArithmetic(op byte, a, b *node) *node {
	if isDecimal(a) && isLongLiteral(b) || isDecimal(b) && isLongLiteral(a) {
		return c.fail(c.at, "a number beside a DECIMAL may have up to %d digits; shorten it, or CAST it AS DOUBLE", catalog.MaxPrecision)
	}
	c.noteRescaled(doubleType, a, b)
	x, y := c.widened(a), c.widened(b)
	n := c.strict(doubleType, []*node{x, y}, func(n *node, sel []int32) { floatArithmetic(op, n.floats, x.floats, y.floats, sel) })
	if op != '/' {
		return c.withExact(n, []*node{a, b}, func(c *compiler, args []*node) *node { return c.decimalArithmetic(op, args[0], args[1]) })
	}
	// A quotient of DECIMALs is rounded, so only one that can be a product has an exact form.
	factor, ok := reciprocal(b)
	if !ok {
		return n
	}
	return c.withExact(n, []*node{a, b}, func(c *compiler, args []*node) *node {
		return c.decimalArithmetic('*', args[0], c.decimal(factor))
	})
}

// widened returns a number whose floats hold it as a DOUBLE.
func (c *compiler) widened(x *node) *node {
	if x.floats != nil {
		return x
	}
	return c.strict(doubleType, []*node{x}, func(n *node, sel []int32) {
		for _, i := range sel {
			if x.ints != nil {
				n.floats[i] = float64(x.ints[i])
			} else {
				n.floats[i] = floatOf(x.decs[i])
			}
		}
	})
}

func floatArithmetic(op byte, out, xs, ys []float64, sel []int32) {
	for _, i := range sel {
		switch x, y := xs[i], ys[i]; op {
		case '+':
			out[i] = x + y
		case '-':
			out[i] = x - y
		case '*':
			out[i] = x * y
		case '/':
			out[i] = x / y
		default:
			out[i] = math.Mod(x, y)
		}
	}
}

func (n *node) integerArithmetic(op byte, xs, ys []int64, sel []int32) {
	out, narrow := n.ints, n.typ.Kind == catalog.Int
	for _, i := range sel {
		var r int64
		var wrapped bool
		switch x, y := xs[i], ys[i]; {
		case op == '*':
			r = x * y
			wrapped = uint64(x|y)>>31 != 0 && x != 0 && (r/x != y || x == -1 && y == math.MinInt64)
		case op == '+':
			r = x + y
			wrapped = (x^r)&(y^r) < 0
		case op == '-':
			r = x - y
			wrapped = (x^y)&(x^r) < 0
		case y == 0:
			n.fail(i, catalog.ErrDivisionByZero)
		case op == '/':
			r = x / y
			wrapped = y == -1 && x == math.MinInt64
		default:
			r = x % y
		}
		if out[i] = r; wrapped || narrow && int64(int32(r)) != r {
			n.fail(i, integerOverflow(n.typ))
		}
	}
}

func integerOverflow(t catalog.Type) error {
	if t.Kind == catalog.BigInt {
		return fmt.Errorf("%w; cast an operand to DECIMAL(38,0)", overflow(t))
	}
	return fmt.Errorf("%w; cast an operand to BIGINT", overflow(t))
}

// setExact sets row i, a DECIMAL, to the exact result of an operator, rounded once.
func (c *column) setExact(i int32, op byte, a, b *column) error {
	d, ok := a.dec(i)
	e, alsoOK := b.dec(i)
	if ok && alsoOK {
		if r, ok := decArithmetic(op, d, e, c.typ.Scale); ok {
			return c.setDec(i, r)
		}
	}
	return c.setByFractions(i, op, a, b)
}

// setByFractions is the slow way of setExact, which takes any numbers.
func (c *column) setByFractions(i int32, op byte, a, b *column) error {
	x, y := a.rat(i), b.rat(i)
	switch {
	case x == nil || y == nil:
		return errNotFinite
	case op == '+':
		x.Add(x, y)
	case op == '-':
		x.Sub(x, y)
	case op == '*':
		x.Mul(x, y)
	case y.Sign() == 0:
		return catalog.ErrDivisionByZero
	case op == '/':
		x.Quo(x, y)
	default:
		times := new(big.Rat).Quo(x, y)
		x.Sub(x, times.Mul(times.SetInt(roundRat(times, 0, towardZero)), y))
	}
	return c.setRat(i, x, halfUp)
}

// decArithmetic is the quick way, for operands that are small enough.
func decArithmetic(op byte, d, e catalog.Dec, scale int) (catalog.Dec, bool) {
	if op == '*' {
		r, err := d.Mul(e, scale)
		return r, err == nil
	}
	d, e, ok := align(d, e)
	switch {
	case !ok:
		return d, false
	case op == '+' || op == '-':
		if op == '-' {
			e = e.Neg()
		}
		r, err := d.Add(e)
		return r, err == nil
	case e.Sign() == 0 || scale >= 18 || !d.Fits(18-scale) || !e.Fits(18):
		return d, false
	case op == '%':
		return catalog.NewDec(int64(d.Lo)%int64(e.Lo), d.Scale), true
	}
	x, y := int64(d.Abs().Lo)*int64(math.Pow10(scale)), int64(e.Abs().Lo)
	return catalog.NewDec((2*x+y)/(2*y)*int64(d.Sign()*e.Sign()), scale), true
}

func (c *compiler) sign(op string, x *node) *node {
	if x = c.expect(x, 'n', op); op == "+" {
		return x
	}
	return c.signed(x, false)
}

// signed is -x or, with abs, ABS(x).
func (c *compiler) signed(x *node, abs bool) *node {
	result := c.eachRow(x.typ, []*node{x}, func(n *node, i int32) error {
		switch {
		case x.floats != nil && abs:
			n.floats[i] = math.Abs(x.floats[i])
		case x.floats != nil:
			n.floats[i] = -x.floats[i]
		default:
			d, _ := x.dec(i)
			if !abs || d.Sign() < 0 {
				d = d.Neg()
			}
			return n.setDec(i, d)
		}
		return nil
	})
	return c.withExact(result, []*node{x}, func(c *compiler, args []*node) *node { return c.signed(args[0], abs) })
}
