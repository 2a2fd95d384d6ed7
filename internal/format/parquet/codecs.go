package parquet

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

func init() {
	if raw, err := compress.GetCodec(compress.Codecs.Lz4Raw); err == nil {
		compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{raw})
	}
	if c, _ := compress.GetCodec(compress.Codecs.Snappy); c != nil {
		compress.RegisterCodec(compress.Codecs.Snappy, snappyCodec{c.(fullCodec)})
	}
	if c, _ := compress.GetCodec(compress.Codecs.Zstd); c != nil {
		compress.RegisterCodec(compress.Codecs.Zstd, zstdCodec{c.(fullCodec)})
	}
	all := compress.Codecs
	for _, name := range []compress.Compression{all.Snappy, all.Gzip, all.Brotli, all.Zstd} {
		if c, _ := compress.GetCodec(name); c != nil {
			compress.RegisterCodec(name, emptyTolerant{c.(fullCodec)})
		}
	}
}

type fullCodec interface {
	compress.ErrorCodec
	compress.StreamingCodec
}

// emptyTolerant takes no bytes for no values, as a page of version 2 has if it is all NULL.
type emptyTolerant struct{ fullCodec }

func (c emptyTolerant) DecodeWithError(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.fullCodec.DecodeWithError(dst, src)
}

// snappyCodec and zstdCodec decode no more than a page's header says. arrow-go's
// go by the compressed data, in which a few bytes can ask for gigabytes.
type (
	snappyCodec struct{ fullCodec }
	zstdCodec   struct{ fullCodec }
)

func (c snappyCodec) DecodeWithError(dst, src []byte) ([]byte, error) {
	if n, err := s2.DecodedLen(src); err == nil && n > len(dst) {
		return nil, errors.New("a page is larger than its header says")
	}
	return c.fullCodec.DecodeWithError(dst, src)
}

// EncodeLevel packs as hard as other Snappy writers do. arrow-go's own tries harder, at half the speed.
func (snappyCodec) EncodeLevel(dst, src []byte, _ int) []byte { return s2.EncodeSnappy(dst, src) }

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true)) })

func (zstdCodec) DecodeWithError(dst, src []byte) ([]byte, error) {
	z, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return z.DecodeAll(src, slices.Clip(dst)[:0])
}

// hadoopLZ4 reads the older LZ4 codec, which Spark writes and arrow-go lacks:
// raw blocks, each after its two sizes. It is never used to write.
type hadoopLZ4 struct{ compress.Codec }

func (c hadoopLZ4) Decode(dst, src []byte) []byte {
	done, rest := 0, src
	for len(rest) >= 8 {
		plain, packed := int64(binary.BigEndian.Uint32(rest)), int64(binary.BigEndian.Uint32(rest[4:]))
		if plain > int64(len(dst)-done) || packed > int64(len(rest)-8) {
			break
		}
		block, err := compress.Decode(c.Codec, dst[done:][:plain], rest[8:][:packed])
		if err != nil {
			break
		}
		if done, rest = done+len(block), rest[8+packed:]; len(rest) == 0 {
			return dst[:done]
		}
	}
	return c.Codec.Decode(dst, src) // some writers left the sizes out
}
