package jdbc

import (
	"bytes"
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
	// from and to have an argument for each column of the key, by its number in the stream.
	from, to map[int]any
}

// needsMoves reports whether a row must keep its identity when its key changes.
// Otherwise the new key is inserted and the old one deleted, for many rows at once.
func (t *target) needsMoves(visited map[*target]bool) bool {
	if visited[t] {
		return false
	}
	visited[t] = true
	if t.isObservedOutside() || len(t.referencedValues(t.rules.Incoming)) > 0 || t.hasLooseKey() && len(t.rules.Incoming) > 0 {
		return true
	}
	// A child whose key holds its parent's can only move with it.
	return slices.ContainsFunc(t.children(), func(l link) bool { return l.isInChildsKey() && l.child.needsMoves(visited) })
}

func (l link) isInChildsKey() bool {
	return slices.ContainsFunc(l.child.columnsNamed(l.Columns), func(c int) bool { return slices.Contains(l.child.layout.Load().key, c) })
}

func (t *target) stageMoves(ctx context.Context, pairs [][2]row) error {
	if len(pairs) == 0 || !t.needsMoves(map[*target]bool{}) {
		return nil
	}
	var rows []row
	for _, pair := range pairs {
		rows = append(rows, pair[0], pair[1])
		t.stage.moves = append(t.stage.moves, move{t.keyArguments(pair[0]), t.keyArguments(pair[1])})
	}
	if err := t.openShifting(ctx); err != nil {
		return err
	}
	return t.writer(t.stage.shifting).insertKeys(ctx, rows)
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
	for _, t := range r.pending {
		cleared := false
		for _, m := range t.stage.moves {
			attempt := func() error { return r.attempt(ctx, func() error { return t.move(ctx, m) }) }
			err := attempt()
			if isBlocked(err) && !cleared {
				cleared = true
				if err = r.clearTheWay(ctx); err == nil {
					err = attempt()
				}
			}
			switch {
			case isBlocked(err) && t.firesOnDelete():
				return t.named(fmt.Errorf("a row's key has changed, and the table does not let it be updated; "+
					"give the foreign keys to it ON UPDATE CASCADE, or refill it with `run --rebuild`: %w", err))
			case err != nil && !isBlocked(err):
				return t.named(err)
			}
		}
		t.stage.moves = nil
	}
	return nil
}

// firesOnDelete reports whether to delete a row could harm something that is not the job's.
func (t *target) firesOnDelete() bool {
	return len(t.foreignChildren()) > 0 || len(t.rules.DeleteTriggers) > 0 || len(t.layout.Load().extra) > 0
}

var errKeyTaken = errors.New("the row that had its new key still has children")

func isBlocked(err error) bool { return database.IsRefusal(err) || errors.Is(err, errKeyTaken) }

// clearTheWay writes the rows that can be written already, since a move may need a new parent, or its children gone.
func (r *reconciler) clearTheWay(ctx context.Context) error {
	for _, t := range r.pending {
		if !t.stage.hasRows || !t.matchesRows() {
			continue
		}
		serials, err := r.serials(ctx, t.stage.rows+" x"+t.unlessMoving())
		if err != nil {
			return err
		}
		for _, statement := range []func(string) string{t.updateRows, func(which string) string { return t.insertFrom(t.stage.rows, which) }} {
			if _, err := t.tryRows(ctx, t.stage.rows, serials, statement, len(serials)); err != nil {
				return err
			}
		}
	}
	return r.deleteChildless(ctx)
}

// unlessMoving is a WHERE clause that leaves out the keys x that moves have yet to fill or leave.
func (t *target) unlessMoving() string {
	if len(t.stage.moves) == 0 {
		return ""
	}
	return " WHERE " + t.lacks("x", t.stage.shifting)
}

// where finds the row that has a key, with arguments that follow the given ones.
func (t *target) where(alias string, key map[int]any, arguments ...any) (string, []any) {
	condition, columns := t.hasKey(alias, len(arguments))
	for _, c := range columns {
		arguments = append(arguments, key[c])
	}
	return " WHERE " + condition, arguments
}

func (t *target) move(ctx context.Context, m move) error {
	s, l := t.session, t.layout.Load()
	where, arguments := t.where("t", m.from)
	if found, err := s.hasRows(ctx, t.own()+" t"+where, arguments...); err != nil || !found {
		return err
	}
	if follows, err := t.followsParent(ctx, m); err != nil || follows {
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

// followsParent reports whether a move is the source's cascade from a parent, which the table's own cascade makes too.
func (t *target) followsParent(ctx context.Context, m move) (bool, error) {
	for _, l := range t.parents() {
		st := l.parent.stage
		changes := slices.ContainsFunc(t.columnsNamed(l.Columns), func(c int) bool { return fmt.Sprint(m.from[c]) != fmt.Sprint(m.to[c]) })
		if st == nil || st.shifting == "" || !l.ActsOnUpdate || !changes {
			continue
		}
		where, arguments := t.where("c", m.from)
		if found, err := t.session.hasRows(ctx, l.parent.childRows(st.shifting, l.ForeignKey)+where, arguments...); err != nil || found {
			return found, err
		}
	}
	return false, nil
}
