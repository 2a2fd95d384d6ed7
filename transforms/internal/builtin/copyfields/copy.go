// Package copyfields is the Copy transform.
package copyfields

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/internal/read"
)

var (
	fields      = guest.MapOption("fields", "Each new column and its source, as {new: source}")
	source      = guest.StringOption("src_field", "The one column to copy, if fields is not given")
	destination = guest.StringOption("dest_field", "The name of src_field's copy")
)

// Transform copies columns.
var Transform = guest.Transform{
	Name:    "Copy",
	Help:    "Copies columns under new names.",
	Options: []guest.Declared{fields, source, destination},
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	copies := fields.Get(t)
	if !fields.IsSet(t) && source.IsSet(t) && destination.IsSet(t) {
		copies = abi.Map{{Key: destination.Get(t), Value: source.Get(t)}}
	}
	if len(copies) == 0 {
		return nil, errors.New("give fields, such as {new: source}, or both src_field and dest_field")
	}
	names := copies.Keys()
	var sources []string
	for _, name := range names {
		sources = append(sources, copies.String(name))
	}
	if _, err := read.Columns(t, sources); err != nil {
		return nil, err
	}
	for i, name := range names {
		if slices.Index(names, name) < i {
			return nil, fmt.Errorf("fields names %q twice", name)
		}
		t.Copy(sources[i], name)
	}
	return nil, nil
}
