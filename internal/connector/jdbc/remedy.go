package jdbc

import (
	"context"
	"slices"

	"github.com/millrace-project/millrace/internal/database"
)

// writeAll tries one remedy after another while the database refuses, the mildest first.
func (r *reconciler) writeAll(ctx context.Context) error {
	untangle := func(inBulk bool) func(context.Context) error {
		return r.each(func(t *target, ctx context.Context) error {
			if r.Dialect() != database.MySQL || !t.stage.revalued || len(t.referencedValues(t.foreignChildren()...)) > 0 {
				return t.untangle(ctx, inBulk)
			}
			// The job's own children would keep their parents from spare values.
			r.unchecked = true
			return r.withoutChecks(ctx, func() error { return t.untangle(ctx, inBulk) })
		})
	}
	// A unique foreign key may have no parent to spare.
	untangleUnchecked := r.each(func(t *target, ctx context.Context) error {
		if r.Dialect() != database.MySQL || len(t.rules.Outgoing) == 0 || len(t.referencedValues(t.rules.Incoming...)) > 0 {
			return nil
		}
		return r.withoutChecks(ctx, func() error { return t.untangle(ctx, false) })
	})
	evict := func(manyParents bool) func(context.Context) error {
		return func(ctx context.Context) error { return r.evict(ctx, manyParents) }
	}
	// A value that children refer to can be in the way too, though no two rows have it.
	revalues := slices.ContainsFunc(r.pending, func(t *target) bool { return t.stage.revalued })
	err := r.upsert(ctx)
	for _, remedy := range []struct {
		apply         func(context.Context) error
		onlyConflicts bool
	}{
		{evict(false), true},
		{untangle(true), true},
		{evict(true), true},
		{r.clearTheWay, false},
		// A spare value may be one that another row is about to take, so one round may not do.
		{untangle(false), true},
		{untangle(false), true},
		{r.each((*target).followValues), false},
		{r.clearTheWay, false},
		{r.rewrite, false},
		{untangle(false), true},
		{untangleUnchecked, true},
	} {
		if !database.IsConflict(err) && (remedy.onlyConflicts || !revalues || !isBlocked(err)) {
			continue
		}
		if err := remedy.apply(ctx); err != nil {
			return err
		}
		err = r.upsert(ctx)
	}
	return err
}

// changing returns a temporary table of the keys whose rows are about to change, or "" if none is.
func (t *target) changing(ctx context.Context) (string, error) {
	return t.keysOf(ctx, t.joined(t.stage.rows)+" WHERE "+t.differs(t.layout.Load().settable()))
}

// evict deletes the rows that are about to change, where they have no children and nothing else can tell.
// That is the quickest way to free their unique values. But for each parent that is deleted, a database scans
// the children whose foreign key has no index. So it deletes many parents only if manyParents is set.
func (r *reconciler) evict(ctx context.Context, manyParents bool) (err error) {
	changing := map[*target]string{}
	for _, t := range r.pending {
		if !t.matchesRows() || t.isObservedOutside() {
			continue
		}
		if changing[t], err = t.changing(ctx); err != nil {
			return t.named(err)
		}
		if manyParents || changing[t] == "" || len(t.rules.Incoming) == 0 {
			continue
		}
		if many, err := r.hasMany(ctx, changing[t]); err != nil {
			return t.named(err)
		} else if many {
			delete(changing, t)
		}
	}
	err = r.fromTheLeaves(func(t *target) (bool, error) {
		if changing[t] == "" {
			return false, nil
		}
		return t.deleteChildlessOf(ctx, changing[t])
	})
	if err != nil {
		return err
	}
	return r.deleteChildless(ctx)
}

// clearTheWay writes the rows that can be written already, since others may need a new parent, or their children gone.
func (r *reconciler) clearTheWay(ctx context.Context) error {
	for _, t := range r.pending {
		if !t.stage.hasRows || !t.matchesRows() {
			continue
		}
		ready, err := t.readyRows(ctx)
		if err != nil {
			return t.named(err)
		}
		serials, err := r.serials(ctx, ready)
		if err != nil {
			return t.named(err)
		}
		insertRows := func(which string) string { return t.insertFrom(t.stage.rows, which, true) }
		for _, statement := range []func(string) string{insertRows, t.updateRows} {
			if _, err := t.tryRows(ctx, t.stage.rows, serials, statement, manyRows); err != nil {
				return t.named(err)
			}
		}
	}
	return r.deleteChildless(ctx)
}

// readyRows is the staged rows x that neither have nor refer to a key which a move has yet to fill or leave.
func (t *target) readyRows(ctx context.Context) (string, error) {
	ready := t.stage.rows + " x WHERE 1 = 1"
	if len(t.stage.moves) > 0 {
		ready += " AND " + t.lacks("x", t.stage.moving)
	}
	for _, l := range t.parents() {
		p := l.parent
		isKey := len(p.columnsNamed(l.Referenced)) == len(l.Referenced) && len(p.referencedValues(l.ForeignKey)) == 0
		if p.stage == nil || len(p.stage.moves) == 0 || !isKey || len(t.columnsNamed(l.Columns)) < len(l.Columns) {
			continue
		}
		// MySQL cannot read a temporary table twice in one statement.
		moving, err := p.keysOf(ctx, p.stage.moving+" t")
		if err != nil {
			return "", err
		}
		ready += " AND NOT EXISTS (SELECT 1 FROM " + moving + " t WHERE " + refersAs("x", t.session.DB, l.ForeignKey) + ")"
	}
	return ready, nil
}

// followValues finds the rows that are gone, and whose referenced values a new row has. It gives them that
// row's key, so that their children stay. A rebuild cannot know otherwise that the source has changed a key.
func (t *target) followValues(ctx context.Context) error {
	if !t.stage.hasGone {
		return nil
	}
	l, movable := t.layout.Load(), t.hasKeyIn("t", t.stage.gone)
	for _, key := range t.foreignChildren() {
		if !key.ActsOnUpdate && len(t.referencedValues(key)) == 0 { // its check may be deferred, and would then fail the commit
			movable += " AND NOT EXISTS (SELECT 1 FROM " + t.childTable(key) + " c WHERE " + refersTo(t.session.DB, key) + ")"
		}
	}
	for _, key := range t.rules.Incoming {
		columns := t.referencedValues(key)
		if len(columns) < len(key.Referenced) {
			continue
		}
		on := t.sameValues(columns, "t", "x")
		heirs, err := t.session.serials(ctx, t.stage.rows+" x JOIN "+t.own()+" t ON "+on+" WHERE "+movable)
		if err != nil {
			return err
		}
		rekey := func(which string) string {
			return t.updateJoined(t.stage.rows, on, l.match, func(c int) string { return t.column("x", c) }, which)
		}
		if _, err := t.tryRows(ctx, t.stage.rows, heirs, rekey, manyRows); err != nil {
			return err
		}
	}
	return nil
}

// isDisposable reports whether only the job would notice if the table's rows and their descendants were deleted and put back.
func (t *target) isDisposable(visited map[*target]bool) bool {
	if visited[t] {
		return true
	}
	visited[t] = true
	return t.matchesRows() && !t.isObservedOutside() &&
		!slices.ContainsFunc(t.children(), func(l link) bool { return !l.child.isDisposable(visited) })
}

// rewrite deletes the rows that are about to change with all their descendants, which it stages first.
// No constraint can stand in the way of that.
func (r *reconciler) rewrite(ctx context.Context) error {
	// Each level is a table and the keys that have just joined those that go.
	type level struct {
		t    *target
		keys string
	}
	var levels []level
	isDisposable := func(t *target) bool { return t.isDisposable(map[*target]bool{}) }
	condemn := func(t *target, from string) error {
		keys, err := t.keysOf(ctx, from)
		if err != nil || keys == "" {
			return t.named(err)
		}
		levels, t.stage.hasGone = append(levels, level{t, keys}), true
		if _, err := t.collect(ctx, t.stage.gone, keys+" t"); err != nil {
			return t.named(err)
		}
		return t.named(t.analyze(ctx, t.stage.gone))
	}
	for _, t := range r.pending {
		if !t.matchesRows() {
			continue
		}
		dead, err := t.keysOf(ctx, t.stage.gone+" t")
		if err != nil {
			return t.named(err)
		} else if dead != "" {
			levels = append(levels, level{t, dead})
		}
		changing, err := t.changing(ctx)
		switch {
		case err != nil || changing == "":
		case isDisposable(t):
			err = condemn(t, changing+" t")
		default: // its rows stay, but can be rid of their children
			levels = append(levels, level{t, changing})
		}
		if err != nil {
			return err
		}
	}
	for i := 0; i < len(levels); i++ {
		for _, link := range levels[i].t.children() {
			if !isDisposable(link.child) {
				continue
			}
			child, children := link.child, levels[i].t.childRows(levels[i].keys, link.ForeignKey)
			if err := r.pin(ctx, child, children); err != nil {
				return child.named(err)
			}
			if err := condemn(child, child.asOwn(children+" WHERE "+child.lacks("c", child.stage.gone))); err != nil {
				return err
			}
		}
	}
	if err := r.deleteGone(ctx, isDisposable); err != nil {
		return err
	}
	return r.deleteChildless(ctx)
}
