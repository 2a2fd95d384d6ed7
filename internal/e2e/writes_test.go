package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// randomWrites attempts a few writes within a transaction.
func (s *source) randomWrites() {
	// Each returns statements for a table that has the given rows, which are at least one.
	writes := []func(t *table, rows []row) []string{
		s.insert, s.insert, s.insert,
		s.updateColumn, s.updateColumn, s.updateAllRows,
		s.changeKey, s.shiftKeys, s.reparent, s.replaceParent,
		s.rotateUniqueValues, s.rotateUniqueValues, s.handOverUniqueValue,
		s.delete, s.deleteAndInsert,
	}
	for range 2 + s.dice.IntN(8) {
		t := pick(s.dice, s.tables)
		rows := s.literals(t, t.constrainedColumns())
		s.dice.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		switch {
		case len(rows) == 0:
			s.insertSeveral(t)
		case s.dice.oneIn(80):
			s.truncate(t)
		default:
			s.attempt(pick(s.dice, writes)(t, rows)...)
		}
	}
}

func (t *table) constrainedColumns() []*column {
	return filtered(t.columns, func(c *column) bool { return !c.plain })
}

func (t *table) where(r row) string { return strings.Join(r.equations(t.key.columns), " AND ") }

// update returns a statement that gives some columns of one row the values of another.
func (t *table) update(r row, columns []*column, values row) string {
	return fmt.Sprintf("UPDATE %s SET %s WHERE %s", t.name, commas(values.equations(columns)), t.where(r))
}

func (t *table) insertInto(name string, r row) string {
	overriding := ""
	if t.key.columns[0].counter != "" {
		overriding = " OVERRIDING SYSTEM VALUE"
	}
	return fmt.Sprintf("INSERT INTO %s%s VALUES (%s)", name, overriding, commas(mapped(t.columns, func(c *column) string { return r[c] })))
}

// with returns a row that has the values of other in some columns.
func (r row) with(columns []*column, other row) row {
	result := row{}
	for c, value := range r {
		result[c] = value
	}
	for _, c := range columns {
		result[c] = other[c]
	}
	return result
}

func (s *source) insertSeveral(t *table) {
	for range 8 {
		s.attempt(s.insert(t, nil)...)
	}
}

func (s *source) truncate(t *table) {
	if s.attempt(fmt.Sprintf("TRUNCATE %s CASCADE", t.name)) && s.dice.oneIn(2) {
		s.insertSeveral(t)
	}
}

func (s *source) insert(t *table, _ []row) []string {
	return []string{t.insertInto(t.name, s.randomRow(t))}
}

func (s *source) updateColumn(t *table, rows []row) []string {
	return []string{t.update(rows[0], []*column{pick(s.dice, t.columns)}, s.randomRow(t))}
}

func (s *source) updateAllRows(t *table, _ []row) []string {
	c := pick(s.dice, t.columns)
	return []string{fmt.Sprintf("UPDATE %s SET %s = %s", t.name, c.name, s.randomValue(t, c))}
}

// anyKey picks the primary key or a unique constraint.
func (s *source) anyKey(t *table) *unique {
	return pick(s.dice, slices.Concat([]*unique{t.key}, t.uniques, t.uniques))
}

func (s *source) changeKey(t *table, rows []row) []string {
	return []string{t.update(rows[0], s.anyKey(t).columns, s.randomRow(t))}
}

// shiftKeys moves every row onto the key of its neighbour.
func (s *source) shiftKeys(t *table, _ []row) []string {
	c := s.anyKey(t).columns[0]
	if c.typ != intType {
		return nil
	}
	return []string{fmt.Sprintf("UPDATE %s SET %s = %[2]s %s 1", t.name, c.name, pick(s.dice, []string{"+", "-"}))}
}

func (s *source) reparent(t *table, rows []row) []string {
	if len(t.foreignKeys) == 0 {
		return nil
	}
	return []string{t.update(rows[0], pick(s.dice, t.foreignKeys).columns, s.randomRow(t))}
}

// replaceParent moves the children of one row to a new row, and deletes the old one.
func (s *source) replaceParent(t *table, rows []row) []string {
	old, next := rows[0], s.randomRow(t)
	statements := []string{t.insertInto(t.name, next)}
	for _, child := range s.tables {
		for _, fk := range filtered(child.foreignKeys, func(fk *foreignKey) bool { return fk.parent == t }) {
			statements = append(statements, fmt.Sprintf("UPDATE %s SET %s WHERE %s", child.name,
				commas(fk.valuesFrom(next).equations(fk.columns)), strings.Join(fk.valuesFrom(old).equations(fk.columns), " AND ")))
		}
	}
	return append(statements, s.delete(t, rows)...)
}

// rotateUniqueValues has two or three rows pass the values of a key around, by way of a spare value.
func (s *source) rotateUniqueValues(t *table, rows []row) []string {
	ring := rows[:min(len(rows), 2+s.dice.IntN(2))]
	columns, spare := s.anyKey(t).columns, s.randomRow(t)
	statements := []string{t.update(ring[0], columns, spare)}
	for i := 1; i < len(ring); i++ {
		statements = append(statements, t.update(ring[i], columns, ring[i-1]))
	}
	return append(statements, t.update(ring[0].with(columns, spare), columns, ring[len(ring)-1]))
}

// handOverUniqueValue has a row give up the value of a key, and a new row take it.
func (s *source) handOverUniqueValue(t *table, rows []row) []string {
	columns := s.anyKey(t).columns
	return []string{t.update(rows[0], columns, s.randomRow(t)), t.insertInto(t.name, s.randomRow(t).with(columns, rows[0]))}
}

func (s *source) delete(t *table, rows []row) []string {
	return []string{fmt.Sprintf("DELETE FROM %s WHERE %s", t.name, t.where(rows[0]))}
}

func (s *source) deleteAndInsert(t *table, rows []row) []string {
	return append(s.delete(t, rows), t.insertInto(t.name, s.randomRow(t).with(s.anyKey(t).columns, rows[0])))
}
