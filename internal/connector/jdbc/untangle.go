package jdbc

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/internal/database"
)

// manyRows is where one statement for all rows, though it may touch some needlessly, is better than some for each.
const manyRows = 200

// untangle frees the unique values that rows hold now and will not in the end, so that others can take them.
// It asks the database what fits, and so needs no knowledge of partial, expression or exclusion indexes.
//
// Rows that hand values down a chain need only the right order. Rows that trade in a circle need
// a spare value for a moment: best the one that the source used, which meets every check.
func (t *target) untangle(ctx context.Context, inBulk bool) error {
	unique, st := t.uniqueColumns(), t.stage
	if !t.matchesRows() || len(unique) == 0 {
		return nil
	}
	if err := t.parkGone(ctx, unique, inBulk); err != nil {
		return err
	}
	tangled := t.joined(st.rows) + " WHERE " + t.differs(unique)
	blocked, err := t.session.serials(ctx, tangled)
	if err != nil {
		return err
	}
	if inBulk {
		if blocked, err = t.tryRows(ctx, st.rows, blocked, t.updateRows, manyRows); err != nil {
			return err
		}
		if len(blocked) >= manyRows {
			if parked, err := t.parkAll(ctx, st.rows, unique, t.changes); err != nil || parked {
				return err
			}
		}
	}
	if _, err := t.unwind(ctx, blocked, 2); err != nil {
		return err
	}
	if err := t.replay(ctx, tangled); err != nil {
		return err
	}
	if blocked, err = t.session.serials(ctx, tangled); err != nil {
		return err
	}
	return t.breakCircles(ctx, blocked, unique)
}

// uniqueColumns returns the columns, outside the key, by which one row may stand in another's way.
func (t *target) uniqueColumns() []int {
	l := t.layout.Load()
	return slices.DeleteFunc(t.updatable(), func(c int) bool { return !t.rules.InUniqueIndex(l.names[c]) })
}

// changes says that a staged row gives a column another value.
func (t *target) changes(c int) string { return t.differs([]int{c}) }

func (t *target) updateRows(which string) string {
	if len(t.updatable()) == 0 {
		return ""
	}
	return t.copyFrom(t.stage.rows, which+" AND "+t.differs(t.updatable()))
}

// breakCircles parks the blocked rows. If there are spare values for only some, it takes turns with them.
func (t *target) breakCircles(ctx context.Context, blocked []int64, unique []int) error {
	parked := map[int64]bool{}
	for len(blocked) > 0 {
		waiting := slices.DeleteFunc(slices.Clone(blocked), func(n int64) bool { return parked[n] })
		done, err := t.parkEach(ctx, t.stage.rows, waiting, unique, t.changes)
		if err != nil || len(done) == len(waiting) {
			return err
		}
		for _, n := range done {
			parked[n] = true
		}
		before := len(blocked)
		if blocked, err = t.unwind(ctx, blocked, before); err != nil || len(blocked) == before {
			return err
		}
	}
	return nil
}

// unwind updates rows in passes, forward and backward by turns, while that gets any through. It returns the others.
func (t *target) unwind(ctx context.Context, blocked []int64, passes int) (_ []int64, err error) {
	for before := len(blocked) + 1; passes > 0 && len(blocked) < before; passes-- {
		before = len(blocked)
		slices.Reverse(blocked)
		if blocked, err = t.tryRows(ctx, t.stage.rows, blocked, t.updateRows, before); err != nil {
			return nil, err
		}
	}
	return blocked, nil
}

// replay takes the tangled rows through the values that the source gave them, in its order.
func (t *target) replay(ctx context.Context, tangled string) error {
	s, st := t.session, t.stage
	if len(st.versions) == 0 {
		return nil
	}
	keys, err := t.keysOf(ctx, tangled)
	if err != nil || keys == "" {
		return err
	}
	history, err := t.temporary(ctx, t.layout.Load().all())
	if err != nil {
		return err
	}
	if err := t.writer(history).insert(ctx, st.versions); err != nil {
		return err
	}
	st.versions = nil
	if err := t.index(ctx, history, serial); err != nil {
		return err
	}
	steps, err := s.serials(ctx, history+" x WHERE "+t.hasKeyIn("x", keys))
	for i := 0; err == nil && i < len(steps); i++ {
		_, err = s.try(ctx, t.copyFrom(history, among(steps[i:i+1])))
	}
	return err
}

// among says that row x has one of these numbers.
func among(serials []int64) string {
	list := make([]string, len(serials))
	for i, n := range serials {
		list[i] = strconv.FormatInt(n, 10)
	}
	return "x." + serial + " IN (" + strings.Join(list, ",") + ")"
}

// tryRows runs a statement on rows of the temporary table x, halving them to find those that the database refuses.
// It returns those, and all that follow once it has found limit of them.
func (t *target) tryRows(ctx context.Context, x string, serials []int64, statement func(which string) string, limit int) ([]int64, error) {
	if statement("") == "" {
		return nil, nil
	}
	return t.tryStatements(ctx, x, serials, func(which string) []string { return []string{statement(which)} }, limit)
}

func (t *target) tryStatements(ctx context.Context, x string, serials []int64, statements func(which string) []string, limit int) ([]int64, error) {
	const rowsAtOnce = 512
	var blocked []int64
	var try func(part []int64) error
	try = func(part []int64) error {
		if len(blocked) >= limit {
			blocked = append(blocked, part...)
			return nil
		}
		err := t.session.attempt(ctx, func() error { return t.session.run(ctx, statements(among(part))...) })
		switch {
		case !database.IsRefusal(err):
			return err
		case len(part) == 1:
			blocked = append(blocked, part[0])
			return nil
		}
		if err := try(part[:len(part)/2]); err != nil {
			return err
		}
		return try(part[len(part)/2:])
	}
	if len(serials) == 0 {
		return nil, nil
	}
	if err := t.index(ctx, x, serial); err != nil {
		return nil, err
	}
	for part := range slices.Chunk(serials, rowsAtOnce) {
		if err := try(part); err != nil {
			return nil, err
		}
	}
	return blocked, nil
}

// serials returns the numbers of the rows x that a FROM clause gives, in order.
func (s *session) serials(ctx context.Context, from string) (serials []int64, err error) {
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	rows, err := s.conn.QueryContext(ctx, "SELECT x."+serial+" FROM "+from+" ORDER BY 1")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var n int64
		if err := rows.Scan(&n); err != nil {
			return nil, err
		}
		serials = append(serials, n)
	}
	return slices.Compact(serials), rows.Err()
}

// try reports whether the database took a statement. One that it refuses changes nothing.
func (s *session) try(ctx context.Context, statement string, args ...any) (bool, error) {
	err := s.attempt(ctx, func() error {
		_, err := s.exec(ctx, statement, args...)
		return err
	})
	if database.IsRefusal(err) {
		return false, nil
	}
	return err == nil, err
}
