package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/database"
)

// An ON UPDATE action changes the children of a row, also those that the job writes. What the source did to them
// is in their own stage. So those that it left alone are staged as they are, to be put back after the action.

// shift is the rows of a parent in which the value changes that one foreign key refers to.
type shift struct {
	link
	// keys is a temporary table of the parent's keys.
	keys string
}

func (l link) refersToKey() bool {
	return slices.ContainsFunc(l.parent.columnsNamed(l.Referenced), func(c int) bool { return slices.Contains(l.parent.layout.Load().match, c) })
}

func (l link) isInChildsKey() bool {
	return slices.ContainsFunc(l.child.columnsNamed(l.Columns), func(c int) bool { return slices.Contains(l.child.layout.Load().match, c) })
}

// noteMoves provides for the children of the rows whose keys will change.
func (r *reconciler) noteMoves(ctx context.Context, t *target) error {
	for _, l := range t.children() {
		// MySQL checks each row at once, so there the children are moved by hand, whatever their action.
		byHand := r.Dialect() == database.MySQL && !l.isInChildsKey() && l.child.matchesRows()
		if len(t.stage.moves) == 0 || !l.refersToKey() || !l.ActsOnUpdate && !byHand {
			continue
		}
		if err := t.analyze(ctx, t.stage.moving); err != nil {
			return err
		}
		if err := r.noteShift(ctx, shift{l, t.stage.moving}); err != nil {
			return err
		}
	}
	return nil
}

// noteValues provides for the children that refer to other values than the key, where those will change.
func (r *reconciler) noteValues(ctx context.Context, t *target) error {
	if !t.matchesRows() {
		return nil
	}
	for _, key := range t.rules.Incoming {
		columns := t.referencedValues(key)
		if len(columns) == 0 {
			continue
		}
		// A row that is gone gives up its value too, if another is to take it.
		changing := []string{t.joined(t.stage.rows) + " WHERE " + t.differs(columns)}
		if t.stage.hasGone {
			changing = append(changing, t.joined(t.stage.gone))
		}
		for _, from := range changing {
			keys, err := t.keysOf(ctx, from)
			if err != nil {
				return err
			}
			t.stage.revalued = t.stage.revalued || keys != ""
			if child := r.byID[key.Child]; child != nil && keys != "" && key.ActsOnUpdate {
				if err := r.noteShift(ctx, shift{link{key, child, t}, keys}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// noteShift is given the foreign keys through which an action has come to the shift, if any.
func (r *reconciler) noteShift(ctx context.Context, s shift, path ...link) error {
	r.shifts = append(r.shifts, s)
	children := s.parent.childRows(s.keys, s.ForeignKey)
	if !s.child.matchesRows() {
		return s.refuseAny(ctx, children)
	}
	if err := r.pin(ctx, s.child, children); err != nil {
		return err
	}
	return r.noteGrandchildren(ctx, s, path)
}

// noteGrandchildren follows an action that changes a value of the child which others refer to in turn.
func (r *reconciler) noteGrandchildren(ctx context.Context, s shift, path []link) error {
	path = append(slices.Clone(path), s.link)
	for _, l := range s.child.children() {
		isChanged := slices.ContainsFunc(l.Referenced, func(name string) bool { return slices.Contains(s.Columns, name) })
		if !isChanged || !l.ActsOnUpdate || l.refersToKey() || slices.ContainsFunc(path, l.isSame) {
			continue
		}
		keys, err := s.child.keysOf(ctx, s.child.asOwn(s.parent.childRows(s.keys, s.ForeignKey)))
		if err != nil || keys == "" {
			return err
		}
		s.child.stage.revalued = true
		if err := r.noteShift(ctx, shift{l, keys}, path...); err != nil {
			return err
		}
	}
	return nil
}

func (l link) isSame(other link) bool {
	return l.child == other.child && l.parent == other.parent && slices.Equal(l.Columns, other.Columns)
}

// restoreChildren writes again the rows that an action changed after they had been written.
// Each round settles one more level of references.
func (r *reconciler) restoreChildren(ctx context.Context) error {
	for range len(r.shifts) + 1 {
		if disturbed, err := r.findDisturbed(ctx); err != nil || disturbed == nil {
			return err
		}
		if err := r.writeAll(ctx); err != nil {
			return err
		}
	}
	disturbed, err := r.findDisturbed(ctx)
	if err != nil || disturbed == nil {
		return err
	}
	return disturbed.child.named(fmt.Errorf("the ON UPDATE action of %s keeps changing rows that the job has written; "+
		"make it NO ACTION", describeKey(disturbed.ForeignKey)))
}

// findDisturbed returns a shift whose child has a row with another reference than its stage has, or nil.
func (r *reconciler) findDisturbed(ctx context.Context) (*shift, error) {
	for _, s := range r.shifts {
		t := s.child
		if !t.matchesRows() || t.stage == nil || !t.stage.hasRows {
			continue
		}
		found, err := r.joinsAny(ctx, t.joined(t.stage.rows)+" WHERE "+t.differs(t.columnsNamed(s.Columns)))
		if err != nil || found {
			return &s, err
		}
	}
	return nil, nil
}

func (s shift) refuseAny(ctx context.Context, children string) error {
	found, err := s.parent.session.joinsAny(ctx, children)
	if found {
		return fmt.Errorf("a value changes that %s refers to, and would cascade to rows that the source did not change; "+
			"give it the source's ON UPDATE action, or refill the tables with `run --rebuild`", describeKey(s.ForeignKey))
	}
	return err
}

// unstaged says that the source has not changed row c.
func (t *target) unstaged() string {
	return t.lacks("c", t.stage.rows) + " AND " + t.lacks("c", t.stage.gone)
}

// asOwn turns a FROM clause in which the table is c into one in which it is t, with only its keys.
func (t *target) asOwn(from string) string {
	l := t.layout.Load()
	return "(SELECT DISTINCT " + strings.Join(eachName(t.session.DB, pick(l.names, l.match), "c.%s"), ", ") + " FROM " + from + ") t"
}

// pin stages as they are the rows c of a FROM clause that the source has not changed.
func (r *reconciler) pin(ctx context.Context, t *target, from string) error {
	if err := r.include(ctx, t); err != nil {
		return err
	}
	l := t.layout.Load()
	keys, err := t.keysOf(ctx, t.asOwn(from+" WHERE "+t.unstaged()))
	if err != nil || keys == "" {
		return err
	}
	t.stage.hasRows = true
	return r.run(ctx, "INSERT INTO "+t.stage.rows+" ("+r.QuoteAll(l.names)+") SELECT "+
		strings.Join(eachName(r.DB, l.names, "t.%s"), ", ")+" FROM "+t.joined(keys))
}

// checkStrays refuses a row that an action has given a key which the source does not have.
func (r *reconciler) checkStrays(ctx context.Context) error {
	for _, s := range r.shifts {
		if !s.isInChildsKey() || !s.child.matchesRows() {
			continue
		}
		if err := s.refuseAny(ctx, s.parent.childRows(s.keys, s.ForeignKey)+" WHERE "+s.child.unstaged()); err != nil {
			return s.parent.named(err)
		}
	}
	return nil
}
