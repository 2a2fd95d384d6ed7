// Package csv reads and writes delimited text. An empty field is NULL, an empty
// string is written in quotes, and nested values are JSON.
package csv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/suggest"
)

var (
	errHeaderAgain    = errors.New("the record repeats the header; give joined files one by one")
	errOnlyDelimiters = errors.New("lines of only delimiters are skipped; skip_empty_rows: true or false settles it")
	errBlankIsNull    = errors.New("the file has one column, so an empty line is read as NULL; skip_empty_rows: true or false settles it")
	errUTF16          = errors.New("the line is in UTF-16, as PowerShell's >> adds it, but the file's start is not; save the file in one encoding")
)

// ReadOptions are how to read delimited text.
type ReadOptions struct {
	// Delimiter is detected if it is empty.
	Delimiter string
	// Presumed is set if only the file's name gave Delimiter, so that its content may overrule it.
	Presumed bool
	// Unquoted is set for the text format, in which quotes are plain text.
	Unquoted bool
	Marks
	SkipLines int64
	// Header says whether the first row has the names; nil leaves that to be found.
	Header *bool
	// SkipEmpty says whether rows without a value are passed over; nil leaves that to a warned guess.
	SkipEmpty *bool
	// Null is a spelling of NULL besides the empty field.
	Null   string
	Values format.Values
	// Schema is the declared table, or nil.
	Schema *catalog.Table
	// Ignored is told of data that the schema has no place for, and Warn of
	// other doubts. They are called from any goroutine, perhaps again and again.
	Ignored, Warn func(error)
	// Strict makes a column that the schema does not name an error.
	Strict bool
}

// Reader is a format.Reader of delimited text.
type Reader struct {
	dialect
	options ReadOptions
	width   int
	// names is nil if fields go by position.
	names      []string
	headerText string
	skipped    string // the last of the lines that were skipped
	// dangling is how many delimiters end each line, with no column after them.
	dangling   int
	headerLine int
	// styles works out how each field of the first rows spells numbers and dates. It is nil without a schema or rows.
	styles func() []style
	// mayHaveCommas is false if no field of the first rows can hold a comma.
	mayHaveCommas bool
	// doubtsQuotes and doubtsEscapes are set while nothing shows what those mean in the file.
	doubtsQuotes, doubtsEscapes bool
	// emptyIsText is set if NULL has a spelling of its own and there are no quotes to spell the empty string.
	emptyIsText bool
	// kindFirst is set if rows without a header start with their kind.
	kindFirst bool
	// firstLine is that of a first row that is read as data but could be a header, or 0.
	firstLine int64
	scratch   []field
}

// Has implements format.Reader.
func (r *Reader) Has(column string) bool {
	if r.names == nil {
		return column == changelog.KindColumn && r.kindFirst || r.options.Schema != nil && r.options.Schema.Index(column) >= 0
	}
	return slices.Contains(r.names, column)
}

// fields splits a record that has the right number of them. The given ones lie before start.
func (r *Reader) fields(fields []field, s string, start int) ([]field, error) {
	fields, _, err := r.split(fields, s[start:], true)
	if r.doubtsQuotes || r.doubtsEscapes {
		err = r.checkMarks(s, err)
	}
	switch {
	case errors.Is(err, errQuote):
		return fields, fmt.Errorf("%w; %s", err, cmp.Or(r.marksAdvice(s), `inside one, write a quote as ""`))
	case err != nil:
		return fields, err
	case r.headerText != "" && (r.width > 1 || len(s) > len(r.headerText)) && strings.TrimPrefix(s, "\ufeff") == r.headerText:
		return fields, errHeaderAgain
	case strings.HasSuffix(s, "\r\x00"):
		return fields, errUTF16
	case len(fields) == r.width:
		return fields, nil
	case len(fields) > r.width && len(fields) <= r.width+r.dangling:
		if slices.ContainsFunc(fields[r.width:], func(f field) bool { return strings.TrimSpace(f.text) != "" }) {
			return fields, errors.New("the record has a value after the header's last name; give that column a name")
		}
		return fields[:r.width], nil
	}
	owner, advice := "header", "check its quotes, and field_delimiter"
	if r.headerText == "" {
		owner = "schema"
	}
	if len(fields) > r.width && r.quoting {
		advice = fmt.Sprintf("a value that holds %q needs quotes", r.delimiter)
	}
	advice = cmp.Or(r.marksAdvice(s), advice)
	return fields, fmt.Errorf("the %s has %d fields, but this record has %d; %s", owner, r.width, len(fields), advice)
}

func (r *Reader) isNull(f field) bool {
	if f.text == "" {
		return f.null || !f.quoted && !r.emptyIsText
	}
	return !f.quoted && f.text == r.options.Null
}

// Observe implements format.Reader.
func (r *Reader) Observe(b *format.Block) *format.Shape {
	shape := new(format.Shape)
	columns := make([]*format.Shape, len(r.names))
	for i, name := range r.names {
		columns[i] = shape.Field(name)
	}
	var fields []field
	shape.Observe(b, func(record []byte) (err error) {
		if fields, err = r.fields(fields[:0], format.View(record), 0); err != nil {
			return err
		}
		for i, f := range fields {
			// An empty field that is text among strings is still NULL among numbers.
			if !r.isNull(f) && (f.quoted || f.text != "") {
				columns[i].AddField(&r.options.Values, f.text, f.quoted)
			}
		}
		return nil
	})
	return shape
}

// Adopt gives each column the spelling that its name has among those of other
// files, and returns the names.
func (r *Reader) Adopt(known []string) []string {
	columns, _ := format.Match(r.names, known)
	for i, c := range columns {
		if c >= 0 {
			r.names[i] = known[c]
		}
	}
	return r.names
}

// sources returns the field that feeds each column of t, or -1.
func (r *Reader) sources(t *catalog.Table, inferred bool) ([]int, error) {
	sources := make([]int, len(t.Columns))
	for i := range sources {
		sources[i] = i
	}
	if r.names == nil {
		if r.width > len(sources) { // the kinds come first, and are not wanted
			for i := range sources {
				sources[i]++
			}
		}
		return sources, nil
	}
	columns, _ := format.Match(r.names, t.Names())
	named := make(map[string]bool, len(t.Columns))
	for _, c := range t.Columns {
		named[c.Name] = true
	}
	inPlace := len(columns) == len(sources)
	var extra, missing []string
	for i := range sources {
		sources[i] = -1
	}
	for i, c := range columns {
		if c >= 0 {
			sources[c], inPlace = i, inPlace && c == i
		} else if name := r.names[i]; named[name] {
			return nil, fmt.Errorf("the header has %q more than once; to read by position, set %s", name, r.byPosition())
		} else if r.options.Strict {
			return nil, format.ErrNoPlace(name, t)
		} else {
			extra = append(extra, fmt.Sprintf("%q", name))
		}
	}
	for c, i := range sources {
		if i < 0 {
			missing = append(missing, fmt.Sprintf("%q", t.Columns[c].Name))
		}
	}
	switch {
	case inferred:
	case missing != nil && inPlace && r.options.Header != nil:
		for i := range sources {
			sources[i] = i
		}
	case missing != nil && extra != nil:
		return nil, fmt.Errorf("the header lacks the schema's %s, and has %s; correct the schema, or read by position with %s",
			suggest.List(missing), suggest.List(extra), r.byPosition())
	case missing != nil:
		r.options.Warn(fmt.Errorf("the header lacks %s, which is read as NULL", suggest.List(missing)))
	case extra != nil:
		r.options.Ignored(fmt.Errorf("columns that the schema does not name are ignored: %s", suggest.List(extra)))
	}
	return sources, nil
}

// byPosition returns the options that pass over the header.
func (r *Reader) byPosition() string {
	return fmt.Sprintf("skip_header_row_number: %d, header: false", r.headerLine)
}

// Decoder implements format.Reader.
func (r *Reader) Decoder(t *catalog.Table, from *format.Shape) (func(*format.Block) changelog.Part, error) {
	sources, err := r.sources(t, from != nil)
	if err != nil {
		return nil, err
	}
	unknown := func(key string, _ bool) error {
		r.options.Ignored(fmt.Errorf("keys that the schema does not name are ignored, such as %.200q", key))
		return nil
	}
	nested := make([]*json.Plan, len(t.Columns))
	for i, c := range t.Columns {
		if c.Type.Kind.IsNested() {
			nested[i] = json.NewPlan(c.Type, json.Options{Patterns: r.options.Values.Patterns, Unknown: unknown})
		}
	}
	builder, quick := format.NewBuilder(t), r.inPlace(sources)
	// Most files have no ambiguous value, and never pay for this.
	readings := sync.OnceValue(func() []reading { return r.readings(t, sources) })
	careful := make([]bool, len(sources))
	for c, column := range t.Columns {
		if r.mayHaveCommas && r.options.Values.Point == 0 && column.Type.Kind == catalog.Double && readings()[c].withPoint != '.' {
			careful[c], quick = true, min(quick, c)
		}
	}
	return func(block *format.Block) changelog.Part {
		d := decoder{Reader: r, table: t, sources: sources, nested: nested, inferred: from,
			readings: readings, careful: careful, quick: quick, record: make([]field, quick)}
		part := builder.Build(block, d.row)
		if len(part.Rejects) > 0 && part.Rejects[0].Position == r.firstLine {
			part.Rejects[0].Err = fmt.Errorf("%w; if this line is a header or a title, set skip_header_row_number: %d", part.Rejects[0].Err, r.firstLine)
		}
		return part
	}, nil
}

// decoder decodes the records of one block.
type decoder struct {
	*Reader
	table    *catalog.Table
	sources  []int
	nested   []*json.Plan
	inferred *format.Shape // nil with a declared schema
	readings func() []reading
	// careful marks the columns in which the quick ways would take 1.234 for a fraction without asking.
	careful []bool
	record  []field
	quick   int // the columns that plainFields may read
}

func (d *decoder) row(b *changelog.Batch, record []byte) (err error) {
	s := format.View(record)
	done, start := d.plainFields(b.Columns[:d.quick], s)
	if d.record, err = d.fields(d.record[:done], s, start); err != nil {
		return err
	}
	for c := done; c < len(b.Columns); c++ {
		v := b.Columns[c]
		switch i := d.sources[c]; {
		case i < 0 || d.isNull(d.record[i]):
			v.AppendNull()
		case v.Type.Kind == catalog.String:
			s := d.record[i].text
			for doubled := d.record[i].doubled; doubled; doubled = strings.Contains(s, `"`) {
				n := strings.IndexByte(s, '"')
				v.Data, s = append(v.Data, s[:n+1]...), s[n+2:]
			}
			v.AppendString(s)
		case d.careful[c] || !d.options.Values.ParsePlain(v, d.record[i].text):
			if err := d.parse(v, c, d.record[i].value()); err != nil {
				return fmt.Errorf("column %q: %w", d.table.Columns[c].Name, err)
			}
		}
	}
	return nil
}

// parse reads a value that is not a STRING, and not spelled in the commonest way.
func (d *decoder) parse(v *abi.Vector, column int, s string) error {
	kind, trimmed, nested, inferred := v.Type.Kind, strings.TrimSpace(s), d.nested[column], d.inferred != nil
	switch {
	case s == "" && inferred && !d.emptyIsText && d.inferred.Lookup(d.table.Columns[column].Name).Bare():
		return format.Unfit(fmt.Errorf("%s would not keep the empty string apart from NULL", v.Type))
	case s == "" && kind == catalog.Bytes:
		v.AppendString("")
		return nil
	case s == "", trimmed == "" && !inferred:
		v.AppendNull()
		return nil
	}
	var err error
	switch {
	case nested != nil:
		if s != d.options.Null {
			return nested.NewDecoder().Value(v, []byte(s))
		}
		v.AppendNull()
	case inferred && !d.options.Values.FieldFits(kind, s):
		err = fmt.Errorf("%s would not keep the value as it is", v.Type)
	case !inferred && kind.IsNumeric():
		err = d.parseNumber(v, column, trimmed)
	case !inferred && kind.IsTemporal():
		err = d.parseDate(v, column, trimmed)
	default:
		err = d.options.Values.Parse(v, s)
	}
	switch {
	case err == nil:
	case trimmed != "" && trimmed == d.options.Null: // in quotes or spaces, and no value of the type
		v.AppendNull()
		return nil
	case inferred:
		return format.Unfit(err)
	case d.options.Null == "" && format.IsNullWord(trimmed):
		return fmt.Errorf("%w; %s", err, format.NullAdvice(trimmed))
	}
	return err
}
