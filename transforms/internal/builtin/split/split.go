// Package split is the Split transform.
package split

import (
	"errors"
	"fmt"
	"slices"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/internal/javaregex"
	"github.com/millrace-project/millrace/transforms/internal/read"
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
	name := field.Get(t)
	source, text := read.Text(t, name)
	re, err := javaregex.Compile(separator.Get(t), 0)
	if err != nil {
		return nil, fmt.Errorf("separator is not a valid regular expression: %w", err)
	}
	columns, err := addColumns(t, outputs.Get(t))
	if err != nil {
		return nil, err
	}
	var parts []string
	return func(r *guest.Row) (err error) {
		if source.IsNull(r) {
			return nil
		}
		if parts, err = re.Split(parts[:0], text(r), len(columns)); err != nil {
			return fmt.Errorf("column %q: %w", name, err)
		}
		for i, part := range parts {
			columns[i].Set(r, part)
		}
		return nil
	}, nil
}

func addColumns(t *guest.Table, names []string) (columns []*guest.StringOut, err error) {
	if len(names) == 0 {
		return nil, errors.New("output_fields is empty; name a column for each part")
	}
	for i, name := range names {
		if slices.Index(names, name) < i {
			return nil, fmt.Errorf("output_fields names %q twice", name)
		}
		columns = append(columns, t.AddString(name))
	}
	return columns, nil
}
