package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/database"
)

// reconciler brings tables to the state that their stages describe.
//
// That state is one that the source had, so it meets the constraints. But the way there must meet them too,
// and must delete no row that stays, since a delete can cascade and fire triggers. So, over all the tables:
//
//  1. Delete the rows that are gone and have no children left, from the leaves up.
//  2. Change the keys that the source changed (move.go).
//  3. Update and insert, parents first; or all at once, if rows refer to each other.
//     If rows stand in each other's way in a unique index, find a remedy (remedy.go) and try again.
//  4. Delete the other rows that are gone, whose children have other parents by now (delete.go).
//
// No step relies on a cascade into a table that the job writes, since that table has its own changes (cascade.go).
type reconciler struct {
	*session
	// pending are the targets that have a stage, parents first.
	pending []*target
	shifts  []shift
	// unchecked says that rows have been written with MySQL's foreign keys off, and must be checked in the end.
	unchecked bool
}

// reconcile writes all that the session's targets hold.
func (s *session) reconcile(ctx context.Context) error {
	var pending []*target
	for _, t := range s.targets {
		if err := t.apply(ctx); err != nil {
			return t.named(err)
		}
		if t.stage != nil || t.replacing != keepRows {
			pending = append(pending, t)
		}
	}
	if len(pending) == 0 {
		return nil
	}
	r := &reconciler{session: s}
	r.setPending(pending)
	for _, step := range []func(context.Context) error{
		r.deferChecks, r.each((*target).prepare), r.indexChildren, r.deleteChildless, r.moveKeys, r.write, r.restoreChildren,
		r.checkStrays, r.deleteChildless, r.deleteRest, r.each((*target).checkGenerated),
		r.checkDeferred, r.each((*target).lockIdentities), r.each((*target).closeStage),
	} {
		if err := step(ctx); err != nil {
			return database.Transient(err)
		}
	}
	return nil
}

func (r *reconciler) setPending(targets []*target) {
	parentsBy := func(counts func(link) bool) func(*target) []*target {
		return func(t *target) (parents []*target) {
			for _, l := range t.parents() {
				if counts(l) {
					parents = append(parents, l.parent)
				}
			}
			return parents
		}
	}
	// Even in a cycle, a table must follow the parent whose key is part of its own.
	r.pending = parentsFirst(parentsFirst(targets, parentsBy(func(link) bool { return true })), parentsBy(link.isInChildsKey))
}

// include makes a table pending, if it is not yet.
func (r *reconciler) include(ctx context.Context, t *target) error {
	if t.stage != nil {
		return nil
	}
	r.setPending(append(slices.Clone(r.pending), t))
	return t.openStage(ctx)
}

// each makes a step of something to do for each table.
func (r *reconciler) each(f func(*target, context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, t := range r.pending {
			if err := f(t, ctx); err != nil {
				return t.named(err)
			}
		}
		return nil
	}
}

// deferChecks puts off all the checks that can be, which on MySQL is none.
func (r *reconciler) deferChecks(ctx context.Context) error {
	switch r.Dialect() {
	case database.PostgreSQL:
		return r.run(ctx, "SET CONSTRAINTS ALL DEFERRED")
	case database.SQLite:
		return r.run(ctx, "PRAGMA defer_foreign_keys = on")
	}
	return nil
}

// checkDeferred has a fault come out before any sink commits. A table with checks to come could not be altered, either.
func (r *reconciler) checkDeferred(ctx context.Context) error {
	if r.Dialect() != database.PostgreSQL {
		return nil
	}
	return r.run(ctx, "SET CONSTRAINTS ALL IMMEDIATE")
}

// prepare completes a stage, and refuses what would do harm.
func (t *target) prepare(ctx context.Context) error {
	if err := t.openStage(ctx); err != nil {
		return err
	}
	if err := t.analyze(ctx, t.stage.rows); err != nil || !t.matchesRows() {
		return err
	}
	// This comes before any row changes, since a table with checks to come cannot be altered.
	if err := t.unlockIdentities(ctx); err != nil {
		return err
	}
	switch {
	case t.replacing != keepRows:
		return t.findGone(ctx)
	case t.stage.hasGone:
		return t.analyze(ctx, t.stage.gone)
	}
	return nil
}

// collect adds to a temporary table the keys of the rows t that a FROM clause gives, and reports whether there were any.
func (t *target) collect(ctx context.Context, into, from string) (bool, error) {
	l, db := t.layout.Load(), t.session.DB
	key := pick(l.names, l.match)
	rows, err := t.session.exec(ctx, "INSERT INTO "+into+" ("+db.QuoteAll(key)+") SELECT "+
		strings.Join(eachName(db, key, "t.%s"), ", ")+" FROM "+from)
	return rows > 0, err
}

// keysOf is collect into a new temporary table, whose name it returns; or "" if there are no such rows.
func (t *target) keysOf(ctx context.Context, from string) (string, error) {
	if found, err := t.session.joinsAny(ctx, from); err != nil || !found {
		return "", err
	}
	keys, err := t.temporary(ctx, t.layout.Load().match)
	if err != nil {
		return "", err
	}
	if _, err := t.collect(ctx, keys, from); err != nil {
		return "", err
	}
	return keys, t.analyze(ctx, keys)
}

// upsert changes nothing if it fails.
func (r *reconciler) upsert(ctx context.Context) error {
	for _, t := range r.pending {
		// To a planner a scan of an empty table is free, so it would scan again for each row that it inserts.
		filled, err := r.hasRows(ctx, t.own())
		if err != nil {
			return t.named(err)
		}
		t.stage.intoEmpty = !filled
	}
	if r.unchecked {
		return r.attempt(ctx, func() error { return r.upsertUnchecked(ctx) })
	}
	err := r.attempt(ctx, func() error { return r.each((*target).upsert)(ctx) })
	if !database.IsForeignKeyViolation(err) {
		return err
	}
	switch r.Dialect() {
	case database.PostgreSQL:
		return r.attempt(ctx, func() error {
			var statements []string
			for _, t := range r.pending {
				statements = append(statements, t.upserts()...)
			}
			return r.runTogether(ctx, statements)
		})
	case database.MySQL:
		return r.attempt(ctx, func() error { return r.upsertUnchecked(ctx) })
	}
	return err
}

// updates returns the statement that updates the staged rows which differ, if there could be any.
func (t *target) updates() []string {
	if !t.stage.hasRows || !t.matchesRows() || t.stage.intoEmpty || len(t.updatable()) == 0 {
		return nil
	}
	return []string{t.copyFrom(t.stage.rows, t.differs(t.updatable()))}
}

func (t *target) inserts() []string {
	if !t.stage.hasRows {
		return nil
	}
	return []string{t.insertFrom(t.stage.rows, "1 = 1", t.matchesRows() && !t.stage.intoEmpty)}
}

func (t *target) upserts() []string { return append(t.updates(), t.inserts()...) }

func (t *target) upsert(ctx context.Context) error { return t.session.run(ctx, t.upserts()...) }

// runTogether makes one statement of many, at whose end PostgreSQL checks foreign keys, even those that cannot be deferred.
func (r *reconciler) runTogether(ctx context.Context, statements []string) error {
	var steps, counts []string
	for i, statement := range statements {
		steps = append(steps, fmt.Sprintf("step%d AS (%s RETURNING 1)", i, statement))
		// To read their results in turn is to run them in turn.
		counts = append(counts, fmt.Sprintf("SELECT count(*) FROM step%d", i))
	}
	return r.run(ctx, "WITH "+strings.Join(steps, ",\n")+"\n"+strings.Join(counts, " UNION ALL "))
}

// upsertUnchecked writes to MySQL with its foreign keys off, and then checks them itself.
func (r *reconciler) upsertUnchecked(ctx context.Context) error {
	var checked []string
	err := r.withoutChecks(ctx, func() error {
		return r.each(func(t *target, ctx context.Context) error {
			if !t.stage.revalued || len(t.referencedValues(t.foreignChildren()...)) == 0 {
				return t.upsert(ctx)
			}
			// The children that the job does not write need their ON UPDATE actions.
			checked = append(checked, t.updates()...)
			return r.run(ctx, t.inserts()...)
		})(ctx)
	})
	if err == nil {
		err = r.run(ctx, checked...)
	}
	if err != nil {
		return err
	}
	return r.each((*target).checkReferences)(ctx)
}

func (t *target) checkReferences(ctx context.Context) error {
	for _, key := range t.rules.Outgoing {
		children := t.stage.rows
		if len(t.columnsNamed(key.Columns)) < len(key.Columns) {
			children = t.own()
		}
		if err := t.session.checkOrphans(ctx, key, children); err != nil {
			return err
		}
	}
	for _, l := range t.children() {
		if !t.stage.revalued {
			break
		}
		children := l.child.own()
		if st := l.child.stage; st != nil && st.hasGone {
			children = "(SELECT * FROM " + children + " c WHERE " + l.child.lacks("c", st.gone) + ")"
		}
		if err := t.session.checkOrphans(ctx, l.ForeignKey, children); err != nil {
			return err
		}
	}
	return nil
}

// checkGenerated compares what the table has computed with what the stream has for the same columns.
func (t *target) checkGenerated(ctx context.Context) error {
	l := t.layout.Load()
	for _, c := range l.generated {
		if found, err := t.session.joinsAny(ctx, t.joined(t.stage.rows)+" WHERE "+t.differs([]int{c})); err != nil {
			return err
		} else if found {
			return fmt.Errorf("its column %q is generated, and gets other values than the rows have; "+
				"remove that column from the rows with a transform, or make it an ordinary one", l.names[c])
		}
	}
	return nil
}
