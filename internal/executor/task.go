package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/pipeline"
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
	chunk  pipeline.Chunk
	// Intakes take chunks in order: a task waits for turn, then closes passed.
	turn   <-chan struct{}
	passed chan struct{}
	done   chan struct{}
	// barrier is set for a task that has no chunk, and only wants this run between two others.
	barrier func(context.Context) error
	// events has the chunk's parts if one is a truncate or a schema change. The
	// worker then leaves them, and the turn, to the executor.
	events []changelog.Part

	// stop is set if the first failed row ends the job.
	stop bool
	// end is the source's count of records after this task.
	end       int64
	eventTime time.Time
	counts    []pipeline.StageSummary
	ignored   int64
	writes    []func(context.Context) error
	failures  []failure
	err       error
}

// pass is one batch on its way through the nodes.
type pass struct {
	*task
	origin origin
	// records is the source's count up to the batch's part.
	records int64
	slots   []*changelog.Batch
	// input has the source's rows, for errors to name their keys.
	input      *changelog.Batch
	inputTable *catalog.Table
	// oldRowsKept is set if the old rows of updates and deletes are those that the job kept.
	oldRowsKept bool
}

func (p *pass) put(slot int, b *changelog.Batch) {
	if b.Len > 0 {
		p.slots[slot] = b
	}
}

func (t *task) run(ctx context.Context, plan *Plan) (err error) {
	var parts []changelog.Part
	if t.chunk.Decode != nil {
		parts, err = t.chunk.Decode()
	}
	select {
	case <-t.turn:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// After an error the turn is never passed on; the end of the job frees those who wait.
	r := t.source
	if err == nil {
		parts, err = r.cut(parts, plan.from.Sources[r.stage.Label].Records)
	}
	if err != nil {
		return r.stage.named(err)
	}
	if slices.ContainsFunc(parts, r.isEvent) {
		t.events = parts
		return nil
	}
	var all []admitted
	for _, part := range parts {
		a, err := t.admit(ctx, part)
		if err != nil {
			return err
		}
		all = append(all, a)
	}
	if t.end = r.admitted; t.chunk.Decode == nil {
		all = r.end()
	}
	if plan.serial { // some node keeps state, so all of them run in turn
		defer close(t.passed)
	} else {
		close(t.passed)
	}
	for _, a := range all {
		if err := t.process(ctx, plan, a); err != nil || t.halted() {
			return err
		}
	}
	return nil
}

// halted reports whether a row has failed that ends the job.
func (t *task) halted() bool {
	return t.stop && slices.ContainsFunc(t.failures, func(f failure) bool { return !f.stage.skipsOwn() })
}

func (t *task) admit(ctx context.Context, part changelog.Part) (admitted, error) {
	t.counts[t.source.stage.index].RowsIn += int64(part.Records())
	if times := part.Batch.EventTimes; times != nil && times.Len > 0 && !times.IsNull(times.Len-1) {
		t.eventTime = time.UnixMilli(times.Int(times.Len - 1))
	}
	a, err := t.source.admit(ctx, part)
	if err != nil {
		return a, t.source.stage.named(err)
	}
	return a, nil
}

func (t *task) process(ctx context.Context, plan *Plan, a admitted) error {
	stage, first := t.source.stage, len(t.failures)
	p := &pass{task: t, origin: a.origin, records: a.end, slots: make([]*changelog.Batch, plan.slots),
		input: a.Batch, inputTable: stage.Tables[a.stream].Table, oldRowsKept: stage.streams[a.stream].Partial}
	countOut(&t.counts[stage.index], a.Batch)
	t.ignored += int64(a.Ignored)
	for start := 0; start < a.Batch.Len && !t.halted(); {
		end := changes.Cut(a.Batch, start, plan.config.BatchRows, batchBytes)
		if err := p.run(ctx, plan.nodes, stage.Tables[a.stream].slot, a.Batch.Slice(start, end)); err != nil {
			return err
		}
		start = end
	}
	for _, fault := range a.Faults {
		p.fail(stage, stage.Tables[a.stream].Table, fault)
	}
	slices.SortStableFunc(t.failures[first:], func(a, b failure) int { return cmp.Compare(a.Position, b.Position) })
	return nil
}

// run puts a batch in a slot, and takes it through the nodes.
func (p *pass) run(ctx context.Context, nodes []node, slot int, b *changelog.Batch) error {
	clear(p.slots)
	p.put(slot, b)
	for _, n := range nodes {
		if err := n.run(ctx, p); err != nil {
			return err
		}
	}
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
	if b == nil || p.source.committed[o.stage] >= p.records {
		return nil
	}
	b = p.withoutOpaque(o.stage, o.stage.Tables[o.stream].Stream, b, o.takesOpaque)
	if b == nil {
		return nil
	}
	write := func(ctx context.Context) error { return o.stage.sink.Write(ctx, o.stream, b) }
	var faults []changes.Fault
	if sink, ok := o.stage.sink.(lateRefuser); ok && !p.stop {
		var err error
		if write, err = sink.EncodeSkipping(o.stream, b, o.refuser(p, b)); err != nil {
			return p.locate(b, o.stage.named(err))
		}
	} else if encoder, ok := o.stage.sink.(pipeline.Encoder); ok {
		var err error
		var refused refusal
		if write, err = encoder.Encode(o.stream, b); errors.As(err, &refused) {
			faults = refused.Faults()
		} else if err != nil {
			return p.locate(p.culprit(encoder, o.stream, b, err), o.stage.named(err))
		}
	}
	p.writes = append(p.writes, func(ctx context.Context) error {
		err := write(ctx)
		if _, ok := positionOf(err); ok {
			return p.locate(b, o.stage.named(err))
		} else if err != nil {
			return o.stage.named(err)
		}
		return nil
	})
	counts := &p.counts[o.stage.index]
	counts.RowsIn += int64(b.Len)
	countOut(counts, b)
	for _, fault := range faults {
		p.fail(o.stage, o.stage.Tables[o.stream].Table, fault)
		uncount(counts, b.Kind(fault.Row))
	}
	return nil
}
