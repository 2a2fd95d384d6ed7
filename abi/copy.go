package abi

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/millrace-project/millrace/catalog"
)

// AppendRange appends the values of src, which has the same type, from start to end.
func (v *Vector) AppendRange(src *Vector, start, end int) {
	first := v.Len
	if len(src.Opaque) > 0 {
		v.copyOpaque(src, start, end, first)
	}
	switch k := v.Type.Kind; {
	case k == catalog.Boolean:
		for i := start; i < end; i++ {
			v.AppendBool(src.Bool(i))
		}
	case v.Offsets != nil:
		from, to := src.Offsets[start], src.Offsets[end]
		shift := v.Offsets[first] - from
		v.Offsets = append(v.Offsets, src.Offsets[start+1:end+1]...)
		for i := first + 1; i < len(v.Offsets); i++ {
			v.Offsets[i] += shift
		}
		if v.Children == nil {
			v.Data = append(v.Data, src.Data[from:to]...)
		}
		for i, c := range v.Children {
			c.AppendRange(src.Children[i], int(from), int(to))
		}
	default:
		v.Data = append(v.Data, src.Data[start*Width(k):end*Width(k)]...)
		for i, c := range v.Children {
			c.AppendRange(src.Children[i], start, end)
		}
	}
	v.Len = first + end - start
	for i := start; i < end && i>>3 < len(src.Valid); i++ {
		if src.IsNull(i) {
			v.SetNull(first + i - start)
		}
	}
}

// Slice returns the values from start to end: v itself if that is all of them.
func (v *Vector) Slice(start, end int) *Vector {
	if start == 0 && end == v.Len {
		return v
	}
	out := NewVector(v.Type, end-start)
	out.AppendRange(v, start, end)
	return out
}

// Take returns a new vector of the values at rows, in that order.
func (v *Vector) Take(rows []int32) *Vector {
	out := NewVector(v.Type, len(rows))
	if v.Offsets != nil && v.Children == nil {
		size := 0
		for _, i := range rows {
			size += int(v.Offsets[i+1] - v.Offsets[i])
		}
		out.Data = slices.Grow(out.Data, size)
	}
	// A filter leaves long runs of neighbours, and each run is one copy.
	for i := 0; i < len(rows); {
		j := i + 1
		for j < len(rows) && rows[j] == rows[j-1]+1 {
			j++
		}
		out.AppendRange(v, int(rows[i]), int(rows[j-1])+1)
		i = j
	}
	return out
}

// Same reports whether value i is the same as value j of w, which has the same
// type. NULL is the same as NULL, and NaN as NaN; 0.0 and -0.0 differ.
func (v *Vector) Same(i int, w *Vector, j int) bool {
	if null := v.IsNull(i); null || w.IsNull(j) {
		return null == w.IsNull(j)
	}
	if len(v.Opaque)+len(w.Opaque) > 0 {
		a, aOpaque := v.findOpaque(i)
		b, bOpaque := w.findOpaque(j)
		if aOpaque != bOpaque || a != b {
			return false
		}
	}
	switch k := v.Type.Kind; k {
	case catalog.Boolean:
		return v.Bool(i) == w.Bool(j)
	case catalog.Float, catalog.Double:
		return floatBits(v.Float(i)) == floatBits(w.Float(j))
	case catalog.String, catalog.Bytes:
		return v.Str(i) == w.Str(j)
	case catalog.Array, catalog.Map, catalog.Struct:
		return v.sameChildren(i, w, j)
	default:
		n := Width(k)
		return bytes.Equal(v.Data[i*n:][:n], w.Data[j*n:][:n])
	}
}

// items returns where a nested value lies in its children.
func (v *Vector) items(i int) (start, end int) {
	if v.Offsets == nil {
		return i, i + 1
	}
	return v.Range(i)
}

func (v *Vector) sameChildren(i int, w *Vector, j int) bool {
	i, end := v.items(i)
	j, otherEnd := w.items(j)
	if end-i != otherEnd-j {
		return false
	}
	for n, c := range v.Children {
		for k := range end - i {
			if !c.Same(i+k, w.Children[n], j+k) {
				return false
			}
		}
	}
	return true
}

// floatBits gives every NaN the same bits, since engines do not agree on them.
func floatBits(f float64) uint64 {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return math.Float64bits(f)
}

// AppendKey appends bytes that stand for value i: two values of one type give
// the same bytes exactly if they are the Same, and neither is a prefix of the other.
func (v *Vector) AppendKey(b []byte, i int) []byte {
	if v.IsNull(i) {
		return append(b, 0)
	}
	if text, ok := v.OpaqueAt(i); ok {
		return appendOpaqueKey(b, text)
	}
	b = append(b, 1)
	switch k := v.Type.Kind; k {
	case catalog.Boolean:
		return append(b, v.Data[i>>3]>>(i&7)&1)
	case catalog.Float, catalog.Double:
		return binary.LittleEndian.AppendUint64(b, floatBits(v.Float(i)))
	case catalog.String, catalog.Bytes:
		return append(binary.AppendUvarint(b, uint64(len(v.Bytes(i)))), v.Bytes(i)...)
	case catalog.Array, catalog.Map, catalog.Struct:
		start, end := v.items(i)
		b = binary.AppendUvarint(b, uint64(end-start))
		for _, c := range v.Children {
			for item := start; item < end; item++ {
				b = c.AppendKey(b, item)
			}
		}
		return b
	default:
		return append(b, v.Data[i*Width(k):][:Width(k)]...)
	}
}
