package router

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/query"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/pipeline"
)

var errStale = errors.New("the mapping's transforms have changed since it was created; drop it and create it again")

// derivation turns a source's rows into the table's, as the mapping says.
type derivation struct {
	mapping *mapping
	router  Router
	source  *catalog.Table
	// reads are the source's columns that it needs.
	reads []int
	// chain is nil if there are no transforms. Without them, the projection is compiled at once.
	chain      *chain
	projection *query.Projection
	items      []sqlsyntax.Expr
	filter     sqlsyntax.Expr
	// native has the table's columns that it gives; places are theirs in the table, which has width.
	native *catalog.Table
	places []int
	width  int
}

// pinned returns the router as it was when the mapping was made.
func (m *mapping) pinned(r *Router) (Router, error) {
	pinned := *r
	pinned.Config.TimeZone, pinned.Config.Progress, pinned.Config.Warn, pinned.Config.Starting = m.TimeZone, nil, nil, nil
	if m.Types == "" {
		return pinned, nil
	}
	types, err := config.DecodeTable(m.Types)
	if err != nil {
		return pinned, err
	}
	pinned.Config.Types = catalog.Aliases{}
	maps.Copy(pinned.Config.Types, r.Config.Types)
	for _, c := range types.Columns {
		pinned.Config.Types[c.Name] = c.Type
	}
	return pinned, nil
}

func (m *mapping) derivation(ctx context.Context, r *Router, t *table, columns map[string]*mappedColumn, places []int) (*derivation, error) {
	pinned, err := m.pinned(r)
	if err != nil {
		return nil, err
	}
	d := &derivation{mapping: m, router: pinned, native: &catalog.Table{}, places: places, width: len(t.Schema.Columns)}
	for _, i := range places {
		c := t.Schema.Columns[i]
		item, err := sqlsyntax.ParseExpr(columns[c.Name].Expr)
		if err != nil {
			return nil, err
		}
		d.items, d.native.Columns = append(d.items, item), append(d.native.Columns, c)
	}
	if m.Filter != "" {
		if d.filter, err = sqlsyntax.ParseExpr(m.Filter); err != nil {
			return nil, err
		}
	}
	if d.source, err = config.DecodeTable(m.Tables[m.Stream]); err != nil {
		return nil, err
	}
	if err := d.loadChain(ctx); err != nil {
		return nil, err
	}
	if d.chain != nil {
		for i := range d.source.Columns {
			d.reads = append(d.reads, i)
		}
		return d, nil
	}
	if d.projection, err = query.Project(pinned.scope(d.source, ""), d.items, d.filter); err == nil {
		d.reads = d.projection.Reads
	}
	return d, err
}

func (d *derivation) loadChain(ctx context.Context) (err error) {
	m, c := d.mapping, &chain{stream: d.mapping.Stream}
	if m.Job == nil {
		c.job.Transforms, err = m.modulePlugins()
	} else if err = d.checkJob(ctx); err == nil {
		c.job, err = m.Job.load()
	}
	if err != nil || len(c.job.Transforms) == 0 {
		return err
	}
	for _, text := range m.Tables {
		t, err := config.DecodeTable(text)
		if err != nil {
			return err
		}
		c.streams = append(c.streams, changelog.Stream{Table: t, Mode: abi.Append})
	}
	d.chain, c.job.Pins = c, m.Pins
	return nil
}

// checkJob notices a table that has since been filled by other code, which may mask or drop more.
func (d *derivation) checkJob(ctx context.Context) error {
	job := d.mapping.Job
	status, found, err := d.router.lastCommit(ctx, job.ID)
	if err == nil && found && status.Code != job.Code {
		return errStale
	}
	return err
}

func (r *Router) lastCommit(ctx context.Context, job string) (status executor.Status, found bool, err error) {
	record, err := r.Config.Ledger.Load(ctx, job)
	if err == nil {
		status, _, err = executor.ReadStatus(record.Checkpoint)
	}
	return status, record.Checkpoint != nil, err
}

// apply takes rows of the source, with the columns read, and returns the table's.
func (d *derivation) apply(ctx context.Context, batches []*changelog.Batch) (out []*changelog.Batch, err error) {
	if d.chain != nil {
		if batches, err = d.transform(ctx, batches); err != nil {
			return nil, err
		}
	}
	given := d.native.Clone()
	for i, t := range d.projection.Types {
		given.Columns[i].Type = t
	}
	for _, b := range batches {
		if d.chain == nil {
			b = query.Spread(b, d.reads, len(d.source.Columns))
		}
		if b, _, err = d.projection.Apply(b); err != nil {
			return nil, err
		}
		if b, err = b.Evolve(catalog.Compare(given, d.native, nil)); err != nil {
			return nil, err
		}
		out = append(out, query.Spread(b, d.places, d.width))
	}
	return out, nil
}

func (d *derivation) transform(ctx context.Context, batches []*changelog.Batch) ([]*changelog.Batch, error) {
	c := d.chain
	c.input = batches
	plan, err := c.plan(ctx, d.router.Config)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	c.wanted = slices.IndexFunc(c.outputs, func(s changelog.Stream) bool { return d.mapping.Job == nil || s.Table.ID == d.mapping.Job.Output })
	if codeOf(plan) != d.mapping.Code || c.wanted < 0 {
		return nil, errStale
	}
	if d.projection, err = query.Project(d.router.scope(c.outputs[c.wanted].Table, ""), d.items, d.filter); err != nil {
		return nil, err
	}
	_, err = plan.Run(ctx)
	return c.output, err
}

// codeOf returns a hash of a plan's transforms. Unlike Plan.Code it covers secret options,
// since a lookup with another key would mask differently from the job.
func codeOf(plan *executor.Plan) string {
	hash := sha256.New()
	for _, s := range plan.Stages {
		if s.Guest == nil {
			continue
		}
		module := s.Guest.Hash
		if s.Guest.Builtin {
			module = s.Name
		}
		options, _ := json.Marshal(config.Tree{Value: s.Plugin().Options}) // any tree can be written
		fmt.Fprintf(hash, "%s %s\n", module, options)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// chain runs transforms in the sandbox, as the source and the sink of a job.
type chain struct {
	job pipeline.Job
	// input goes in as streams[stream], and outputs[wanted] is kept as output.
	streams, outputs []changelog.Stream
	stream, wanted   int
	input, output    []*changelog.Batch
}

func (c *chain) plan(ctx context.Context, config executor.Config) (*executor.Plan, error) {
	config.Sandbox.Repeatable = true // a column that is derived again must be what the table holds
	config.Sources = []pipeline.SourcePlugin{{Name: "Lookup", Open: func(context.Context, *pipeline.Setup) (pipeline.Source, error) { return c, nil }}}
	config.Sinks = []pipeline.SinkPlugin{{Name: "Result", Plan: func(_ context.Context, _ *pipeline.Setup, streams []changelog.Stream) (pipeline.Sink, error) {
		c.outputs = streams
		return c, nil
	}}}
	job := c.job
	job.Sources, job.Sinks = []pipeline.Plugin{{Name: "Lookup"}}, []pipeline.Plugin{{Name: "Result"}}
	return config.Plan(ctx, &job)
}

func (c *chain) Streams() []changelog.Stream { return c.streams }

func (c *chain) Read(_ context.Context, emit func(pipeline.Chunk) error) error {
	for _, b := range c.input {
		part := changelog.Part{Stream: c.stream, Batch: b}
		if err := emit(pipeline.Chunk{Decode: func() ([]changelog.Part, error) { return []changelog.Part{part}, nil }}); err != nil {
			return err
		}
	}
	return nil
}

func (c *chain) Write(_ context.Context, stream int, b *changelog.Batch) error {
	if stream == c.wanted {
		c.output = append(c.output, b)
	}
	return nil
}

func (c *chain) Open(context.Context) error   { return nil }
func (c *chain) Flush(context.Context) error  { return nil }
func (c *chain) Commit(context.Context) error { return nil }
func (c *chain) Close() error                 { return nil }
