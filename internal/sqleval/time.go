package sqleval

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a guest has no files

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

const secondsPerDay = 86400

// hasDate reports whether t is a DATE or a timestamp.
func hasDate(t catalog.Type) bool { return t.Kind.IsTemporal() && t.Kind != catalog.Time }

// withKind returns a type of that kind which has nanoseconds if t has.
func withKind(t catalog.Type, kind catalog.Kind) catalog.Type {
	if t.Nanos() {
		return catalog.Type{Kind: kind, Precision: 9, HasPrecision: true}
	}
	return catalog.TypeOf(kind)
}

// Zone returns the zone with an IANA name, or with an offset east of UTC such as +08:00 or UTC+8.
func Zone(name string) (*time.Location, error) {
	offset := strings.ToUpper(name)
	for _, prefix := range []string{"UTC", "GMT", "UT"} {
		offset = strings.TrimPrefix(offset, prefix)
	}
	if name != "" && (offset == "" || offset == "Z") {
		return time.UTC, nil
	}
	if seconds, ok := parseOffset(offset); ok {
		return time.FixedZone(name, seconds), nil
	}
	// Every IANA name starts with a capital, unlike the other files of a zone folder.
	if name != "" && name != "Local" && name[0] >= 'A' && name[0] <= 'Z' {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("unknown time zone %s; write one such as Europe/Paris, UTC or +08:00", quoted(name))
}

func parseOffset(s string) (seconds int, ok bool) {
	if s == "" || s[0] != '+' && s[0] != '-' {
		return 0, false
	}
	hours, minutes, colon := strings.Cut(s[1:], ":")
	if !colon && len(hours) == 4 {
		hours, minutes = hours[:2], hours[2:]
	} else if !colon {
		minutes = "00"
	}
	h, err := strconv.ParseUint(hours, 10, 8)
	m, alsoErr := strconv.ParseUint(minutes, 10, 8)
	if seconds = int(h*3600 + m*60); s[0] == '-' {
		seconds = -seconds
	}
	return seconds, err == nil && alsoErr == nil && len(minutes) == 2 && m < 60 && h*60+m <= 18*60
}

// utc returns a temporal value in UTC. A TIME falls on 1970-01-01.
func (c *column) utc(i int32) time.Time {
	switch n := c.ints[i]; {
	case c.typ.Kind == catalog.Date:
		return time.Unix(n*secondsPerDay, 0).UTC()
	case c.typ.Nanos():
		return time.Unix(0, n).UTC()
	default:
		return time.UnixMicro(n).UTC()
	}
}

// local is utc, except that a TIMESTAMP_LTZ shows the clock of the job's zone.
func (n *node) local(i int32) time.Time {
	if n.typ.Kind == catalog.TimestampLTZ {
		return n.utc(i).In(n.m.zone)
	}
	return n.utc(i)
}

// wall returns what t's clock shows, as a time in UTC.
func wall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instant is the reverse of wall. As in PostgreSQL, a clock time that was
// skipped takes the offset from before the change, and one that came twice, from after.
func instant(clock time.Time, zone *time.Location) time.Time {
	if zone == time.UTC {
		return clock
	}
	offsetAt := func(shift time.Duration) time.Duration {
		_, offset := clock.Add(shift).In(zone).Zone()
		return time.Duration(offset) * time.Second
	}
	offset := offsetAt(24 * time.Hour)
	if offsetAt(-offset) != offset {
		offset = offsetAt(-24 * time.Hour)
	}
	return clock.Add(-offset).In(zone)
}

// setTime sets a TIMESTAMP_LTZ to an instant, and any other type to what t's
// clock shows. It cuts the digits that the type does not keep.
func (c *column) setTime(i int32, t time.Time) error {
	seconds, nanos := t.Unix(), int64(t.Nanosecond())
	if c.typ.Kind != catalog.TimestampLTZ {
		_, offset := t.Zone()
		seconds += int64(offset)
	}
	if c.typ.HasPrecision {
		nanos -= nanos % int64(math.Pow10(9-c.typ.Precision))
	}
	clock := (seconds%secondsPerDay + secondsPerDay) % secondsPerDay
	day := (seconds - clock) / secondsPerDay
	switch first, last := abi.IntRange(dateType); {
	case c.typ.Kind == catalog.Time:
		c.ints[i] = clock*1e9 + nanos
	case day < first || day > last:
		return overflow(c.typ)
	case c.typ.Kind == catalog.Date:
		c.ints[i] = day
	case !c.typ.Nanos():
		c.ints[i] = seconds*1e6 + nanos/1e3
	default:
		if c.ints[i] = seconds*1e9 + nanos; time.Unix(0, c.ints[i]).Unix() != seconds {
			return overflow(c.typ)
		}
	}
	return nil
}

// setWall is setTime for the time that a clock in zone shows.
func (c *column) setWall(i int32, clock time.Time, zone *time.Location) error {
	if c.typ.Kind == catalog.TimestampLTZ {
		clock = instant(clock, zone)
	}
	return c.setTime(i, clock)
}

func (c *column) setMoment(i int32, m text.Moment, zone *time.Location) error {
	t := time.Unix(m.Days*secondsPerDay-m.Offset, m.Nanos).UTC()
	switch {
	case !m.HasDate && (hasDate(c.typ) || m.HasZone), !m.HasClock && !hasDate(c.typ):
		return errors.New("a part is missing")
	case m.HasZone:
		return c.setTime(i, t.In(zone))
	}
	return c.setWall(i, t, zone)
}

// atTimeZone takes a clock time in a zone to its instant, or an instant to the zone's clock time.
func (c *compiler) atTimeZone(x, name *node) *node {
	zoneOf, kind := prepared(c, name, Zone), catalog.TimestampLTZ
	if x.typ.Kind == catalog.TimestampLTZ {
		kind = catalog.Timestamp
	}
	return c.eachRow(withKind(x.typ, kind), []*node{x, name}, func(n *node, i int32) error {
		switch zone, err := zoneOf(i); {
		case err != nil:
			return err
		case kind == catalog.Timestamp:
			return n.setTime(i, x.utc(i).In(zone))
		default:
			return n.setWall(i, x.utc(i), zone)
		}
	})
}

// now reads the clock once for each batch.
func (c *compiler) now(t catalog.Type) *node {
	c.program.Clock = true
	return c.volatile(t, func(n *node, sel []int32) {
		err := n.setTime(0, n.m.now)
		for _, i := range sel {
			if n.ints[i] = n.ints[0]; err != nil {
				n.fail(i, err)
			}
		}
	})
}
