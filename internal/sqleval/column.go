package sqleval

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// column holds the values of one chunk, each at its row's position, in the one
// slice that suits its type. Only the rows last evaluated mean anything.
type column struct {
	typ     catalog.Type // of Kind 0 for a NULL that has no type yet
	null    []bool
	anyNull bool    // if false, all of null is
	ints    []int64 // also BOOLEAN, and days or ticks
	floats  []float64
	decs    []catalog.Dec
	strs    []string // also BYTES; views of the input or of some column's buf
	refs    []ref
	// buf and nested hold the strings and the nested values made for this chunk.
	buf    []byte
	nested *abi.Vector
}

// ref is a nested value.
type ref struct {
	vec *abi.Vector
	at  int
}

func newColumn(t catalog.Type) *column {
	c := &column{typ: t}
	if c.grow(1); t.Kind.IsNested() {
		c.nested = abi.NewVector(t, 0)
	}
	return c
}

// grow makes room for size rows, each a copy of the first, as a constant needs.
func (c *column) grow(size int) {
	switch c.null = repeatFirst(c.null, size); {
	case isFloat(c.typ):
		c.floats = repeatFirst(c.floats, size)
	case c.typ.Kind == catalog.Decimal:
		c.decs = repeatFirst(c.decs, size)
	case isText(c.typ):
		c.strs = repeatFirst(c.strs, size)
	case c.typ.Kind.IsNested():
		c.refs = repeatFirst(c.refs, size)
	default:
		c.ints = repeatFirst(c.ints, size)
	}
}

func repeatFirst[T any](values []T, size int) []T {
	if len(values) == 0 {
		return make([]T, size)
	}
	return slices.Repeat(values[:1], size)
}

func isFloat(t catalog.Type) bool { return t.Kind == catalog.Float || t.Kind == catalog.Double }

func isText(t catalog.Type) bool { return t.Kind == catalog.String || t.Kind == catalog.Bytes }

// reset forgets the last chunk.
func (c *column) reset() {
	if c.buf = c.buf[:0]; c.anyNull {
		clear(c.null)
		c.anyNull = false
	}
	if c.nested != nil {
		c.nested.Truncate(0)
	}
}

func (c *column) setNull(i int32) { c.null[i], c.anyNull = true, true }

func (c *column) setBool(i int32, b bool) { c.ints[i] = bit(b) }

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// setAppended makes row i's value whatever was appended to c.buf to give buf.
func (c *column) setAppended(i int32, buf []byte) {
	c.strs[i], c.buf = view(buf[len(c.buf):]), buf
}

// setNested makes row i's value the one whose parts were appended to c.nested.
func (c *column) setNested(i int32) {
	c.refs[i] = ref{c.nested, c.nested.Len}
	c.nested.End()
}

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf is the reverse of view. The bytes must not be changed.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// load sets row i to a value of a vector.
func (c *column) load(i int32, v *abi.Vector, at int) {
	switch c.null[i] = false; {
	case v.IsNull(at):
		c.setNull(i)
	case c.strs != nil:
		c.strs[i] = v.Str(at)
	case c.floats != nil:
		c.floats[i] = v.Float(at)
	case c.decs != nil:
		c.decs[i] = v.Dec(at)
	case c.refs != nil:
		c.refs[i] = ref{v, at}
	case c.typ.Kind == catalog.Boolean:
		c.setBool(i, v.Bool(at))
	default:
		c.ints[i] = v.Int(at)
	}
}

// loadAll is load for the selected rows of the chunk that starts at base.
func (c *column) loadAll(v *abi.Vector, base int, sel []int32) {
	switch {
	case c.strs != nil:
		out, data, offsets := c.strs, view(v.Data), v.Offsets[base:]
		for _, i := range sel {
			out[i] = data[offsets[i]:offsets[i+1]]
		}
	case c.ints != nil && abi.Width(c.typ.Kind) == 8:
		out, data := c.ints, v.Data[base*8:]
		for _, i := range sel {
			out[i] = int64(binary.LittleEndian.Uint64(data[i*8:]))
		}
	case c.ints != nil && abi.Width(c.typ.Kind) == 4:
		out, data := c.ints, v.Data[base*4:]
		for _, i := range sel {
			out[i] = int64(int32(binary.LittleEndian.Uint32(data[i*4:])))
		}
	default:
		for _, i := range sel {
			c.load(i, v, base+int(i))
		}
		return
	}
	if len(v.Valid) > 0 {
		for _, i := range sel {
			if v.IsNull(base + int(i)) {
				c.setNull(i)
			}
		}
	}
}

// copyFrom copies the selected rows of a column of the same type.
func (c *column) copyFrom(src *column, sel []int32) {
	copyRows(c.ints, src.ints, sel)
	copyRows(c.floats, src.floats, sel)
	copyRows(c.decs, src.decs, sel)
	copyRows(c.strs, src.strs, sel)
	copyRows(c.refs, src.refs, sel)
	if src.anyNull {
		copyRows(c.null, src.null, sel)
		c.anyNull = true
	}
}

func copyRows[T any](dst, src []T, sel []int32) {
	if dst != nil {
		for _, i := range sel {
			dst[i] = src[i]
		}
	}
}

// appendTo appends row i to a vector of the same type.
func (c *column) appendTo(v *abi.Vector, i int32) {
	switch {
	case c.null[i]:
		v.AppendNull()
	case c.strs != nil:
		v.AppendString(c.strs[i])
	case c.floats != nil:
		v.AppendFloat(c.floats[i])
	case c.decs != nil:
		v.AppendDec(c.decs[i])
	case c.refs != nil:
		v.AppendRange(c.refs[i].vec, c.refs[i].at, c.refs[i].at+1)
	case c.typ.Kind == catalog.Boolean:
		v.AppendBool(c.ints[i] != 0)
	default:
		v.AppendInt(c.ints[i])
	}
}

// appendAll is appendTo for the selected rows.
func (c *column) appendAll(v *abi.Vector, sel []int32) {
	first, used := v.Len, len(v.Data)
	switch {
	case c.strs != nil:
		c.blankNulls(sel)
		v.Offsets = extend(v.Offsets, len(sel))
		// Each end starts as its value's start, and scatter moves it on.
		ends, strs := v.Offsets[first+1:], c.strs
		for k, i := range sel {
			ends[k] = int32(used)
			used += len(strs[i])
		}
		v.Data = extend(v.Data, used-len(v.Data))
		scatter(v.Data, ends, strs, sel)
	case c.ints != nil && abi.Width(c.typ.Kind) == 8:
		c.blankNulls(sel)
		v.Data = extend(v.Data, 8*len(sel))
		data, ints := v.Data[used:], c.ints
		for k, i := range sel {
			binary.LittleEndian.PutUint64(data[k*8:], uint64(ints[i]))
		}
	default:
		for _, i := range sel {
			c.appendTo(v, i)
		}
		return
	}
	if v.Len += len(sel); c.anyNull {
		for k, i := range sel {
			if c.null[i] {
				v.SetNull(first + k)
			}
		}
	}
}

// blankNulls clears what lies under the NULLs of a column of strs or ints.
func (c *column) blankNulls(sel []int32) {
	if !c.anyNull {
		return
	}
	for _, i := range sel {
		switch {
		case !c.null[i]:
		case c.strs != nil:
			c.strs[i] = ""
		default:
			c.ints[i] = 0
		}
	}
}

func extend[T any](s []T, n int) []T { return slices.Grow(s, n)[:len(s)+n] }

// scatter copies the string of row sel[k] to dst[at[k]:], and moves at[k] past
// it. Short strings go as two overlapping words, since in Wasm a call to copy
// costs more than the rest of the row.
func scatter(dst []byte, at []int32, strs []string, sel []int32) {
	for k, i := range sel {
		s := strs[i]
		size := len(s)
		to := dst[at[k]:][:size]
		at[k] += int32(size)
		d, p := unsafe.Pointer(unsafe.SliceData(to)), unsafe.Pointer(unsafe.StringData(s))
		switch {
		case size > 32:
			copy(to, s)
		case size > 16:
			copyEnds[[16]byte](d, p, size-16)
		case size >= 8:
			copyEnds[[8]byte](d, p, size-8)
		case size >= 4:
			copyEnds[[4]byte](d, p, size-4)
		case size >= 2:
			copyEnds[[2]byte](d, p, size-2)
		case size == 1:
			to[0] = s[0]
		}
	}
}

func copyEnds[T any](dst, src unsafe.Pointer, last int) {
	head, tail := *(*T)(src), *(*T)(unsafe.Add(src, last))
	*(*T)(dst), *(*T)(unsafe.Add(dst, last)) = head, tail
}

// whereTrue returns the selected rows that are true, in dst, which may be sel.
func (c *column) whereTrue(dst, sel []int32) []int32 {
	c.blankNulls(sel)
	dst, kept := dst[:len(sel)], int64(0)
	for _, i := range sel {
		dst[kept] = i
		kept += c.ints[i]
	}
	return dst[:kept]
}
