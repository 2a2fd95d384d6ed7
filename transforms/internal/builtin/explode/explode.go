// Package explode is the Explode transform.
package explode

import (
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var (
	field      = guest.StringOption("field", "The ARRAY column; each element takes its place").Required()
	indexField = guest.StringOption("index_field", "A new column for the element's index, from 0; it extends the primary key")
	outer      = guest.BoolOption("outer", "Keep a row whose array is NULL or empty, with a NULL element and the index -1")
)

// Transform gives a row for each element of an array.
var Transform = guest.Transform{
	Name:    "Explode",
	Help:    "Gives a row for each element of an array.",
	Options: []guest.Declared{field, indexField, outer},
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	name := field.Get(t)
	i, err := t.Input().Find(name)
	if err != nil {
		return nil, err
	}
	column := t.Input().Columns[i]
	if column.Type.Kind != catalog.Array {
		return nil, fmt.Errorf("column %q is %s, not an ARRAY; for JSON text, make one with JsonPath first", name, column.Type)
	}
	t.MultipliesRows()
	source := t.Value(name)
	element := t.AddColumn(catalog.Column{Name: name, Type: column.Type.Fields[0].Type, Comment: column.Comment})
	index, err := addIndex(t)
	if err != nil {
		return nil, err
	}
	keepsEmpty := outer.Get(t)
	t.EachBatch(func(b *guest.Batch) {
		arrays := source.Vector()
		items := arrays.Children[0]
		b.Sources = make([]int32, 0, items.Len)
		add := func(row, position int) {
			if b.Sources = append(b.Sources, int32(row)); index != nil {
				index.Vector().AppendInt(int64(position))
			}
		}
		// The elements go out as they came in, unless some lie under a NULL or one must be added.
		asGiven := true
		for row := range b.Len {
			start, end := elementsOf(arrays, row)
			for item := start; item < end; item++ {
				add(row, item-start)
			}
			if start == end && keepsEmpty {
				add(row, -1)
				asGiven = false
			}
		}
		if asGiven && len(b.Sources) == items.Len {
			*element.Vector() = *items
			return
		}
		for row := range b.Len {
			if start, end := elementsOf(arrays, row); start < end {
				element.Vector().AppendRange(items, start, end)
			} else if keepsEmpty {
				element.Vector().AppendNull()
			}
		}
	})
	return nil, nil
}

func elementsOf(arrays *abi.Vector, row int) (start, end int) {
	if arrays.IsNull(row) {
		return 0, 0
	}
	return arrays.Range(row)
}

// addIndex adds the index column, if there is one, and the key that it completes.
func addIndex(t *guest.Table) (*guest.ValueOut, error) {
	if !indexField.IsSet(t) {
		return nil, nil
	}
	name, key := indexField.Get(t), t.Input().PrimaryKey.Columns
	if t.Input().Index(name) >= 0 {
		return nil, fmt.Errorf("column %q already exists; choose another index_field", name)
	}
	if len(key) > 0 && !slices.Contains(key, field.Get(t)) {
		t.SetKey(append(slices.Clip(key), name)...)
	}
	return t.AddColumn(catalog.Column{Name: name, Type: catalog.TypeOf(catalog.Int), NotNull: true}), nil
}
