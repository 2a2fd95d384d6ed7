package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	// textLead is by how many values plain text must outnumber the rest before
	// a census stops telling them apart, which takes time.
	textLead = 16
	// exampleRunes is how much of a value a warning shows.
	exampleRunes = 40
)

// census counts a column's values by their sort, so that a warning can say what keeps it text.
type census struct {
	// sorts is in the order first seen.
	sorts []sighting
	// lead is the count of plain text, less that of all else.
	lead int
}

// sighting is the first value of one sort, and how many there are.
type sighting struct {
	sort          traits
	count         int
	value, origin string
	line          int64 // 0 if unknown
}

func (c *census) add(s sighting) {
	if s.sort == isText {
		c.lead += s.count
	} else {
		c.lead -= s.count
	}
	for i := range c.sorts {
		if c.sorts[i].sort == s.sort {
			c.sorts[i].count += s.count
			return
		}
	}
	s.value = strings.Clone(s.value[:min(len(s.value), 4*exampleRunes)])
	c.sorts = append(c.sorts, s)
}

// count returns how many values have one of the traits.
func (c *census) count(t traits) (n int) {
	for _, s := range c.sorts {
		if s.sort&t != 0 {
			n += s.count
		}
	}
	return n
}

// families are the sorts that one type could hold.
var families = []traits{numbers | isNonFinite | isCommaNumber | isGroupedNumber | isSpaced, isDate | isSpelledDate, isTimestamp, isInstant, isTime, isBool}

// advice returns the sorts that keep a column from having a type, and what
// settles that. For a column that is really text it returns none.
func (c *census) advice(f facts) (cause traits, help string) {
	const commas, moments = isCommaNumber | isGroupedNumber, isDate | isTimestamp | isInstant
	usual := slices.MaxFunc(families, func(a, b traits) int { return cmp.Compare(c.count(a), c.count(b)) })
	class := f.traits & classes &^ isNullWord
	fitting, others := c.count(usual), c.count(class&^usual)
	switch few := others < fitting && others <= 3+fitting/10; {
	case fitting == 0, f.has(isArray | isObject | meantAsText):
	case f.has(commas) && class&^(commas|numbers) == 0:
		return commas, commaHelp(class)
	case f.has(isSpelledDate) && class&^(isSpelledDate|moments) == 0:
		return isSpelledDate, dateHelp(c.example(isSpelledDate).value)
	case f.has(isSpaced) && !f.has(isText):
		return isSpaced, "--schema sets the type, and the spaces are then passed over"
	case others > 0 && (few || class&^moments == 0):
		return class &^ usual, "--schema sets the type, and a value that does not fit it is then a bad record"
	case others > 0:
	case f.has(isNullWord), f.has(isNonFinite) && f.has(padded) && !f.has(notString):
		return isNullWord | isNonFinite, NullAdvice(c.example(isNullWord | isNonFinite).value)
	case f.has(quotedEmpty):
		return quotedEmpty, "--schema sets the type, and that is then NULL"
	case f.has(padded) && !f.has(notString):
		return padded, "a number would not tell 1.10 from 1.1, but --schema sets the type"
	}
	return 0, ""
}

func dateHelp(value string) string {
	if options := patternOptions(value, false); options != "" {
		return "to read its dates, set " + options
	}
	return "--schema sets the type"
}

// NullAdvice says how to have a word read as NULL.
func NullAdvice(word string) string {
	return fmt.Sprintf("if it stands for NULL, set null_format: '%s'", word)
}

// example returns the first value that has one of the traits. Its count is 0 if there is none.
func (c *census) example(t traits) sighting {
	for _, s := range c.sorts {
		if s.sort&t != 0 {
			return s
		}
	}
	return sighting{}
}

// whyText returns a warning that values with the traits in cause keep a column text, or nil if there are none.
func (c *census) whyText(name string, cause traits, help string) error {
	example, place := c.example(cause), ""
	if example.count == 0 {
		return nil
	}
	if example.origin != "" {
		place = example.origin + ": "
	}
	if example.line > 0 {
		place += fmt.Sprintf("line %d: ", example.line)
	}
	value := fmt.Sprintf("%.*q", exampleRunes, example.value)
	if example.value != "" && example.sort&(isNullWord|isNonFinite) == 0 {
		value = fmt.Sprintf("a value shaped like %.*q", exampleRunes, strings.Map(disguise, example.value))
	}
	return fmt.Errorf("%scolumn %q is read as text because of %s; %s", place, name, value, help)
}

// disguise keeps a value that has yet to be masked out of the logs.
func disguise(r rune) rune {
	switch {
	case unicode.IsNumber(r):
		return '9'
	case unicode.IsLetter(r), unicode.IsMark(r):
		return 'x'
	}
	return r
}
