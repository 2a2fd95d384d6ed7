// Package filter is the Filter transform.
package filter

import (
	"errors"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/internal/read"
)

var (
	include = guest.ListOption("include_fields", "The columns to keep, in this order").Aliases("fields")
	exclude = guest.ListOption("exclude_fields", "The columns to remove")
)

// Transform keeps or removes columns.
var Transform = guest.Transform{
	Name:    "Filter",
	Help:    "Keeps or removes columns.",
	Options: []guest.Declared{include, exclude},
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	if include.IsSet(t) == exclude.IsSet(t) {
		return nil, errors.New("give exactly one of include_fields and exclude_fields")
	}
	names, apply := include.Get(t), t.Select
	if exclude.IsSet(t) {
		names, apply = exclude.Get(t), t.Remove
	}
	if _, err := read.Columns(t, names); err != nil {
		return nil, err
	}
	apply(names...)
	if len(t.Output.Columns) == 0 {
		return nil, errors.New("no column would be left; keep at least one")
	}
	return nil, nil
}
