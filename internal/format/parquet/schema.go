package parquet

import (
	"strings"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
)

// node is a column of a file, or a part of one, with the levels that place its values.
type node struct {
	name string
	// typ is the type that holds all its values.
	typ catalog.Type
	levels
	children []*node
	// Its leaf columns are those from first up to end.
	first, end int
	// leaf is nil for a nested type.
	leaf *schema.PrimitiveNode
	// isColumn says that it is no part of another.
	isColumn bool
	// durationDigits is set for a count of time. It gives the digits of a second that its unit has.
	durationDigits *int
	calendar       calendar
}

// levels says what a leaf's entry means for a node above it. The entry starts
// a value of the node if its repetition level is at most rep and its
// definition level is at least slot. That value is NULL below def.
type levels struct{ rep, slot, def int16 }

// items returns the levels of the items in a list.
func (l levels) items() levels { return levels{l.rep + 1, l.def + 1, l.def + 1} }

// schemaReader numbers the leaves as it meets them.
type schemaReader struct{ leaves int }

func readSchema(root *schema.GroupNode) []*node {
	columns := new(schemaReader).fields(root, levels{})
	for _, n := range columns {
		n.isColumn = true
	}
	return columns
}

func (r *schemaReader) fields(g *schema.GroupNode, at levels) []*node {
	nodes := make([]*node, g.NumFields())
	names := make([]string, len(nodes))
	for i := range nodes {
		nodes[i] = r.field(g.Field(i), at)
		names[i] = nodes[i].name
	}
	for i, name := range format.UniqueNames(names) {
		nodes[i].name = name
	}
	return nodes
}

func (r *schemaReader) field(s schema.Node, at levels) *node {
	switch s.RepetitionType() {
	case pq.Repetitions.Repeated: // with no LIST around it, as Protocol Buffers are stored
		return nested(s.Name(), catalog.Array, at, r.value(s, at.items()))
	case pq.Repetitions.Optional:
		at.def++
	}
	return r.value(s, at)
}

// value reads a node whose own repetition is already counted in at.
func (r *schemaReader) value(s schema.Node, at levels) *node {
	g, ok := s.(*schema.GroupNode)
	if !ok {
		leaf := s.(*schema.PrimitiveNode)
		r.leaves++
		return &node{name: s.Name(), typ: leafType(leaf), levels: at, first: r.leaves - 1, end: r.leaves, leaf: leaf}
	}
	if g.NumFields() == 1 && g.Field(0).RepetitionType() == pq.Repetitions.Repeated {
		switch g.LogicalType().(type) {
		case schema.ListLogicalType:
			return nested(g.Name(), catalog.Array, at, r.element(g.Field(0), at.items()))
		case schema.MapLogicalType:
			entry := r.element(g.Field(0), at.items())
			if entry.typ.Kind == catalog.Struct && len(entry.children) == 2 && entry.def == entry.slot && entry.children[0].leaf != nil {
				return nested(g.Name(), catalog.Map, at, entry.children...)
			}
			return nested(g.Name(), catalog.Array, at, entry) // a set, or keys that a MAP cannot have
		}
	}
	return nested(g.Name(), catalog.Struct, at, r.fields(g, at)...)
}

// element reads the repeated node of a list. It usually wraps the element, but
// older writers made it the element itself; the format's rules tell which.
func (r *schemaReader) element(s schema.Node, at levels) *node {
	g, ok := s.(*schema.GroupNode)
	if !ok || g.NumFields() != 1 || g.Field(0).RepetitionType() == pq.Repetitions.Repeated ||
		g.Name() == "array" || strings.HasSuffix(g.Name(), "_tuple") {
		return r.value(s, at)
	}
	return r.field(g.Field(0), at)
}

func nested(name string, kind catalog.Kind, at levels, children ...*node) *node {
	n := &node{name: name, levels: at, children: children, first: children[0].first, end: children[len(children)-1].end}
	switch kind {
	case catalog.Array:
		n.typ = catalog.ArrayOf(children[0].typ)
	case catalog.Map:
		n.typ = catalog.MapOf(children[0].typ, children[1].typ)
	default:
		n.typ.Kind = kind
		for _, c := range children {
			n.typ.Fields = append(n.typ.Fields, catalog.Field{Name: c.name, Type: c.typ})
		}
	}
	return n
}

// physicalKinds has the kind that holds each physical type as it is.
var physicalKinds = [...]catalog.Kind{catalog.Boolean, catalog.Int, catalog.BigInt, catalog.Bytes,
	catalog.Float, catalog.Double, catalog.Bytes, catalog.Bytes}

func leafType(leaf *schema.PrimitiveNode) catalog.Type {
	t := catalog.TypeOf(physicalKinds[leaf.PhysicalType()])
	if leaf.PhysicalType() == pq.Types.Int96 {
		return catalog.TypeOf(catalog.Timestamp)
	}
	switch l := leaf.LogicalType().(type) {
	case schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType,
		schema.UUIDLogicalType, schema.IntervalLogicalType, schema.NullLogicalType:
		t.Kind = catalog.String
	case schema.Float16LogicalType:
		t.Kind = catalog.Float
	case schema.DateLogicalType:
		t.Kind = catalog.Date
	case schema.TimeLogicalType:
		t.Kind = catalog.Time
	case schema.TimestampLogicalType:
		if t.Kind = catalog.Timestamp; l.IsAdjustedToUTC() {
			t.Kind = catalog.TimestampLTZ
		}
		if l.TimeUnit() == schema.TimeUnitNanos {
			t.Precision, t.HasPrecision = 9, true
		}
	case schema.DecimalLogicalType:
		if l.Precision() > catalog.MaxPrecision {
			return catalog.TypeOf(catalog.String)
		}
		return catalog.DecimalOf(int(l.Precision()), int(l.Scale()))
	case schema.IntLogicalType:
		bits := int(l.BitWidth())
		if !l.IsSigned() {
			bits *= 2
		}
		if bits > 64 {
			return catalog.DecimalOf(20, 0)
		}
		for t.Kind = catalog.TinyInt; bits > 8; bits /= 2 {
			t.Kind++
		}
	}
	return t
}

// filler stands in for the fields of a STRUCT that has none, as Parquet has no empty groups.
var filler = catalog.Field{Name: "_empty", Type: catalog.TypeOf(catalog.Boolean)}

// writeSchema returns the Parquet node for a column or a nested value.
func writeSchema(name string, t catalog.Type, required bool) (schema.Node, error) {
	repetition := pq.Repetitions.Optional
	if required {
		repetition = pq.Repetitions.Required
	}
	if !t.Kind.IsNested() {
		physical, logical := storage(t)
		length := -1
		if physical == pq.Types.FixedLenByteArray {
			length = 16
		}
		return schema.NewPrimitiveNodeLogical(name, repetition, logical, physical, length, -1)
	}
	parts, wrapper, logical := t.Fields, "", schema.LogicalType(nil)
	switch {
	case t.Kind == catalog.Array:
		parts, wrapper, logical = catalog.ArrayOf(parts[0].Type).Fields, "list", schema.ListLogicalType{}
	case t.Kind == catalog.Map:
		parts, wrapper, logical = catalog.MapOf(parts[0].Type, parts[1].Type).Fields, "key_value", schema.MapLogicalType{}
	case len(parts) == 0:
		parts = []catalog.Field{filler}
	}
	fields := make(schema.FieldList, len(parts))
	for i, f := range parts {
		var err error
		if fields[i], err = writeSchema(f.Name, f.Type, t.Kind == catalog.Map && i == 0); err != nil {
			return nil, err
		}
	}
	if t.Kind == catalog.Struct {
		return schema.NewGroupNode(name, repetition, fields, -1)
	}
	items, err := schema.NewGroupNode(wrapper, pq.Repetitions.Repeated, fields, -1)
	if err != nil {
		return nil, err
	}
	return schema.NewGroupNodeLogical(name, repetition, schema.FieldList{items}, logical, -1)
}

// storage returns how values of a type that is not nested are written.
func storage(t catalog.Type) (pq.Type, schema.LogicalType) {
	switch t.Kind {
	case catalog.Boolean:
		return pq.Types.Boolean, nil
	case catalog.TinyInt:
		return pq.Types.Int32, schema.NewIntLogicalType(8, true)
	case catalog.SmallInt:
		return pq.Types.Int32, schema.NewIntLogicalType(16, true)
	case catalog.Int:
		return pq.Types.Int32, nil
	case catalog.BigInt:
		return pq.Types.Int64, nil
	case catalog.Float:
		return pq.Types.Float, nil
	case catalog.Double:
		return pq.Types.Double, nil
	case catalog.Decimal:
		physical := pq.Types.FixedLenByteArray
		if t.Precision <= 9 {
			physical = pq.Types.Int32
		} else if t.Precision <= 18 {
			physical = pq.Types.Int64
		}
		return physical, schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
	case catalog.String:
		return pq.Types.ByteArray, schema.StringLogicalType{}
	case catalog.Date:
		return pq.Types.Int32, schema.DateLogicalType{}
	case catalog.Time:
		return pq.Types.Int64, schema.NewTimeLogicalType(false, schema.TimeUnitNanos)
	case catalog.Timestamp, catalog.TimestampLTZ:
		unit := schema.TimeUnitMicros
		if t.Nanos() {
			unit = schema.TimeUnitNanos
		}
		// Forcing adds the older annotation too, for readers that know only that.
		return pq.Types.Int64, schema.NewTimestampLogicalTypeForce(t.Kind == catalog.TimestampLTZ, unit)
	}
	return pq.Types.ByteArray, nil
}
