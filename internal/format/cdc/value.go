package cdc

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/text"
)

var (
	errAmbiguous = errors.New("the value could be a decimal's digits or their base64; " +
		"say which with --read '{decimal_encoding: string}' or '{decimal_encoding: base64}'")
	errDuration = errors.New("the TIME is negative or longer than a day; declare STRING")
	errBase64   = errors.New("the value is not a decimal in base64")
	errZeroDate = errors.New("MySQL's zero dates are read as NULL; declare STRING to keep them")
)

// infinity is the error for a date or a timestamp that no type holds. It is PostgreSQL's text for the value.
type infinity string

func (infinity) Error() string {
	return "the value is infinite; declare STRING, or BIGINT to keep its number"
}

// infinite returns the infinity that Debezium's count of ticks stands for, or "".
func infinite(n int64, tick time.Duration) infinity {
	switch {
	case n == 9223372036825200000, n == math.MaxInt64, tick == day && (n == 2146033979 || n == math.MaxInt32):
		return "infinity"
	case n == -9223372036832400000, n == math.MinInt64, tick == day && (n == -2147472691 || n == math.MinInt32):
		return "-infinity"
	}
	return ""
}

func errUnit(t catalog.Type) error {
	return fmt.Errorf("the value is a number, and nothing says its unit; declare %s(3) for milliseconds, "+
		"%[1]s(6) for microseconds or %[1]s(9) for nanoseconds", t.Kind)
}

// converter turns JSON values into those of a vector, on one goroutine.
// After an error, the caller truncates the vector.
type converter struct {
	*Options
	values format.Values
	buf    []byte
}

// value appends the value whose JSON text is raw.
func (c *converter) value(v *abi.Vector, w *wire, raw string) error {
	kind := v.Type.Kind
	switch first := raw[0]; {
	case first == '"':
		return c.text(v, w, json.Unquote(raw))
	case first == 'n':
		v.AppendNull()
		return nil
	case first == '{' && (w.coding == variable || kind.IsNumeric()):
		o := members(raw)
		if scale, ok := parameter(o, "scale"); ok {
			return c.unscaled(v, o.text("value"), scale)
		}
		return errMismatch(v, "an object")
	case w.coding == ticks && !kind.IsNumeric():
		return through(v, w.typ, func(v *abi.Vector) error { return appendTicks(v, raw, w.tick) })
	case kind == catalog.String:
		v.Data = json.Compact(v.Data, raw)
		v.End()
		return nil
	case first == '{' || first == '[':
		return c.nested(v, w, raw)
	case kind == catalog.Boolean:
		return text.Parse(v, raw)
	case first == 't' || first == 'f':
		return errMismatch(v, "a boolean")
	case kind == catalog.Date:
		return appendTicks(v, raw, day)
	case kind.IsTemporal() && v.Type.HasPrecision:
		return appendTicks(v, raw, tickOf(v.Type.Precision))
	case kind.IsTemporal():
		return errUnit(v.Type)
	case !kind.IsNumeric():
		return errMismatch(v, "a number")
	}
	return appendNumber(v, raw)
}

func errMismatch(v *abi.Vector, what string) error {
	return fmt.Errorf("the value is %s, which %s does not hold", what, v.Type)
}

// through appends a value that is read as type t, by way of its text if v is of another kind.
func through(v *abi.Vector, t catalog.Type, read func(*abi.Vector) error) error {
	if v.Type.Kind == t.Kind {
		return read(v)
	}
	own := abi.NewVector(t, 1)
	err := read(own)
	if word, ok := errors.AsType[infinity](err); ok && v.Type.Kind == catalog.String {
		v.AppendString(string(word))
		return nil
	}
	if err != nil {
		return err
	}
	return text.Parse(v, string(text.Append(nil, own, 0)))
}

func appendNumber(v *abi.Vector, s string) error {
	if format.AppendNumber(v, s, true) > 0 {
		return nil
	}
	err := format.ParseNumber(v, s)
	if err != nil && v.Type.Kind == catalog.Decimal {
		// A FLOAT that was sent as a double has digits that it never had.
		if f, _ := strconv.ParseFloat(s, 64); float64(float32(f)) == f && len(s) > 10 && isShortest(f, s) &&
			text.Parse(v, strconv.FormatFloat(f, 'f', -1, 32)) == nil {
			return nil
		}
	}
	return err
}

// isShortest reports whether s is f as a program prints a double, and not a decimal that only lies near it.
func isShortest(f float64, s string) bool {
	mantissa := func(s string) string {
		s, _, _ = strings.Cut(strings.ToLower(s), "e")
		return strings.Trim(strings.Replace(s, ".", "", 1), "-0")
	}
	given := mantissa(s)
	// Java before 19 sometimes prints a digit more than it must.
	return given == mantissa(strconv.FormatFloat(f, 'e', -1, 64)) || given == mantissa(strconv.FormatFloat(f, 'e', 16, 64))
}

// appendTicks appends a count of ticks since 1970, or since midnight.
func appendTicks(v *abi.Vector, raw string, tick time.Duration) error {
	n, ok := parseInt(raw)
	unit := time.Microsecond
	switch {
	case !ok:
		return fmt.Errorf("the value is not a whole number of %s", tickNames[tick])
	case infinite(n, tick) != "":
		return infinite(n, tick)
	case v.Type.Kind == catalog.Date:
		unit = day
	case v.Type.Nanos():
		unit = time.Nanosecond
	}
	least, greatest := abi.IntRange(v.Type)
	factor := int64(tick / unit)
	if factor == 0 {
		if n%int64(unit/tick) != 0 {
			return fmt.Errorf("the value has more than 6 digits after the second; declare %s(9)", v.Type.Kind)
		}
		n, factor = n/int64(unit/tick), 1
	}
	if n < least/factor || n > greatest/factor {
		return fmt.Errorf("as %s, the value is out of range for %s; check the declared precision, or declare BIGINT", tickNames[tick], v.Type.Kind)
	}
	v.AppendInt(n * factor)
	return nil
}

var tickNames = map[time.Duration]string{day: "days", time.Millisecond: "milliseconds", time.Microsecond: "microseconds", time.Nanosecond: "nanoseconds"}

// text appends the value that a JSON string holds.
func (c *converter) text(v *abi.Vector, w *wire, s string) error {
	switch kind := v.Type.Kind; {
	case w.coding == unscaled && kind != catalog.Bytes:
		return c.unscaled(v, s, w.scale)
	case w.coding == bitString:
		return appendBits(v, s, w.length)
	case kind == catalog.String:
		if w.labels != nil {
			s = w.label(s)
		}
		v.AppendString(s)
		return nil
	case kind.IsTemporal():
		return c.moment(v, w, s)
	case kind.IsNested():
		return c.embedded(v, s)
	case kind == catalog.Decimal && c.Format == Debezium && w.coding == plain:
		switch asDigits, asBase64 := readings(s); {
		case asDigits && asBase64:
			return errAmbiguous
		case asBase64:
			return c.unscaled(v, s, v.Type.Scale)
		}
	}
	if v.Type.Kind.IsNumeric() && s != "" {
		return appendNumber(v, s)
	}
	return text.Parse(v, s)
}

// readings reports what a string in a DECIMAL column could be.
func readings(s string) (asDigits, asBase64 bool) {
	_, err := catalog.ParseDec(s)
	asDigits = err == nil || errors.Is(err, catalog.ErrOverflow)
	data, err := base64.StdEncoding.Strict().DecodeString(s)
	return asDigits, err == nil && len(data) > 0
}

// maxUnscaled holds PostgreSQL's widest NUMERIC. Spelling one out takes more than linear time.
const maxUnscaled = 64 << 10

func (c *converter) unscaled(v *abi.Vector, s string, scale int) (err error) {
	if c.buf, err = base64.StdEncoding.AppendDecode(c.buf[:0], []byte(s)); err != nil || len(c.buf) == 0 || len(c.buf) > maxUnscaled {
		return errBase64
	}
	if len(c.buf) <= 8 && v.Type.Kind == catalog.Decimal && scale == v.Type.Scale {
		n := int64(int8(c.buf[0]))
		for _, b := range c.buf[1:] {
			n = n<<8 | int64(b)
		}
		if d := catalog.NewDec(n, scale); d.Fits(v.Type.Precision) {
			v.AppendDec(d)
			return nil
		}
	}
	return text.Parse(v, string(format.AppendUnscaled(nil, c.buf, scale)))
}

// label returns the text of an ENUM or a SET that Canal sent as a number.
func (w *wire) label(s string) string {
	n, err := strconv.ParseUint(s, 10, 64)
	switch {
	case err != nil:
	case w.coding == ordinal && n == 0:
		return ""
	case w.coding == ordinal && n <= uint64(len(w.labels)):
		return w.labels[n-1]
	case w.coding == bitmask && n>>len(w.labels) == 0:
		var chosen []string
		for i, label := range w.labels {
			if n>>i&1 != 0 {
				chosen = append(chosen, label)
			}
		}
		return strings.Join(chosen, ",")
	}
	return s
}

func (c *converter) moment(v *abi.Vector, w *wire, s string) error {
	switch kind := v.Type.Kind; {
	case c.values.ParsePlain(v, s):
		return nil
	case s == "infinity", s == "-infinity":
		return infinity(s)
	case strings.HasPrefix(s, "0000-00-00"):
		c.Warn(errZeroDate)
		v.AppendNull()
		return nil
	case kind == catalog.Time && isDuration(s):
		return errDuration
	case w.coding == zoned && kind == catalog.Time:
		if m, err := text.ParseMoment(s); err == nil && !m.HasDate {
			v.AppendInt((m.Nanos - m.Offset*1e9 + int64(day)) % int64(day))
			return nil
		}
	case c.Format == Debezium && kind != catalog.TimestampLTZ: // it ends even a date in Z
		s = strings.TrimSuffix(s, "Z")
	case c.Format == OGG && len(s) > 10 && s[4] == '-' && s[10] == ':':
		s = s[:10] + " " + s[11:]
	}
	return c.values.Parse(v, s)
}

// isDuration reports whether a MySQL TIME is no time of day.
func isDuration(s string) bool {
	hours, _, _ := strings.Cut(s, ":")
	n, ok := parseInt(hours)
	return ok && len(hours) < len(s) && (n > 23 || s[0] == '-')
}

// latin1 appends the bytes of Canal's binary values, which have a character for each.
func latin1(v *abi.Vector, s string) error {
	for _, r := range s {
		if r > 0xff {
			return errors.New("the value has a character beyond ISO-8859-1, so it is not Canal's binary; declare STRING")
		}
		v.Data = append(v.Data, byte(r))
	}
	v.End()
	return nil
}

// embedded appends a nested value that a string holds as JSON.
func (c *converter) embedded(v *abi.Vector, s string) error {
	w := json.Walk(s)
	raw, err := w.Raw()
	if err != nil || w.Finish() != nil || raw[0] == '"' {
		return errMismatch(v, "a string")
	}
	return c.value(v, &unknownWire, raw)
}

// part returns the wire of part i of a nested value.
func (w *wire) part(kind catalog.Kind, i int) *wire {
	if w.typ.Kind != kind || i < 0 || i >= len(w.parts) {
		return &unknownWire
	}
	return &w.parts[i]
}

func (c *converter) nested(v *abi.Vector, w *wire, raw string) (err error) {
	switch kind := v.Type.Kind; {
	case kind == catalog.Map:
		err = c.entries(v, w, raw)
	case kind == catalog.Struct && raw[0] == '{':
		err = c.fields(v, w, members(raw))
	case kind == catalog.Array && raw[0] == '[':
		for i, item := range items(raw) {
			if err := c.value(v.Children[0], w.part(kind, 0), item); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
	case raw[0] == '[':
		return errMismatch(v, "an array")
	default:
		return errMismatch(v, "an object")
	}
	if err == nil {
		v.End()
	}
	return err
}

func fieldIndex(t catalog.Type, name string) int {
	if i := slices.IndexFunc(t.Fields, func(f catalog.Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Fields, func(f catalog.Field) bool { return strings.EqualFold(f.Name, name) })
}

var errTwice = errors.New("the key appears twice")

func (c *converter) fields(v *abi.Vector, w *wire, o object) error {
	for _, m := range o {
		i, err := fieldIndex(v.Type, m.Key), errTwice
		if i < 0 {
			c.Warn(errors.New("nested fields that the schema does not name are ignored"))
			continue
		}
		if v.Children[i].Len == v.Len {
			err = c.value(v.Children[i], w.part(catalog.Struct, fieldIndex(w.typ, m.Key)), m.Value)
		}
		if err != nil {
			return fmt.Errorf("field %.200q: %w", m.Key, err)
		}
	}
	for _, child := range v.Children {
		if child.Len == v.Len {
			child.AppendNull()
		}
	}
	return nil
}

// entries reads a map: an object or, as Kafka Connect has it for other keys than strings, an array of pairs.
func (c *converter) entries(v *abi.Vector, w *wire, raw string) error {
	var pairs [][]string
	for _, m := range members(raw) {
		pairs = append(pairs, []string{string(text.AppendQuoted(nil, m.Key)), m.Value})
	}
	for _, item := range items(raw) {
		pairs = append(pairs, items(item))
	}
	keys, keyWire, seen := v.Children[0], w.part(catalog.Map, 0), map[string]bool{}
	if raw[0] == '{' {
		keyWire = &wire{coding: digits}
	}
	for i, pair := range pairs {
		if len(pair) != 2 {
			return errMismatch(v, "an array")
		}
		err := c.value(keys, keyWire, pair[0])
		if err == nil {
			switch key := string(keys.AppendKey(nil, keys.Len-1)); {
			case keys.IsNull(keys.Len - 1):
				err = errors.New("the key is null")
			case seen[key]:
				err = errTwice
			default:
				seen[key], err = true, c.value(v.Children[1], w.part(catalog.Map, 1), pair[1])
			}
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return nil
}
