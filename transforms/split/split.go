// Package split is the Split transform.
package split

import (
	"strings"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var (
	separator = guest.StringOption("separator", "A Java regular expression; escape . and |").Required()
	field     = guest.StringOption("split_field", "The column to split").Required()
	outputs   = guest.ListOption("output_fields", "A column for each part; the last holds the remainder").Required()
)

// Transform cuts a column into several.
var Transform = guest.Transform{
	Name:    "Split",
	Help:    "Cuts a column into several at a separator.",
	Options: []guest.Declared{separator, field, outputs},
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	source, sep := t.String(field.Get(t)), separator.Get(t)
	var columns []*guest.StringOut
	for _, name := range outputs.Get(t) {
		columns = append(columns, t.AddString(name))
	}
	return func(r *guest.Row) error {
		if source.IsNull(r) {
			return nil
		}
		for i, part := range strings.SplitN(source.Get(r), sep, len(columns)) {
			columns[i].Set(r, part)
		}
		return nil
	}, nil
}
