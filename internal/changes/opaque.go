package changes

import (
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

// errOpaque says what sort of value it is, without quoting it.
func errOpaque(c catalog.Column) error {
	what := "is not a valid " + c.Type.String()
	switch kind := c.Type.Kind; {
	case kind == catalog.Time:
		what = "is the end of the day, which TIME does not hold"
	case kind.IsTemporal():
		what = fmt.Sprintf("is infinite or outside the years 0 to 9999, which %s does not hold", c.Type)
	case kind == catalog.Decimal:
		what = fmt.Sprintf("is not a number, which %s does not hold", c.Type)
	case kind == catalog.Array:
		what = fmt.Sprintf("has several dimensions, does not start at 1, or has an element that %s does not hold", c.Type)
	}
	return fmt.Errorf("column %q: the value %s; it can only be passed untouched to a PostgreSQL column of its type, "+
		"so leave the column out, or set env.dead_letter and mend the row at its source", c.Name, what)
}

// SplitOpaque returns the rows that have no opaque value in the given columns,
// and a fault for each of the others. With stop, nothing from the first fault on
// is returned. In a retract stream, the good half of an update becomes +I or -D.
func SplitOpaque(s changelog.Stream, b *changelog.Batch, columns []int, stop bool) (*changelog.Batch, []Fault) {
	bad := map[int]error{}
	for _, c := range slices.Backward(columns) {
		for _, o := range b.Columns[c].Opaque {
			bad[o.Index] = errOpaque(s.Table.Columns[c])
		}
	}
	if len(bad) == 0 {
		return b, nil
	}
	var faults []Fault
	for _, i := range slices.Sorted(maps.Keys(bad)) {
		deletes := s.Mode == abi.Retract && i > 0 && isPair(b.Kinds, i-1) && bad[i-1] == nil
		faults = append(faults, Fault{Position: b.Position(i), Batch: b, Row: i, Err: bad[i], Deletes: deletes})
	}
	if stop {
		return Before(b, faults[0].Row), faults[:1]
	}
	good := newPicker(b.Len)
	for i := range b.Len {
		switch {
		case bad[i] != nil:
		case s.Mode == abi.Retract && isPair(b.Kinds, i) && bad[i+1] != nil:
			good.pick(i, abi.Delete)
		case s.Mode == abi.Retract && i > 0 && isPair(b.Kinds, i-1) && bad[i-1] != nil:
			good.pick(i, abi.Insert)
		default:
			good.pick(i, b.Kind(i))
		}
	}
	out := good.from(b)
	if b.Kinds == nil {
		out.Kinds = nil
	}
	return out, faults
}
