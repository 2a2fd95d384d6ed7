package cdc

import (
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format/json"
)

// binding is how messages of one layout become rows of one table. It does not change once made.
type binding struct {
	stream  *stream
	table   *catalog.Table
	keyed   bool
	columns []column
	// exact and folded give the column for a key, or -1 for one that is known and not wanted.
	exact, folded map[string]int
	// lacking has the columns that the source's table does not have at this point.
	lacking []int
	// omits is set if its layout is some of the columns that the source last had.
	omits bool
}

type column struct {
	// name is the key that messages most likely give it.
	name string
	key  bool
	wire *wire
	// inferred is set if its type came from the sample, and must keep each value as it is.
	inferred *json.Plan
	// older is its value in a row from before the source had it, or nil.
	older *string
}

// bind returns the binding of messages with a layout, which may be nil, to the
// stream's present table. renamed gives the present name of a column that had another.
func (s *stream) bind(l *layout, renamed func(string) string) *binding {
	t := s.table
	b := &binding{stream: s, table: t, keyed: len(t.PrimaryKey.Columns) > 0, exact: map[string]int{}, folded: map[string]int{}}
	for i, c := range t.Columns {
		w := &unknownWire
		if how := s.decimals[c.Name]; how != plain {
			w = &wire{coding: how, scale: c.Type.Scale}
		}
		b.columns = append(b.columns, column{c.Name, slices.Contains(t.PrimaryKey.Columns, c.Name), w, s.inferred[c.Name], s.defaults[c.Name]})
		b.exact[c.Name], b.folded[strings.ToLower(c.Name)] = i, i
	}
	for alias, name := range s.aliases {
		if i := t.Index(name); i >= 0 && find(t, alias) < 0 {
			b.folded[alias] = i
		}
	}
	if l == nil {
		return b
	}
	described := make([]bool, len(t.Columns))
	for j, c := range l.table.Columns {
		name := c.Name
		if renamed != nil {
			name = renamed(name)
		}
		i := counterpart(t, l.table, name)
		if own := s.aliases[strings.ToLower(name)]; i < 0 && own != "" && find(l.table, own) < 0 {
			i = t.Index(own)
		}
		if i >= 0 {
			b.columns[i].name, b.columns[i].wire, b.columns[i].inferred, described[i] = c.Name, &l.wires[j], nil, true
			b.columns[i].older = nil
		}
		if i >= 0 || renamed != nil {
			b.exact[c.Name] = i
		}
	}
	for i := range described {
		if !described[i] {
			b.lacking = append(b.lacking, i)
		}
	}
	return b
}

// counterpart returns the column of t that stands for one of from, or -1.
// Letter case counts only where from has both spellings.
func counterpart(t, from *catalog.Table, name string) int {
	i := find(t, name)
	if i >= 0 && t.Columns[i].Name != name && from.Index(t.Columns[i].Name) >= 0 {
		return -1
	}
	return i
}

// lookUp returns the column for a key of an image, or -1; and whether the key is known at all.
func (b *binding) lookUp(key string, row image) (int, bool) {
	if i, ok := b.exact[key]; ok {
		return i, true
	}
	i, ok := b.folded[strings.ToLower(key)]
	if !ok || object(row).get(b.columns[i].name) != "" {
		return -1, false
	}
	return i, true
}
