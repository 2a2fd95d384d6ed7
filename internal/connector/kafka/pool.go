package kafka

import (
	"math/bits"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// pool keeps slices for reuse, by the power of two that their capacity reaches. Messages
// pass by the gigabyte, and would otherwise keep the collector busy.
type pool[T any] [25]sync.Pool

// get returns an empty slice with room for n.
func (p *pool[T]) get(n int) []T {
	class := bits.Len(uint(max(n, 1) - 1))
	if class >= len(p) {
		return make([]T, 0, n)
	}
	if s, ok := p[class].Get().(*[]T); ok {
		return (*s)[:0]
	}
	return make([]T, 0, 1<<class)
}

func (p *pool[T]) put(s []T) {
	if class := bits.Len(uint(cap(s))) - 1; class >= 0 && class < len(p) {
		p[class].Put(&s)
	}
}

var (
	bytePool   pool[byte]
	recordPool pool[kgo.Record]
)

// fetchPools lends a client the memory of what it fetches, until each record of a batch is recycled.
type fetchPools struct{}

func (fetchPools) GetRecords(n int) []kgo.Record { return recordPool.get(n) }
func (fetchPools) PutRecords(s []kgo.Record)     { recordPool.put(s) }
func (fetchPools) PutDecompressBytes(s []byte)   { bytePool.put(s) }

func (fetchPools) GetDecompressBytes(compressed []byte, codec kgo.CompressionCodecType) []byte {
	size := 4 * len(compressed)
	if exact, err := s2.DecodedLen(compressed); codec == kgo.CodecSnappy && err == nil && exact > len(compressed) && exact < 32*len(compressed) {
		size = exact
	}
	return bytePool.get(size)
}

// parcel is messages to send, and the pooled memory that they point into.
type parcel struct {
	records []kgo.Record
	texts   [][]byte
}

func (p parcel) release() {
	clear(p.records)
	recordPool.put(p.records)
	for _, text := range p.texts {
		bytePool.put(text)
	}
}
