// Package replace is the Replace transform.
package replace

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/internal/javaregex"
)

var (
	field       = guest.StringOption("replace_field", "The STRING column to change").Required()
	pattern     = guest.StringOption("pattern", "The text to find, or with is_regex a Java regular expression").Required()
	replacement = guest.StringOption("replacement", "What to put in its place; with is_regex, $1 and ${name} are groups").Required()
	isRegex     = guest.BoolOption("is_regex", "Whether pattern is a regular expression").Default(false)
	firstOnly   = guest.BoolOption("replace_first", "Whether to replace only the first match; required with is_regex, else ignored")
)

// Transform replaces text in a column.
var Transform = guest.Transform{
	Name:    "Replace",
	Help:    "Replaces text in a column.",
	Options: []guest.Declared{field, pattern, replacement, isRegex, firstOnly},
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	name := field.Get(t)
	i, err := t.Input().Find(name)
	if err != nil {
		return nil, err
	}
	in, out := t.String(name), t.AddString(name)
	keepAttributes(t, i)
	replace, err := replacer(t)
	return func(r *guest.Row) error {
		if in.IsNull(r) {
			return nil
		}
		s, err := replace(in.Get(r))
		if err != nil {
			return fmt.Errorf("column %q: %w", name, err)
		}
		out.Set(r, s)
		return nil
	}, err
}

// keepAttributes restores what still holds for column i. Its values may outgrow
// their length, and two of them may become equal, so its unique keys go.
func keepAttributes(t *guest.Table, i int) {
	input := t.Input()
	column := input.Columns[i]
	column.Type, column.Length, column.SourceType = t.Output.Columns[i].Type, 0, ""
	t.Output.Columns[i].Column = column
	t.Output.PartitionKeys = input.PartitionKeys
	t.Output.Constraints = slices.DeleteFunc(slices.Clone(input.Constraints), func(c catalog.Constraint) bool {
		return c.Kind != catalog.IndexKey && slices.Contains(c.Columns, column.Name)
	})
}

func replacer(t *guest.Table) (func(string) (string, error), error) {
	old, with, first := pattern.Get(t), replacement.Get(t), firstOnly.Get(t)
	if !isRegex.Get(t) {
		return func(s string) (string, error) { return strings.ReplaceAll(s, old, with), nil }, nil
	}
	re, err := javaregex.Compile(old, 0)
	if err != nil {
		return nil, fmt.Errorf("pattern is not a valid regular expression: %w", err)
	}
	template, err := re.Template(with)
	if err != nil {
		return nil, fmt.Errorf("replacement: %w", err)
	}
	if !firstOnly.IsSet(t) {
		return nil, errors.New("is_regex needs replace_first: true for the first match, or false for all")
	}
	return func(s string) (string, error) { return re.Replace(s, template, first) }, nil
}
