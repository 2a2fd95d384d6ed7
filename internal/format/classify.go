package format

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// traits is a set of facts about values. Traits only add up, so the type that
// they give does not depend on the order of the rows.
type traits uint32

const (
	isText traits = 1 << iota
	isBool
	isInteger
	isFraction
	isNonFinite
	// These five are text that an option would read as something else.
	isCommaNumber
	isGroupedNumber
	isSpelledDate
	isNullWord
	isSpaced // a number or a date with spaces around it
	isDate
	isTime
	isTimestamp
	isInstant
	isArray
	isObject

	beyondInt64
	beyondDouble // a DOUBLE would change its digits
	padded       // as 1.50 is
	exponent
	nanos
	beyondNanos   // outside the years that a TIMESTAMP(9) holds
	notString     // a JSON value other than a string
	bare          // a CSV field without quotes
	quotedEmpty   // a CSV field of only quotes
	meantAsText   // as 00501 is, or a JSON timestamp that would be written back otherwise
	mayGroup      // as 1.200 may be 1200
	mayBeCut      // as 1.23457E+15 may be a long id
	plainFraction // a fraction that is neither

	classes = beyondInt64 - 1
	numbers = isInteger | isFraction
)

// facts describes one value or many.
type facts struct {
	traits traits
	// whole is the most digits before the point. The scales are the fewest and
	// the most after it, among numbers that have some.
	whole, minScale, maxScale int
}

func (f *facts) add(g facts) {
	if f.minScale == 0 || g.minScale != 0 && g.minScale < f.minScale {
		f.minScale = g.minScale
	}
	f.traits, f.whole, f.maxScale = f.traits|g.traits, max(f.whole, g.whole), max(f.maxScale, g.maxScale)
}

func (f facts) has(t traits) bool { return f.traits&t != 0 }

func digitsEnd(s string, i int) int {
	for i < len(s) && s[i]-'0' < 10 {
		i++
	}
	return i
}

// numberFacts describes a number in JSON's grammar, which leaves out 007, +1
// and .5. Anything else is text.
func numberFacts(s string) facts {
	abs := strings.TrimPrefix(s, "-")
	point := digitsEnd(abs, 0)
	if point == 0 || point > 1 && abs[0] == '0' {
		return facts{traits: isText}
	}
	f, end, scale := facts{traits: isInteger, whole: point}, point, 0
	if end < len(abs) && abs[end] == '.' {
		end = digitsEnd(abs, end+1)
		if f.traits, scale = isFraction, end-point-1; scale == 0 {
			return facts{traits: isText}
		} else if scale > 1 && abs[end-1] == '0' {
			f.traits |= padded
		}
	}
	if end < len(abs) {
		if abs[end]|0x20 != 'e' {
			return facts{traits: isText}
		}
		shift, err := strconv.ParseInt(abs[end+1:], 10, 32)
		if err != nil {
			return facts{traits: isText}
		}
		f.traits, f.whole, scale = isFraction|exponent, max(point+int(shift), 0), max(scale-int(shift), 0)
	}
	if f.minScale, f.maxScale = scale, scale; s == "-0" {
		f.traits = isFraction
	}
	if f.has(isInteger) && point > 18 {
		if _, err := strconv.ParseInt(s, 10, 64); err != nil {
			f.traits |= beyondInt64
		}
	}
	if (end > 15 || f.has(exponent)) && !fitsDouble(abs, abs[:end]) {
		f.traits |= beyondDouble
	}
	return f
}

// fitsDouble reports whether the nearest DOUBLE to s prints with the digits of its mantissa.
func fitsDouble(s, mantissa string) bool {
	f, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return false
	}
	var buf [32]byte
	printed, _, _ := strings.Cut(View(strconv.AppendFloat(buf[:0], f, 'e', -1, 64)), "e")
	significant := func(s string) string { return strings.Replace(strings.Trim(s, "0."), ".", "", 1) }
	return significant(printed) == significant(mantissa)
}

// stringFacts describes text that may be a date or a time. With exact, it is
// one only if it would be written back letter for letter. An offset makes it
// text, since no type keeps one.
func (p *Values) stringFacts(s string, exact bool) facts {
	if s == "NaN" || s == "Infinity" || s == "-Infinity" {
		return facts{traits: isNonFinite}
	}
	var m text.Moment
	ok := false
	if p.Patterns != (Patterns{}) {
		m, ok = p.parse(s)
	}
	if !ok {
		if !p.takesISO(s) {
			return facts{traits: isText}
		}
		if seconds, ok := text.ParseSeconds(s); ok && (s[10] == 'T' || !exact) && seconds > -9e9 && seconds < 9e9 {
			return facts{traits: isTimestamp}
		}
		var err error
		switch m, err = text.ParseMoment(s); {
		case err == nil && canonical(s, m, exact):
		case err == nil && exact:
			return facts{traits: isText | meantAsText}
		default:
			return facts{traits: isText}
		}
	}
	var f facts
	switch {
	case !m.HasDate && m.HasZone:
		return facts{traits: isText}
	case !m.HasDate:
		return facts{traits: isTime}
	case !m.HasClock:
		return facts{traits: isDate}
	case m.HasZone:
		f.traits = isInstant
	default:
		f.traits = isTimestamp
	}
	if m.Nanos%1e3 != 0 {
		f.traits |= nanos
	}
	if m.Days < -106750 || m.Days > 106749 {
		f.traits |= beyondNanos
	}
	return f
}

// canonical reports whether s, which spells m, is in ISO 8601's extended form.
func canonical(s string, m text.Moment, exact bool) bool {
	if !m.HasClock {
		return len(s) == 10
	}
	if m.HasDate {
		if s[10] != 'T' && (exact || s[10] != ' ') {
			return false
		}
		s = strings.TrimSuffix(s[11:], "Z")
	}
	if len(s) < 8 || s[2] != ':' || s[5] != ':' {
		return false
	}
	return len(s) == 8 || s[8] == '.' && digitsEnd(s, 9) == len(s) && (!exact || s[len(s)-1] != '0')
}

// fieldFacts describes a field of a format that has no types, such as CSV.
func (p *Values) fieldFacts(s string) facts {
	switch s {
	case "true", "false", "TRUE", "FALSE", "True", "False":
		return facts{traits: isBool}
	case "inf", "-inf", "nan": // from pandas and DuckDB
		return facts{traits: isNonFinite}
	}
	if f := p.stringFacts(s, false); !f.has(isText) {
		return f
	}
	number := s
	if p.Point != 0 {
		number, _ = ungroup(s, p.Point)
	}
	f := numberFacts(number)
	if f.has(isText) {
		return facts{traits: p.textTraits(s)}
	}
	if f.has(exponent) && !strings.ContainsAny(number[1:], ".+-") { // 12E3 is more likely a code
		return facts{traits: isText}
	}
	return f
}

// fractionTraits says whether a field that reads as a fraction may be a whole number after all.
func (p *Values) fractionTraits(s string) traits {
	switch {
	case IsCutNumber(s):
		return mayBeCut
	case p.PointsMayGroup && MayBeThousands(s, '.'):
		return mayGroup
	}
	return plainFraction
}

// shortDate matches a date whose year has two digits, which only a pattern reads.
var shortDate = regexp.MustCompile(`^(\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d?-\d\d?-|\d\d?[- ][A-Z][A-Za-z][A-Za-z][- ])\d\d($| \d\d?:)`)

// textTraits describes a field that inference keeps as text.
func (p *Values) textTraits(s string) traits {
	if IsNullWord(s) {
		return isNullWord
	}
	if inner := strings.TrimSpace(s); len(inner) < len(s) && p.IsData(inner) {
		return isSpaced
	}
	if p.Point == 0 && strings.Contains(s, ",") {
		if t := commaFacts(s); t != 0 {
			return t
		}
	}
	// With an offset it would be text in any spelling, and 8 digits are as likely an id.
	if m, err := text.ParseMoment(s); len(s) >= 8 && digitsEnd(s, 0) < len(s) && (errors.Is(err, text.ErrDayOrMonth) || err == nil && m.HasDate && !m.HasZone) {
		return isSpelledDate
	}
	if s != "" && s[0]-'0' < 10 && shortDate.MatchString(s) {
		return isSpelledDate
	}
	if code := len(s) > 1 && s[0] == '0' || len(s) > 7 && s[0] == '+'; code && digitsEnd(s, 1) == len(s) { // a postcode, or a phone number
		return isText | meantAsText
	}
	return isText
}

// IsNullWord reports whether s is how some program spells NULL.
func IsNullWord(s string) bool {
	return len(s) <= 4 && slices.Contains([]string{"null", "na", "n/a", "#n/a", "none", "nil", `\n`, "-"}, strings.ToLower(s))
}

// scalarType returns the type that holds all the values unchanged.
func (f facts) scalarType() catalog.Type {
	kind := catalog.String
	switch class := f.traits & classes; {
	case f.has(bare) && f.has(quotedEmpty), f.has(nanos) && f.has(beyondNanos):
	case f.has(numbers) && class&^(numbers|isNonFinite) == 0:
		return f.numberType()
	case class == isBool:
		kind = catalog.Boolean
	case class == isDate:
		kind = catalog.Date
	case class == isTime:
		kind = catalog.Time
	case class == isTimestamp:
		kind = catalog.Timestamp
	case class == isInstant:
		kind = catalog.TimestampLTZ
	}
	if kind != catalog.String && f.has(nanos) {
		return catalog.Type{Kind: kind, Precision: 9, HasPrecision: true}
	}
	return catalog.TypeOf(kind)
}

func (f facts) numberType() catalog.Type {
	digits := f.whole + f.maxScale
	decimal := digits <= catalog.MaxPrecision && !f.has(isNonFinite)
	fixed := decimal && f.has(padded) && f.minScale == f.maxScale && !f.has(exponent)
	switch {
	case !f.has(isFraction | isNonFinite | beyondInt64):
		return catalog.TypeOf(catalog.BigInt)
	case fixed && digits <= 12: // with room for larger values to come
		return catalog.DecimalOf(18, f.maxScale)
	case f.has(padded) && !fixed && !f.has(notString): // 1.1 and 1.10 may be two versions
	case decimal && (fixed || f.has(beyondDouble) || !f.has(isFraction)):
		return catalog.DecimalOf(catalog.MaxPrecision, f.maxScale)
	case !f.has(beyondDouble):
		return catalog.TypeOf(catalog.Double)
	}
	return catalog.TypeOf(catalog.String)
}

// fit reports whether a value belongs in a column inferred to be of that kind.
// Parsing it then checks its range and its scale.
func (f facts) fit(kind catalog.Kind) bool {
	switch kind {
	case catalog.BigInt:
		return f.has(isInteger)
	case catalog.Decimal:
		return f.has(numbers)
	case catalog.Double:
		return f.has(numbers|isNonFinite) && !f.has(beyondDouble) && (!f.has(padded) || f.has(notString))
	}
	return f.scalarType().Kind == kind
}

// FieldFits reports whether a field that AddField might have seen belongs in a
// column inferred to be of that kind.
func (p *Values) FieldFits(kind catalog.Kind, s string) bool { return p.fieldFacts(s).fit(kind) }

// StringFits is FieldFits for AddString.
func (p *Values) StringFits(kind catalog.Kind, s string) bool {
	return p.stringFacts(s, true).fit(kind)
}

// LiteralFits is FieldFits for AddLiteral.
func LiteralFits(kind catalog.Kind, s string) bool { return literalFacts(s).fit(kind) }

func literalFacts(s string) facts {
	f := facts{traits: isBool}
	switch s {
	case "true", "false":
	case "NaN", "Infinity", "-Infinity":
		f.traits = isNonFinite | isFraction
	default:
		f = numberFacts(s)
	}
	f.traits |= notString
	return f
}

// IsData reports whether a field is a number, a date or a time, and so hardly a column's name.
func (p *Values) IsData(s string) bool {
	return p.fieldFacts(s).has(numbers | isDate | isTime | isTimestamp | isInstant)
}
