package text

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

func vector(t *testing.T, name string) *abi.Vector {
	t.Helper()
	typ, err := catalog.Aliases(nil).ParseType(name)
	if err != nil {
		t.Fatal(err)
	}
	return abi.NewVector(typ, 0)
}

func TestParseThenAppend(t *testing.T) {
	// A want that starts with ! is part of an error.
	for _, c := range [][3]string{
		{"INT", " +5 ", "5"}, {"INT", "5.00", "5"}, {"INT", "1e3", "1000"}, {"INT", "5.5", "!fraction"},
		{"INT", "", "!not a valid INT"}, {"TINYINT", "128", "!declare BIGINT"}, {"TINYINT", "-128", "-128"},
		{"BIGINT", "9223372036854775808", "!DECIMAL(38,0)"}, {"BIGINT", "1e50", "!out of range"},
		{"DOUBLE", "3", "3.0"}, {"DOUBLE", "-0", "-0.0"}, {"DOUBLE", "1e300", "1e+300"}, {"FLOAT", "0.1", "0.1"},
		{"DOUBLE", "-Infinity", `"-Infinity"`}, {"DOUBLE", "NaN", `"NaN"`}, {"DOUBLE", "0x1p2", "!not a valid"},
		{"FLOAT", "1e39", "!out of range"}, {"DOUBLE", "1e-400", "!out of range"}, {"DOUBLE", "0.0e5", "0.0"},
		{"DECIMAL(5,2)", "1.5", "1.50"}, {"DECIMAL(5,2)", "1.500", "1.50"}, {"DECIMAL(5,2)", "1.505", "!greater scale"},
		{"DECIMAL(5,2)", "1000", "!greater precision"}, {"BOOLEAN", "TRUE", "true"}, {"BOOLEAN", "2", "!true or false"},
		{"BYTES", "aGk=", `"aGk="`}, {"BYTES", "a", "!base64"}, {"STRING", " a\x01", `" a\u0001"`}, {"STRING", "\xff", "!UTF-8"},
		{"DATE", "2024/2/29", `"2024-02-29"`}, {"DATE", "2023-02-29", "!not a valid"}, {"DATE", "20240229", `"2024-02-29"`},
		{"DATE", "1-Feb-2024", `"2024-02-01"`}, {"DATE", "August 1st, 2024", `"2024-08-01"`},
		{"DATE", "29.02.2024", `"2024-02-29"`}, {"DATE", "2/29/2024", `"2024-02-29"`}, {"DATE", "01/02/2024", "!day first"},
		{"DATE", "2024-02-29 00:00:00", `"2024-02-29"`}, {"DATE", "2024-02-29 00:00:01", "!declare TIMESTAMP"},
		{"TIME", "12:05 AM", `"00:05:00"`}, {"TIME", "10:00:00.120", `"10:00:00.12"`}, {"TIME", "24:00", "!not a valid"},
		{"TIMESTAMP", "1969-12-31 23:59:59.999999000", `"1969-12-31T23:59:59.999999"`}, {"TIMESTAMP", "10:00", "!not a valid"},
		{"TIMESTAMP", "2024-02-29T10:00:00.1234567", "!TIMESTAMP(9)"}, {"TIMESTAMP", "2024-02-29T10:00:00Z", "!TIMESTAMP_LTZ"},
		{"TIMESTAMP(9)", "1969-02-28T10:00:00.123456789", `"1969-02-28T10:00:00.123456789"`},
		{"TIMESTAMP(9)", "1500-01-01", "!out of range"}, {"TIMESTAMP(9)", "2024-01-01T00:00:00.1234567891", "!not a valid"},
		{"TIMESTAMP_LTZ", "2024-02-29 01:00:00+05:30", `"2024-02-28T19:30:00Z"`},
		{"TIMESTAMP_LTZ", "9999-12-31T23:00:00-02", "!out of range"},
	} {
		v := vector(t, c[0])
		err := Parse(v, c[1])
		if want, fails := strings.CutPrefix(c[2], "!"); fails {
			if err == nil || !strings.Contains(err.Error(), want) || v.Len != 0 || len(v.Data) != 0 {
				t.Errorf("%q: got error %v and %d values", c, err, v.Len)
			}
		} else if err != nil {
			t.Errorf("%q: %v", c, err)
		} else if got := string(AppendJSON(nil, v, 0)); got != want {
			t.Errorf("%q: got %s", c, got)
		}
	}
}

func TestCalendarAgreesWithTime(t *testing.T) {
	least, greatest := abi.IntRange(catalog.TypeOf(catalog.Date))
	for day := least; day <= greatest; day += 11 {
		want := time.Unix(day*secondsPerDay, 0).UTC().Format(time.DateOnly)
		m, err := ParseMoment(want)
		if got := string(appendDate(nil, day)); got != want || err != nil || m.Days != day {
			t.Fatalf("day %d is %s: wrote %s, read %d, %v", day, want, got, m.Days, err)
		}
	}
}

func TestQuotedReadsBack(t *testing.T) {
	for r := range rune(300) {
		want, got := "a"+string(r)+"b", ""
		if err := json.Unmarshal(AppendQuoted(nil, want), &got); err != nil || got != want {
			t.Errorf("%q came back as %q, %v", want, got, err)
		}
	}
}

func TestParseTree(t *testing.T) {
	v := vector(t, "STRUCT<a ARRAY<INT>, m MAP<INT,DATE>>")
	if err := ParseTree(v, []any{[]any{int64(1), "x"}, nil}); err == nil || !strings.Contains(err.Error(), `field "a": item 2`) {
		t.Errorf("got %v", err)
	}
	tree := abi.Map{{Key: "m", Value: abi.Map{{Key: "7", Value: "2024-01-02"}}}, {Key: "a", Value: []any{"2", nil}}}
	if err := ParseTree(v, tree); err != nil {
		t.Fatal(err)
	}
	if got := string(Append(nil, v, 0)); got != `{"a":[2,null],"m":{"7":"2024-01-02"}}` {
		t.Errorf("got %s", got)
	}
}

func TestQuickNumbersAgreeWithStrconv(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range int64(200_000) {
		n := int64(r.Uint64()) >> r.IntN(64)
		if i < 20_000 {
			n = i % 10_000 * (1 + i/10_000*10_000)
		}
		if got := string(appendInt(nil, n)); got != strconv.FormatInt(n, 10) {
			t.Fatalf("%d came out as %s", n, got)
		}
		f := float64(n%1e15) / math.Pow10(r.IntN(7))
		if got := string(AppendFloat(nil, f, 64)); strings.TrimSuffix(got, ".0") != strconv.FormatFloat(f, 'f', -1, 64) {
			t.Fatalf("%v came out as %s", f, got)
		}
	}
}
