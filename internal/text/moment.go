package text

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// ErrDayOrMonth reports a date such as 01/02/2024.
var ErrDayOrMonth = errors.New("the date could be day first or month first")

var errNotMoment = errors.New("not a date or a time")

// Moment is a date, a time of day or both, as text gave them.
type Moment struct {
	// Days counts from 1970-01-01, and Nanos from midnight.
	Days, Nanos int64
	// Offset is the zone's seconds east of UTC.
	Offset                     int64
	HasDate, HasClock, HasZone bool
}

// ParseMoment reads ISO 8601, and the usual spellings that have one meaning:
// 2024/2/29, 20240229, 29 Feb 2024, Feb 29, 2024, 29/02/2024, 3:04 PM.
func ParseMoment(s string) (Moment, error) {
	var m Moment
	c := cursor{s: s}
	if len(s) < 3 || s[1] != ':' && s[2] != ':' {
		var err error
		if m.Days, err = c.date(); err != nil {
			return m, err
		}
		if m.HasDate = true; c.s == "" {
			return m, nil
		}
		if c.accept(","); !c.accept("Tt ") {
			return m, errNotMoment
		}
	}
	m.Nanos, m.HasClock = c.clock(), true
	if c.s != "" {
		m.Offset, m.HasZone = c.zone(), true
	}
	if c.bad || c.s != "" {
		return m, errNotMoment
	}
	return m, nil
}

// AppendTo appends m to a temporal vector, unless that would lose part of it.
// A TIMESTAMP_LTZ takes a moment without a zone as UTC.
func (m Moment) AppendTo(v *abi.Vector) error {
	kind, nanos := v.Type.Kind, v.Type.Precision > 6
	switch {
	case m.HasDate == (kind == catalog.Time):
		return notA(v)
	case m.HasZone && kind != catalog.TimestampLTZ:
		return fmt.Errorf("the value has a time zone, which %s does not keep; declare TIMESTAMP_LTZ or STRING", v.Type)
	case kind == catalog.Time:
		v.AppendInt(m.Nanos)
	case kind == catalog.Date && m.Nanos != 0:
		return errors.New("the value has a time of day, which DATE does not keep; declare TIMESTAMP")
	case kind == catalog.Date:
		v.AppendInt(m.Days)
	case !nanos && m.Nanos%1e3 != 0:
		return fmt.Errorf("the value has more than 6 digits after the second; declare %s(9)", kind)
	case nanos || m.Offset != 0: // only these can leave the type's range
		return v.AppendTime(time.Unix(m.Days*secondsPerDay-m.Offset, m.Nanos).UTC())
	default:
		v.AppendInt(m.Days*secondsPerDay*1e6 + m.Nanos/1e3)
	}
	return nil
}

// cursor holds the text that is left. A fault sticks, so that callers check once.
type cursor struct {
	s   string
	bad bool
}

// accept takes the next byte if it is one of set.
func (c *cursor) accept(set string) bool {
	for i := 0; i < len(set) && c.s != ""; i++ {
		if c.s[0] == set[i] {
			c.s = c.s[1:]
			return true
		}
	}
	return false
}

// word takes w, in any letter case.
func (c *cursor) word(w string) bool {
	found := len(c.s) >= len(w) && strings.EqualFold(c.s[:len(w)], w)
	if found {
		c.s = c.s[len(w):]
	}
	return found
}

// number takes from least to most digits.
func (c *cursor) number(least, most int) (n, digits int) {
	for ; digits < most && digits < len(c.s) && c.s[digits]-'0' < 10; digits++ {
		n = n*10 + int(c.s[digits]-'0')
	}
	c.s, c.bad = c.s[digits:], c.bad || digits < least
	return n, digits
}

// monthName takes an English month, whole or short; it returns 0 if none is next.
func (c *cursor) monthName() int {
	if c.s == "" || c.s[0] < 'A' {
		return 0
	}
	for m := time.January; m <= time.December; m++ {
		if name := m.String(); c.word(name) || m == time.September && c.word("Sept") || c.word(name[:3]) {
			c.accept(".")
			return int(m)
		}
	}
	return 0
}

func (c *cursor) ordinal() { _ = c.word("st") || c.word("nd") || c.word("rd") || c.word("th") }

func (c *cursor) separator() {
	comma := c.accept(",")
	if !c.accept("-/. ") && !comma {
		c.bad = true
	}
}

func (c *cursor) date() (int64, error) {
	var year, month, day int
	switch first, digits := c.number(0, 8); digits {
	case 8:
		year, month, day = first/10000, first/100%100, first%100
	case 4:
		year = first
		c.separator()
		if month = c.monthName(); month == 0 {
			month, _ = c.number(1, 2)
		}
		c.separator()
		day, _ = c.number(1, 2)
	case 0:
		month = c.monthName()
		c.separator()
		day, _ = c.number(1, 2)
		c.ordinal()
		c.separator()
		year, _ = c.number(4, 4)
	case 1, 2:
		c.ordinal()
		c.separator()
		day, month = first, c.monthName()
		named := month != 0
		if !named {
			month, _ = c.number(1, 2)
		}
		c.separator()
		if year, _ = c.number(4, 4); !named && month > 12 {
			day, month = month, day
		} else if !named && !c.bad && day <= 12 && day != month && day*month != 0 {
			return 0, ErrDayOrMonth
		}
	}
	days, ok := dayNumber(year, month, day)
	if !ok || c.bad {
		return 0, errNotMoment
	}
	return days, nil
}

func (c *cursor) clock() int64 {
	hour, _ := c.number(1, 2)
	colon := c.accept(":")
	minute, _ := c.number(2, 2)
	second, nanos := 0, 0
	if c.accept(":") {
		if second, _ = c.number(2, 2); c.accept(".,") {
			var digits int
			for nanos, digits = c.number(1, 9); digits < 9; digits++ {
				nanos *= 10
			}
			c.s = strings.TrimLeft(c.s, "0")
		}
	}
	if c.s != "" {
		c.s = strings.TrimLeft(c.s, " \u00a0\u202f")
		if pm := c.word("PM"); pm || c.word("AM") {
			c.bad = c.bad || hour < 1 || hour > 12
			if hour %= 12; pm {
				hour += 12
			}
			c.accept(" ")
		}
	}
	c.bad = c.bad || !colon || hour > 23 || minute > 59 || second > 59
	return int64(hour*3600+minute*60+second)*1e9 + int64(nanos)
}

func (c *cursor) zone() int64 {
	if c.accept("Zz") || (c.word("UTC") || c.word("GMT")) && c.s == "" {
		return 0
	}
	sign := 1
	if c.accept("-") {
		sign = -1
	} else if !c.accept("+") {
		c.bad = true
	}
	hours, _ := c.number(2, 2)
	minutes, seconds := 0, 0
	if c.accept(":") || c.s != "" {
		if minutes, _ = c.number(2, 2); c.accept(":") {
			seconds, _ = c.number(2, 2)
		}
	}
	c.bad = c.bad || hours > 23 || minutes > 59 || seconds > 59
	return int64(sign * (hours*3600 + minutes*60 + seconds))
}

// ParseSeconds is a quick ParseMoment for exactly the form 2024-02-29T10:00:00,
// with a T or a space. It returns the seconds since 1970.
func ParseSeconds(s string) (int64, bool) {
	if len(s) != 19 || s[4] != '-' || s[7] != '-' || s[10] != 'T' && s[10] != ' ' || s[13] != ':' || s[16] != ':' {
		return 0, false
	}
	century, year, hour, minute, second := pair(s, 0), pair(s, 2), pair(s, 11), pair(s, 14), pair(s, 17)
	days, ok := dayNumber(century*100+year, pair(s, 5), pair(s, 8))
	ok = ok && century < 100 && year < 100 && hour < 24 && minute < 60 && second < 60
	return days*secondsPerDay + int64(hour*3600+minute*60+second), ok
}

// pair returns the number in two digits, or 100 if they are not digits.
func pair(s string, i int) int {
	if a, b := s[i]-'0', s[i+1]-'0'; a < 10 && b < 10 {
		return int(a*10 + b)
	}
	return 100
}
