package json

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/text"
)

var (
	errNotObject = errors.New("the record is not a JSON object")
	errTwice     = errors.New("the key appears twice")
	errSparse    = errors.New("the objects leave out so many of their type's fields that the record would fill the memory; declare a MAP or a STRING")
	errUnseen    = format.Unfit(errors.New("the key is new"))
)

// Options are what a Plan needs besides its types.
type Options struct {
	Patterns format.Patterns
	// Inferred is the shape that the types came from, or nil if they were
	// declared. Declared types convert: "5" reads as a number, and anything as a STRING.
	Inferred *format.Shape
	// Unknown is told of each key that declared types lack, from any goroutine,
	// and must not keep it. An error from it rejects the record. It may be nil.
	Unknown func(key string, nested bool) error
}

// Plan is how to decode JSON into vectors of given types. It is safe for concurrent use.
type Plan struct {
	root    node
	values  format.Values
	unknown func(string, bool) error
}

// node is the plan for one value.
type node struct {
	inferred bool
	// anyText lets a STRING hold other values as their JSON text.
	anyText bool
	parts   []node
	// cells is how many values a NULL here stands for.
	cells int
	// For a field of a struct: its name, and that as it is usually written, with the colon.
	name, key string
	start     keyStart
	index     map[string]int
}

// NewPlan returns the plan for values of type t.
func NewPlan(t catalog.Type, o Options) *Plan {
	return &Plan{newNode(t, o.Inferred), format.Values{Patterns: o.Patterns}, o.Unknown}
}

// NewRowPlan returns the plan for objects that are rows of t.
func NewRowPlan(t *catalog.Table, o Options) *Plan {
	fields := make([]catalog.Field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = catalog.Field{Name: c.Name, Type: c.Type}
	}
	return NewPlan(catalog.StructOf(fields...), o)
}

func newNode(t catalog.Type, shape *format.Shape) node {
	n := node{inferred: shape != nil, anyText: shape == nil || shape.Mixed(), parts: make([]node, len(t.Fields)), cells: format.Cells(t)}
	if t.Kind == catalog.Struct {
		n.index = make(map[string]int, len(t.Fields))
	}
	for i, f := range t.Fields {
		var part *format.Shape
		if shape != nil {
			part = shape.Part(t, i)
		}
		if n.parts[i] = newNode(f.Type, part); n.index != nil {
			n.index[f.Name], n.parts[i].name, n.parts[i].key = i, f.Name, string(text.AppendQuoted(nil, f.Name))+":"
			n.parts[i].start = newKeyStart(n.parts[i].key)
		}
	}
	return n
}

// Decoder decodes by a plan, on one goroutine. Its input is UTF-8. After an
// error, the caller truncates the vectors to the length that they had.
type Decoder struct {
	scanner
	plan *Plan
	// nulls counts the values that the record did not have to spell out.
	nulls int
}

// pad appends a NULL. One for a struct costs a value for each field, so a short
// list of {} could otherwise stand for gigabytes.
func (d *Decoder) pad(n *node, v *abi.Vector) error {
	if d.nulls += n.cells; d.nulls > 4096 && d.nulls > d.plan.root.cells+min(4096+32*len(d.s), 16<<20) {
		return errSparse
	}
	v.AppendNull()
	return nil
}

// NewDecoder returns a decoder.
func (p *Plan) NewDecoder() *Decoder { return &Decoder{plan: p} }

// Row appends one value to each of the columns, which have row values, from an
// object. A missing key is NULL.
func (d *Decoder) Row(columns []*abi.Vector, row int, object []byte) error {
	d.nulls = 0
	if d.reset(object); d.peek() != '{' {
		return errNotObject
	}
	return d.settle(d.object(&d.plan.root, columns, row))
}

// Value appends a value to v.
func (d *Decoder) Value(v *abi.Vector, value []byte) error {
	d.reset(value)
	d.nulls = 0
	return d.settle(d.value(&d.plan.root, v))
}

// settle puts bad syntax before other faults, since it may be their cause.
func (d *Decoder) settle(err error) error {
	if err == nil {
		return d.finish()
	}
	d.i = 0
	if syntax := d.skip(0); syntax != nil {
		return syntax
	}
	return cmp.Or(d.finish(), err)
}

func (d *Decoder) object(n *node, columns []*abi.Vector, row int) (err error) {
	filled, next := 0, 0
	for more := d.open('}'); more; {
		// Keys nearly always come in the same order.
		from := next
		next = d.plainMembers(n, columns, row, next)
		filled += next - from
		if next >= len(n.parts) || !d.accept(n.parts[next].key) {
			if next, err = d.find(n); err != nil {
				return err
			}
		}
		if next < len(n.parts) {
			if err = errTwice; columns[next].Len == row {
				err = d.value(&n.parts[next], columns[next])
			}
			if err != nil {
				return d.within(n, n.parts[next].name, err)
			}
			filled, next = filled+1, next+1
		}
		if d.accept(",") {
			d.peek()
		} else if more, err = d.more('}'); err != nil {
			return err
		}
	}
	for i := 0; filled < len(columns); i++ {
		if columns[i].Len == row {
			if err := d.pad(&n.parts[i], columns[i]); err != nil {
				return err
			}
			filled++
		}
	}
	return nil
}

// find reads a key and returns its field. For a key that has none, it passes
// over the value too, and returns the number of fields.
func (d *Decoder) find(n *node) (int, error) {
	key, err := d.key()
	if err != nil {
		return 0, err
	}
	if i, ok := n.index[key]; ok {
		return i, nil
	}
	if n.inferred {
		// A missing key is NULL too, so nothing is lost, and a later value may yet show the key's type.
		if d.peek() == 'n' && d.accept("null") {
			return len(n.parts), nil
		}
		return 0, d.within(n, key, errUnseen)
	}
	if d.plan.unknown != nil {
		if err := d.plan.unknown(key, n != &d.plan.root); err != nil {
			return 0, err
		}
	}
	return len(n.parts), d.skip(1)
}

func (d *Decoder) within(n *node, name string, err error) error {
	if n == &d.plan.root {
		return fmt.Errorf("column %.200q: %w", name, err)
	}
	return fmt.Errorf("field %.200q: %w", name, err)
}

func (d *Decoder) value(n *node, v *abi.Vector) (err error) {
	kind := v.Type.Kind
	switch c := d.peek(); {
	case c == '"':
		s, err := d.str()
		if err != nil {
			return err
		}
		if kind == catalog.String {
			v.AppendString(s)
			return nil
		}
		return d.fromString(n, v, s)
	case c == 'n' && d.accept("null"):
		return d.pad(n, v)
	case kind == catalog.String && n.anyText:
		start := d.i
		if err = d.skip(1); err == nil {
			v.Data = compact(v.Data, d.s[start:d.i])
		}
	case c != '{' && c != '[':
		return d.fromLiteral(n, v)
	case c == '{' && kind == catalog.Struct:
		err = d.object(n, v.Children, v.Len)
	case c == '{' && kind == catalog.Map:
		err = d.entries(n, v)
	case c == '[' && kind == catalog.Array:
		err = d.items(n, v)
	case c == '[':
		return n.mismatch(v, "an array")
	default:
		return n.mismatch(v, "an object")
	}
	if err == nil {
		v.End()
	}
	return err
}

func (n *node) mismatch(v *abi.Vector, what string) error {
	if n.inferred {
		return format.Unfit(fmt.Errorf("the value is %s that %s would not keep as it is", what, v.Type))
	}
	return fmt.Errorf("the value is %s, which %s does not hold", what, v.Type)
}

func (n *node) explain(err error) error {
	if err != nil && n.inferred {
		return format.Unfit(err)
	}
	return err
}

func (d *Decoder) fromString(n *node, v *abi.Vector, s string) error {
	kind := v.Type.Kind
	switch {
	case kind == catalog.Timestamp && len(s) > 10 && s[10] == 'T' && d.plan.values.ParsePlain(v, s):
		return nil
	case kind.IsNested(), n.inferred && !d.plan.values.StringFits(kind, s):
		return n.mismatch(v, "a string")
	}
	return n.explain(d.plan.values.Parse(v, s))
}

func (d *Decoder) fromLiteral(n *node, v *abi.Vector) error {
	kind := v.Type.Kind
	if kind == catalog.Boolean {
		if yes := d.accept("true"); yes || d.accept("false") {
			v.AppendBool(yes)
			return nil
		}
	} else if size := format.AppendNumber(v, d.s[d.i:], false); size > 0 {
		d.i += size
		return nil
	}
	s, err := d.literal()
	switch {
	case err != nil:
		return err
	case s == "true" || s == "false":
		return n.mismatch(v, "a boolean")
	case kind.IsTemporal() && !n.inferred:
		return fmt.Errorf("the value is a number, whose unit is not known; declare BIGINT, or write the %s as text", v.Type)
	case !kind.IsNumeric() && kind != catalog.Boolean, n.inferred && !format.LiteralFits(kind, s):
		return n.mismatch(v, "a number")
	}
	return n.explain(format.ParseNumber(v, s))
}

func (d *Decoder) items(n *node, v *abi.Vector) (err error) {
	for i, more := 1, d.open(']'); more; i++ {
		if err := d.value(&n.parts[0], v.Children[0]); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
		more, err = d.more(']')
	}
	return err
}

func (d *Decoder) entries(n *node, v *abi.Vector) error {
	keys, seen := v.Children[0], map[string]bool{}
	for more := d.open('}'); more; {
		key, err := d.key()
		if err != nil {
			return err
		}
		if err = d.plan.values.Parse(keys, key); err == nil {
			d.scratch = keys.AppendKey(d.scratch[:0], keys.Len-1)
			if err = errTwice; !seen[string(d.scratch)] {
				seen[string(d.scratch)] = true
				if err = d.value(&n.parts[1], v.Children[1]); err != nil {
					return fmt.Errorf("entry %d: %w", len(seen), err)
				}
			}
		}
		if err != nil {
			return fmt.Errorf("the key of entry %d: %w", len(seen)+1, err)
		}
		if more, err = d.more('}'); err != nil {
			return err
		}
	}
	return nil
}
