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
//     If rows stand in each other's way in a unique index, untangle them (untangle.go) and try again.
//  4. Delete the other rows that are gone, whose children have other parents by now (delete.go).
//
// No step relies on a cascade into a table that the job writes, since that table has its own changes.
type reconciler struct {
	*session
	// pending are the targets that have a stage, parents first.
	pending []*target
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
	r := &reconciler{s, parentsFirst(pending, func(t *target) (parents []*target) {
		for _, l := range t.parents() {
			parents = append(parents, l.parent)
		}
		return parents
	})}
	for _, step := range []func(context.Context) error{
		r.deferChecks, r.each((*target).prepare), r.checkCascades, r.deleteChildless, r.moveKeys, r.write,
		r.checkCascades, r.deleteChildless, r.deleteRest, r.each((*target).checkGenerated),
		r.checkDeferred, r.each((*target).lockIdentities), r.each((*target).closeStage),
	} {
		if err := step(ctx); err != nil {
			return database.Transient(err)
		}
	}
	return nil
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

func (r *reconciler) deferChecks(ctx context.Context) error {
	if r.Dialect() != database.PostgreSQL {
		return nil // MySQL cannot, and SQLite does so in each of the session's transactions
	}
	return r.run(ctx, "SET CONSTRAINTS ALL DEFERRED")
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
	if t.replacing != keepRows {
		if err := t.findGone(ctx); err != nil {
			return err
		}
	}
	if t.stage.hasGone {
		if err := t.analyze(ctx, t.stage.gone); err != nil {
			return err
		}
	}
	if err := t.findShifting(ctx); err != nil {
		return err
	}
	return t.unlockIdentities(ctx)
}

// collect adds to a temporary table the keys of the rows t that a FROM clause gives, and reports whether there were any.
func (t *target) collect(ctx context.Context, into, from string) (bool, error) {
	l, db := t.layout.Load(), t.session.DB
	key := pick(l.names, l.match)
	rows, err := t.session.exec(ctx, "INSERT INTO "+into+" ("+db.QuoteAll(key)+") SELECT "+
		strings.Join(eachName(db, key, "t.%s"), ", ")+" FROM "+from)
	return rows > 0, err
}

// findShifting notes the rows in which a value changes that children refer to.
func (t *target) findShifting(ctx context.Context) error {
	columns := t.referencedValues(t.rules.Incoming)
	if len(columns) == 0 {
		return nil
	}
	changed := t.joined(t.stage.rows) + " WHERE " + t.differs(columns)
	if found, err := t.session.hasRows(ctx, changed); err != nil || !found {
		return err
	}
	if err := t.openShifting(ctx); err != nil {
		return err
	}
	_, err := t.collect(ctx, t.stage.shifting, changed)
	return err
}

func (t *target) openShifting(ctx context.Context) (err error) {
	if t.stage.shifting == "" {
		t.stage.shifting, err = t.temporary(ctx, t.layout.Load().match)
	}
	return err
}

// checkCascades refuses an ON UPDATE action on a row of the job's that the source has left as it was.
func (r *reconciler) checkCascades(ctx context.Context) error {
	for _, t := range r.pending {
		for _, l := range t.children() {
			if t.stage.shifting == "" || !l.ActsOnUpdate || l.child.replacing != keepRows {
				continue
			}
			unchanged := t.childRows(t.stage.shifting, l.ForeignKey)
			if st := l.child.stage; st != nil && l.child.matchesRows() {
				unchanged += " WHERE " + l.child.lacks("c", st.rows) + " AND " + l.child.lacks("c", st.gone)
			}
			if found, err := r.hasRows(ctx, unchanged); err != nil {
				return t.named(err)
			} else if found {
				return t.named(fmt.Errorf("a value changes that %s refers to, and would cascade to rows that the source did not change; "+
					"give it the source's ON UPDATE action, or refill the tables with `run --rebuild`", describeKey(l.ForeignKey)))
			}
		}
	}
	return nil
}

// write updates and inserts the staged rows.
func (r *reconciler) write(ctx context.Context) error {
	// A spare value may be one that another row is about to take, so one round may not do.
	const rounds = 4
	err := r.upsert(ctx)
	if database.IsConflict(err) {
		if err = r.evict(ctx); err == nil {
			err = r.upsert(ctx)
		}
	}
	for round := 0; round < rounds && database.IsConflict(err); round++ {
		err = r.each(func(t *target, ctx context.Context) error { return t.untangle(ctx, round == 0) })(ctx)
		if err == nil {
			err = r.upsert(ctx)
		}
	}
	return err
}

// upsert changes nothing if it fails.
func (r *reconciler) upsert(ctx context.Context) error {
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
	if !t.stage.hasRows || !t.matchesRows() || len(t.updatable()) == 0 {
		return nil
	}
	return []string{t.copyFrom(t.stage.rows, t.differs(t.updatable()))}
}

func (t *target) inserts() []string {
	if !t.stage.hasRows {
		return nil
	}
	return []string{t.insertFrom(t.stage.rows, "1 = 1")}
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
			if t.stage.shifting == "" || len(t.referencedValues(t.foreignChildren())) == 0 {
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
		if t.stage.shifting == "" {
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
		if found, err := t.session.hasRows(ctx, t.joined(t.stage.rows)+" WHERE "+t.differs([]int{c})); err != nil {
			return err
		} else if found {
			return fmt.Errorf("its column %q is generated, and gets other values than the rows have; "+
				"remove that column from the rows with a transform, or make it an ordinary one", l.names[c])
		}
	}
	return nil
}

// identities returns the stream's columns that are GENERATED ALWAYS AS IDENTITY.
func (t *target) identities() []int {
	l := t.layout.Load()
	return slices.DeleteFunc(l.all(), func(c int) bool { return !t.rules.AlwaysIdentity[l.names[c]] })
}

// unlockIdentities provides for rows whose identity column gets another value, which no UPDATE may give it.
func (t *target) unlockIdentities(ctx context.Context) error {
	l, identities := t.layout.Load(), t.identities()
	if len(identities) == 0 {
		return nil
	}
	changed := t.joined(t.stage.rows) + " WHERE " + t.differs(identities)
	renumbered, err := t.session.hasRows(ctx, changed)
	if err != nil {
		return err
	}
	if renumbered && !t.isObserved() {
		return t.session.run(ctx, "DELETE FROM "+t.own()+" t USING "+t.stage.rows+" x WHERE "+t.sameKey("t", "x")+" AND "+t.differs(identities))
	}
	rekeyed := len(t.stage.moves) > 0 && t.isObservedOutside() && slices.ContainsFunc(identities, func(c int) bool { return slices.Contains(l.key, c) })
	if !renumbered && !rekeyed {
		return nil
	}
	if err := t.setIdentities(ctx, "BY DEFAULT"); err != nil {
		return fmt.Errorf("the source has changed a value of identity column %q; make that column GENERATED BY DEFAULT: %w", l.names[identities[0]], err)
	}
	t.stage.unlocked = true
	return nil
}

func (t *target) lockIdentities(ctx context.Context) error {
	if !t.stage.unlocked {
		return nil
	}
	return t.setIdentities(ctx, "ALWAYS")
}

func (t *target) setIdentities(ctx context.Context, generated string) error {
	changes := eachName(t.session.DB, pick(t.layout.Load().names, t.identities()), "ALTER %s SET GENERATED "+generated)
	return t.session.run(ctx, "ALTER TABLE "+t.name()+" "+strings.Join(changes, ", "))
}
