package localfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/csv"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/format/parquet"
)

// file is one input. It is opened once to learn its columns and again for its
// rows, unless it can be read only once: then it stays open in between.
type file struct {
	path string
	name string // for messages
	size int64
	once bool
	// bounded has reading stop at size, which a position speaks of, though the file may grow.
	bounded   bool
	folder    string // the folder that it was found in or below, or ""
	partition abi.Map

	// format is "" for a file with nothing in it.
	format fileFormat
	// shown has those of the kind column and the partition keys that the file itself holds.
	shown map[string]bool

	handle  *os.File
	spooled *atomicfile.Scratch // a copy that stands for it, or nil
	read    atomic.Int64
	input   *format.Input
	reader  format.Reader
	// sample has the blocks that inference took from a file that is read once.
	sample  []*format.Block
	parquet *parquet.File
	table   *catalog.Table // a Parquet file's own
}

func (f *file) wrap(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

// counter counts the bytes that are read through it.
type counter struct {
	io.Reader
	n *atomic.Int64
}

func (c counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.n.Add(int64(n))
	return n, err
}

// openRaw returns the file's bytes, and whether they may be slow to come.
func (f *file) openRaw(stdin io.Reader) (r io.Reader, live bool, err error) {
	if f.read.Store(0); f.spooled != nil {
		return counter{io.NewSectionReader(f.spooled, 0, f.size), &f.read}, false, nil
	}
	if f.path != "-" {
		if f.handle, err = os.Open(f.path); err != nil {
			return nil, false, cause(err)
		}
		if f.bounded {
			return counter{io.LimitReader(f.handle, f.size), &f.read}, false, nil
		}
		return counter{f.handle, &f.read}, f.once, nil
	}
	if stdin == nil {
		return nil, false, errors.New("this job has none; give a file's path")
	}
	_, info := redirected(stdin)
	if info != nil {
		f.size = info.Size()
	}
	return counter{stdin, &f.read}, info == nil, nil
}

// content returns the bytes of an open file that can be read more than once.
func (f *file) content() io.ReaderAt {
	if f.spooled != nil {
		return f.spooled
	}
	return f.handle
}

// spooler writes a file's copy. What a Parquet file may take in memory goes by
// its size, so compression must not make a small one pass for a large one.
type spooler struct {
	io.Writer
	from *file
}

func (s spooler) Write(p []byte) (int, error) {
	if s.from.input.Offset > 4<<20+20*s.from.read.Load() {
		return 0, errors.New("the Parquet file unpacks to more than 20 times its size; unpack it first")
	}
	return s.Writer.Write(p)
}

// spool copies what is left of the input to a temporary file, which then stands for it.
func (f *file) spool(ctx context.Context) error {
	temp, err := atomicfile.NewScratch()
	if err != nil {
		return err
	}
	err = f.input.CopyTo(ctx, spooler{temp, f})
	f.size = f.input.Offset
	if f.close(); f.spooled != nil {
		err = cmp.Or(err, f.spooled.Close())
	}
	f.spooled, f.once = temp, false
	return err
}

func (f *file) close() {
	if f.input != nil {
		f.input.Close()
	}
	if f.handle != nil {
		f.handle.Close()
	}
	f.handle, f.input, f.reader, f.parquet, f.sample = nil, nil, nil, nil, nil
}

func (f *file) has(column string) bool {
	if f.table != nil {
		return f.table.Index(column) >= 0
	}
	return f.reader != nil && f.reader.Has(column)
}

// open gets a file ready to read its first row.
func (s *source) open(ctx context.Context, f *file) error {
	if f.once && s.declared == nil && s.inferBytes == allBytes {
		raw, live, err := f.openRaw(s.setup.Stdin)
		if err != nil {
			return err
		}
		f.input = format.NewInput(raw, live)
		if err := f.spool(ctx); err != nil {
			return err
		}
	}
	raw, live, err := f.openRaw(s.setup.Stdin)
	if err != nil {
		return err
	}
	if f.format == parquetFormat {
		return f.openParquet()
	}
	f.input = format.NewInput(format.Plain(raw, s.encoding), live)
	f.input.Decoded = format.LacksReplacement(s.encoding)
	head, final, err := f.input.Head(ctx)
	if err != nil {
		return err
	}
	if f.format, err = s.formatOf(f, head, final); err != nil {
		return err
	}
	warn := func(err error) { s.warnOnce(err.Error(), f.wrap(err)) }
	ignored := func(err error) { s.warnOnce("ignored", f.wrap(err)) }
	switch {
	case f.format == "":
	case f.format == jsonFormat || f.format.isCDC():
		f.reader, err = json.Open(ctx, f.input, json.ReadOptions{Patterns: s.values.Patterns, KindIsData: s.mode == abi.Append, Ignored: ignored, Strict: s.strict})
	case f.format == parquetFormat:
		if magic := make([]byte, 4); f.once || !readsAt(f.content(), magic) || string(magic) != "PAR1" { // it needs to seek
			if err := f.spool(ctx); err != nil {
				return err
			}
			return s.open(ctx, f)
		}
		return f.openParquet()
	default:
		var o csv.ReadOptions
		if o, err = s.csvOptions(f); err == nil {
			o.Warn, o.Ignored = warn, ignored
			f.reader, err = csv.Open(ctx, f.input, o)
		}
	}
	if err != nil {
		f.reader = nil
	}
	return err
}

func readsAt(r io.ReaderAt, p []byte) bool { _, err := r.ReadAt(p, 0); return err == nil }

func (f *file) openParquet() (err error) {
	if f.parquet, err = parquet.Open(f.content(), f.size); err == nil {
		f.table, err = f.parquet.Table()
	}
	return err
}

func (s *source) csvOptions(f *file) (o csv.ReadOptions, err error) {
	given := s.setup.Options
	o = csv.ReadOptions{Unquoted: f.format == textFormat, SkipLines: given.Int("skip_header_row_number"),
		Null: given.String("null_format"), Values: s.values, Strict: s.strict}
	if o.Delimiter, err = f.format.delimiter(given); err != nil {
		return o, err
	}
	o.Presumed = f.format == tsvFormat && formatOption(given) == "" && given.Get("field_delimiter") == nil
	if o.Marks, err = marks(given); err != nil {
		return o, err
	}
	if header, ok := given.Get("header").(bool); ok {
		o.Header = &header
	}
	if skip, ok := given.Get("skip_empty_rows").(bool); ok {
		o.SkipEmpty = &skip
	}
	if s.wholeLines {
		o.Delimiter, o.Header = "\n", new(false)
	}
	if o.Schema = s.declared; o.Schema != nil && len(f.partition) > 0 {
		o.Schema, _, err = choose(o.Schema, without(o.Schema.Names(), f.partition.Keys()...))
	}
	return o, err
}

// note records what an open file holds that decides how it is read.
func (f *file) note() {
	f.shown = map[string]bool{}
	for _, name := range append(f.partition.Keys(), changelog.KindColumn) {
		f.shown[name] = f.has(name)
	}
}
