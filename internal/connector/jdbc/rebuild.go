package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

// A rebuild fills a shadow of each table, so that readers keep the old rows meanwhile.
// At the first commit a table is refilled from its shadow, and so keeps all that it has of its own.
// Only one that must change, and has nothing of its own, is replaced by its shadow.

// planRebuild decides between the two, and returns the statements that make the shadow.
func (s *sink) planRebuild(ctx context.Context, db *database.DB, t *target, live *database.Definition) ([]string, error) {
	shadow := *t.table
	shadow.ID = t.into
	drop := "DROP TABLE IF EXISTS " + db.QuoteTable(t.into)
	t.keep = s.schemaMode == requireSchema || s.schemaMode == ignoreSchema
	t.swapsIn = live == nil || s.schemaMode == recreateSchema
	if !t.swapsIn {
		r, err := s.planReshape(ctx, db, db.SQL(), t, live)
		if err != nil {
			return nil, err
		}
		if t.swapsIn = r.replaces; !t.swapsIn {
			return append([]string{drop}, r.createShadow(db, &shadow)...), nil
		}
	}
	return append([]string{drop}, db.CreateTable(&shadow)...), nil
}

// reshapeTables gives the tables that stay the columns that their shadows now have.
func (s *sink) reshapeTables(ctx context.Context) error {
	for _, t := range s.targets {
		if err := t.apply(ctx); err != nil {
			return t.named(err)
		}
	}
	if err := s.session.reconcile(ctx); err != nil {
		return err
	}
	for _, t := range s.targets {
		if t.swapsIn || t.into == t.id {
			continue
		}
		if err := s.reshape(ctx, t); err != nil {
			return t.named(err)
		}
	}
	return nil
}

// refill brings the tables that stay to the rows of their shadows.
func (s *session) refill(ctx context.Context) error {
	shadows := map[*target]catalog.ID{}
	for _, t := range s.targets {
		if t.swapsIn || t.into == t.id {
			continue
		}
		shadows[t], t.into = t.into, t.id
		s.shadows = append(s.shadows, shadows[t])
		if err := t.bind(ctx); err != nil {
			return err
		}
		if misfit := t.layout.Load().misfit; misfit != nil {
			return misfit
		}
	}
	if len(shadows) == 0 {
		return nil
	}
	if err := s.inspect(ctx); err != nil {
		return err
	}
	for _, t := range s.targets {
		if shadow, ok := shadows[t]; ok {
			if err := t.refill(ctx, s.QuoteTable(shadow)); err != nil {
				return t.named(err)
			}
		}
	}
	return nil
}

func (t *target) refill(ctx context.Context, shadow string) error {
	s, l := t.session, t.layout.Load()
	if err := t.clear(ctx, rebuilt); err != nil {
		return err
	}
	t.seen = nil
	into := t.name()
	if t.stages() {
		if err := t.openStage(ctx); err != nil {
			return err
		}
		into, t.stage.hasRows = t.stage.rows, true
	}
	if err := s.run(ctx, insertInto(s.DB, into, l.names)+" SELECT "+s.QuoteAll(t.table.Names())+" FROM "+shadow); err != nil {
		return err
	}
	return t.noteSequencesOf(ctx, shadow)
}

// swap puts the other shadows in place, and commits.
func (s *sink) swap(ctx context.Context, next position) error {
	db := s.session.DB
	var replaced []*target
	var renames []string
	var drops []catalog.ID
	leftovers := s.session.shadows
	s.session.shadows = nil
	for _, t := range s.dropOrder {
		if !t.swapsIn {
			continue
		}
		replaced = append(replaced, t)
		name, shadow := db.QuoteTable(t.id), db.QuoteTable(t.into)
		if db.Dialect() != database.MySQL {
			drops = append(drops, t.id)
			renames = append(renames, "ALTER TABLE "+shadow+" RENAME TO "+db.Quote(t.id.Name))
			continue
		}
		if _, err := s.session.define(ctx, t.id); err == nil {
			old := t.into
			old.Name += "_old"
			// One may be left by a run that ended just after its swap.
			drops = append(drops, old)
			renames, leftovers = append(renames, name+" TO "+db.QuoteTable(old)), append(leftovers, old)
		} else if !errors.Is(err, database.ErrNoTable) {
			return err
		}
		renames, next.Shadow = append(renames, shadow+" TO "+name), new(t.into)
	}
	if db.Dialect() == database.MySQL {
		// It cannot change tables in a transaction. So the position commits first, and counts only once a shadow is gone.
		if next.Shadow != nil && s.positions != nil {
			next.Before = new(s.positions.current)
			if len(replaced) < len(s.targets) { // refilled tables are new from the commit on, and then neither position fits them all
				next.Before = &position{Torn: true}
			}
		}
		if err := s.commit(ctx, next); err != nil {
			return err
		}
		if renames != nil {
			renames = []string{"RENAME TABLE " + strings.Join(renames, ", ")}
		}
	}
	if err := s.session.run(ctx, slices.Concat(db.DropTables(drops...), renames, db.DropTables(leftovers...))...); err != nil {
		return fmt.Errorf("swap in the rebuilt tables: %w", err)
	}
	return s.settle(ctx, next)
}

// settle points the targets at their own tables, and commits.
func (s *sink) settle(ctx context.Context, next position) error {
	for _, t := range s.targets {
		t.into, t.swapsIn = t.id, false
		if err := s.dropStale(ctx, t); err != nil {
			return t.named(err)
		}
		if err := t.bind(ctx); err != nil {
			return err
		}
	}
	if err := s.session.inspect(ctx); err != nil {
		return err
	}
	s.rebuilding, next.Shadow, next.Before = false, nil, nil
	return s.commit(ctx, next)
}
