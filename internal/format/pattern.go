package format

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// Pattern is a spelling of dates or times, such as dd/MM/yyyy.
type Pattern struct {
	// The layouts of package time. Reading also takes numbers without their leading zero.
	write, read       string
	date, clock, zone bool
	// rivalsISO is set for year, day, month: an ISO date beside it could be either.
	rivalsISO bool
}

var patternWords = map[string]string{
	"yyyy": "2006", "uuuu": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2",
	"EEEE": "Monday", "EEE": "Mon", "HH": "15", "H": "15", "hh": "03", "h": "3", "mm": "04", "m": "4", "ss": "05", "s": "5",
	"a": "PM", "X": "Z07", "XX": "Z0700", "XXX": "Z07:00", "Z": "-0700",
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// ParsePattern reads a pattern in Java's letters, for values of a temporal kind
// or, if that is zero, for any use.
func ParsePattern(pattern string, kind catalog.Kind) (*Pattern, error) {
	p, letters := &Pattern{}, ""
	for s := pattern; s != ""; {
		_, size := utf8.DecodeRuneInString(s)
		rest := strings.TrimLeft(s, s[:size])
		word := s[:len(s)-len(rest)]
		write, known := patternWords[word]
		read := write
		switch {
		case known:
			before := pattern[:len(pattern)-len(s)]
			alone := (rest == "" || !isLetter(rest[0])) && (before == "" || !isLetter(before[len(before)-1]) && before[len(before)-1] != '_')
			if letters += word[:1]; alone && write[0] == '0' && word != "yy" {
				read = write[1:]
			}
		case word[0] == 'S' && len(word) <= 9 && strings.HasSuffix(p.write, "."):
			write, p.read = strings.Repeat("0", len(word)), strings.TrimSuffix(p.read, ".") // a fraction is always read
		case word == "'":
			write, rest, _ = strings.Cut(rest, "'")
			read, known = write, !strings.ContainsAny(write, "0123456789")
		case !isLetter(word[0]) && word[0]-'0' >= 10:
			write, read = word, word
		}
		if write == "" || word == "'" && !known {
			return nil, fmt.Errorf("pattern %q: cannot use %q; the letters are yyyy MM MMM dd HH hh mm ss .SSS a XXX, as in dd/MM/yyyy HH:mm", pattern, word)
		}
		p.write, p.read, s = p.write+write, p.read+read, rest
	}
	has := func(set string) bool { return strings.ContainsAny(letters, set) }
	p.date, p.clock, p.zone = has("yu") && has("M") && has("d"), has("H") || has("h") && has("a"), has("XZ")
	p.rivalsISO = strings.Contains(letters, "ydM") || strings.Contains(letters, "udM")
	if kind != 0 && (p.date != (kind != catalog.Time) || kind != catalog.Date && !p.clock) {
		return nil, fmt.Errorf("pattern %q does not spell a %s: a date needs yyyy, MM and dd, and a time HH, or hh and a", pattern, kind)
	}
	return p, nil
}

// Format returns t in the pattern.
func (p *Pattern) Format(t time.Time) string { return t.Format(p.write) }

// halfDays respells what package time would not take. ICU puts a narrow space before AM and PM.
var halfDays = strings.NewReplacer("am", "AM", "pm", "PM", "\u202f", " ")

func (p *Pattern) parse(s string) (m text.Moment, ok bool) {
	if p == nil {
		return m, false
	}
	t, err := time.Parse(p.read, s)
	if err != nil && strings.Contains(p.read, "PM") {
		t, err = time.Parse(p.read, halfDays.Replace(s))
	}
	if err != nil {
		return m, false
	}
	_, offset := t.Zone()
	hour, minute, second := t.Clock()
	clock := int64(hour*3600 + minute*60 + second)
	return text.Moment{Days: (t.Unix() + int64(offset) - clock) / 86400, Nanos: clock*1e9 + int64(t.Nanosecond()),
		Offset: int64(offset), HasDate: p.date, HasClock: p.clock, HasZone: p.zone}, true
}

// Patterns are the spellings that options gave. Each may be nil.
type Patterns struct{ Date, Time, Timestamp *Pattern }

func (p *Patterns) parse(s string) (m text.Moment, ok bool) {
	if m, ok = p.Timestamp.parse(s); !ok {
		if m, ok = p.Date.parse(s); !ok {
			return p.Time.parse(s)
		}
	}
	return m, ok
}

// takesISO reports whether a value that fits no pattern may be read as ISO 8601.
func (p *Patterns) takesISO(s string) bool {
	rival := p.Date != nil && p.Date.rivalsISO || p.Timestamp != nil && p.Timestamp.rivalsISO
	return isoShaped(s) && (!rival || s[2] == ':')
}

// For returns the pattern that values of a kind are written in, or nil. An
// instant keeps its usual form unless the pattern has a zone.
func (p *Patterns) For(kind catalog.Kind) *Pattern {
	switch {
	case kind == catalog.Date:
		return p.Date
	case kind == catalog.Time:
		return p.Time
	case p.Timestamp == nil:
	case kind == catalog.Timestamp, kind == catalog.TimestampLTZ && p.Timestamp.zone:
		return p.Timestamp
	}
	return nil
}

// SpacedTimestamp is ISO 8601 with a space for the T, and any fraction.
func SpacedTimestamp() *Pattern {
	const layout = "2006-01-02 15:04:05.999999999"
	return &Pattern{write: layout, read: layout, date: true, clock: true}
}

// Spell returns the values of a temporal vector as strings in the pattern.
func (p *Pattern) Spell(v *abi.Vector) *abi.Vector {
	out := abi.NewVector(catalog.TypeOf(catalog.String), v.Len)
	for i := range v.Len {
		if v.IsNull(i) {
			out.AppendNull()
			continue
		}
		out.Data = v.Time(i).AppendFormat(out.Data, p.write)
		out.End()
	}
	return out
}
