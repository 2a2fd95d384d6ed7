// Package jayway reads lax JSON, and evaluates paths over it by the rules of
// Jayway's JsonPath 2.7. Numbers keep their digits.
package jayway

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// MaxDepth is how deep a document, or the filters of a path, may nest.
const MaxDepth = 256

// Kind is the type of a Value.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// Value is a JSON value.
type Value struct {
	Kind Kind
	// Record marks an Array or an Object whose items go both by name and by position.
	Record bool
	// Key is the value's name in its parent.
	Key string
	// Text is a scalar. A String is not UTF-8 if its source was not, or had half of a \u pair.
	Text  string
	Items []Value
}

// Get returns the member of that name, or nil.
func (v *Value) Get(key string) *Value {
	if v.Kind == Object || v.Record {
		for i := range v.Items {
			if v.Items[i].Key == key {
				return &v.Items[i]
			}
		}
	}
	return nil
}

func (v *Value) isList() bool { return v.Kind == Array || v.Record }

// at returns item i, counting from the end if it is negative, or nil.
func (v *Value) at(i int) *Value {
	if i < 0 {
		i += len(v.Items)
	}
	if !v.isList() || i < 0 || i >= len(v.Items) {
		return nil
	}
	return &v.Items[i]
}

// AppendJSON appends the value as compact, strict JSON.
func (v *Value) AppendJSON(b []byte) []byte {
	switch v.Kind {
	case Null:
		return append(b, "null"...)
	case String:
		return text.AppendQuoted(b, v.Text)
	case Bool, Number:
		return append(b, v.Text...)
	}
	brackets := "[]"
	if v.Kind == Object {
		brackets = "{}"
	}
	b = append(b, brackets[0])
	for i := range v.Items {
		if i > 0 {
			b = append(b, ',')
		}
		if v.Kind == Object {
			b = append(text.AppendQuoted(b, v.Items[i].Key), ':')
		}
		b = v.Items[i].AppendJSON(b)
	}
	return append(b, brackets[1])
}

// compareNumbers is exact for numbers of up to 38 digits.
func compareNumbers(a, b string) int {
	x, err := catalog.ParseDec(a)
	y, other := catalog.ParseDec(b)
	if err == nil && other == nil {
		return x.Cmp(y)
	}
	return cmp.Compare(toFloat(a), toFloat(b))
}

func toFloat(number string) float64 {
	f, _ := strconv.ParseFloat(number, 64) // out of range is an infinity
	return f
}

// equal is loose, as Jayway's ==: a number equals the text that spells it.
func equal(a, b *Value) bool {
	switch {
	case a.Kind == Number && IsNumber(b.Text), b.Kind == Number && IsNumber(a.Text):
		return compareNumbers(a.Text, b.Text) == 0
	case a.Kind != b.Kind || len(a.Items) != len(b.Items):
		return false
	}
	for i := range a.Items {
		other := &b.Items[i]
		if a.Kind == Object {
			other = b.Get(a.Items[i].Key)
		}
		if other == nil || !equal(&a.Items[i], other) {
			return false
		}
	}
	return a.Text == b.Text
}

func (v *Value) has(item *Value) bool {
	return v.isList() && slices.ContainsFunc(v.Items, func(own Value) bool { return equal(&own, item) })
}

// IsNumber reports whether s is a number by JSON's grammar.
func IsNumber(s string) bool {
	i := 0
	accept := func(a, b byte) bool {
		ok := i < len(s) && (s[i] == a || s[i] == b)
		if ok {
			i++
		}
		return ok
	}
	digits := func() bool {
		start := i
		for i < len(s) && s[i]-'0' < 10 {
			i++
		}
		return i > start
	}
	accept('-', '-')
	if !accept('0', '0') && !digits() || accept('.', '.') && !digits() {
		return false
	}
	if accept('e', 'E') {
		accept('+', '-')
		return digits() && i == len(s)
	}
	return i == len(s)
}
