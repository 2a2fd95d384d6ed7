package jdbc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/database"
)

// swap puts the shadow tables in place, and commits. A table that still has the
// right shape is refilled from its shadow, so that its views, grants and indexes stay.
func (s *sink) swap(ctx context.Context, next position) error {
	db := s.session.DB
	mysql := db.Dialect() == database.MySQL
	var refills, replacements, renames, leftovers []string
	for _, t := range s.targets {
		live, err := s.session.define(ctx, t.id)
		if err != nil && !errors.Is(err, database.ErrNoTable) {
			return err
		}
		name, shadow := db.QuoteTable(t.id), db.QuoteTable(t.into)
		if live != nil && s.canRefill(t, live) {
			columns := db.QuoteAll(t.table.Names())
			refills = append(refills, "DELETE FROM "+name, insertInto(db, t.id, t.table.Names())+" SELECT "+columns+" FROM "+shadow)
			leftovers = append(leftovers, "DROP TABLE "+shadow)
			continue
		}
		old := t.into
		old.Name += "_old"
		if live != nil && mysql {
			// One may be left by a run that ended just after its swap.
			if err := s.session.run(ctx, "DROP TABLE IF EXISTS "+db.QuoteTable(old)); err != nil {
				return err
			}
			renames, leftovers = append(renames, name+" TO "+db.QuoteTable(old)), append(leftovers, "DROP TABLE "+db.QuoteTable(old))
		}
		renames, next.Shadow = append(renames, shadow+" TO "+name), new(t.into)
		replacements = append(replacements, "DROP TABLE IF EXISTS "+name, "ALTER TABLE "+shadow+" RENAME TO "+db.Quote(t.id.Name))
	}
	var err error
	if mysql {
		err = s.swapMySQL(ctx, next, refills, renames, leftovers)
	} else if err = s.session.run(ctx, append(append(refills, replacements...), leftovers...)...); err == nil {
		err = s.settle(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("swap in the rebuilt tables: %w", err)
	}
	return nil
}

// settle points the targets at their own tables, and commits.
func (s *sink) settle(ctx context.Context, next position) error {
	s.rebuilding, next.Shadow, next.Before = false, nil, nil
	for _, t := range s.targets {
		t.into = t.id
		if err := s.bind(ctx, t); err != nil {
			return err
		}
	}
	return s.commit(ctx, next)
}

func (s *sink) canRefill(t *target, live *database.Definition) bool {
	l, err := newLayout(s.session.DB, t, live)
	if t.keep || err != nil {
		return t.keep
	}
	shadow := t.layout.Load()
	for i, c := range l.columns {
		if want := shadow.columns[i]; c.SourceType != want.SourceType || c.NotNull != want.NotNull {
			return false
		}
	}
	return s.schemaMode != recreateSchema && len(l.extra) == 0 && plugin.SameItems(live.PrimaryKey.Columns, pick(l.names, t.key))
}

// swapMySQL cannot rename in a transaction. So the position commits first, and
// says that it counts only once a shadow is gone.
func (s *sink) swapMySQL(ctx context.Context, next position, refills, renames, leftovers []string) error {
	if next.Shadow != nil && s.positions != nil {
		// Refilled tables are new from the commit on, and then neither position fits them all.
		if next.Before = new(s.positions.current); refills != nil {
			next.Before = &position{Torn: true}
		}
	}
	if err := s.session.run(ctx, refills...); err != nil {
		return err
	}
	if err := s.commit(ctx, next); err != nil {
		return err
	}
	if renames != nil {
		leftovers = append([]string{"RENAME TABLE " + strings.Join(renames, ", ")}, leftovers...)
	}
	if err := s.session.run(ctx, leftovers...); err != nil {
		return err
	}
	return s.settle(ctx, next)
}
