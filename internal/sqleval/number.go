package sqleval

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// Exact arithmetic takes a float for its shortest decimal text, so that 0.1 is
// one tenth. It tries catalog.Dec first, and big.Rat for what that cannot hold.

var (
	errNotFinite = errors.New("NaN and Infinity have no exact value")
	errOverflow  = errors.New("overflow")
)

func overflow(t catalog.Type) error {
	return fmt.Errorf("%w: the value is out of range for %s", errOverflow, t)
}

func (c *column) float(i int32) float64 {
	switch {
	case c.floats != nil:
		return c.floats[i]
	case c.decs == nil:
		return float64(c.ints[i])
	}
	return floatOf(c.decs[i])
}

func floatOf(d catalog.Dec) float64 {
	if d.Scale <= 22 && d.Fits(15) { // both are exact, so the quotient is rounded once
		return float64(int64(d.Lo)) / math.Pow10(d.Scale)
	}
	return d.Float64()
}

// bigFloat returns an integer or a float, which is not NaN, unrounded.
func (c *column) bigFloat(i int32) *big.Float {
	if c.floats != nil {
		return big.NewFloat(c.floats[i])
	}
	return new(big.Float).SetInt64(c.ints[i])
}

func (c *column) appendShortest(b []byte, i int32) []byte {
	return strconv.AppendFloat(b, c.floats[i], 'e', -1, 8*abi.Width(c.typ.Kind))
}

func (c *column) dec(i int32) (catalog.Dec, bool) {
	switch {
	case c.decs != nil:
		return c.decs[i], true
	case c.ints != nil:
		return catalog.NewDec(c.ints[i], 0), true
	}
	var buf [32]byte
	d, err := catalog.ParseDec(view(c.appendShortest(buf[:0], i)))
	return d, err == nil
}

// rat returns nil for NaN and the infinities.
func (c *column) rat(i int32) *big.Rat {
	if d, ok := c.dec(i); ok {
		return new(big.Rat).SetFrac(d.Unscaled(), powerOfTen(d.Scale))
	}
	r, _ := new(big.Rat).SetString(string(c.appendShortest(nil, i)))
	return r
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// align brings two decimals to one scale, if both then fit.
func align(d, e catalog.Dec) (catalog.Dec, catalog.Dec, bool) {
	var err error
	if d.Scale < e.Scale {
		d, _, err = d.Rescale(e.Scale)
	} else if e.Scale < d.Scale {
		e, _, err = e.Rescale(d.Scale)
	}
	return d, e, err == nil
}

func (c *column) setInt(i int32, n int64) error {
	if shift := 64 - 8*abi.Width(c.typ.Kind); n<<shift>>shift != n {
		return overflow(c.typ)
	}
	c.ints[i] = n
	return nil
}

// setWhole sets an integer from a float that has no fraction.
func (c *column) setWhole(i int32, f float64) error {
	if math.IsNaN(f) {
		return errNotFinite
	}
	if f < -(1<<63) || f >= 1<<63 {
		return overflow(c.typ)
	}
	return c.setInt(i, int64(f))
}

func (c *column) setFloat(i int32, f float64) error {
	if c.floats[i] = f; c.typ.Kind == catalog.Float {
		if c.floats[i] = float64(float32(f)); math.IsInf(c.floats[i], 0) && !math.IsInf(f, 0) {
			return overflow(c.typ)
		}
	}
	return nil
}

// setDec sets a DECIMAL, rounding half away from zero, or an integer from a whole number.
func (c *column) setDec(i int32, d catalog.Dec) error {
	d, _, err := d.Rescale(c.typ.Scale)
	switch {
	case err == nil && c.decs != nil && d.Fits(c.typ.Precision):
		c.decs[i] = d
		return nil
	case err == nil && c.ints != nil && d.Hi == int64(d.Lo)>>63:
		return c.setInt(i, int64(d.Lo))
	}
	return overflow(c.typ)
}

// rounding says what becomes of the digits that do not fit.
type rounding uint8

const (
	halfUp rounding = iota
	towardZero
	upward
	downward
)

// awayFromZero reports whether a number that lost digits moves a unit outward.
func (mode rounding) awayFromZero(sign int, atLeastHalf bool) bool {
	return mode == halfUp && atLeastHalf || mode == upward && sign > 0 || mode == downward && sign < 0
}

// setRat sets a number of any type. A nil r is not finite.
func (c *column) setRat(i int32, r *big.Rat, mode rounding) error {
	if r == nil {
		return errNotFinite
	}
	if c.floats != nil {
		f, _ := r.Float64()
		return c.setFloat(i, f)
	}
	d, err := catalog.DecFromBig(roundRat(r, c.typ.Scale, mode), c.typ.Scale)
	if err != nil {
		return overflow(c.typ)
	}
	return c.setDec(i, d)
}

// roundRat returns r times ten to the power of digits, as an integer.
func roundRat(r *big.Rat, digits int, mode rounding) *big.Int {
	a, b := powerOfTen(max(digits, 0)), powerOfTen(max(-digits, 0))
	q, rest := new(big.Int).QuoRem(a.Mul(a, r.Num()), b.Mul(b, r.Denom()), new(big.Int))
	if rest.Sign() != 0 && mode.awayFromZero(r.Sign(), rest.Lsh(rest, 1).CmpAbs(b) >= 0) {
		q.Add(q, big.NewInt(int64(r.Sign())))
	}
	return q
}

// roundDec rounds d to a number of digits after the point, which may be negative.
func roundDec(d catalog.Dec, digits int, mode rounding) (catalog.Dec, error) {
	dropped := d.Scale - digits
	switch {
	case dropped <= 0:
		return d, nil
	case dropped <= 18 && d.Fits(18):
		n, unit := int64(d.Lo), int64(math.Pow10(dropped))
		rest := n % unit
		if n -= rest; rest != 0 && mode.awayFromZero(d.Sign(), 2*max(rest, -rest) >= unit) {
			n += unit * int64(d.Sign())
		}
		return catalog.NewDec(n, d.Scale), nil
	}
	q := roundRat(new(big.Rat).SetInt(d.Unscaled()), -dropped, mode)
	return catalog.DecFromBig(q.Mul(q, powerOfTen(max(-digits, 0))), max(digits, 0))
}

// setRounded sets a number of any type from another, rounded to digits after the point.
func (c *column) setRounded(i int32, x *column, j int32, digits int, mode rounding) error {
	if d, ok := x.dec(j); ok {
		if d, err := roundDec(d, digits, mode); err == nil && c.floats != nil {
			return c.setFloat(i, floatOf(d))
		} else if err == nil {
			return c.setDec(i, d)
		}
	}
	r := x.rat(j)
	if r == nil && c.floats != nil {
		return c.setFloat(i, x.floats[j])
	} else if r == nil {
		return errNotFinite
	}
	q := roundRat(r, digits, mode)
	return c.setRat(i, r.SetFrac(q.Mul(q, powerOfTen(max(-digits, 0))), powerOfTen(max(digits, 0))), mode)
}
