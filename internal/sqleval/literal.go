package sqleval

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/text"
)

func (c *compiler) integer(t catalog.Type, value int64) *node {
	n := c.constant(t)
	n.ints[0] = value
	return n
}

func (c *compiler) text(s string) *node {
	n := c.constant(stringType)
	n.strs[0] = s
	return n
}

func (c *compiler) double(f float64) *node {
	n := c.constant(doubleType)
	n.floats[0] = f
	return n
}

func (c *compiler) decimal(d catalog.Dec) *node {
	n := c.constant(typeOfDec(d))
	n.decs[0] = d
	return n
}

func (c *compiler) literal(e *sqlsyntax.Literal) *node {
	switch e.Kind {
	case sqlsyntax.Null:
		return c.null(catalog.Type{})
	case sqlsyntax.Boolean:
		return c.integer(booleanType, bit(e.Text == "true"))
	case sqlsyntax.String:
		return c.text(e.Text)
	case sqlsyntax.Bytes:
		b, err := hex.DecodeString(e.Text)
		if err != nil {
			return c.fail(e, "expected two hex digits for each byte")
		}
		return c.cast(c.text(string(b)), catalog.TypeOf(catalog.Bytes))
	case sqlsyntax.Float:
		f, err := strconv.ParseFloat(e.Text, 64)
		if err != nil {
			return c.fail(e, "the number is out of range for DOUBLE")
		}
		n := c.double(f)
		if d, err := catalog.ParseDec(e.Text); err == nil {
			n.exact = func() *node { return c.decimal(d) }
		}
		return n
	case sqlsyntax.Integer, sqlsyntax.Decimal:
		return c.exactLiteral(e)
	}
	return c.temporalLiteral(e)
}

func (c *compiler) exactLiteral(e *sqlsyntax.Literal) *node {
	if n, err := strconv.ParseInt(e.Text, 10, 64); err == nil && e.Kind == sqlsyntax.Integer {
		if n < math.MinInt32 || n > math.MaxInt32 {
			return c.integer(bigIntType, n)
		}
		return c.integer(intType, n)
	}
	d, err := catalog.ParseDec(strings.TrimSpace(e.Text))
	if err != nil {
		return c.fail(e, "expected a number of up to %d digits", catalog.MaxPrecision)
	}
	return c.decimal(d)
}

func (c *compiler) temporalLiteral(e *sqlsyntax.Literal) *node {
	n := c.moment(c.text(e.Text))
	want := catalog.Date + catalog.Kind(e.Kind-sqlsyntax.Date) // both list the four in one order
	switch got := n.typ.Kind; {
	case got == want, got == catalog.TimestampLTZ && want == catalog.Timestamp:
		return n
	case got == catalog.Time || want == catalog.Time || want == catalog.Date:
		return c.fail(e, "%s is not a %s", quoted(e.Text), want)
	}
	t := n.typ
	t.Kind = want
	return c.cast(n, t)
}

// moment reads a constant string as the date, time or timestamp that it spells.
// It returns any other node as it is.
func (c *compiler) moment(x *node) *node {
	if !x.constant || x.typ.Kind != catalog.String || x.null[0] {
		return x
	}
	m, err := text.ParseMoment(strings.TrimSpace(x.strs[0]))
	t := timestampType
	switch {
	case err != nil:
		return c.fail(x.at, "%s is not a date or a time, such as '2024-02-29' or '2024-02-29 10:15:30'", quoted(x.strs[0]))
	case !m.HasDate:
		t = timeType
	case m.HasZone:
		t.Kind = catalog.TimestampLTZ
	case !m.HasClock:
		t = dateType
	}
	if m.HasDate && m.Nanos%1e3 != 0 {
		t.Precision, t.HasPrecision = 9, true
	}
	n := c.constant(t)
	if n.at = x.at; n.setMoment(0, m, c.m.zone) != nil {
		return c.fail(x.at, "%s is not a valid %s", quoted(x.strs[0]), t)
	}
	return n
}
