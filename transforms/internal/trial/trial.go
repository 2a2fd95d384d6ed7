//go:build !wasip1

// Package trial runs table tests of the built-ins, natively.
package trial

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

// Case is one run of a transform. It wants either an Error or the Output.
type Case struct {
	Name    string
	Schema  string
	Options map[string]any
	Rows    [][]any
	Kinds   []abi.RowKind
	// Output is the mode, the table and then each row, with " | " between them.
	Output string
	// Error is a part of the refusal.
	Error string
}

// Run runs each case as a subtest.
func Run(t *testing.T, transform guest.Transform, cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			result, err := transform.Try(guest.Trial{Schema: c.Schema, Options: Options(c.Options), Rows: c.Rows, Kinds: c.Kinds})
			switch {
			case c.Error != "":
				if err == nil || !strings.Contains(err.Error(), c.Error) {
					t.Errorf("got the error %v, want one with %q", err, c.Error)
				}
			case err != nil:
				t.Error(err)
			case len(result.Errors) > 0:
				t.Error(result.Errors)
			case describe(result) != c.Output:
				t.Errorf("\n got %s\nwant %s", describe(result), c.Output)
			}
		})
	}
}

// Options returns options with each Go map inside them as an abi.Map, in order of key.
func Options(options map[string]any) map[string]any {
	converted := map[string]any{}
	for name, value := range options {
		converted[name] = tree(value)
	}
	return converted
}

func tree(value any) any {
	switch value := value.(type) {
	case map[string]any:
		m := abi.Map{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			m = append(m, abi.Entry{Key: key, Value: tree(value[key])})
		}
		return m
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = tree(item)
		}
		return items
	}
	return value
}

func describe(r *guest.Result) string {
	var items []string
	for _, c := range r.Table.Columns {
		item := c.Name + " " + c.Type.String()
		if c.Length > 0 {
			item += fmt.Sprintf("(%d)", c.Length)
		}
		if c.NotNull {
			item += " NOT NULL"
		}
		if c.Default != nil {
			item += " DEFAULT " + *c.Default
		}
		items = append(items, item)
	}
	if key := r.Table.PrimaryKey.Columns; len(key) > 0 {
		items = append(items, fmt.Sprint("PRIMARY_KEY ", key))
	}
	for _, c := range r.Table.Constraints {
		items = append(items, fmt.Sprint(c.Kind, " ", c.Columns))
	}
	parts := []string{string(r.Mode), strings.Join(items, ", ")}
	for i, row := range r.Rows {
		line := r.Kinds[i].String()
		for _, value := range row {
			if s, ok := value.(string); ok {
				value = "'" + s + "'"
			}
			line += fmt.Sprint(" ", value)
		}
		parts = append(parts, line)
	}
	return strings.Join(parts, " | ")
}
