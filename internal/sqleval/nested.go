package sqleval

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/text"
)

// appender appends one value of src to dst, converted.
type appender func(dst, src *abi.Vector, at int) error

func (c *compiler) appender(from, to catalog.Type) appender {
	convert := c.converter(from, to)
	if convert == nil || needsToday(from, to) {
		return nil
	}
	in, out := newColumn(from), newColumn(to)
	return func(dst, src *abi.Vector, at int) error {
		if in.load(0, src, at); in.null[0] {
			dst.AppendNull()
			return nil
		}
		out.reset()
		err := convert(out, in, 0)
		if err == nil {
			out.appendTo(dst, 0)
		}
		return err
	}
}

func (c *compiler) nestedConverter(from, to catalog.Type) converter {
	switch {
	case from.Kind == catalog.String:
		return fromJSON
	case from.Equal(to):
		return func(dst, src *column, i int32) error { dst.refs[i] = src.refs[i]; return nil }
	case from.Kind != to.Kind:
		return nil
	}
	sources, parts := matchFields(from, to), make([]appender, len(to.Fields))
	if sources == nil {
		return nil
	}
	for k, source := range sources {
		if source < 0 {
			continue
		}
		if parts[k] = c.appender(from.Fields[source].Type, to.Fields[k].Type); parts[k] == nil {
			return nil
		}
	}
	return func(dst, src *column, i int32) error {
		r := src.refs[i]
		start, end := r.at, r.at+1
		if from.Kind != catalog.Struct {
			start, end = r.vec.Range(r.at)
		}
		for k, child := range dst.nested.Children {
			for at := start; at < end; at++ {
				if sources[k] < 0 {
					child.AppendNull()
				} else if err := parts[k](child, r.vec.Children[sources[k]], at); err != nil {
					dst.nested.Truncate(dst.nested.Len)
					return fmt.Errorf("%s: %w", to.Fields[k].Name, err)
				}
			}
		}
		return dst.endNested(i)
	}
}

// matchFields returns the source of each of to's fields, or -1, or nil if the
// two do not match. Fields go by name if to has all of from's, and by position
// if they are as many and no name would move.
func matchFields(from, to catalog.Type) []int {
	positions := make(map[string]int, len(from.Fields))
	for k, f := range from.Fields {
		positions[f.Name] = k
	}
	sources, found, moved := slices.Repeat([]int{-1}, len(to.Fields)), 0, false
	for k, f := range to.Fields {
		if source, ok := positions[f.Name]; ok {
			sources[k], found, moved = source, found+1, moved || source != k
		}
	}
	switch {
	case found == len(from.Fields):
		return sources
	case len(from.Fields) != len(to.Fields) || moved:
		return nil
	}
	for k := range sources {
		sources[k] = k
	}
	return sources
}

// endNested is setNested with a check of a map's keys.
func (c *column) endNested(i int32) error {
	if v := c.nested; v.Type.Kind == catalog.Map {
		if err := text.CheckKeys(v); err != nil {
			v.Truncate(v.Len)
			return err
		}
	}
	c.setNested(i)
	return nil
}

func fromJSON(dst, src *column, i int32) error {
	if !json.Valid(bytesOf(src.strs[i])) {
		return fmt.Errorf("%s is not JSON", quoted(src.strs[i]))
	}
	d := json.NewDecoder(strings.NewReader(src.strs[i]))
	d.UseNumber()
	tree, err := readJSON(d, 0)
	if err == nil {
		err = text.ParseTree(dst.nested, tree)
	}
	if err == nil {
		dst.load(i, dst.nested, dst.nested.Len-1)
	}
	return err
}

// readJSON keeps the order of keys and the digits of numbers.
func readJSON(d *json.Decoder, depth int) (any, error) {
	token, err := d.Token()
	if n, ok := token.(json.Number); ok {
		return string(n), nil
	}
	if _, ok := token.(json.Delim); !ok {
		return token, err
	}
	if depth > catalog.MaxDepth {
		return nil, errors.New("the JSON nests more deeply than any type")
	}
	items := []any{}
	for d.More() {
		item, err := readJSON(d, depth+1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err = d.Token(); token == json.Delim('[') {
		return items, err
	}
	object, seen := abi.Map{}, map[string]bool{}
	for pair := range slices.Chunk(items, 2) {
		key, _ := pair[0].(string)
		if seen[key] {
			return nil, text.ErrDuplicateKey
		}
		object, seen[key] = append(object, abi.Entry{Key: key, Value: pair[1]}), true
	}
	return object, err
}

// construct deals args out to the children of a nested type in turn.
func (c *compiler) construct(t catalog.Type, args []*node) *node {
	if err := t.Validate(); err != nil {
		return c.fail(c.at, "%w", err)
	}
	return c.eager(t, args, func(n *node, sel []int32) {
		for _, i := range sel {
			for k, x := range args {
				x.appendTo(n.nested.Children[k%len(t.Fields)], i)
			}
			if err := n.endNested(i); err != nil {
				n.fail(i, err)
			}
		}
	})
}

// elements is unify for the parts of a nested value. Where nothing gives a
// type it is STRING, which casts to any other.
func (c *compiler) elements(args []*node) (catalog.Type, []*node) {
	t, args := c.unify(args)
	if t.Kind != 0 {
		return t, args
	}
	return stringType, slices.Repeat([]*node{c.null(stringType)}, len(args))
}

func (c *compiler) array(args []*node) *node {
	t, args := c.elements(args)
	return c.construct(catalog.ArrayOf(t), args)
}

func (c *compiler) mapOf(args []*node) *node {
	if len(args)%2 != 0 {
		return c.fail(c.at, "MAP takes a value after each key")
	}
	var types [2]catalog.Type
	for side := range types {
		var part []*node
		for k := side; k < len(args); k += 2 {
			part = append(part, args[k])
		}
		types[side], part = c.elements(part)
		for k, x := range part {
			args[2*k+side] = x
		}
	}
	return c.construct(catalog.MapOf(types[0], types[1]), args)
}

// row names a field after its column, if it is one, and otherwise f1, f2 and so on.
func (c *compiler) row(args []*node) *node {
	var fields []catalog.Field
	for k, e := range c.at.(*sqlsyntax.Call).Args {
		name := "f" + strconv.Itoa(k+1)
		if column, ok := e.(*sqlsyntax.Column); ok {
			name = column.Path.Last()
		}
		args[k] = c.typed(args[k], stringType)
		fields = append(fields, catalog.Field{Name: name, Type: args[k].typ})
	}
	return c.construct(catalog.StructOf(fields...), args)
}

func (c *compiler) cardinality(args []*node) *node {
	return c.eachRow(intType, args, func(n *node, i int32) error {
		start, end := args[0].refs[i].vec.Range(args[0].refs[i].at)
		return n.setInt(i, int64(end-start))
	})
}
