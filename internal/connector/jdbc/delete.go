package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/database"
)

// findGone lists the old rows that a replacement has not written again.
func (t *target) findGone(ctx context.Context) (err error) {
	l, st := t.layout.Load(), t.stage
	if t.onlyInserts() {
		key := t.session.QuoteAll(pick(l.names, l.match))
		if repeated, err := t.session.hasRows(ctx, st.rows+" GROUP BY "+key+" HAVING count(*) > 1"); err != nil {
			return err
		} else if repeated {
			return fmt.Errorf("two rows have the same %s, which is a unique key of the table", strings.Join(pick(l.names, l.match), ", "))
		}
	}
	if st.hasGone, err = t.collect(ctx, st.gone, t.own()+" t WHERE "+t.lacks("t", st.rows)); err != nil {
		return err
	}
	if err := t.analyze(ctx, st.gone); err != nil {
		return err
	}
	if err := t.followValues(ctx); err != nil || !st.hasGone || t.replacing != droppingData {
		return err
	}
	for _, key := range t.foreignChildren() {
		if found, err := t.session.joinsAny(ctx, t.childRows(st.gone, key)); err != nil {
			return err
		} else if found {
			return errDropsParents(key)
		}
	}
	return nil
}

func errDropsParents(key database.ForeignKey) error {
	return fmt.Errorf("rows would be removed that %s refers to, and the job does not write that table; "+
		"delete its rows first, or have the job write it too", describeKey(key))
}

// deleteChildless deletes the rows that are gone and that no row of the job's refers to, so that nothing cascades there.
func (r *reconciler) deleteChildless(ctx context.Context) error {
	return r.fromTheLeaves(func(t *target) (deleted bool, err error) {
		st := t.stage
		switch {
		case t.replacing != keepRows && !t.matchesRows():
			return false, t.deleteAll(ctx)
		case !st.hasGone:
			return false, nil
		}
		if deleted, err = t.deleteChildlessOf(ctx, st.gone); err != nil || !deleted {
			return false, err
		}
		st.hasGone, err = r.hasRows(ctx, st.gone)
		return true, err
	})
}

// fromTheLeaves visits children before parents, again and again while that deletes rows.
func (r *reconciler) fromTheLeaves(visit func(*target) (deleted bool, err error)) error {
	// Each round takes one level of a tree within a table. The rest of a deeper one goes at once, in the end.
	const rounds = 6
	for range rounds {
		progress := false
		for _, t := range slices.Backward(r.pending) {
			deleted, err := visit(t)
			if err != nil {
				return t.named(err)
			}
			progress = progress || deleted
		}
		if !progress {
			break
		}
	}
	return nil
}

// deleteChildlessOf deletes the childless rows that have a key in a temporary table, and those keys from it.
func (t *target) deleteChildlessOf(ctx context.Context, keys string) (deleted bool, err error) {
	s := t.session
	conditions := []string{"1 = 1"}
	for _, l := range t.children() {
		children := t.own() + " t JOIN " + l.child.own() + " c ON " + refersTo(s.DB, l.ForeignKey) + " WHERE " + t.sameKey("t", "x")
		if l.child == t && s.Dialect() == database.PostgreSQL { // there a row that refers only to itself can go
			children += " AND NOT (" + t.sameKey("t", "c") + ")"
		}
		conditions = append(conditions, "NOT EXISTS (SELECT 1 FROM "+children+")")
	}
	if len(t.stage.moves) > 0 { // a key that a row is yet to leave is not a row that is gone
		conditions = append(conditions, t.lacks("x", t.stage.moving))
	}
	found, err := s.exec(ctx, "UPDATE "+keys+" AS x SET "+marked+" = 1 WHERE "+strings.Join(conditions, " AND "))
	if err != nil || found == 0 {
		return false, err
	}
	if err := t.analyze(ctx, keys); err != nil {
		return false, err
	}
	return true, s.run(ctx, t.deleteFrom(keys, "x."+marked+" = 1"), "DELETE FROM "+keys+" WHERE "+marked+" = 1")
}

// deleteAll empties a table whose old rows cannot be told from the new, if that harms nothing.
func (t *target) deleteAll(ctx context.Context) error {
	s := t.session
	if filled, err := s.hasRows(ctx, t.own()); err != nil {
		return err
	} else if filled && len(t.rules.DeleteTriggers) > 0 && t.replacing != truncated {
		return fmt.Errorf("it has no key by which to tell the rows that stay, so its delete trigger %s would fire for all; "+
			"give primary_keys, or empty it first", t.rules.DeleteTriggers[0])
	} else if filled && t.rules.View && t.replacing != truncated {
		return errors.New("it is a view, and has no key by which to tell the rows that stay, so deleting all could cascade; " +
			"give primary_keys, or name its own table")
	}
	for _, key := range t.rules.Incoming {
		if key.Child == key.Parent {
			continue
		}
		if found, err := s.joinsAny(ctx, t.own()+" t JOIN "+t.childTable(key)+" c ON "+refersTo(s.DB, key)); err != nil {
			return err
		} else if found {
			return errors.Join(errDropsParents(key), errors.New("with primary_keys, the rows that stay would be updated in place"))
		}
	}
	t.replacing = keepRows
	return s.run(ctx, "DELETE FROM "+t.own())
}

// deleteRest deletes the rows that are gone but still have children, which must then be gone too, as in a cycle.
func (r *reconciler) deleteRest(ctx context.Context) error {
	return r.deleteGone(ctx, func(*target) bool { return true })
}

func (r *reconciler) deleteGone(ctx context.Context, of func(*target) bool) error {
	var rest []*target
	var statements []string
	for _, t := range slices.Backward(r.pending) {
		if !t.stage.hasGone || !of(t) {
			continue
		}
		if err := t.checkSurvivors(ctx); err != nil {
			return t.named(err)
		}
		rest, statements = append(rest, t), append(statements, t.deleteFrom(t.stage.gone, "1 = 1"))
	}
	var err error
	switch {
	case len(rest) == 0:
	case r.Dialect() == database.PostgreSQL:
		err = r.runTogether(ctx, statements)
	case r.Dialect() == database.MySQL:
		err = r.deleteUnchecked(ctx, rest)
	default:
		err = r.deleteFromSQLite(ctx, rest, statements)
	}
	for _, t := range rest {
		if err == nil {
			t.stage.hasGone = false
			err = r.run(ctx, "DELETE FROM "+t.stage.gone)
		}
	}
	return err
}

// deleteFromSQLite first takes apart the trees that are gone, since SQLite follows a cascade for only 1,000 levels.
func (r *reconciler) deleteFromSQLite(ctx context.Context, targets []*target, deletes []string) error {
	for _, t := range targets {
		many, err := r.hasMany(ctx, t.stage.gone)
		if err != nil {
			return err
		}
		for _, l := range t.parents() {
			columns := t.columnsNamed(l.Columns)
			if !many || l.parent != t || len(columns) == 0 || l.isInChildsKey() || len(t.referencedValues(t.rules.Incoming...)) > 0 {
				continue
			}
			if _, err := r.try(ctx, t.updateFrom(t.stage.gone, columns, t.nothing, "1 = 1")); err != nil {
				return err
			}
		}
	}
	return r.run(ctx, deletes...)
}

// checkSurvivors refuses to delete the parent of a row that the source still has.
func (t *target) checkSurvivors(ctx context.Context) error {
	for _, l := range t.children() {
		survivors := t.childRows(t.stage.gone, l.ForeignKey)
		if st := l.child.stage; st != nil && st.hasGone {
			// MySQL cannot read a temporary table twice in one statement.
			gone, err := l.child.keysOf(ctx, st.gone+" t")
			if err != nil {
				return err
			}
			survivors += " WHERE " + l.child.lacks("c", gone)
		}
		if found, err := t.session.joinsAny(ctx, survivors); err != nil {
			return err
		} else if found {
			return fmt.Errorf("a row is deleted that %s refers to, from a row that the job still has; "+
				"have the job delete that one too, or drop the foreign key", describeKey(l.ForeignKey))
		}
	}
	return nil
}

// deleteUnchecked deletes cycles from MySQL, which checks each row as it goes.
func (r *reconciler) deleteUnchecked(ctx context.Context, targets []*target) error {
	var unchecked, checked []string
	for _, t := range targets {
		statement := t.deleteFrom(t.stage.gone, "1 = 1")
		if len(t.foreignChildren()) == 0 {
			unchecked = append(unchecked, statement)
			continue
		}
		// Children that the job does not write need their ON DELETE actions. So these rows first let go of their parents.
		checked = append(checked, statement)
		for _, l := range t.parents() {
			columns := t.columnsNamed(l.Columns)
			if len(columns) > 0 && !l.isInChildsKey() && len(l.parent.foreignChildren()) > 0 && slices.Contains(targets, l.parent) {
				unchecked = append(unchecked, t.updateFrom(t.stage.gone, columns, t.nothing, "1 = 1"))
			}
		}
	}
	if err := r.withoutChecks(ctx, func() error { return r.run(ctx, unchecked...) }); err != nil {
		return err
	}
	return r.run(ctx, checked...)
}

// nothing is a value of a foreign key's column that is unlikely to refer to any row.
func (t *target) nothing(c int) string {
	if t.layout.Load().columns[c].NotNull {
		return "'0'"
	}
	return "NULL"
}
