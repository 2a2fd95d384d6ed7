package parquet

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/parquet/compress"
)

// hadoopLZ4 reads the older LZ4 codec, which Spark writes and arrow-go lacks:
// raw blocks, each after its two sizes. It is never used to write.
type hadoopLZ4 struct{ compress.Codec }

func init() {
	if raw, err := compress.GetCodec(compress.Codecs.Lz4Raw); err == nil {
		compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{raw})
	}
}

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
