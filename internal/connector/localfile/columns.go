package localfile

import (
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/suggest"
)

// choose returns t with only the named columns, and where they were in t. Keys
// that lose a column are dropped.
func choose(t *catalog.Table, names []string) (*catalog.Table, []int, error) {
	index := indexOf(t.Columns)
	out, from := t.Clone(), make([]int, len(names))
	out.Columns = nil
	for i, name := range names {
		var ok bool
		if from[i], ok = index[name]; !ok {
			return nil, nil, suggest.Unknown("column", name, t.Names())
		}
		out.Columns = append(out.Columns, t.Columns[from[i]])
	}
	kept := indexOf(out.Columns)
	gone := func(name string) bool { _, ok := kept[name]; return !ok }
	if slices.ContainsFunc(out.PrimaryKey.Columns, gone) {
		out.PrimaryKey = catalog.Key{}
	}
	out.PartitionKeys = slices.DeleteFunc(out.PartitionKeys, gone)
	out.Constraints = slices.DeleteFunc(out.Constraints, func(c catalog.Constraint) bool { return slices.ContainsFunc(c.Columns, gone) })
	return out, from, out.Validate()
}

func without(names []string, drop ...string) []string {
	dropped := make(map[string]bool, len(drop))
	for _, name := range drop {
		dropped[name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return dropped[name] })
}

func indexOf(columns []catalog.Column) map[string]int {
	index := make(map[string]int, len(columns))
	for i, c := range columns {
		index[c.Name] = i
	}
	return index
}
