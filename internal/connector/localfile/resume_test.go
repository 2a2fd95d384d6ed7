package localfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/pipeline"
)

// stop is a position, and how many rows had been read by then.
type stop struct {
	position []byte
	rows     int
}

// resume reads from a position, and returns the values of the first column and every position after it.
func (j *job) resume(read string, from []byte) (ids []int64, stops []stop) {
	j.t.Helper()
	j.notes = nil
	source, err := j.open(read)
	if err != nil {
		j.t.Fatal(err)
	}
	defer source.Close()
	if _, err = source.(pipeline.Resumable).Resume(j.t.Context(), from, from); err != nil {
		j.t.Fatal(err)
	}
	err = source.Read(j.t.Context(), func(c pipeline.Chunk) error {
		parts, err := c.Decode()
		for _, p := range parts {
			for i := range p.Batch.Len {
				ids = append(ids, p.Batch.Columns[0].Int(i))
			}
		}
		stops = append(stops, stop{c.Position(), len(ids)})
		return err
	})
	if err != nil {
		j.t.Fatal(err)
	}
	return ids, stops
}

func (j *job) get(name string) string {
	j.t.Helper()
	content, err := os.ReadFile(filepath.Join(j.dir, name))
	if err != nil {
		j.t.Fatal(err)
	}
	return string(content)
}

func (j *job) noted(text string) bool { return strings.Contains(strings.Join(j.notes, "\n"), text) }

func numbered(pattern string, from, to int) string {
	var b strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&b, pattern, i)
	}
	return b.String()
}

func TestResumesFromEveryPosition(t *testing.T) {
	j := newJob(t)
	j.put("a.csv", "\ufeffid,note\r\n"+numbered("%d,\"two\nlines\"\r\n", 0, 2500))
	j.put("array.json", "[\n"+numbered("{\n\"id\": %d},\n", 0, 2499)+`{"id": 2499}]`)
	j.put("parts/1.csv", "id\n"+numbered("%d\n", 0, 1200))
	j.put("parts/2.csv", "id\n"+numbered("%d\n", 1200, 2500))
	for _, write := range []string{"a.jsonl.gz", "a.parquet", "wide.csv, encoding: UTF-16", "a.canal, file_format_type: canal_json"} {
		j.must("path: a.csv", "path: "+write)
	}
	for _, read := range []string{"a.csv", "array.json", "parts", "a.jsonl.gz", "a.parquet", "wide.csv", "a.canal, file_format_type: canal_json"} {
		all, stops := j.resume("path: "+read, nil)
		if len(all) != 2500 || len(stops) < 5 {
			t.Fatalf("%s: %d rows, %d positions", read, len(all), len(stops))
		}
		for i, s := range stops {
			j.batchRows = 1500 // so that blocks end elsewhere
			if rest, _ := j.resume("path: "+read, s.position); !slices.Equal(rest, all[s.rows:]) {
				t.Errorf("%s: from %s came %d rows, want %d", read, s.position, len(rest), len(all)-s.rows)
			}
			if j.batchRows = 0; i == len(stops)-1 && !j.noted("was loaded before") {
				t.Errorf("%s: no warning: %q", read, j.notes)
			}
		}
	}
}

func TestResumesAChangedFile(t *testing.T) {
	const read = "path: a.csv, schema: 'id INT'"
	head := "id\n" + numbered("%d\n", 0, 1024)
	for _, c := range []struct {
		name, was, is string
		stop          int // from the last
		rows          int
		warning       string
	}{
		{"grown", "id\n1\n", "id\n1\n2\n", 0, 1, ""},
		{"grown after a line with no end", "id\n1", "id\n1\n2", 0, 1, ""},
		{"replaced", "id\n1\n2\n", "id\n3\n4\n", 0, 2, "has changed"},
		{"mended beyond the position", head + "bad\n", head + "7\n", 2, 1, ""},
	} {
		j := newJob(t)
		j.put("a.csv", c.was)
		_, stops := j.resume(read, nil)
		j.put("a.csv", c.is)
		ids, _ := j.resume(read, stops[len(stops)-1-c.stop].position)
		if len(ids) != c.rows || !j.noted(c.warning) || c.warning == "" && j.notes != nil {
			t.Errorf("%s: %d rows, want %d; %q", c.name, len(ids), c.rows, j.notes)
		}
	}
}

func TestPositionKeepsEarlierFiles(t *testing.T) {
	j := newJob(t)
	var position []byte
	for i, name := range []string{"a.csv", "gone.csv", "b.csv"} {
		j.put(name, numbered("id\n%d\n", i, i+1))
		_, stops := j.resume("path: "+name, position)
		position = stops[len(stops)-1].position
		_ = os.Remove(filepath.Join(j.dir, "gone.csv"))
	}
	if at, _, _ := strings.Cut(string(position), "\n"); !strings.Contains(at, "a.csv") || !strings.Contains(at, "b.csv") || strings.Contains(at, "gone.csv") {
		t.Error(at)
	}
}
