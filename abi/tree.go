package abi

import (
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-project/millrace/catalog"
)

// Map is a map with string keys that keeps their order. Control messages and
// options are trees of nil, bool, int64, float64, string, []byte, []any and Map.
type Map []Entry

// Entry is one key of a Map.
type Entry struct {
	Key   string
	Value any
}

// Get returns the value of key, or nil.
func (m Map) Get(key string) any {
	for i := range m {
		if m[i].Key == key {
			return m[i].Value
		}
	}
	return nil
}

// Keys returns the keys in order.
func (m Map) Keys() []string {
	keys := make([]string, len(m))
	for i := range m {
		keys[i] = m[i].Key
	}
	return keys
}

// With returns a copy of m in which key has the value.
func (m Map) With(key string, value any) Map {
	m = slices.Clone(m)
	for i := range m {
		if m[i].Key == key {
			m[i].Value = value
			return m
		}
	}
	return append(m, Entry{key, value})
}

// Without returns a copy of m that lacks the keys.
func (m Map) Without(keys ...string) Map {
	return slices.DeleteFunc(slices.Clone(m), func(e Entry) bool { return slices.Contains(keys, e.Key) })
}

// put adds a key unless its value is the zero that an absent key stands for.
func (m *Map) put(key string, value any) {
	if value != nil && value != false && value != "" && value != int64(0) {
		*m = append(*m, Entry{key, value})
	}
}

// listOf keeps nil apart from empty, which a produced table relies on.
func listOf[T any](items []T, tree func(T) any) any {
	if items == nil {
		return nil
	}
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = tree(item)
	}
	return list
}

func plainList[T string | bool](items []T) any { return listOf(items, func(v T) any { return v }) }

func stringMap(m map[string]string) any {
	if m == nil {
		return nil
	}
	tree := Map{}
	for _, k := range slices.Sorted(maps.Keys(m)) {
		tree = append(tree, Entry{k, m[k]})
	}
	return tree
}

// reader takes typed values out of a tree. Its first error sticks, so that
// callers check once.
type reader struct {
	err error
	// bounded is set for a guest's reply, where one byte can stand for a column
	// and a few for a type of thousands of fields. parts counts those.
	bounded bool
	parts   int
}

// maxParts is room for the largest valid table, with its constraints.
const maxParts = 6 * catalog.MaxColumns

// spend counts n parts, and reports whether reading should go on.
func (r *reader) spend(n int) bool {
	if r.parts += n; r.bounded && r.parts > maxParts {
		r.fail(fmt.Errorf("it has more than %d columns, fields and other parts", maxParts))
	}
	return r.err == nil || !r.bounded
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// as returns v as a T. Nil gives the zero T; key is for the error.
func as[T any](r *reader, key string, v any) T {
	t, ok := v.(T)
	if !ok && v != nil {
		r.fail(fmt.Errorf("key %q holds %s, not %s", key, describeValue(v), describeValue(t)))
	}
	return t
}

func field[T any](r *reader, m Map, key string) T { return as[T](r, key, m.Get(key)) }

func optional[T any](r *reader, m Map, key string) *T {
	if m.Get(key) == nil {
		return nil
	}
	return new(field[T](r, m, key))
}

// each converts the items of the list at key; an absent list gives nil.
func each[T, U any](r *reader, m Map, key string, convert func(T) U) []U {
	if m.Get(key) == nil {
		return nil
	}
	list := field[[]any](r, m, key)
	if !r.spend(len(list)) {
		return nil
	}
	items := make([]U, len(list))
	for i := 0; i < len(list) && r.spend(0); i++ {
		items[i] = convert(as[T](r, key, list[i]))
	}
	return items
}

func list[T any](r *reader, m Map, key string) []T { return each(r, m, key, func(v T) T { return v }) }

func (r *reader) stringMap(m Map, key string) map[string]string {
	if m.Get(key) == nil {
		return nil
	}
	out := map[string]string{}
	for _, e := range field[Map](r, m, key) {
		out[e.Key] = as[string](r, key, e.Value)
	}
	return out
}

func describeValue(v any) string {
	switch v.(type) {
	case bool:
		return "a boolean"
	case int64:
		return "an integer"
	case float64:
		return "a float"
	case string:
		return "a string"
	case []any:
		return "a list"
	case Map:
		return "a map"
	}
	return "binary data"
}
