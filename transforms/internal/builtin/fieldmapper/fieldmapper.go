// Package fieldmapper is the FieldMapper transform.
package fieldmapper

import (
	"errors"

	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/internal/read"
)

var mapping = guest.MapOption("field_mapper", "Each column to keep and its new name, as {old: new}").Required()

// Transform picks, orders and renames columns.
var Transform = guest.Transform{
	Name:    "FieldMapper",
	Help:    "Picks, orders and renames columns.",
	Options: []guest.Declared{mapping},
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	if len(mapping.Get(t)) == 0 {
		return nil, errors.New("field_mapper is empty; list the columns to keep, as {old: new}")
	}
	sources, err := read.Columns(t, mapping.Get(t).Keys())
	if err != nil {
		return nil, err
	}
	t.Output.Columns = nil
	for i, e := range mapping.Get(t) {
		name, _ := e.Value.(string)
		t.Output.Columns = append(t.Output.Columns, catalog.DraftColumn{Column: catalog.Column{Name: name}, From: sources[i]})
	}
	return nil, nil
}
