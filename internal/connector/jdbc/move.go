package jdbc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/database"
)

// move is a change of a row's key. Where anything could tell, it is made by an
// UPDATE, so that ON UPDATE actions fire as they did at the source, and no ON DELETE action does.
type move struct {
	t     *target
	order int64
	// from and to have an argument for each column of the key, by its number in the stream.
	from, to map[int]any
}

// movedRow is a move that is still in a window.
type movedRow struct {
	order    int64
	from, to row
}

// needsMoves reports whether a row must keep its identity when its key changes.
// Otherwise the new key is inserted and the old one deleted, for many rows at once.
func (t *target) needsMoves(visited map[*target]bool) bool {
	if visited[t] {
		return false
	}
	visited[t] = true
	if t.isObservedOutside() || len(t.referencedValues(t.rules.Incoming...)) > 0 || t.hasLooseKey() && len(t.rules.Incoming) > 0 {
		return true
	}
	// A child whose key holds its parent's can only move with it.
	return slices.ContainsFunc(t.children(), func(l link) bool { return l.isInChildsKey() && l.child.needsMoves(visited) })
}

func (t *target) stageMoves(ctx context.Context, pairs []movedRow) (err error) {
	if len(pairs) == 0 || !t.needsMoves(map[*target]bool{}) {
		return nil
	}
	var rows []row
	for _, pair := range pairs {
		rows = append(rows, pair.from, pair.to)
		t.stage.moves = append(t.stage.moves, move{t, pair.order, t.keyArguments(pair.from), t.keyArguments(pair.to)})
	}
	if t.stage.moving == "" {
		if t.stage.moving, err = t.temporary(ctx, t.layout.Load().key); err != nil {
			return err
		}
	}
	return t.writer(t.stage.moving).insertKeys(ctx, rows)
}

// keyArguments copies a row's key, so that its batch can be freed.
func (t *target) keyArguments(r row) map[int]any {
	l, arguments := t.layout.Load(), map[int]any{}
	for _, k := range l.key {
		switch value := bind(t.session.DB, &l.columns[k], r.batch.Columns[k], r.i).(type) {
		case string:
			arguments[k] = strings.Clone(value)
		case []byte:
			arguments[k] = bytes.Clone(value)
		default:
			arguments[k] = value
		}
	}
	return arguments
}

// moveKeys makes the moves in the source's order, in which each new key is free.
// Whatever they miss, the later steps put right by key.
func (r *reconciler) moveKeys(ctx context.Context) error {
	if err := r.each(func(t *target, ctx context.Context) error { return r.noteMoves(ctx, t) })(ctx); err != nil {
		return err
	}
	// A table whose key holds another value of its parent must wait until it is known which of those change.
	var early, late []*target
	for _, t := range r.pending {
		if slices.ContainsFunc(t.parents(), func(l link) bool { return l.isInChildsKey() && !l.refersToKey() }) {
			late = append(late, t)
		} else {
			early = append(early, t)
		}
	}
	cascades := r.cascadedMoves()
	for _, targets := range [][]*target{early, late} {
		var moves []move
		for _, t := range targets {
			moves = append(moves, t.stage.moves...)
		}
		moves = slices.DeleteFunc(moves, func(m move) bool { return m.isAmong(cascades) })
		slices.SortFunc(moves, func(a, b move) int { return cmp.Compare(a.order, b.order) })
		if err := r.makeMoves(ctx, moves); err != nil {
			return err
		}
		for _, t := range targets {
			t.stage.moves = nil
			if err := r.noteValues(ctx, t); err != nil {
				return t.named(err)
			}
		}
	}
	return nil
}

// cascade is what the move of a parent does to the keys of its children in one table.
type cascade struct {
	child           *target
	columns, change string
}

// cascadeOf spells a move as a foreign key sees it, at the child's end or the parent's.
func (l link) cascadeOf(m move, names []string) cascade {
	var change []any
	for i, name := range names {
		own, childs := m.t.columnsNamed([]string{name}), l.child.columnsNamed(l.Columns[i:i+1])
		if len(own) == 1 && len(childs) == 1 && slices.Contains(l.child.layout.Load().key, childs[0]) {
			change = append(change, fmt.Sprint(m.from[own[0]]), fmt.Sprint(m.to[own[0]]))
		}
	}
	return cascade{l.child, fmt.Sprintf("%q", l.Columns), fmt.Sprintf("%q", change)}
}

// cascadedMoves returns the changes that the tables' own ON UPDATE actions will make to keys. The source's
// made the same, so they come as moves too, which must not be made twice.
func (r *reconciler) cascadedMoves() map[cascade]bool {
	cascades := map[cascade]bool{}
	for _, s := range r.shifts {
		if !s.ActsOnUpdate || !s.isInChildsKey() {
			continue
		}
		for _, m := range s.parent.stage.moves {
			if s.changesBy(m) {
				cascades[s.cascadeOf(m, s.Referenced)] = true
			}
		}
	}
	return cascades
}

// changesBy reports whether a move of the parent changes a value that the foreign key refers to.
func (l link) changesBy(m move) bool {
	return slices.ContainsFunc(m.t.columnsNamed(l.Referenced), m.changes)
}

func (m move) changes(c int) bool { return fmt.Sprint(m.from[c]) != fmt.Sprint(m.to[c]) }

func (m move) isAmong(cascades map[cascade]bool) bool {
	return slices.ContainsFunc(m.t.parents(), func(l link) bool {
		return slices.ContainsFunc(m.t.columnsNamed(l.Columns), m.changes) && cascades[l.cascadeOf(m, l.Columns)]
	})
}

func (r *reconciler) makeMoves(ctx context.Context, moves []move) error {
	clearings := 16 // each passes over all the staged rows
	for _, m := range moves {
		attempt := func() error { return r.attempt(ctx, func() error { return r.move(ctx, m.t, m) }) }
		err := attempt()
		if isBlocked(err) && clearings > 0 {
			clearings--
			if err = r.clearTheWay(ctx); err == nil {
				err = attempt()
			}
		}
		switch {
		case isBlocked(err) && m.t.firesOnDelete(map[*target]bool{}):
			return m.t.named(fmt.Errorf("a row's key has changed, and the table does not let it be updated; "+
				"give the foreign keys to it ON UPDATE CASCADE, or refill it with `run --rebuild`: %s", err.Error()))
		case err != nil && !isBlocked(err):
			return m.t.named(err)
		}
	}
	return nil
}

// firesOnDelete reports whether to delete a row could harm something that is not the job's.
func (t *target) firesOnDelete(visited map[*target]bool) bool {
	if visited[t] {
		return false
	}
	visited[t] = true
	return len(t.foreignChildren()) > 0 || len(t.rules.DeleteTriggers) > 0 || len(t.layout.Load().extra) > 0 ||
		slices.ContainsFunc(t.children(), func(l link) bool { return l.isInChildsKey() && l.child.firesOnDelete(visited) })
}

var errKeyTaken = errors.New("the row that had its new key still has children")

// isBlocked reports whether a write might go through after others.
func isBlocked(err error) bool {
	return database.IsRefusal(err) || errors.Is(err, errKeyTaken) || errors.Is(err, errOrphan)
}

// where finds the row that has a key, with arguments that follow the given ones.
func (t *target) where(alias string, key map[int]any, arguments ...any) (string, []any) {
	condition, columns := t.hasKey(alias, len(arguments))
	for _, c := range columns {
		arguments = append(arguments, key[c])
	}
	return " WHERE " + condition, arguments
}

func (r *reconciler) move(ctx context.Context, t *target, m move) error {
	s, l := t.session, t.layout.Load()
	where, arguments := t.where("t", m.from)
	if found, err := s.hasRows(ctx, t.own()+" t"+where, arguments...); err != nil || !found {
		return err
	}
	if follows, err := r.followsParent(ctx, t, m); err != nil || follows {
		return err
	}
	// A row that has the new key is one that the source has deleted.
	where, arguments = t.where("t", m.to)
	for _, link := range t.children() {
		children := t.own() + " t JOIN " + link.child.own() + " c ON " + refersTo(s.DB, link.ForeignKey)
		if found, err := s.hasRows(ctx, children+where, arguments...); err != nil {
			return err
		} else if found {
			return errKeyTaken
		}
	}
	where, arguments = t.where("", m.to)
	if _, err := s.exec(ctx, "DELETE FROM "+t.own()+where, arguments...); err != nil {
		return err
	}
	if err := r.cascadeByHand(ctx, t, m); err != nil {
		return err
	}
	var assignments []string
	var values []any
	for _, k := range l.key {
		values = append(values, m.to[k])
		assignments = append(assignments, t.column("", k)+" = "+s.Placeholder(len(values)))
	}
	where, arguments = t.where("", m.from, values...)
	_, err := s.exec(ctx, overriding(s.DB, "UPDATE")+" "+t.own()+" SET "+strings.Join(assignments, ", ")+where, arguments...)
	return err
}

// followsParent reports whether a move is the source's cascade from a value of a parent, which the table's own makes too.
func (r *reconciler) followsParent(ctx context.Context, t *target, m move) (bool, error) {
	for _, s := range r.shifts {
		if s.child != t || s.refersToKey() || !slices.ContainsFunc(t.columnsNamed(s.Columns), m.changes) {
			continue
		}
		where, arguments := t.where("c", m.from)
		if found, err := r.hasRows(ctx, s.parent.childRows(s.keys, s.ForeignKey)+where, arguments...); err != nil || found {
			return found, err
		}
	}
	return false, nil
}

// cascadeByHand points the job's own children of a row of MySQL at its new key. InnoDB would
// refuse the move if they have no action, or one that comes back to the table where it began.
func (r *reconciler) cascadeByHand(ctx context.Context, t *target, m move) error {
	for _, s := range r.shifts {
		if r.Dialect() != database.MySQL || s.parent != t || !s.refersToKey() || s.isInChildsKey() {
			continue
		}
		var assignments []string
		var values []any
		for i, name := range s.Referenced {
			for _, c := range t.columnsNamed([]string{name}) {
				if value, isKey := m.to[c]; isKey {
					assignments, values = append(assignments, "c."+r.Quote(s.Columns[i])+" = ?"), append(values, value)
				}
			}
		}
		where, arguments := t.where("t", m.from, values...)
		err := r.withoutChecks(ctx, func() error {
			_, err := r.exec(ctx, "UPDATE "+t.own()+" t JOIN "+s.child.own()+" c ON "+refersTo(r.DB, s.ForeignKey)+
				" SET "+strings.Join(assignments, ", ")+where, arguments...)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
