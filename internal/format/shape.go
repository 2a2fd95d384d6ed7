package format

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/catalog"
)

const (
	// maxStructFields is where an object's keys stop being names and become data.
	maxStructFields = 1000
	// maxShapes bounds the memory of inference. Keys beyond it stay unseen.
	maxShapes = 1 << 20
)

// Shape gathers what is seen of a column, a nested value or whole rows, and
// gives a type that loses none of it. The zero Shape has seen nothing.
type Shape struct {
	facts
	names  []string
	fields []*Shape
	index  map[string]int
	next   int // the field after the last one asked for
	item   *Shape
	// root is the outermost shape, or nil in that one. It counts those below it.
	root  *Shape
	count int
	// Fault is why the first record that could not be looked at is bad, or nil.
	Fault error
}

func (s *Shape) child() *Shape {
	root := cmp.Or(s.root, s)
	root.count++
	return &Shape{root: root}
}

// AddField notes a field of a format that has no types.
func (s *Shape) AddField(p *Values, field string, quoted bool) {
	switch {
	case s.has(isText):
	case field == "":
		s.traits |= quotedEmpty
	default:
		if s.add(p.fieldFacts(field)); !quoted {
			s.traits |= bare
		}
	}
}

// AddString notes a JSON string.
func (s *Shape) AddString(p *Values, value string) {
	if !s.has(isText) {
		s.add(p.stringFacts(value, true))
	}
}

// AddLiteral notes a JSON number or boolean.
func (s *Shape) AddLiteral(literal string) { s.add(literalFacts(literal)) }

// AddOpaque notes a JSON value that is to be kept as its text.
func (s *Shape) AddOpaque() { s.traits |= isText | notString }

// AddArray notes an array, and returns the shape of its items.
func (s *Shape) AddArray() *Shape {
	if s.traits |= isArray | notString; s.item == nil {
		s.item = s.child()
	}
	return s.item
}

// AddObject notes an object, whose keys are then given to Field.
func (s *Shape) AddObject() { s.traits, s.next = s.traits|isObject|notString, 0 }

// Field returns the shape of an object's key or a row's column, adding it if it is new.
func (s *Shape) Field(name string) *Shape {
	i := s.next
	if i >= len(s.names) || s.names[i] != name {
		var ok bool
		if i, ok = s.index[name]; !ok {
			switch {
			case len(s.names) > catalog.MaxColumns, len(s.names) > maxStructFields && s.root != nil:
				return s.fields[len(s.fields)-1] // a map's values have one type
			case cmp.Or(s.root, s).count > maxShapes:
				return s.child()
			}
			if i, name = len(s.names), strings.Clone(name); s.index == nil {
				s.index = map[string]int{}
			}
			s.index[name], s.names, s.fields = i, append(s.names, name), append(s.fields, s.child())
		}
	}
	s.next = i + 1
	return s.fields[i]
}

// Merge adds what another shape has seen.
func (s *Shape) Merge(other *Shape) {
	s.Fault = cmp.Or(s.Fault, other.Fault)
	if s.add(other.facts); other.item != nil {
		s.AddArray().Merge(other.item)
	}
	for i, name := range other.names {
		s.Field(name).Merge(other.fields[i])
	}
}

// Lookup returns the shape of a key or a column, or an empty one.
func (s *Shape) Lookup(name string) *Shape {
	if i, ok := s.index[name]; ok {
		return s.fields[i]
	}
	return new(Shape)
}

// Part returns the shape of field i of t, which is the type that s gave.
func (s *Shape) Part(t catalog.Type, i int) *Shape {
	switch {
	case t.Kind == catalog.Struct:
		return s.Lookup(t.Fields[i].Name)
	case t.Kind == catalog.Array:
		return s.item
	case i == 0:
		return new(Shape)
	}
	return s.values()
}

func (s *Shape) values() *Shape {
	all := new(Shape)
	for _, f := range s.fields {
		all.Merge(f)
	}
	return all
}

// Type returns the type that holds every value seen. With none, it is STRING.
func (s *Shape) Type() catalog.Type {
	switch s.traits & classes {
	case isArray:
		return catalog.ArrayOf(s.item.Type())
	case isObject:
		if _, unnamed := s.index[""]; unnamed || len(s.names) == 0 || len(s.names) > maxStructFields {
			return catalog.MapOf(catalog.TypeOf(catalog.String), s.values().Type())
		}
		fields := make([]catalog.Field, len(s.names))
		for i, name := range s.names {
			fields[i] = catalog.Field{Name: name, Type: s.fields[i].Type()}
		}
		return catalog.StructOf(fields...)
	}
	return s.scalarType()
}

// Mixed reports whether a shape whose type is STRING saw other JSON values,
// which it holds as their text.
func (s *Shape) Mixed() bool { return s.has(notString) }

// Bare reports whether a field was seen without quotes, so that "" is not how the file spells NULL.
func (s *Shape) Bare() bool { return s.has(bare) }

// Columns returns the columns of a shape of rows, in the order first seen. It
// warns of those that a user might not expect to be text.
func (s *Shape) Columns(warn func(error)) []catalog.Column {
	columns := make([]catalog.Column, len(s.names))
	for i, name := range s.names {
		f := s.fields[i]
		columns[i] = catalog.Column{Name: name, Type: f.Type()}
		if advice := f.advice(); advice != "" && columns[i].Type.Kind == catalog.String {
			warn(fmt.Errorf("column %q is read as text; %s", name, advice))
		} else if f.mixes(columns[i].Type) {
			warn(fmt.Errorf("no one type holds the values of column %q, so some are read as their JSON text; --schema sets the type", name))
		}
	}
	return columns
}

// advice says how a column of text that looks like something else could be read as that, or is "".
func (f facts) advice() string {
	const moments = isDate | isTimestamp
	switch class := f.traits & classes &^ isNullWord; {
	case class == 0, f.has(isText | notString):
	case f.has(isCommaNumber|isGroupedNumber) && class&^(isCommaNumber|isGroupedNumber|numbers) == 0:
		return commaHelp(class)
	case f.has(isSpelledDate) && class&^(isSpelledDate|moments) == 0:
		return `to read its dates, give their pattern in date_format or datetime_format, such as "dd/MM/yyyy"`
	case f.has(isNullWord) && (class&^numbers == 0 || class&^moments == 0):
		return "if a word in it such as NA or NULL stands for no value, give that as null_format"
	case class&^numbers == 0 && f.has(padded):
		return "a number would not tell 1.10 from 1.1, but --schema sets the type"
	}
	return ""
}

// Names returns the keys or columns, in the order first seen.
func (s *Shape) Names() []string { return s.names }

func (s *Shape) mixes(t catalog.Type) bool {
	for i, f := range t.Fields {
		if s.Part(t, i).mixes(f.Type) {
			return true
		}
	}
	return t.Kind == catalog.String && s.Mixed()
}

// Has reports whether a key or a column was seen.
func (s *Shape) Has(name string) bool { _, ok := s.index[name]; return ok }
