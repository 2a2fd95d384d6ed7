package catalog

import (
	"errors"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

// MaxPrecision is the most digits that a DECIMAL holds.
const MaxPrecision = 38

// ErrOverflow reports a number with more digits than its type holds.
var ErrOverflow = errors.New("decimal overflow")

var errNotDecimal = errors.New("not a decimal number")

// Dec is an exact decimal number: a 128-bit two's-complement integer, divided
// by ten to the power of Scale, which is 0 to MaxPrecision. Arithmetic whose
// result has more digits than that returns ErrOverflow.
type Dec struct {
	Hi    int64
	Lo    uint64
	Scale int
}

// NewDec returns unscaled divided by ten to the power of scale.
func NewDec(unscaled int64, scale int) Dec { return Dec{unscaled >> 63, uint64(unscaled), scale} }

// powers holds ten to the power of 0 to MaxPrecision.
var powers = func() (p [MaxPrecision + 1]Dec) {
	p[0].Lo = 1
	for i := 1; i < len(p); i++ {
		p[i] = p[i-1].push(0)
	}
	return p
}()

// push appends a digit to a number that is not negative and has room for it.
func (d Dec) push(digit byte) Dec {
	hi, lo := bits.Mul64(d.Lo, 10)
	lo, carry := bits.Add64(lo, uint64(digit), 0)
	return Dec{d.Hi*10 + int64(hi+carry), lo, d.Scale}
}

// ParseDec reads a number such as "-12.50" or "1.25e3", exactly. Its scale is
// that of the text, less any trailing zeros that do not fit in 38 digits.
func ParseDec(s string) (Dec, error) {
	negative := strings.HasPrefix(s, "-")
	if negative || strings.HasPrefix(s, "+") {
		s = s[1:]
	}
	var d Dec
	digits, zeros, point := 0, 0, false // zeros are those read but not yet pushed
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '.' && !point:
			point = true
		case c|0x20 == 'e' && digits > 0:
			exponent, err := strconv.ParseInt(s[i+1:], 10, 16)
			if err != nil {
				return Dec{}, errNotDecimal
			}
			d.Scale -= int(exponent)
			i = len(s)
		case !isDigit(c):
			return Dec{}, errNotDecimal
		default:
			if digits++; point {
				d.Scale++
			}
			if c == '0' {
				zeros++
				continue
			}
			if d, zeros = d.pushZeros(zeros); zeros > 0 || !d.Fits(MaxPrecision-1) {
				return Dec{}, ErrOverflow
			}
			d = d.push(c - '0')
		}
	}
	if digits == 0 {
		return Dec{}, errNotDecimal
	}
	d, err := d.settle(zeros)
	if negative {
		d = d.Neg()
	}
	return d, err
}

// pushZeros appends as many of n zeros as fit, and returns how many are left.
func (d Dec) pushZeros(n int) (Dec, int) {
	if d.Sign() == 0 {
		return d, 0
	}
	for ; n > 0 && d.Fits(MaxPrecision-1); n-- {
		d = d.push(0)
	}
	return d, n
}

// settle appends the trailing zeros and brings the scale within 0 to MaxPrecision.
func (d Dec) settle(zeros int) (Dec, error) {
	if d.Sign() == 0 {
		return Dec{Scale: min(max(d.Scale, 0), MaxPrecision)}, nil
	}
	shift := min(max(d.Scale, 0), MaxPrecision) - d.Scale
	if zeros += shift; zeros < 0 {
		return Dec{}, ErrOverflow
	}
	d, left := d.pushZeros(zeros)
	if d.Scale += shift - left; d.Scale < 0 {
		return Dec{}, ErrOverflow
	}
	return d, nil
}

// Sign returns -1, 0 or 1.
func (d Dec) Sign() int {
	switch {
	case d.Hi < 0:
		return -1
	case d.Hi == 0 && d.Lo == 0:
		return 0
	}
	return 1
}

// Neg returns -d.
func (d Dec) Neg() Dec {
	lo, borrow := bits.Sub64(0, d.Lo, 0)
	return Dec{-d.Hi - int64(borrow), lo, d.Scale}
}

// Abs returns d without its sign.
func (d Dec) Abs() Dec {
	if d.Hi < 0 {
		return d.Neg()
	}
	return d
}

// Fits reports whether the unscaled value has at most precision digits. It
// panics unless precision is 0 to MaxPrecision.
func (d Dec) Fits(precision int) bool {
	a, limit := d.Abs(), powers[precision]
	return uint64(a.Hi) < uint64(limit.Hi) || a.Hi == limit.Hi && a.Lo < limit.Lo
}

// Append appends d to b with all the digits of its scale.
func (d Dec) Append(b []byte) []byte {
	if d.Hi < 0 {
		b, d = append(b, '-'), d.Neg()
	}
	var buf [40]byte
	digits := buf[:0]
	if d.Hi == 0 {
		digits = strconv.AppendUint(digits, d.Lo, 10)
	} else {
		high, low := bits.Div64(uint64(d.Hi), d.Lo, 1e19)
		digits = strconv.AppendUint(digits, high, 10)
		digits = digits[:len(digits)+19]
		for i := range 19 {
			digits[len(digits)-1-i], low = '0'+byte(low%10), low/10
		}
	}
	whole := len(digits) - d.Scale
	switch {
	case d.Scale <= 0:
		return append(b, digits...)
	case whole > 0:
		return append(append(append(b, digits[:whole]...), '.'), digits[whole:]...)
	}
	for b = append(b, "0."...); whole < 0; whole++ {
		b = append(b, '0')
	}
	return append(b, digits...)
}

// String returns what Append appends.
func (d Dec) String() string { return string(d.Append(nil)) }

// Float64 returns the nearest float.
func (d Dec) Float64() float64 {
	f, _ := strconv.ParseFloat(d.String(), 64) // 39 digits are always in range
	return f
}

// Unscaled returns d times ten to the power of its scale.
func (d Dec) Unscaled() *big.Int {
	n := big.NewInt(d.Hi)
	return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(d.Lo))
}

// DecFromBig is NewDec for any integer of up to 38 digits.
func DecFromBig(unscaled *big.Int, scale int) (Dec, error) {
	if unscaled.BitLen() > 127 || scale < 0 || scale > MaxPrecision {
		return Dec{}, ErrOverflow
	}
	hi := new(big.Int).Rsh(unscaled, 64)
	d := Dec{Hi: hi.Int64(), Scale: scale}
	if d.Lo = hi.Sub(unscaled, hi.Lsh(hi, 64)).Uint64(); !d.Fits(MaxPrecision) {
		return Dec{}, ErrOverflow
	}
	return d, nil
}
