// Package fieldrename is the FieldRename transform.
package fieldrename

import (
	"fmt"

	"github.com/millrace-project/millrace/abi"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/internal/read"
	"github.com/millrace-project/millrace/transforms/internal/rename"
)

var (
	specific        = guest.AnyOption("specific", "A list of {field_name, target_name}, to which no other rule applies")
	specificOptions = []abi.Option{
		{Name: "field_name", Type: abi.StringOption, Required: true},
		{Name: "target_name", Type: abi.StringOption, Required: true},
	}
)

// Transform renames columns by rule.
var Transform = guest.Transform{
	Name:    "FieldRename",
	Help:    "Renames columns by rule.",
	Options: rename.Options(specific),
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	rules, err := rename.New(t)
	if err != nil {
		return nil, err
	}
	records, err := read.Records(t, "specific", specific.Get(t), specificOptions)
	if err != nil {
		return nil, err
	}
	for i := range t.Output.Columns {
		c := &t.Output.Columns[i]
		if c.Name, err = rules.Apply(c.Name); err != nil {
			return nil, err
		}
	}
	positions, err := read.Named(t, records, "field_name")
	if err != nil {
		return nil, fmt.Errorf("specific: %w", err)
	}
	named := map[int]bool{}
	for k, record := range records {
		i := positions[k]
		if named[i] {
			return nil, fmt.Errorf("specific names %q twice", record.String("field_name"))
		}
		named[i], t.Output.Columns[i].Name = true, record.String("target_name")
	}
	return nil, nil
}
