package changes

import (
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

// Holds reports whether a row is kept for each key in b, with b's values in the given columns.
// A column that nothing reads cannot make a result wrong, and is not compared.
func (n *Normalizer) Holds(b *changelog.Batch, columns []int) (bool, error) {
	sameType := func(v *abi.Vector, c catalog.Column) bool { return v.Type.Equal(c.Type) }
	if n.Memory == nil || !slices.EqualFunc(b.Columns, n.Stream.Table.Columns, sameType) {
		return false, nil
	}
	z := n.begin(changelog.Part{Batch: b})
	for i := range b.Len {
		row, _, err := z.current(i, -1)
		if err != nil || row < 0 {
			return false, err
		}
		kept, j := z.locate(row)
		differs := func(c int) bool { return !n.Memory.isUnread(c) && !b.Columns[c].Same(i, kept.Columns[c], j) }
		if slices.ContainsFunc(columns, differs) {
			return false, nil
		}
	}
	return true, nil
}
