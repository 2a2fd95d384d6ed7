package database

import (
	"bytes"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

func TestWhatATypeCannotHoldStaysOpaque(t *testing.T) {
	// The first of each is what stands in an opaque value's place.
	for declared, values := range map[string][]string{
		"DATE":         {"1970-01-01", "infinity", "-infinity", "10000-01-02", "12012-11-10", "5874897-12-31", "0044-03-15 BC"},
		"TIME":         {"00:00:00", "24:00:00"},
		"TIMESTAMP":    {"1970-01-01 00:00:00", "infinity", "10000-01-01 00:00:00", "294276-12-31 23:59:59.999999", "0002-01-01 00:00:00 BC"},
		"TIMESTAMPTZ":  {"1970-01-01 00:00:00+00", "-infinity", "20240-01-01 00:00:00+00", "4713-01-01 00:00:00+00 BC"},
		"DECIMAL(8,2)": {"0.00", "NaN"},
		"ARRAY<INT>":   {"{}", "{{1,2},{3,4}}", "[0:1]={1,2}", "[1:1][-2:-1]={{NULL,2}}"},
		"ARRAY<DATE>":  {"{}", "{2024-01-01,infinity}", `{"0044-03-15 BC"}`},
	} {
		table, err := catalog.Aliases(nil).ParseSchema("v " + declared)
		if err != nil {
			t.Fatal(err)
		}
		b := changelog.NewBatch(table, 0)
		for _, value := range values {
			if err := KeepPostgres(b.Columns[0], []byte(value)); err != nil {
				t.Fatalf("%s %s: %v", declared, value, err)
			}
			b.EndRow(abi.Insert)
		}
		stored := changelog.NewBatch(table, 0)
		for i := range b.Len {
			if _, err := rowcodec.Decode(stored, abi.Insert, rowcodec.Encode(nil, b.Slice(i, b.Len), 0)); err != nil {
				t.Fatal(err)
			}
		}
		v := stored.Columns[0]
		for i, value := range values {
			if got, opaque := v.OpaqueAt(i); opaque != (i > 0) || opaque && got != value {
				t.Errorf("%s %s became %v", declared, value, v.Value(i))
			}
			for j := range values {
				sameKey := bytes.Equal(rowcodec.AppendSortedKey(nil, stored, []int{0}, i), rowcodec.AppendSortedKey(nil, b, []int{0}, j))
				if sameKey != (i == j) || v.Same(i, b.Columns[0], j) != (i == j) {
					t.Errorf("%s: %s and %s compare wrongly", declared, value, values[j])
				}
			}
		}
		if v.Truncate(1); len(v.Opaque) > 0 {
			t.Errorf("%s: a truncated vector still has %v", declared, v.Opaque)
		}
	}
}
