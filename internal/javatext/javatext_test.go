package javatext

import (
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

func TestAppend(t *testing.T) {
	for _, c := range [][3]string{
		{"BOOLEAN", "true", "true"}, {"INT", "-42", "-42"}, {"DECIMAL(9,3)", "1.5", "1.500"}, {"STRING", "é", "é"},
		{"DOUBLE", "2", "2.0"}, {"DOUBLE", "-0", "-0.0"}, {"DOUBLE", "9999999", "9999999.0"}, {"DOUBLE", "1e7", "1.0E7"},
		{"DOUBLE", "0.001", "0.001"}, {"DOUBLE", "-0.00099", "-9.9E-4"}, {"DOUBLE", "1.25e100", "1.25E100"},
		{"DOUBLE", "5e-324", "4.9E-324"}, {"DOUBLE", "NaN", "NaN"}, {"DOUBLE", "-Infinity", "-Infinity"},
		{"FLOAT", "0.1", "0.1"}, {"FLOAT", "0.001", "0.001"}, {"FLOAT", "1e10", "1.0E10"}, {"FLOAT", "1e-45", "1.4E-45"},
		{"DATE", "2024-02-29", "2024-02-29"}, {"TIME", "10:15:00", "10:15"}, {"TIME", "00:00:30", "00:00:30"},
		{"TIME", "10:15:00.5", "10:15:00.500"}, {"TIME", "10:15:00.0001", "10:15:00.000100"}, {"TIME", "10:15:00.000000001", "10:15:00.000000001"},
		{"TIMESTAMP", "0099-01-02 00:00:00", "0099-01-02T00:00"}, {"TIMESTAMP", "1969-12-31 23:59:59.25", "1969-12-31T23:59:59.250"},
		{"TIMESTAMP_LTZ", "2024-02-29T10:00:00+02:00", "2024-02-29T08:00Z"},
	} {
		typ, err := catalog.Aliases(nil).ParseType(c[0])
		if err != nil {
			t.Fatal(err)
		}
		v := abi.NewVector(typ, 1)
		if err := text.Parse(v, c[1]); err != nil {
			t.Fatalf("%q: %v", c, err)
		}
		if got := string(Append([]byte("1.E "), v, 0)); got != "1.E "+c[2] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}
