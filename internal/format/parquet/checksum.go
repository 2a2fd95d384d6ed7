package parquet

import (
	"bufio"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
)

// pageHeader has what it takes to check a page.
type pageHeader struct {
	kind, size, checksum int32
	hasChecksum          bool
}

func readPageHeader(p thriftReader) (h pageHeader, err error) {
	const kindField, sizeField, checksumField = 1, 3, 4
	err = p.fields(func(id int16, typ thrift.TType) (err error) {
		switch {
		case id == kindField && typ == thrift.I32:
			h.kind, err = p.ReadI32(p.ctx)
		case id == sizeField && typ == thrift.I32:
			h.size, err = p.ReadI32(p.ctx)
		case id == checksumField && typ == thrift.I32:
			h.hasChecksum = true
			h.checksum, err = p.ReadI32(p.ctx)
		default:
			err = p.Skip(p.ctx, typ)
		}
		return err
	})
	return h, err
}

// verifyChecksums checks the pages of a column chunk, which arrow-go does not.
// A writer gives a checksum to all data pages or to none, so it stops at the first without.
// Any other fault it leaves for the decoder to report.
func (f *File) verifyChecksums(chunk *metadata.ColumnChunkMetaData) error {
	const dictionaryPage = 2
	start := chunk.DataPageOffset()
	if chunk.HasDictionaryPage() && chunk.DictionaryPageOffset() > 0 {
		start = min(start, chunk.DictionaryPageOffset())
	}
	pages := io.NewSectionReader(f.source, start, chunk.TotalCompressedSize())
	buffer := bufio.NewReaderSize(pages, 512)
	for {
		h, err := readPageHeader(newThriftReader(&thrift.StreamTransport{Reader: buffer}))
		if err != nil || h.size < 0 || !h.hasChecksum && h.kind != dictionaryPage {
			return nil
		}
		at, _ := pages.Seek(int64(-buffer.Buffered()), io.SeekCurrent) // neither seek can go below 0
		if h.hasChecksum {
			sum := crc32.NewIEEE()
			if _, err := io.Copy(sum, io.NewSectionReader(pages, at, int64(h.size))); err != nil {
				return err
			}
			if sum.Sum32() != uint32(h.checksum) {
				return corrupt("the page at byte %d does not match its checksum; fetch or write the file again", start+at)
			}
		}
		_, _ = pages.Seek(int64(h.size), io.SeekCurrent)
		buffer.Reset(pages)
	}
}
