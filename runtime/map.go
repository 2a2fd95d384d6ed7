package runtime

import (
	"context"
	"errors"
	"fmt"
	"math"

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

// Map runs the guest over a batch, on an instance that no other caller is
// using. A trap costs only the row that causes it, and a batch that is too big
// for the memory limit is mapped in parts. A timeout or a reply that breaks the
// ABI is an error of the whole batch. The Transform stays usable after either.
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
	reply, trap, err := m.attempt(ctx, arg)
	switch {
	case err != nil:
		return nil, err
	case trap != nil:
		return m.inParts(ctx, arg, trap, in.StopAtError)
	}
	return newOutput(reply, m.rowErrors(nil, reply, 0)), nil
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

// attempt maps some rows. It gives a reply, or a trap, or an error that ends
// the batch. A trap is held against a single row only on a fresh instance,
// where the rows before it cannot be to blame.
func (m *mapper) attempt(ctx context.Context, arg *batch.Argument) (reply *batch.Reply, trap, err error) {
	if m.instance == nil {
		if m.instance, err = m.acquire(ctx); err != nil {
			return nil, nil, err
		}
	}
	i, fresh := m.instance, !m.instance.used
	i.used, m.instance = true, nil
	header, err := i.call(ctx, abi.ExportMapRows, arg.Size(), arg.Write)
	if err == nil {
		if reply, err = m.shape.Read(i.guest.Memory(), header, arg); err == nil {
			i.flush()
			m.instance = i
			return reply, nil, nil
		}
		err = m.session.badReply(abi.ExportMapRows, err)
	}
	switch {
	case !errors.Is(err, ErrTrap):
		return nil, nil, i.abandon(err)
	case arg.Rows == 1 && fresh:
		return nil, i.abandon(err), nil
	}
	// These rows will be tried again, and would repeat their log.
	if i.close(); arg.Rows > 1 {
		return nil, err, nil
	}
	if m.instance, err = m.newInstance(ctx); err != nil {
		return nil, nil, err
	}
	return m.attempt(ctx, arg)
}

// A trap costs a new instance, and a call that succeeds costs a hundredth of
// that. So parts shrink fast after a trap, and grow only after a calm run.
const (
	splitFactor = 16
	calmCalls   = 2 * splitFactor
)

// maxJoinedBytes bounds the output of all the parts, each of which may fill the
// guest's memory. Beyond 2 GiB, offsets would overflow.
func maxJoinedBytes(memory, input int64) int64 { return min(8*max(memory, input), math.MaxInt32) }

// inParts maps a batch that has trapped, from left to right.
func (m *mapper) inParts(ctx context.Context, arg *batch.Argument, trap error, stopAtError bool) (*Output, error) {
	whole, failed := m.shape.Empty(), []RowError(nil)
	maxBytes := maxJoinedBytes(m.session.memory, int64(arg.Size()))
	var reply *batch.Reply
	for start, rows, step, calm := 0, arg.Rows, arg.Rows, 0; ; {
		switch {
		case trap == nil:
			if whole.Bytes+reply.Bytes > maxBytes {
				return nil, m.session.fail(ErrBadOutput, "one batch gives more than %s of output; lower --batch-rows", sizeText(maxBytes))
			}
			whole.Append(reply, arg, start)
			failed, start = m.rowErrors(failed, reply, start), start+rows
			if calm++; calm == calmCalls {
				step, calm = min(step*splitFactor, arg.Rows), 0
			}
		case rows == 1:
			failed, start, calm = append(failed, RowError{start, trap}), start+1, 0
		default:
			step, calm = max(rows/splitFactor, 1), 0
		}
		if start == arg.Rows || stopAtError && len(failed) > 0 {
			return newOutput(whole, failed), nil
		}
		rows = min(step, arg.Rows-start)
		var err error
		if reply, trap, err = m.attempt(ctx, arg.Slice(start, start+rows)); err != nil {
			return nil, err
		}
	}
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
