package jdbc

import (
	"context"
	"errors"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
)

// In a job that skips failed rows, a row that the database refuses is one of them.
// Rows are written many at once, so the refused ones are found by halving.

// refuser reports a row of a batch that is left out. deletes says that its old version is gone too.
type refuser = func(row int, deletes bool, err error)

func isRowFault(err error) bool {
	_, ours := errors.AsType[rowError](err)
	return ours || errors.Is(err, errOtherRow) || errors.Is(err, errOrphan) || database.RefusesRow(err)
}

// EncodeSkipping is Encode for a job that skips failed rows.
func (s *sink) EncodeSkipping(stream int, b *changelog.Batch, refuse refuser) (func(context.Context) error, error) {
	if s.query != "" {
		return func(ctx context.Context) error { return database.Transient(s.runQuery(ctx, b, refuse)) }, nil
	}
	t := s.byStream[stream]
	e, err := t.encode(s.session.DB, b)
	if err != nil && !isRowFault(err) {
		return nil, err
	}
	return func(ctx context.Context) error { return s.explain(t.named(t.writeSkipping(ctx, b, e, refuse))) }, nil
}

// Settle writes what is held back, so that no row is refused after it.
func (s *sink) Settle(ctx context.Context) error { return s.explain(s.session.reconcile(ctx)) }

// vet encodes b, unless e is that already, and has the server judge its doubtful values.
// A refusal leaves the transaction fit to go on.
func (t *target) vet(ctx context.Context, b *changelog.Batch, e *encoded) (_ *encoded, err error) {
	if e == nil {
		if e, err = t.encode(t.session.DB, b); err != nil {
			return nil, err
		}
	}
	if e.doubts != nil {
		err = t.session.attempt(ctx, func() error { return t.session.resolve(ctx, e.doubts) })
		e.doubts = nil
	}
	return e, err
}

// writeSkipping writes the rows whose values their columns can hold. e is nil unless b has been encoded.
func (t *target) writeSkipping(ctx context.Context, b *changelog.Batch, e *encoded, refuse refuser) (err error) {
	if e, err = t.vet(ctx, b, e); err == nil {
		e.refuse = refuse
		return t.write(ctx, e)
	}
	if !isRowFault(err) {
		return err
	}
	// The two halves of an update stay together.
	middle := b.Len / 2
	if middle > 0 && b.Kind(middle-1) == abi.UpdateBefore {
		middle++
	}
	if middle == 0 || middle == b.Len {
		return t.writeFaultyChange(ctx, b, err, refuse)
	}
	if err := t.writeSkipping(ctx, b.Slice(0, middle), nil, refuse); err != nil {
		return err
	}
	return t.writeSkipping(ctx, b.Slice(middle, b.Len), nil, func(row int, deletes bool, err error) { refuse(middle+row, deletes, err) })
}

// writeFaultyChange takes one row, or one update, with a value that the table cannot hold.
func (t *target) writeFaultyChange(ctx context.Context, b *changelog.Batch, fault error, refuse refuser) error {
	// A row that cannot even be deleted has a key that the table cannot hold, and so was never there.
	alone := func(i int, kind abi.RowKind) (written bool, err error) {
		one := b.Take([]int32{int32(i)})
		one.Kinds = []abi.RowKind{kind}
		e, err := t.vet(ctx, one, nil)
		if isRowFault(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		e.refuse = func(_ int, deletes bool, err error) { refuse(i, deletes, err) }
		return true, t.write(ctx, e)
	}
	last := b.Len - 1
	if !b.Kind(last).Adds() {
		return nil
	}
	if written, err := alone(last, b.Kind(last)); err != nil || written {
		return err // only the old row was at fault
	}
	deletes := false
	if b.Kind(last) == abi.UpdateAfter && t.dropsRefused() {
		var err error
		if deletes, err = alone(0, abi.Delete); err != nil {
			return err
		}
	}
	refuse(last, deletes, fault)
	return nil
}

// dropsRefused reports whether a refused update deletes the old row, as any other failed update does.
// Where that would cascade or fire a trigger the old row stays, since the source has not deleted it.
func (t *target) dropsRefused() bool {
	return t.mode != abi.Append && len(t.rules.Incoming) == 0 && len(t.rules.DeleteTriggers) == 0
}

// verdict is why the database refused a row.
type verdict struct {
	row
	err error
}

// sift writes all the rows that the database takes, and returns the others.
func (t *target) sift(ctx context.Context, rows []row, write func([]row) error) ([]verdict, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	err := t.session.attempt(ctx, func() error { return write(rows) })
	switch {
	case !isRowFault(err):
		return nil, err
	case len(rows) == 1:
		return []verdict{{rows[0], err}}, nil
	}
	first, err := t.sift(ctx, rows[:len(rows)/2], write)
	if err != nil {
		return nil, err
	}
	second, err := t.sift(ctx, rows[len(rows)/2:], write)
	return append(first, second...), err
}

// insertSkipping inserts a batch straight into the table.
func (t *target) insertSkipping(ctx context.Context, e *encoded) error {
	refused, err := t.sift(ctx, e.rows(), func(rows []row) error { return t.writer(t.name()).insert(ctx, rows) })
	for _, v := range refused {
		v.refuse(v.i, false, v.err)
	}
	return err
}

// applySkipping is for a window that the table has refused as a whole, and whose rows may be deleted and inserted.
func (t *target) applySkipping(ctx context.Context, w window) error {
	live, dead, _ := t.split(w)
	out := t.writer(t.name())
	write := func(rows []row) error { return t.replace(ctx, rows) }
	if t.dropsRefused() { // the old rows all go, which frees their unique values too
		dead = append(dead, live...)
		write = func(rows []row) error { return out.insert(ctx, rows) }
	}
	if _, err := out.remove(ctx, dead); err != nil {
		return err
	}
	refused, err := t.sift(ctx, live, write)
	for _, v := range refused {
		v.refuse(v.i, t.dropsRefused() && v.batch.Kind(v.i) == abi.UpdateAfter, v.err)
	}
	return err
}
