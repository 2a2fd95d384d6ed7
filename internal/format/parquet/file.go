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

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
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

// checkSchemaShape bounds the schema's child counts, its depth and the length of
// its paths. arrow-go allocates and recurses by them unchecked, and running out
// of memory or stack cannot be recovered from.
func checkSchemaShape(footer []byte) error {
	const schemaField, nameField, childrenField = 2, 4, 5
	ctx := context.Background()
	p := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(footer)}, nil)
	// visit calls read on each field of a struct.
	visit := func(read func(id int16, typ thrift.TType) error) error {
		if _, err := p.ReadStructBegin(ctx); err != nil {
			return err
		}
		for {
			_, typ, id, err := p.ReadFieldBegin(ctx)
			if err == nil && typ == thrift.STOP {
				return p.ReadStructEnd(ctx)
			} else if err == nil {
				err = read(id, typ)
			}
			if err != nil {
				return err
			}
		}
	}
	var name string
	var children int32
	element := func(id int16, typ thrift.TType) (err error) {
		switch {
		case id == nameField && typ == thrift.STRING:
			name, err = p.ReadString(ctx)
		case id == childrenField && typ == thrift.I32:
			children, err = p.ReadI32(ctx)
		default:
			err = p.Skip(ctx, typ)
		}
		return err
	}
	return visit(func(id int16, typ thrift.TType) error {
		if id != schemaField || typ != thrift.LIST {
			return p.Skip(ctx, typ)
		}
		// group is an enclosing one, with the children still to come and the length of its path.
		type group struct{ children, path int }
		_, elements, err := p.ReadListBegin(ctx)
		open, paths, promised := []group{{children: elements}}, 0, 0
		for i := 0; i < elements && err == nil; i++ {
			for open[len(open)-1].children == 0 {
				open = open[:len(open)-1]
			}
			parent := &open[len(open)-1]
			parent.children--
			name, children = "", 0
			err = visit(element)
			path := parent.path + len(name) + 16
			open, paths, promised = append(open, group{int(children), path}), paths+path, promised+int(children)
			if children < 0 || promised > elements || len(open) > 4*catalog.MaxDepth || paths > 64<<20 {
				return errors.New("the schema's groups are too large or too deep")
			}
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
