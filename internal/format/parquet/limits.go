package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow/memory"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// A file says how much memory it needs, and a few bytes can say gigabytes. So the
// pages and the rows at hand each get a base, and a multiple of the file's size.
const (
	pagesBase, rowsBase = 256 << 20, 64 << 20
	expansion           = 64
	// maxDigits is the precision of PostgreSQL's widest NUMERIC.
	maxDigits = 1000
	// maxDeltaBlock is far above the 128 to 2,048 values that writers use.
	maxDeltaBlock = 1 << 15
)

var errTooLarge = errors.New("the Parquet file needs far more memory than its size warrants; read fewer columns with read_columns, or write it with smaller pages and rows")

// account is the memory that one row group has left for some purpose.
type account struct{ left atomic.Int64 }

func newAccount(base, fileSize int64) *account {
	a := new(account)
	a.left.Store(base + expansion*fileSize)
	return a
}

// spend takes n bytes, or gives them back if n is negative.
func (a *account) spend(n int) error {
	if a.left.Add(-int64(n)) < 0 && n > 0 {
		return errTooLarge
	}
	return nil
}

// allocator gives pages their buffers, which last as long as their row group.
// It can only panic, which catch makes an error.
type allocator struct{ *account }

func (a allocator) Allocate(size int) []byte { return a.Reallocate(size, nil) }
func (allocator) Free([]byte)                {}

func (a allocator) Reallocate(size int, b []byte) []byte {
	if err := a.spend(size - len(b)); err != nil {
		panic(err)
	}
	return memory.NewGoAllocator().Reallocate(size, b)
}

// checkedPages refuses pages whose counts arrow-go would allocate for unchecked,
// and passes over those with no values, which it would take for the end of the column.
type checkedPages struct {
	file.PageReader
	column *schema.Column
	memory *account
	// lengths is the most values in a page that has its lengths decoded all at once.
	lengths int
	// fixedDelta says that the pages are read as those of another type, and page is the one at hand.
	fixedDelta bool
	page       file.Page
	err        error
}

func (p *checkedPages) Page() file.Page { return p.page }

func (p *checkedPages) Next() bool {
	for p.err == nil && p.PageReader.Next() {
		p.page = p.PageReader.Page()
		if _, dictionary := p.Page().(*file.DictionaryPage); dictionary {
			p.err = p.checkDictionary(p.Page())
		} else if p.Page().NumValues() > 0 {
			p.err = p.checkData(p.Page())
		} else {
			continue
		}
		if p.err == nil && p.fixedDelta {
			p.page, p.err = p.withLengths(p.page)
		}
		return p.err == nil
	}
	return false
}

func (p *checkedPages) Err() error { return cmp.Or(p.err, p.PageReader.Err()) }

func (p *checkedPages) checkDictionary(page file.Page) error {
	const sliceHeader = 24
	if int(page.NumValues()) > len(page.Data()) {
		return errors.New("a dictionary has fewer values than it claims")
	}
	return p.memory.spend(int(page.NumValues()) * sliceHeader)
}

// sharesPrefixes reports whether each value of the page may be as long as the whole page.
func (p *checkedPages) sharesPrefixes() bool {
	return pq.Encoding(p.Page().Encoding()) == pq.Encodings.DeltaByteArray
}

func (p *checkedPages) checkData(page file.Page) error {
	runs := 1
	switch pq.Encoding(page.Encoding()) {
	case pq.Encodings.DeltaByteArray: // prefixes, then the lengths of the rest
		runs = 2
		fallthrough
	case pq.Encodings.DeltaLengthByteArray:
		if more := int(page.NumValues()) - p.lengths; more > 0 {
			if err := p.memory.spend(4 * runs * more); err != nil {
				return err
			}
			p.lengths += more
		}
	case pq.Encodings.DeltaBinaryPacked:
	default:
		return nil
	}
	rest := bytesLeft(page.Data())
	p.skipLevels(&rest, page)
	for ; runs > 0; runs-- {
		block, miniblocks, values := rest.number(), rest.number(), rest.number()
		if block > maxDeltaBlock || miniblocks > block {
			return errors.New("a page's blocks are too large")
		}
		rest.number()
		for done := uint64(1); runs > 1 && done < values && miniblocks > 0 && len(rest) > 0; {
			rest.number()
			for _, width := range rest.take(miniblocks) {
				if done < values {
					rest.take(block / miniblocks * uint64(width) / 8)
					done += block / miniblocks
				}
			}
		}
	}
	return nil
}

func (p *checkedPages) skipLevels(rest *bytesLeft, page file.Page) {
	switch page := page.(type) {
	case *file.DataPageV2:
		rest.take(uint64(page.RepetitionLevelByteLen()) + uint64(page.DefinitionLevelByteLen()))
	case *file.DataPageV1:
		skip := func(most int16, encoding pq.Encoding) {
			if most > 0 && encoding == pq.Encodings.RLE && len(*rest) >= 4 {
				rest.take(uint64(binary.LittleEndian.Uint32(rest.take(4))))
			} else {
				rest.take((uint64(page.NumValues())*uint64(bits.Len16(uint16(most))) + 7) / 8)
			}
		}
		skip(p.column.MaxRepetitionLevel(), page.RepetitionLevelEncoding())
		skip(p.column.MaxDefinitionLevel(), page.DefinitionLevelEncoding())
	}
}

// bytesLeft is the rest of a page. Past its end it gives nothing, and leaves the fault to the decoder.
type bytesLeft []byte

func (b *bytesLeft) take(n uint64) (head []byte) {
	n = min(n, uint64(len(*b)))
	head, *b = (*b)[:n], (*b)[n:]
	return head
}

func (b *bytesLeft) number() uint64 {
	n, size := binary.Uvarint(*b)
	if size <= 0 { // it is cut short or overflows, and must not pass for a small one
		n, size = uint64(min(len(*b), 1))<<63, len(*b)
	}
	b.take(uint64(size))
	return n
}
