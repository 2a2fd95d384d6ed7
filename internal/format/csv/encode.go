package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/text"
)

// WriteOptions are how to write delimited text.
type WriteOptions struct {
	Delimiter, Newline string
	// Unquoted writes no quotes, so a value that would need them is an error.
	Unquoted bool
	Marks
	// Null is what to write for NULL.
	Null string
	// EscapeFormulas puts an apostrophe before text that a spreadsheet would run.
	EscapeFormulas bool
}

// Quotes reports whether values are put in quotes where they need it.
func (o WriteOptions) Quotes() bool {
	// Tabs with escapes are the dialect of PostgreSQL and MySQL, which has no quotes.
	dump := o.Quote == "" && o.escape() != 0 && o.Delimiter == "\t"
	return !o.Unquoted && o.Quote != None && !dump
}

// Encoder writes rows as delimited text. It is safe for concurrent use.
type Encoder struct {
	WriteOptions
	names  []string
	escape byte // or 0
	// special marks the bytes that put a field in quotes.
	special [256]bool
	// plainScalars is set if no number, boolean or time can hold such a byte.
	plainScalars bool
	// plainStrings is set if format.AppendPlain stops at every such byte.
	plainStrings bool
	// guardsBackslashes puts quotes around text that a reader might take for escapes.
	guardsBackslashes bool
	// quotesAll puts every value in quotes.
	quotesAll bool
}

// NewEncoder returns an encoder of rows with these column names.
func NewEncoder(names []string, o WriteOptions) *Encoder {
	o.Unquoted = !o.Quotes()
	special := "\"\r\n" + o.Delimiter[:1] + o.Newline[:1]
	if o.escape() != 0 {
		special += o.Escape
		if o.Unquoted && o.Null == "" {
			o.Null = o.Escape + "N"
		}
	}
	e := &Encoder{WriteOptions: o, names: names, escape: o.escape()}
	e.guardsBackslashes = o.Delimiter == "\t" && o.Escape == "" && !o.Unquoted
	if len(names) == 1 && !o.Unquoted { // or a reader might take one for the delimiter
		special += ",;|\t"
	}
	for i := range len(special) {
		e.special[special[i]] = true
	}
	e.plainScalars = o.Null == "" && strings.Trim(special, "\"\r\n,;|\t\x01") == ""
	e.plainStrings = e.plainScalars && !o.EscapeFormulas && len(names) > 1 && o.Newline[0] < ' '
	return e
}

// AppendHeader appends the row of names.
func (e *Encoder) AppendHeader(b []byte) ([]byte, error) {
	header := &changelog.Batch{Len: 1}
	for _, name := range e.names {
		v := abi.NewVector(catalog.TypeOf(catalog.String), 1)
		v.AppendString(name)
		header.Columns = append(header.Columns, v)
	}
	names := *e
	names.plainStrings = false
	if e.Unquoted {
		names.Null = "" // a name is never NULL
	}
	for _, c := range []byte(",;|\t") {
		names.special[c] = true
	}
	return names.Append(b, header)
}

// Append appends the rows of a batch.
func (e *Encoder) Append(b []byte, batch *changelog.Batch) ([]byte, error) {
	var scratch []byte
	plainStrings := e.plainStrings
	if e.guardsBackslashes && hasBackslash(batch) {
		plainStrings = false // the quick way does not stop at one
	}
	for i := range batch.Len {
		start, spans := len(b), false
		for j, v := range batch.Columns {
			if j > 0 {
				if b = append(b, e.Delimiter[0]); len(e.Delimiter) > 1 {
					b = append(b, e.Delimiter[1:]...)
				}
			}
			var s string
			switch kind := v.Type.Kind; {
			case v.IsNull(i):
				b = append(b, e.Null...)
				continue
			case kind == catalog.String:
				if s = v.Str(i); plainStrings && s != "" && s[0] != ' ' && s[len(s)-1] != ' ' {
					var ok bool
					if b, ok = format.AppendPlain(b, v.Data, int(v.Offsets[i]), int(v.Offsets[i+1]), e.Delimiter[0]); ok {
						continue
					}
				}
				if e.EscapeFormulas && isFormula(s) && e.names[j] != changelog.KindColumn {
					s = "'" + s
				}
			case e.plainScalars && kind != catalog.Bytes && !kind.IsNested():
				b = text.Append(b, v, i)
				continue
			default:
				scratch = text.Append(scratch[:0], v, i)
				s = format.View(scratch)
			}
			if !e.needsQuotes(s) {
				b = append(b, s...)
				continue
			}
			var err error
			if b, err = e.appendSpecial(b, s); err != nil {
				return b, fmt.Errorf("column %q has a value %w", e.names[j], err)
			}
			spans = spans || e.maySpanRows(s)
		}
		b = append(b, e.Newline...)
		if spans {
			var err error
			if b, err = e.allInQuotes().Append(b[:start], batch.Take([]int32{int32(i)})); err != nil {
				return b, err
			}
		}
	}
	return b, nil
}

func hasBackslash(batch *changelog.Batch) bool {
	return slices.ContainsFunc(batch.Columns, func(v *abi.Vector) bool {
		return v.Type.Kind == catalog.String && bytes.IndexByte(v.Data, '\\') >= 0
	})
}

// maySpanRows reports whether the quotes around s could pass for lone ones in two rows.
// Quotes around the row's other values then show that they are not.
func (e *Encoder) maySpanRows(s string) bool {
	return mayLackQuotes(e.Delimiter) && !e.Unquoted && !e.quotesAll && strings.Contains(s, "\n") && strings.Contains(s, e.Delimiter)
}

func (e *Encoder) allInQuotes() *Encoder {
	all := *e
	all.quotesAll, all.plainScalars, all.plainStrings = true, false, false
	return &all
}

// appendSpecial appends a value that needsQuotes.
func (e *Encoder) appendSpecial(b []byte, s string) ([]byte, error) {
	switch {
	case !e.Unquoted && e.escape != 0:
		return e.appendQuotedEscaped(b, s), nil
	case !e.Unquoted:
		return appendQuoted(b, s), nil
	case s != "" && s == e.Null && strings.IndexByte(s, e.escape) < 0:
		return b, errors.New("that spells null_format, and would be read as NULL without quotes; choose another null_format, or write csv")
	case e.escape != 0 && (strings.Trim(e.Newline, "\r\n") == "" || !strings.Contains(s, e.Newline)):
		return e.appendEscaped(b, s), nil
	case strings.ContainsAny(s, "\r\n") || strings.Contains(s, e.Newline) || strings.Index(s+e.Delimiter, e.Delimiter) < len(s):
		return b, errors.New("with a delimiter or a line break, which needs quotes; write csv")
	}
	return append(b, s...), nil
}

func isFormula(s string) bool {
	if s != "" && (s[0] == '\t' || s[0] == '\r' || s[0] == '\n') {
		return true
	}
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(s, " "))
	return strings.ContainsRune("=+-@＝＋－＠", first)
}

func (e *Encoder) needsQuotes(s string) bool {
	if s == "" || s == e.Null || s[0] == ' ' || s[len(s)-1] == ' ' || e.quotesAll {
		return true
	}
	if e.guardsBackslashes && looksEscaped(s) {
		return true
	}
	for i := range len(s) {
		if e.special[s[i]] {
			return true
		}
	}
	return false
}

func appendQuoted(b []byte, s string) []byte {
	b = append(b, '"')
	for {
		i := strings.IndexByte(s, '"')
		if i < 0 {
			return append(append(b, s...), '"')
		}
		b, s = append(append(b, s[:i+1]...), '"'), s[i+1:]
	}
}
