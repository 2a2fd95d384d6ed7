package fuzz

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
)

// connector is the name of the source and the sink in memory.
const connector = "fuzz"

// target is the transform under test.
type target struct {
	Options
	engines []executor.Config
	table   *catalog.Table
	// stage is from a plan that has been closed.
	stage *executor.Stage
	// modes are those that it accepts, and refusals say why it accepts no more.
	modes    []abi.Mode
	refusals []string
	// prepared has what it declared for each mode.
	prepared map[abi.Mode]*runtime.Transform
}

// open reads the schema, compiles the module for each engine, and finds the modes that it accepts.
func (g *target) open(ctx context.Context, runners []*runner.Runner) error {
	for _, r := range runners {
		config := r.Config()
		config.Starting, config.Progress, config.Log, config.Workers = nil, nil, nil, 1
		// The runner loads the named types as it plans, and tells them to the source.
		p := &pipe{}
		source := pipeline.SourcePlugin{Name: connector, Open: func(_ context.Context, s *pipeline.Setup) (_ pipeline.Source, err error) {
			config.Types = s.Types
			g.table, err = g.readTable(s)
			p.stream = changelog.Stream{Table: g.table, Mode: abi.Append}
			return p, err
		}}
		job := g.job()
		job.Transforms = nil
		plan, err := r.With(func(c *executor.Config) { p.attach(c); c.Sources[0] = source }).Plan(ctx, job)
		if usage, ok := errors.AsType[usageError](err); ok {
			return usage
		} else if err != nil {
			return err
		}
		if err := plan.Close(); err != nil {
			return err
		}
		if _, err := config.Find(ctx, g.Transform, ""); err != nil {
			return err
		}
		config.Sandbox.Repeatable = true
		g.engines = append(g.engines, config)
	}
	err := g.findModes(ctx)
	for i := range g.engines {
		g.engines[i].Warn = nil // said once already
	}
	return err
}

// usageError is a fault in a flag.
type usageError struct{ error }

func (g *target) readTable(s *pipeline.Setup) (*catalog.Table, error) {
	t, err := s.Schema(g.Schema, connector)
	if err != nil {
		return nil, usageError{fmt.Errorf("--schema: %w", err)}
	}
	if len(g.Key) > 0 {
		t.SetPrimaryKey(catalog.Key{Columns: g.Key})
	}
	if err := t.Validate(); err != nil {
		return nil, usageError{fmt.Errorf("--key: %w", err)}
	}
	return t, nil
}

func (g *target) findModes(ctx context.Context) error {
	var firstError error
	g.prepared = map[abi.Mode]*runtime.Transform{}
	for _, mode := range []abi.Mode{abi.Append, abi.Retract, abi.Upsert} {
		// Only a guest that works on kinds ever sees upserts.
		if t := g.prepared[abi.Retract]; mode == abi.Upsert && (t == nil || !t.Reply.Kinds || g.table.KeyIndexes() == nil) {
			continue
		}
		plan, _, err := g.plan(ctx, way{mode: mode})
		if g.engines[0].Warn = nil; err != nil {
			if g.refusals = append(g.refusals, fmt.Sprintf("%s streams were not tested: %v", mode, err)); firstError == nil {
				firstError = err
			}
			continue
		}
		if g.stage == nil {
			g.stage = plan.Stages[1]
		}
		if t := transformOf(plan); t != nil {
			g.modes, g.prepared[mode] = append(g.modes, mode), t
		}
		if err := plan.Close(); err != nil {
			return err
		}
	}
	if g.stage == nil {
		return firstError
	}
	return nil
}

func (g *target) job() *pipeline.Job {
	ends := []pipeline.Plugin{{Name: connector}}
	return &pipeline.Job{Sources: ends, Transforms: []pipeline.Plugin{g.Transform}, Sinks: ends, Errors: pipeline.ErrorPolicy{Skip: true}}
}

// plan returns the transform between two ends of a pipe, on an instance that has seen no rows.
func (g *target) plan(ctx context.Context, w way) (*executor.Plan, *pipe, error) {
	config, p := g.engines[w.engine], &pipe{stream: changelog.Stream{Table: g.table, Mode: w.mode}}
	p.attach(&config)
	plan, err := config.Plan(ctx, g.job())
	return plan, p, err
}

func transformOf(plan *executor.Plan) *runtime.Transform {
	if tables := plan.Stages[1].Tables; len(tables) > 0 {
		return tables[0].Transform
	}
	return nil
}

// pin returns the bytes of the author's module, and has later plans take them from memory.
// Reading the file for each would double the cost of a run, and it may be rebuilt meanwhile.
func (g *target) pin() (wasm []byte, err error) {
	switch guest := g.stage.Guest; {
	case guest.Builtin:
		return nil, nil
	case guest.Stored != nil:
		wasm, err = guest.Stored.Read()
	default:
		wasm, err = os.ReadFile(guest.Label)
	}
	// With a dot it would be taken for a path, and without the space, perhaps for a built-in.
	name := "module " + strings.NewReplacer(".", "_", `\`, "_").Replace(strings.TrimSuffix(filepath.Base(g.stage.Guest.Label), ".wasm"))
	if strings.EqualFold(g.Transform.Name, "Wasm") {
		g.Transform.Options = g.Transform.Options.With("module", name)
	} else {
		g.Transform.Name = name
	}
	module := &executor.StoredModule{Name: name, SHA256: g.stage.Guest.Hash, Read: func() ([]byte, error) { return wasm, nil }}
	for i := range g.engines {
		g.engines[i].Modules = func(context.Context, string) (*executor.StoredModule, error) { return module, nil }
	}
	return wasm, err
}

// pipe is a source of one batch, and a sink that keeps its first stream.
type pipe struct {
	stream changelog.Stream
	in     *changelog.Batch
	out    []*changelog.Batch
}

func (p *pipe) attach(c *executor.Config) {
	c.Sources = []pipeline.SourcePlugin{{Name: connector,
		Open: func(context.Context, *pipeline.Setup) (pipeline.Source, error) { return p, nil }}}
	c.Sinks = []pipeline.SinkPlugin{{Name: connector,
		Plan: func(context.Context, *pipeline.Setup, []changelog.Stream) (pipeline.Sink, error) { return p, nil }}}
}

func (p *pipe) Streams() []changelog.Stream { return []changelog.Stream{p.stream} }

func (p *pipe) Read(_ context.Context, emit func(pipeline.Chunk) error) error {
	return emit(pipeline.Chunk{Decode: func() ([]changelog.Part, error) {
		return []changelog.Part{{Origin: connector, Unit: "row", Batch: p.in}}, nil
	}})
}

func (p *pipe) Write(_ context.Context, stream int, b *changelog.Batch) error {
	if stream == 0 {
		p.out = append(p.out, b)
	}
	return nil
}

func (*pipe) Open(context.Context) error   { return nil }
func (*pipe) Flush(context.Context) error  { return nil }
func (*pipe) Commit(context.Context) error { return nil }
func (*pipe) Close() error                 { return nil }
