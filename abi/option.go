package abi

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/internal/suggest"
)

// OptionType is the type of an option's value.
type OptionType string

// The option types, with what CheckOptions makes of each.
const (
	StringOption OptionType = "string" // string
	IntOption    OptionType = "int"    // int64
	FloatOption  OptionType = "float"  // float64
	BoolOption   OptionType = "bool"   // bool
	ListOption   OptionType = "list"   // []any of strings
	MapOption    OptionType = "map"    // Map of strings
	AnyOption    OptionType = "any"    // the tree as written
)

// Option declares one option of a transform or a connector.
type Option struct {
	Name string
	Type OptionType
	Help string
	// Default is the value when none is given, or nil.
	Default  any
	Required bool
	// Secret keeps the value out of plans, errors and logs.
	Secret bool
	// Choices are the strings allowed, in any letter case; for a list, as its items.
	Choices []string
	// Aliases are other names that are accepted.
	Aliases []string
}

// CheckOptions returns the given options under their own names, converted to
// their types, with defaults filled in. An option that is not declared is an
// error, unless warn is set: then it is reported there and left out.
func CheckOptions(declared []Option, given Map, warn func(error)) (Map, error) {
	var names []string
	for _, o := range declared {
		names = append(names, o.Name)
	}
	values := make([]any, len(declared))
	for _, e := range given {
		i := slices.IndexFunc(declared, func(o Option) bool { return o.Name == e.Key || slices.Contains(o.Aliases, e.Key) })
		switch {
		case i < 0 && warn != nil:
			warn(suggest.Unknown("option", e.Key, names))
		case i < 0:
			return nil, suggest.Unknown("option", e.Key, names)
		case values[i] != nil:
			return nil, fmt.Errorf("option %q is given twice, the second time as %q", declared[i].Name, e.Key)
		// In SeaTunnel's files, which come with warn, null is the way to unset an option.
		case e.Value == nil && warn == nil && declared[i].couldMeanNull():
			return nil, fmt.Errorf("option %q takes text, but is null; put a word such as NULL in quotes, or leave the option out", e.Key)
		default:
			values[i] = e.Value
		}
	}
	checked := Map{}
	for i, o := range declared {
		v := values[i]
		if v == nil && o.Required {
			return nil, errors.New(strings.TrimSuffix(fmt.Sprintf("option %q is required: %s", o.Name, o.Help), ": "))
		}
		if v == nil {
			if v = o.Default; v == nil {
				continue
			}
		}
		v, err := o.convert(v)
		if err != nil {
			return nil, fmt.Errorf("option %q %w", o.Name, err)
		}
		checked = append(checked, Entry{o.Name, v})
	}
	return checked, nil
}

// Text returns the text of a tree's string, boolean or number.
func Text(v any) (text string, ok bool) {
	switch v := v.(type) {
	case string:
		return v, true
	case bool:
		return strconv.FormatBool(v), true
	case int64:
		return strconv.FormatInt(v, 10), true
	case int:
		return strconv.Itoa(v), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	}
	return "", false
}

func (o Option) convert(v any) (any, error) {
	text, scalar := Text(v)
	switch o.Type {
	case AnyOption:
		return v, nil
	case StringOption:
		return o.choose(v)
	case IntOption:
		if n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
			return n, nil
		}
		return nil, o.mismatch("an integer", v)
	case FloatOption:
		if f, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
			return f, nil
		}
		return nil, o.mismatch("a number", v)
	case BoolOption:
		if i := slices.Index([]string{"true", "yes", "on", "false", "no", "off"}, strings.ToLower(text)); i >= 0 {
			return i < 3, nil
		}
		return nil, o.mismatch("true or false", v)
	case ListOption:
		if scalar {
			v = splitList(text)
		}
		return o.convertList(v)
	case MapOption:
		return o.convertMap(v)
	}
	return nil, fmt.Errorf("is declared with the unknown type %q", o.Type)
}

// splitList reads "a, b" as a list.
func splitList(text string) []any {
	items := []any{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (o Option) convertList(v any) (any, error) {
	if texts, ok := v.([]string); ok {
		v = plainList(append([]string{}, texts...))
	}
	items, ok := v.([]any)
	if !ok {
		return nil, o.mismatch("a list", v)
	}
	out := make([]any, len(items))
	for i, item := range items {
		var err error
		if out[i], err = o.choose(item); err != nil {
			return nil, fmt.Errorf("item %d %w", i+1, err)
		}
	}
	return out, nil
}

func (o Option) convertMap(v any) (any, error) {
	m, ok := v.(Map)
	if !ok {
		return nil, o.mismatch("a map, such as {a: b}", v)
	}
	out := make(Map, len(m))
	for i, e := range m {
		value, err := o.choose(e.Value)
		if err != nil {
			return nil, fmt.Errorf("key %q %w", e.Key, err)
		}
		out[i] = Entry{e.Key, value}
	}
	return out, nil
}

// choose returns a scalar as text, spelled as its choice is.
func (o Option) choose(v any) (any, error) {
	text, ok := Text(v)
	if !ok {
		return nil, o.mismatch("text", v)
	}
	if len(o.Choices) == 0 {
		return text, nil
	}
	for _, choice := range o.Choices {
		if strings.EqualFold(choice, text) {
			return choice, nil
		}
	}
	return nil, o.mismatch("one of "+suggest.List(o.Choices), v)
}

func (o Option) mismatch(want string, got any) error {
	text, scalar := Text(got)
	switch {
	case o.Secret:
		return fmt.Errorf("must be %s", want)
	case scalar:
		return fmt.Errorf("must be %s, not %.100q", want, text)
	case got == nil:
		return fmt.Errorf("must be %s, not null", want)
	}
	return fmt.Errorf("must be %s, not %s", want, describeValue(got))
}

// String returns a checked string option, or "".
func (m Map) String(key string) string { s, _ := m.Get(key).(string); return s }

// Int returns a checked int option, or 0.
func (m Map) Int(key string) int64 { n, _ := m.Get(key).(int64); return n }

// Float returns a checked float option, or 0.
func (m Map) Float(key string) float64 { f, _ := m.Get(key).(float64); return f }

// Bool returns a checked bool option, or false.
func (m Map) Bool(key string) bool { return m.Get(key) == true }

// List returns a checked list option, or nil.
func (m Map) List(key string) []string { return list[string](&reader{}, m, key) }

// Map returns a checked map option, or nil.
func (m Map) Map(key string) Map { sub, _ := m.Get(key).(Map); return sub }

// couldMeanNull reports whether a bare NULL might be meant as the option's text. For a choice or a password it means none.
func (o Option) couldMeanNull() bool {
	return o.Type == StringOption && !o.Secret && len(o.Choices) == 0
}
