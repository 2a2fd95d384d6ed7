// Package regexextract is the RegexExtract transform.
package regexextract

import (
	"errors"
	"fmt"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/internal/javaregex"
	"github.com/millrace-project/millrace/transforms/internal/read"
)

var (
	field    = guest.StringOption("source_field", "The column to search").Required()
	pattern  = guest.StringOption("regex_pattern", "A Java regular expression; its first match counts").Required()
	outputs  = guest.ListOption("output_fields", "A column for each group").Required()
	defaults = guest.ListOption("default_values", "A value for each column, for NULL and for text that does not match")
)

// Transform puts the groups of a match in columns.
var Transform = guest.Transform{
	Name:    "RegexExtract",
	Help:    "Puts the groups of a regular expression's first match in new columns.",
	Options: []guest.Declared{field, pattern, outputs, defaults},
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	name, names, fallback := field.Get(t), outputs.Get(t), defaults.Get(t)
	source, text := read.Text(t, name)
	re, err := javaregex.Compile(pattern.Get(t), 0)
	switch {
	case err != nil:
		return nil, fmt.Errorf("regex_pattern is not a valid regular expression: %w", err)
	case len(names) == 0:
		return nil, errors.New("output_fields is empty; name a column for each group")
	case re.Groups() != len(names):
		return nil, fmt.Errorf("regex_pattern has %d groups, but output_fields names %d columns; write (?:...) for a group that fills none", re.Groups(), len(names))
	case len(fallback) > 0 && len(fallback) != len(names):
		return nil, fmt.Errorf("default_values has %d values, but output_fields names %d columns", len(fallback), len(names))
	}
	columns := make([]*guest.StringOut, len(names))
	for i, name := range names {
		columns[i] = t.AddString(name)
	}
	return func(r *guest.Row) error {
		if !source.IsNull(r) {
			s := text(r)
			match, err := re.Find(s, 0)
			if err != nil {
				return fmt.Errorf("column %q: %w", name, err)
			}
			if match != nil {
				for i, c := range columns {
					if start, end := match[2*i+2], match[2*i+3]; start >= 0 {
						c.Set(r, s[start:end])
					}
				}
				return nil
			}
		}
		for i, value := range fallback {
			columns[i].Set(r, value)
		}
		return nil
	}, nil
}
