package localfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/text"
)

// headBytes is how much of a file's start is enough to tell it from most others.
const headBytes = 1024

// checksum is that of a file's first bytes.
type checksum struct {
	hash *xxh3.Hasher
	size int64
}

func newChecksum() *checksum { return &checksum{hash: xxh3.New()} }

func formatSum(sum uint64) string { return fmt.Sprintf("%016x", sum) }

func (c *checksum) String() string { return formatSum(c.hash.Sum64()) }

func (c *checksum) add(data []byte) {
	_, _ = c.hash.Write(data) // it never fails
	c.size += int64(len(data))
}

// extend takes in the file's bytes up to size.
func (c *checksum) extend(ctx context.Context, r io.ReaderAt, size int64) error {
	return c.extendFrom(ctx, io.NewSectionReader(r, c.size, max(size-c.size, 0)), size)
}

// extendFrom is extend for a reader that stands where the checksum does.
func (c *checksum) extendFrom(ctx context.Context, r io.Reader, size int64) error {
	buf := make([]byte, min(max(size-c.size, 0), 64<<10))
	for c.size < size && ctx.Err() == nil {
		n, err := io.ReadFull(r, buf[:min(int64(len(buf)), size-c.size)])
		c.add(buf[:n])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errRotated
		} else if err != nil {
			return cause(err)
		}
	}
	return context.Cause(ctx)
}

// prefixSums returns the checksums of r's first bytes, for each of the sizes that can be read.
// It also returns how much it read, which is more than each size that r goes beyond.
func prefixSums(ctx context.Context, r io.Reader, sizes []int64) (sums map[int64]string, read int64) {
	sums = map[int64]string{}
	c := newChecksum()
	for _, size := range slices.Sorted(slices.Values(sizes)) {
		if c.extendFrom(ctx, r, size) != nil {
			return sums, c.size
		}
		sums[size] = c.String()
	}
	if len(sizes) > 0 {
		_ = c.extendFrom(ctx, r, c.size+1) // only the size is wanted
	}
	return sums, c.size
}

// startOf returns the checksum of an open file's first bytes, as many as the entry had.
func (e *entry) startOf(r io.ReaderAt) string {
	head := make([]byte, min(e.size, headBytes))
	n, _ := r.ReadAt(head, 0) // reading it proper will report a fault
	return formatSum(xxh3.Hash(head[:n]))
}

// textOf returns the text in a file's first size bytes.
func (s *source) textOf(r io.ReaderAt, size int64) io.Reader {
	return format.Plain(io.NewSectionReader(r, 0, size), s.encoding)
}

// verbatim reports whether a file holds its text as it is, after lead bytes.
func (s *source) verbatim(r io.ReaderAt) (lead int64, ok bool) {
	head := make([]byte, 4)
	n, _ := r.ReadAt(head, 0) // reading it proper will report a fault
	return format.Verbatim(head[:n], s.encoding)
}

func recordSum(b *format.Block, r format.Record) string {
	return formatSum(xxh3.Hash(b.Data[r.Start:r.End]))
}

// firstRowSum returns the checksum of the first row of an open Parquet file, or "".
func (f *file) firstRowSum(ctx context.Context) (sum string) {
	// Reading it proper will report a fault, if that is in a column that the job wants.
	_ = f.parquet.Read(ctx, f.table, 1, func(decode func() (changelog.Part, error)) error {
		if part, err := decode(); err == nil && part.Batch.Len > 0 {
			sum = formatSum(xxh3.Hash(text.AppendRowJSON(nil, f.table, part.Batch.Columns, 0)))
		}
		return io.EOF
	})
	return sum
}
