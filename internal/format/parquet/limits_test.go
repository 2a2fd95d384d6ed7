package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// textFile has that many columns of text, each of which holds the values: as one list, or one to a row.
func textFile(columns int, repetition pq.Repetition, values []pq.ByteArray, props ...pq.WriterProperty) []byte {
	var fields schema.FieldList
	for i := range columns {
		fields = append(fields, schema.NewByteArrayNode(string(rune('a'+i)), repetition, -1))
	}
	var out bytes.Buffer
	root := must(schema.NewGroupNode("schema", pq.Repetitions.Required, fields, -1))
	w := must(file.NewParquetWriterWithError(&out, root, file.WithWriterProps(pq.NewWriterProperties(props...))))
	group, ones := must(w.AppendRowGroupChecked()), slices.Repeat([]int16{1}, len(values))
	for range columns {
		must(must(group.NextColumn()).(*file.ByteArrayColumnChunkWriter).WriteBatch(values, ones, append([]int16{0}, ones[1:]...)))
	}
	must(0, errors.Join(group.Close(), w.Close()))
	return out.Bytes()
}

func deltaFile(encoding pq.Encoding, version pq.DataPageVersion) []byte {
	values := slices.Repeat([]pq.ByteArray{[]byte("mill"), []byte("millrace"), {}}, 100)
	return textFile(1, pq.Repetitions.Optional, values, pq.WithDictionaryDefault(false), pq.WithEncoding(encoding), pq.WithDataPageVersion(version))
}

func allocated(f func()) uint64 {
	total := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(total)
	before := total[0].Value.Uint64()
	f()
	metrics.Read(total)
	return total[0].Value.Uint64() - before
}

func TestSmallFileCannotHoldAHugeRow(t *testing.T) {
	long := pq.ByteArray(strings.Repeat("x", 16<<10))
	data := textFile(8, pq.Repetitions.Repeated, slices.Repeat([]pq.ByteArray{long}, 1024), pq.WithCompression(compress.Codecs.Zstd), pq.WithStats(false))
	if _, _, err := readParts(data, nil, 16); !errors.Is(err, errTooLarge) {
		t.Errorf("%d bytes for a row of 128 MiB gave %v", len(data), err)
	}
}

func TestPagesArePaidFor(t *testing.T) {
	data := deltaFile(pq.Encodings.Plain, pq.DataPageV1)
	f, empty := must(Open(bytes.NewReader(data), int64(len(data)))), newAccount(0, 0)
	if _, _, err := f.openLeaf(must(f.openGroup(0, empty)), 0, empty); !errors.Is(err, errTooLarge) {
		t.Errorf("with no memory left, got %v", err)
	}
}

func TestCodecsKeepToThePageSize(t *testing.T) {
	for _, name := range []string{"snappy", "zstd", "gzip", "brotli", "lz4"} {
		codec := must(compress.GetCodec(must(codecNamed(name))))
		packed := codec.Encode(nil, make([]byte, 1<<20))
		if got, err := compress.Decode(codec, make([]byte, 100), packed); err == nil {
			t.Errorf("%s gave %d bytes for a page of 100", name, len(got))
		}
	}
}

func TestDeltaBlocksAreBounded(t *testing.T) {
	for _, version := range []pq.DataPageVersion{pq.DataPageV1, pq.DataPageV2} {
		data := deltaFile(pq.Encodings.DeltaByteArray, version)
		if got := readLines(t, data, nil, 7); len(got) != 300 {
			t.Fatalf("read %d rows", len(got))
		}
		// Each run of numbers starts with its block size, its miniblocks and its count.
		header := []byte{0x80, 1, 4, 0xac, 2}
		for _, at := range []int{bytes.Index(data, header), bytes.LastIndex(data, header)} {
			damaged := slices.Clone(data)
			copy(damaged[at:], append(binary.AppendUvarint(nil, 1<<31), header[2:]...))
			if _, _, err := readParts(damaged, nil, 7); err == nil || !strings.Contains(err.Error(), "blocks are too large") {
				t.Errorf("version %d, byte %d: got %v", version, at, err)
			}
		}
	}
}

// Whatever the bytes, reading takes bounded memory, and its rows do not depend on the batch size.
func FuzzRead(f *testing.F) {
	for i, columns := range []string{"a INT, s STRING", "d DECIMAL(30,2), t TIMESTAMP, b BOOLEAN", "l ARRAY<STRUCT<x DOUBLE, m MAP<STRING,DATE>>>"} {
		for _, codec := range []string{"none", []string{"snappy", "zstd", "lz4"}[i]} {
			f.Add(encode(f, table(columns), codec, randomBatch(table(columns), 9), 9))
		}
	}
	f.Add(deltaFile(pq.Encodings.DeltaByteArray, pq.DataPageV1))
	f.Add(deltaFile(pq.Encodings.DeltaLengthByteArray, pq.DataPageV2))
	f.Fuzz(func(t *testing.T, data []byte) {
		took := allocated(func() {
			if f, err := Open(bytes.NewReader(data), int64(len(data))); err != nil || f.Rows() > 10_000 {
				return
			}
			tab, whole, err := readParts(data, nil, 4096)
			_, pieces, errPieces := readParts(data, nil, 3)
			if err == nil && errPieces == nil {
				sameLines(t, lines(tab, pieces...), lines(tab, whole...))
			}
		})
		if took > 2*(pagesBase+rowsBase) {
			t.Errorf("%d bytes took %d MiB", len(data), took>>20)
		}
	})
}
