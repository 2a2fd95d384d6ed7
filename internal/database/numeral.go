package database

import (
	"strconv"
	"strings"
)

// numeral is a number of any size: digits × 10^exponent. Digits has no zero at either end.
type numeral struct {
	negative     bool
	digits       string
	exponent     int
	leadingZeros bool
}

// parseNumeral reads a number such as -12.50 or 1.25e3.
func parseNumeral(s string) (n numeral, ok bool) {
	s, negative := strings.CutPrefix(s, "-")
	if !negative {
		s = strings.TrimPrefix(s, "+")
	}
	var exponent int64
	if e := strings.IndexAny(s, "eE"); e >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(s[e+1:], 10, 32); err != nil {
			return n, false
		}
		s = s[:e]
	}
	whole, fraction, _ := strings.Cut(s, ".")
	digits := whole + fraction
	if digits == "" || strings.TrimLeft(digits, "0123456789") != "" {
		return n, false
	}
	n.leadingZeros = len(whole) > 1 && whole[0] == '0'
	digits = strings.TrimLeft(digits, "0")
	if digits == "" {
		return n, true
	}
	n.negative, n.digits = negative, strings.TrimRight(digits, "0")
	n.exponent = int(exponent) - len(fraction) + len(digits) - len(n.digits)
	return n, true
}

// sameNumber reports whether a and b are spellings of one number.
func sameNumber(a, b string) bool {
	x, isNumber := parseNumeral(a)
	y, isNumberToo := parseNumeral(b)
	return isNumber && isNumberToo && x.negative == y.negative && x.digits == y.digits && x.exponent == y.exponent
}
