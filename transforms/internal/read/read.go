// Package read has the ways of reading options and columns that several built-ins share.
package read

import (
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/internal/javatext"
	"github.com/millrace-project/millrace/internal/suggest"
)

// Records checks the option of that name as a list of maps of the declared
// options. Nil is an empty list, and one map a list of one.
func Records(t *guest.Table, name string, value any, declared []abi.Option) ([]abi.Map, error) {
	items, isList := value.([]any)
	if !isList && value != nil {
		items = []any{value}
	}
	records := make([]abi.Map, len(items))
	for i, item := range items {
		m, ok := item.(abi.Map)
		if !ok {
			return nil, fmt.Errorf("%s: item %d must be a map, such as {%s: ...}", name, i+1, declared[0].Name)
		}
		var err error
		if records[i], err = t.Check(declared, m); err != nil {
			return nil, fmt.Errorf("%s: item %d: %w", name, i+1, err)
		}
	}
	return records, nil
}

// Columns returns the positions of input columns, or an error with every name that is unknown.
func Columns(t *guest.Table, names []string) ([]int, error) {
	positions := t.Input().Positions()
	var found []int
	var unknown []string
	for _, name := range names {
		if i, ok := positions[name]; ok {
			found = append(found, i)
		} else {
			unknown = append(unknown, name)
		}
	}
	return found, suggest.UnknownAll("column", unknown, t.Input().Names())
}

// Named is Columns for the names that records have under a key.
func Named(t *guest.Table, records []abi.Map, key string) ([]int, error) {
	names := make([]string, len(records))
	for i, record := range records {
		names[i] = record.String(key)
	}
	return Columns(t, names)
}

// Text returns a handle on a column of any type, and a way to get a value as
// Java prints it.
func Text(t *guest.Table, name string) (*guest.In, func(*guest.Row) string) {
	if i := t.Input().Index(name); i >= 0 && t.Input().Columns[i].Type.Kind == catalog.String {
		c := t.String(name)
		return &c.In, c.Get
	}
	c := t.Value(name)
	var b []byte
	return &c.In, func(r *guest.Row) string {
		b = javatext.Append(b[:0], c.Vector(), r.Index())
		return string(b)
	}
}
