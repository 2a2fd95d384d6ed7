package localfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"golang.org/x/text/encoding"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/internal/format/csv"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/format/parquet"
	"github.com/millrace-project/millrace/internal/format/table"
	"github.com/millrace-project/millrace/pipeline"
)

// style is how one stream's rows are written. It does not change once made.
type style struct {
	format fileFormat
	codec  string
	// stream has the columns that are written, and columns where they are in a batch.
	stream  changelog.Stream
	columns []int

	// For the text formats:
	encoding encoding.Encoding
	patterns format.Patterns
	newline  string
	header   []byte
	encode   func([]byte, *changelog.Batch) ([]byte, error)
	// changes is set for a CDC format.
	changes *cdc.Encoder
}

// styled is the part of a target that a change of columns replaces.
type styled struct {
	setup *pipeline.Setup
	style *style
}

func (s *styled) present() *style { return s.style }

// restyle goes over to the named columns of a new table.
func (s *styled) restyle(d catalog.Diff, names []string) (was, is *style, err error) {
	was = s.style
	if is, err = newStyle(s.setup, was.format, was.codec, changelog.Stream{Table: d.To, Mode: was.stream.Mode}, names); err == nil {
		s.style = is
	}
	return was, is, err
}

// announce writes the DDL for a change, in a format that has it.
func (s *styled) announce(t target, d catalog.Diff) error {
	if s.style.changes == nil {
		return nil
	}
	if ddl := s.style.changes.AppendAlter(nil, d); ddl != nil {
		return t.message(append(ddl, '\n'))
	}
	return nil
}

func newStyle(s *pipeline.Setup, f fileFormat, codec string, stream changelog.Stream, names []string) (_ *style, err error) {
	st := &style{format: f, codec: codec, stream: stream, newline: "\n"}
	if st.stream.Table, st.columns, err = choose(stream.Table, names); err != nil {
		return nil, err
	}
	if stream.Mode != abi.Append && !f.isCDC() {
		if slices.Contains(names, changelog.KindColumn) {
			return nil, fmt.Errorf("the table has a column %q, which a changelog needs for its row kinds; rename it", changelog.KindColumn)
		}
		names = append([]string{changelog.KindColumn}, names...)
	}
	switch {
	case f == parquetFormat:
		_, err := parquet.NewWriter(io.Discard, st.parquetTable(), codec)
		return st, err
	case !slices.Contains([]string{"", "none", "gzip", "zstd"}, codec):
		return nil, fmt.Errorf("the %s format is compressed with gzip or zstd, not %s", f, codec)
	case f == tableFormat:
		return st, nil
	}
	return st, st.configureText(s, names)
}

func (st *style) configureText(s *pipeline.Setup, names []string) (err error) {
	o := s.Options
	if st.encoding, err = format.Encoding(o.String("encoding")); err != nil {
		return err
	}
	if st.patterns, err = patterns(o); err != nil {
		return err
	}
	newline := cmp.Or(unescape(o.String("row_delimiter")), "\n")
	if st.newline = newline; st.format.isCDC() {
		if st.stream.Mode == abi.Upsert && len(st.stream.Table.PrimaryKey.Columns) == 0 {
			return errors.New("sink_columns leaves out the key, which the changes of an upsert stream need")
		}
		if st.changes, err = cdc.NewEncoder(cdc.Format(st.format), st.stream, o); err != nil {
			return err
		}
		st.encode = func(b []byte, batch *changelog.Batch) ([]byte, error) { return st.changes.Append(b, batch), nil }
		return plugin.Refuse(s, "the "+string(st.format)+" format", "date_format", "time_format", "datetime_format")
	}
	if st.format == jsonFormat {
		e := json.NewEncoder(names, newline)
		st.encode = func(b []byte, batch *changelog.Batch) ([]byte, error) { return e.Append(b, batch), nil }
		return nil
	}
	if s.SeaTunnel && st.patterns.Timestamp == nil {
		st.patterns.Timestamp = format.SpacedTimestamp()
	}
	options, err := st.format.csvWriteOptions(o, newline)
	if err != nil {
		return err
	}
	e := csv.NewEncoder(names, options)
	if st.encode = e.Append; flag(o, "enable_header_write", !s.SeaTunnel && st.format != textFormat) {
		st.header, err = e.AppendHeader(nil)
	}
	return err
}

func (st *style) parquetTable() *catalog.Table {
	t := st.stream.Table.Clone()
	if st.stream.Mode == abi.Upsert { // a delete may hold only its key
		for i, c := range t.Columns {
			t.Columns[i].NotNull = c.NotNull && slices.Contains(t.PrimaryKey.Columns, c.Name)
		}
	}
	if st.stream.Mode != abi.Append {
		t.Columns = slices.Insert(t.Columns, 0, format.KindColumn())
	}
	return t
}

// extension returns how the names of a folder's files end.
func (st *style) extension() string {
	switch extension := "." + string(st.format); {
	case st.format == parquetFormat:
		return extension
	case st.format.isCDC():
		return ".json" + codecExtensions[st.codec]
	case st.format == textFormat, st.format == tableFormat:
		return ".txt" + codecExtensions[st.codec]
	default:
		return extension + codecExtensions[st.codec]
	}
}

var codecExtensions = map[string]string{"gzip": ".gz", "zstd": ".zst"}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// encoded is rows that are ready to be written.
type encoded struct {
	batch *changelog.Batch // for a format that encodes as it writes
	text  *[]byte
}

// prepare does the part of writing that needs no order. It is safe for concurrent use.
func (st *style) prepare(b *changelog.Batch) (e encoded, err error) {
	b = b.Project(st.columns)
	if st.stream.Mode != abi.Append && st.format != tableFormat && st.changes == nil {
		b.Columns = slices.Insert(b.Columns, 0, format.KindVector(b))
	}
	if st.encode == nil {
		return encoded{batch: b}, nil
	}
	for i, v := range b.Columns {
		if p := st.patterns.For(v.Type.Kind); p != nil && st.changes == nil {
			b.Columns[i] = p.Spell(v)
		}
	}
	e.text = buffers.Get().(*[]byte)
	*e.text, err = st.encode((*e.text)[:0], b)
	return e, err
}

// writer writes the content of one file.
type writer struct {
	packed io.WriteCloser
	// rows is nil for the text formats.
	rows rowWriter
}

type rowWriter interface {
	Write(*changelog.Batch) error
	Close() error
}

func (st *style) newTable(out io.Writer) rowWriter { return table.NewWriter(out, st.stream) }

func (st *style) newWriter(out io.Writer, header bool) (w *writer, err error) {
	w = &writer{}
	if st.format == parquetFormat {
		w.rows, err = parquet.NewWriter(out, st.parquetTable(), st.codec)
		return w, err
	}
	if w.packed, err = format.Pack(out, st.encoding, st.codec); err != nil {
		return nil, err
	}
	if st.format == tableFormat {
		w.rows = st.newTable(w.packed)
	} else if header && st.header != nil {
		_, err = w.packed.Write(st.header)
	}
	return w, err
}

// packedHeader returns the bytes that start a file of a text format, which others can follow.
func (st *style) packedHeader() ([]byte, error) {
	if st.header == nil {
		return nil, nil
	}
	var packed bytes.Buffer
	w, err := st.newWriter(&packed, true)
	if err == nil {
		err = w.close()
	}
	return packed.Bytes(), err
}

func (w *writer) write(e encoded) error {
	if w.rows != nil {
		return w.rows.Write(e.batch)
	}
	_, err := w.packed.Write(*e.text)
	buffers.Put(e.text)
	return err
}

func (w *writer) close() (err error) {
	if w.rows != nil {
		err = w.rows.Close()
	}
	if w.packed != nil && err == nil {
		err = w.packed.Close()
	}
	return err
}
