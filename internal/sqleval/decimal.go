package sqleval

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

// A literal such as 0.1 is a DOUBLE, as in SeaTunnel, but beside a DECIMAL it is
// the DECIMAL that was written, as in standard SQL. The same goes for what is
// made only of such literals and integers, such as 1 + qty * 0.1. Each of these
// nodes knows how to build its exact form, which then takes its place.

// exact returns the DECIMAL form of x if it has one, and otherwise x.
func (c *compiler) exact(x *node) *node {
	if x.exact == nil {
		return x
	}
	if !isLiteral(x) {
		c.revised()
	}
	outer := c.at
	c.at = x.at
	defer func() { c.at = outer }()
	return x.exact()
}

// asWritten is exact for a literal alone. It leaves any other node as it is.
func (c *compiler) asWritten(x *node) *node {
	if isLiteral(x) {
		return c.exact(x)
	}
	return x
}

func isLiteral(x *node) bool {
	_, ok := x.at.(*sqlsyntax.Literal)
	return ok
}

// isLongLiteral reports whether x is written as a DECIMAL, with no exponent, but has too many digits for one.
func isLongLiteral(x *node) bool {
	e, ok := x.at.(*sqlsyntax.Literal)
	return ok && isApproximate(x) && !strings.ContainsAny(e.Text, "eE")
}

func isDecimal(x *node) bool { return x.typ.Kind == catalog.Decimal }

// isApproximate reports whether x is a float that has no exact form.
func isApproximate(x *node) bool { return isFloat(x.typ) && x.exact == nil }

func (c *compiler) allExact(args []*node) []*node {
	exact := make([]*node, len(args))
	for k, x := range args {
		exact[k] = c.exact(x)
	}
	return exact
}

// withExact gives n an exact form if its arguments allow one: what build makes of theirs.
func (c *compiler) withExact(n *node, args []*node, build binder) *node {
	if isFloat(n.typ) && !slices.ContainsFunc(args, isApproximate) {
		n.exact = func() *node { return build(c, c.allExact(args)) }
	}
	return n
}

// areDecimal reports whether numbers are worked on as DECIMALs: one is, and none is approximate.
func areDecimal(args ...*node) bool {
	return slices.ContainsFunc(args, isDecimal) && !slices.ContainsFunc(args, isApproximate)
}

// reciprocal returns 1 / x, if x is a constant and that has an end.
func reciprocal(x *node) (catalog.Dec, bool) {
	if !x.constant || x.null[0] {
		return catalog.Dec{}, false
	}
	r := x.rat(0)
	if r == nil || r.Sign() == 0 {
		return catalog.Dec{}, false
	}
	scale, ends := r.Inv(r).FloatPrec()
	d, err := catalog.ParseDec(r.FloatString(scale))
	return d, ends && err == nil
}

// decimalWith returns the DECIMAL with so many digits before and after the point. Past 38 in all, those before give way.
func decimalWith(whole, scale int) catalog.Type {
	return catalog.DecimalOf(min(max(whole+scale, 1), catalog.MaxPrecision), scale)
}

// wholeDigits returns how many digits an integer or a DECIMAL may have before the point.
func wholeDigits(t catalog.Type) int {
	if t.Kind.IsInteger() {
		return [...]int{catalog.TinyInt: 3, catalog.SmallInt: 5, catalog.Int: 10, catalog.BigInt: 19}[t.Kind]
	}
	return t.Precision - t.Scale
}

// typeOfDec returns the narrowest type that holds d.
func typeOfDec(d catalog.Dec) catalog.Type {
	precision := max(d.Scale, 1)
	for !d.Fits(precision) {
		precision++
	}
	return catalog.DecimalOf(precision, d.Scale)
}

// typeBesideDecimal returns x's type, except that an integer constant has only the digits that it needs.
func typeBesideDecimal(x *node) catalog.Type {
	if x.constant && x.typ.Kind.IsInteger() {
		return typeOfDec(catalog.NewDec(x.ints[0], 0))
	}
	return x.typ
}

// productScale is the scale that a product may keep at the cost of its whole
// digits, when it cannot have all of both. It leaves 14 of those.
const productScale = 24

// decimalResult returns the type of an operator on DECIMALs and integers.
func decimalResult(op byte, a, b *node) catalog.Type {
	s, t := typeBesideDecimal(a), typeBesideDecimal(b)
	whole, scale := max(wholeDigits(s), wholeDigits(t)), max(s.Scale, t.Scale)
	switch {
	case op == '+' || op == '-':
		return decimalWith(whole+1, scale)
	case op == '*':
		whole = wholeDigits(s) + wholeDigits(t)
		return decimalWith(whole, min(s.Scale+t.Scale, max(catalog.MaxPrecision-whole, scale, productScale)))
	case b.typ.Kind.IsInteger(): // the result is no larger than the dividend
		return decimalWith(wholeDigits(s), scale)
	case op == '%' && a.typ.Kind.IsInteger(): // nor a remainder than the divisor
		return decimalWith(wholeDigits(t), scale)
	case op == '/' && b.constant && wholeDigits(t) == 0:
		return decimalWith(whole+t.Scale, scale)
	}
	return decimalWith(whole, scale)
}

// decimalArithmetic is exact, or fails the row. Only a quotient is rounded.
func (c *compiler) decimalArithmetic(op byte, a, b *node) *node {
	given := []*node{a, b}
	a, b = c.exact(a), c.exact(b)
	t := decimalResult(op, a, b)
	c.noteRescaled(t, given...)
	mayLoseDigits := op == '*' && a.typ.Scale+b.typ.Scale > t.Scale
	advice := "cast the operands to DECIMALs with fewer digits after the point, or one of them to DOUBLE"
	if t.Precision < catalog.MaxPrecision {
		advice = "cast the dividend to a DECIMAL with more digits"
	}
	return c.eachRow(t, []*node{a, b}, func(n *node, i int32) error {
		if mayLoseDigits && !fitsScale(new(big.Rat).Mul(a.rat(i), b.rat(i)), t.Scale) {
			return fmt.Errorf("the product has more digits after the point than %s holds; %s", t, advice)
		}
		err := n.setExact(i, op, a.column, b.column)
		if err != nil && errors.Is(err, errOverflow) {
			return fmt.Errorf("%w; %s", err, advice)
		}
		return err
	})
}

func fitsScale(r *big.Rat, scale int) bool {
	digits, ends := r.FloatPrec()
	return ends && digits <= scale
}
