package catalog

import (
	"errors"
	"fmt"
)

// Computed marks a column that is not an input column passed on untouched.
const Computed = -1

// Lineage gives, for each column of a produced table, the index of the input
// column that it passes on untouched, or Computed.
type Lineage []int

// Then returns the lineage of running l's transform and then next's.
func (l Lineage) Then(next Lineage) Lineage {
	both := make(Lineage, len(next))
	for i, from := range next {
		if both[i] = from; from != Computed {
			both[i] = l[from]
		}
	}
	return both
}

// Draft is a produced table as a transform states it. What is nil carries over
// from the input table, as far as it still holds; what is empty is removed.
type Draft struct {
	ID            *ID
	Columns       []DraftColumn
	PrimaryKey    *Key
	Constraints   []Constraint
	PartitionKeys []string
	Options       map[string]string
	Comment       *string
}

// DraftColumn is a produced column and where it comes from.
type DraftColumn struct {
	// Column needs only a name if it is untouched: with no type, it takes its
	// source's attributes.
	Column
	// From is the index of an input column, or Computed.
	From int
}

// Derive completes and validates the table that a transform produces from in.
// Keys follow untouched columns, through renames too. Unique keys survive only
// if rows do not repeat.
func Derive(in *Table, d Draft, rowsRepeat bool) (*Table, Lineage, error) {
	out := &Table{ID: in.ID, Options: in.Options, Comment: in.Comment}
	lineage := make(Lineage, len(d.Columns))
	renamed := make(map[string]string, len(d.Columns))
	for i, dc := range d.Columns {
		c, err := dc.complete(in)
		if err != nil {
			return nil, nil, fmt.Errorf("column %q: %w", dc.Name, err)
		}
		out.Columns, lineage[i] = append(out.Columns, c), dc.From
		if dc.From == Computed {
			continue
		}
		// Of several copies, the key follows the one that kept its name, or else the first.
		if source := in.Columns[dc.From].Name; renamed[source] == "" || source == c.Name {
			renamed[source] = c.Name
		}
	}
	out.inheritKeys(in, renamed, rowsRepeat)
	if err := out.override(d); err != nil {
		return nil, nil, err
	}
	if err := out.Validate(); err != nil {
		return nil, nil, err
	}
	out.SetPrimaryKey(out.PrimaryKey)
	return out, lineage, nil
}

func (dc DraftColumn) complete(in *Table) (Column, error) {
	if dc.From == Computed {
		return dc.Column, nil
	}
	if dc.From < 0 || dc.From >= len(in.Columns) {
		return Column{}, fmt.Errorf("it comes from input column %d, but the input has %d columns", dc.From, len(in.Columns))
	}
	source := in.Columns[dc.From]
	if dc.Type.Kind == 0 {
		source.Name = dc.Name
		return source, nil
	}
	if err := dc.Type.Validate(); err != nil {
		return Column{}, err
	}
	if !dc.Type.Equal(source.Type) {
		return Column{}, fmt.Errorf("it passes %q on untouched, but its type is %s, not %s", source.Name, dc.Type, source.Type)
	}
	return dc.Column, nil
}

func (t *Table) inheritKeys(in *Table, renamed map[string]string, rowsRepeat bool) {
	follow := func(names []string) (kept []string, whole bool) {
		for _, name := range names {
			if to, ok := renamed[name]; ok {
				kept = append(kept, to)
			}
		}
		return kept, len(kept) == len(names)
	}
	if columns, whole := follow(in.PrimaryKey.Columns); whole && !rowsRepeat {
		t.PrimaryKey = Key{in.PrimaryKey.Name, columns}
	}
	for _, c := range in.Constraints {
		var whole bool
		if c.Columns, whole = follow(c.Columns); whole && (!rowsRepeat || c.Kind != UniqueKey) {
			t.Constraints = append(t.Constraints, c)
		}
	}
	t.PartitionKeys, _ = follow(in.PartitionKeys)
}

func (t *Table) override(d Draft) error {
	if d.ID != nil {
		if t.ID = *d.ID; t.ID.Name == "" {
			return errors.New("the table's id has no name")
		}
	}
	if d.PrimaryKey != nil {
		t.PrimaryKey = *d.PrimaryKey
	}
	if d.Constraints != nil {
		t.Constraints = d.Constraints
	}
	if d.PartitionKeys != nil {
		t.PartitionKeys = d.PartitionKeys
	}
	if d.Options != nil {
		t.Options = d.Options
	}
	if d.Comment != nil {
		t.Comment = *d.Comment
	}
	return nil
}
