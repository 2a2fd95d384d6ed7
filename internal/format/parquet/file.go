// Package parquet reads and writes Parquet files. It uses arrow-go for pages,
// encodings and codecs, and moves values between those and vectors itself.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/catalog"
)

const (
	magic, encryptedMagic = "PAR1", "PARE"
	// maxBlock caps what must be held whole: the footer, a page, one row of a column.
	maxBlock = 512 << 20
)

var errCorrupt = errors.New("the Parquet file is corrupt")

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errCorrupt, fmt.Sprintf(format, args...))
}

// catch turns a panic into an error: arrow-go panics on some kinds of bad input.
func catch(err *error, as error) {
	r := recover()
	if thrown, _ := r.(error); errors.Is(thrown, errTooLarge) {
		*err = thrown
	} else if r != nil {
		*err = fmt.Errorf("%w: %v", as, r)
	}
}

// File is an open Parquet file.
type File struct {
	source  io.ReaderAt
	size    int64
	meta    *metadata.FileMetaData
	columns []*node
	rows    int64
}

// Open reads the footer of the file that is the first size bytes of r.
func Open(r io.ReaderAt, size int64) (_ *File, err error) {
	defer catch(&err, errCorrupt)
	meta, err := readFooter(r, size)
	if err != nil {
		return nil, err
	}
	for _, leaf := range meta.Schema.Columns() {
		if l, ok := leaf.LogicalType().(schema.DecimalLogicalType); ok && l.Precision() > maxDigits {
			return nil, corrupt("a decimal has %d digits", l.Precision())
		}
	}
	f := &File{source: r, size: size, meta: meta, columns: readSchema(meta.Schema.Root())}
	if encoded := meta.KeyValueMetadata().FindValue("ARROW:schema"); encoded != nil {
		findDurations(f.columns, *encoded)
	}
	markCalendars(f.columns, meta.KeyValueMetadata())
	for _, g := range meta.RowGroups {
		if f.rows += g.NumRows; g.NumRows < 0 || f.rows < 0 {
			return nil, corrupt("a row group has %d rows", g.NumRows)
		}
	}
	if f.rows < meta.NumRows {
		return nil, corrupt("it should have %d rows, but its row groups have %d", meta.NumRows, f.rows)
	}
	return f, nil
}

func readFooter(r io.ReaderAt, size int64) (*metadata.FileMetaData, error) {
	var tail [8]byte
	if size >= int64(len(magic)+len(tail)) {
		if _, err := io.ReadFull(io.NewSectionReader(r, size-8, 8), tail[:]); err != nil {
			return nil, fmt.Errorf("read the Parquet footer: %w", err)
		}
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	switch end := string(tail[4:]); {
	case end == encryptedMagic:
		return nil, errors.New("the Parquet file is encrypted; decrypt it first")
	case end != magic:
		return nil, errors.New("no Parquet footer: the file is cut short, or is in another format")
	case length > min(size-8, maxBlock):
		return nil, corrupt("its footer claims %d bytes", length)
	}
	footer := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(r, size-8-length, length), footer); err != nil {
		return nil, fmt.Errorf("read the Parquet footer: %w", err)
	}
	if err := prepareFooter(footer); err != nil {
		return nil, corrupt("footer: %v", err)
	}
	meta, err := metadata.NewFileMetaData(footer, nil)
	if err != nil {
		return nil, corrupt("footer: %v", err)
	}
	meta.SetSourceFileSize(size)
	return meta, nil
}

// Rows returns how many rows the file has.
func (f *File) Rows() int64 { return f.rows }

// Table returns the file's own columns, with the keys and comments that a
// Writer stored. It has no id.
func (f *File) Table() (*catalog.Table, error) {
	t := &catalog.Table{}
	for _, n := range f.columns {
		t.Columns = append(t.Columns, catalog.Column{Name: n.name, Type: n.typ, NotNull: n.def == 0})
	}
	if err := t.Validate(); err != nil {
		return nil, fmt.Errorf("the Parquet file's schema: %w", err)
	}
	if stored := f.meta.KeyValueMetadata().FindValue(tableKey); stored != nil {
		t = restoreTable(t, *stored)
	}
	return t, nil
}

// forEach calls f for 0 to n-1, and returns the error of the first that
// fails. The calls run side by side if there are enough rows to repay that.
func forEach(n, rows int, f func(int) error) error {
	errs := make([]error, n)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range n {
		if rows < 1024 {
			errs[i] = f(i)
			continue
		}
		group.Go(func() error { errs[i] = f(i); return nil })
	}
	_ = group.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
