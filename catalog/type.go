// Package catalog describes data: types, tables, their keys, and how a
// produced table descends from its input. It uses only the standard library,
// because it is compiled into every Go guest.
package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Limits on a table's shape, far above ordinary use.
const (
	// MaxDepth is how deep types may nest.
	MaxDepth = 64
	// MaxColumns caps a table's columns, and the nested fields of one type.
	MaxColumns = 65536
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds. The zero Kind is no type at all.
const (
	Boolean Kind = iota + 1
	TinyInt
	SmallInt
	Int
	BigInt
	Float
	Double
	Decimal
	String
	Bytes
	Date
	Time
	Timestamp
	TimestampLTZ
	Array
	Map
	Struct
)

var kindNames = [...]string{"UNKNOWN", "BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE",
	"DECIMAL", "STRING", "BYTES", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ", "ARRAY", "MAP", "STRUCT"}

// KindNamed returns the kind whose String is name, or zero.
func KindNamed(name string) Kind {
	return Kind(max(slices.Index(kindNames[:], name), 0))
}

// String returns the kind's name in a printed type, such as BIGINT.
func (k Kind) String() string {
	if k > Struct {
		return kindNames[0]
	}
	return kindNames[k]
}

// IsInteger reports whether k is one of TinyInt to BigInt.
func (k Kind) IsInteger() bool { return k >= TinyInt && k <= BigInt }

// IsNumeric reports whether k is an integer, a float or a decimal.
func (k Kind) IsNumeric() bool { return k >= TinyInt && k <= Decimal }

// IsTemporal reports whether k is a date, a time or a timestamp.
func (k Kind) IsTemporal() bool { return k >= Date && k <= TimestampLTZ }

// IsNested reports whether values of kind k hold other values.
func (k Kind) IsNested() bool { return k >= Array }

// Type is the type of a column or of a nested value. Nested values are always
// nullable, except a map's keys.
type Type struct {
	Kind Kind
	// Precision is a DECIMAL's digits or, with HasPrecision, the fraction
	// digits that a time was declared with.
	Precision    int
	HasPrecision bool
	// Scale is the digits after a DECIMAL's point.
	Scale int
	// Fields are an ARRAY's element, a MAP's key and value, or a STRUCT's fields.
	Fields []Field
	// Alias is the name that the type was declared under. It is for display:
	// the other fields always hold the expansion.
	Alias string
}

// Field is one part of a nested type.
type Field struct {
	Name string
	Type Type
}

// TypeOf returns the type of a kind that needs no parameters.
func TypeOf(k Kind) Type { return Type{Kind: k} }

// DecimalOf returns DECIMAL(precision,scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ArrayOf returns ARRAY<element>.
func ArrayOf(element Type) Type { return Type{Kind: Array, Fields: []Field{{"element", element}}} }

// MapOf returns MAP<key,value>.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Fields: []Field{{"key", key}, {"value", value}}}
}

// StructOf returns STRUCT<fields>.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// Nanos reports whether values count nanoseconds. TIME always does. A timestamp
// does if declared with more than 6 digits, which narrows it to the years 1678
// to 2261; otherwise it counts microseconds.
func (t Type) Nanos() bool {
	return t.Kind == Time || (t.Kind == Timestamp || t.Kind == TimestampLTZ) && t.Precision > 6
}

// Equal reports whether the two types hold the same values in the same layout.
// Alias names, and precisions that do not change the layout, are ignored.
func (t Type) Equal(u Type) bool {
	if t.Kind != u.Kind || t.Nanos() != u.Nanos() {
		return false
	}
	if t.Kind == Decimal {
		return t.Precision == u.Precision && t.Scale == u.Scale
	}
	return slices.EqualFunc(t.Fields, u.Fields, func(a, b Field) bool {
		return (t.Kind != Struct || a.Name == b.Name) && a.Type.Equal(b.Type)
	})
}

// String returns the printed form, which parses back to an Equal type.
func (t Type) String() string { return string(t.appendTo(nil, false, false)) }

// Expanded is String with every declared precision.
func (t Type) Expanded() string { return string(t.appendTo(nil, true, false)) }

// Declared is Expanded with alias names in place of their expansions.
func (t Type) Declared() string { return string(t.appendTo(nil, true, true)) }

func (t Type) appendTo(b []byte, precisions, aliases bool) []byte {
	if aliases && t.Alias != "" {
		return append(b, t.Alias...)
	}
	b = append(b, t.Kind.String()...)
	switch {
	case t.Kind == Decimal:
		b = append(b, "("+strconv.Itoa(t.Precision)+","+strconv.Itoa(t.Scale)+")"...)
	case t.Kind.IsTemporal():
		if precisions && t.HasPrecision || t.Kind != Time && t.Nanos() {
			b = append(b, "("+strconv.Itoa(t.Precision)+")"...)
		}
	case t.Kind.IsNested():
		b = append(b, '<')
		for i, f := range t.Fields {
			if i > 0 {
				b = append(b, ',')
			}
			if t.Kind == Struct {
				if i > 0 {
					b = append(b, ' ')
				}
				b = append(append(b, QuoteName(f.Name)...), ' ')
			}
			b = f.Type.appendTo(b, precisions, aliases)
		}
		b = append(b, '>')
	}
	return b
}

// QuoteName puts a column or field name in backticks if it needs them.
func QuoteName(name string) string {
	if name != "" && !isDigit(name[0]) && wordEnd(name, 0) == len(name) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// Validate reports the first way in which t is not a well-formed type.
func (t Type) Validate() error { return new(fieldCount).add(t) }

// maxTableFields caps the nested fields of a table's columns together.
const maxTableFields = 4 * MaxColumns

// fieldCount is the nested fields of a table's columns so far.
type fieldCount int

// add validates the type of one more column, and counts its fields.
func (n *fieldCount) add(t Type) error {
	budget := MaxColumns
	if err := t.validate(0, &budget); err != nil {
		return err
	}
	if *n += fieldCount(MaxColumns - budget); *n > maxTableFields {
		return fmt.Errorf("the table has more than %d nested fields", maxTableFields)
	}
	return nil
}

var errTooDeep = errors.New("types nest more than " + strconv.Itoa(MaxDepth) + " deep")

// The budget bounds the walk: a few nested aliases can expand to billions of fields.
func (t Type) validate(depth int, budget *int) error {
	if *budget -= len(t.Fields); *budget < 0 {
		return fmt.Errorf("the type has more than %d nested fields", MaxColumns)
	}
	parts := 0
	switch t.Kind {
	case Decimal:
		if t.Precision < 1 || t.Precision > MaxPrecision || t.Scale < 0 || t.Scale > t.Precision {
			return fmt.Errorf("%s: the precision must be 1 to %d, and the scale 0 to the precision", t, MaxPrecision)
		}
	case Time, Timestamp, TimestampLTZ:
		if t.Precision < 0 || t.Precision > 9 {
			return fmt.Errorf("%s(%d): the precision must be 0 to 9", t.Kind, t.Precision)
		}
	case Array:
		parts = 1
	case Map:
		parts = 2
	case Struct:
		parts = len(t.Fields)
		if err := checkNames("field", parts, func(i int) string { return t.Fields[i].Name }); err != nil {
			return err
		}
	default:
		if t.Kind == 0 || t.Kind > Struct {
			return errors.New("unknown type")
		}
	}
	if len(t.Fields) != parts {
		return fmt.Errorf("%s takes %d nested types, not %d", t.Kind, parts, len(t.Fields))
	}
	if t.Kind == Map && t.Fields[0].Type.Kind.IsNested() {
		return errors.New("a MAP's key cannot be an ARRAY, a MAP or a STRUCT")
	}
	if parts > 0 && depth == MaxDepth {
		return errTooDeep
	}
	for _, f := range t.Fields {
		if err := f.Type.validate(depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func checkNames(what string, n int, name func(int) string) error {
	seen := make(map[string]bool, n)
	for i := range n {
		switch s := name(i); {
		case s == "":
			return fmt.Errorf("%s %d has an empty name", what, i+1)
		case !utf8.ValidString(s):
			return fmt.Errorf("%s name %q is not UTF-8", what, s)
		case seen[s]:
			return fmt.Errorf("duplicate %s name %q", what, s)
		default:
			seen[s] = true
		}
	}
	return nil
}
