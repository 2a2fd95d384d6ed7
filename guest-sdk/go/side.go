package guest

import (
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// SideTable is a further, append-only table that a transform writes to.
type SideTable struct {
	name    string
	columns []*abi.Vector
	sources []int32
}

// SideTable declares one. Its id must differ from the produced table's.
func (t *Table) SideTable(table *catalog.Table) *SideTable {
	s := &SideTable{name: table.ID.Name}
	for _, c := range table.Columns {
		s.columns = append(s.columns, abi.NewVector(c.Type, 0))
	}
	t.sides, t.reply.SideTables = append(t.sides, s), append(t.reply.SideTables, table)
	return s
}

// Emit writes a row, with a value for each column as abi.Vector.AppendValue
// takes it. It stands if the input row is dropped, but not if it fails.
func (s *SideTable) Emit(r *Row, values ...any) error {
	if len(values) != len(s.columns) {
		return fmt.Errorf("table %s has %d columns, not %d", s.name, len(s.columns), len(values))
	}
	for i, c := range s.columns {
		if err := c.AppendValue(values[i]); err != nil {
			s.truncate(len(s.sources))
			return fmt.Errorf("table %s: %w", s.name, err)
		}
	}
	s.sources = append(s.sources, int32(r.in))
	return nil
}

func (s *SideTable) truncate(rows int) {
	s.sources = s.sources[:rows]
	for _, c := range s.columns {
		c.Truncate(rows)
	}
}
