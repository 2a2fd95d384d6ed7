package guest

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// In is a handle on an input column. A guest is sent only the columns that it
// has handles on. Get returns the zero value for NULL.
type In struct {
	vec *abi.Vector
	// valid is vec.Valid, one load nearer.
	valid []byte
	// slot is the column's place among those read, or among the metadata.
	slot     int
	metadata bool
	// load readies a typed handle for a new batch, so that its Get is small
	// enough to inline: a call is dear in Wasm.
	load func()
}

// read makes c a handle on the named column, whose kind must be accepted.
func (t *Table) read(c *In, name, want string, accept func(catalog.Kind) bool) {
	i := t.find(name)
	if i < 0 {
		return
	}
	if have := t.Input().Columns[i].Type; !accept(have.Kind) {
		t.fail(fmt.Errorf("column %q is %s, but the transform needs %s; declare its type in the schema", name, have, want))
	}
	if _, ok := t.slots[i]; !ok {
		t.slots[i] = len(t.reply.Reads)
		t.reply.Reads = append(t.reply.Reads, i)
	}
	c.slot, t.ins = t.slots[i], append(t.ins, c)
}

func is(want catalog.Kind) func(catalog.Kind) bool {
	return func(k catalog.Kind) bool { return k == want }
}

// IsNull reports whether the row's value is NULL.
func (c *In) IsNull(r *Row) bool {
	i := uint(r.in)
	return i>>3 < uint(len(c.valid)) && c.valid[i>>3]>>(i&7)&1 == 0
}

// Vector returns the whole column of the current batch, which must not be changed.
func (c *In) Vector() *abi.Vector { return c.vec }

// StringIn reads a STRING.
type StringIn struct {
	In
	data, offsets unsafe.Pointer
}

// String returns a handle on a STRING column.
func (t *Table) String(name string) *StringIn {
	c := &StringIn{}
	t.read(&c.In, name, "STRING", is(catalog.String))
	c.load = func() {
		v := withEmptyNulls(c.vec)
		// With a byte to spare, even an empty last string points into the buffer.
		c.data, c.offsets = unsafe.Pointer(&slices.Grow(v.Data, 1)[:1][0]), unsafe.Pointer(&v.Offsets[0])
	}
	return c
}

// Get returns the row's value.
func (c *StringIn) Get(r *Row) string {
	span := (*[2]uint32)(unsafe.Add(c.offsets, r.in*4))
	return unsafe.String((*byte)(unsafe.Add(c.data, span[0])), span[1]-span[0])
}

// withEmptyNulls returns v, or a copy of it if bytes lie under a NULL.
func withEmptyNulls(v *abi.Vector) *abi.Vector {
	clean := true
	eachNull(v, func(i int) { clean = clean && v.Offsets[i] == v.Offsets[i+1] })
	if clean {
		return v
	}
	out := abi.NewVector(v.Type, v.Len)
	for i := range v.Len {
		if v.IsNull(i) {
			out.AppendNull()
		} else {
			out.AppendString(v.Str(i))
		}
	}
	return out
}

func eachNull(v *abi.Vector, visit func(i int)) {
	for at, bits := range v.Valid {
		for i := at * 8; bits != 0xff && i < min(at*8+8, v.Len); i++ {
			if bits>>(i&7)&1 == 0 {
				visit(i)
			}
		}
	}
}

// numbers returns v's values, widened if need be, with 0 for NULL.
func numbers[T int64 | float64](v *abi.Vector, exact catalog.Kind, get func(int) T) []T {
	var values []T
	if v.Type.Kind == exact {
		values = unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.Data))), v.Len)
	} else {
		values = make([]T, v.Len)
		for i := range values {
			values[i] = get(i)
		}
	}
	eachNull(v, func(i int) { values[i] = 0 })
	return values
}

// IntIn reads an integer of any size.
type IntIn struct {
	In
	values []int64
}

// Int returns a handle on a TINYINT, SMALLINT, INT or BIGINT column.
func (t *Table) Int(name string) *IntIn {
	c := newIntIn()
	t.read(&c.In, name, "an integer", catalog.Kind.IsInteger)
	return c
}

// EventTime returns a handle on when each change happened at its source, in
// milliseconds since 1970. It is NULL where the source does not say.
func (t *Table) EventTime() *IntIn {
	c := newIntIn()
	c.metadata, t.reply.Metadata, t.ins = true, []string{abi.EventTime}, append(t.ins, &c.In)
	return c
}

func newIntIn() *IntIn {
	c := &IntIn{}
	c.load = func() { c.values = numbers(c.vec, catalog.BigInt, c.vec.Int) }
	return c
}

// Get returns the row's value.
func (c *IntIn) Get(r *Row) int64 {
	return *(*int64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(c.values)), r.in*8))
}

// FloatIn reads a number as a float.
type FloatIn struct {
	In
	values []float64
}

// Float returns a handle on a numeric column, whose values are read as the nearest float.
func (t *Table) Float(name string) *FloatIn {
	c := &FloatIn{}
	t.read(&c.In, name, "a number", catalog.Kind.IsNumeric)
	c.load = func() {
		c.values = numbers(c.vec, catalog.Double, func(i int) float64 {
			switch k := c.vec.Type.Kind; {
			case k.IsInteger():
				return float64(c.vec.Int(i))
			case k == catalog.Decimal:
				return c.vec.Dec(i).Float64()
			}
			return c.vec.Float(i)
		})
	}
	return c
}

// Get returns the row's value.
func (c *FloatIn) Get(r *Row) float64 { return c.values[r.in] }

// BoolIn reads a BOOLEAN.
type BoolIn struct{ In }

// Bool returns a handle on a BOOLEAN column.
func (t *Table) Bool(name string) *BoolIn {
	c := &BoolIn{}
	t.read(&c.In, name, "BOOLEAN", is(catalog.Boolean))
	return c
}

// Get returns the row's value.
func (c *BoolIn) Get(r *Row) bool { return !c.IsNull(r) && c.vec.Bool(r.in) }

// DecimalIn reads an exact number.
type DecimalIn struct{ In }

// Decimal returns a handle on a DECIMAL or an integer column.
func (t *Table) Decimal(name string) *DecimalIn {
	c := &DecimalIn{}
	t.read(&c.In, name, "DECIMAL or an integer", func(k catalog.Kind) bool { return k == catalog.Decimal || k.IsInteger() })
	return c
}

// Get returns the row's value.
func (c *DecimalIn) Get(r *Row) catalog.Dec {
	switch {
	case c.IsNull(r):
		return catalog.Dec{}
	case c.vec.Type.Kind == catalog.Decimal:
		return c.vec.Dec(r.in)
	}
	return catalog.NewDec(c.vec.Int(r.in), 0)
}

// BytesIn reads BYTES.
type BytesIn struct{ In }

// Bytes returns a handle on a BYTES or a STRING column.
func (t *Table) Bytes(name string) *BytesIn {
	c := &BytesIn{}
	t.read(&c.In, name, "BYTES", func(k catalog.Kind) bool { return k == catalog.Bytes || k == catalog.String })
	return c
}

// Get returns the row's value, which must not be changed.
func (c *BytesIn) Get(r *Row) []byte {
	if c.IsNull(r) {
		return nil
	}
	return c.vec.Bytes(r.in)
}

// TimeIn reads a date, a time or a timestamp.
type TimeIn struct{ In }

// Time returns a handle on a DATE, TIME, TIMESTAMP or TIMESTAMP_LTZ column.
func (t *Table) Time(name string) *TimeIn {
	c := &TimeIn{}
	t.read(&c.In, name, "a date or a time", catalog.Kind.IsTemporal)
	return c
}

// Get returns the row's value in UTC. A TIME falls on 1970-01-01.
func (c *TimeIn) Get(r *Row) time.Time {
	if c.IsNull(r) {
		return time.Time{}
	}
	return c.vec.Time(r.in)
}

// ValueIn reads a value of any type.
type ValueIn struct{ In }

// Value returns a handle on a column of any type, nested ones included.
func (t *Table) Value(name string) *ValueIn {
	c := &ValueIn{}
	t.read(&c.In, name, "", func(catalog.Kind) bool { return true })
	return c
}

// Get returns the row's value as abi.Vector.Value does.
func (c *ValueIn) Get(r *Row) any { return c.vec.Value(r.in) }
