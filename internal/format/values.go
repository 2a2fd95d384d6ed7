package format

import (
	"errors"
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// Values says how an input spells its scalars. The zero Values is the usual way.
type Values struct {
	Patterns
	// Point is what marks a fraction, or 0 if no option says. Once it is known,
	// digits may be in groups: with a comma, 1.234,5 is 1234.5.
	Point byte
	// PointsMayGroup has inference doubt 1.200, in a file that may come from where a comma marks the fraction.
	PointsMayGroup bool
}

// Parse is text.Parse with the input's spellings, for text that is known to be UTF-8.
func (p *Values) Parse(v *abi.Vector, s string) error {
	if p.ParsePlain(v, s) {
		return nil
	}
	switch kind := v.Type.Kind; {
	case kind.IsTemporal():
		return p.parseMoment(v, strings.TrimSpace(s))
	case !kind.IsNumeric():
		return text.Parse(v, s)
	}
	return p.parseNumber(v, strings.TrimSpace(s))
}

func (p *Values) parseMoment(v *abi.Vector, s string) error {
	if m, ok := p.parse(s); ok {
		return m.AppendTo(v)
	}
	option := "date_format"
	switch v.Type.Kind {
	case catalog.Time:
		option = "time_format"
	case catalog.Timestamp, catalog.TimestampLTZ:
		option = "datetime_format"
	}
	// With a pattern, 01/13/2024 must not pass as month first among dates that are day first.
	if p.For(v.Type.Kind) != nil && !p.takesISO(s) {
		return fmt.Errorf("the value is not a valid %s in the pattern of %s", v.Type, option)
	}
	m, err := text.ParseMoment(s)
	if err == nil {
		return m.AppendTo(v)
	}
	if digitsEnd(s, 0) == 5 && numberFacts(s).has(numbers) {
		return errors.New("the value may be a spreadsheet's number of days; format the column as a date there, and save it again")
	}
	err = text.Parse(v, s)
	if options := patternOptions(s, v.Type.Kind == catalog.Time); options != "" {
		return fmt.Errorf("%w; to read it, set %s", err, options)
	}
	return fmt.Errorf("%w; for another spelling, set %s", err, option)
}

// isoShaped reports whether s starts as 2024-02-29 or 10:00:00 does.
func isoShaped(s string) bool {
	return len(s) >= 10 && s[4] == '-' && s[7] == '-' && s[5]-'0' < 10 || len(s) >= 8 && s[2] == ':' && s[5] == ':'
}

// ParsePlain appends s if it is spelled in one of the commonest ways, which are
// quick to read and fit any inferred column of v's type. Otherwise it returns false.
func (p *Values) ParsePlain(v *abi.Vector, s string) bool {
	switch v.Type.Kind {
	case catalog.String:
		v.AppendString(s)
		return true
	case catalog.BigInt, catalog.Int, catalog.Double:
		return p.Point != ',' && s != "" && AppendNumber(v, s, true) == len(s)
	case catalog.Boolean:
		if s == "true" || s == "false" {
			v.AppendBool(s == "true")
			return true
		}
	case catalog.Timestamp:
		if len(s) == 19 && p.Timestamp == nil && v.Type.Precision <= 6 {
			seconds, ok := text.ParseSeconds(s)
			if ok {
				v.AppendInt(seconds * 1e6)
			}
			return ok
		}
	}
	return false
}
