package millrace_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
)

type conformanceCase struct {
	Name                            string
	Fields, Transform, Rows, Expect json.RawMessage
	PrimaryKey                      []string `json:"primary_key"`
	ExpectError                     []string `json:"expect_error"`
}

func (c conformanceCase) job(t *testing.T) *pipeline.Job {
	key := ""
	if c.PrimaryKey != nil {
		key = fmt.Sprintf(`, "primaryKey": %q`, strings.Join(c.PrimaryKey, ","))
	}
	job, err := pipeline.ParseJob("case.json", fmt.Appendf(nil, `{
		"source": [{"FakeSource": {"schema": {"fields": %s%s}, "rows": %s}}],
		"transform": %s, "sink": ["Collect"]}`, c.Fields, key, c.Rows, c.Transform), nil)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestConformanceCases(t *testing.T) {
	data, err := os.ReadFile("testdata/transforms.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for _, engine := range runtime.Engines() {
		sink := &collector{}
		r := newRunner(t, millrace.Options{Engine: engine, Sinks: []pipeline.SinkPlugin{sink.plugin()}})
		for line := range strings.Lines(string(data)) {
			var c conformanceCase
			if err := json.Unmarshal([]byte(line), &c); err != nil {
				t.Fatal(err)
			}
			job := c.job(t)
			if !slices.Contains(executor.Builtins(), job.Transforms[0].Name) {
				continue
			}
			t.Run(engine+"/"+c.Name, func(t *testing.T) {
				_, err := r.Run(t.Context(), job)
				if (err != nil) != (c.ExpectError != nil) {
					t.Fatalf("error %v, want %v", err, c.ExpectError)
				}
				for _, word := range c.ExpectError {
					if !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(word)) {
						t.Errorf("%q lacks %q", err, word)
					}
				}
				if err == nil {
					checkExpected(t, sink, c.Expect)
				}
			})
		}
	}
}

func checkExpected(t *testing.T, sink *collector, raw []byte) {
	doc, err := config.ParseJSON(string(raw), nil)
	if err != nil {
		t.Fatal(err)
	}
	expect, table := doc.Root.(abi.Map), sink.streams[0].Table
	var fields abi.Map
	for _, c := range table.Columns {
		fields = append(fields, abi.Entry{Key: c.Name, Value: strings.ReplaceAll(c.Type.String(), ", ", ",")})
	}
	if !slices.Equal(fields, expect.Map("fields")) {
		t.Fatalf("columns %v, want %v", fields, expect.Map("fields"))
	}
	if expect.Get("primary_key") != nil && !slices.Equal(table.PrimaryKey.Columns, expect.List("primary_key")) {
		t.Errorf("key %v, want %v", table.PrimaryKey.Columns, expect.List("primary_key"))
	}
	want := changelog.NewBatch(table, 0)
	for _, item := range expect.Get("rows").([]any) {
		for i, value := range item.(abi.Map).Get("fields").([]any) {
			if err := text.ParseTree(want.Columns[i], value); err != nil {
				t.Fatal(err)
			}
		}
		kind, _ := abi.ParseRowKind(item.(abi.Map).String("kind"))
		want.EndRow(kind)
	}
	print := func(batches ...*changelog.Batch) (lines []byte) {
		for _, b := range batches {
			for i := range b.Len {
				lines = append(text.AppendRowJSON(append(lines, b.Kind(i).String()...), table, b.Columns, i), '\n')
			}
		}
		return lines
	}
	if got, want := print(sink.batches...), print(want); string(got) != string(want) {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
