package changelog

import (
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// Evolve returns rows of d.From as rows of d.To. An added column has its
// default, or NULL. A value that its column's new type cannot hold is an error.
func (b *Batch) Evolve(d catalog.Diff) (*Batch, error) {
	out := *b
	out.Columns = make([]*abi.Vector, len(d.Sources))
	for i, source := range d.Sources {
		var err error
		if c := d.To.Columns[i]; source == catalog.Computed {
			out.Columns[i], err = filled(c, b.Len)
		} else {
			out.Columns[i], err = convert(b.Columns[source], c.Type)
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", d.To.Columns[i].Name, err)
		}
	}
	return &out, nil
}

func filled(c catalog.Column, rows int) (*abi.Vector, error) {
	one := abi.NewVector(c.Type, 1)
	if c.Default == nil {
		one.AppendNull()
	} else if err := text.ParseDefault(one, *c.Default); err != nil {
		return nil, fmt.Errorf("its default: %w", err)
	}
	return one.Take(make([]int32, rows)), nil
}

func convert(v *abi.Vector, to catalog.Type) (*abi.Vector, error) {
	if v.Type.Equal(to) {
		return v, nil
	}
	if to.Kind.IsNested() && to.Kind == v.Type.Kind && (len(to.Fields) == len(v.Children) || to.Holds(v.Type)) {
		out := &abi.Vector{Type: to, Len: v.Len, Valid: v.Valid, Offsets: v.Offsets, Opaque: v.Opaque}
		for i, child := range v.Children {
			child, err := convert(child, to.Fields[i].Type)
			if err != nil {
				return nil, err
			}
			out.Children = append(out.Children, child)
		}
		for _, added := range to.Fields[len(v.Children):] {
			nulls, err := filled(catalog.Column{Type: added.Type}, v.Len)
			if err != nil {
				return nil, err
			}
			out.Children = append(out.Children, nulls)
		}
		return out, nil
	}
	out := abi.NewVector(to, v.Len)
	var spelled []byte
	for i := range v.Len {
		var err error
		sourceText, opaque := v.OpaqueAt(i)
		switch from := v.Type.Kind; {
		case v.IsNull(i):
			out.AppendNull()
		case opaque && to.Kind == catalog.String:
			out.AppendString(sourceText)
		case opaque:
			out.AppendOpaque(sourceText)
		case from.IsInteger() && to.Kind.IsInteger(), from == catalog.Float && to.Kind == catalog.Double,
			from == catalog.Date && to.Kind == catalog.Timestamp:
			err = out.AppendValue(v.Value(i))
		default:
			spelled = text.Append(spelled[:0], v, i)
			err = text.Parse(out, string(spelled))
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}
