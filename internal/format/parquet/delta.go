package parquet

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// arrow-go decodes DELTA_BYTE_ARRAY only for values of any length. Those of a fixed
// length are stored in the same way, so their column is read as if it were of the other kind.

func isFixedDelta(column *schema.Column, chunk *metadata.ColumnChunkMetaData) bool {
	return column.PhysicalType() == pq.Types.FixedLenByteArray && slices.Contains(chunk.Encodings(), pq.Encodings.DeltaByteArray)
}

// asVarying describes a column with the same levels, whose values have any length.
func asVarying(column *schema.Column) *schema.Column {
	leaf := schema.NewByteArrayNode(column.Name(), column.SchemaNode().RepetitionType(), -1)
	return schema.NewColumn(leaf, column.MaxDefinitionLevel(), column.MaxRepetitionLevel())
}

// withLengths returns a page of such a column as the other kind's decoders expect it.
func (p *checkedPages) withLengths(page file.Page) (file.Page, error) {
	width := p.column.TypeLength()
	if _, dictionary := page.(*file.DictionaryPage); !dictionary {
		if pq.Encoding(page.Encoding()) == pq.Encodings.Plain {
			return nil, errors.New("a column of fixed length has both PLAIN and DELTA_BYTE_ARRAY pages, which is not supported")
		}
		return page, nil
	}
	if err := p.memory.spend(len(page.Data()) + 4*len(page.Data())/width); err != nil {
		return nil, err
	}
	var values []byte
	for value := range slices.Chunk(page.Data(), width) {
		values = append(binary.LittleEndian.AppendUint32(values, uint32(len(value))), value...)
	}
	return file.NewDictionaryPage(memory.NewBufferBytes(values), page.NumValues(), pq.Encoding(page.Encoding())), nil
}
