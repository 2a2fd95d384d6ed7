package guest

import (
	"fmt"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// Out is a handle on a computed column. Each Add method appends such a column,
// or replaces the input column of that name where it stands.
type Out struct {
	vec  abi.Vector
	name string
}

func (t *Table) add(c *Out, column catalog.Column) {
	if t.put(catalog.DraftColumn{Column: column, From: catalog.Computed}) {
		t.fail(fmt.Errorf("duplicate column name %q", column.Name))
	}
	c.name, c.vec = column.Name, *abi.NewVector(column.Type, 0)
	t.outs, t.handles[c.name] = append(t.outs, c), c
}

func (t *Table) addKind(c *Out, name string, k catalog.Kind) {
	t.add(c, catalog.Column{Name: name, Type: catalog.TypeOf(k)})
}

// align makes the column n values long: rows that were not set become NULL,
// and what was set for a row that came to nothing is forgotten.
func (c *Out) align(n int) {
	if c.vec.Len > n {
		c.vec.Truncate(n)
	}
	for c.vec.Len < n {
		c.vec.AppendNull()
	}
}

func (c *Out) setValue(r *Row, value any) {
	c.align(r.out)
	if err := c.vec.AppendValue(value); err != nil && r.err == nil {
		r.err = fmt.Errorf("column %q: %w", c.name, err)
	}
}

// SetNull takes back a value that was set for the row.
func (c *Out) SetNull(r *Row) { c.align(r.out) }

// Vector returns the column being built, for a function given to EachBatch to
// append to or to overwrite.
func (c *Out) Vector() *abi.Vector { return &c.vec }

// StringOut writes a STRING.
type StringOut struct{ Out }

// AddString adds a STRING column.
func (t *Table) AddString(name string) *StringOut {
	c := &StringOut{}
	t.addKind(&c.Out, name, catalog.String)
	return c
}

// IntOut writes a BIGINT.
type IntOut struct{ Out }

// AddInt adds a BIGINT column.
func (t *Table) AddInt(name string) *IntOut {
	c := &IntOut{}
	t.addKind(&c.Out, name, catalog.BigInt)
	return c
}

// FloatOut writes a DOUBLE.
type FloatOut struct{ Out }

// AddFloat adds a DOUBLE column.
func (t *Table) AddFloat(name string) *FloatOut {
	c := &FloatOut{}
	t.addKind(&c.Out, name, catalog.Double)
	return c
}

// Set sets the row's value.
func (c *FloatOut) Set(r *Row, f float64) {
	c.align(r.out)
	c.vec.AppendFloat(f)
}

// BoolOut writes a BOOLEAN.
type BoolOut struct{ Out }

// AddBool adds a BOOLEAN column.
func (t *Table) AddBool(name string) *BoolOut {
	c := &BoolOut{}
	t.addKind(&c.Out, name, catalog.Boolean)
	return c
}

// Set sets the row's value.
func (c *BoolOut) Set(r *Row, b bool) {
	c.align(r.out)
	c.vec.AppendBool(b)
}

// BytesOut writes BYTES.
type BytesOut struct{ Out }

// AddBytes adds a BYTES column.
func (t *Table) AddBytes(name string) *BytesOut {
	c := &BytesOut{}
	t.addKind(&c.Out, name, catalog.Bytes)
	return c
}

// Set sets the row's value to a copy of b.
func (c *BytesOut) Set(r *Row, b []byte) {
	c.align(r.out)
	c.vec.AppendBytes(b)
}

// DecimalOut writes a DECIMAL.
type DecimalOut struct{ Out }

// AddDecimal adds a DECIMAL column.
func (t *Table) AddDecimal(name string, precision, scale int) *DecimalOut {
	c := &DecimalOut{}
	t.add(&c.Out, catalog.Column{Name: name, Type: catalog.DecimalOf(precision, scale)})
	return c
}

// Set sets the row's value, rounded half away from zero to the column's scale.
// One that is too large fails the row.
func (c *DecimalOut) Set(r *Row, d catalog.Dec) { c.setValue(r, d) }

// TimeOut writes a date, a time or a timestamp.
type TimeOut struct{ Out }

// AddTime adds a column of kind catalog.Date, Time, Timestamp or TimestampLTZ.
func (t *Table) AddTime(name string, k catalog.Kind) *TimeOut {
	if !k.IsTemporal() {
		t.fail(fmt.Errorf("column %q: %s is not a date or a time", name, k))
		k = catalog.Timestamp
	}
	c := &TimeOut{}
	t.addKind(&c.Out, name, k)
	return c
}

// Set sets the row's value, as abi.Vector.AppendTime does.
func (c *TimeOut) Set(r *Row, t time.Time) { c.setValue(r, t) }

// ValueOut writes a value of any type.
type ValueOut struct{ Out }

// Add adds a column of any type, such as "ARRAY<INT>" or an alias.
func (t *Table) Add(name, typeName string) *ValueOut {
	columnType, err := t.Types().ParseType(typeName)
	if err != nil {
		t.fail(fmt.Errorf("column %q: %w", name, err))
		columnType = catalog.TypeOf(catalog.String)
	}
	return t.AddColumn(catalog.Column{Name: name, Type: columnType})
}

// AddColumn adds a column of any type, with its attributes.
func (t *Table) AddColumn(column catalog.Column) *ValueOut {
	c := &ValueOut{}
	t.add(&c.Out, column)
	return c
}

// Set sets the row's value, as abi.Vector.AppendValue does. One that the column
// cannot hold fails the row.
func (c *ValueOut) Set(r *Row, value any) { c.setValue(r, value) }
