package changes

import (
	"fmt"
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
	return fmt.Errorf("column %q: the value %s; it can only be passed untouched to a PostgreSQL column of its type "+
		"or, if it is a date, to Parquet; so leave the column out, declare it STRING, "+
		"or set env.dead_letter and mend the row at its source", c.Name, what)
}

// OpaqueFilter removes the rows that have an opaque value in some columns.
type OpaqueFilter struct {
	Stream  changelog.Stream
	Columns []int
	// Stop ends a batch at its first fault.
	Stop bool
	// OldRowsSeen says that each old row has been here as a new one, so that its fault is not given again.
	OldRowsSeen bool
}

// Apply returns the good rows and the faults. In a retract stream, the good half of an update becomes +I or -D.
func (f OpaqueFilter) Apply(b *changelog.Batch) (*changelog.Batch, []Fault) {
	bad := map[int]error{}
	for _, c := range slices.Backward(f.Columns) {
		err := errOpaque(f.Stream.Table.Columns[c])
		for _, o := range b.Columns[c].Opaque {
			bad[o.Index] = err
		}
	}
	opensPair := func(i int) bool { return f.Stream.Mode == abi.Retract && i >= 0 && isPair(b.Kinds, i) }
	good := newPicker(b.Len)
	var faults []Fault
	for i := 0; i < b.Len && (!f.Stop || faults == nil); i++ {
		switch {
		case bad[i] != nil:
			if b.Kind(i).Adds() || !f.OldRowsSeen {
				deletes := opensPair(i-1) && bad[i-1] == nil
				faults = append(faults, Fault{Position: b.Position(i), Batch: b, Row: i, Err: bad[i], Deletes: deletes})
			}
		case opensPair(i) && bad[i+1] != nil:
			if !f.Stop {
				good.pick(i, abi.Delete)
			}
		case opensPair(i-1) && bad[i-1] != nil:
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
