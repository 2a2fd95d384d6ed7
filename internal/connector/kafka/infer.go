package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/internal/format/json"
)

// infer returns the table of the oldest messages.
func (s *source) infer(ctx context.Context, name string) (*catalog.Table, error) {
	var (
		observer  json.Observer
		unwrapper cdc.Unwrapper
		shape     format.Shape
		last      *catalog.Table
	)
	described := catalog.StructOf()
	_, err := s.sample(ctx, func(value []byte) {
		// A message that is passed over here is rejected when it is read.
		switch w, wrapped, _ := unwrapper.Unwrap(value); {
		case !wrapped:
			_ = observer.Row(&shape, value)
		case w.Table == nil:
			_ = observer.Row(&shape, []byte(w.Payload))
		case w.Table != last:
			described, last = unite(described, rowType(w.Table)), w.Table
		}
	})
	if err != nil {
		return nil, err
	}
	t := &catalog.Table{ID: s.setup.TableID(name)}
	for _, f := range unite(described, rowType(&catalog.Table{Columns: shape.Columns(s.setup.Warn)})).Fields {
		t.Columns = append(t.Columns, catalog.Column{Name: f.Name, Type: f.Type})
	}
	if len(t.Columns) == 0 {
		return nil, errors.New(`there is no JSON object in the topic to take the columns from; set the option "schema"`)
	}
	if kind := cdc.Detect(func(name string) bool { return t.Index(name) >= 0 }); kind != "" {
		s.setup.Warn(fmt.Errorf("it looks like a change stream, but is read as plain JSON; to read its changes, set format: %s", kind))
	}
	return t, nil
}

// resume goes on with the columns that an earlier run had come to, whatever the sample now shows.
func (p *plainReader) resume(earlier *catalog.Table) {
	t := p.stream.Table.Clone()
	t.Columns = nil
	for _, c := range earlier.Columns {
		t.Columns = append(t.Columns, catalog.Column{Name: c.Name, Type: c.Type})
	}
	for _, i := range p.stream.Table.KeyIndexes() {
		if c := p.stream.Table.Columns[i]; t.Index(c.Name) < 0 {
			t.Columns = append(t.Columns, c)
		}
	}
	t.SetPrimaryKey(t.PrimaryKey)
	p.use(t)
}

// widen returns a table that holds t's rows and as many of the rejected messages as it can; t itself if that is no more.
func (p *plainReader) widen(t *catalog.Table, rejects []changelog.Reject) *catalog.Table {
	var unwrapper cdc.Unwrapper
	for _, r := range rejects {
		if !utf8.ValidString(r.Record) {
			continue
		}
		switch w, wrapped, _ := unwrapper.Unwrap([]byte(r.Record)); {
		case !wrapped:
			t = p.withColumns(t, widenFor(rowType(t), r.Record))
		case w.Table == nil:
			t = p.withColumns(t, widenFor(rowType(t), w.Payload))
		default:
			t = p.withColumns(t, unite(rowType(t), rowType(w.Table)))
		}
	}
	return t
}

// withColumns returns t with the fields of a wider row type, or t itself if it cannot take any change.
func (p *plainReader) withColumns(t *catalog.Table, row catalog.Type) *catalog.Table {
	wider := t.Clone()
	for i, f := range row.Fields {
		switch {
		case f.Name == changelog.KindColumn && !p.appendsOnly:
		case i >= len(t.Columns):
			wider.Columns = append(wider.Columns, catalog.Column{Name: f.Name, Type: f.Type})
		// Sinks find their rows by the key's bytes, which only a wider integer leaves as they are.
		case !slices.Contains(t.PrimaryKey.Columns, f.Name) || f.Type.Kind.IsInteger():
			wider.Columns[i].Type = f.Type
		}
	}
	if rowType(wider).Equal(rowType(t)) || wider.Validate() != nil {
		return t
	}
	return wider
}

func rowType(t *catalog.Table) catalog.Type {
	fields := make([]catalog.Field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = catalog.Field{Name: c.Name, Type: c.Type}
	}
	return catalog.StructOf(fields...)
}

func fieldIndex(t catalog.Type, name string) int {
	return slices.IndexFunc(t.Fields, func(f catalog.Field) bool { return f.Name == name })
}

// unite returns a type that holds the values of t and, if any such type can, those of u.
func unite(t, u catalog.Type) catalog.Type {
	if t.Kind.IsNested() && t.Kind == u.Kind {
		t.Fields = slices.Clone(t.Fields)
		for i, f := range u.Fields {
			if t.Kind == catalog.Struct {
				i = fieldIndex(t, f.Name)
			}
			if i < 0 {
				t.Fields = append(t.Fields, f)
			} else {
				t.Fields[i].Type = unite(t.Fields[i].Type, f.Type)
			}
		}
		return t
	}
	for _, wider := range []catalog.Type{t, u, decimalFor(t, u), catalog.TypeOf(catalog.String)} {
		if wider.Holds(t) && wider.Holds(u) {
			return wider
		}
	}
	return t
}

// bigIntDigits is the most that an integer has.
const bigIntDigits = 19

// decimalFor returns the DECIMAL that holds two types of exact numbers, or t if there is none.
func decimalFor(t, u catalog.Type) catalog.Type {
	whole, scale := bigIntDigits, 0
	for _, each := range []catalog.Type{t, u} {
		if each.Kind == catalog.Decimal {
			whole, scale = max(whole, each.Precision-each.Scale), max(scale, each.Scale)
		}
	}
	if whole+scale > catalog.MaxPrecision {
		return t
	}
	return catalog.DecimalOf(whole+scale, scale)
}

// widenFor returns a type that holds the values of t and, if any such type can, a JSON value.
func widenFor(t catalog.Type, value string) catalog.Type {
	walker := json.Walk(value)
	value, err := walker.Raw()
	if err != nil || walker.Finish() != nil {
		return t
	}
	if !t.Kind.IsNested() {
		return widenScalar(t, value)
	}
	walker, t.Fields = json.Walk(value), slices.Clone(t.Fields)
	if t.Kind == catalog.Array {
		_ = walker.Array(func() error { // a value that is no array leaves the type as it is
			item, err := walker.Raw()
			t.Fields[0].Type = widenFor(t.Fields[0].Type, item)
			return err
		})
		return t
	}
	members, _ := walker.Members(nil) // and so does one that is no object
	for _, m := range members {
		i := 1 // a map's values
		if t.Kind == catalog.Struct {
			i = fieldIndex(t, m.Key)
		}
		switch {
		case i >= 0:
			t.Fields[i].Type = widenFor(t.Fields[i].Type, m.Value)
		case m.Value != "null": // a later value will show its type
			t.Fields = append(t.Fields, catalog.Field{Name: strings.Clone(m.Key), Type: typeOf(m.Value)})
		}
	}
	return t
}

func widenScalar(t catalog.Type, value string) catalog.Type {
	candidates := []catalog.Type{t, typeOf(value)}
	// A DOUBLE does not hold every BIGINT, so a fraction among integers makes a DECIMAL.
	if d, err := catalog.ParseDec(value); err == nil {
		digits := len(strings.TrimLeft(d.String(), "-")) // at least those of its two parts
		candidates = append(candidates, decimalFor(t, catalog.DecimalOf(max(digits, d.Scale), max(d.Scale, 0))))
	}
	for _, wider := range append(candidates, catalog.TypeOf(catalog.String)) {
		decoder := json.NewPlan(wider, json.Options{Inferred: shapeOf(wider)}).NewDecoder()
		if wider.Holds(t) && decoder.Text(abi.NewVector(wider, 1), value) == nil {
			return wider
		}
	}
	return t
}

func typeOf(value string) catalog.Type {
	var shape format.Shape
	new(json.Observer).Text(shape.Field(""), value)
	return shape.Lookup("").Type()
}

// shapeOf returns a shape under which a decoder takes only what t keeps as it is, and any value into a STRING.
func shapeOf(t catalog.Type) *format.Shape {
	shape := new(format.Shape)
	describe(shape, t)
	return shape
}

func describe(shape *format.Shape, t catalog.Type) {
	switch t.Kind {
	case catalog.String:
		shape.AddOpaque()
	case catalog.Array:
		describe(shape.AddArray(), t.Fields[0].Type)
	case catalog.Map:
		describe(shape.Field(""), t.Fields[1].Type)
	case catalog.Struct:
		for _, f := range t.Fields {
			describe(shape.Field(f.Name), f.Type)
		}
	}
}
