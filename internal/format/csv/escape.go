package csv

import (
	"errors"
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/catalog"
)

// The letters that may follow an escape character, and the characters that they
// stand for. PostgreSQL's COPY writes the first six; MySQL adds 0 and Z.
const (
	escapeLetters = "tnrbfv0Z"
	escapedBytes  = "\t\n\r\b\f\v\x00\x1a"
)

var errEscapedQuote = errors.New(`the record has an escaped quote; if its fields are in quotes, set quote_char: '"'`)

// splitEscaped is split for a dialect with an escape character. Its fields are decoded.
func (d *dialect) splitEscaped(fields []field, s string, final bool) (_ []field, end int, fault error) {
	for i := 0; ; i += len(d.delimiter) {
		if len(fields) > catalog.MaxColumns {
			return fields, d.lineEnd(s, i), errWide
		}
		if d.spaced && i > 0 && strings.HasPrefix(s[i:], " ") {
			i++
		}
		start := i
		quoted := d.quoting && strings.HasPrefix(s[i:], `"`)
		if quoted {
			i = min(d.closingEscapedQuote(s, i+1)+1, len(s))
		}
		afterQuote := i
		i = d.fieldEnd(s, i)
		if !final && (i == len(s) || quoted && d.lineEnd(s, i) == len(s)) {
			return fields, 0, errShort
		}
		last := i == len(s) || s[i] == d.newline
		raw := s[start:i]
		if last {
			raw = strings.TrimRight(raw, "\r")
		}
		if quoted {
			unclosed := d.closingEscapedQuote(s, start+1) == len(s)
			if unclosed || strings.Trim(s[afterQuote:i], " \r") != "" {
				return fields, d.lineEnd(s, start), errQuote
			}
			raw = s[start+1 : afterQuote-1]
		}
		f, err := d.unescape(raw, quoted)
		if fault == nil {
			fault = err
		}
		fields = append(fields, f)
		if last {
			return fields, i, fault
		}
	}
}

// closingEscapedQuote returns the index of the first quote from i that is neither escaped nor doubled, or len(s).
func (d *dialect) closingEscapedQuote(s string, i int) int {
	for ; i < len(s); i++ {
		if s[i] == d.escape || strings.HasPrefix(s[i:], `""`) {
			i++
		} else if s[i] == '"' {
			return i
		}
	}
	return len(s)
}

// fieldEnd returns the index of the first delimiter or line end from i that is not escaped, or len(s).
func (d *dialect) fieldEnd(s string, i int) int {
	for ; i < len(s); i++ {
		if s[i] == d.escape {
			i++
		} else if s[i] == d.newline || s[i] == d.delimiter[0] && strings.HasPrefix(s[i:], d.delimiter) {
			return i
		}
	}
	return len(s)
}

// unescape decodes the text of a field.
func (d *dialect) unescape(raw string, quoted bool) (field, error) {
	if !quoted && len(raw) == 2 && raw[0] == d.escape && raw[1] == 'N' {
		return field{null: true}, nil
	}
	if strings.IndexByte(raw, d.escape) < 0 && !strings.Contains(raw, `"`) {
		return field{text: raw, quoted: quoted}, nil
	}
	text := make([]byte, 0, len(raw))
	for i := 0; i < len(raw); i++ {
		c := raw[i]
		if c != d.escape {
			if quoted && c == '"' {
				i++ // it is doubled
			}
			text = append(text, c)
			continue
		}
		next := raw[i+1 : min(i+2, len(raw))]
		letter := strings.Index(escapeLetters, next)
		switch {
		case next == `"` && !d.quoting:
			return field{}, errEscapedQuote
		case next != "" && (next[0] == d.escape || next[0] == d.delimiter[0] || strings.Contains("\"'\r\n", next)):
			text = append(text, next[0])
			i++
		case d.quoting && !quoted:
			// Spark, and PostgreSQL's CSV, escape only inside quotes. This is such as C:\temp.
			return field{text: raw}, nil
		case next != "" && letter >= 0:
			text = append(text, escapedBytes[letter])
			i++
		case quoted:
			text = append(text, c)
		default:
			return field{}, fmt.Errorf("a %c in the record starts no escape; if it is plain text, set escape_char: none", d.escape)
		}
	}
	// An escape protects a value from being taken for NULL, as quotes do.
	return field{text: string(text), quoted: true}, nil
}

// appendEscaped appends a value of a dialect that has an escape character and no quotes.
func (e *Encoder) appendEscaped(b []byte, s string) []byte {
	for i := range len(s) {
		c := s[i]
		if letter := strings.IndexByte(escapedBytes[:3], c); letter >= 0 {
			b = append(b, e.escape, escapeLetters[letter])
		} else if c == e.escape || c == e.Delimiter[0] {
			b = append(b, e.escape, c)
		} else {
			b = append(b, c)
		}
	}
	return b
}

// appendQuotedEscaped appends a value in quotes, with the escape character before each quote and itself.
func (e *Encoder) appendQuotedEscaped(b []byte, s string) []byte {
	b = append(b, '"')
	for i := range len(s) {
		if s[i] == '"' || s[i] == e.escape {
			b = append(b, e.escape)
		}
		b = append(b, s[i])
	}
	return append(b, '"')
}
