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
	// census is nil except in a column, which is a field of the root.
	census *census
	// line is that of the record that the root is being shown, or 0.
	line int64
	// Origin names the input of the shapes that are merged into this one, for warnings.
	Origin string
	// Fault is why the first record that could not be looked at is bad, or nil.
	Fault error
}

func (s *Shape) child() *Shape {
	root := cmp.Or(s.root, s)
	root.count++
	return &Shape{root: root}
}

// Observe has add show the shape each record of a block that is UTF-8. It sets Fault.
func (s *Shape) Observe(b *Block, add func(record []byte) error) {
	check := b.Checker()
	for _, r := range b.Records {
		s.line = r.Line
		record := b.Data[r.Start:r.End]
		err := check(record)
		if err == nil {
			err = add(record)
		}
		if err != nil && s.Fault == nil {
			s.Fault = fmt.Errorf("line %d: %w", r.Line, err)
		}
	}
}

// note adds a scalar.
func (s *Shape) note(f facts, value string) {
	if s.add(f); s.census != nil {
		sort := f.traits & (classes | padded | quotedEmpty | mayGroup | mayBeCut)
		s.census.add(sighting{sort: sort, count: 1, value: value, line: s.root.line})
	}
}

// plainlyText reports whether further strings may be taken for text without a look.
func (s *Shape) plainlyText() bool {
	return s.has(isText) && (s.census == nil || s.census.lead >= textLead)
}

// AddField notes a field of a format that has no types.
func (s *Shape) AddField(p *Values, field string, quoted bool) {
	f := facts{traits: isText}
	switch {
	case s.plainlyText():
	case field == "":
		f.traits = quotedEmpty
	default:
		if f = p.fieldFacts(field); !quoted {
			f.traits |= bare
		} else if f.has(isNullWord) { // null_format would not make it NULL
			f.traits = isText
		}
		if f.has(isFraction) {
			f.traits |= p.fractionTraits(field)
		}
	}
	s.note(f, field)
}

// AddString notes a JSON string.
func (s *Shape) AddString(p *Values, value string) {
	f := facts{traits: isText}
	if !s.plainlyText() {
		f = p.stringFacts(value, true)
	}
	s.note(f, value)
}

// AddLiteral notes a JSON number or boolean.
func (s *Shape) AddLiteral(literal string) { s.note(literalFacts(literal), literal) }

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
			if s.root == nil {
				s.fields[i].census = new(census)
			}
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
	if s.census != nil && other.census != nil {
		for _, seen := range other.census.sorts {
			seen.origin = cmp.Or(seen.origin, s.root.Origin)
			s.census.add(seen)
		}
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
	pointsAreDecimal := s.showsDecimalPoint()
	for i, name := range s.names {
		f := s.fields[i]
		columns[i] = catalog.Column{Name: name, Type: f.Type()}
		cause, help := f.census.advice(f.facts)
		switch {
		case f.traits&classes&^numbers != 0, f.has(plainFraction):
		case f.has(mayBeCut):
			columns[i].Type = catalog.TypeOf(catalog.String)
			cause, help = mayBeCut, "a spreadsheet may have cut a long number to these digits; if not, --schema sets the type to DOUBLE"
		case f.has(mayGroup) && !pointsAreDecimal:
			columns[i].Type = catalog.TypeOf(catalog.String)
			cause, help = mayGroup, PointAdvice
		}
		if err := f.census.whyText(name, cause, help); err != nil && columns[i].Type.Kind == catalog.String {
			warn(err)
		} else if f.mixes(columns[i].Type) {
			warn(fmt.Errorf("no one type holds the values of column %q, so some are read as their JSON text; --schema sets the type", name))
		}
	}
	return columns
}

// showsDecimalPoint reports whether some column of numbers has a point that can only be decimal, and none has such a comma.
func (s *Shape) showsDecimalPoint() bool {
	var seen traits
	for _, f := range s.fields {
		if !f.has(isText) {
			seen |= f.traits
		}
	}
	return seen&plainFraction != 0 && seen&isCommaNumber == 0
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
