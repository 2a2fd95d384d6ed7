package format

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// Values says how an input spells its scalars. The zero Values is the usual way.
type Values struct {
	Patterns
	// DecimalComma reads 1.234,5 as 1234.5.
	DecimalComma bool
}

var commaNumber = regexp.MustCompile(`^[-+]?(\d+|[1-9]\d{0,2}([. \x{a0}\x{202f}]\d{3})+)(,\d+)?([eE][-+]?\d+)?$`)

var toPoint = strings.NewReplacer(".", "", " ", "", "\u00a0", "", "\u202f", "", ",", ".")

// Parse is text.Parse with the input's spellings, for text that is known to be UTF-8.
func (p *Values) Parse(v *abi.Vector, s string) error {
	if p.ParsePlain(v, s) {
		return nil
	}
	switch kind := v.Type.Kind; {
	case kind.IsTemporal():
		return p.parseMoment(v, strings.TrimSpace(s))
	case !kind.IsNumeric():
		return text.Parse(v, s)
	}
	s = strings.TrimSpace(s)
	if p.DecimalComma && commaNumber.MatchString(s) {
		s = toPoint.Replace(s)
	} else if p.DecimalComma && strings.Contains(s, ".") {
		return errors.New("the number has a point, but decimal_separator is a comma")
	}
	err := text.Parse(v, s)
	if err != nil && strings.Contains(s, ",") && commaNumber.MatchString(s) {
		return fmt.Errorf(`%w; if its comma marks the fraction, set decimal_separator: ","`, err)
	}
	return err
}

func (p *Values) parseMoment(v *abi.Vector, s string) error {
	if m, ok := p.parse(s); ok {
		return m.AppendTo(v)
	}
	option, example := "date_format", "dd/MM/yyyy"
	switch v.Type.Kind {
	case catalog.Time:
		option, example = "time_format", "HH.mm"
	case catalog.Timestamp, catalog.TimestampLTZ:
		option, example = "datetime_format", "dd/MM/yyyy HH:mm:ss"
	}
	// With a pattern, 01/13/2024 must not pass as month first among dates that are day first.
	if p.For(v.Type.Kind) != nil && !isoShaped(s) {
		return fmt.Errorf("the value is not a valid %s in the pattern of %s", v.Type, option)
	}
	m, err := text.ParseMoment(s)
	switch {
	case errors.Is(err, text.ErrDayOrMonth):
		return fmt.Errorf("%w; say which, such as %s: %q", err, option, example)
	case err != nil:
		return fmt.Errorf("%w; for another spelling, set %s", text.Parse(v, s), option)
	}
	return m.AppendTo(v)
}

// isoShaped reports whether s starts as 2024-02-29 or 10:00:00 does.
func isoShaped(s string) bool {
	return len(s) >= 10 && s[4] == '-' && s[7] == '-' && s[5]-'0' < 10 || len(s) >= 8 && s[2] == ':' && s[5] == ':'
}

// ParsePlain appends s if it is spelled in one of the commonest ways, which are
// quick to read and fit any inferred column of v's type. Otherwise it returns false.
func (p *Values) ParsePlain(v *abi.Vector, s string) bool {
	switch v.Type.Kind {
	case catalog.String:
		v.AppendString(s)
		return true
	case catalog.BigInt, catalog.Int, catalog.Double:
		return !p.DecimalComma && s != "" && AppendNumber(v, s, true) == len(s)
	case catalog.Boolean:
		if s == "true" || s == "false" {
			v.AppendBool(s == "true")
			return true
		}
	case catalog.Timestamp:
		if len(s) == 19 && p.Timestamp == nil && v.Type.Precision <= 6 {
			seconds, ok := text.ParseSeconds(s)
			if ok {
				v.AppendInt(seconds * 1e6)
			}
			return ok
		}
	}
	return false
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
