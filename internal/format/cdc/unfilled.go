package cdc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
)

// A declared table, or one that is loaded, may have a column before its source does. Rows get NULL there unless the
// sample shows the column's default. This file stops the job when the source then gives those rows another value.

func unfilledName(table catalog.ID, column string) string {
	return table.String() + "." + strings.ToLower(column)
}

// noteUnfilled is called for the first message of a binding, and for its first insert. ddl is what came before it.
func (s *stream) noteUnfilled(m *message, ddl Alteration) error {
	b := m.binding
	if s.columns == nil { // so that the state shows that there were rows
		s.columns = s.table
	}
	// Only an insert is sure to have all of its source's columns.
	whole := m.op == opInsert || s.Format == Debezium && m.schema != ""
	s.noted, s.awaitsInsert = b, !whole
	if len(s.unfilled) == 0 && (!whole || len(b.lacking) == 0) {
		return nil
	}
	unfilled := slices.Clone(s.unfilled)
	for i, c := range b.table.Columns {
		name := unfilledName(m.table, c.Name)
		at, lacks := slices.Index(unfilled, name), slices.Contains(b.lacking, i)
		switch {
		case lacks && at < 0 && whole && b.columns[i].older == nil:
			unfilled = append(unfilled, name)
		case !lacks && at >= 0:
			if m.schema != "" && m.interim == nil {
				if err := s.checkStillNull(c, origin{ddl, b.columns[i].wire, m.connector}); err != nil {
					return err
				}
			}
			unfilled = slices.Delete(unfilled, at, at+1)
		}
	}
	if !slices.Equal(unfilled, s.unfilled) {
		s.unfilled, s.columns = unfilled, s.columns.Clone() // new columns have the state saved
	}
	return nil
}

// checkAdded holds the columns that DDL adds against the rows that were read without them.
func (s *stream) checkAdded(m *message, ddl Alteration) error {
	for _, c := range s.table.Columns {
		isNew := ddl.adds(c.Name) && !s.pending.adds(c.Name)
		// A table that follows its source drops such a column, and adds it anew.
		replaced := s.Schema == nil && s.pending.then(ddl).replaces(c.Name)
		if !isNew || replaced || !slices.Contains(s.unfilled, unfilledName(m.table, c.Name)) {
			continue
		}
		if err := s.checkStillNull(c, origin{ddl, &unknownWire, m.connector}); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) checkStillNull(c catalog.Column, from origin) error {
	value, known := s.olderValue(c, from)
	if !known {
		return fmt.Errorf("table %s: %w", s.table.ID, errOlderRows(c.Name))
	}
	if value == nil {
		return nil
	}
	return fmt.Errorf("table %s: the source has added column %q with a default, and the rows that were read before have NULL there; "+
		"set the read option infer_bytes to all and refill the target with `run --rebuild`, "+
		"or keep the NULLs by setting schema_changes to %q", s.table.ID, c.Name, "ADD "+sqlName(c.Name)+" DEFAULT NULL")
}
