// Package explode is the Explode transform.
package explode

import (
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var (
	field      = guest.StringOption("field", "The ARRAY column; each element takes its place").Required()
	indexField = guest.StringOption("index_field", "A new column for the element's index, from 0; it extends the primary key")
)

// Transform gives a row for each element of an array.
var Transform = guest.Transform{
	Name:    "Explode",
	Help:    "Gives a row for each element of an array.",
	Options: []guest.Declared{field, indexField},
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
	var items []int32
	t.EachBatch(func(b *guest.Batch) {
		arrays := source.Vector()
		b.Sources, items = make([]int32, 0, arrays.Children[0].Len), items[:0]
		for row := range b.Len {
			if arrays.IsNull(row) {
				continue
			}
			start, end := arrays.Range(row)
			for item := start; item < end; item++ {
				b.Sources, items = append(b.Sources, int32(row)), append(items, int32(item))
				if index != nil {
					index.Vector().AppendInt(int64(item - start))
				}
			}
		}
		if *element.Vector() = *arrays.Children[0]; len(items) < arrays.Children[0].Len {
			*element.Vector() = *arrays.Children[0].Take(items) // some lay under a NULL
		}
	})
	return nil, nil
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
