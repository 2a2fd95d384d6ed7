package pgcdc

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
)

// A layout has the table's generated columns among the others. Changes carry
// them only from PostgreSQL 18 on, and only if they are stored and published.
// For the rest, the layout has a formula, and a calculator has the server apply it.

// formula is how a generated column gets its value. It does not depend on what its inputs are called later.
type formula struct {
	// ID changes when the expression is set anew.
	ID uint32 `json:"id"`
	// SQL gives the value, in the column's type, from the inputs.
	SQL    string  `json:"sql"`
	Inputs []input `json:"inputs,omitempty"`
	// Varies is set if some partition has another expression.
	Varies bool `json:"varies,omitempty"`
}

// input is a column that a formula reads. Type is in SQL, with its collation.
type input struct {
	Num  int16  `json:"num"`
	Name string `json:"name"`
	Type string `json:"type"`
}

// formulaQuery gives the formula of the pg_attribute row a, or NULL. Before
// PostgreSQL 15 it is the column that depends on its inputs, and since then its default.
const formulaQuery = `(SELECT json_build_object('id', d.oid::int8,
    'sql', format('(%s)::%s', pg_get_expr(d.adbin, d.adrelid), format_type(a.atttypid, a.atttypmod)),
    'inputs', (SELECT json_agg(json_build_object('num', i.attnum, 'name', i.attname, 'type', format_type(i.atttypid, i.atttypmod)
        || coalesce(' COLLATE ' || nullif(i.attcollation, 0)::regcollation::text, '')) ORDER BY i.attnum)
      FROM pg_attribute i WHERE i.attrelid = a.attrelid AND i.attnum <> a.attnum AND EXISTS (SELECT FROM pg_depend
        WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, i.attrelid, i.attnum)
          AND (classid, objid, objsubid) IN (('pg_attrdef'::regclass, d.oid, 0), ('pg_class'::regclass, a.attrelid, a.attnum)))),
    'varies', EXISTS (SELECT FROM pg_partition_tree(a.attrelid) part
      JOIN pg_attribute pa ON pa.attrelid = part.relid AND pa.attname = a.attname
      LEFT JOIN pg_attrdef pd ON pd.adrelid = pa.attrelid AND pd.adnum = pa.attnum
      WHERE pg_get_expr(pd.adbin, pd.adrelid) IS DISTINCT FROM pg_get_expr(d.adbin, d.adrelid)))
  FROM pg_attrdef d WHERE d.adrelid = a.attrelid AND d.adnum = a.attnum AND a.attgenerated <> '')`

// readsPartition reports whether the value depends on the partition that holds the row, which a change does not tell.
func (f *formula) readsPartition(r *relation) bool {
	readsTableOID := slices.ContainsFunc(f.Inputs, func(in input) bool { return in.Num < 0 })
	return f.Varies || readsTableOID && r.partitioned()
}

// computed returns the indexes of the columns that changes do not carry.
func (l *layout) computed() (indexes []int) {
	for i, c := range l.Columns {
		if c.Formula != nil && !slices.Contains(l.carried, c.Num) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// planGenerated checks that a new layout's generated columns can be computed.
func (s *source) planGenerated(ctx context.Context, l *layout, r *relation) error {
	const sendsGenerated = 180000
	l.calculator = &s.calculator
	s.calculator.config = s.config
	if l.computed() == nil {
		return nil
	}
	var version int
	if err := s.conn.QueryRow(ctx, "SELECT current_setting('server_version_num')::int").Scan(&version); err != nil {
		return err
	}
	for _, a := range r.sent() {
		if a.Formula == nil {
			continue
		}
		if a.Formula.readsPartition(r) {
			return fmt.Errorf("table %s: generated column %q depends on the partition, which changes do not tell; "+
				"list the partitions in place of the table", r, a.Name)
		}
		if !slices.Contains(l.Key, a.Num) {
			continue
		}
		if l.deferredKey() != nil || !l.Whole && version < sendsGenerated {
			return fmt.Errorf("table %s: its changes do not carry the key column %q, which is generated; "+
				"choose another key, with REPLICA IDENTITY FULL", r, a.Name)
		}
	}
	_, err := l.calculation().run(ctx, s.conn, nil, nil) // with no rows, to find out whether the server will
	return err
}

// resumeGenerated gives a saved layout the formulas as they are spelled now, in case a function was renamed.
func (l *layout) resumeGenerated(now *layout) error {
	l.calculator = now.calculator
	for i, c := range now.Columns {
		if c.Formula == nil {
			continue
		}
		was := l.index(c.Num)
		if was < 0 && c.Num <= l.Last {
			return l.gap(CauseColumn, "an earlier version left out the generated column %q, which is now copied", now.table.Columns[i].Name)
		}
		if was >= 0 && l.Columns[was].Formula != nil && l.Columns[was].Formula.ID == c.Formula.ID {
			l.Columns[was].Formula = c.Formula
		}
	}
	return nil
}

// checkFormulas fails if the catalog shows that a generated column got values that no change carries.
func (l *layout) checkFormulas(r *relation) error {
	for _, a := range r.sent() {
		if a.Formula == nil {
			continue
		}
		i := l.index(a.Num)
		if i < 0 {
			return l.gap(CauseColumn, "the generated column %q was added, and PostgreSQL does not send its values", a.Name)
		}
		was := l.Columns[i].Formula
		if was == nil || a.Formula.Varies || was.ID != a.Formula.ID && was.SQL != a.Formula.SQL {
			return l.gap(CauseColumn, "the expression of column %q was changed, and PostgreSQL does not send its new values", a.Name)
		}
	}
	return nil
}

// lacks reports whether a Relation message leaves out the layout's column i, which only a generated one may be.
func (l *layout) lacks(sent []*pglogrepl.RelationMessageColumn, r *relation, i int) bool {
	if l.Columns[i].Formula == nil {
		return false
	}
	names := func(name string) bool {
		return slices.ContainsFunc(sent, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == name })
	}
	// The message may be from before or after a rename, unless another column has the old name now.
	oldName := l.table.Columns[i].Name
	oldNameSent := names(oldName)
	for _, a := range r.sent() {
		if a.Num == l.Columns[i].Num && names(a.Name) {
			return false
		}
		if a.Name == oldName {
			oldNameSent = false
		}
	}
	return !oldNameSent
}

// numberCarried is number for a table that may have generated columns: it sets aside those that the message lacks.
func (l *layout) numberCarried(sent []*pglogrepl.RelationMessageColumn, r *relation) (attributes []attribute, ok bool) {
	carried, table, inCatalog := *l, *l.table, *r
	carried.Columns, carried.table, table.Columns = nil, &table, nil
	inCatalog.Attributes = slices.Clone(r.Attributes)
	for i, c := range l.Columns {
		if l.lacks(sent, r, i) {
			inCatalog.Attributes = slices.DeleteFunc(inCatalog.Attributes, func(a attribute) bool { return a.Num == c.Num })
			continue
		}
		carried.Columns = append(carried.Columns, c)
		table.Columns = append(table.Columns, l.table.Columns[i])
	}
	return carried.number(sent, &inCatalog)
}

// withComputed takes the columns of a Relation message. It notes in the stream's
// layout which generated ones changes now carry, and returns that and all of the table's columns.
func (f *follower) withComputed(stream int, carried []attribute, r *relation) (*layout, []attribute, error) {
	l := f.layouts[stream]
	if err := l.checkFormulas(r); err != nil {
		return nil, nil, err
	}
	next, all := *l, slices.Clone(carried)
	next.carried = nil
	for _, a := range carried {
		next.carried = append(next.carried, a.Num)
	}
	// One that has been dropped goes at once, since what its formula needs may have gone with it.
	for _, a := range r.sent() {
		i := l.index(a.Num)
		if i < 0 || l.Columns[i].Formula == nil || slices.Contains(next.carried, a.Num) {
			continue
		}
		a.Formula = l.Columns[i].Formula // the catalog has none after a later DROP EXPRESSION
		all = append(all, a)
	}
	slices.SortFunc(all, func(a, b attribute) int { return int(a.Num - b.Num) })
	if !slices.Equal(next.computed(), l.computed()) {
		if err := f.deferred.release(stream, f.add); err != nil {
			return nil, nil, err
		}
	}
	f.setLayout(stream, &next)
	return &next, all, nil
}
