package sqleval

import (
	"fmt"
	"time"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqleval/datepattern"
)

// formatter returns the pattern of each row, checked against what type t has.
func (c *compiler) formatter(pattern *node, t catalog.Type) func(i int32) (*datepattern.Pattern, error) {
	c.noteRespelled(pattern)
	return prepared(c, pattern, func(s string) (*datepattern.Pattern, error) {
		p, err := datepattern.Compile(s)
		switch {
		case err != nil:
			return nil, err
		case p.HasDate && t.Kind == catalog.Time:
			return nil, fmt.Errorf("the pattern shows a date, which %s lacks", t)
		case p.HasClock && t.Kind == catalog.Date:
			return nil, fmt.Errorf("the pattern shows a time of day, which %s lacks", t)
		case p.HasZone && t.Kind != catalog.TimestampLTZ:
			return nil, fmt.Errorf("the pattern shows a zone, which %s lacks", t)
		}
		return p, nil
	})
}

func (c *compiler) formatDateTime(args []*node) *node {
	x, pattern := args[0], c.formatter(args[1], args[0].typ)
	has := datepattern.Parts{HasDate: hasDate(x.typ), HasClock: x.typ.Kind != catalog.Date, HasZone: x.typ.Kind == catalog.TimestampLTZ}
	return c.eachRow(stringType, args, func(n *node, i int32) error {
		p, err := pattern(i)
		if err == nil {
			n.setAppended(i, p.Append(n.buf, x.local(i), has))
		}
		return err
	})
}

func (c *compiler) toChar(args []*node) *node {
	switch x := args[0]; {
	case len(args) == 1 || x.typ.Kind == 0:
		return c.cast(x, stringType)
	case !x.typ.Kind.IsTemporal():
		return c.fail(args[1].at, "TO_CHAR takes a pattern only for a date or a time, not for %s; CAST the value, or leave the pattern out",
			typeName(x.typ))
	}
	return c.formatDateTime(args)
}

func formats(pattern string) binder {
	return func(c *compiler, args []*node) *node { return c.formatDateTime(append(args, c.text(pattern))) }
}

func (c *compiler) fromUnixTime(args []*node) *node {
	seconds, pattern := args[0], c.formatter(args[1], catalog.TypeOf(catalog.TimestampLTZ))
	name := c.optional(args, 2, c.text(c.m.zone.String()))
	zoneOf := prepared(c, name, Zone)
	return c.eachRow(stringType, []*node{seconds, args[1], name}, func(n *node, i int32) error {
		p, err := pattern(i)
		if err != nil {
			return err
		}
		zone, err := zoneOf(i)
		if err != nil {
			return err
		}
		t := time.Unix(seconds.ints[i], 0).In(zone)
		if seconds.ints[i] > 1<<40 || seconds.ints[i] < -1<<40 || t.Year() < 0 || t.Year() > 9999 {
			return fmt.Errorf("%w; it must count seconds, not milliseconds", overflow(timestampType))
		}
		n.setAppended(i, p.Append(n.buf, t, datepattern.Parts{HasDate: true, HasClock: true, HasZone: true}))
		return nil
	})
}

// parsing compiles a pattern for parsing, and picks the type that it gives.
func parsing(s string) (*datepattern.Pattern, error) {
	p, err := datepattern.CompileForParsing(s)
	if err == nil && !p.HasYear && !p.HasMinute {
		err = fmt.Errorf("the pattern %s has neither a year (yyyy) nor minutes (mm)", quoted(s))
	}
	return p, err
}

func (c *compiler) parseDateTime(args []*node) *node {
	x, pattern := args[0], c.constantText(args[1], "the pattern")
	p, err := parsing(pattern)
	if err != nil {
		return c.fail(args[1].at, "%w", err)
	}
	t := timestampType
	switch {
	case !p.HasYear:
		t = timeType
	case !p.HasMinute:
		t = dateType
	case p.FractionDigits > 6:
		t.Precision, t.HasPrecision = 9, true
	}
	if t.Kind == catalog.Timestamp && p.HasOffset {
		t.Kind = catalog.TimestampLTZ
	}
	if p.Respelled || t.Kind == catalog.TimestampLTZ {
		c.revised()
	}
	return c.eachRow(t, args[:1], func(n *node, i int32) error {
		parsed, hasOffset, err := p.Parse(x.strs[i])
		if err != nil {
			return fmt.Errorf("%s: %w; IS_DATE tells which texts can be read", quoted(x.strs[i]), err)
		}
		if hasOffset {
			return n.setTime(i, parsed)
		}
		return n.setWall(i, parsed, n.m.zone)
	})
}

func (c *compiler) isDate(args []*node) *node {
	c.revised() // it was true for 31 February
	pattern := prepared(c, args[1], parsing)
	parses := c.eachRow(booleanType, args, func(n *node, i int32) error {
		p, err := pattern(i)
		if err == nil {
			_, _, fault := p.Parse(args[0].strs[i])
			n.setBool(i, fault == nil)
		}
		return err
	})
	return c.coalesce([]*node{parses, c.integer(booleanType, 0)})
}
