package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

// node is one unit of a plan's work on a batch. Nodes run in the plan's order:
// each reads slots of the pass, and fills others.
type node interface {
	run(ctx context.Context, p *pass) error
}

// task is the work on one chunk. A worker does all that need not be in order,
// and leaves the rest for the executor to finish.
type task struct {
	source *reader
	chunk  Chunk
	// The intake takes chunks in order: a task waits for turn, then closes passed.
	turn   <-chan struct{}
	passed chan struct{}
	done   chan struct{}

	// stop is set if the first failed row ends the job.
	stop     bool
	counts   []StageSummary
	writes   []func(context.Context) error
	failures []failure
	err      error
}

// reader is a source stage while it runs.
type reader struct {
	stage   *Stage
	intakes []*changelog.Intake
	// last has, for each stream, where its latest part came from.
	last []origin
}

// origin is what a row's position counts in.
type origin struct{ name, unit string }

func (o origin) at(first, last int64) string {
	place := fmt.Sprintf("%s %d", cmp.Or(o.unit, "row"), first)
	if last > first {
		place = fmt.Sprintf("%ss %d to %d", cmp.Or(o.unit, "row"), first, last)
	}
	if o.name == "" {
		return place
	}
	return o.name + ": " + place
}

// failure is a row that failed at a stage.
type failure struct {
	changelog.Fault
	origin origin
	stage  *Stage
	table  *catalog.Table
}

func (f failure) error() error {
	if f.stage.Role == SourceRole && f.origin.name != "" {
		return fmt.Errorf("%s: %w", f.origin.at(f.Position, 0), f.Err)
	}
	return fmt.Errorf("%s: %w", f.origin.at(f.Position, 0), f.stage.named(f.Err))
}

// pass is one batch on its way through the nodes.
type pass struct {
	*task
	origin origin
	slots  []*changelog.Batch
}

func (p *pass) put(slot int, b *changelog.Batch) {
	if b.Len > 0 {
		p.slots[slot] = b
	}
}

func (p *pass) fail(stage *Stage, table *catalog.Table, fault changelog.Fault) {
	p.failures = append(p.failures, failure{fault, p.origin, stage, table})
}

// locate says which rows an error that is not one row's came from.
func (p *pass) locate(b *changelog.Batch, err error) error {
	return fmt.Errorf("%s: %w", p.origin.at(b.Position(0), b.Position(b.Len-1)), err)
}

// admitted is a part after the intake.
type admitted struct {
	table  *StageTable
	origin origin
	batch  *changelog.Batch
	faults []changelog.Fault
}

func (t *task) run(ctx context.Context, plan *Plan) error {
	parts, err := t.admit(ctx)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if err := t.process(ctx, plan, part); err != nil || t.stop && len(t.failures) > 0 {
			return err
		}
	}
	return nil
}

// admit decodes the chunk and, in its turn, takes it through the intake. A task
// with no chunk ends its source.
func (t *task) admit(ctx context.Context) (out []admitted, err error) {
	defer close(t.passed)
	var parts []changelog.Part
	if t.chunk.Decode != nil {
		parts, err = t.chunk.Decode()
	}
	select {
	case <-t.turn:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	r := t.source
	if err != nil {
		return nil, r.stage.named(err)
	}
	for _, part := range parts {
		if err := checkPart(r.stage, part); err != nil {
			return nil, r.stage.named(err)
		}
		t.counts[r.stage.index].RowsIn += int64(part.Batch.Len + len(part.Rejects))
		r.last[part.Stream] = origin{part.Origin, part.Unit}
		batch, faults := r.intakes[part.Stream].Admit(part)
		out = append(out, admitted{r.stage.Tables[part.Stream], r.last[part.Stream], batch, faults})
	}
	for i := 0; t.chunk.Decode == nil && i < len(r.intakes); i++ {
		out = append(out, admitted{r.stage.Tables[i], r.last[i], &changelog.Batch{}, r.intakes[i].End()})
	}
	return out, nil
}

// checkPart turns a mistake in a program's own source into an error, not a panic.
func checkPart(s *Stage, part changelog.Part) error {
	if part.Stream < 0 || part.Stream >= len(s.Tables) || part.Batch == nil {
		return fmt.Errorf("a part has no batch, or names stream %d of %d", part.Stream, len(s.Tables))
	}
	b, table := part.Batch, s.Tables[part.Stream].Table
	fits := len(b.Columns) == len(table.Columns) &&
		(b.Kinds == nil || len(b.Kinds) == b.Len) && (b.Positions == nil || len(b.Positions) == b.Len)
	for i := 0; fits && i < len(b.Columns); i++ {
		fits = b.Columns[i].Len == b.Len && b.Columns[i].Type.Equal(table.Columns[i].Type)
	}
	if !fits {
		return fmt.Errorf("a batch does not match table %s", table.ID)
	}
	return nil
}

func (t *task) process(ctx context.Context, plan *Plan, part admitted) error {
	p := &pass{task: t, origin: part.origin, slots: make([]*changelog.Batch, plan.slots)}
	first := len(t.failures)
	t.counts[t.source.stage.index].countOut(part.batch)
	for start := 0; start < part.batch.Len && (!t.stop || len(t.failures) == 0); {
		end := part.batch.Cut(start, plan.config.BatchRows, batchBytes)
		clear(p.slots)
		p.put(part.table.slot, part.batch.Slice(start, end))
		for _, n := range plan.nodes {
			if err := n.run(ctx, p); err != nil {
				return err
			}
		}
		start = end
	}
	for _, fault := range part.faults {
		p.fail(t.source.stage, part.table.Table, fault)
	}
	slices.SortStableFunc(t.failures[first:], func(a, b failure) int { return cmp.Compare(a.Position, b.Position) })
	return nil
}

// output is the node that readies rows for a sink.
type output struct {
	stage  *Stage
	stream int
	from   int
}

func (o *output) run(_ context.Context, p *pass) error {
	b := p.slots[o.from]
	if b == nil {
		return nil
	}
	write := func(ctx context.Context) error { return o.stage.sink.Write(ctx, o.stream, b) }
	if encoder, ok := o.stage.sink.(Encoder); ok {
		var err error
		if write, err = encoder.Encode(o.stream, b); err != nil {
			return p.locate(b, o.stage.named(err))
		}
	}
	p.writes = append(p.writes, func(ctx context.Context) error {
		if err := write(ctx); err != nil {
			return o.stage.named(err)
		}
		return nil
	})
	counts := &p.counts[o.stage.index]
	counts.RowsIn += int64(b.Len)
	counts.countOut(b)
	return nil
}
