package jdbc

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/database"
)

// hold keeps staged rows in memory, in their order, so that one which is refused can be told. Past a limit it gives up.
func (st *stage) hold(rows []row) {
	const maxHeld = 4 * windowRows
	if len(rows) == 0 {
		return
	}
	st.unheld = st.unheld || rows[0].refuse == nil || len(st.held)+len(rows) > maxHeld
	if st.unheld {
		st.held = nil
	} else {
		st.held = append(st.held, rows...)
	}
}

// release forgets the held rows whose keys a window changes again.
func (st *stage) release(w window) {
	st.held = slices.DeleteFunc(st.held, func(r row) bool {
		_, changes := w.byKey[r.key()]
		return changes
	})
}

// write updates and inserts the staged rows, or those that the tables take if the job skips the others.
func (r *reconciler) write(ctx context.Context) error {
	// Leaving a row out can make another fail, as its child does.
	const rounds = 8
	for range rounds {
		if !slices.ContainsFunc(r.pending, func(t *target) bool { return len(t.stage.held) > 0 }) {
			break
		}
		// The refused rows are those that do not fit even after the remedies, which are then undone.
		refused := map[*target]map[int64]verdict{}
		restore := r.save()
		err := r.attempt(ctx, func() error {
			fault := r.writeAll(ctx)
			if !isRowFault(fault) {
				return fault
			}
			return cmp.Or(r.each(func(t *target, ctx context.Context) (err error) {
				refused[t], err = t.findRefused(ctx, database.IsConflict(fault))
				return err
			})(ctx), fault)
		})
		if !isRowFault(err) || !slices.ContainsFunc(r.pending, func(t *target) bool { return len(refused[t]) > 0 }) {
			return err
		}
		restore()
		if err := r.each(func(t *target, ctx context.Context) error { return t.unstage(ctx, refused[t]) })(ctx); err != nil {
			return err
		}
	}
	return r.writeAll(ctx)
}

// save returns a function that puts back what is known of the stages, for after a rollback.
func (r *reconciler) save() (restore func()) {
	before, stages := *r, map[*target]stage{}
	for _, t := range r.pending {
		saved := *t.stage
		saved.indexed = maps.Clone(saved.indexed)
		stages[t] = saved
	}
	return func() {
		for _, t := range r.pending {
			t.stage = nil
			if saved, ok := stages[t]; ok {
				t.stage = &saved
			}
		}
		*r = before
	}
}

// findRefused writes the held rows that the table takes, and returns the others by their numbers.
// A conflict counts only if the remedies for conflicts have had their turn.
func (t *target) findRefused(ctx context.Context, conflicts bool) (map[int64]verdict, error) {
	s, st := t.session, t.stage
	serials, err := s.serials(ctx, st.rows+" x")
	if err != nil {
		return nil, err
	}
	write := func(which string) []string {
		insert := t.insertFrom(st.rows, which, t.matchesRows())
		if update := t.updateRows(which); update != "" && t.matchesRows() {
			return []string{update, insert}
		}
		return []string{insert}
	}
	// A row may need another of the same table to be there first.
	blocked := serials[:len(st.held)]
	for before := len(blocked) + 1; len(blocked) < before; {
		before = len(blocked)
		if blocked, err = t.tryStatements(ctx, st.rows, blocked, write, before); err != nil {
			return nil, err
		}
	}
	refused := map[int64]verdict{}
	for _, n := range blocked {
		fault := s.attempt(ctx, func() error { return s.run(ctx, write(among([]int64{n}))...) })
		if !isRowFault(fault) {
			return nil, fault
		}
		if conflicts || !database.IsConflict(fault) {
			i, _ := slices.BinarySearch(serials, n)
			refused[n] = verdict{st.held[i], fault}
		}
	}
	return refused, nil
}

// unstage leaves refused rows out.
func (t *target) unstage(ctx context.Context, refused map[int64]verdict) error {
	st, deletes := t.stage, t.matchesRows() && t.dropsRefused()
	left := map[row]bool{}
	for _, n := range slices.Sorted(maps.Keys(refused)) {
		statements := []string{fmt.Sprintf("DELETE FROM %s WHERE %s = %d", st.rows, serial, n)}
		if deletes {
			statements = slices.Insert(statements, 0, t.deleteFrom(st.rows, among([]int64{n})))
		}
		if err := t.session.run(ctx, statements...); err != nil {
			return err
		}
		v := refused[n]
		v.refuse(v.i, deletes && v.batch.Kind(v.i) == abi.UpdateAfter, v.err)
		left[v.row] = true
	}
	st.held = slices.DeleteFunc(st.held, func(r row) bool { return left[r] })
	return nil
}
