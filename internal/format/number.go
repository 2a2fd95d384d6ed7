package format

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// PointAdvice and CommaAdvice say what settles a number that MayBeThousands.
const (
	PointAdvice = `if 1.200 means 1200, set decimal_separator: ",", and otherwise decimal_separator: "."`
	CommaAdvice = `if 1,200 means 1200, set decimal_separator: ".", and otherwise decimal_separator: ","`
)

// ungroup returns a number whose fraction starts at point, and whose digits may
// be in groups, as Go would spell it.
func ungroup(s string, point byte) (_ string, ok bool) {
	start := 0
	if s != "" && (s[0] == '-' || s[0] == '+') {
		start = 1
	}
	i := digitsEnd(s, start)
	if i == start {
		return "", false
	}
	if i == len(s) {
		return s, true
	}
	plain := append(make([]byte, 0, 32), s[:i]...)
	if mark := groupMark(s[i:], point); mark != "" && i-start <= 3 && s[start] != '0' {
		for strings.HasPrefix(s[i:], mark) {
			from := i + len(mark)
			i = digitsEnd(s, from)
			// India has 12,34,567.
			if lakh := mark == "," && i-from == 2 && strings.HasPrefix(s[i:], mark); i-from != 3 && !lakh {
				return "", false
			}
			plain = append(plain, s[from:i]...)
		}
	}
	if end := digitsEnd(s, i+1); end > i+1 && s[i] == point {
		plain, i = append(append(plain, '.'), s[i+1:end]...), end
	}
	if i < len(s) {
		if _, err := strconv.Atoi(s[i+1:]); s[i]|0x20 != 'e' || err != nil {
			return "", false
		}
	}
	return string(append(plain, s[i:]...)), true
}

// groupMark returns the separator of thousands that s starts with, or "".
func groupMark(s string, point byte) string {
	for _, mark := range [...]string{",", ".", " ", "'", "\u2019", "\u00a0", "\u202f"} {
		if strings.HasPrefix(s, mark) && mark[0] != point {
			return mark
		}
	}
	return ""
}

// commaFacts says in which ways text with a comma could be a number.
func commaFacts(s string) (t traits) {
	if _, ok := ungroup(s, ','); ok {
		t |= isCommaNumber
	}
	if _, ok := ungroup(s, '.'); ok {
		t |= isGroupedNumber
	}
	return t
}

// commaHelp returns the options that would read such text as a number.
func commaHelp(t traits) string {
	switch t & (isCommaNumber | isGroupedNumber) {
	case isCommaNumber:
		return `if a comma marks the fraction, set decimal_separator: ","`
	case isGroupedNumber:
		return `if a point marks the fraction and commas group the digits, set decimal_separator: "."`
	}
	return CommaAdvice
}

// MayBeThousands reports whether s is such as 1.200 or 1,200, whose mark may group digits or start a fraction.
func MayBeThousands(s string, mark byte) bool {
	abs := s
	if s != "" && (s[0] == '-' || s[0] == '+') {
		abs = s[1:]
	}
	at := len(abs) - 4
	return at >= 1 && at <= 3 && abs[at] == mark && abs[0] != '0' && digitsEnd(abs, 0) == at && digitsEnd(abs, at+1) == len(abs)
}

// DecimalMark returns the one decimal mark with which s is a number, or 0 if both fit or neither does.
func DecimalMark(s string) byte {
	switch commaFacts(strings.Replace(s, "\u2212", "-", 1)) {
	case isCommaNumber:
		return ','
	case isGroupedNumber:
		return '.'
	}
	return 0
}

var cutNumber = regexp.MustCompile(`^-?\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)$`)

// IsCutNumber reports whether s is how Excel saves a number of 12 digits or more.
func IsCutNumber(s string) bool { return len(s) > 4 && s[len(s)-4] == 'E' && cutNumber.MatchString(s) }

func (p *Values) parseNumber(v *abi.Vector, s string) error {
	s = strings.Replace(s, "\u2212", "-", 1)
	if p.Point != 0 {
		if plain, ok := ungroup(s, p.Point); ok {
			s = plain
		} else if p.Point == ',' && strings.Contains(s, ".") {
			return errors.New("the number has a point, but decimal_separator is a comma")
		}
	}
	return ParseNumber(v, s)
}

// ParseNumber is text.Parse, but keeps a long id from being rounded to a DOUBLE.
func ParseNumber(v *abi.Vector, s string) error {
	if abs := strings.TrimLeft(s, "+-0"); v.Type.Kind == catalog.Double && len(abs) > 15 && digitsEnd(abs, 0) == len(abs) && !fitsDouble(abs, abs) {
		if f, err := strconv.ParseFloat(abs, 64); err == nil && strconv.FormatFloat(f, 'f', 0, 64) != abs {
			return errors.New("DOUBLE would change the last digits of the integer; declare BIGINT, DECIMAL(38,0) or STRING")
		}
	}
	return text.Parse(v, s)
}

// AppendUnscaled appends the text of a decimal of any width, whose digits are a
// big-endian two's-complement integer.
func AppendUnscaled(b, unscaled []byte, scale int) []byte {
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), n)
		b = append(b, '-')
	}
	if scale > 0 {
		b = fmt.Appendf(b, "%0*d", scale+1, n)
		return slices.Insert(b, len(b)-scale, '.')
	}
	return append(n.Append(b, 10), strings.Repeat("0", -scale*n.Sign())...)
}

var tens = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// AppendNumber appends the short, plain number that s starts with to an INT, a
// BIGINT or a DOUBLE, and returns its length. If there is none, or if whole is
// set and more follows it, it appends nothing and returns 0.
func AppendNumber(v *abi.Vector, s string, whole bool) int {
	start := 0
	if s != "" && s[0] == '-' {
		start = 1
	}
	var n int64
	i := start
	for ; i < len(s) && s[i]-'0' < 10; i++ {
		n = n*10 + int64(s[i]-'0')
	}
	digits, scale := i-start, 0
	if digits == 0 || digits > 18 || digits > 1 && s[start] == '0' {
		return 0
	}
	double := v.Type.Kind == catalog.Double
	if double && i < len(s) && s[i] == '.' {
		for i++; i < len(s) && s[i]-'0' < 10; i++ {
			n, scale = n*10+int64(s[i]-'0'), scale+1
		}
		if scale == 0 || scale > 1 && s[i-1] == '0' {
			return 0
		}
	}
	if start == 1 {
		n = -n
	}
	switch {
	case i < len(s) && (whole || s[i] == '.' || s[i]|0x20 == 'e'), n == 0 && start == 1:
		return 0
	case double && digits+scale <= 15: // both sides are exact, so the quotient is rounded right
		v.AppendFloat(float64(n) / tens[scale])
	case v.Type.Kind == catalog.BigInt, v.Type.Kind == catalog.Int && n == int64(int32(n)):
		v.AppendInt(n)
	default:
		return 0
	}
	return i
}
