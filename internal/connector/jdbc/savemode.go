package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

// planTargets works out the statements that set up the tables, and checks those that will stay.
func (s *sink) planTargets(ctx context.Context, db *database.DB, noFile bool) error {
	ids, byID := make([]catalog.ID, len(s.targets)), map[catalog.ID]*target{}
	for i, t := range s.targets {
		ids[i], byID[t.id], t.rules = t.id, t, &database.Rules{}
	}
	if !noFile {
		rules, err := db.Rules(ctx, db.SQL(), ids...)
		if err != nil {
			return err
		}
		for i, t := range s.targets {
			t.rules = rules[i]
		}
	}
	if err := s.peers.link(s); err != nil {
		return err
	}
	s.dropOrder = parentsFirst(s.targets, func(t *target) (parents []*target) {
		for _, key := range t.rules.Outgoing {
			parents = append(parents, byID[key.Parent])
		}
		return parents
	})
	slices.Reverse(s.dropOrder)
	for _, t := range s.dropOrder {
		var live *database.Definition
		var err error
		if !noFile {
			if live, err = db.Define(ctx, db.SQL(), t.id); err != nil && !errors.Is(err, database.ErrNoTable) {
				return err
			}
		}
		if err := s.planTarget(ctx, db, t, live); err != nil {
			return err
		}
	}
	s.drops = db.DropTables(s.recreated...)
	return nil
}

// planTarget is given nil for a table that is absent.
func (s *sink) planTarget(ctx context.Context, db *database.DB, t *target, live *database.Definition) (err error) {
	recreate := live != nil && s.schemaMode == recreateSchema && !s.setup.Resumed
	switch {
	case live == nil && s.schemaMode == ignoreSchema && s.dataMode == customData && !s.setup.Rebuild:
		return nil // custom_sql may make it
	case live == nil:
		err = s.planNamespace(ctx, db, t)
	case recreate:
		err = s.checkDroppable(t)
	case live.Volatile:
		err = fmt.Errorf("table %s has an engine without transactions, so a run that fails could not be undone; "+
			"convert it with ALTER TABLE ... ENGINE=InnoDB", t.id)
	case t.rules.RowSecurity:
		err = fmt.Errorf("table %s has row-level security, so updates and deletes could miss rows in silence; "+
			"write as its owner, or as a role with BYPASSRLS", t.id)
	case s.positions != nil:
		t.made = s.positions.madeOf(t.id)
	}
	switch {
	case err != nil:
		return err
	case s.setup.Rebuild:
		if t.create, err = s.planRebuild(ctx, db, t, live); t.swapsIn {
			t.made = madeAnew(t.table)
		}
		return err
	case live == nil, recreate:
		t.create, t.made = db.CreateTable(t.table), madeAnew(t.table)
		if recreate {
			s.recreated, s.destroys = append(s.recreated, t.id), true
		}
		return nil
	case s.setup.Resumed: // it may have been altered ahead of the position, so its first write checks it
		return nil
	}
	if s.dataMode == dropData {
		t.dropsData, s.destroys = true, true
		if statement := t.emptying(db, t.rules, droppingData); statement != "" {
			t.empty = []string{statement}
		}
	}
	_, err = newLayout(db, t, live)
	return err
}

func (s *sink) planNamespace(ctx context.Context, db *database.DB, t *target) error {
	if s.schemaMode == requireSchema || s.schemaMode == ignoreSchema {
		return fmt.Errorf("table %s does not exist, and schema_save_mode is %s; create it, or use %s", t.id, s.schemaMode, createSchema)
	}
	namespace, err := db.CreateNamespace(ctx, t.id)
	if len(namespace) > 0 && !slices.Contains(s.namespaces, namespace[0]) {
		s.namespaces = append(s.namespaces, namespace...)
	}
	return err
}

// checkDroppable refuses to drop the parent of a table that stays. SQLite would first delete its rows, with their cascades.
func (s *sink) checkDroppable(t *target) error {
	for _, key := range t.rules.Incoming {
		if !slices.ContainsFunc(s.targets, func(other *target) bool { return other.id == key.Child }) {
			return fmt.Errorf("%s refers to table %s, which schema_save_mode %s would drop; use data_save_mode %s in its place",
				describeKey(key), t.id, recreateSchema, dropData)
		}
	}
	return nil
}

// DDL implements executor.Definer.
func (s *sink) DDL() []string {
	statements := slices.Concat(s.namespaces, s.drops)
	for _, t := range s.targets {
		statements = append(statements, t.create...)
	}
	for _, t := range s.targets {
		statements = append(statements, t.empty...)
	}
	return statements
}
