package sqleval

import (
	"strings"
	"time"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/suggest"
)

// unit is a length of time: so many months, or else a fixed length.
type unit struct {
	name   string
	months int64
	length time.Duration
}

const oneDay = 24 * time.Hour

var units = []unit{
	{"YEAR", 12, 0}, {"QUARTER", 3, 0}, {"MONTH", 1, 0}, {"WEEK", 0, 7 * oneDay}, {"DAY", 0, oneDay}, {"DAYTIME", 0, oneDay},
	{"HOUR", 0, time.Hour}, {"MINUTE", 0, time.Minute}, {"SECOND", 0, time.Second},
	{"MILLISECOND", 0, time.Millisecond}, {"MICROSECOND", 0, time.Microsecond}, {"NANOSECOND", 0, time.Nanosecond},
}

// ofClock reports whether u is shorter than a day.
func (u unit) ofClock() bool { return u.months == 0 && u.length < oneDay }

func (c *compiler) unit(name string, at sqlsyntax.Node) unit {
	var names []string
	for _, u := range units {
		if names = append(names, u.name); strings.TrimSuffix(strings.ToUpper(name), "S") == u.name {
			return u
		}
	}
	c.fail(at, "%w", suggest.Unknown("unit", strings.ToUpper(name), names))
	return units[0]
}

// unitArgument returns the unit that args[k] names, or DAY.
func (c *compiler) unitArgument(args []*node, k int) unit {
	x := c.optional(args, k, c.text("DAY"))
	return c.unit(c.constantText(x, "the unit"), x.at)
}

func (c *compiler) addInterval(x *node, span *sqlsyntax.Interval, subtract bool) *node {
	x, count, u := c.expect(x, 't', "an INTERVAL"), c.expect(c.expr(span.Count), 'i', "INTERVAL"), c.unit(span.Unit, span)
	switch {
	case x.typ.Kind == catalog.Time && !u.ofClock():
		return c.fail(span, "a TIME has no %s", u.name)
	case x.typ.Kind == catalog.Date && u.ofClock():
		x = c.cast(x, timestampType)
	}
	return c.shift(x, count, u, 1-2*bit(subtract))
}

func (c *compiler) dateAdd(args []*node) *node {
	x, u := args[0], c.unitArgument(args, 2)
	switch {
	case x.typ.Kind == catalog.Time && !u.ofClock():
		return c.fail(c.at, "a TIME has no %s", u.name)
	case x.typ.Kind == catalog.Date && u.ofClock():
		return c.fail(c.at, "a DATE has no %s; CAST it AS TIMESTAMP", u.name)
	}
	return c.shift(x, args[1], u, 1)
}

// shift adds count times factor units. Days and months follow the calendar, and shorter units elapse.
func (c *compiler) shift(x, count *node, u unit, factor int64) *node {
	t := x.typ
	if t.Kind == catalog.Time {
		t = timeType
	} else if t.Kind != catalog.Date {
		t = withKind(t, t.Kind)
	}
	if u.name == "NANOSECOND" && !t.Nanos() {
		t.Precision, t.HasPrecision = 9, true
	}
	const most = 20000 * 366 * secondsPerDay // further than any two dates are apart
	perUnit, perSecond := max(u.months*28*secondsPerDay, int64(u.length/time.Second)), int64(0)
	if perUnit == 0 {
		perSecond = int64(time.Second / u.length)
	}
	return c.eachRow(t, []*node{x, count}, func(n *node, i int32) error {
		k, from := count.ints[i], x.local(i)
		if t.Kind == catalog.Time && u.ofClock() {
			k %= int64(oneDay / u.length)
		}
		switch {
		case perUnit == 0:
			return n.setTime(i, time.Unix(from.Unix()+k/perSecond*factor, int64(from.Nanosecond())+k%perSecond*factor*int64(u.length)).UTC())
		case k > most/perUnit || k < -most/perUnit:
			return overflow(t)
		case u.ofClock() || k == 0:
			return n.setTime(i, time.Unix(from.Unix()+k*factor*perUnit, int64(from.Nanosecond())).UTC())
		case u.months == 0:
			return n.setWall(i, time.Unix(wall(from).Unix()+k*factor*perUnit, int64(from.Nanosecond())).UTC(), n.m.zone)
		}
		return n.setWall(i, addMonths(wall(from), int(k*factor*u.months)), n.m.zone)
	})
}

// addMonths stops at the end of a month that is too short.
func addMonths(t time.Time, months int) time.Time {
	moved := t.AddDate(0, months, 0)
	if day := moved.Day(); day != t.Day() {
		return moved.Add(-time.Duration(day) * oneDay)
	}
	return moved
}

func (c *compiler) dateDiff(args []*node) *node {
	u := c.unitArgument(args, 2)
	a, b := c.comparable(args[0], args[1])
	if a.typ.Kind != b.typ.Kind {
		return c.fail(b.at, "DATEDIFF cannot compare %s and %s", typeName(a.typ), typeName(b.typ))
	}
	if a.typ.Kind == catalog.Time && !u.ofClock() {
		return c.fail(c.at, "a TIME has no %s", u.name)
	}
	return c.eachRow(bigIntType, []*node{a, b}, func(n *node, i int32) error {
		from, to := a.local(i), b.local(i)
		switch {
		case u.months > 0:
			n.ints[i] = (monthsAndDays(to) - monthsAndDays(from)) / 32 / u.months
			return nil
		case u.name == "DAY":
			from, to = wall(from).Truncate(oneDay), wall(to).Truncate(oneDay)
		}
		seconds, nanos := to.Unix()-from.Unix(), int64(to.Nanosecond()-from.Nanosecond())
		if seconds > 0 && nanos < 0 {
			seconds, nanos = seconds-1, nanos+1e9
		} else if seconds < 0 && nanos > 0 {
			seconds, nanos = seconds+1, nanos-1e9
		}
		if u.length >= time.Second {
			n.ints[i] = seconds / int64(u.length/time.Second)
			return nil
		}
		perSecond := int64(time.Second / u.length)
		if n.ints[i] = seconds*perSecond + nanos/int64(u.length); n.ints[i]/perSecond != seconds {
			return overflow(n.typ)
		}
		return nil
	})
}

// monthsAndDays counts as if each month had 32 days, so that a difference divides into whole months.
func monthsAndDays(t time.Time) int64 {
	year, month, day := t.Date()
	return int64((year*12+int(month))*32 + day)
}

func (c *compiler) dateTrunc(args []*node) *node {
	if len(args) == 2 && args[0].constant && args[0].typ.Kind == catalog.String &&
		(args[1].typ.Kind != catalog.String || sqlsyntax.IntervalUnit(args[0].strs[0]) != "") {
		args[0], args[1] = args[1], args[0]
	}
	x, u := c.expect(args[0], 'd', "DATE_TRUNC"), c.unit("DAY", c.at)
	if len(args) == 2 {
		args[1] = c.expect(args[1], 's', "the unit")
		u = c.unitArgument(args, 1)
	}
	return c.eachRow(withKind(x.typ, max(x.typ.Kind, catalog.Timestamp)), []*node{x}, func(n *node, i int32) error {
		t := x.local(i)
		clock := wall(t)
		switch {
		case u.months > 0:
			year, month, _ := clock.Date()
			return n.setWall(i, time.Date(year, month-(month-1)%time.Month(u.months), 1, 0, 0, 0, 0, time.UTC), n.m.zone)
		case u.ofClock(): // keeps the offset, in an hour that comes twice
			return n.setTime(i, t.Add(clock.Truncate(u.length).Sub(clock)))
		}
		return n.setWall(i, clock.Truncate(u.length), n.m.zone) // Truncate counts from a Monday
	})
}

// part is something that EXTRACT takes from a date or a time.
type part struct {
	name string
	// ofClock says that a DATE lacks it, rather than a TIME.
	ofClock bool
	get     func(time.Time) int
}

var parts = []part{
	{"YEAR", false, time.Time.Year},
	{"QUARTER", false, func(t time.Time) int { return int(t.Month()+2) / 3 }},
	{"MONTH", false, func(t time.Time) int { return int(t.Month()) }},
	{"WEEK", false, func(t time.Time) int { _, week := t.ISOWeek(); return week }},
	{"DAY", false, time.Time.Day},
	{"DAYOFWEEK", false, func(t time.Time) int { return int(t.Weekday()+6)%7 + 1 }},
	{"DAYOFYEAR", false, time.Time.YearDay},
	{"HOUR", true, time.Time.Hour},
	{"MINUTE", true, time.Time.Minute},
	{"SECOND", true, time.Time.Second},
	{"MILLISECOND", true, func(t time.Time) int { return t.Nanosecond() / 1e6 }},
	{"MICROSECOND", true, func(t time.Time) int { return t.Nanosecond() / 1e3 }},
	{"NANOSECOND", true, time.Time.Nanosecond},
}

func (c *compiler) extract(x *node, name string, at sqlsyntax.Node) *node {
	if name == "EPOCH" {
		return c.eachRow(bigIntType, []*node{x}, func(n *node, i int32) error { return n.setInt(i, x.utc(i).Unix()) })
	}
	names := []string{"EPOCH"}
	for _, p := range parts {
		switch names = append(names, p.name); {
		case p.name != name:
		case p.ofClock && x.typ.Kind == catalog.Date || !p.ofClock && x.typ.Kind == catalog.Time:
			return c.null(intType)
		default:
			return c.strict(intType, []*node{x}, func(n *node, sel []int32) {
				for _, i := range sel {
					n.ints[i] = int64(p.get(x.local(i)))
				}
			})
		}
	}
	return c.fail(at, "%w", suggest.Unknown("unit", name, names))
}

func extracts(name string) binder {
	return func(c *compiler, args []*node) *node { return c.extract(args[0], name, c.at) }
}
