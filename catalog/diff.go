package catalog

import (
	"fmt"
	"slices"
)

// Diff is how a table's columns changed.
type Diff struct {
	From, To *Table
	// Sources gives, for each column of To, its index in From, or Computed if it was added.
	Sources Lineage
}

// Compare matches columns by name, except that renames maps new names to old ones.
func Compare(from, to *Table, renames map[string]string) Diff {
	d := Diff{From: from, To: to, Sources: make(Lineage, len(to.Columns))}
	unclaimed := make(map[string]int, len(from.Columns))
	for i, c := range from.Columns {
		unclaimed[c.Name] = i
	}
	claim := func(i int, name string) {
		if source, ok := unclaimed[name]; ok && d.Sources[i] == Computed {
			d.Sources[i] = source
			delete(unclaimed, name)
		}
	}
	for i, c := range to.Columns {
		d.Sources[i] = Computed
		claim(i, renames[c.Name])
	}
	for i, c := range to.Columns {
		claim(i, c.Name)
	}
	return d
}

// Change is what happened to one column. Old is nil if it was added, and New if
// it was dropped; otherwise its name, type, length or nullability changed.
type Change struct{ Old, New *Column }

// String returns a few words for people, such as "drop email". Of several
// differences it tells one.
func (c Change) String() string {
	switch {
	case c.Old == nil:
		return fmt.Sprintf("add %s %s", c.New.Name, c.New.Type)
	case c.New == nil:
		return "drop " + c.Old.Name
	case c.Old.Name != c.New.Name:
		return fmt.Sprintf("rename %s to %s", c.Old.Name, c.New.Name)
	case !c.Old.Type.Equal(c.New.Type):
		return fmt.Sprintf("change %s from %s to %s", c.New.Name, c.Old.Type, c.New.Type)
	}
	return "redefine " + c.New.Name
}

// Changes lists the drops, then the other changes in the order of the new columns.
func (d Diff) Changes() (changes []Change) {
	kept := make([]bool, len(d.From.Columns))
	for i, source := range d.Sources {
		c := &d.To.Columns[i]
		if source == Computed {
			changes = append(changes, Change{New: c})
			continue
		}
		old := &d.From.Columns[source]
		if kept[source] = true; old.Name != c.Name || !old.Type.Equal(c.Type) || old.NotNull != c.NotNull || old.Length != c.Length {
			changes = append(changes, Change{old, c})
		}
	}
	var drops []Change
	for i := range kept {
		if !kept[i] {
			drops = append(drops, Change{Old: &d.From.Columns[i]})
		}
	}
	return append(drops, changes...)
}

// Same reports whether there are no Changes, and the columns' order and the
// primary key are as they were. Defaults, comments and constraints do not count.
func (d Diff) Same() bool { return slices.IsSorted(d.Sources) && d.Changes() == nil && d.SameKey() }

// SameKey reports whether the primary key is the same columns, under whatever names.
func (d Diff) SameKey() bool {
	return slices.EqualFunc(d.From.KeyIndexes(), d.To.KeyIndexes(), func(from, to int) bool { return d.Sources[to] == from })
}

// integerDigits is how many digits each integer kind may have.
var integerDigits = [...]int{TinyInt: 3, SmallInt: 5, Int: 10, BigInt: 19}

// Holds reports whether t can hold every value of u, with nothing lost. A
// STRING holds the text of any scalar but BYTES.
func (t Type) Holds(u Type) bool {
	switch {
	case t.Equal(u):
		return true
	case t.Kind == String:
		return u.Kind != Bytes && !u.Kind.IsNested()
	case t.Kind.IsInteger():
		return u.Kind.IsInteger() && u.Kind <= t.Kind
	case t.Kind == Decimal && u.Kind.IsInteger():
		return t.Precision-t.Scale >= integerDigits[u.Kind]
	case t.Kind == Decimal:
		return u.Kind == Decimal && t.Scale >= u.Scale && t.Precision-t.Scale >= u.Precision-u.Scale
	case t.Kind == Double:
		return u.Kind == Float || u.Kind.IsInteger() && u.Kind != BigInt
	case t.Kind == Float:
		return u.Kind == TinyInt || u.Kind == SmallInt
	case t.Kind == Timestamp:
		return u.Kind == Date && !t.Nanos()
	}
	if t.Kind == Struct && u.Kind == Struct && len(t.Fields) > len(u.Fields) {
		t.Fields = t.Fields[:len(u.Fields)] // fields that are added at the end are NULL in older values
	}
	return t.Kind == u.Kind && t.Kind.IsNested() && slices.EqualFunc(t.Fields, u.Fields, func(a, b Field) bool {
		return (t.Kind != Struct || a.Name == b.Name) && a.Type.Holds(b.Type)
	})
}
