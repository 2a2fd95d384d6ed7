package csv

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
)

// headRows is how many records tell the delimiter and the header.
const headRows = 50

// styleRows is how many tell the style of numbers and dates.
const styleRows = 1000

// row is one of the first records that are not blank.
type row struct {
	cells      []string
	start, end int  // in the head; end is past the line end
	spaced     bool // a space follows each delimiter
	err        error
}

func (d dialect) rows(head string, final bool) []row { return d.firstRows(head, final, headRows) }

func (d dialect) firstRows(head string, final bool, limit int) (rows []row) {
	for at := 0; at < len(head) && len(rows) < limit; {
		fields, end, err := d.split(nil, head[at:], final)
		if errors.Is(err, errShort) {
			break
		}
		r := row{start: at, end: min(at+end+1, len(head)), spaced: len(fields) > 1, err: err}
		for i, f := range fields {
			r.cells = append(r.cells, strings.Clone(strings.TrimSpace(f.value())))
			r.spaced = r.spaced && (i == 0 || !f.quoted && strings.HasPrefix(f.text, " "))
		}
		if at = r.end; strings.Trim(head[r.start:r.end], " \r\n"+d.delimiter) != "" {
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
	r := &Reader{options: o}
	r.dialect = dialect{delimiter: o.Delimiter, newline: '\n', quoting: !o.Unquoted && o.Quote != None, escape: o.escape()}
	head, final, err := r.skipLines(ctx, in)
	if err != nil {
		return nil, err
	}
	for !o.Unquoted && r.isPreamble(head[:r.lineEnd(head, 0)]) {
		in.Discard(min(r.lineEnd(head, 0)+1, len(head)), 1)
		if head, final, err = look(ctx, in); err != nil {
			return nil, err
		}
	}
	if r.delimiter == "" {
		if r.delimiter, err = r.detect(head, final); err != nil {
			return nil, err
		}
	}
	if o.Presumed && !strings.Contains(head, r.delimiter) {
		r.reconsider(head, final)
	}
	if !o.Unquoted {
		r.settleMarks(head, final)
	}
	r.emptyIsText = r.escape != 0 && !r.quoting || o.Null != "" && (o.Unquoted || o.Quote == None)
	r.options.Values.PointsMayGroup = o.Values.Point == 0 && r.delimiter != "," && !r.fromProgram()
	if o.Schema != nil {
		r.width = len(o.Schema.Columns)
	}
	rows := r.rows(head, final)
	if len(rows) == 0 {
		if !final && (o.Header == nil || *o.Header) && o.Schema == nil {
			return nil, fmt.Errorf("line %d: the header does not end within 4 MiB; check its quotes", in.Line)
		}
		return r, nil
	}
	lines := func(end int) int { return strings.Count(head[:end], string(rune(r.newline))) }
	at, err := r.findHeader(rows, func(i int) int { return int(in.Line) + lines(rows[i].start) })
	if o.Schema != nil {
		kept := strings.Clone(head)
		r.styles = func() []style { return stylesOf(r.firstRows(kept, final, styleRows)[at+1:]) }
		r.mayHaveCommas = r.delimiter != "," || strings.ContainsAny(head, `"\`)
	}
	if err != nil || at < 0 {
		return r, err
	}
	header := rows[at]
	if header.spaced { // again, since a quote after the space opens a field
		r.spaced = true
		header.cells = r.rows(head[header.start:header.end], true)[0].cells
	}
	line := int(in.Line) + lines(header.start)
	r.headerLine = int(in.Line) + lines(header.end-1)
	r.headerText = strings.Clone(strings.TrimRight(head[header.start:header.end], "\r\n"))
	r.trimDangling(&header, rows[at+1:])
	if err := r.takeHeader(header, in); err != nil {
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	in.Discard(header.end, lines(header.end))
	return r, nil
}

// trimDangling takes the last fields from the header if neither it nor a row has
// anything there. A header may lack such fields only if every row has them,
// since one row may as well hold a delimiter that needed quotes.
func (r *Reader) trimDangling(header *row, rows []row) {
	named, width := 1, len(header.cells)
	for _, row := range append([]row{*header}, rows...) {
		for i := named; i < min(len(row.cells), width); i++ {
			if row.cells[i] != "" {
				named = i + 1
			}
		}
	}
	if len(rows) > 1 && !slices.ContainsFunc(rows, func(r row) bool { return len(r.cells) != width+1 || r.cells[width] != "" }) {
		r.dangling++
	}
	named = min(named, width)
	header.cells, r.dangling = header.cells[:named], r.dangling+width-named
}

func look(ctx context.Context, in *format.Input) (string, bool, error) {
	head, final, err := in.Head(ctx)
	return format.View(head), final, err
}

// skipLines finds how lines end, and passes over those that the options say to.
func (r *Reader) skipLines(ctx context.Context, in *format.Input) (head string, final bool, err error) {
	head, final, err = look(ctx, in)
	if strings.HasPrefix(head, "\ufeff") { // a second mark, from a program that took the first for text
		in.Discard(len("\ufeff"), 0)
		head, final, err = look(ctx, in)
	}
	if endsInCR(head, r.quoting) {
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

// match returns the column of the schema that each cell names, or -1, and how many name one.
func (r *Reader) match(cells []string) ([]int, int) {
	return format.Match(cells, r.options.Schema.Names())
}

func (r *Reader) namesAll(row row) bool {
	_, found := r.match(row.cells)
	return found == len(r.options.Schema.Columns)
}

// countTitles returns how many of the first rows look like titles, or -1 if all do.
// One of several cells does only if it is narrower than the rest, and names follow it.
func (r *Reader) countTitles(rows []row) int {
	width, count := usualWidth(rows)
	full := slices.IndexFunc(rows, func(r row) bool { return !r.isTitle() && len(r.cells) >= width })
	if full > 0 && count > 1 && !slices.ContainsFunc(rows[full].cells, func(cell string) bool { return cell == "" || r.options.Values.IsData(cell) }) {
		return full
	}
	return slices.IndexFunc(rows, func(r row) bool { return !r.isTitle() })
}

// findHeader returns which of the rows is the header, or -1.
func (r *Reader) findHeader(rows []row, line func(int) int) (int, error) {
	o, first := r.options, rows[0]
	titles := r.countTitles(rows)
	switch {
	case o.Header != nil && *o.Header:
		return 0, nil
	case o.Header == nil && o.Schema == nil:
		return 0, r.checkFirstRow(rows, titles, line)
	case o.Schema == nil:
		r.width = len(first.cells)
		r.names = format.UniqueNames(make([]string, r.width))
		return -1, nil
	case o.Header == nil:
		_, found := r.match(first.cells)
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
			if columns, _ := r.match(skipped[0].cells); !slices.IsSorted(columns) {
				return -1, errors.New("the skipped header has another order than the schema; " +
					"to go by name, do not skip it, and to go by position, set header: false")
			}
		}
		if !slices.ContainsFunc(first.cells, func(cell string) bool { return cell != "" && cell[0]-'0' < 10 }) {
			r.firstLine = int64(line(0))
			// No type would refuse a header that is taken for data.
			typed := slices.ContainsFunc(o.Schema.Columns, func(c catalog.Column) bool { return c.Type.Kind != catalog.String })
			if found == 0 && !r.fromProgram() && o.SkipLines == 0 && !typed {
				o.Warn(fmt.Errorf("line %d names none of the columns, so it is read as data; header: true or false settles it", line(0)))
			}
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
		if r.delimiter == "," && !slices.ContainsFunc(rows, row.hasWords) && len(rows[0].cells) == 1 {
			return fmt.Errorf(`line %d has one name, but commas follow; if they mark fractions, set decimal_separator: ",", and if it is a title, skip_header_row_number: %d`,
				line(0), line(titles)-1)
		}
		return fmt.Errorf("line %d looks like a title; if the header is on line %d, set skip_header_row_number: %d, and otherwise header: true",
			line(0), line(titles), line(titles)-1)
	}
	if len(rows) > 1 && r.isLikeRow(rows[0].cells, rows[1].cells) {
		return fmt.Errorf("line %d holds a number or a date, as the next does; "+
			"if it is a row, set header: false, and otherwise header: true", line(0))
	}
	if slices.ContainsFunc(rows[0].cells, r.options.Values.IsData) {
		r.options.Warn(fmt.Errorf("line %d is read as the header, though it holds a number or a date; header: true or false settles it", line(0)))
	}
	return nil
}

var (
	year   = regexp.MustCompile(`^(19|20)\d\d$`)
	moment = regexp.MustCompile(`\d[-/:]\d`)
)

// isLikeRow reports whether a first line has data of the sort that lies below it.
// Years and dates above other numbers are names, as are the 0, 1, 2 of pandas.
func (r *Reader) isLikeRow(first, next []string) bool {
	if strings.HasPrefix(strings.TrimPrefix(strings.Join(first, ","), ",")+",", "0,1,") {
		return false
	}
	for i, cell := range first[:min(len(first), len(next))] {
		sameSort := year.MatchString(cell) == year.MatchString(next[i]) && moment.MatchString(cell) == moment.MatchString(next[i])
		if sameSort && r.options.Values.IsData(cell) && r.options.Values.IsData(next[i]) {
			return true
		}
	}
	return false
}

func (r *Reader) takeHeader(header row, in *format.Input) error {
	switch {
	case strings.Contains(r.headerText, "\x00"):
		return errors.New("the header has NUL bytes; if the file is an archive, unpack it, and if it is text, set its encoding")
	case header.err != nil:
		return header.err
	}
	if err := in.CheckText(r.headerText); err != nil {
		return err
	}
	r.names, r.width = header.cells, len(header.cells)
	if r.options.Schema == nil {
		if i := strings.IndexAny(r.headerText, ",;|\t"); r.width == 1 && r.dangling == 0 && i >= 0 && !strings.Contains(r.headerText, `"`) {
			r.options.Warn(fmt.Errorf("the header is read as one name; if %q separates its names, set field_delimiter", r.headerText[i:i+1]))
		}
		if slices.Contains(r.names[1:], "") { // the first is often a row number
			r.options.Warn(errors.New("the header leaves some columns without a name; if it is a later line, set skip_header_row_number"))
		}
		r.names = format.UniqueNames(header.cells)
		for i, cell := range header.cells {
			if cell != "" && cell != r.names[i] {
				r.options.Warn(fmt.Errorf("the header has %q more than once; field %d is read as %q", cell, i+1, r.names[i]))
			}
		}
	}
	return nil
}
