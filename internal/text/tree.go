package text

import (
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// ParseTree appends a value from an option tree, or leaves v as it was. A
// STRUCT comes from a map, or from a list of its fields in order.
func ParseTree(v *abi.Vector, tree any) error {
	err := parseTree(v, tree)
	if err != nil {
		v.Truncate(v.Len)
	}
	return err
}

func parseTree(v *abi.Vector, tree any) error {
	var items []any // dealt out to the children in turn
	kind := v.Type.Kind
	switch tree := tree.(type) {
	case nil:
		v.AppendNull()
		return nil
	case []any:
		if kind == catalog.Struct && len(tree) != len(v.Children) {
			return fmt.Errorf("the list has %d items, but %s has %d fields", len(tree), v.Type, len(v.Children))
		}
		if items = tree; kind != catalog.Array && kind != catalog.Struct {
			return notA(v)
		}
	case abi.Map:
		var err error
		if items, err = mapItems(v, tree); err != nil {
			return err
		}
	default:
		s, ok := abi.Text(tree)
		if !ok {
			return notA(v)
		}
		return Parse(v, s)
	}
	for i, item := range items {
		if err := parseTree(v.Children[i%len(v.Children)], item); err != nil {
			if kind == catalog.Struct {
				return fmt.Errorf("field %q: %w", v.Type.Fields[i].Name, err)
			}
			return fmt.Errorf("item %d: %w", i/len(v.Children)+1, err)
		}
	}
	if kind == catalog.Map { // "1" and "01" are one integer
		if err := CheckKeys(v); err != nil {
			return err
		}
	}
	v.End()
	return nil
}

// ErrDuplicateKey reports a MAP, or an object, with two equal keys.
var ErrDuplicateKey = errors.New("a key appears twice")

// CheckKeys checks the keys that have been appended for a MAP's next value.
func CheckKeys(v *abi.Vector) error {
	keys, seen := v.Children[0], map[string]bool{}
	for at := int(v.Offsets[v.Len]); at < keys.Len; at++ {
		key := string(keys.AppendKey(nil, at))
		switch {
		case keys.IsNull(at):
			return errors.New("a map's key cannot be NULL")
		case seen[key]:
			return ErrDuplicateKey
		}
		seen[key] = true
	}
	return nil
}

func mapItems(v *abi.Vector, m abi.Map) (items []any, err error) {
	switch v.Type.Kind {
	case catalog.Map:
		for _, e := range m {
			items = append(items, e.Key, e.Value)
		}
	case catalog.Struct:
		positions := make(map[string]int, len(v.Type.Fields))
		for i := range v.Type.Fields {
			positions[v.Type.Fields[i].Name] = i
		}
		items = make([]any, len(v.Type.Fields))
		for _, e := range m {
			i, ok := positions[e.Key]
			if !ok {
				return nil, fmt.Errorf("%s has no field %q", v.Type, e.Key)
			}
			items[i] = e.Value
		}
	default:
		err = notA(v)
	}
	return items, err
}
