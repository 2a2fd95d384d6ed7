package fuzz

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/project"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/internal/toolchain"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
)

const (
	people    = "id BIGINT, name STRING, n INT, tags ARRAY<STRING>"
	everyType = "id BIGINT, name STRING, doc STRING, b BOOLEAN, t TINYINT, s SMALLINT, n INT NOT NULL, f FLOAT, d DOUBLE, " +
		"price DECIMAL(12,2), wide DECIMAL(38,38), raw BYTES, day DATE, clock TIME, ts TIMESTAMP, fine TIMESTAMP(9), ltz TIMESTAMP_LTZ, " +
		"tags ARRAY<STRING>, m MAP<STRING,INT>, byday MAP<DATE,ARRAY<DOUBLE>>, r STRUCT<x INT, y STRUCT<z BYTES>>"
	orders = "id BIGINT, name STRING, email STRING, status STRING, qty BIGINT, price_cents BIGINT, country STRING, " +
		"city STRING, created_at TIMESTAMP, gift BOOLEAN, discount DOUBLE, note STRING"
)

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newRunner(t *testing.T, o runner.Options) *runner.Runner {
	if o.CallTimeout == 0 {
		o.CallTimeout = time.Minute
	}
	o.Home, o.CacheDir, o.Allow = t.TempDir(), testenv.Cache(), []string{abi.Random}
	r := must[*runner.Runner](t)(runner.New(o))
	t.Cleanup(func() { r.Close() })
	return r
}

func allEngines(t *testing.T) (runners []*runner.Runner) {
	for _, engine := range runtime.Engines() {
		runners = append(runners, newRunner(t, runner.Options{Engine: engine}))
	}
	return runners
}

func search(t *testing.T, spec string, o Options, runners ...*runner.Runner) *Report {
	t.Helper()
	o.Transform = must[pipeline.Plugin](t)(pipeline.ParseSpec(spec))
	return must[*Report](t)(must[*Fuzzer](t)(New(t.Context(), o, runners...)).Run(t.Context()))
}

// runCase saves a failure, and runs it as `millrace test` does, with the bug and without.
func runCase(t *testing.T, x *Failure, module string, o runner.Options) (withBug, without error) {
	dir := t.TempDir()
	must[string](t)(x.Save(filepath.Join(dir, "testdata")))
	c := must[[]*project.Case](t)(project.Cases(dir))[0]
	var output bytes.Buffer
	o.Stdout = &output
	r := newRunner(t, o).With(c.Configure)
	_, err := r.Run(t.Context(), c.Job(module))
	if withBug = err; x.HasExpected() {
		withBug = c.Check(output.String(), err)
	}
	output.Reset()
	job := c.Job(module)
	options := &job.Transforms[0].Options
	*options = options.With("options", options.Map("options").With("fixed", true))
	if _, without = r.Run(t.Context(), job); x.HasExpected() {
		without = c.Check(output.String(), without)
	}
	return withBug, without
}

func TestPlantedBugs(t *testing.T) {
	module := testenv.Guest(t, "internal/fuzz/testdata/buggy")
	row := func(id, name, n string) string {
		return `{"id":` + id + `,"name":` + name + `,"n":` + n + `,"tags":null}` + "\n"
	}
	named := func(name string) string { return row("0", name, "null") }
	for _, c := range []struct{ bug, cause, rows string }{
		{"nameless", "it traps", named("null")},
		{"empty", "it traps", named(`""`)},
		{"non-ascii", "it traps", named(`"é"`)},
		{"long", "it traps", named(`"` + strings.Repeat("a", 41) + `"`)},
		{"number", "it traps", row("0", "null", "1001")},
		{"magic", "it traps", row("0", "null", "86421357")},
		{"short-word", "it traps", named(`"vip"`)},
		{"word", "it traps", named(`"chargeback"`)},
		{"listed-word", "it traps", named(`"administrator"`)},
		{"loop", "it times out", named(`"@"`)},
		{"bad-source", "its output is invalid", named("null")},
		{"half-letter", "its output is invalid", named(`"é"`)},
		{"unset", "its output is invalid", named("null")},
		{"counter", "keeps state", named("null") + row("1", "null", "null")},
		{"previous", "keeps state", named(`"a"`) + row("1", "null", "null")},
		{"batches", "size of a batch", named("null") + row("1", "null", "null")},
		{"key", "its key (out) is not unique", named("null") + row("1", "null", "null")},
		{"mode", "changelog law", `{"_change_type":"+I",` + named(`"a"`)[1:]},
	} {
		t.Run(c.bug, func(t *testing.T) {
			var o runner.Options
			if c.bug == "loop" {
				o.CallTimeout = time.Second
			}
			r := newRunner(t, o)
			for seed := range uint64(2) {
				x := search(t, module+" {bug: "+c.bug+"}", Options{Schema: people, Key: []string{"id"}, Seed: seed, Rows: 20_000}, r).Failure
				if x == nil || !strings.Contains(x.Cause, c.cause) || x.Rows != c.rows {
					t.Fatalf("seed %d: got %+v, want %q for\n%s", seed, x, c.cause, c.rows)
				}
				if withBug, without := runCase(t, x, module, o); withBug == nil || without != nil {
					t.Fatalf("seed %d: the saved test gives %v with the bug, and %v without", seed, withBug, without)
				}
				if c.bug == "loop" {
					break
				}
			}
		})
	}

	runners, o := allEngines(t), Options{Schema: people, Rows: 500}
	if report := search(t, module+" {bug: random}", o, runners...); report.Failure != nil || report.Warnings == nil {
		t.Errorf("a guest that is granted randomness, whose keyless updates are refused: %+v", report)
	}
	report := search(t, module+" {bug: errors}", o, runners...)
	if report.Failure != nil || len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "100% of the rows failed") {
		t.Errorf("a guest that reports every row: %+v", report)
	}
}

// The second runner's zone stands in for an engine that computes something else.
func TestEnginesAreCompared(t *testing.T) {
	r := newRunner(t, runner.Options{})
	inZone := func(zone string) *runner.Runner { return r.With(func(c *executor.Config) { c.TimeZone = zone }) }
	x := search(t, "Sql {query: 'select cast(t as timestamp) as t'}", Options{Schema: "t TIMESTAMP_LTZ", Rows: 100}, inZone("UTC"), inZone("+01:00")).Failure
	if x == nil || !strings.Contains(x.Cause, "between engines") || x.Rows != `{"t":"1970-01-01T00:00:00Z"}`+"\n" || x.settings.String("engine") == "" {
		t.Errorf("got %+v", x)
	}
}

var builtins = []string{
	`Copy {fields: {other: name, again: m}}`,
	`DataValidator {row_error_handle_way: SKIP, field_rules: [{field_name: n, rule_type: RANGE, min_value: 0, max_value: 50000},
		{field_name: tags, rule_type: LENGTH, max_length: 5}, {field_name: name, rule_type: REGEX, pattern: '[^@]*'}]}`,
	`DataValidator {row_error_handle_way: ROUTE_TO_TABLE, row_error_handle_way.error_table: bad,
		field_rules: [{field_name: d, rule_type: RANGE, min_value: 5}, {field_name: day, rule_type: RANGE, min_value: 2000-01-01}]}`,
	`Explode {field: tags, index_field: i}`,
	`FieldMapper {field_mapper: {id: key, name: who}}`,
	`FieldRename {convert_case: UPPER}`,
	`Filter {exclude_fields: [name]}`,
	`FilterRowKind {exclude_kinds: [DELETE]}`,
	`JsonPath {columns: [{src_field: doc, column_error_handle_way: SKIP, path: $.a, dest_field: a, dest_type: "DECIMAL(9,2)"},
		{src_field: doc, column_error_handle_way: SKIP, path: "$..a[?(@.b > 1)]", dest_field: found}, {src_field: r, path: $.y, dest_field: y}]}`,
	`Metadata {metadata_fields: {RowKind: op, Table: source}}`,
	`Metadata {metadata_fields: {EventTime: at}}`,
	`RegexExtract {source_field: name, regex_pattern: '^(\w+)@(.+)', output_fields: [user, domain]}`,
	`Replace {replace_field: name, pattern: '(\s|é)+', replacement: '<$1>', is_regex: true, replace_first: false}`,
	`RowKindExtractor`,
	`Split {split_field: name, separator: " ", output_fields: [first, last]}`,
	`Sql {query: "select id, upper(name) as u, substring(name, 2, 3) as part, price * t as total, round(d, 1) as near,
		formatdatetime(ts, 'yyyy-MM-dd') as ymd, cast(f as string) as ft, coalesce(s, 0) + 1 as next,
		dateadd(day, 1) as morrow, dateadd(ts, -1) as eve where name not like '%x_'"}`,
	`TableFilter {table_pattern: fuzz}`,
	`TableMerge {table: merged}`,
	`TableRename {prefix: ods_}`,
}

func TestBuiltinsHaveNoFailure(t *testing.T) {
	runners := allEngines(t)
	for _, name := range executor.Builtins() {
		if !strings.Contains("\n"+strings.Join(builtins, " \n"), "\n"+name+" ") {
			t.Errorf("%s is not fuzzed", name)
		}
	}
	for _, spec := range builtins {
		report := search(t, spec, Options{Schema: everyType, Key: []string{"id"}, Seed: 1, Rows: 500}, runners...)
		if report.Failure != nil || report.Rows != 500 || strings.Contains(strings.Join(report.Warnings, ""), "little was tested") {
			t.Errorf("%s: %d rows, %q, %+v", spec, report.Rows, report.Warnings, report.Failure)
		}
	}
}

func TestExamplesHaveNoFailure(t *testing.T) {
	runners := allEngines(t)
	for _, dir := range must[[]string](t)(filepath.Glob(testenv.Root("examples", "orders*"))) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			wasm, err := toolchain.BuildWith(t.Context(), dir, millrace.SDKSources())
			if errors.Is(err, toolchain.ErrMissing) {
				t.Skip(err)
			}
			if !slices.Contains(mine(must[[]byte](t)(wasm, err)).words, "cancelled") {
				t.Error("the status that it drops was not mined")
			}
			module := filepath.Join(t.TempDir(), "orders.wasm")
			if err := os.WriteFile(module, wasm, 0o600); err != nil {
				t.Fatal(err)
			}
			if report := search(t, module, Options{Schema: orders, Key: []string{"id"}, Rows: 2000}, runners...); report.Failure != nil || report.Warnings != nil {
				t.Errorf("%q, %+v", report.Warnings, report.Failure)
			}
		})
	}
}

// A saved test is worth nothing unless its file reads back as the rows that were made.
func TestMadeStreamsAreValidInput(t *testing.T) {
	table := must[*catalog.Table](t)(catalog.Aliases(nil).ParseSchema(everyType + ", PRIMARY KEY (t, b), UNIQUE (name)"))
	made := func() trial { return newMaker(1, table, constants{}, constants{}).trial(3000) }
	steps := made()
	if fmt.Sprint(steps) != fmt.Sprint(made()) {
		t.Error("one seed made two trials")
	}
	for _, mode := range []abi.Mode{abi.Append, abi.Retract, abi.Upsert} {
		log, final := steps.changes(table, mode)
		left, taken := batchOf(table, final), map[string]bool{}
		for i := range left.Len {
			for _, key := range keyValues(left, uniqueKeys(table), i) {
				if taken[key] {
					t.Fatalf("%s: a key is repeated in %v", mode, left.Row(i))
				}
				taken[key] = true
			}
		}
		input := lines(table, batchOf(table, log), mode != abi.Append)
		var output bytes.Buffer
		file := abi.Map{}.With("path", "-").With("file_format_type", "json")
		must[*pipeline.Summary](t)(newRunner(t, runner.Options{Stdin: strings.NewReader(input), Stdout: &output}).Run(t.Context(), &pipeline.Job{
			Sources: []pipeline.Plugin{{Name: "LocalFile", Options: file.With("schema", everyType).With("primary_keys", "t,b").With("changelog", string(mode))}},
			Sinks:   []pipeline.Plugin{{Name: "LocalFile", Options: file}},
		}))
		got := strings.Split(output.String(), "\n")
		for i, want := range strings.Split(input, "\n") {
			if got[i] != want {
				t.Fatalf("%s: line %d reads back as\n%s, not\n%s", mode, i+1, brief(got[i]), brief(want))
			}
		}
	}
}
