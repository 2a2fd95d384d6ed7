// Package datepattern writes and reads dates by the patterns of Java's
// DateTimeFormatter, in American English. It also takes the spellings of SQL and
// of ISO 8601 where they have one meaning, as in YYYY-MM-DD HH24:MI:SS.
package datepattern

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Parts says what a value has, or what a pattern needs.
type Parts struct{ HasDate, HasClock, HasZone bool }

func (p Parts) covers(q Parts) bool {
	return (p.HasDate || !q.HasDate) && (p.HasClock || !q.HasClock) && (p.HasZone || !q.HasZone)
}

// Pattern is a compiled pattern.
type Pattern struct {
	// Parts are those that it needs outside its optional sections.
	Parts
	// HasYear and HasMinute say whether Parse gives a date, and a time of day.
	HasYear, HasMinute bool
	// HasOffset says whether Parse may find an offset from UTC.
	HasOffset      bool
	FractionDigits int
	// Respelled is set if some letter does not mean what it does in Java.
	Respelled bool
	items     []item
}

// item is a run of one letter or, with no letter, text or an optional section.
type item struct {
	letter  byte
	count   int
	text    string
	section *Pattern
	// explicit marks a field such as HH12, whose meaning does not depend on its neighbours.
	explicit bool
}

const maxSections = 16

// Compile parses a pattern for Append.
func Compile(pattern string) (*Pattern, error) { return compile(pattern, false) }

// CompileForParsing parses a pattern for Parse.
func CompileForParsing(pattern string) (*Pattern, error) { return compile(pattern, true) }

func compile(pattern string, parsing bool) (*Pattern, error) {
	p := &Pattern{}
	if _, err := p.read(pattern, 0); err != nil {
		return nil, err
	}
	if err := p.respell(parsing); err != nil {
		return nil, err
	}
	return p, p.summarize()
}

// read takes items up to the end of a section, and returns what follows it.
func (p *Pattern) read(s string, depth int) (rest string, err error) {
	for s != "" && err == nil {
		switch c := s[0]; {
		case isLetter(c):
			s, err = p.addWord(s)
		case c == '\'':
			s, err = p.addQuoted(s[1:])
		case c == '[' && depth < maxSections:
			section := &Pattern{}
			s, err = section.read(s[1:], depth+1)
			p.items = append(p.items, item{section: section})
		case c == ']' && depth > 0:
			return s[1:], nil
		case strings.IndexByte("[]{}#", c) >= 0:
			err = fmt.Errorf("the pattern cannot have %q here; put text in single quotes", c)
		default:
			p.items, s = append(p.items, item{text: s[:1]}), s[1:]
		}
	}
	return s, err
}

func (p *Pattern) addQuoted(s string) (string, error) {
	for first := true; ; first = false {
		text, rest, closed := strings.Cut(s, "'")
		switch {
		case !closed:
			return "", errors.New("a quote in the pattern is never closed")
		case first && text == "":
			p.items = append(p.items, item{text: "'"})
			return rest, nil
		case !strings.HasPrefix(rest, "'"):
			p.items = append(p.items, item{text: text})
			return rest, nil
		}
		p.items, s = append(p.items, item{text: text + "'"}), rest[1:]
	}
}

// summarize checks the fields, and records what they need and give.
func (p *Pattern) summarize() error {
	for _, it := range p.items {
		var err error
		if s := it.section; s != nil {
			err = s.summarize()
			p.HasYear, p.HasMinute, p.HasOffset = p.HasYear || s.HasYear, p.HasMinute || s.HasMinute, p.HasOffset || s.HasOffset
			p.FractionDigits = max(p.FractionDigits, s.FractionDigits)
		} else if it.letter != 0 {
			err = p.noteField(it.letter, it.count)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Pattern) noteField(letter byte, count int) error {
	most := 2
	switch letter {
	case 'y', 'u', 'Y':
		p.HasDate, p.HasYear, most = true, p.HasYear || letter != 'Y', 9
	case 'M', 'L', 'E', 'Q', 'q':
		p.HasDate, most = true, 5
	case 'D':
		p.HasDate, most = true, 3
	case 'd', 'w':
		p.HasDate = true
	case 'H', 'h', 'K', 'k', 'm', 's':
		p.HasClock, p.HasMinute = true, p.HasMinute || letter == 'm'
	case 'a':
		p.HasClock, most = true, 1
	case 'S':
		p.HasClock, p.FractionDigits, most = true, max(p.FractionDigits, count), 9
	case 'X', 'x', 'Z', 'z':
		p.HasZone, p.HasOffset, most = true, true, 3
	default:
		return fmt.Errorf("the pattern has the unknown letter %q; put text in single quotes", letter)
	}
	if count > most {
		return fmt.Errorf("the pattern has too many of the letter %q in a row", letter)
	}
	return nil
}

// Append appends t. It leaves out the optional sections that need more than the value has.
func (p *Pattern) Append(b []byte, t time.Time, has Parts) []byte {
	for _, it := range p.items {
		switch {
		case it.section != nil:
			if has.covers(it.section.Parts) {
				b = it.section.Append(b, t, has)
			}
		case it.letter == 0:
			b = append(b, it.text...)
		case it.isZone():
			b = it.appendZone(b, t)
		case it.isName():
			b = append(b, it.name(value(it.letter, t))...)
		default:
			b = it.appendNumber(b, value(it.letter, t))
		}
	}
	return b
}

func (it item) isZone() bool { return it.letter|0x20 == 'x' || it.letter|0x20 == 'z' }

func (it item) isYear() bool { return it.letter|0x20 == 'y' || it.letter == 'u' }

func (it item) isName() bool {
	return it.letter == 'E' || it.letter == 'a' || it.count > 2 && strings.IndexByte("MLQq", it.letter) >= 0
}

func value(letter byte, t time.Time) int {
	switch letter {
	case 'y', 'u':
		return t.Year()
	case 'Y', 'w': // a week runs from Sunday, and belongs to the year of its Saturday
		saturday := t.AddDate(0, 0, int(time.Saturday-t.Weekday()))
		if letter == 'Y' {
			return saturday.Year()
		}
		return (saturday.YearDay() + 6) / 7
	case 'Q', 'q':
		return int(t.Month()+2) / 3
	case 'M', 'L':
		return int(t.Month())
	case 'd':
		return t.Day()
	case 'D':
		return t.YearDay()
	case 'E':
		return int(t.Weekday())
	case 'a':
		return t.Hour() / 12
	case 'H':
		return t.Hour()
	case 'k':
		return (t.Hour()+23)%24 + 1
	case 'K':
		return t.Hour() % 12
	case 'h':
		return (t.Hour()+11)%12 + 1
	case 'm':
		return t.Minute()
	case 's':
		return t.Second()
	}
	return t.Nanosecond()
}

// name returns the word for a value, or "" if it has none.
func (it item) name(n int) string {
	var full string
	switch {
	case it.letter == 'a' && n < 2:
		return [...]string{"AM", "PM"}[n]
	case it.letter|0x20 == 'q' && n >= 1 && n <= 4:
		if full = [...]string{"1st", "2nd", "3rd", "4th"}[n-1] + " quarter"; it.count == 3 {
			return "Q" + full[:1]
		}
	case it.letter == 'E' && n < 7:
		full = time.Weekday(n).String()
	case (it.letter == 'M' || it.letter == 'L') && n >= 1:
		full = time.Month(n).String()
	default:
		return ""
	}
	return full[:[...]int{3, 3, 3, 3, len(full), 1}[it.count]]
}

func (it item) appendNumber(b []byte, n int) []byte {
	switch {
	case it.letter == 'S':
		for range 9 - it.count {
			n /= 10
		}
	case it.isYear() && it.count == 2:
		n %= 100
	}
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], int64(n), 10)
	for range it.count - len(digits) {
		b = append(b, '0')
	}
	return append(b, digits...)
}

func (it item) appendZone(b []byte, t time.Time) []byte {
	layout := [...]string{"-07", "-0700", "-07:00"}[it.count-1]
	if _, offset := t.Zone(); it.letter == 'Z' || it.count == 1 && offset%3600 != 0 {
		layout = "-0700"
	}
	switch it.letter {
	case 'z':
		layout = "MST"
	case 'X':
		layout = "Z" + layout[1:]
	}
	return t.AppendFormat(b, layout)
}
