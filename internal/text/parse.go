package text

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// ErrNotUTF8 reports a STRING in some other encoding.
var ErrNotUTF8 = errors.New("the text is not UTF-8")

// Parse appends the scalar that s spells, or leaves v as it was. It never drops
// digits, except as a FLOAT or a DOUBLE must. Spaces around anything but a
// STRING are ignored.
func Parse(v *abi.Vector, s string) error {
	if v.Type.Kind == catalog.String {
		if !utf8.ValidString(s) {
			return ErrNotUTF8
		}
		v.AppendString(s)
		return nil
	}
	switch s = strings.TrimSpace(s); v.Type.Kind {
	case catalog.TinyInt, catalog.SmallInt, catalog.Int, catalog.BigInt:
		return parseInteger(v, s)
	case catalog.Float, catalog.Double:
		return parseFloat(v, s)
	case catalog.Decimal:
		return parseDecimal(v, s)
	case catalog.Boolean:
		return parseBool(v, s)
	case catalog.Bytes:
		return parseBytes(v, s)
	case catalog.Date, catalog.Time, catalog.Timestamp, catalog.TimestampLTZ:
		m, err := ParseMoment(s)
		if err == nil {
			return m.AppendTo(v)
		}
		if errors.Is(err, ErrDayOrMonth) {
			return err
		}
	}
	return notA(v)
}

var examples = [catalog.Struct + 1]string{
	catalog.Boolean: "true or false", catalog.Bytes: "base64", catalog.Float: "1234.5", catalog.Double: "1234.5",
	catalog.Decimal: "1234.5", catalog.Date: "2024-02-29", catalog.Time: "10:00:00",
	catalog.Timestamp: "2024-02-29T10:00:00", catalog.TimestampLTZ: "2024-02-29T10:00:00Z",
}

func notA(v *abi.Vector) error {
	if example := examples[v.Type.Kind]; example != "" {
		return fmt.Errorf("the value is not a valid %s (such as %s)", v.Type, example)
	}
	return fmt.Errorf("the value is not a valid %s", v.Type)
}

func parseInteger(v *abi.Vector, s string) error {
	n, err := strconv.ParseInt(s, 10, 64)
	fits := err == nil
	if !fits { // 5.0 and 1e3 are integers too
		d, err := catalog.ParseDec(s)
		if err != nil && !errors.Is(err, catalog.ErrOverflow) {
			return notA(v)
		}
		whole, exact, _ := d.Rescale(0)
		if !exact {
			return fmt.Errorf("the value has a fraction, which %s does not keep; declare DECIMAL or DOUBLE", v.Type)
		}
		n = int64(whole.Lo)
		fits = err == nil && whole.Hi == n>>63
	}
	if !fits {
		return fmt.Errorf("the value is out of range for %s; declare DECIMAL(38,0) or STRING", v.Type)
	}
	if shift := 64 - 8*abi.Width(v.Type.Kind); n<<shift>>shift != n {
		return fmt.Errorf("the value is out of range for %s; declare BIGINT", v.Type)
	}
	v.AppendInt(n)
	return nil
}

func parseFloat(v *abi.Vector, s string) error {
	f, err := strconv.ParseFloat(s, 8*abi.Width(v.Type.Kind))
	switch {
	case errors.Is(err, strconv.ErrRange), err == nil && f == 0 && underflows(s):
		return fmt.Errorf("the value is out of range for %s; declare a wider type or STRING", v.Type)
	case err != nil || strings.ContainsAny(s, "xX_"): // Go's own spellings
		return notA(v)
	}
	v.AppendFloat(f)
	return nil
}

// underflows reports whether a number that was read as zero is not.
func underflows(s string) bool {
	s = strings.TrimLeft(s, "+-0.")
	return s != "" && s[0]-'0' < 10
}

func parseDecimal(v *abi.Vector, s string) error {
	d, err := catalog.ParseDec(s)
	if err != nil && !errors.Is(err, catalog.ErrOverflow) {
		return notA(v)
	}
	exact := true
	if err == nil {
		d, exact, err = d.Rescale(v.Type.Scale)
	}
	switch {
	case err != nil || !d.Fits(v.Type.Precision):
		return fmt.Errorf("the value has too many digits for %s; declare a greater precision or STRING", v.Type)
	case !exact:
		return fmt.Errorf("the value has more digits after the point than %s keeps; declare a greater scale", v.Type)
	}
	v.AppendDec(d)
	return nil
}

func parseBool(v *abi.Vector, s string) error {
	switch strings.ToLower(s) {
	case "true", "t", "yes", "y", "on", "1":
		v.AppendBool(true)
	case "false", "f", "no", "n", "off", "0":
		v.AppendBool(false)
	default:
		return notA(v)
	}
	return nil
}

func parseBytes(v *abi.Vector, s string) error {
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(s, "-_") {
		encoding = base64.RawURLEncoding
	}
	data, err := encoding.AppendDecode(v.Data, []byte(strings.TrimRight(s, "=")))
	if err != nil {
		return notA(v)
	}
	v.Data = data
	v.End()
	return nil
}
