package runtime

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime/internal/batch"
)

// Input is a batch for a Transform.
type Input struct {
	// Rows is the length of each column.
	Rows int
	// Columns are those in the Transform's Reply.Reads, then those in its Reply.Metadata.
	Columns []*abi.Vector
	// Kinds has one for each row, or is nil if all are +I.
	Kinds []abi.RowKind
	// StopAtError says that the caller will fail at the first bad row. Output
	// and errors for the rows after that one may then be missing.
	StopAtError bool
}

// Output is what a Transform made of a batch. It shares no memory with the guest.
type Output struct {
	// Rows is the length of each column.
	Rows int
	// Columns are the computed ones, in table order.
	Columns []*abi.Vector
	// Sources has the input row behind each row, and is nil if row i comes from
	// row i. A row that failed is behind none.
	Sources []int32
	// Kinds is nil unless the guest set them.
	Kinds []abi.RowKind
	// Errors lists the input rows that failed, in rising order.
	Errors []RowError
	// Side has an Output for each of the Transform's SideTables.
	Side []*Output
}

// RowError is an input row that failed.
type RowError struct {
	// Row is its index in the Input.
	Row int
	// Err is an ErrTrap if the guest trapped on the row; its first line is the
	// message, and any further lines are frames. It is an ErrBadOutput if the guest
	// gave a value that its column cannot hold, and neither if it refused the row.
	Err error
}

// SlowRow is the error of a Map in which one row ran out of time. It is an ErrTimeout.
type SlowRow struct {
	// Start and End bound the row in the Input. A guest that works on kinds is timed on both rows of an update.
	Start, End int
	err        error
}

func (e *SlowRow) Error() string { return e.err.Error() }
func (e *SlowRow) Unwrap() error { return e.err }

// Map runs the guest over a batch, on an instance that no other caller is
// using. A trap costs only the row that causes it, and a batch that is too big
// for the memory limit or the time limit is mapped in parts. A *SlowRow, a
// capability that is not allowed and a reply that breaks the ABI are errors of the
// whole batch. The Transform stays usable after each.
func (t *Transform) Map(ctx context.Context, in Input) (*Output, error) {
	r := t.session.module.runtime
	if !r.enter() {
		return nil, t.session.closed()
	}
	defer r.busy.Done()
	if err := t.checkInput(in); err != nil {
		return nil, t.session.fail(nil, "bad input: %v", err)
	}
	if in.Rows == 0 || t.Table == nil {
		return newOutput(t.shape.Empty(), nil), nil
	}
	if !t.NeedsRows() {
		return &Output{Rows: in.Rows}, nil
	}
	arg := &batch.Argument{Rows: in.Rows, Columns: batch.Scrub(in.Columns)}
	if t.shape.Kinds {
		if arg.Kinds = in.Kinds; arg.Kinds == nil {
			arg.Kinds = make([]abi.RowKind, in.Rows)
		}
	}
	m := &mapper{Transform: t}
	defer func() {
		if m.instance != nil {
			t.release(m.instance)
		}
	}()
	return m.inParts(ctx, arg, in.StopAtError)
}

func (t *Transform) checkInput(in Input) error {
	switch {
	case in.Rows < 0 || in.Rows > math.MaxInt32 || in.Kinds != nil && len(in.Kinds) != in.Rows:
		return fmt.Errorf("it has %d rows and %d kinds", in.Rows, len(in.Kinds))
	case len(in.Columns) != len(t.inputs):
		return fmt.Errorf("it has %d columns, but the transform reads %d", len(in.Columns), len(t.inputs))
	}
	for i, v := range in.Columns {
		if v == nil || v.Len != in.Rows || !v.Type.Equal(t.inputs[i]) {
			return fmt.Errorf("column %d is not %d values of %s", i, in.Rows, t.inputs[i])
		}
	}
	return nil
}

func newOutput(reply *batch.Reply, failed []RowError) *Output {
	out := &Output{Rows: reply.Len, Columns: reply.Columns, Sources: reply.Sources, Kinds: reply.Kinds, Errors: failed}
	for _, side := range reply.Side {
		out.Side = append(out.Side, &Output{Rows: side.Len, Columns: side.Columns, Sources: side.Sources})
	}
	return out
}

// mapper is one call of Map.
type mapper struct {
	*Transform
	instance *instance // nil until it is needed, and after a failure
}

// attempt maps some rows, which may take the time in budget. Without a reply it
// gives a setback, which is a trap or a timeout in those rows; or an error that ends
// the batch. last says that the rows will not be tried again after a timeout.
func (m *mapper) attempt(ctx context.Context, arg *batch.Argument, budget time.Duration, last bool) (
	reply *batch.Reply, setback, err error,
) {
	for mustBeFresh := false; ; {
		var i *instance
		var fresh bool
		i, err = m.take(ctx, mustBeFresh)
		if err == nil {
			fresh, i.used = !i.used, true
			reply, err = m.call(ctx, i, arg, budget)
		}
		use, used := errors.AsType[*ungrantedUse](err)
		switch {
		case err == nil:
			i.flush()
			m.instance = i
			return reply, nil, nil
		case used:
			i.close()
			if err = m.grantLate(use); err != nil {
				return nil, nil, err
			}
			continue
		case i == nil:
			return nil, nil, err
		case !errors.Is(err, ErrTrap) && !errors.Is(err, ErrTimeout):
			return nil, nil, i.abandon(err)
		case errors.Is(err, ErrTimeout) && last, arg.Rows == 1 && fresh:
			return nil, i.abandon(err), nil
		}
		// These rows will be tried again, and would repeat their log.
		i.close()
		if arg.Rows > 1 {
			return nil, err, nil
		}
		// A trap is held against a row only on a fresh instance, where the rows before it cannot be to blame.
		mustBeFresh = true
	}
}

// take returns the instance for the next call.
func (m *mapper) take(ctx context.Context, mustBeFresh bool) (*instance, error) {
	i := m.instance
	m.instance = nil
	switch {
	case i != nil:
		return i, nil
	case mustBeFresh:
		return m.newInstance(ctx)
	}
	return m.acquire(ctx)
}

// call gives the rows to an instance, and accounts for the time that they took.
func (m *mapper) call(ctx context.Context, i *instance, arg *batch.Argument, budget time.Duration) (*batch.Reply, error) {
	header, err := i.call(ctx, abi.ExportMapRows, budget, arg.Size(), arg.Write)
	m.spent.Add(int64(i.ran))
	if err != nil {
		return nil, err
	}
	reply, err := m.shape.Read(i.guest.Memory(), header, arg)
	if err != nil {
		return nil, m.session.badReply(abi.ExportMapRows, err)
	}
	m.pace(arg.Rows, i.ran)
	return reply, nil
}

// maxJoinedBytes bounds the output of all the parts, each of which may fill the
// guest's memory. Beyond 2 GiB, offsets would overflow.
func maxJoinedBytes(memory, input int64) int64 { return min(8*max(memory, input), math.MaxInt32) }

// inParts maps a batch from left to right, in one call if that is safe.
func (m *mapper) inParts(ctx context.Context, arg *batch.Argument, stopAtError bool) (*Output, error) {
	var whole *batch.Reply
	var failed []RowError
	var maxBytes int64
	limit := m.session.timeout
	cut := cutter{rows: arg.Rows, kinds: arg.Kinds, trapRows: arg.Rows}
	for start := 0; start < arg.Rows && (!stopAtError || len(failed) == 0); {
		end, part := cut.next(start, int(min(m.callRows.Load(), int64(arg.Rows)))), arg
		if end-start < arg.Rows {
			part = arg.Slice(start, end)
		}
		if err := m.checkSpent(); err != nil {
			return nil, err
		}
		last := cut.indivisible(start, end)
		reply, setback, err := m.attempt(ctx, part, cut.budget(start, end, limit), last)
		if err != nil {
			return nil, err
		}
		if setback == nil {
			m.earn(part.Rows)
			if part == arg {
				return newOutput(reply, m.rowErrors(nil, reply, 0)), nil
			}
		}
		if whole == nil {
			whole, maxBytes = m.shape.Empty(), maxJoinedBytes(m.session.memory, int64(arg.Size()))
		}
		switch {
		case setback == nil:
			if whole.Bytes+reply.Bytes > maxBytes {
				return nil, m.session.fail(ErrBadOutput, "one batch gives more than %s of output; lower --batch-rows", sizeText(maxBytes))
			}
			whole.Append(reply, arg, start)
			failed, start = m.rowErrors(failed, reply, start), end
			cut.succeeded()
		case errors.Is(setback, ErrTimeout) && last:
			return nil, &SlowRow{start, end, setback}
		case errors.Is(setback, ErrTimeout):
			cut.timedOut(start, end, m.startup > limit/retryShare)
			m.callRows.Store(int64(cut.retryRows))
		case part.Rows == 1:
			failed, start, cut.calm = append(failed, RowError{start, setback}), end, 0
		default:
			cut.trapped(start, end)
		}
	}
	return newOutput(whole, failed), nil
}

// earn credits the guest with the time that some finished rows may take under Options.SpareTime.
func (t *Transform) earn(rows int) {
	const rowsPerLimit = 4096
	t.spent.Add(-int64(min(t.session.timeout, time.Hour) / rowsPerLimit * time.Duration(rows)))
}

func (t *Transform) checkSpent() error {
	if t.spareTime == 0 || time.Duration(t.spent.Load()) <= t.spareTime {
		return nil
	}
	return t.session.fail(ErrTimeout, "its rows are slow, and have used up the %v that one request may add to their usual time; "+
		"send fewer at once, or raise --query-timeout", t.spareTime)
}

// rowErrors appends the errors in the reply to the rows from start on.
func (t *Transform) rowErrors(list []RowError, reply *batch.Reply, start int) []RowError {
	for _, e := range reply.Errors {
		var kind error
		if e.Invalid {
			kind = ErrBadOutput
		}
		list = append(list, RowError{start + e.Row, t.session.failAt(kind, e.Message, nil)})
	}
	return list
}
