package table_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v; want one with %q", err, part)
	}
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("\n got %.2000q\nwant %.2000q", strings.Join(got, "; "), strings.Join(want, "; "))
	}
}

// script is a source of the lines in its option, with a chunk and a position for
// each: "+I 1,a" with - for NULL, "truncate", "fail", or "alter COLUMNS [new<old]".
type script struct {
	stream changelog.Stream
	lines  []string
	from   int
}

var scriptPlugin = pipeline.SourcePlugin{Name: "Script",
	Options: []abi.Option{{Name: "schema", Type: abi.StringOption}, {Name: "mode", Type: abi.StringOption, Default: "retract"},
		{Name: "partial", Type: abi.BoolOption}, {Name: "lines", Type: abi.StringOption}},
	Open: func(_ context.Context, s *pipeline.Setup) (pipeline.Source, error) {
		table, err := s.Schema(s.Options.Get("schema"), "script")
		return &script{stream: changelog.Stream{Table: table, Mode: abi.Mode(s.Options.String("mode")), Partial: s.Options.Bool("partial")},
			lines: strings.Split(s.Options.String("lines"), "; ")}, err
	}}

func (s *script) Streams() []changelog.Stream             { return []changelog.Stream{s.stream} }
func (s *script) Close() error                            { return nil }
func (s *script) Committed(context.Context, []byte) error { return nil }
func (s *script) Traits() pipeline.Traits                 { return pipeline.Traits{Resumable: true, Evolves: true} }

func (s *script) Resume(_ context.Context, from, _ []byte) (bool, error) {
	s.from = len(from)
	return true, nil
}

func (s *script) Read(_ context.Context, emit func(pipeline.Chunk) error) (err error) {
	table := s.stream.Table
	for i, line := range s.lines {
		word, rest, _ := strings.Cut(line, " ")
		part := changelog.Part{Unit: "line", Truncate: word == "truncate", Position: int64(i + 1)}
		if word == "alter" {
			columns, rename, _ := strings.Cut(strings.TrimSuffix(rest, "]"), "[")
			if table, err = catalog.Aliases(nil).ParseSchema(columns); err != nil {
				return err
			}
			now, was, _ := strings.Cut(rename, "<")
			table.ID, part.Renames = s.stream.Table.ID, map[string]string{now: was}
		}
		part.Table, part.Batch = table, changelog.NewBatch(table, 1)
		if kind, ok := abi.ParseRowKind(word); ok {
			for c, value := range strings.Split(rest, ",") {
				if value == "-" {
					part.Batch.Columns[c].AppendNull()
				} else if err := text.Parse(part.Batch.Columns[c], value); err != nil {
					return err
				}
			}
			part.Batch.EndRow(kind)
			part.Batch.Positions = []int64{part.Position}
		}
		if word == "fail" {
			return fmt.Errorf("the script fails")
		} else if i < s.from {
			continue
		}
		if err := emit(pipeline.Chunk{Decode: func() ([]changelog.Part, error) { return []changelog.Part{part}, nil },
			Position: func() []byte { return []byte(strings.Repeat(".", i+1)) }}); err != nil {
			return err
		}
	}
	return nil
}

// recorder is a sink that keeps its committed rows as a script's lines.
type recorder struct {
	pending []string
	lines   chan string
	// refusing names the table's column after which it cannot commit.
	refusing string
	refuses  bool
}

func spell(columns []*abi.Vector, row int) string {
	values := make([]string, len(columns))
	for i, v := range columns {
		if values[i] = "-"; !v.IsNull(row) {
			values[i] = string(text.Append(nil, v, row))
		}
	}
	return strings.Join(values, ",")
}

func (r *recorder) Open(context.Context) error  { return nil }
func (r *recorder) Flush(context.Context) error { return nil }
func (r *recorder) Close() error                { return nil }

func (r *recorder) Write(_ context.Context, _ int, b *changelog.Batch) error {
	for i := range b.Len {
		if len(b.Columns) > store.LogColumns && b.Columns[store.LogTime].Type.Kind == catalog.TimestampLTZ {
			r.pending = append(r.pending, fmt.Sprint(b.Columns[store.LogOffset].Int(i), " ", b.Columns[store.LogKind].Str(i), " ", spell(b.Columns[store.LogColumns:], i)))
		} else {
			r.pending = append(r.pending, b.Kind(i).String()+" "+spell(b.Columns, i))
		}
	}
	return nil
}

func (r *recorder) Evolve(_ context.Context, _ int, d catalog.Diff) error {
	r.pending, r.refuses = append(r.pending, fmt.Sprint(d.Changes())), d.To.Index(r.refusing) >= 0
	return nil
}

func (r *recorder) Commit(context.Context) error {
	if r.refuses {
		return fmt.Errorf("the recorder refuses")
	}
	for _, line := range r.pending {
		r.lines <- line
	}
	r.pending = nil
	return nil
}

// bench runs jobs on one home.
type bench struct {
	t        *testing.T
	dir      string
	runner   *runner.Runner
	lines    chan string
	refusing string
	jobs     int
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	return openBench(t, t.TempDir())
}

func openBench(t *testing.T, dir string) *bench {
	b := &bench{t: t, dir: dir, lines: make(chan string, 1<<20)}
	var err error
	b.runner, err = runner.New(runner.Options{Home: filepath.Join(dir, "home"), CacheDir: testenv.Cache(),
		Warn: func(err error) { t.Error(err) }, Sources: []pipeline.SourcePlugin{scriptPlugin},
		Sinks: []pipeline.SinkPlugin{{Name: "Record", Plan: func(context.Context, *pipeline.Setup, []changelog.Stream) (pipeline.Sink, error) {
			return &recorder{lines: b.lines, refusing: b.refusing}, nil
		}}}})
	check(t, err)
	t.Cleanup(func() { check(t, b.runner.Close()) })
	return b
}

// job returns a job that is new unless it is given a name.
func (b *bench) job(name, source, sinks string) *pipeline.Job {
	b.t.Helper()
	b.jobs++
	path := filepath.Join(b.dir, fmt.Sprint(b.jobs, ".yaml"))
	check(b.t, os.WriteFile(path, fmt.Appendf(nil, "source: [%s]\nsink: [%s]\n", source, sinks), 0o600))
	job, err := pipeline.LoadJob(path, nil)
	check(b.t, err)
	job.Name = name
	return job
}

func (b *bench) run(job *pipeline.Job) error {
	_, err := b.runner.Run(b.t.Context(), job)
	return err
}

func scriptOf(schema, more, lines string) string {
	return fmt.Sprintf("{Script: {schema: %q, lines: %q, %s}}", schema, lines, more)
}

func into(options string) string { return "{Table: {table: " + options + "}}" }

func (b *bench) load(schema, more, lines, table string) error {
	return b.run(b.job("", scriptOf(schema, more, lines), into(table)))
}

func (b *bench) recorded() (lines []string) {
	for len(b.lines) > 0 {
		lines = append(lines, <-b.lines)
	}
	return lines
}

func (b *bench) readAs(job, options string) []string {
	b.t.Helper()
	check(b.t, b.run(b.job(job, into(options), "{Record: {}}")))
	return b.recorded()
}

func (b *bench) read(options string) []string {
	b.t.Helper()
	return b.readAs("", options)
}

// change runs a transaction of its own on the home; table is nil if there is none of that name.
func (b *bench) change(name string, change func(tx *store.Tx, table *store.Table) error) {
	b.t.Helper()
	home := &store.Home{Dir: filepath.Join(b.dir, "home")}
	defer home.Close()
	check(b.t, home.Change(b.t.Context(), func(tx *store.Tx) error {
		table, _ := tx.Table(b.t.Context(), name)
		return change(tx, table)
	}))
}

func (b *bench) create(name, columns string) {
	b.change(name, func(tx *store.Tx, _ *store.Table) error {
		schema, err := catalog.Aliases(nil).ParseSchema(columns)
		if err == nil {
			_, err = tx.Create(b.t.Context(), name, schema, nil)
		}
		return err
	})
}

func (b *bench) drop(name string) {
	b.change(name, func(tx *store.Tx, table *store.Table) error { return tx.Drop(b.t.Context(), table) })
}

// follow runs an endless job until stop is called.
func (b *bench) follow(job *pipeline.Job) (stop func()) {
	job.Streaming = true
	ctx, cancel := context.WithCancel(b.t.Context())
	done := make(chan error)
	go func() {
		_, err := b.runner.Run(ctx, job)
		done <- err
	}()
	return func() {
		cancel()
		check(b.t, <-done)
	}
}

func (b *bench) expect(lines ...string) {
	b.t.Helper()
	for _, want := range lines {
		select {
		case got := <-b.lines:
			same(b.t, []string{got}, want)
		case <-time.After(time.Minute):
			b.t.Fatalf("%q never came", want)
		}
	}
}
