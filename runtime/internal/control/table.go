package control

import (
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// These bound what each batch costs the host outside the guest's memory.
const (
	maxSideTables = 1000
	maxCopies     = 256 // of one untouched column
)

// Plan is what follows from a reply of transform_catalog_table.
type Plan struct {
	// Table is nil if the guest drops the input table.
	Table   *catalog.Table
	Lineage catalog.Lineage
	Mode    abi.Mode
	// Inputs are the types of the columns that map_rows receives.
	Inputs []catalog.Type
}

// Table checks the reply to a request. It completes p's side tables in place,
// and leaves its warnings to the caller.
func Table(q *abi.TableRequest, p *abi.TableReply) (plan Plan, err error) {
	plan.Mode = q.Mode
	switch {
	case p.DropTable:
		return plan, nil
	case p.Mode != "" && !p.Mode.Valid():
		return plan, fmt.Errorf("%.100q is not a changelog mode", p.Mode)
	case p.Mode != "" && p.Kinds:
		plan.Mode = p.Mode
	case p.Mode != "" && p.Mode != q.Mode:
		return plan, errors.New("it changes the changelog mode, but does not declare `kinds`")
	}
	if plan.Table, plan.Lineage, err = catalog.Derive(q.Table, p.Table, p.RowsRepeat(q.Mode)); err != nil {
		return plan, err
	}
	if err := checkCopies(q.Table, plan.Lineage); err != nil {
		return plan, err
	}
	if plan.Inputs, err = inputTypes(q.Table, p); err != nil {
		return plan, err
	}
	if err := checkSideTables(plan.Table.ID, p.SideTables); err != nil {
		return plan, err
	}
	text := textCheckFor(q.Tree())
	text.names(p.Types...)
	text.table(plan.Table)
	for _, side := range p.SideTables {
		text.table(side)
	}
	if text.err != nil {
		return plan, text.err
	}
	return plan, checkCapabilities(p.Capabilities)
}

func checkCopies(in *catalog.Table, lineage catalog.Lineage) error {
	copies := make([]int, len(in.Columns))
	for _, from := range lineage {
		if from == catalog.Computed {
			continue
		}
		if copies[from]++; copies[from] > maxCopies {
			return fmt.Errorf("it passes on column %.100q more than %d times", in.Columns[from].Name, maxCopies)
		}
	}
	return nil
}

func inputTypes(in *catalog.Table, p *abi.TableReply) ([]catalog.Type, error) {
	if len(p.Reads)+len(p.Metadata) > catalog.MaxColumns {
		return nil, fmt.Errorf("it reads more than %d columns", catalog.MaxColumns)
	}
	var types []catalog.Type
	for _, i := range p.Reads {
		if i < 0 || i >= len(in.Columns) {
			return nil, fmt.Errorf("it reads input column %d, but the input has %d columns", i, len(in.Columns))
		}
		types = append(types, in.Columns[i].Type)
	}
	for _, name := range p.Metadata {
		if name != abi.EventTime {
			return nil, fmt.Errorf("it asks for the unknown metadata %.100q", name)
		}
		types = append(types, catalog.TypeOf(catalog.BigInt))
	}
	return types, nil
}

func checkSideTables(main catalog.ID, tables []*catalog.Table) error {
	if len(tables) > maxSideTables {
		return fmt.Errorf("it has %d side tables; the limit is %d", len(tables), maxSideTables)
	}
	taken := map[catalog.ID]bool{main: true}
	for _, t := range tables {
		if t.ID.Name == "" {
			return errors.New("a side table has no id")
		}
		if taken[t.ID] {
			return fmt.Errorf("side table %.100q has the id of another output", t.ID)
		}
		if err := t.Validate(); err != nil {
			return fmt.Errorf("side table %.100q: %w", t.ID, err)
		}
		taken[t.ID] = true
		t.SetPrimaryKey(t.PrimaryKey)
	}
	return nil
}
