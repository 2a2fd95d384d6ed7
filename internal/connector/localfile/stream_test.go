package localfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/pipeline"
)

const randomSchema = "schema: 'i BIGINT, s STRING, f DOUBLE, b BOOLEAN, a ARRAY<STRING>'"

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomRows returns JSON Lines of randomSchema, as encoding/json writes them.
func randomRows(r *rand.Rand, n int) string {
	text := func() (s string) {
		for range r.IntN(12) {
			s += pick(r, "a", "é", "😀", `"`, ",", ";", "\t", "\n", "\r", " ", `\`, "\x00", "7", "\u2028")
		}
		return s
	}
	var b strings.Builder
	for range n {
		row := map[string]any{"i": int64(r.Uint64()) >> r.IntN(64), "s": text(), "b": r.IntN(2) == 0, "a": []any{text(), nil},
			"f": pick(r, r.NormFloat64()*math.Pow(10, float64(r.IntN(60)-30)), float64(r.IntN(1e6))/1000)}
		for key := range len(row) {
			if r.IntN(8) == 0 {
				row["isbaf"[key:key+1]] = nil
			}
		}
		line, _ := json.Marshal(row)
		b.Write(append(line, '\n'))
	}
	return b.String()
}

// normal respells JSON Lines of randomSchema with encoding/json.
func normal(t *testing.T, lines string) string {
	var b strings.Builder
	for line := range strings.Lines(lines) {
		var row struct {
			I *int64
			S *string
			F *float64
			B *bool
			A []*string
		}
		if err := errors.Join(json.Unmarshal([]byte(line), &row), json.NewEncoder(&b).Encode(row)); err != nil {
			t.Fatal(err)
		}
	}
	return b.String()
}

func TestEveryFormatRoundTrips(t *testing.T) {
	j := newJob(t)
	rows := randomRows(rand.New(rand.NewPCG(1, 2)), 5000)
	j.put("in.jsonl", rows)
	want := normal(t, rows)
	if normal(t, j.must("path: in.jsonl", "path: '-'")) != want {
		t.Errorf("inference changed the rows: %v", j.notes)
	}
	for _, c := range [][2]string{{"a.csv"}, {"a.tsv.gz"}, {"a.json.zst"}, {"a.parquet"}, {"b.csv", "encoding: UTF-16"},
		{"c.csv", "field_delimiter: '||', null_format: a"}} {
		j.must("path: in.jsonl, "+randomSchema, "path: "+c[0]+", "+c[1])
		if normal(t, j.must("path: "+c[0]+", "+randomSchema+", "+c[1], "path: '-'")) != want {
			t.Errorf("%s changed the rows: %v", c, j.notes)
		}
	}
}

// Damage must cost the same records, on the same lines, however the input is cut up.
func TestChunkingDoesNotMatter(t *testing.T) {
	for seed := range uint64(12) {
		r, j := rand.New(rand.NewPCG(seed, 0)), newJob(t)
		j.stdin = strings.NewReader(randomRows(r, 3000))
		kind := "file_format_type: " + []string{"csv", "json"}[seed%2]
		data := []byte(j.must("path: '-', "+randomSchema, "path: '-', "+kind))
		for range 200 {
			data[100+r.IntN(len(data)-100)] = pick[byte](r, '"', '\n', ',', 0xff, '{', '\\')
		}
		j.put("in", string(data))
		result := func(path string) string {
			out := j.must("path: "+path+", "+randomSchema+", "+kind, "path: '-'")
			return out + strings.Join(slices.DeleteFunc(j.notes, func(s string) bool { return strings.HasPrefix(s, "warning") }), "\n")
		}
		want := result("in")
		if len(j.notes) < 50 || strings.Count(want, "\n{") < 2500 {
			t.Fatalf("seed %d: %d rejects and %d rows", seed, len(j.notes), strings.Count(want, "\n{"))
		}
		j.batchRows, j.stdin = 1777, iotest.HalfReader(strings.NewReader(string(data)))
		if result("'-'") != want {
			t.Errorf("seed %d: the result changed", seed)
		}
	}
}

func TestLinesCountAcrossBlocks(t *testing.T) {
	j := newJob(t)
	j.put("a.csv", "n,s\n"+strings.Repeat("1,\""+strings.Repeat("x", 3000)+"\n\"\n", 1000)+"oops\n")
	if j.must("path: a.csv", "path: '-'"); len(j.notes) != 2 || !strings.HasPrefix(j.notes[1], "line 2002: ") {
		t.Errorf("got %q", j.notes)
	}
}

func TestRowsAfterTheSampleAreNeverChanged(t *testing.T) {
	for _, c := range [][3]string{
		{"", `{"a":1}`, `{"a":1,"b":2}`}, {"", `{"a":1}`, `{"a":"1"}`}, {"", `{"a":1}`, `{"a":1.5}`}, {"", `{"a":null}`, `{"a":1}`},
		{"", `{"a":0.5}`, `{"a":9007199254740993}`}, {"", `{"a":{"b":1}}`, `{"a":{"c":1}}`}, {"", `{"a":[]}`, `{"a":[1]}`},
		{"", `{"a":"2024-02-29"}`, `{"a":"2024/02/29"}`}, {"", `{"a":true}`, `{"a":1}`},
		{"a\n", "1", "007"}, {"a\n", "1", "+1"}, {"a\n", "1", `""`}, {"a\n", "1.1", "1.10"}, {"a\n", "true", "1"},
		{"a\n", "2024-02-29T10:00:00Z", "2024-02-29T10:00:00+01:00"},
	} {
		j, content := newJob(t), c[0]+strings.Repeat(c[1]+"\n", sampleRecords)+c[2]+"\n"
		j.put("in", content)
		if j.must("path: in, infer_bytes: 1KiB", "path: '-'"); len(j.notes) != 2 || !strings.Contains(j.notes[1], "infer_bytes: all") {
			t.Errorf("%q: got %q", c, j.notes)
		}
		j.stdin = strings.NewReader(content)
		if out := j.must("path: '-', infer_bytes: all", "path: '-'"); strings.Count(out, "\n") != sampleRecords+1 {
			t.Errorf("%q: with all, got %q", c, j.notes)
		}
	}
}

func TestOpenPipeGivesItsRowsAndCanBeLeft(t *testing.T) {
	j := newJob(t)
	r, w := io.Pipe()
	defer w.Close()
	j.stdin = r
	go fmt.Fprint(w, "a\n1\n")
	source, err := j.open("path: '-'")
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []any
	err = source.Read(ctx, func(c pipeline.Chunk) error {
		parts, err := c.Decode()
		if got = append(got, parts[0].Batch.Row(0)...); len(got) == 1 {
			go fmt.Fprint(w, "2\n3")
		} else {
			cancel()
		}
		return err
	})
	if !errors.Is(err, context.Canceled) || fmt.Sprint(got) != "[1 2]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestParquetChangelogThroughAPipe(t *testing.T) {
	const rows = "_change_type,id\n+I,1\n-U,1\n+U,2\n"
	j := newJob(t)
	j.put("a.csv", rows)
	j.stdin = strings.NewReader(j.must("path: a.csv", "path: '-', file_format_type: parquet"))
	if got := j.must("path: '-'", "path: '-', file_format_type: csv"); got != rows {
		t.Errorf("got %q", got)
	}
}

func TestLimits(t *testing.T) {
	j := newJob(t)
	long := `{"a":"` + strings.Repeat("x", 5<<20) + "\"}\n"
	j.put("a.jsonl", long+`{"a":`+strings.Repeat("[", 1e6)+"\n")
	if got := j.must("path: a.jsonl", "path: '-'"); got != long || !strings.Contains(j.notes[1], "line 2") {
		t.Errorf("got %d bytes, and %q", len(got), j.notes)
	}
	j.put("b.csv", "a\n1\n"+strings.Repeat("x", format.MaxRecordBytes+10))
	if err := j.run("path: b.csv", "path: '-'"); err == nil || !strings.Contains(err.Error(), "line 3: the record is longer than") {
		t.Errorf("got %v", err)
	}
}

func TestCutArchiveIsAnError(t *testing.T) {
	for _, codec := range []string{"gzip", "zstd"} {
		j := newJob(t)
		j.put("a.jsonl", randomRows(rand.New(rand.NewPCG(3, 4)), 100))
		packed := j.must("path: a.jsonl", "path: '-', compress_codec: "+codec)
		j.put("b", packed[:len(packed)-3])
		if err := j.run("path: b", "path: '-'"); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("%s: got %v", codec, err)
		}
	}
}
