// Package filterrowkind is the FilterRowKind transform.
package filterrowkind

import (
	"errors"
	"slices"

	"github.com/millrace-project/millrace/abi"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

// names are in the order of abi.RowKind.
var names = []string{"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"}

var (
	include = guest.ListOption("include_kinds", "The kinds of row to keep").Choices(names...)
	exclude = guest.ListOption("exclude_kinds", "The kinds of row to drop").Choices(names...)
)

// Transform keeps or drops rows by their kind.
var Transform = guest.Transform{
	Name:    "FilterRowKind",
	Help:    "Keeps or drops rows by their kind.",
	Options: []guest.Declared{include, exclude},
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	including := len(include.Get(t)) > 0
	if including == (len(exclude.Get(t)) > 0) {
		return nil, errors.New("give exactly one of include_kinds and exclude_kinds, with at least one kind")
	}
	listed := slices.Concat(include.Get(t), exclude.Get(t))
	var keep [4]bool
	for kind, name := range names {
		keep[kind] = slices.Contains(listed, name) == including
	}
	t.DropsRows()
	t.WorksOnKinds(outputMode(t.Mode(), keep))
	return func(r *guest.Row) error {
		if !keep[r.Kind()] {
			return guest.Drop
		}
		return nil
	}, nil
}

func outputMode(input abi.Mode, keep [4]bool) abi.Mode {
	switch {
	case !keep[abi.UpdateAfter] && !keep[abi.Delete] && (!keep[abi.UpdateBefore] || input == abi.Upsert):
		return abi.Append
	case input == abi.Retract && keep[abi.UpdateBefore] != keep[abi.UpdateAfter]:
		return abi.Raw
	}
	return input
}
