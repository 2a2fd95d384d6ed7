package router

import (
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/sqleval"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

// pushDown turns what is wanted of the table's columns into what is wanted of
// the source's. Only equality, and ranges of integers and times, go down: every
// database answers those with a superset, whatever its collation.
func (m *mapping) pushDown(r *Router, native *catalog.Table, columns map[string]*mappedColumn, wants map[string]want) (map[string]want, error) {
	source, err := config.DecodeTable(m.Tables[m.Stream])
	if err != nil {
		return nil, err
	}
	pinned, err := m.pinned(r)
	if err != nil {
		return nil, err
	}
	scope, pushed := pinned.scope(source, ""), map[string]want{}
	for _, c := range native.Columns {
		w, wanted := wants[c.Name]
		if !wanted || columns[c.Name] == nil {
			continue
		}
		origin, err := sqlsyntax.ParseExpr(columns[c.Name].Origin)
		if err != nil {
			continue // it has none, or one whose secret is hidden
		}
		from, ok := scope.Column(origin), columns[c.Name].Identical
		if ok {
			w, ok = w.as(c.Type, source.Columns[from].Type)
		} else if from = risingWith(scope, origin); from >= 0 {
			w, ok = invert(scope, origin, from, c.Type, w)
		}
		if !ok {
			continue
		}
		name := source.Columns[from].Name
		if other, twice := pushed[name]; twice {
			w.within = store.Range{Min: max(w.within.Min, other.within.Min), Max: min(w.within.Max, other.within.Max)}
			if w.values == nil {
				w.values = other.values
			}
		}
		pushed[name] = w
	}
	return pushed, nil
}

// as returns a want of an identical column in the source's own type.
func (w want) as(from, to catalog.Type) (want, bool) {
	if from.Equal(to) {
		return w, true
	}
	if !to.Kind.IsInteger() && to.Kind != catalog.Decimal {
		return w, false
	}
	if w.values != nil {
		one := func(t catalog.Type) *catalog.Table {
			return &catalog.Table{Columns: []catalog.Column{{Name: "v", Type: t}}}
		}
		b, err := (&changelog.Batch{Len: w.values.Len, Columns: []*abi.Vector{w.values}}).Evolve(catalog.Compare(one(from), one(to), nil))
		if err != nil {
			return w, false
		}
		w.values = b.Columns[0]
	}
	return w, true
}

// risingWith returns the one temporal column that an expression never falls with, or -1.
func risingWith(scope sqleval.Scope, e sqlsyntax.Expr) int {
	isText := func(e sqlsyntax.Expr) bool { _, ok := e.(*sqlsyntax.Literal); return ok }
	switch e := e.(type) {
	case *sqlsyntax.Column:
		if i := scope.Column(e); i >= 0 && isDated(scope.Table.Columns[i].Type) {
			return i
		}
	case *sqlsyntax.Cast:
		if t, err := e.Type.Type(scope.Types); err == nil && isDated(t) {
			return risingWith(scope, e.X)
		}
	case *sqlsyntax.Binary:
		interval, shifts := e.R.(*sqlsyntax.Interval)
		shifts = shifts && (e.Op == "+" || e.Op == "-") && isText(interval.Count) && !slices.Contains([]string{"YEAR", "QUARTER", "MONTH"}, interval.Unit)
		if shifts || e.Op == "AT TIME ZONE" && isText(e.R) {
			return risingWith(scope, e.L)
		}
	case *sqlsyntax.Call:
		if args := slices.DeleteFunc(slices.Clone(e.Args), isText); len(args) == 1 && (strings.EqualFold(e.Name, "DATE_TRUNC") || strings.EqualFold(e.Name, "DATE")) {
			return risingWith(scope, args[0])
		}
	}
	return -1
}

func isDated(t catalog.Type) bool { return t.Kind.IsTemporal() && t.Kind != catalog.Time }

// zoneSlackHours covers the hours in which a zone's clocks run backwards.
const zoneSlackHours = 3

// invert finds, by bisection, the range of a source column over which an
// expression that rises with it lies in the wanted range.
func invert(scope sqleval.Scope, e sqlsyntax.Expr, column int, native catalog.Type, w want) (want, bool) {
	p, err := scope.Compile([]sqlsyntax.Expr{e}, nil)
	if err != nil || !p.Types[0].Equal(native) || w.within == store.Everything {
		return want{}, false
	}
	t := scope.Table.Columns[column].Type
	day := ticksPerDay(t)
	least, greatest := abi.IntRange(t)
	least, greatest = least/2+800*day, greatest/2+(greatest/2-800*day) // well inside what any expression can take
	columns, failed := make([]*abi.Vector, len(scope.Table.Columns)), false
	// first returns the first value whose result passes, in steps that fit an int.
	step := max(day/86400, 1)
	first := func(passes func(int64) bool) int64 {
		return least + step*int64(sort.Search(int(greatest/step-least/step), func(i int) bool {
			columns[column] = abi.NewVector(t, 1)
			columns[column].AppendInt(least + step*int64(i))
			result := p.Eval(columns, 1)
			if len(result.Rows) == 0 || result.Vectors[0].IsNull(0) {
				failed = true
				return true
			}
			return passes(result.Vectors[0].Int(0))
		}))
	}
	slack := int64(0)
	if t.Kind == catalog.TimestampLTZ || strings.Contains(strings.ToUpper(sqlsyntax.Format(e)), "ZONE") || native.Kind == catalog.TimestampLTZ {
		slack = max(day*zoneSlackHours/24, 1)
	}
	within := store.Everything
	if low := first(func(v int64) bool { return v >= w.within.Min }); low > least {
		within.Min = low - step + 1 - slack
	}
	if high := first(func(v int64) bool { return v > w.within.Max }); w.within.Max < math.MaxInt64 && high < greatest-step {
		within.Max = high - 1 + slack
	}
	return want{within: within}, !failed && within != store.Everything
}

func ticksPerDay(t catalog.Type) int64 {
	switch {
	case t.Kind == catalog.Date:
		return 1
	case t.Nanos():
		return 86400e9
	}
	return 86400e6
}
