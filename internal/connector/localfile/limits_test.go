package localfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/catalog"
)

// A value beyond the sample that its column would change costs its row, from a file as from a pipe.
func TestLateValuesAreNeverChanged(t *testing.T) {
	const usual = "1,1.50,0.5,2024-01-02,true,x\n"
	late := []string{"007", "+1", "1.0", "12345678901234567890", `"1,234"`, `""`, "\n",
		"1.505", `"1,50"`, "01.50", "\n", "0.12345678901234567890", "9007199254740993", "1.10", "\n",
		"13/01/2024", "2024-01-02 10:00:00", "\n", "1", "yes", "\n", "caf\xe9"}
	content, column, bad := "a,b,c,d,e,f\n"+strings.Repeat(usual, 2*sampleRecords), 0, 0
	for _, value := range late {
		if value == "\n" {
			column++
			continue
		}
		fields := strings.Split(strings.TrimSpace(usual), ",")
		fields[column] = value
		content, bad = content+strings.Join(fields, ",")+"\n", bad+1
	}
	j := newJob(t)
	j.put("a.csv", content)
	for _, path := range []string{"a.csv", "'-'"} {
		j.stdin = strings.NewReader(content)
		out := j.must("infer_bytes: '1', path: "+path, "path: '-'")
		if rows := strings.Count(out, "\n"); rows != 2*sampleRecords || len(j.notes) != 1+bad {
			t.Errorf("%s: %d rows end in %s; notes: %q", path, rows, out[len(out)-200:], j.notes)
		}
	}
}

func TestKeysBeyondTheLimit(t *testing.T) {
	var flat, nested strings.Builder
	for i := range catalog.MaxColumns + 1 {
		fmt.Fprintf(&flat, `{"k%d":1}`+"\n", i)
		fmt.Fprintf(&nested, `{"m":{"k%d":%d}}`+"\n", i, i)
	}
	j := newJob(t)
	j.put("flat.json", flat.String())
	j.put("nested.json", nested.String()+`{"m":{"last":0.5}}`)
	if err := j.run("path: flat.json", "path: '-'"); err == nil || !strings.Contains(err.Error(), "limit of 65536 columns") {
		t.Errorf("got %v", err)
	}
	if j.must("path: nested.json", "path: '-'"); !slices.Equal(j.notes, []string{"append: m MAP<STRING,DOUBLE>"}) {
		t.Errorf("got %.300q", j.notes)
	}
}

// The sample's blocks are cut again once the table's width is known.
func TestWideRowsFromAPipe(t *testing.T) {
	var first, want strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&first, `"k%d":1,`, i)
	}
	content := "{" + first.String() + `"id":0}` + "\n"
	want.WriteString("id\n0\n")
	for i := 1; i < 1000; i++ {
		content += fmt.Sprintf(`{"id":%d}`+"\n", i)
		fmt.Fprintln(&want, i)
	}
	j := newJob(t)
	j.stdin = strings.NewReader(content)
	if got := j.must("path: '-'", "path: '-', file_format_type: csv, sink_columns: [id]"); got != want.String() {
		t.Errorf("got %.200q", got)
	}
}

func TestCompressedParquetStaysSmall(t *testing.T) {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	if _, err := z.Write(append([]byte("PAR1\x15"), make([]byte, 8<<20)...)); errors.Join(err, z.Close()) != nil {
		t.Fatal(err)
	}
	j := newJob(t)
	j.stdin = &packed
	if err := j.run("path: '-'", "path: '-'"); err == nil || !strings.Contains(err.Error(), "unpack it first") {
		t.Errorf("got %v", err)
	}
}

func TestRedirectionToTheInput(t *testing.T) {
	j := newJob(t)
	j.put("in/a.csv", "a\n1\n")
	handle, err := os.Open(filepath.Join(j.dir, "in", "a.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer handle.Close()
	j.stdin = handle
	for _, path := range []string{"in", "'in/*.csv'", "'-'"} {
		setup, _ := j.setup(Source.Options, "path: "+path)
		setup.Stdout = handle
		if _, err := Source.Open(t.Context(), setup); err == nil || !strings.Contains(err.Error(), "standard output goes to") {
			t.Errorf("%s: got %v", path, err)
		}
	}
	piped, err := j.open("path: '-'")
	if err != nil {
		t.Fatal(err)
	}
	defer piped.Close()
	if got := piped.(*source).Files(); !slices.Equal(got, []string{handle.Name()}) {
		t.Errorf("the job is told that it reads %q", got)
	}
}

// Whatever three values a column holds, the type inferred from them rejects none.
func TestInferredTypesHoldTheirSample(t *testing.T) {
	values := []string{"1", "-0", "0.5", "1.50", "2.25", "1.500", "1e-05", "1.5E+300", "9007199254740993", "12345678901234567890",
		"0.12345678901234567890", "1" + strings.Repeat("0", 40) + ".00", "NaN", "true", `""`, `"1"`, `"NaN"`, `"2024-02-29"`, `"10:00:00"`,
		`"10:00:00.123456789"`, `"2024-02-29T10:00:00"`, `"2024-02-29T10:00:00.123456789"`, `"1500-01-01T00:00:00"`, `"2024-02-29T10:00:00Z"`}
	var names []string
	var fields, members [3][]string
	for a := range values {
		for b := range a + 1 {
			for c := range b + 1 {
				name := fmt.Sprintf("c%d.%d.%d", a, b, c)
				names = append(names, name)
				for row, i := range []int{a, b, c} {
					fields[row], members[row] = append(fields[row], values[i]), append(members[row], `"`+name+`":`+values[i])
				}
			}
		}
	}
	csv, json := strings.Join(names, ",")+"\n", ""
	for row := range fields {
		csv, json = csv+strings.Join(fields[row], ",")+"\n", json+"{"+strings.Join(members[row], ",")+"}\n"
	}
	j := newJob(t)
	for name, content := range map[string]string{"a.csv": csv, "a.json": json} {
		j.put(name, content)
		if out := j.must("path: "+name, "path: '-'"); strings.Count(out, "\n") != len(fields) {
			t.Errorf("%s: %.300s", name, j.notes[len(j.notes)-1])
		}
	}
}
