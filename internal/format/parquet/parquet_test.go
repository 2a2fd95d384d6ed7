package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

func TestEveryTypeRoundTrips(t *testing.T) {
	tab := table(everyType)
	for _, codec := range []string{"", "none", "GZIP", "zstd", "brotli", "lz4"} {
		for _, rows := range []int{0, 1, 300} {
			b := randomBatch(tab, rows)
			data := encode(t, tab, codec, b, 100)
			for _, batchRows := range []int{1, 7, 4096} {
				sameLines(t, readLines(t, data, nil, batchRows), lines(tab, changelog.Part{Batch: b}))
			}
		}
	}
}

func TestBytesDoNotDependOnBatching(t *testing.T) {
	tab := table(everyType)
	b := randomBatch(tab, 2*slabRows+5)
	want := encode(t, tab, "", b, b.Len)
	for _, batchRows := range []int{1, 1000} {
		if !bytes.Equal(encode(t, tab, "", b, batchRows), want) {
			t.Errorf("the file differs at %d rows a batch", batchRows)
		}
	}
	sameLines(t, readLines(t, want, nil, 3000), lines(tab, changelog.Part{Batch: b}))
}

func TestTableRoundTrips(t *testing.T) {
	tab := table("id BIGINT COMMENT 'the key', name VARCHAR(20) DEFAULT 'x' UNIQUE, at TIMESTAMP(3), e STRUCT<>, PRIMARY KEY (id)")
	tab.Comment, tab.PartitionKeys, tab.Options = "people", []string{"at"}, map[string]string{"a": "b"}
	got, _, err := readParts(encode(t, tab, "", randomBatch(tab, 1), 1), nil, 1)
	if err != nil || !reflect.DeepEqual(got, tab) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, tab)
	}
	other := table("id STRING NOT NULL, name STRING, at TIMESTAMP, e INT")
	if restoreTable(other, must(storeTable(tab))) != other {
		t.Error("metadata that describes other columns was used")
	}
}

func TestWideRowsMakeSmallPartsAndGroups(t *testing.T) {
	tab := table("id INT, l ARRAY<STRING>, s STRING")
	b, wide := changelog.NewBatch(tab, 0), strings.Repeat("x", 1<<20)
	for i := range 40 {
		if err := b.AppendRow(abi.Insert, i, []any{"a", nil, "bc"}[:i%4], wide[i:]); err != nil {
			t.Fatal(err)
		}
	}
	data := encode(t, tab, "", b, b.Len)
	if f := must(Open(bytes.NewReader(data), int64(len(data)))); len(f.meta.RowGroups) != 2 || f.Rows() != 40 {
		t.Errorf("%d row groups and %d rows, want 2 and 40", len(f.meta.RowGroups), f.Rows())
	}
	_, parts, err := readParts(data, nil, 4096)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range parts {
		if size := p.Batch.Size(0, p.Batch.Len); size > partBytes || p.Batch.Positions[0] != p.Batch.Columns[0].Int(0)+1 {
			t.Errorf("a part has %d bytes and starts at row %d", size, p.Batch.Positions[0])
		}
	}
	sameLines(t, lines(tab, parts...), lines(tab, changelog.Part{Batch: b}))
}

func TestCasts(t *testing.T) {
	noon, dec := time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC), func(s string) any { return must(catalog.ParseDec(s)) }
	for _, c := range []struct {
		from, to string
		value    any
		want     string // JSON, or "!" and a part of the reject's error
	}{
		{"INT", "BIGINT", -5, "-5"},
		{"INT", "TINYINT", 128, "!out of range"},
		{"INT", "DECIMAL(4,2)", 99, "99.00"},
		{"INT", "DECIMAL(4,2)", 100, "!out of range"},
		{"BIGINT", "DOUBLE", 1 << 60, "1.152921504606847e+18"},
		{"BIGINT", "DOUBLE", 1<<53 + 1, "!lose digits"},
		{"DOUBLE", "BIGINT", 3.0, "3"},
		{"DOUBLE", "BIGINT", 3.5, "!lose digits"},
		{"DOUBLE", "BIGINT", math.NaN(), "!out of range"},
		{"DOUBLE", "BIGINT", 1e19, "!out of range"},
		{"DOUBLE", "FLOAT", 0.1, "0.1"},
		{"DOUBLE", "FLOAT", math.Pi, "!lose digits"},
		{"FLOAT", "DECIMAL(5,2)", 0.1, "0.10"},
		{"DECIMAL(5,2)", "DECIMAL(5,1)", dec("1.25"), "!lose digits"},
		{"DECIMAL(5,2)", "DOUBLE", dec("1.10"), "1.1"},
		{"DECIMAL(5,2)", "STRING", dec("1.10"), `"1.10"`},
		{"STRING", "INT", "12", "12"},
		{"STRING", "INT", "x", "!INT"},
		{"STRING", "STRING", "\xff", "!UTF-8"},
		{"STRING", "BYTES", "\xff", `"/w=="`},
		{"BYTES", "STRING", "é", `"é"`},
		{"DATE", "TIMESTAMP", noon, `"2024-02-29T00:00:00"`},
		{"TIMESTAMP", "DATE", noon, "!time of day"},
		{"TIMESTAMP(9)", "TIMESTAMP", noon.Add(1), "!TIMESTAMP(9)"},
		{"TIMESTAMP", "TIMESTAMP(9)", noon.AddDate(500, 0, 0), "!out of range"},
		{"ARRAY<INT>", "ARRAY<TINYINT>", []any{1, nil, 300}, "!out of range"},
		{"ARRAY<INT>", "STRING", []any{1, nil}, `"[1,null]"`},
		{"STRUCT<a INT, b INT>", "STRUCT<b STRING, a BIGINT>", []any{1, 2}, `{"b":"2","a":1}`},
	} {
		from := table("other INT, v " + c.from)
		data := encode(t, from, "", batchOf(t, from, []any{1, nil}, []any{2, c.value}, []any{3, nil}), 3)
		got := readLines(t, data, table("v "+c.to), 10)
		ok := got[1] == `{"v":`+c.want+"}" || c.want[0] == '!' && strings.HasPrefix(got[1], `!column "v": `) && strings.Contains(got[1], c.want[1:])
		if !ok || got[0] != `{"v":null}` || got[2] != got[0] {
			t.Errorf("%s %v as %s: got %q, want %s", c.from, c.value, c.to, got, c.want)
		}
	}
}

func TestRejectKeepsItsRow(t *testing.T) {
	tab := table("id INT, s STRING")
	// The two halves of é are valid only together.
	data := encode(t, tab, "", batchOf(t, tab, []any{1, "a"}, []any{2, "\xc3"}, []any{3, "\xa9"}, []any{4, "b"}), 4)
	_, parts, err := readParts(data, nil, 10)
	if err != nil || len(parts) != 1 || len(parts[0].Rejects) != 2 {
		t.Fatalf("got %+v, %v", parts, err)
	}
	p, r := parts[0], parts[0].Rejects[0]
	if r.Row != 1 || r.Position != 2 || r.Record != `{"id":2,"s":"ww=="}` || p.Unit != "row" || !slices.Equal(p.Batch.Positions, []int64{1, 4}) {
		t.Errorf("got %+v with rows at %v", p, p.Batch.Positions)
	}
}

func TestSchemaMismatch(t *testing.T) {
	tab := table("name STRING, st STRUCT<a INT>")
	data := encode(t, tab, "", randomBatch(tab, 0), 1)
	for schema, want := range map[string]string{"names STRING": `did you mean "name"`, "st INT": "cannot be read as INT", "st STRUCT<b INT>": `no field "b"`} {
		if _, _, err := readParts(data, table(schema), 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", schema, err, want)
		}
	}
}

func TestReadStops(t *testing.T) {
	tab := table("a INT")
	data := encode(t, tab, "", randomBatch(tab, 5), 5)
	f := must(Open(bytes.NewReader(data), int64(len(data))))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := f.Read(ctx, tab, 1, func(func() (changelog.Part, error)) error { return io.ErrClosedPipe }); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want emit's error", err)
	}
	if err := f.Read(ctx, tab, 1, func(func() (changelog.Part, error)) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestWriterErrors(t *testing.T) {
	tab := table("id INT NOT NULL")
	if _, err := NewWriter(io.Discard, tab, "zsdt"); err == nil || !strings.Contains(err.Error(), `"zstd"`) {
		t.Errorf("an unknown codec gave %v", err)
	}
	w := must(NewWriter(io.Discard, tab, ""))
	if err := errors.Join(w.Write(batchOf(t, tab, []any{nil})), w.Close()); !errors.Is(err, errNull) {
		t.Errorf("a NULL gave %v", err)
	}
	r, closed := io.Pipe()
	w = must(NewWriter(closed, tab, ""))
	if err := errors.Join(r.Close(), w.Write(batchOf(t, tab, []any{1})), w.Close()); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed write gave %v", err)
	}
}

// Damage inside a value cannot be seen, but whatever is read must be whole and well formed.
func TestDamagedFiles(t *testing.T) {
	tab := table(everyType)
	data := encode(t, tab, "none", randomBatch(tab, 40), 40)
	for n := 0; n < len(data); n += 97 {
		if _, _, err := readParts(data[:n], nil, 16); err == nil {
			t.Fatalf("the first %d bytes read without error", n)
		}
	}
	r, failures := rand.New(rand.NewPCG(3, 4)), 0
	for range 1500 {
		damaged := slices.Clone(data)
		at := r.IntN(len(data) - 5)
		copy(damaged[at:], [][]byte{{byte(r.Uint32())}, {0xfe, 0xff, 0xff, 0xff, 0x07}}[r.IntN(2)])
		if got, parts, err := readParts(damaged, nil, 16); err != nil {
			failures++
		} else if n := len(lines(got, parts...)); n != 40 {
			t.Fatalf("damage at byte %d gave %d rows and no error", at, n)
		}
	}
	if failures == 0 {
		t.Error("no damage was noticed")
	}
}

func TestHadoopLZ4(t *testing.T) {
	raw, codec := must(compress.GetCodec(compress.Codecs.Lz4Raw)), must(compress.GetCodec(compress.Codecs.Lz4))
	plain := bytes.Repeat([]byte("parquet "), 50)
	block := raw.Encode(make([]byte, 1000), plain)
	frame := append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(plain))), uint32(len(block))), block...)
	for blocks, src := range map[int][]byte{1: block, 2: bytes.Repeat(frame, 2)} {
		if got, err := compress.Decode(codec, make([]byte, blocks*len(plain)), src); err != nil || !bytes.Equal(got, bytes.Repeat(plain, blocks)) {
			t.Errorf("%d blocks: got %q, %v", blocks, got, err)
		}
	}
}
