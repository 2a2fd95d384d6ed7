package router

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/query"
	"github.com/millrace-project/millrace/internal/sqleval"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

// join is a planned equi-join. Its expressions are over one wide table: the left
// table's columns and then the right's, each named as "table.column".
type join struct {
	*Query
	left, right *table
	scope       sqleval.Scope
	outer       bool
	// leftColumns and rightColumns are those that are read, by their places in the wide table.
	leftColumns, rightColumns []int

	// build filters the left rows, and gives their columns; leftKeys and rightKeys give the join's keys.
	build, leftKeys, rightKeys *query.Projection
	leftBounds                 query.Bounds
	// keyColumns has, for each key, the column that it is on each side, or -1.
	keyColumns [][2]int
	// condition is the rest of ON, as the result must meet it. final is where its rows may lie.
	condition *query.Projection
	final     window
	// rightBounds are the constant bounds on the right table.
	rightBounds query.Bounds

	// With tail recovery, narrow is the window as written, and inWindow the condition with it.
	recovery bool
	narrow   window
	inWindow *query.Projection
	// windowColumn is the right table's column that the window is on.
	windowColumn int
	// tailBytes is how much of the tail is in memory.
	tailBytes int64
}

// window has, over the left rows, the ends of the right table's partition column. Either may be nil.
type window [2]*query.Projection

func (j *join) width() int { return len(j.left.Schema.Columns) }

func (q *Query) planJoin(ctx context.Context, view *store.View, s *sqlsyntax.Select) (err error) {
	j := &join{Query: q, outer: s.Join.Left, recovery: s.Join.TailRecovery}
	if j.left, err = q.findTable(ctx, view, *s.From); err != nil {
		return err
	}
	if j.right, err = q.findTable(ctx, view, s.Join.Table); err != nil {
		return err
	}
	if strings.EqualFold(j.left.name, j.right.name) {
		return sqlsyntax.Errorf(s.Join.Table.Name, "both tables are called %s; give one an alias", j.left.name)
	}
	wide := &catalog.Table{}
	for _, t := range []*table{j.left, j.right} {
		for _, c := range t.Schema.Columns {
			c.Name, c.NotNull = t.name+"."+c.Name, false
			wide.Columns = append(wide.Columns, c)
		}
	}
	j.scope = q.router.scope(wide, "")
	widened, on, err := j.widen(s)
	if err != nil {
		return err
	}
	if q.compiled, err = query.Compile(j.scope, widened); err != nil {
		return err
	}
	if err := j.planCondition(s.Join, on, widened.Where); err != nil {
		return err
	}
	q.input = j.run
	return nil
}

// bound is one end of a window: column op end, where end is over the left table.
type bound struct {
	column int
	term   *sqlsyntax.Binary
}

func (b bound) isLow() bool { return b.term.Op[0] == '>' }

// asBounds returns a term of ON as ends of a window on a right column, if it is that.
func (j *join) asBounds(term sqlsyntax.Expr) (bounds []bound) {
	add := func(x sqlsyntax.Expr, op string, end sqlsyntax.Expr) {
		if c := j.scope.Column(x); c >= j.width() && j.onlyLeft(end) && isDated(j.scope.Table.Columns[c].Type) {
			bounds = append(bounds, bound{c - j.width(), &sqlsyntax.Binary{Op: op, OpAt: term.Place(), L: x, R: end}})
		}
	}
	switch e := term.(type) {
	case *sqlsyntax.Between:
		add(e.X, ">=", e.Low)
		if add(e.X, "<=", e.High); e.Not || len(bounds) != 2 {
			return nil
		}
	case *sqlsyntax.Binary:
		if mirror := map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<="}[e.Op]; mirror != "" {
			add(e.L, e.Op, e.R)
			add(e.R, mirror, e.L)
		}
	}
	return bounds
}

// splitOn parts ON into the keys, the bounds of windows, and the rest.
func (j *join) splitOn(on sqlsyntax.Expr) (keys [2][]sqlsyntax.Expr, bounds []bound, rest []sqlsyntax.Expr) {
	for _, term := range sqlsyntax.Conjuncts(on) {
		if e, ok := term.(*sqlsyntax.Binary); ok && e.Op == "=" {
			pair := []sqlsyntax.Expr{e.L, e.R}
			if j.onlyRight(e.L) {
				slices.Reverse(pair)
			}
			if p, err := j.scope.Compile(pair, nil); err == nil && j.onlyLeft(pair[0]) && j.onlyRight(pair[1]) && hashable(p.Types[0], p.Types[1]) {
				keys[0], keys[1] = append(keys[0], pair[0]), append(keys[1], pair[1])
				j.keyColumns = append(j.keyColumns, [2]int{j.scope.Column(pair[0]), max(j.scope.Column(pair[1])-j.width(), -1)})
				continue
			}
		}
		if more := j.asBounds(term); more != nil {
			bounds = append(bounds, more...)
		} else {
			rest = append(rest, term)
		}
	}
	return keys, bounds, rest
}

// hashable reports whether values of the two types are equal exactly when their sorted keys are.
func hashable(a, b catalog.Type) bool {
	if a.Kind == catalog.Decimal && b.Kind == catalog.Decimal {
		return a.Scale == b.Scale
	}
	return a.Kind.IsInteger() && b.Kind.IsInteger() || a.Equal(b) && a.Kind != catalog.Float && a.Kind != catalog.Double && !a.Kind.IsNested()
}

// recovered returns the bounds that the result must meet with tail recovery.
func (j *join) recovered(clause *sqlsyntax.Join, bounds []bound) ([]bound, error) {
	if len(bounds) == 0 {
		return nil, sqlsyntax.Errorf(clause, "WITH TAIL RECOVERY needs a window in ON, such as p.time BETWEEN o.time AND o.time + INTERVAL 1 DAY")
	}
	j.windowColumn = bounds[0].column
	if i := slices.IndexFunc(bounds, func(b bound) bool { return b.column == j.partitionColumn() }); i >= 0 {
		j.windowColumn = bounds[i].column
	}
	var kept []bound
	moved := false
	for _, b := range bounds {
		switch {
		case b.column != j.windowColumn || clause.UpTo != nil && b.isLow():
			kept = append(kept, b)
		case clause.UpTo != nil:
			from := b.term.R
			if sum, ok := from.(*sqlsyntax.Binary); ok && sum.Op == "+" {
				if _, isInterval := sum.R.(*sqlsyntax.Interval); isInterval {
					from = sum.L
				}
			}
			end := &sqlsyntax.Binary{Op: "+", OpAt: clause.UpTo.Place(), L: from, R: clause.UpTo}
			kept, moved = append(kept, bound{b.column, &sqlsyntax.Binary{Op: b.term.Op, OpAt: b.term.OpAt, L: b.term.L, R: end}}), true
		}
	}
	if clause.UpTo != nil && !moved {
		return nil, sqlsyntax.Errorf(clause.UpTo, "UP TO moves the window's end, but the window has none")
	}
	return kept, nil
}

func (j *join) partitionColumn() int {
	if p := j.right.Table.Partition; p != nil && !j.right.Log {
		return j.right.Schema.Index(p.Column)
	}
	return -1
}

// compileWindow returns the condition of some bounds and terms, and the window that they put on the partitions.
func (j *join) compileWindow(bounds []bound, terms []sqlsyntax.Expr) (*query.Projection, window, error) {
	var w window
	terms = slices.Clone(terms)
	for _, b := range bounds {
		if terms = append(terms, b.term); b.column != j.partitionColumn() {
			continue
		}
		t := j.right.Schema.Columns[b.column].Type
		end, err := query.Project(j.scope, []sqlsyntax.Expr{b.term.R}, nil)
		if err != nil {
			return nil, w, err
		}
		// An end of another type prunes nothing, except that a date is its midnight.
		if from := end.Types[0]; from.Kind == catalog.Date && t.Kind == catalog.Timestamp || from.Kind == catalog.Timestamp && t.Kind == catalog.Date {
			cast := &sqlsyntax.Cast{X: b.term.R, Type: sqlsyntax.Definition{Text: t.String()}}
			if end, err = query.Project(j.scope, []sqlsyntax.Expr{cast}, nil); err != nil {
				return nil, w, err
			}
		}
		if i := slices.Index([]bool{true, false}, b.isLow()); end.Types[0].Equal(t) {
			w[i] = end
		}
	}
	condition, err := query.Project(j.scope, nil, sqlsyntax.And(terms...))
	return condition, w, err
}

func (j *join) planCondition(clause *sqlsyntax.Join, on, where sqlsyntax.Expr) error {
	whole, err := j.scope.Compile(nil, on)
	if err != nil {
		return err
	}
	keys, bounds, rest := j.splitOn(on)
	if keys[0] == nil {
		return sqlsyntax.Errorf(on, "ON needs an equality between the two tables, of values of the same type")
	}
	final := bounds
	if j.recovery {
		if final, err = j.recovered(clause, bounds); err != nil {
			return err
		}
		if j.inWindow, j.narrow, err = j.compileWindow(slices.Concat(final, bounds), rest); err != nil {
			return err
		}
	}
	if j.condition, j.final, err = j.compileWindow(final, rest); err != nil {
		return err
	}
	var columns []sqlsyntax.Expr
	for _, i := range union(j.compiled.Reads, whole.Reads) {
		if i >= j.width() {
			j.rightColumns = append(j.rightColumns, i)
			continue
		}
		j.leftColumns, columns = append(j.leftColumns, i), append(columns, sqlsyntax.NewColumn(on, j.scope.Table.Columns[i].Name))
	}
	early := sqlsyntax.And(slices.DeleteFunc(slices.Clone(sqlsyntax.Conjuncts(where)), func(e sqlsyntax.Expr) bool { return !j.onlyLeft(e) })...)
	// A comparison in WHERE also rejects a row with no match, so it may prune the right table of an outer join too.
	j.leftBounds, j.rightBounds = j.boundsOn(j.left, 0, early), j.boundsOn(j.right, j.width(), sqlsyntax.And(append(rest, where)...))
	var errs [3]error
	j.build, errs[0] = query.Project(j.scope, columns, early)
	j.leftKeys, errs[1] = query.Project(j.scope, keys[0], nil)
	j.rightKeys, errs[2] = query.Project(j.scope, keys[1], nil)
	return errors.Join(errs[:]...)
}

// boundsOn returns a condition's bounds by the columns of one table, which starts at first in the wide one.
func (j *join) boundsOn(t *table, first int, condition sqlsyntax.Expr) query.Bounds {
	scope := j.scope
	scope.Table = &catalog.Table{Columns: j.scope.Table.Columns[first : first+len(t.Schema.Columns)]}
	return query.BoundsOf(scope, condition)
}

// whyNotTiered returns why the join must be a plain one, or "".
func (j *join) whyNotTiered() string {
	switch column := j.right.Schema.Columns[j.windowColumn].Name; {
	case !j.recovery:
		return "it has no WITH TAIL RECOVERY"
	case j.windowColumn != j.partitionColumn():
		return fmt.Sprintf("%s is not partitioned on %s, so the window would spare no reading", j.right.Table.Name, column)
	case j.narrow[0] == nil && j.narrow[1] == nil:
		return fmt.Sprintf("the window's ends are not of the type of %s", column)
	}
	for side, t := range []*table{j.left, j.right} {
		var names []string
		for _, pair := range j.keyColumns {
			if pair[side] >= 0 {
				names = append(names, t.Schema.Columns[pair[side]].Name)
			}
		}
		if !t.isUnique(names) {
			return fmt.Sprintf("the join key is not known to be unique in %s, so it may not be 1:1", t.Table.Name)
		}
	}
	return ""
}

// isUnique reports whether some key lies within the columns: primary, declared, or a unique index of the source.
func (t *table) isUnique(names []string) bool {
	within := func(key []string) bool {
		return len(key) > 0 && !slices.ContainsFunc(key, func(name string) bool { return !slices.Contains(names, name) })
	}
	if within(t.Schema.PrimaryKey.Columns) ||
		slices.ContainsFunc(t.Schema.Constraints, func(c catalog.Constraint) bool { return c.Kind == catalog.UniqueKey && within(c.Columns) }) {
		return true
	}
	if t.mapping == nil {
		return false
	}
	columns, native := t.mapping.current(t.Table), names
	names = nil
	for _, name := range native {
		if c := columns[name]; c != nil && c.Identical {
			names = append(names, c.sourceName())
		}
	}
	return slices.ContainsFunc(t.mapping.UniqueKeys, within)
}
