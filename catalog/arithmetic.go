package catalog

import (
	"errors"
	"math/big"
	"math/bits"
)

// ErrDivisionByZero is the error of Div with a zero divisor.
var ErrDivisionByZero = errors.New("division by zero")

// Rescale returns d at another scale, rounding half away from zero, and
// whether nothing was lost by it.
func (d Dec) Rescale(scale int) (out Dec, exact bool, err error) {
	if scale < 0 || scale > MaxPrecision || d.Scale < 0 || d.Scale > MaxPrecision {
		return Dec{}, false, ErrOverflow
	}
	if scale == d.Scale {
		return d, true, nil
	}
	out, left := d.Abs().pushZeros(max(scale-d.Scale, 0))
	if left > 0 {
		return Dec{}, false, ErrOverflow
	}
	var last, lost uint64
	for range d.Scale - scale {
		hi := uint64(out.Hi)
		out.Hi = int64(hi / 10)
		out.Lo, last = bits.Div64(hi%10, out.Lo, 10)
		lost |= last
	}
	if out.Scale = scale; last >= 5 {
		out = out.plus(Dec{Lo: 1})
	}
	if d.Hi < 0 {
		out = out.Neg()
	}
	return out, lost == 0, nil
}

func (d Dec) plus(e Dec) Dec {
	lo, carry := bits.Add64(d.Lo, e.Lo, 0)
	return Dec{d.Hi + e.Hi + int64(carry), lo, d.Scale}
}

// Cmp returns -1, 0 or 1 as d is below, equal to or above e.
func (d Dec) Cmp(e Dec) int {
	switch {
	case d.Scale != e.Scale:
		scale := max(d.Scale, e.Scale)
		return d.shifted(scale - d.Scale).Cmp(e.shifted(scale - e.Scale))
	case d == e:
		return 0
	case d.Hi < e.Hi || d.Hi == e.Hi && d.Lo < e.Lo:
		return -1
	}
	return 1
}

// Add returns d + e exactly, at the larger of their scales.
func (d Dec) Add(e Dec) (Dec, error) {
	if d.Scale == e.Scale && d.Fits(MaxPrecision-1) && e.Fits(MaxPrecision-1) {
		return d.plus(e), nil
	}
	scale := max(d.Scale, e.Scale)
	sum := d.shifted(scale - d.Scale)
	return DecFromBig(sum.Add(sum, e.shifted(scale-e.Scale)), scale)
}

// Sub returns d - e exactly, at the larger of their scales.
func (d Dec) Sub(e Dec) (Dec, error) { return d.Add(e.Neg()) }

// Mul returns d × e at the given scale, rounding half away from zero.
func (d Dec) Mul(e Dec, scale int) (Dec, error) {
	if d.Fits(19) && e.Fits(19) && d.Scale+e.Scale <= MaxPrecision {
		hi, lo := bits.Mul64(d.Abs().Lo, e.Abs().Lo)
		product := Dec{int64(hi), lo, d.Scale + e.Scale}
		if d.Hi < 0 != (e.Hi < 0) {
			product = product.Neg()
		}
		product, _, err := product.Rescale(scale)
		return product, err
	}
	product := d.shifted(scale)
	return quotient(product.Mul(product, e.Unscaled()), NewDec(1, 0).shifted(d.Scale+e.Scale), scale)
}

// Div returns d ÷ e at the given scale, rounding half away from zero.
func (d Dec) Div(e Dec, scale int) (Dec, error) {
	if e.Sign() == 0 {
		return Dec{}, ErrDivisionByZero
	}
	return quotient(d.shifted(scale+e.Scale), e.shifted(d.Scale), scale)
}

// shifted returns the unscaled value with n more zeros.
func (d Dec) shifted(n int) *big.Int {
	power := big.NewInt(10)
	return power.Mul(power.Exp(power, big.NewInt(int64(n)), nil), d.Unscaled())
}

func quotient(a, b *big.Int, scale int) (Dec, error) {
	q, r := new(big.Int).QuoRem(a, b, new(big.Int))
	if r.Lsh(r, 1).CmpAbs(b) >= 0 {
		q.Add(q, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return DecFromBig(q, scale)
}
