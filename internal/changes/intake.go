package changes

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/fault"
)

var (
	errNoAfter  = errors.New("half an update: this -U is not followed by its +U")
	errNoBefore = errors.New("half an update: this +U has no -U before it; " +
		"if the input holds only new images, read it with --changelog upsert and a key")
)

// Fault is a row that failed.
type Fault struct {
	Position int64
	// Batch and Row give the row; or Batch is nil, and Record has the text that could not be read.
	Batch  *changelog.Batch
	Row    int
	Record string
	Err    error
	// Deletes is set if the row was the new half of an update, which is now a delete.
	Deletes bool
}

func faultOf(r changelog.Reject) Fault {
	return Fault{Position: r.Position, Record: r.Record, Err: r.Err, Deletes: r.Deletes}
}

// Intake holds one stream of a source to its word: no NULL in a NOT NULL
// column, only the kinds of its mode, and whole update pairs. It takes the stream's parts in order.
type Intake struct {
	stream changelog.Stream
	key    []int
	// stop ends a part at its first fault, for a job that fails there.
	stop bool
	// held is a -U that ended the last part.
	held *changelog.Batch
	// afterFault is set while the last record was a bad one that may have been a -U.
	afterFault bool
}

// NewIntake returns an intake. With stop, nothing from the first fault on is admitted.
func NewIntake(s changelog.Stream, stop bool) *Intake {
	return &Intake{stream: s, key: s.Table.KeyIndexes(), stop: stop}
}

// Admit returns the good rows of a part that has positions, and the faults, its rejects among them.
// A bad half of an update counts as dropped: the other half becomes +I or -D.
func (in *Intake) Admit(p changelog.Part) (*changelog.Batch, []Fault) {
	b := p.Batch
	nullable := in.nullsToCheck(b)
	if b.Kinds == nil && len(nullable) == 0 && len(p.Rejects) == 0 && in.held == nil {
		in.afterFault = in.afterFault && b.Len == 0
		return b, nil
	}
	a := admission{Intake: in, batch: b, pending: -1, picker: newPicker(b.Len + 1)}
	first := 0
	if in.held != nil {
		a.batch, a.pending, first, in.held = concat(in.held, b), 0, 1, nil
	}
	rejects := p.Rejects
	for i := first; !in.stop || len(a.faults) == 0; {
		if len(rejects) > 0 && (rejects[0].Row <= i-first || i == a.batch.Len) {
			a.bad(faultOf(rejects[0]))
			rejects = rejects[1:]
			continue
		}
		if i == a.batch.Len {
			break
		}
		a.row(i, nullable)
		i++
	}
	if a.pending >= 0 {
		in.held = a.batch.Slice(a.pending, a.pending+1)
	}
	if in.stop && len(a.faults) > 0 {
		a.faults, in.held = a.faults[:1], nil
	}
	return a.from(a.batch), a.faults
}

// Holding reports whether a -U waits for the next part.
func (in *Intake) Holding() bool { return in.held != nil }

// End returns the fault of a stream that ended in the middle of an update.
func (in *Intake) End() []Fault {
	if in.held == nil {
		return nil
	}
	return []Fault{{Position: in.held.Position(0), Batch: in.held, Err: errNoAfter}}
}

// nullsToCheck returns the NOT NULL columns that may hold a NULL.
func (in *Intake) nullsToCheck(b *changelog.Batch) (columns []int) {
	for i, c := range in.stream.Table.Columns {
		if c.NotNull && slices.ContainsFunc(b.Columns[i].Valid, func(bits byte) bool { return bits != 0xff }) {
			columns = append(columns, i)
		}
	}
	return columns
}

// admission is the state of one call of Admit.
type admission struct {
	*Intake
	picker
	batch *changelog.Batch
	// pending is the row of a -U that waits for its +U, or -1.
	pending int
	faults  []Fault
}

func (a *admission) fault(row int, err error) Fault {
	return Fault{Position: a.batch.Position(row), Batch: a.batch, Row: row, Err: err}
}

func (a *admission) bad(f Fault) {
	known := f.Batch != nil
	a.afterFault = a.pending < 0 && (!known || f.Batch.Kind(f.Row) == abi.UpdateBefore)
	if a.pending >= 0 && !a.stop {
		a.pick(a.pending, abi.Delete)
		f.Deletes = true
	}
	a.pending, a.faults = -1, append(a.faults, f)
}

func (a *admission) row(i int, nullable []int) {
	kind, mode := a.batch.Kind(i), a.stream.Mode
	if a.pending >= 0 && kind != abi.UpdateAfter {
		if a.faults, a.pending = append(a.faults, a.fault(a.pending, errNoAfter)), -1; a.stop {
			return
		}
	}
	if err := a.check(i, nullable); err != nil {
		a.bad(a.fault(i, err))
		return
	}
	switch {
	case mode == abi.Raw || kind == abi.Insert || kind == abi.Delete:
		a.pick(i, kind)
	case kind == abi.UpdateBefore:
		a.pending = i
	case mode == abi.Upsert:
		a.upsert(i)
	case a.pending >= 0:
		a.pick(a.pending, abi.UpdateBefore)
		a.pick(i, abi.UpdateAfter)
		a.pending = -1
	case a.afterFault:
		a.pick(i, abi.Insert)
	default:
		a.faults = append(a.faults, a.fault(i, errNoBefore))
	}
	a.afterFault = false
}

// upsert admits a +U. Its -U, which an upsert stream does not need, matters only if the key changed.
func (a *admission) upsert(i int) {
	kind := abi.UpdateAfter
	if a.pending >= 0 && !same(a.batch, a.key, a.pending, i) {
		a.pick(a.pending, abi.Delete)
		kind = abi.Insert
	}
	a.pick(i, kind)
	a.pending = -1
}

func (a *admission) check(i int, nullable []int) error {
	kind := a.batch.Kind(i)
	if a.stream.Mode == abi.Append && kind != abi.Insert {
		return fmt.Errorf("the row is %s, but the stream is append-only", kind)
	}
	keyOnly := a.stream.Mode == abi.Upsert && !kind.Adds()
	for _, c := range nullable {
		if a.batch.Columns[c].IsNull(i) && (!keyOnly || slices.Contains(a.key, c)) {
			return fault.Null(a.stream.Table.Columns[c].Name)
		}
	}
	return nil
}
