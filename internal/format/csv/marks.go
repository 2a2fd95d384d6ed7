package csv

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Commas and semicolons come with RFC 4180's quotes. Tabs and pipes come with
// those, with none, or with backslash escapes. This file tells which from the
// head of a file, and refuses a record that would differ where nothing tells.

// None is the value of Marks.Quote or Marks.Escape for a file that has no such character.
const None = "none"

// Marks are the characters that protect delimiters in values. Each is one
// character, None, or "" if no option says.
type Marks struct{ Quote, Escape string }

func (m Marks) escape() byte {
	if len(m.Escape) != 1 {
		return 0
	}
	return m.Escape[0]
}

var (
	errLoneQuote = errors.New(`a quote opens a field that a later line closes, yet both lines are whole rows; ` +
		`if quotes are plain text, set quote_char: none, and otherwise quote_char: '"'`)
	errBackslash = errors.New(`the record has what may be a backslash escape, as PostgreSQL and MySQL write them; ` +
		`to decode those, set escape_char: '\', and to keep them as text, escape_char: none`)
)

func mayLackQuotes(delimiter string) bool { return delimiter == "\t" || delimiter == "|" }

var (
	// onlyEscapes matches a field whose backslashes could all be escapes. MySQL puts one before a real tab or line end.
	onlyEscapes = regexp.MustCompile(`^(\\N|([^\\]|\\[\\` + escapeLetters + `])*\\?)$`)
	// windowsPath matches C:\temp, .\new and \\nas\tmp, where an escaping writer would have doubled the backslashes.
	windowsPath = regexp.MustCompile(`(\b[A-Za-z]:|^\.\.?|^\\\\[\w.$-]+)\\([^\\]|$)`)
)

// looksEscaped reports whether a field without quotes has backslashes that may be escapes.
func looksEscaped(text string) bool {
	return strings.Contains(text, `\`) && onlyEscapes.MatchString(text) && !windowsPath.MatchString(text)
}

// settleMarks decides what the options leave open about quotes and escapes.
func (r *Reader) settleMarks(head string, final bool) {
	if !mayLackQuotes(r.delimiter) {
		return
	}
	if !final {
		head = head[:strings.LastIndexByte(head, r.newline)+1]
	}
	switch {
	case r.options.Quote != "":
	case r.escape != 0 && r.delimiter == "\t":
		// A database's dump has no quotes; R and Spark escape the ones inside theirs.
		escape := string(r.escape)
		r.quoting = strings.Contains(strings.ReplaceAll(head, escape+escape, ""), escape+`"`) || r.startsQuoted(head)
	case r.escape == 0:
		r.weighQuotes(head, final)
	}
	if r.options.Escape == "" && r.delimiter == "\t" {
		r.doubtsEscapes = !r.hasPlainBackslash(head)
	}
}

// startsQuoted reports whether all the fields of the first record are in quotes.
func (r *Reader) startsQuoted(head string) bool {
	fields, _, err := r.split(nil, head, true)
	return err == nil && !slices.ContainsFunc(fields, func(f field) bool { return !f.quoted })
}

// weighQuotes turns quoting off if the head has a row that is whole only without it, and none that needs it.
func (r *Reader) weighQuotes(head string, final bool) {
	r.doubtsQuotes = true
	if !strings.Contains(head, `"`) {
		return
	}
	if r.startsQuoted(head) {
		r.doubtsQuotes = false
		return
	}
	width, _ := usualWidth(r.rows(head, true))
	lone := false
	for at := 0; at < len(head); {
		fields, end, err := r.split(nil, head[at:], final)
		if errors.Is(err, errShort) {
			break
		}
		record := head[at : at+end]
		at += end + 1
		whole := strings.Count(record[:r.lineEnd(record, 0)], r.delimiter)+1 == width
		switch {
		case err != nil || len(fields) != width:
			lone = lone || whole && !strings.Contains(record, `\"`)
		case r.spansRows(record, fields):
		case slices.ContainsFunc(fields, r.needsItsQuotes):
			return
		}
	}
	if lone {
		r.quoting, r.doubtsQuotes = false, false
	}
}

func (r *Reader) needsItsQuotes(f field) bool {
	return f.doubled || f.quoted && strings.ContainsAny(f.text, r.delimiter+"\r\n")
}

// spansRows reports whether a record's one quoted field may be two lone quotes in different rows.
func (d *dialect) spansRows(record string, fields []field) bool {
	first := strings.IndexByte(record, d.newline)
	if first < 0 || len(fields) < 2 || strings.Count(record[:first], d.delimiter) != len(fields)-1 {
		return false
	}
	last := record[strings.LastIndexByte(record, d.newline):]
	quoted := slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return !f.quoted })
	return strings.Count(last, d.delimiter) == len(fields)-1 && len(quoted) == 1 && !quoted[0].doubled
}

// hasPlainBackslash reports whether some field shows that the writer does not escape backslashes.
func (r *Reader) hasPlainBackslash(head string) bool {
	if !strings.Contains(head, `\`) {
		return false
	}
	path, null := false, false
	for text := range strings.FieldsFuncSeq(head, func(c rune) bool { return c == '\t' || c == '\r' || c == '\n' }) {
		switch {
		case !strings.Contains(text, `\`), text == `\.`: // pg_dump ends its rows so
		case !onlyEscapes.MatchString(text):
			return true
		default:
			path, null = path || windowsPath.MatchString(text), null || text == `\N` && text != r.options.Null
		}
	}
	// Beside a \N, what looks like a path may be such as "Plan B:\nnone".
	return path && !null
}

// checkMarks refuses a record that other quotes or escapes would read otherwise.
// fault is what split found wrong with it, or nil.
func (r *Reader) checkMarks(record string, fault error) error {
	mayEscape := r.doubtsEscapes && strings.IndexByte(record, '\\') >= 0
	maySpan := r.doubtsQuotes && strings.IndexByte(record, r.newline) >= 0
	if fault != nil || !mayEscape && !maySpan {
		return fault
	}
	fields, _, _ := r.split(nil, record, true)
	if maySpan && r.spansRows(record, fields) {
		return errLoneQuote
	}
	escaped := func(f field) bool { return !f.quoted && f.text != r.options.Null && looksEscaped(f.text) }
	if mayEscape && slices.ContainsFunc(fields, escaped) {
		return errBackslash
	}
	return nil
}

// marksAdvice returns the option with which a malformed record would have the right fields, or "".
func (r *Reader) marksAdvice(record string) string {
	fits := func(d dialect) bool {
		fields, _, err := d.split(nil, record, true)
		return err == nil && len(fields) == r.width
	}
	escaped, unquoted := r.dialect, r.dialect
	escaped.escape, unquoted.quoting = '\\', false
	// A record with an escaped quote may have been cut at a line break inside its quotes.
	if r.escape == 0 && (r.quoting && strings.Contains(record, `\"`) || strings.Contains(record, `\`) && fits(escaped)) {
		return `if a backslash escapes the character after it, set escape_char: '\'`
	}
	if r.quoting && mayLackQuotes(r.delimiter) && fits(unquoted) {
		return "if quotes are plain text, set quote_char: none"
	}
	return ""
}
