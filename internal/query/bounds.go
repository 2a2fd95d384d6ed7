package query

import (
	"math"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/sqleval"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

// maxKeys caps the combinations of IN lists that are looked up one by one.
const maxKeys = 1 << 20

// Bounds says which values of each column a condition can let through. It may
// say too many, never too few, so the condition must still be checked.
type Bounds struct {
	scope sqleval.Scope
	// tests has, for each column, its comparisons with constants.
	tests map[int][]comparison
}

// comparison is column op value or, with op "=", column IN (values).
type comparison struct {
	op     string
	values []sqlsyntax.Expr
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// BoundsOf analyses a condition, which may be nil.
func BoundsOf(scope sqleval.Scope, where sqlsyntax.Expr) Bounds {
	b := Bounds{scope, map[int][]comparison{}}
	for _, term := range sqlsyntax.Conjuncts(where) {
		b.add(term)
	}
	return b
}

func (b Bounds) add(term sqlsyntax.Expr) {
	test := func(column sqlsyntax.Expr, op string, values ...sqlsyntax.Expr) {
		if c := b.scope.Column(column); c >= 0 && op != "" {
			b.tests[c] = append(b.tests[c], comparison{op, values})
		}
	}
	switch e := term.(type) {
	case *sqlsyntax.Binary:
		test(e.L, mirrored[mirrored[e.Op]], e.R)
		test(e.R, mirrored[e.Op], e.L)
	case *sqlsyntax.Between:
		if !e.Not {
			test(e.X, ">=", e.Low)
			test(e.X, "<=", e.High)
		}
	case *sqlsyntax.In:
		if !e.Not {
			test(e.X, "=", e.List...)
		}
	case *sqlsyntax.Chain:
		if e.Op == "OR" {
			b.addAlternatives(e.Terms)
		}
	}
}

// addAlternatives reads a = 1 OR a = 2 as a IN (1, 2).
func (b Bounds) addAlternatives(terms []sqlsyntax.Expr) {
	common := map[int][]sqlsyntax.Expr{}
	for i, term := range terms {
		next := map[int][]sqlsyntax.Expr{}
		for c, tests := range BoundsOf(b.scope, term).tests {
			for _, t := range tests {
				if t.op == "=" && (i == 0 || common[c] != nil) {
					next[c] = append(common[c], t.values...)
					break
				}
			}
		}
		common = next
	}
	for c, values := range common {
		b.tests[c] = append(b.tests[c], comparison{"=", values})
	}
}

// constants returns the values of a comparison in the column's type, without
// the NULLs. It reports false unless each is a constant that equals its conversion.
func (b Bounds) constants(column int, exprs []sqlsyntax.Expr) (*abi.Vector, bool) {
	c := b.scope.Table.Columns[column]
	values, constant := abi.NewVector(c.Type, len(exprs)), b.scope
	constant.Table = nil
	for _, e := range exprs {
		one := abi.NewVector(c.Type, 1)
		if constant.Append(one, e) != nil {
			return nil, false
		}
		if one.IsNull(0) {
			continue
		}
		if !b.equals(c, one, e) {
			return nil, false
		}
		values.AppendRange(one, 0, 1)
	}
	return values, true
}

// equals reports whether a column that held the value would equal e, and no other value would.
func (b Bounds) equals(c catalog.Column, value *abi.Vector, e sqlsyntax.Expr) bool {
	scope := b.scope
	scope.Table = &catalog.Table{Columns: []catalog.Column{c}}
	p, err := scope.Compile([]sqlsyntax.Expr{e}, &sqlsyntax.Binary{Op: "=", L: sqlsyntax.NewColumn(e, c.Name), R: e})
	if err != nil || p.Clock || p.Random || len(p.Eval([]*abi.Vector{value}, 1).Rows) != 1 {
		return false
	}
	// In a zone with summer time, two instants may show the same local time.
	from := p.Types[0].Kind
	return c.Type.Kind == catalog.TimestampLTZ || from != catalog.TimestampLTZ
}

// Values returns all the values that a column may have, or nil if they are not listed.
func (b Bounds) Values(column int) (fewest *abi.Vector) {
	if k := b.scope.Table.Columns[column].Type.Kind; k == catalog.Float || k == catalog.Double || k.IsNested() {
		return nil // 0.0 equals -0.0
	}
	for _, t := range b.tests[column] {
		if t.op != "=" {
			continue
		}
		if values, ok := b.constants(column, t.values); ok && (fewest == nil || values.Len < fewest.Len) {
			fewest = values
		}
	}
	if fewest == nil {
		return nil
	}
	seen, rows := map[string]bool{}, []int32{}
	for i := range fewest.Len {
		if key := string(fewest.AppendKey(nil, i)); !seen[key] {
			seen[key], rows = true, append(rows, int32(i))
		}
	}
	return fewest.Take(rows)
}

// Range returns the least and greatest value of an integer or temporal column.
func (b Bounds) Range(column int) store.Range {
	r := store.Everything
	if k := b.scope.Table.Columns[column].Type.Kind; !k.IsInteger() && !k.IsTemporal() {
		return r
	}
	for _, t := range b.tests[column] {
		values, ok := b.constants(column, t.values)
		if !ok {
			continue
		}
		least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
		for i := range values.Len {
			least, greatest = min(least, values.Int(i)), max(greatest, values.Int(i))
		}
		if t.op == ">" && least < math.MaxInt64 {
			least++
		} else if t.op == "<" && greatest > math.MinInt64 {
			greatest--
		}
		if t.op[0] != '<' {
			r.Min = max(r.Min, least)
		}
		if t.op[0] != '>' {
			r.Max = min(r.Max, greatest)
		}
	}
	return r
}

// Keys returns every combination of values that the columns may have, or nil
// if some column's are not listed.
func (b Bounds) Keys(columns []int) *changelog.Batch {
	keys := &changelog.Batch{Len: 1}
	for _, c := range columns {
		values := b.Values(c)
		if values == nil || values.Len*keys.Len > maxKeys {
			return nil
		}
		var old, added []int32
		for i := range keys.Len * values.Len {
			old, added = append(old, int32(i/values.Len)), append(added, int32(i%values.Len))
		}
		keys = keys.Take(old)
		keys.Columns = append(keys.Columns, values.Take(added))
	}
	if len(columns) == 0 {
		return nil
	}
	return keys
}
