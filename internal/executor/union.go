package executor

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
)

// inputTables returns the tables that a stage reads. Inputs of one table each
// are united; otherwise tables are united only with others of their id.
func (p *Plan) inputTables(s *Stage) ([]*StageTable, error) {
	var tables []*StageTable
	single := true
	for _, input := range s.Inputs {
		single = single && len(input.Tables) == 1
		for _, t := range input.Tables {
			tables = append(tables, &StageTable{Stream: t.Stream, slot: t.slot, origins: t.origins})
		}
	}
	if !single {
		return p.uniteByID(s, tables, false)
	}
	united, err := p.unite(s, tables, false)
	return []*StageTable{united}, err
}

func (p *Plan) uniteByID(s *Stage, tables []*StageTable, keepKeys bool) ([]*StageTable, error) {
	var ids []catalog.ID
	groups := map[catalog.ID][]*StageTable{}
	for _, t := range tables {
		if groups[t.Table.ID] == nil {
			ids = append(ids, t.Table.ID)
		}
		groups[t.Table.ID] = append(groups[t.Table.ID], t)
	}
	united := make([]*StageTable, len(ids))
	for i, id := range ids {
		var err error
		if united[i], err = p.unite(s, groups[id], keepKeys); err != nil {
			return nil, err
		}
	}
	return united, nil
}

// unite returns the union of tables, under the first one's id. It drops keys
// unless told otherwise, since the inputs may share values.
func (p *Plan) unite(s *Stage, tables []*StageTable, keepKeys bool) (*StageTable, error) {
	if len(tables) == 1 {
		return tables[0], nil
	}
	table, mode, u := tables[0].Table.Clone(), abi.Append, &union{}
	for _, t := range tables {
		if err := widen(table, t.Table); err != nil {
			return nil, fmt.Errorf("a union needs equal columns, but %w", err)
		}
		t, err := p.retracted(s, t)
		if err != nil {
			return nil, err
		}
		if mode != abi.Raw && t.Mode != abi.Append {
			mode = t.Mode
		}
		u.from = append(u.from, t.slot)
	}
	if !keepKeys {
		table.PrimaryKey = catalog.Key{}
		table.Constraints = slices.DeleteFunc(table.Constraints, func(c catalog.Constraint) bool { return c.Kind == catalog.UniqueKey })
	}
	united := p.newTable(changelog.Stream{Table: table, Mode: mode}, tables[0].origins)
	u.to, p.nodes = united.slot, append(p.nodes, u)
	return united, nil
}

// widen loosens t's columns until they also hold other's rows.
func widen(t, other *catalog.Table) error {
	if len(t.Columns) != len(other.Columns) {
		return fmt.Errorf("one input has %v and another %v", t.Names(), other.Names())
	}
	for i, o := range other.Columns {
		c := &t.Columns[i]
		if c.Name != o.Name || !c.Type.Equal(o.Type) {
			return fmt.Errorf("column %d is %s %s in one input and %s %s in another", i+1, c.Name, c.Type, o.Name, o.Type)
		}
		if c.NotNull = c.NotNull && o.NotNull; o.Length == 0 || c.Length != 0 && o.Length > c.Length {
			c.Length = o.Length
		}
	}
	return nil
}

// union is the node that unites rows.
type union struct {
	from []int
	to   int
}

func (u *union) run(_ context.Context, p *pass) error {
	var batches []*changelog.Batch
	for _, slot := range u.from {
		if b := p.slots[slot]; b != nil {
			batches = append(batches, b)
		}
	}
	if batches != nil {
		p.put(u.to, changes.Merge(batches))
	}
	return nil
}
