package worker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/report"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
)

// How much of a preview is shown. The counts are of the whole sample.
const (
	shownRows  = 200
	shownLines = 100
	cellBytes  = 300
	shownBytes = 2 << 20
)

// Preview makes an Apply answer with a report on its input and its output, and not with the rows.
type Preview struct {
	// The input starts with a module of ModuleBytes, which this task alone knows by the name Module.
	Module      string
	ModuleBytes int
}

type preview struct {
	Transforms []report.Module   `json:"transforms"`
	Before     []*shownTable     `json:"before"`
	After      []*shownTable     `json:"after"`
	Failures   []failedRow       `json:"failures"`
	Log        []string          `json:"log"`
	Summary    *pipeline.Summary `json:"summary,omitempty"`
	// Error is what ended the run. The rest is as far as it had come.
	Error string `json:"error,omitempty"`
}

type shownTable struct {
	report.Table
	// Origins has one for each column.
	Origins []origin   `json:"origins"`
	Rows    []shownRow `json:"rows"`
	Total   int        `json:"total_rows"`
}

// origin is either the input column that a column is, or the transform that computed it and what that read.
type origin struct {
	Column string   `json:"column,omitempty"`
	By     string   `json:"computed_by,omitempty"`
	Reads  []string `json:"reads,omitempty"`
}

type shownRow struct {
	Kind     string `json:"kind"`
	Position int64  `json:"position"`
	// Cells are text, since a browser would round a long number.
	Cells []*string `json:"cells"`
}

type failedRow struct {
	Position int64  `json:"position"`
	Stage    string `json:"stage"`
	Reason   string `json:"reason"`
}

func (w *worker) preview(ctx context.Context, r *runner.Runner, a *Apply, input io.Reader) *Error {
	module := make([]byte, a.Preview.ModuleBytes)
	_, err := io.ReadFull(input, module)
	sample, sampleErr := io.ReadAll(input)
	scratch, scratchErr := os.MkdirTemp("", "preview")
	if err = cmp.Or(err, sampleErr, scratchErr); err != nil {
		return fault(Failed, err)
	}
	defer os.RemoveAll(scratch)

	p := &preview{Transforms: []report.Module{}, Before: []*shownTable{}, After: []*shownTable{}, Log: []string{}}
	var mu sync.Mutex
	log := func(line string) {
		mu.Lock()
		defer mu.Unlock()
		if len(p.Log) < shownLines && !slices.Contains(p.Log, line) {
			p.Log = append(p.Log, report.Shorten(line, maxNote))
		}
	}
	letters := filepath.Join(scratch, "failed")
	run := func(tables *[]*shownTable, transformed bool) error {
		r, job, err := w.confine(r, a, bytes.NewReader(sample))
		if err != nil {
			return err
		}
		r = r.With(func(c *executor.Config) {
			c.Sinks, c.Modules = []pipeline.SinkPlugin{keeper(tables)}, withModule(c.Modules, a.Preview.Module, module)
			c.Warn = func(err error) { log(inRequest.Replace(err.Error())) }
			c.Log = func(stage, line string) { log("[" + stage + "] " + line) }
		})
		job.Sinks, job.Errors = []pipeline.Plugin{{Name: "Preview"}}, pipeline.ErrorPolicy{DeadLetter: letters}
		if !transformed {
			p.describe(ctx, r, job.Transforms)
			job.Transforms = nil
		}
		if len(sample) == 0 {
			return nil
		}
		plan, err := r.Plan(ctx, job)
		if err != nil {
			return err
		}
		*tables = outline(plan)
		p.Summary, err = plan.Run(ctx)
		return errors.Join(err, plan.Close())
	}
	if err = run(&p.Before, false); err == nil {
		p.Summary = nil
		err = run(&p.After, true)
	}
	if err != nil {
		p.Error = inRequest.Replace(fault(Failed, err).Message)
	}
	p.Failures = readFailures(letters)
	if err := json.NewEncoder(w.out).Encode(p); err != nil {
		return fault(Failed, err)
	}
	return nil
}

// describe leaves it to planning to report a transform that cannot be found.
func (p *preview) describe(ctx context.Context, r *runner.Runner, plugins []pipeline.Plugin) {
	config := r.Config()
	for _, plugin := range plugins {
		if guest, err := config.Find(ctx, plugin, ""); err == nil {
			p.Transforms = append(p.Transforms, report.OfGuest(guest))
		}
	}
}

type resolver = func(context.Context, string) (*executor.StoredModule, error)

func withModule(stored resolver, name string, wasm []byte) resolver {
	return func(ctx context.Context, ref string) (*executor.StoredModule, error) {
		if ref != name {
			return stored(ctx, ref)
		}
		return &executor.StoredModule{Name: name, SHA256: fmt.Sprintf("%x", sha256.Sum256(wasm)), Read: func() ([]byte, error) { return wasm, nil }}, nil
	}
}

// outline returns the tables that a chain of transforms ends with, each column traced back through all of them.
func outline(plan *executor.Plan) (tables []*shownTable) {
	traced := map[catalog.ID][]origin{}
	for _, s := range plan.Stages {
		next := map[catalog.ID][]origin{}
		for _, t := range s.Tables {
			next[t.Table.ID] = trace(s, t, traced)
		}
		traced = next
	}
	last := len(plan.Stages) - 1
	for i, t := range report.OfPlan(plan).Stages[last].Tables {
		t.Changes, t.Lineage = nil, nil // these are of the last transform alone
		tables = append(tables, &shownTable{Table: t, Origins: traced[plan.Stages[last].Tables[i].Table.ID], Rows: []shownRow{}})
	}
	return tables
}

func trace(s *executor.Stage, t *executor.StageTable, before map[catalog.ID][]origin) []origin {
	if same := before[t.Table.ID]; t.Transform == nil && len(same) == len(t.Table.Columns) {
		return same
	}
	origins := make([]origin, len(t.Table.Columns))
	for i, c := range t.Table.Columns {
		switch {
		case s.Role == pipeline.SourceRole:
			origins[i].Column = c.Name
		case t.Transform == nil:
			origins[i].By = s.Label
		case t.Transform.Lineage[i] != catalog.Computed:
			origins[i] = before[t.Input.Table.ID][t.Transform.Lineage[i]]
		default:
			origins[i].By = s.Label
			for _, read := range t.Transform.Reply.Reads {
				origins[i].Reads = append(origins[i].Reads, t.Input.Table.Columns[read].Name)
			}
		}
	}
	return origins
}

// kept is a sink that keeps the first rows of each table.
type kept struct {
	tables *[]*shownTable
	bytes  int
}

func keeper(tables *[]*shownTable) pipeline.SinkPlugin {
	return pipeline.SinkPlugin{Name: "Preview", Plan: func(context.Context, *pipeline.Setup, []changelog.Stream) (pipeline.Sink, error) {
		return &kept{tables: tables}, nil
	}}
}

func (k *kept) Write(_ context.Context, stream int, b *changelog.Batch) error {
	t := (*k.tables)[stream]
	t.Total += b.Len
	for i := 0; i < b.Len && len(t.Rows) < shownRows && k.bytes < shownBytes; i++ {
		row := shownRow{Kind: b.Kind(i).String(), Position: b.Position(i), Cells: make([]*string, len(b.Columns))}
		for c, v := range b.Columns {
			if k.bytes++; !v.IsNull(i) {
				row.Cells[c] = new(report.Shorten(string(text.Append(nil, v, i)), cellBytes))
				k.bytes += len(*row.Cells[c])
			}
		}
		t.Rows = append(t.Rows, row)
	}
	return nil
}

func (*kept) Open(context.Context) error   { return nil }
func (*kept) Flush(context.Context) error  { return nil }
func (*kept) Commit(context.Context) error { return nil }
func (*kept) Close() error                 { return nil }

// readFailures returns the first of a file's dead letters. A run that never began has no file.
func readFailures(path string) []failedRow {
	failures := []failedRow{}
	f, err := os.Open(path)
	if err != nil {
		return failures
	}
	defer f.Close()
	for letters := json.NewDecoder(f); len(failures) < shownLines; {
		var l struct {
			Position      map[string]any
			Stage, Reason string
		}
		if letters.Decode(&l) != nil {
			break
		}
		row := failedRow{Stage: l.Stage, Reason: report.Shorten(strings.TrimPrefix(inRequest.Replace(l.Reason), l.Stage+": "), maxNote)}
		for _, value := range l.Position {
			if n, ok := value.(float64); ok {
				row.Position = int64(n)
			}
		}
		failures = append(failures, row)
	}
	return failures
}
