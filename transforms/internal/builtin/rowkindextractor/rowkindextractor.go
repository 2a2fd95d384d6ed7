// Package rowkindextractor is the RowKindExtractor transform.
package rowkindextractor

import (
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var (
	field = guest.StringOption("custom_field_name", "The new column").Default("row_kind")
	form  = guest.StringOption("transform_type", "SHORT writes +I, -U, +U or -D; FULL writes INSERT and so on").Choices("SHORT", "FULL").Default("SHORT")
)

// Transform turns a changelog into a log of its changes.
var Transform = guest.Transform{
	Name:    "RowKindExtractor",
	Help:    "Writes each row's kind to a new column, and makes every row an INSERT.",
	Options: []guest.Declared{field, form},
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	name := field.Get(t)
	if t.Input().Index(name) >= 0 {
		return nil, fmt.Errorf("column %q already exists; choose another custom_field_name", name)
	}
	out := t.AddString(name)
	column := &t.Output.Columns[len(t.Output.Columns)-1]
	column.NotNull, column.Length, column.Default = true, int64(len(abi.UpdateBefore.Name())), new(abi.Insert.String())

	// A log has a row for each change of a key, so nothing in it is unique.
	t.WorksOnKinds(abi.Append)
	t.SetKey()
	t.Output.Constraints = []catalog.Constraint{}
	for _, c := range t.Input().Constraints {
		if c.Kind != catalog.UniqueKey {
			t.Output.Constraints = append(t.Output.Constraints, c)
		}
	}

	spell := abi.RowKind.String
	if form.Get(t) == "FULL" {
		spell = abi.RowKind.Name
	}
	return func(r *guest.Row) error {
		out.Set(r, spell(r.Kind()))
		return nil
	}, nil
}
