package csv

import (
	stdcsv "encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/text"
)

// records frames and splits text that arrives step bytes at a time.
func records(text string, step int) (rows [][]string, log string) {
	r := &Reader{dialect: dialect{delimiter: ",", newline: '\n', quoting: true}, width: 2, options: ReadOptions{SkipEmpty: new(false)}}
	var b strings.Builder
	for at, have := 0, min(step, len(text)); at < len(text); {
		f, _ := r.Frame([]byte(text[at:have]), have == len(text))
		if f.Advance == 0 {
			have = min(have+step, len(text))
			continue
		}
		if f.Size >= 0 {
			fields, _, err := r.split(nil, text[at:at+f.Size], true)
			var row []string
			for _, f := range fields {
				row = append(row, f.value())
			}
			if rows = append(rows, row); err != nil {
				rows[len(rows)-1] = nil
			}
		}
		fmt.Fprintln(&b, at, f)
		at += f.Advance
	}
	return rows, b.String()
}

// decoded returns each line as a row of mixed types, or its fault.
func decoded(t *testing.T, lines string, quick bool) (out string) {
	table, err := catalog.Aliases(nil).ParseSchema("a STRING, n INT, d DOUBLE, b BOOLEAN, z STRING")
	if err != nil {
		t.Fatal(err)
	}
	d := decoder{Reader: &Reader{dialect: dialect{delimiter: ",", newline: '\n', quoting: true}, width: 5},
		table: table, sources: []int{0, 1, 2, 3, 4}, nested: make([]*json.Plan, 5), record: make([]field, 5),
		careful: make([]bool, 5)}
	d.readings = func() []reading { return d.Reader.readings(table, d.sources) }
	if quick {
		d.quick = d.inPlace(d.sources)
	}
	for line := range strings.SplitSeq(lines, "\n") {
		b := changelog.NewBatch(table, 1)
		b.Columns[0].Data = make([]byte, 0, 16)
		if err := d.row(b, []byte(line)); err != nil {
			out += err.Error()
		} else {
			out += string(text.AppendRowJSON(nil, table, b.Columns, 0))
		}
	}
	return out
}

// Records do not depend on how the text arrives or which way decodes them, and are those of encoding/csv where that reads it.
func FuzzRecords(f *testing.F) {
	for _, seed := range []string{"abc,12,0.5,true,xyzxyzxyz\n,,1 ,no,\"z\"\nabcdefghijk,-1x,,,", "a,b\n1,\"x\"\"\ny\"\r\n", "\"a\",\"\"\n\n,\n12345678,\"abcdefgh\",x,y", "a,\"b\nc,d\"e\n\"f", "\"a\" ,b\"\r\r\n"} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		if len(text) > 4096 {
			t.Skip()
		}
		got, whole := records(text, len(text))
		if _, pieces := records(text, int(step)+1); pieces != whole {
			t.Fatalf("whole:\n%sin pieces:\n%s", whole, pieces)
		}
		if quick, slow := decoded(t, text, true), decoded(t, text, false); quick != slow {
			t.Fatalf("the quick way gives\n%s\nand the slow way\n%s", quick, slow)
		}
		std := stdcsv.NewReader(strings.NewReader(text))
		std.FieldsPerRecord = -1
		want, err := std.ReadAll()
		// It differs in what it takes for a blank line, and in the CRs that it keeps.
		if err != nil || strings.Contains(strings.ReplaceAll(text, "\r\n", ""), "\r") || strings.HasSuffix(text, "\x1a") {
			return
		}
		blank := func(row []string) bool { return len(row) == 1 && strings.Trim(row[0], " ") == "" }
		same := func(ours, theirs string) bool { return strings.ReplaceAll(ours, "\r\n", "\n") == theirs }
		got, want = slices.DeleteFunc(got, blank), slices.DeleteFunc(want, blank)
		if !slices.EqualFunc(got, want, func(a, b []string) bool { return slices.EqualFunc(a, b, same) }) {
			t.Fatalf("got %q, but encoding/csv reads %q", got, want)
		}
	})
}

func TestSplitStopsAtTheLimit(t *testing.T) {
	d := dialect{delimiter: ",", newline: '\n', quoting: true}
	for _, field := range []string{",", `"",`} {
		fields, _, err := d.split(nil, strings.Repeat(field, 4*catalog.MaxColumns), true)
		if err == nil || len(fields) > catalog.MaxColumns+8 {
			t.Errorf("%s: kept %d fields, with the error %v", field, len(fields), err)
		}
		if fields, _, err = d.split(nil, strings.Repeat(field, catalog.MaxColumns-1), true); err != nil || len(fields) != catalog.MaxColumns {
			t.Errorf("%s: at the limit, got %d fields and %v", field, len(fields), err)
		}
	}
}
