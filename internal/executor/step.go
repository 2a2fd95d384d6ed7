package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/runtime"
)

// maxMultipliedBytes caps the untouched values that one batch's rows may be
// multiplied into. The guest's memory limit does not, since they never enter it.
const maxMultipliedBytes = 512 << 20

// step is the node that runs a transform over one table.
type step struct {
	stage     *Stage
	transform *runtime.Transform
	in, out   *StageTable
	sides     []*StageTable
	key       []int
	// tightened are the untouched columns that are NOT NULL only in the output.
	tightened []int
	// memory has the results of a transform that may not repeat itself.
	memory *changes.Memory
}

func newStep(s *Stage, in *StageTable, tables []*StageTable) *step {
	out := tables[0]
	st := &step{stage: s, transform: out.Transform, in: in, out: out, sides: tables[1:], key: out.Table.KeyIndexes()}
	for i, from := range out.Transform.Lineage {
		if from != catalog.Computed && out.Table.Columns[i].NotNull && !in.Table.Columns[from].NotNull {
			st.tightened = append(st.tightened, i)
		}
	}
	return st
}

func (s *step) run(ctx context.Context, p *pass) error {
	in := p.slots[s.in.slot]
	if in == nil {
		return nil
	}
	counts, start := &p.counts[s.stage.index], time.Now()
	defer func() { counts.Seconds += time.Since(start).Seconds() }()
	counts.RowsIn += int64(in.Len)
	in = p.withoutOpaque(s.stage, s.in.Stream, in, s.leavesUnread)
	if in == nil {
		return nil
	}
	given := in
	result, err := s.call(ctx, in, p.stop)
	if slow, ok := errors.AsType[*runtime.SlowRow](err); ok {
		in = in.Slice(slow.Start, slow.End)
	}
	if err != nil {
		return p.locate(in, s.stage.named(err))
	}
	out, err := s.assemble(in, result)
	if err != nil {
		return p.locate(in, s.stage.named(err))
	}
	out = s.check(out, result)
	for _, e := range result.Errors {
		_, oldKept := slices.BinarySearch(result.Sources, int32(e.Row-1))
		p.fail(s.stage, s.in.Table, changes.Fault{Position: in.Position(e.Row), Batch: in, Row: e.Row, Err: e.Err,
			Deletes: s.out.Mode == abi.Retract && in.Kind(e.Row) == abi.UpdateAfter && oldKept})
	}
	if p.stop && len(result.Errors) > 0 {
		// The rows before the fault still go on: one of them may fail at a later
		// stage, and which error ends the job must not depend on the batch size.
		in = changes.Before(in, result.Errors[0].Row)
		out = keepSources(out, result, func(source int) bool { return source < in.Len })
	}
	if s.memory != nil {
		if out, result.Sources, err = s.memory.Recall(in, s.in.Table.KeyIndexes(), out, result.Sources); err != nil {
			return p.locate(in, s.stage.named(err))
		}
	}
	out = s.settleKinds(in, out, result)
	countOut(counts, out)
	p.put(s.out.slot, out)
	for i, side := range result.Side {
		if side != nil && side.Rows > 0 {
			b := rowsOf(given.Project(nil), side)
			b.Columns, b.Kinds = side.Columns, nil
			countOut(counts, b)
			p.put(s.sides[i].slot, b)
		}
	}
	return nil
}

func (s *step) leavesUnread(column int) bool {
	return !slices.Contains(s.transform.Reply.Reads, column)
}

func (s *step) call(ctx context.Context, in *changelog.Batch, stop bool) (*runtime.Output, error) {
	if !s.transform.NeedsRows() {
		return &runtime.Output{Rows: in.Len}, nil
	}
	reply := s.transform.Reply
	input := runtime.Input{Rows: in.Len, Columns: in.Project(reply.Reads).Columns, StopAtError: stop}
	for range reply.Metadata {
		input.Columns = append(input.Columns, changes.Times(in))
	}
	if reply.Kinds {
		input.Kinds = in.Kinds
	}
	return s.transform.Map(ctx, input)
}

// rowsOf returns a batch of its own with b's row behind each output row.
func rowsOf(b *changelog.Batch, result *runtime.Output) *changelog.Batch {
	same := result.Rows == b.Len
	for i := 0; same && i < len(result.Sources); i++ {
		same = int(result.Sources[i]) == i
	}
	if same {
		return new(*b)
	}
	return b.Take(result.Sources)
}

// assemble puts the computed columns beside the untouched ones. Each row has its source's kind.
func (s *step) assemble(in *changelog.Batch, result *runtime.Output) (*changelog.Batch, error) {
	lineage := s.transform.Lineage
	untouched := in.Project(slices.DeleteFunc(slices.Clone(lineage), func(from int) bool { return from == catalog.Computed }))
	if s.transform.Reply.Multiplies && multipliedSize(untouched, result.Sources) > maxMultipliedBytes {
		return nil, fmt.Errorf("it multiplies %d rows into %d, more than %d MiB; lower --batch-rows, or remove wide columns first",
			in.Len, result.Rows, maxMultipliedBytes>>20)
	}
	out := rowsOf(untouched, result)
	passed, computed := out.Columns, result.Columns
	out.Columns = make([]*abi.Vector, len(lineage))
	for i, from := range lineage {
		if from == catalog.Computed {
			out.Columns[i], computed = computed[0], computed[1:]
		} else {
			out.Columns[i], passed = passed[0], passed[1:]
		}
	}
	if result.Kinds != nil {
		out.Kinds = result.Kinds
	}
	return out, nil
}

func multipliedSize(b *changelog.Batch, sources []int32) (total int64) {
	size := 0
	for i, source := range sources {
		if i == 0 || source != sources[i-1] {
			size = b.Size(int(source), int(source)+1)
		}
		total += int64(size)
	}
	return total
}

func sourceOf(result *runtime.Output, row int) int {
	if result.Sources == nil {
		return row
	}
	return int(result.Sources[row])
}

// check fails the input rows whose output breaks what only the whole row can
// show: a NULL in an untouched NOT NULL column, or one key twice.
func (s *step) check(out *changelog.Batch, result *runtime.Output) *changelog.Batch {
	failed := map[int]bool{}
	fail := func(row int, err error) {
		if source := sourceOf(result, row); !failed[source] {
			failed[source], result.Errors = true, append(result.Errors, runtime.RowError{Row: source, Err: err})
		}
	}
	for _, c := range s.tightened {
		for row := range out.Len {
			if out.Columns[c].IsNull(row) {
				fail(row, fault.Null(s.out.Table.Columns[c].Name))
			}
		}
	}
	if s.transform.Reply.Multiplies && s.key != nil && !s.transform.Reply.Kinds {
		lastSource := map[string]int{}
		for row := range out.Len {
			key, source := string(out.AppendKey(nil, s.key, row)), sourceOf(result, row)
			if last, ok := lastSource[key]; ok && last == source {
				fail(row, fmt.Errorf("it gave two rows with the same key (%s)", strings.Join(s.out.Table.PrimaryKey.Columns, ", ")))
			}
			lastSource[key] = source
		}
	}
	if len(failed) == 0 {
		return out
	}
	slices.SortFunc(result.Errors, func(a, b runtime.RowError) int { return a.Row - b.Row })
	return keepSources(out, result, func(source int) bool { return !failed[source] })
}

// keepSources removes the output of some input rows from out, and from the result's sources.
func keepSources(out *changelog.Batch, result *runtime.Output, keep func(source int) bool) *changelog.Batch {
	rows, sources := []int32{}, []int32{}
	for row := range out.Len {
		if source := sourceOf(result, row); keep(source) {
			rows, sources = append(rows, int32(row)), append(sources, int32(source))
		}
	}
	result.Sources = sources
	return out.Take(rows)
}

func (s *step) settleKinds(in, out *changelog.Batch, result *runtime.Output) *changelog.Batch {
	switch reply := s.transform.Reply; {
	case s.out.Mode == abi.Append:
		out.Kinds = nil
	case s.out.Mode != abi.Retract || out.Kinds == nil:
	case reply.Kinds:
		return changes.Mend(out) // a failed row may have been half of a pair
	default:
		return changes.Rewrite(in.Kinds, out, result.Sources, s.key, reply.Multiplies)
	}
	return out
}
