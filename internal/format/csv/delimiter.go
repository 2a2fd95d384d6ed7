package csv

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var delimiterHint = regexp.MustCompile(`^"?(?i:sep)=([^"\r])"?[,;\t]*\r*$`)

// isPreamble reports whether a first line is Excel's hint at the delimiter, which
// it takes, or the type that Windows PowerShell's Export-Csv puts there.
func (r *Reader) isPreamble(line string) bool {
	if m := delimiterHint.FindStringSubmatch(line); m != nil {
		r.delimiter = cmp.Or(r.delimiter, strings.Clone(m[1]))
		return true
	}
	return strings.HasPrefix(line, "#TYPE ") && !strings.ContainsAny(line[6:], " ,;\t|")
}

// endsInCR reports whether the first line ends in CR alone, and most others do.
// Line breaks in quotes do not count: a spreadsheet writes LF there either way.
func endsInCR(head string, quoting bool) bool {
	lead, ends := 0, 0 // lead is the count of CRs alone, less that of LFs
	for i := 0; i < len(head); i++ {
		switch c := head[i]; {
		case c == '"' && quoting && (i == 0 || strings.IndexByte(",;|\t\r\n", head[i-1]) >= 0):
			i = closingQuote(head, i+1, new(bool))
		case c == '\r' || c == '\n':
			rest := strings.TrimLeft(head[i:], "\r")
			if i = len(head) - len(rest); !strings.HasPrefix(rest, "\n") {
				lead, i = lead+1, i-1
			} else if lead--; ends == 0 {
				return false
			}
			ends++
		}
	}
	return lead > 0
}

// detect returns a comma, unless another usual delimiter plainly fits better.
func (r *Reader) detect(head string, final bool) (string, error) {
	best, bestScore, rival := ",", 0, ""
	schema := r.options.Schema
	for _, delimiter := range []string{",", "\t", ";", "|"} {
		d := r.dialect
		d.delimiter = delimiter
		rows := d.rows(head, final)
		width, count := usualWidth(rows)
		first := slices.IndexFunc(rows, func(r row) bool { return len(r.cells) > 1 })
		if delimiter == "," && first != 0 && r.options.Values.Point == ',' && !slices.ContainsFunc(rows, row.hasWords) {
			best = ";" // its commas are all in numbers
			continue
		}
		if first < 0 {
			continue
		}
		score := 0
		switch titled := first > 0; {
		case schema != nil && slices.ContainsFunc(rows[:min(len(rows), first+5)], r.namesAll):
			score = 3 * headRows * 2
			if len(schema.Columns) == 1 && r.namesAll(rows[0]) && titled {
				score = 0 // the one column's values hold it
			}
		case schema != nil && len(schema.Columns) == 1:
		case !titled && len(rows[0].cells) == width:
			// Decimal commas split the rows evenly too, but not the header.
			score = 2*count + headRows*2
		case !titled:
			score = count
		case count*2 > len(rows) && count > 1 && width > 1:
			score = count - 1
		}
		if score > 0 && schema != nil && width == len(schema.Columns) {
			score++
		}
		if score > bestScore {
			best, bestScore, rival = delimiter, score, ""
		} else if score == bestScore && score > 2*headRows {
			rival = delimiter
		}
	}
	if rival == "" {
		return best, nil
	}
	return "", fmt.Errorf("both %q and %q split the first lines evenly; set field_delimiter: %[1]q or field_delimiter: %[2]q", best, rival)
}

// reconsider takes another delimiter than the file's name gave, if that splits the header and every row alike.
func (r *Reader) reconsider(head string, final bool) {
	schema, header := r.options.Schema, r.options.Header
	if schema != nil && len(schema.Columns) == 1 || schema == nil && header != nil && !*header {
		return
	}
	found, err := r.detect(head, final)
	if err != nil {
		return
	}
	d := r.dialect
	d.delimiter = found
	rows := d.rows(head, final)
	if width, count := usualWidth(rows); width > 1 && count == len(rows) {
		r.delimiter = found
	}
}

// hasWords reports whether a row of several cells has one that is not a number.
func (r row) hasWords() bool {
	return len(r.cells) > 1 && strings.Trim(strings.Join(r.cells, ""), "0123456789.+- ") != ""
}
