package csv

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
)

var (
	errQuote = errors.New(`a quoted field does not end with a quote before the delimiter`)
	errWide  = fmt.Errorf("the record has more fields than the limit of %d", catalog.MaxColumns)
	errShort = errors.New("more text is needed")
)

// dialect is how one file separates its fields and records.
type dialect struct {
	delimiter string
	newline   byte // CR only if lines end in that alone
	quoting   bool
	escape    byte // or 0
	// spaced is set if a space follows each delimiter, and is no part of the field.
	spaced bool
}

// field is one field of a record, without its outer quotes.
type field struct {
	text    string
	quoted  bool
	null    bool // it was \N
	doubled bool // text has "" for each quote
}

func (f field) value() string {
	if f.doubled {
		return strings.ReplaceAll(f.text, `""`, `"`)
	}
	return f.text
}

// lineEnd returns the index of the next line end from i, or len(s).
func (d *dialect) lineEnd(s string, i int) int {
	if n := strings.IndexByte(s[i:], d.newline); n >= 0 {
		return i + n
	}
	return len(s)
}

// trimCR returns where the text from start to a line end at end stops.
func trimCR(s string, start, end int) int {
	for end > start && s[end-1] == '\r' {
		end--
	}
	return end
}

// split appends the fields of the record that s starts with, and returns the
// index of the line end after it, or len(s). A quote inside a field is plain
// text. A quoted field that is malformed ends its record with the line that it
// opened on, so that it does not swallow the records that follow. Unless final,
// split returns errShort if more text could change the answer.
func (d *dialect) split(fields []field, s string, final bool) (_ []field, end int, err error) {
	if d.escape != 0 {
		return d.splitEscaped(fields, s, final)
	}
	end = d.lineEnd(s, 0)
	for i := 0; end < len(s) || final; i += len(d.delimiter) {
		if len(d.delimiter) == 1 && !d.spaced && i < end && s[i] != '"' {
			fields, i = splitPlain(fields, s[:end], i, d.delimiter[0])
		}
		if len(fields) > catalog.MaxColumns {
			return fields, end, errWide
		}
		if d.spaced && i > 0 && i < end && s[i] == ' ' {
			i++
		}
		if i == end || s[i] != '"' || !d.quoting {
			n := strings.Index(s[i:end], d.delimiter)
			if n < 0 {
				return append(fields, field{text: s[i:trimCR(s, i, end)]}), end, nil
			}
			fields, i = append(fields, field{text: s[i : i+n]}), i+n
			continue
		}
		f, opened := field{quoted: true}, end
		closing := closingQuote(s, i+1, &f.doubled)
		if closing >= end {
			if end = d.lineEnd(s, closing); end == len(s) && !final {
				break
			}
		}
		if closing == len(s) {
			return fields, opened, errQuote
		}
		f.text, i = s[i+1:closing], closing+1
		for i < end && s[i] == ' ' && d.delimiter[0] != ' ' {
			i++
		}
		if fields = append(fields, f); i == trimCR(s, i, end) {
			return fields, end, nil
		}
		if !strings.HasPrefix(s[i:end], d.delimiter) {
			return fields, opened, errQuote
		}
	}
	return fields, 0, errShort
}

// splitPlain is the quick way through a line's fields from start on. It stops at
// one that starts with a quote, or near the end, and returns where that starts.
func splitPlain(fields []field, line string, start int, delimiter byte) ([]field, int) {
	for i := start; i+8 <= len(line) && len(fields) <= catalog.MaxColumns; i += 8 {
		for found := format.Equal(format.Load(line, i), delimiter); found != 0; found &= found - 1 {
			if line[start] == '"' {
				return fields, start
			}
			end := i + bits.TrailingZeros64(found)/8
			fields, start = append(fields, field{text: line[start:end]}), end+1
		}
	}
	return fields, start
}

// closingQuote returns the index of the first quote from i that is not doubled, or len(s).
func closingQuote(s string, i int, doubled *bool) int {
	for {
		n := strings.IndexByte(s[i:], '"')
		if n < 0 {
			return len(s)
		}
		if i += n + 1; i == len(s) || s[i] != '"' {
			return i - 1
		}
		i, *doubled = i+1, true
	}
}

// Frame implements format.Framer.
func (r *Reader) Frame(data []byte, final bool) (format.Frame, error) {
	s := format.View(data)
	end, lines := r.lineEnd(s, 0), 1
	if end == len(s) && (!final || s == "") {
		return format.Frame{}, nil
	}
	if r.escape != 0 || r.quoting && strings.IndexByte(s[:end], '"') >= 0 {
		line := end
		var err error
		if r.scratch, end, err = r.split(r.scratch[:0], s, final); errors.Is(err, errShort) {
			return format.Frame{}, nil
		}
		lines += strings.Count(s[line:max(line, end)], string(rune(r.newline)))
	}
	f := format.Frame{Size: trimCR(s, 0, end), Advance: min(end+1, len(s)), Lines: lines}
	if f.Size == 0 || s[0] <= ' ' || s[0] == r.delimiter[0] || s[0] == r.escape {
		if r.passesOver(s[:f.Size], end == len(s)) {
			f.Size = -1
		}
	}
	return f, nil
}

// passesOver reports whether a line is no record.
func (r *Reader) passesOver(line string, last bool) bool {
	skip := r.options.SkipEmpty
	switch {
	case last && line == format.EndMark:
		return true
	case r.escape == '\\' && line == `\.`: // how pg_dump ends the rows
		return true
	case r.width <= 1:
		if line == "" && skip == nil && !r.fromProgram() {
			r.options.Warn(errBlankIsNull)
		}
		return line == "" && skip != nil && *skip
	case line == "", r.delimiter != " " && strings.Trim(line, " ") == "":
		return true
	case len(line) != strings.Count(line, r.delimiter)*len(r.delimiter):
		return false
	case skip != nil:
		return *skip
	case r.fromProgram():
		return false
	}
	r.options.Warn(errOnlyDelimiters)
	return true
}

// fromProgram reports whether the dialect is one that no spreadsheet saves, so that an empty row is meant.
func (r *Reader) fromProgram() bool { return r.options.Unquoted || r.escape != 0 && !r.quoting }
