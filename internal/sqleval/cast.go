package sqleval

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/javatext"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/text"
)

// converter sets row i of dst from row i of src, which is not NULL.
type converter func(dst, src *column, i int32) error

func (c *compiler) castExpr(e *sqlsyntax.Cast) *node {
	x := c.expr(e.X)
	t, err := e.Type.Type(c.Types)
	if err != nil {
		if c.err == nil {
			c.err = err
		}
		return c.null(catalog.Type{})
	}
	c.noteAliases(t)
	if x.unbounded != nil && t.Kind.IsNumeric() {
		x = x.unbounded
	}
	n := c.convert(x, t)
	n.lenient = e.Try
	return n
}

func (c *compiler) noteAliases(t catalog.Type) {
	if t.Alias != "" {
		c.program.Aliases = append(c.program.Aliases, t.Alias)
		return
	}
	for _, f := range t.Fields {
		c.noteAliases(f.Type)
	}
}

// cast is convert, unless x has the type already.
func (c *compiler) cast(x *node, t catalog.Type) *node {
	if x.typ.Equal(t) && (x.typ.Precision == t.Precision && x.typ.HasPrecision == t.HasPrecision || !t.HasPrecision) {
		return x
	}
	return c.convert(x, t)
}

// convert returns a new node with x's values as a t.
func (c *compiler) convert(x *node, t catalog.Type) *node {
	if x.typ.Kind == 0 || t.Kind == 0 {
		return c.null(t)
	}
	if t.Kind == catalog.Decimal || t.Kind.IsInteger() {
		x = c.asWritten(x)
	}
	if x.typ.Kind.IsInteger() && t.Kind.IsInteger() && x.typ.Kind <= t.Kind {
		return c.strict(t, []*node{x}, func(n *node, sel []int32) { copyRows(n.ints, x.ints, sel) })
	}
	convert, args := c.converter(x.typ, t), []*node{x}
	switch {
	case convert == nil:
		return c.fail(c.at, "cannot cast %s to %s", typeName(x.typ), typeName(t))
	case needsToday(x.typ, t):
		args = append(args, c.now(dateType)) // which keeps it from becoming a constant
	}
	return c.eachRow(t, args, func(n *node, i int32) error { return convert(n.column, x.column, i) })
}

// needsToday reports whether a cast takes a TIME to a timestamp.
func needsToday(from, to catalog.Type) bool { return from.Kind == catalog.Time && hasDate(to) }

// converter returns nil if there is no such cast.
func (c *compiler) converter(from, to catalog.Type) converter {
	switch {
	case isText(to):
		return c.textConverter(from, to)
	case to.Kind.IsNested():
		return c.nestedConverter(from, to)
	case from.Kind == catalog.String:
		return c.parser(to)
	case to.Kind.IsTemporal():
		return c.timeConverter(from, to)
	case !from.Kind.IsNumeric() && from.Kind != catalog.Boolean:
		return nil
	case to.Kind == catalog.Boolean:
		return func(dst, src *column, i int32) error { dst.setBool(i, src.float(i) != 0); return nil }
	case from.Kind == catalog.Float && to.Kind == catalog.Double: // 0.1 stays 0.1
		return func(dst, src *column, i int32) (err error) {
			var buf [32]byte
			dst.floats[i], err = strconv.ParseFloat(view(src.appendShortest(buf[:0], i)), 64)
			return err
		}
	case isFloat(to):
		return func(dst, src *column, i int32) error { return dst.setFloat(i, src.float(i)) }
	case to.Kind == catalog.Decimal:
		return func(dst, src *column, i int32) error { return dst.setRounded(i, src, i, to.Scale, halfUp) }
	}
	keepFractions := c.keepFractions
	return func(dst, src *column, i int32) error {
		if err := dst.setInteger(i, src); err != nil || !keepFractions || src.ints != nil || comparator(dst, src)(i, i) == equal {
			return err
		}
		return fmt.Errorf("%s does not keep a fraction; ROUND the value", to)
	}
}

// setInteger sets an integer from any number, cut toward zero.
func (c *column) setInteger(i int32, x *column) error {
	switch {
	case x.ints != nil:
		return c.setInt(i, x.ints[i])
	case x.decs != nil:
		return c.setRounded(i, x, i, 0, towardZero)
	}
	return c.setWhole(i, math.Trunc(x.floats[i]))
}

func (c *compiler) textConverter(from, to catalog.Type) converter {
	switch {
	case isText(from):
		check := from.Kind == catalog.Bytes && to.Kind == catalog.String
		return func(dst, src *column, i int32) error {
			if dst.strs[i] = src.strs[i]; check && !utf8.ValidString(src.strs[i]) {
				return errors.New("the bytes are not UTF-8; RAWTOHEX shows any bytes")
			}
			return nil
		}
	case from.Kind.IsInteger():
		return func(dst, src *column, i int32) error {
			dst.setAppended(i, strconv.AppendInt(dst.buf, src.ints[i], 10))
			return nil
		}
	}
	one, m := abi.NewVector(from, 1), c.m
	return func(dst, src *column, i int32) error {
		one.Truncate(0)
		src.appendTo(one, i)
		buf := javatext.Append(dst.buf, one, 0)
		if from.Kind.IsNested() { // JSON inside JSON doubles its backslashes at each level
			if err := m.spend(int64(len(buf) - len(dst.buf) - one.Size(0, 1))); err != nil {
				return err
			}
		}
		dst.setAppended(i, buf)
		return nil
	}
}

// parser returns the cast from a STRING to a scalar.
func (c *compiler) parser(to catalog.Type) converter {
	one, zone := abi.NewVector(to, 1), c.m.zone
	parse := func(dst *column, i int32, s string) error {
		one.Truncate(0)
		err := text.Parse(one, s)
		if err == nil {
			dst.load(i, one, 0)
		}
		return err
	}
	switch {
	case to.Kind.IsInteger():
		parse = parseInteger
	case to.Kind == catalog.Decimal:
		parse = parseDecimal
	case to.Kind.IsTemporal():
		parse = func(dst *column, i int32, s string) error {
			m, err := text.ParseMoment(strings.TrimSpace(s))
			if err != nil {
				return err
			}
			return dst.setMoment(i, m, zone)
		}
	}
	return func(dst, src *column, i int32) error {
		switch err := parse(dst, i, src.strs[i]); {
		case err == nil:
			return nil
		case errors.Is(err, errOverflow) || errors.Is(err, text.ErrDayOrMonth):
			return fmt.Errorf("%s: %w", quoted(src.strs[i]), err)
		}
		return fmt.Errorf("%s is not a valid %s; TRY_CAST gives NULL instead", quoted(src.strs[i]), to)
	}
}

func parseInteger(dst *column, i int32, s string) error {
	n, err := strconv.ParseInt(s, 10, 64)
	if err == nil {
		return dst.setInt(i, n)
	}
	if errors.Is(err, strconv.ErrRange) {
		return overflow(dst.typ)
	}
	return err
}

func parseDecimal(dst *column, i int32, s string) error {
	s = strings.TrimSpace(s)
	d, err := catalog.ParseDec(s)
	if err == nil {
		return dst.setDec(i, d)
	}
	// Text with more than 38 digits may still fit once it is rounded.
	_, exponent, _ := strings.Cut(strings.ToLower(s), "e")
	if len(s) <= 1000 && len(exponent) <= 4 && strings.Trim(s, "+-.0123456789eE") == "" {
		if r, ok := new(big.Rat).SetString(s); ok {
			return dst.setRat(i, r, halfUp)
		}
	}
	return err
}

func (c *compiler) timeConverter(from, to catalog.Type) converter {
	m := c.m
	switch {
	case from.Kind == catalog.Time && to.Kind > catalog.Time:
		return func(dst, src *column, i int32) error {
			year, month, day := m.now.Date()
			return dst.setWall(i, time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Add(time.Duration(src.ints[i])), m.zone)
		}
	case from.Kind == catalog.Time && to.Kind == catalog.Date:
		return nil
	case from.Kind == catalog.TimestampLTZ:
		return func(dst, src *column, i int32) error { return dst.setTime(i, src.utc(i).In(m.zone)) }
	case from.Kind.IsTemporal():
		return func(dst, src *column, i int32) error { return dst.setWall(i, src.utc(i), m.zone) }
	case !from.Kind.IsInteger():
		return nil
	case to.Kind > catalog.Time:
		return func(dst, src *column, i int32) error { return dst.setTime(i, time.UnixMilli(src.ints[i]).In(m.zone)) }
	}
	return fromDigits
}

// fromDigits reads the integer yyyymmdd as a DATE, or hhmmss as a TIME.
func fromDigits(dst, src *column, i int32) error {
	n := src.ints[i]
	high, middle, low := int(n/1e4), int(n/100%100), int(n%100)
	if dst.typ.Kind == catalog.Time {
		if n < 0 || n >= 24e4 || middle > 59 || low > 59 {
			return fmt.Errorf("%d is not a time as hhmmss", n)
		}
		return dst.setTime(i, time.Date(1970, 1, 1, high, middle, low, 0, time.UTC))
	}
	t := time.Date(high, time.Month(middle), low, 0, 0, 0, 0, time.UTC)
	if n < 0 || n >= 1e8 || int(t.Month()) != middle || t.Day() != low {
		return fmt.Errorf("%d is not a date as yyyymmdd", n)
	}
	return dst.setTime(i, t)
}
