package parquet

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sort"
	"strings"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/suggest"
)

// Pages end where the calls to the encoders do, so rows reach them in slabs
// whose bounds depend on the rows alone. The sizes are before compression.
const (
	slabRows   = 8192
	slabBytes  = 2 << 20
	groupBytes = 32 << 20
	pageBytes  = 256 << 10
	// A column with more distinct values than this holds is written plain.
	dictionaryBytes = 64 << 10
)

var (
	errEncode = errors.New("encode Parquet")
	errClosed = errors.New("the Parquet file is closed")
)

func codecNamed(name string) (compress.Compression, error) {
	c := compress.Codecs
	codecs := map[string]compress.Compression{"none": c.Uncompressed, "uncompressed": c.Uncompressed, "snappy": c.Snappy,
		"gzip": c.Gzip, "zstd": c.Zstd, "brotli": c.Brotli, "lz4": c.Lz4Raw, "lz4_raw": c.Lz4Raw}
	codec, ok := codecs[strings.ToLower(cmp.Or(name, "snappy"))]
	if !ok {
		return codec, suggest.Unknown("codec", name, slices.Sorted(maps.Keys(codecs)))
	}
	return codec, nil
}

// Writer writes one Parquet file. The same rows give the same bytes, however
// they were batched. After an error it writes nothing more.
type Writer struct {
	out     *bufio.Writer
	file    *file.Writer
	group   file.BufferedRowGroupWriter
	columns []shredder
	slab    *changelog.Batch
	// groupSize is the bytes of the slabs in the open row group.
	groupSize int
	err       error
}

// NewWriter starts a file of t's rows. The codec is none, snappy, gzip, zstd,
// brotli or lz4; "" is snappy.
func NewWriter(w io.Writer, t *catalog.Table, codec string) (*Writer, error) {
	compression, err := codecNamed(codec)
	if err = cmp.Or(err, t.Validate()); err != nil {
		return nil, err
	}
	fields := make(schema.FieldList, len(t.Columns))
	for i, c := range t.Columns {
		if fields[i], err = writeSchema(c.Name, c.Type, c.NotNull); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
	}
	root, err := schema.NewGroupNode("schema", pq.Repetitions.Required, fields, -1)
	if err != nil {
		return nil, err
	}
	props := []pq.WriterProperty{pq.WithCompression(compression), pq.WithDataPageSize(pageBytes), pq.WithDictionaryPageSizeLimit(dictionaryBytes)}
	for _, leaf := range schema.NewSchema(root).Columns() {
		// A dictionary would take -0.0 for 0.0. And readers skip row groups by
		// their least and greatest values, which leave out NaN.
		if p := leaf.PhysicalType(); p == pq.Types.Float || p == pq.Types.Double {
			props = append(props, pq.WithDictionaryFor(leaf.Path(), false), pq.WithStatsFor(leaf.Path(), false))
		}
	}
	out := &Writer{out: bufio.NewWriterSize(w, 64<<10), slab: changelog.NewBatch(t, 0)}
	for _, n := range readSchema(root) {
		out.columns = append(out.columns, shredder{root: n})
	}
	if out.file, err = file.NewParquetWriterWithError(out.out, root, file.WithWriterProps(pq.NewWriterProperties(props...))); err != nil {
		return nil, err
	}
	stored, err := storeTable(t)
	if err != nil {
		return nil, err
	}
	return out, out.file.AppendKeyValueMetadata(tableKey, stored)
}

// Write adds b's rows, whatever their kinds.
func (w *Writer) Write(b *changelog.Batch) error {
	for start := 0; start < b.Len && w.err == nil; {
		room, rows := slabBytes-w.slab.Size(0, w.slab.Len), min(b.Len-start, slabRows-w.slab.Len)
		full := b.Size(start, start+rows) >= room
		if full {
			rows = sort.Search(rows, func(n int) bool { return b.Size(start, start+n) >= room })
		}
		for i, c := range w.slab.Columns {
			c.AppendRange(b.Columns[i], start, start+rows)
		}
		start += rows
		if w.slab.Len += rows; full || w.slab.Len == slabRows {
			w.err = w.writeSlab()
		}
	}
	return w.err
}

func (w *Writer) writeSlab() (err error) {
	defer catch(&err, errEncode)
	if w.group == nil {
		if w.group, err = w.file.AppendBufferedRowGroupChecked(); err != nil {
			return err
		}
	}
	err = forEach(len(w.columns), w.slab.Len, func(i int) (err error) {
		defer catch(&err, errEncode)
		if err = storeOpaque(w.slab.Columns[i]); err == nil {
			err = w.columns[i].write(w.group, w.slab.Columns[i])
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", w.columns[i].root.name, err)
		}
		return nil
	})
	w.groupSize += w.slab.Size(0, w.slab.Len)
	w.slab.Len = 0
	w.slab.DiscardRow()
	if err == nil && w.groupSize >= groupBytes {
		err = w.group.Close()
		w.group, w.groupSize = nil, 0
	}
	return err
}

// Close writes the remaining rows and the footer. It does not close the io.Writer.
func (w *Writer) Close() (err error) {
	if errors.Is(w.err, errClosed) {
		return nil
	}
	defer func() { w.err = cmp.Or(err, errClosed) }()
	defer catch(&err, errEncode)
	if w.err == nil && w.slab.Len > 0 {
		w.err = w.writeSlab()
	}
	if w.err != nil {
		return w.err
	}
	if err := w.file.Close(); err != nil {
		return err
	}
	return w.out.Flush()
}
