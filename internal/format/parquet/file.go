// Package parquet reads and writes Parquet files. It uses arrow-go for pages,
// encodings and codecs, and moves values between those and vectors itself.
package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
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
	if r := recover(); r != nil {
		*err = fmt.Errorf("%w: %v", as, r)
	}
}

// File is an open Parquet file.
type File struct {
	reader  *file.Reader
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
	props := pq.NewReaderProperties(nil)
	props.BufferedStreamEnabled, props.BufferSize = true, 32<<10
	props.MaxCompressedPageSize, props.MaxUncompressedPageSize = maxBlock, maxBlock
	reader, err := file.NewParquetReader(io.NewSectionReader(r, 0, size), file.WithReadProps(props), file.WithMetadata(meta))
	if err != nil {
		return nil, corrupt("%v", err)
	}
	f := &File{reader: reader, columns: readSchema(meta.Schema.Root())}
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
	if err := checkSchemaShape(footer); err != nil {
		return nil, corrupt("footer: %v", err)
	}
	meta, err := metadata.NewFileMetaData(footer, nil)
	if err != nil {
		return nil, corrupt("footer: %v", err)
	}
	meta.SetSourceFileSize(size)
	return meta, nil
}

// checkSchemaShape bounds the schema's child counts and depth. arrow-go
// allocates and recurses by them unchecked, and running out of memory or stack
// cannot be recovered from.
func checkSchemaShape(footer []byte) error {
	const schemaField, childrenField = 2, 5
	ctx := context.Background()
	p := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(footer)}, nil)
	// visit calls read on one field of a struct, and skips the others.
	visit := func(field int16, read func() error) error {
		if _, err := p.ReadStructBegin(ctx); err != nil {
			return err
		}
		for {
			_, typ, id, err := p.ReadFieldBegin(ctx)
			switch {
			case err != nil:
			case typ == thrift.STOP:
				return p.ReadStructEnd(ctx)
			case id == field:
				err = read()
			default:
				err = p.Skip(ctx, typ)
			}
			if err != nil {
				return err
			}
		}
	}
	return visit(schemaField, func() error {
		_, elements, err := p.ReadListBegin(ctx)
		var open []int32 // the children still to come, for each enclosing group
		for i := 0; i < elements && err == nil; i++ {
			for len(open) > 0 && open[len(open)-1] == 0 {
				open = open[:len(open)-1]
			}
			if len(open) > 0 {
				open[len(open)-1]--
			}
			err = visit(childrenField, func() error {
				children, err := p.ReadI32(ctx)
				if open = append(open, children); children < 0 || int(children) > elements || len(open) > 4*catalog.MaxDepth {
					return errors.New("the schema's groups are too large or too deep")
				}
				return err
			})
		}
		return err
	})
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
	if stored := f.reader.MetaData().KeyValueMetadata().FindValue(tableKey); stored != nil {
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
