package text

import (
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// FuzzParse reads a text as every scalar type. What is accepted must read back from its
// written form, and numbers and times must be those that the standard library finds.
func FuzzParse(f *testing.F) {
	for _, s := range []string{"-128", "1.25e3", "0.001", " yes ", "NaN", "aGk=", "2024-02-29", "29 Feb 2024 3:04 PM",
		"2024-02-29T10:00:00.123456+05:30", "0000-01-01T00:00:00Z", "23:59:59.999999999", "20240229", "9223372036854775808"} {
		f.Add(s)
	}
	table, err := catalog.Aliases(nil).ParseSchema("a BOOLEAN, b TINYINT, c BIGINT, d FLOAT, e DOUBLE, f DECIMAL(38,3), " +
		"g STRING, h BYTES, i DATE, j TIME, k TIMESTAMP, l TIMESTAMP_LTZ, m TIMESTAMP_LTZ(9)")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, c := range table.Columns {
			v := abi.NewVector(c.Type, 2)
			if err := Parse(v, s); err != nil {
				if _, e := strconv.ParseInt(s, 10, 64); v.Len > 0 || len(v.Data) > 0 || e == nil && c.Type.Kind == catalog.BigInt {
					t.Fatalf("%q as %s: %v, leaving %x", s, c.Type, err, v.Data)
				}
				continue
			}
			written := string(Append(nil, v, 0))
			if err := Parse(v, written); err != nil || !v.Same(0, v, 1) {
				t.Fatalf("%q as %s is written %q, which does not read back: %v", s, c.Type, written, err)
			}
			if kind := c.Type.Kind; (kind.IsInteger() || kind == catalog.Decimal) && strings.Trim(written, "-0.") != "" {
				want, ok := new(big.Rat).SetString(strings.TrimSpace(s))
				if got, _ := new(big.Rat).SetString(written); !ok || got.Cmp(want) != 0 {
					t.Fatalf("%q as %s is %s", s, c.Type, written)
				}
			}
			if want, err := time.Parse(time.RFC3339Nano, s); err == nil && c.Type.Kind == catalog.TimestampLTZ && !v.Time(0).Equal(want) {
				t.Fatalf("%q as %s is %s", s, c.Type, written)
			}
		}
		if seconds, ok := ParseSeconds(s); ok {
			if m, err := ParseMoment(s); err != nil || m.Days*86400+m.Nanos/1e9 != seconds {
				t.Fatalf("%q is %d the quick way, but %+v, %v the slow way", s, seconds, m, err)
			}
		}
	})
}
