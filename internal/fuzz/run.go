package fuzz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/runtime"
)

// The most that a job puts in one call, by default.
const batchRows, batchBytes = 4096, 4 << 20

var (
	errOutOfTime = errors.New("the time is up")
	errCutOff    = fmt.Errorf("%w in the middle of a call", errOutOfTime)
)

// way is how some rows are run. The plain way sets only the mode.
type way struct {
	mode   abi.Mode
	engine int
	// rows caps each call, if it is not 0.
	rows     int
	reversed bool
	// alone gives each call an instance of its own.
	alone bool
}

// limits bound a run. Zero is no limit.
type limits struct {
	// end is when the last call may start.
	end time.Time
	// patience is how long a call may take before it counts as a timeout.
	patience time.Duration
}

// outcome is what became of one input row: an error, or some rows of a call's output.
type outcome struct {
	err        error
	out        *runtime.Output
	start, end int
	// side stands for its rows in side tables.
	side []byte
}

// result has an outcome for each row of a stream.
type result struct {
	way
	*runtime.Transform
	log, final []change
	in         *changelog.Batch
	outcomes   []outcome
}

func (r *result) repeatable() bool { return len(r.Capabilities) == 0 }

// run maps a trial. If the guest crashes, the error is a *finding.
func (g *target) run(ctx context.Context, t trial, w way, l limits) (*result, error) {
	r := &result{}
	r.log, r.final = t.changes(g.table, w.mode)
	r.in = batchOf(g.table, r.log)
	return g.rerun(ctx, r, w, l)
}

// rerun maps the rows of a result in another way.
func (g *target) rerun(ctx context.Context, of *result, w way, l limits) (*result, error) {
	r := &result{way: w, Transform: g.prepared[w.mode], log: of.log, final: of.final, in: of.in, outcomes: make([]outcome, of.in.Len)}
	in := r.in
	if w.reversed {
		order := make([]int32, in.Len)
		for i := range order {
			order[i] = int32(in.Len - 1 - i)
		}
		in = in.Take(order)
		defer slices.Reverse(r.outcomes)
	}
	for start := 0; start < in.Len; {
		plan, _, err := g.plan(ctx, w)
		if err != nil {
			return nil, classify(err, w)
		}
		for more := true; more && err == nil; more = start < in.Len && !w.alone {
			end := changes.Cut(in, start, cmp.Or(w.rows, g.engines[0].BatchRows, batchRows), batchBytes)
			err = l.within(ctx, func(ctx context.Context) error {
				return call(ctx, transformOf(plan), in.Slice(start, end), r.outcomes[start:end])
			})
			start = end
		}
		if err := errors.Join(classify(err, w), plan.Close()); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// within calls f, unless it is too late, and stops it when it is.
func (l limits) within(ctx context.Context, f func(context.Context) error) error {
	bounded, cancel := ctx, func() {}
	switch {
	case !l.end.IsZero() && time.Now().After(l.end):
		return errOutOfTime
	case l.patience > 0:
		bounded, cancel = context.WithTimeoutCause(ctx, l.patience, runtime.ErrTimeout)
	case !l.end.IsZero():
		bounded, cancel = context.WithDeadlineCause(ctx, l.end.Add(grace), errCutOff)
	}
	defer cancel()
	err := f(bounded)
	if err != nil && bounded.Err() != nil {
		return context.Cause(bounded)
	}
	return err
}

// call maps one batch, and fills in its outcomes. A trap or an invalid value on any row is its error.
func call(ctx context.Context, t *runtime.Transform, in *changelog.Batch, outcomes []outcome) (err error) {
	out := &runtime.Output{Rows: in.Len}
	if t.NeedsRows() {
		input := runtime.Input{Rows: in.Len, Columns: in.Project(t.Reply.Reads).Columns}
		for range t.Reply.Metadata {
			input.Columns = append(input.Columns, changes.Times(in))
		}
		if t.Reply.Kinds {
			input.Kinds = in.Kinds
		}
		if out, err = t.Map(ctx, input); err != nil {
			return err
		}
	}
	for j := range out.Rows {
		o := &outcomes[sourceOf(out, j)]
		if o.end = j + 1; o.out == nil {
			o.out, o.start = out, j
		}
	}
	for n, side := range out.Side {
		for j := 0; side != nil && j < side.Rows; j++ {
			o := &outcomes[sourceOf(side, j)]
			o.side = append(text.AppendRowJSON(append(o.side, t.SideTables[n].ID.Name+" "...), t.SideTables[n], side.Columns, j), '\n')
		}
	}
	// A job fails a row that has no value for an untouched column which has become NOT NULL.
	for c, from := range t.Lineage {
		for i := 0; from != catalog.Computed && t.Table.Columns[c].NotNull && i < in.Len; i++ {
			if outcomes[i].out != nil && in.Columns[from].IsNull(i) {
				outcomes[i] = outcome{err: fault.Null(t.Table.Columns[c].Name)}
			}
		}
	}
	for _, e := range out.Errors {
		if errors.Is(e.Err, runtime.ErrTrap) || errors.Is(e.Err, runtime.ErrBadOutput) {
			return e.Err
		}
		outcomes[e.Row] = outcome{err: e.Err}
	}
	return nil
}

func sourceOf(out *runtime.Output, j int) int {
	if out.Sources == nil {
		return j
	}
	return int(out.Sources[j])
}

func (o outcome) kind(j int, input abi.RowKind) abi.RowKind {
	if o.out.Kinds == nil {
		return input
	}
	return o.out.Kinds[j]
}

// same reports whether row i came out the same in two results. The wording of an error may differ.
func (r *result) same(other *result, i int) bool {
	a, b, kind := r.outcomes[i], other.outcomes[i], r.in.Kind(i)
	if (a.err == nil) != (b.err == nil) || a.end-a.start != b.end-b.start || !slices.Equal(a.side, b.side) {
		return false
	}
	for j, k := a.start, b.start; j < a.end; j, k = j+1, k+1 {
		for c, v := range a.out.Columns {
			if !v.Same(j, b.out.Columns[c], k) {
				return false
			}
		}
		if a.kind(j, kind) != b.kind(k, kind) {
			return false
		}
	}
	return true
}

// output returns the whole rows that came of the input rows from start to end, and the input row behind each.
func (r *result) output(start, end int) (b *changelog.Batch, sources []int32) {
	b, sources = changelog.NewBatch(r.Table, end-start), []int32{}
	for i := start; i < end; i++ {
		for o, j := r.outcomes[i], r.outcomes[i].start; j < o.end; j++ {
			computed := o.out.Columns
			for c, from := range r.Lineage {
				if from == catalog.Computed {
					b.Columns[c].AppendRange(computed[0], j, j+1)
					computed = computed[1:]
				} else {
					b.Columns[c].AppendRange(r.in.Columns[from], i, i+1)
				}
			}
			b.EndRow(o.kind(j, r.in.Kind(i)))
			sources = append(sources, int32(i))
		}
	}
	return b, sources
}
