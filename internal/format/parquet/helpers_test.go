package parquet

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/text"
)

const everyType = "id BIGINT NOT NULL, b BOOLEAN, i8 TINYINT, i16 SMALLINT NOT NULL, i32 INT, f FLOAT, d DOUBLE, " +
	"d9 DECIMAL(9,2), d18 DECIMAL(18,0), d38 DECIMAL(38,10), s STRING, `a.b` BYTES, day DATE, t TIME, ts TIMESTAMP, " +
	"ts9 TIMESTAMP(9), tz TIMESTAMP_LTZ, list ARRAY<STRING> NOT NULL, grid ARRAY<ARRAY<INT>>, m MAP<STRING,ARRAY<BOOLEAN>>, " +
	"st STRUCT<a INT, in STRUCT<x DECIMAL(20,1), l ARRAY<STRUCT<k DATE, m MAP<INT,DOUBLE>>>>>, none ARRAY<STRUCT<>>"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func table(schema string) *catalog.Table { return must(catalog.Aliases(nil).ParseSchema(schema)) }

func appendRandom(r *rand.Rand, v *abi.Vector, nullable bool) {
	switch k := v.Type.Kind; {
	case nullable && r.IntN(4) == 0:
		v.AppendNull()
	case k == catalog.Boolean:
		v.AppendBool(r.IntN(2) == 0)
	case isFloat(k):
		v.AppendFloat([]float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), r.NormFloat64(), r.Float64()}[r.IntN(6)])
	case k == catalog.Decimal:
		d := must(catalog.ParseDec(strings.Repeat(string(rune('1'+r.IntN(9))), 1+r.IntN(v.Type.Precision))))
		v.AppendDec([]catalog.Dec{d, d.Neg()}[r.IntN(2)])
	case k == catalog.String || k == catalog.Bytes:
		v.AppendString(strings.Repeat([]string{"a", "é", "😀"}[r.IntN(3)], r.IntN(5)))
	case k.IsNested():
		items := r.IntN(4)
		if k == catalog.Struct {
			items = 1
		}
		for range items {
			for i, c := range v.Children {
				appendRandom(r, c, k != catalog.Map || i > 0)
			}
		}
		v.End()
	default:
		least, greatest := abi.IntRange(v.Type)
		v.AppendInt([]int64{least, greatest, r.Int64N(greatest)}[r.IntN(3)])
	}
}

func randomBatch(t *catalog.Table, rows int) *changelog.Batch {
	r, b := rand.New(rand.NewPCG(1, 2)), changelog.NewBatch(t, rows)
	for range rows {
		for i, c := range t.Columns {
			appendRandom(r, b.Columns[i], !c.NotNull)
		}
		b.EndRow(abi.Insert)
	}
	return b
}

func batchOf(t testing.TB, tab *catalog.Table, rows ...[]any) *changelog.Batch {
	t.Helper()
	b := changelog.NewBatch(tab, 0)
	for _, row := range rows {
		if err := b.AppendRow(abi.Insert, row...); err != nil {
			t.Fatal(err)
		}
	}
	return b
}

func encode(t testing.TB, tab *catalog.Table, codec string, b *changelog.Batch, batchRows int) []byte {
	t.Helper()
	var out bytes.Buffer
	w := must(NewWriter(&out, tab, codec))
	for i := 0; i < b.Len; i += batchRows {
		if err := w.Write(b.Slice(i, min(i+batchRows, b.Len))); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// readParts reads a file as want, or as its own table if that is nil. Every
// decode runs after Read has returned, so none may rely on the reader's buffers.
func readParts(data []byte, want *catalog.Table, batchRows int) (*catalog.Table, []changelog.Part, error) {
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	if err == nil && want == nil {
		want, err = f.Table()
	}
	if err != nil {
		return nil, nil, err
	}
	var decodes []func() (changelog.Part, error)
	err = f.Read(context.Background(), want, batchRows, func(decode func() (changelog.Part, error)) error {
		decodes = append(decodes, decode)
		return nil
	})
	parts := make([]changelog.Part, len(decodes))
	for i := 0; i < len(parts) && err == nil; i++ {
		parts[i], err = decodes[i]()
	}
	return want, parts, err
}

// lines gives each row as JSON, and each reject as "!" and its error, in file order.
func lines(tab *catalog.Table, parts ...changelog.Part) []string {
	var out []string
	for _, p := range parts {
		for row := 0; row <= p.Batch.Len; row++ {
			for _, r := range p.Rejects {
				if r.Row == row {
					out = append(out, "!"+r.Err.Error())
				}
			}
			if row < p.Batch.Len {
				out = append(out, string(text.AppendRowJSON(nil, tab, p.Batch.Columns, row)))
			}
		}
	}
	return out
}

func readLines(t *testing.T, data []byte, want *catalog.Table, batchRows int) []string {
	t.Helper()
	tab, parts, err := readParts(data, want, batchRows)
	if err != nil {
		t.Fatal(err)
	}
	return lines(tab, parts...)
}

func sameLines(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("row %d:\n got %.2000s\nwant %.2000s", i+1, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}
