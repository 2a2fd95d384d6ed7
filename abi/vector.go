package abi

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/millrace-project/millrace/catalog"
)

// Vector is a column of values in Arrow's buffer layout, which docs/abi.md
// gives for each type. It is also its own builder. Once shared it is not
// changed, so batches may share vectors.
//
// Accessors do not check the kind, and for a NULL return whatever lies under it.
type Vector struct {
	Type catalog.Type
	Len  int
	// Valid has a bit for each value, 0 for NULL. It may be short or nil: the
	// values beyond it are not NULL. Its bits from Len on are 1.
	Valid []byte
	// Offsets has Len+1 entries, the first 0, for STRING, BYTES, ARRAY and MAP.
	Offsets []int32
	// Data holds exactly Len values.
	Data []byte
	// Children has a vector for each of the type's fields.
	Children []*Vector
	// Opaque has the values that the type cannot hold, in order. It is no part of the ABI.
	Opaque []Opaque
}

// Width returns the bytes of one value of a fixed-width kind; otherwise, and
// for the bits of a BOOLEAN, it returns 0.
func Width(k catalog.Kind) int { return int(widths[k&31]) }

var widths = [32]uint8{
	catalog.TinyInt: 1, catalog.SmallInt: 2, catalog.Int: 4, catalog.BigInt: 8, catalog.Float: 4, catalog.Double: 8,
	catalog.Decimal: 16, catalog.Date: 4, catalog.Time: 8, catalog.Timestamp: 8, catalog.TimestampLTZ: 8,
}

// HasOffsets reports whether vectors of a kind have Offsets.
func HasOffsets(k catalog.Kind) bool {
	return k == catalog.String || k == catalog.Bytes || k == catalog.Array || k == catalog.Map
}

// NewVector returns an empty vector with room for about capacity values.
func NewVector(t catalog.Type, capacity int) *Vector {
	v := &Vector{Type: t, Data: make([]byte, 0, capacity*Width(t.Kind))}
	if HasOffsets(t.Kind) {
		v.Offsets = make([]int32, 1, capacity+1)
	}
	for _, f := range t.Fields {
		v.Children = append(v.Children, NewVector(f.Type, 0))
	}
	return v
}

// IsNull reports whether value i is NULL.
func (v *Vector) IsNull(i int) bool { return i>>3 < len(v.Valid) && v.Valid[i>>3]>>(i&7)&1 == 0 }

// Bool returns a BOOLEAN.
func (v *Vector) Bool(i int) bool { return v.Data[i>>3]>>(i&7)&1 != 0 }

// Int returns an integer of any size, or the days or ticks of a temporal value.
func (v *Vector) Int(i int) int64 {
	switch Width(v.Type.Kind) {
	case 8:
		return int64(binary.LittleEndian.Uint64(v.Data[i*8:]))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(v.Data[i*4:])))
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(v.Data[i*2:])))
	}
	return int64(int8(v.Data[i]))
}

// Float returns a FLOAT or a DOUBLE.
func (v *Vector) Float(i int) float64 {
	if v.Type.Kind == catalog.Float {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(v.Data[i*4:])))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(v.Data[i*8:]))
}

// Dec returns a DECIMAL.
func (v *Vector) Dec(i int) catalog.Dec {
	b := v.Data[i*16:]
	return catalog.Dec{Lo: binary.LittleEndian.Uint64(b), Hi: int64(binary.LittleEndian.Uint64(b[8:])), Scale: v.Type.Scale}
}

// Bytes returns a STRING or BYTES as a view of Data, which must not be changed.
func (v *Vector) Bytes(i int) []byte { return v.Data[v.Offsets[i]:v.Offsets[i+1]:v.Offsets[i+1]] }

// Str returns a STRING or BYTES as a view of Data. It keeps all of Data alive,
// and changes if the vector is truncated and refilled.
func (v *Vector) Str(i int) string {
	b := v.Data[v.Offsets[i]:v.Offsets[i+1]]
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// Range returns where the items of an ARRAY or a MAP lie in its children.
func (v *Vector) Range(i int) (start, end int) { return int(v.Offsets[i]), int(v.Offsets[i+1]) }

// Size returns about how many bytes the values from start to end take.
func (v *Vector) Size(start, end int) int {
	size := (end - start) * max(Width(v.Type.Kind), 1)
	if v.Offsets != nil {
		size *= 4
	}
	if len(v.Opaque) > 0 {
		for _, o := range v.Opaque[v.opaqueBefore(start):v.opaqueBefore(end)] {
			size += len(o.Text)
		}
	}
	if v.Offsets != nil {
		if start, end = int(v.Offsets[start]), int(v.Offsets[end]); v.Children == nil {
			size += end - start
		}
	}
	for _, c := range v.Children {
		size += c.Size(start, end)
	}
	return size
}

// AppendNull appends a NULL.
func (v *Vector) AppendNull() {
	v.appendZero()
	v.SetNull(v.Len - 1)
}

func (v *Vector) appendZero() {
	switch k := v.Type.Kind; {
	case k == catalog.Boolean:
		v.AppendBool(false)
	case k == catalog.Struct:
		for _, c := range v.Children {
			c.AppendNull()
		}
		v.Len++
	case v.Offsets != nil:
		v.Offsets = append(v.Offsets, v.Offsets[v.Len])
		v.Len++
	default:
		v.Data = append(v.Data, make([]byte, Width(k))...)
		v.Len++
	}
}

// SetNull makes value i, which has been appended, NULL.
func (v *Vector) SetNull(i int) {
	for len(v.Valid) <= i>>3 {
		v.Valid = append(v.Valid, 0xff)
	}
	v.Valid[i>>3] &^= 1 << (i & 7)
}

// AppendBool appends a BOOLEAN.
func (v *Vector) AppendBool(b bool) {
	if v.Len&7 == 0 {
		v.Data = append(v.Data, 0)
	}
	if b {
		v.Data[v.Len>>3] |= 1 << (v.Len & 7)
	} else {
		v.Data[v.Len>>3] &^= 1 << (v.Len & 7)
	}
	v.Len++
}

// AppendInt appends what Int returns. The caller checks its range; see IntRange.
func (v *Vector) AppendInt(n int64) {
	switch Width(v.Type.Kind) {
	case 8:
		v.Data = binary.LittleEndian.AppendUint64(v.Data, uint64(n))
	case 4:
		v.Data = binary.LittleEndian.AppendUint32(v.Data, uint32(n))
	case 2:
		v.Data = binary.LittleEndian.AppendUint16(v.Data, uint16(n))
	default:
		v.Data = append(v.Data, byte(n))
	}
	v.Len++
}

// AppendFloat appends a DOUBLE, or the nearest FLOAT, which may be an infinity.
func (v *Vector) AppendFloat(f float64) {
	if v.Type.Kind == catalog.Float {
		v.Data = binary.LittleEndian.AppendUint32(v.Data, math.Float32bits(float32(f)))
	} else {
		v.Data = binary.LittleEndian.AppendUint64(v.Data, math.Float64bits(f))
	}
	v.Len++
}

// AppendDec appends a DECIMAL that already has the vector's scale and fits it.
func (v *Vector) AppendDec(d catalog.Dec) {
	v.Data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(v.Data, d.Lo), uint64(d.Hi))
	v.Len++
}

// AppendString appends a STRING or BYTES.
func (v *Vector) AppendString(s string) {
	v.Data = append(v.Data, s...)
	v.Offsets = append(v.Offsets, int32(len(v.Data)))
	v.Len++
}

// AppendBytes appends a STRING or BYTES.
func (v *Vector) AppendBytes(b []byte) { v.AppendString(unsafe.String(unsafe.SliceData(b), len(b))) }

// End completes a value whose content the caller has appended: to Children for
// a nested type, or to Data for a STRING or BYTES.
func (v *Vector) End() {
	switch v.Type.Kind {
	case catalog.Array, catalog.Map:
		v.Offsets = append(v.Offsets, int32(v.Children[0].Len))
	case catalog.String, catalog.Bytes:
		v.Offsets = append(v.Offsets, int32(len(v.Data)))
	}
	v.Len++
}

// Truncate keeps the first n values, and discards any content appended for a
// value that was not completed.
func (v *Vector) Truncate(n int) {
	v.Len = n
	if len(v.Opaque) > 0 {
		v.Opaque = v.Opaque[:v.opaqueBefore(n)]
	}
	if len(v.Valid) > n>>3 {
		v.Valid = v.Valid[:(n+7)>>3]
		if n&7 != 0 {
			v.Valid[n>>3] |= 0xff << (n & 7)
		}
	}
	switch {
	case v.Type.Kind == catalog.Boolean:
		v.Data = v.Data[:(n+7)>>3]
	case v.Offsets == nil:
		v.Data = v.Data[:n*Width(v.Type.Kind)]
	default:
		v.Offsets = v.Offsets[:n+1]
		if n = int(v.Offsets[n]); v.Children == nil {
			v.Data = v.Data[:n]
		}
	}
	for _, c := range v.Children {
		c.Truncate(n)
	}
}
