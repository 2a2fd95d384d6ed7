package csv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
)

// headRows is how many records tell the delimiter and the header.
const headRows = 50

// row is one of the first records that are not blank.
type row struct {
	cells      []string
	start, end int  // in the head; end is past the line end
	spaced     bool // a space follows each delimiter
	err        error
}

func (d dialect) rows(head string, final bool) (rows []row) {
	for at := 0; at < len(head) && len(rows) < headRows; {
		fields, end, err := d.split(nil, head[at:], final)
		if errors.Is(err, errShort) {
			break
		}
		r := row{start: at, end: min(at+end+1, len(head)), spaced: len(fields) > 1, err: err}
		for i, f := range fields {
			r.cells = append(r.cells, strings.Clone(strings.TrimSpace(f.value())))
			r.spaced = r.spaced && (i == 0 || !f.quoted && strings.HasPrefix(f.text, " "))
		}
		if at = r.end; strings.Trim(head[r.start:r.end], " \r\n") != "" {
			rows = append(rows, r)
		}
	}
	return rows
}

// isTitle reports whether at most the first cell has anything in it.
func (r row) isTitle() bool { return len(r.cells) < 2 || strings.Join(r.cells[1:], "") == "" }

// usualWidth returns the commonest number of cells, and how many rows have it.
func usualWidth(rows []row) (width, count int) {
	counts := map[int]int{}
	for _, r := range rows {
		if n := len(r.cells); r.err == nil {
			if counts[n]++; counts[n] > count || counts[n] == count && n > width {
				width, count = n, counts[n]
			}
		}
	}
	return width, count
}

// Open works out the dialect and the header, and consumes all that comes before the rows.
func Open(ctx context.Context, in *format.Input, o ReadOptions) (*Reader, error) {
	r := &Reader{dialect: dialect{delimiter: o.Delimiter, newline: '\n', quoting: !o.Unquoted}, options: o}
	head, final, err := r.skipLines(ctx, in)
	if err != nil {
		return nil, err
	}
	if line := head[:r.lineEnd(head, 0)]; len(strings.TrimSuffix(line, "\r")) == 5 && strings.HasPrefix(line, "sep=") { // Excel's hint
		if r.delimiter == "" {
			r.delimiter = strings.Clone(line[4:5])
		}
		in.Discard(min(len(line)+1, len(head)), 1)
		if head, final, err = look(ctx, in); err != nil {
			return nil, err
		}
	}
	if r.delimiter == "" {
		r.delimiter = r.detect(head, final)
	}
	if o.Schema != nil {
		r.width = len(o.Schema.Columns)
	}
	rows := r.rows(head, final)
	if len(rows) == 0 {
		if !final && (o.Header == nil || *o.Header) && o.Schema == nil {
			return nil, fmt.Errorf("line %d: the header does not end; check its quotes", in.Line)
		}
		return r, nil
	}
	lines := func(end int) int { return strings.Count(head[:end], string(rune(r.newline))) }
	at, err := r.findHeader(rows, func(i int) int { return int(in.Line) + lines(rows[i].start) })
	if err != nil || at < 0 {
		return r, err
	}
	header := rows[at]
	if header.spaced { // again, since a quote after the space opens a field
		r.spaced = true
		header.cells = r.rows(head[header.start:header.end], true)[0].cells
	}
	line := int(in.Line) + lines(header.start)
	r.headerText = strings.Clone(strings.TrimRight(head[header.start:header.end], "\r\n"))
	last := len(header.cells) - 1
	r.dangling = last > 0 && !slices.ContainsFunc(rows[at:], func(r row) bool { return last < len(r.cells) && r.cells[last] != "" })
	if err := r.takeHeader(header); err != nil {
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	in.Discard(header.end, lines(header.end))
	return r, nil
}

func look(ctx context.Context, in *format.Input) (string, bool, error) {
	head, final, err := in.Head(ctx)
	return format.View(head), final, err
}

// skipLines finds how lines end, and passes over those that the options say to.
func (r *Reader) skipLines(ctx context.Context, in *format.Input) (head string, final bool, err error) {
	head, final, err = look(ctx, in)
	if i := strings.IndexAny(head, "\r\n"); i >= 0 && strings.Count(head[:i], `"`)%2 == 0 &&
		!strings.HasPrefix(strings.TrimLeft(head[i:], "\r"), "\n") && strings.Count(head, "\r") > strings.Count(head, "\n") {
		r.newline = '\r'
	}
	for left := r.options.SkipLines; left > 0 && head != "" && err == nil; head, final, err = look(ctx, in) {
		if end := r.lineEnd(head, 0); end < len(head) {
			r.skipped, left = strings.Clone(head[:end]), left-1
			in.Discard(end+1, 1)
		} else {
			in.Discard(end, 0)
		}
	}
	return head, final, err
}

// detect returns a comma, unless another usual delimiter plainly fits better.
func (r *Reader) detect(head string, final bool) string {
	best, bestScore := ",", 0
	schema := r.options.Schema
	for _, delimiter := range []string{",", "\t", ";", "|"} {
		d := r.dialect
		d.delimiter = delimiter
		rows := d.rows(head, final)
		width, count := usualWidth(rows)
		first := slices.IndexFunc(rows, func(r row) bool { return len(r.cells) > 1 })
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
			best, bestScore = delimiter, score
		}
	}
	return best
}

// fold makes names equal that differ in letter case, spaces and word separators.
func fold(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || c == '_' || c == '-' {
			return -1
		}
		return unicode.ToLower(c)
	}, name)
}

// match returns the column of t that each cell names, or -1, and how many name one.
func match(cells []string, t *catalog.Table) (columns []int, found int) {
	columns = slices.Repeat([]int{-1}, len(cells))
	taken := make([]bool, len(t.Columns))
	for _, key := range []func(string) string{strings.TrimSpace, fold} {
		index := make(map[string]int, len(t.Columns))
		for i, c := range slices.Backward(t.Columns) {
			if !taken[i] {
				index[key(c.Name)] = i
			}
		}
		for i, cell := range cells {
			if c, ok := index[key(cell)]; ok && columns[i] < 0 && !taken[c] && cell != "" {
				columns[i], taken[c], found = c, true, found+1
			}
		}
	}
	return columns, found
}

func (r *Reader) namesAll(row row) bool {
	_, found := match(row.cells, r.options.Schema)
	return found == len(r.options.Schema.Columns)
}

// findHeader returns which of the rows is the header, or -1.
func (r *Reader) findHeader(rows []row, line func(int) int) (int, error) {
	o, first := r.options, rows[0]
	titles := slices.IndexFunc(rows, func(r row) bool { return !r.isTitle() })
	switch {
	case o.Header != nil && *o.Header:
		return 0, nil
	case o.Header == nil && o.Schema == nil:
		return 0, r.checkFirstRow(rows, titles, line)
	case o.Schema == nil:
		r.width = len(first.cells)
		r.names = uniqueNames(make([]string, r.width), o.Warn)
		return -1, nil
	case o.Header == nil:
		_, found := match(first.cells, o.Schema)
		if found < len(o.Schema.Columns) && titles > 0 && r.namesAll(rows[titles]) {
			o.Warn(fmt.Errorf("the header is on line %d; what is above it is not read", line(titles)))
			return titles, nil
		}
		// A row of data may hold a column's name by chance, but hardly beside a number.
		if found == len(o.Schema.Columns) || found*2 >= len(first.cells) && found > 0 && !slices.ContainsFunc(first.cells, o.Values.IsData) {
			return 0, nil
		}
		if found > 0 {
			o.Warn(fmt.Errorf("line %d names only some columns, so it is read as data; header: true or false settles it", line(0)))
		}
		if skipped := r.rows(r.skipped, true); len(skipped) > 0 && r.namesAll(skipped[0]) {
			if columns, _ := match(skipped[0].cells, o.Schema); !slices.IsSorted(columns) {
				o.Warn(errors.New("the skipped header has another order than the schema, and fields go by position; to go by name, do not skip it"))
			}
		}
		if !slices.ContainsFunc(first.cells, func(cell string) bool { return cell != "" && cell[0]-'0' < 10 }) {
			r.firstLine = int64(line(0))
		}
	}
	if len(first.cells) == r.width+1 && o.Schema.Index(changelog.KindColumn) < 0 {
		if _, r.kindFirst = format.ParseKind(first.cells[0]); r.kindFirst {
			r.width++
		}
	}
	return -1, nil
}

// checkFirstRow doubts a first row that is to be the header with no schema to confirm it.
func (r *Reader) checkFirstRow(rows []row, titles int, line func(int) int) error {
	if width, count := usualWidth(rows[max(titles, 0):]); titles > 0 && width > 1 && count*2 > len(rows)-titles &&
		(count > 1 || len(rows[0].cells) > 1) && !slices.Contains(rows[titles].cells[1:], "") {
		return fmt.Errorf("line %d looks like a title; if the header is on line %d, set skip_header_row_number: %d, and otherwise header: true",
			line(0), line(titles), line(titles)-1)
	}
	if slices.ContainsFunc(rows[0].cells, r.options.Values.IsData) {
		r.options.Warn(fmt.Errorf("line %d is read as the header, though it holds a number or a date; header: true or false settles it", line(0)))
	}
	return nil
}

func (r *Reader) takeHeader(header row) error {
	switch {
	case header.err != nil:
		return header.err
	case !utf8.ValidString(r.headerText):
		return format.ErrEncoding
	case len(header.cells) > catalog.MaxColumns:
		return fmt.Errorf("the header has %d columns; the limit is %d", len(header.cells), catalog.MaxColumns)
	}
	if r.names, r.width = header.cells, len(header.cells); r.dangling {
		r.names = r.names[:r.width-1]
	}
	if r.options.Schema == nil {
		if slices.Contains(r.names[1:], "") { // the first is often a row number
			r.options.Warn(errors.New("the header leaves some columns without a name; if it is a later line, set skip_header_row_number"))
		}
		r.names = uniqueNames(r.names, r.options.Warn)
	}
	return nil
}

// uniqueNames gives a name to each column that lacks one of its own.
func uniqueNames(cells []string, warn func(error)) []string {
	owner := make(map[string]int, len(cells))
	for i, cell := range slices.Backward(cells) {
		owner[cell] = i + 1
	}
	names := slices.Clone(cells)
	for i, cell := range cells {
		if cell != "" && owner[cell] == i+1 {
			continue
		}
		if names[i] == "" {
			names[i] = "column"
		}
		for taken := true; taken; taken = owner[names[i]] != 0 {
			names[i] += "_" + strconv.Itoa(i+1)
		}
		if owner[names[i]] = i + 1; cell != "" {
			warn(fmt.Errorf("the header has %q more than once; field %d is read as %q", cell, i+1, names[i]))
		}
	}
	return names
}
