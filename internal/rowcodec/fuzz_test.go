package rowcodec

import (
	"bytes"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

// FuzzDecode checks the encoding of stored rows: what is read is written and read the same again, and
// a damaged row leaves its batch as it was.
func FuzzDecode(f *testing.F) {
	table, err := catalog.Aliases(nil).ParseSchema("b BOOLEAN, i SMALLINT, f FLOAT, d DECIMAL(9,2), s STRING, " +
		"t TIMESTAMP, a ARRAY<ARRAY<INT>>, m MAP<STRING,BYTES>, r STRUCT<x DOUBLE, y ARRAY<BOOLEAN>>")
	if err != nil {
		f.Fatal(err)
	}
	sample := changelog.NewBatch(table, 1)
	err = sample.AppendRow(abi.Insert, true, -2, 0.5, 7, "é", nil, []any{[]any{1, nil}, nil},
		[]abi.Pair{{Key: "k", Value: []byte{0}}}, []any{1.5, []any{false}})
	if err != nil {
		f.Fatal(err)
	}
	row := Encode(nil, sample, 0)
	f.Add(row)
	f.Add(row[:len(row)-1])
	f.Add(make([]byte, len(table.Columns)))
	f.Fuzz(func(t *testing.T, data []byte) {
		b := changelog.NewBatch(table, 0)
		want := row
		if _, err := Decode(b, abi.Insert, data); err == nil {
			want = Encode(nil, b, 0)
		} else if b.Len != 0 {
			t.Fatal("a damaged row was kept")
		}
		rest, err := Decode(b, abi.Insert, want)
		if err != nil || len(rest) > 0 || !bytes.Equal(Encode(nil, b, b.Len-1), want) {
			t.Fatalf("%x does not read back: %x is left, %v", want, rest, err)
		}
		for i, c := range b.Columns {
			if c.Len != b.Len || !c.Same(0, c, b.Len-1) {
				t.Fatalf("column %s differs between %v and %v", table.Columns[i].Name, b.Row(0), b.Row(b.Len-1))
			}
		}
	})
}
