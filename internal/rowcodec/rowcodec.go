// Package rowcodec turns rows and keys into bytes. These are stored, so they never change.
package rowcodec

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/text"
)

var errDamagedRow = errors.New("a stored row is damaged")

// Encode appends row i in a form that Decode reads, given the same table.
// Two rows give the same bytes exactly if their values are the same.
func Encode(to []byte, b *changelog.Batch, i int) []byte {
	for _, c := range b.Columns {
		to = c.AppendKey(to, i)
	}
	return to
}

// EncodeWithout is Encode with NULL in place of the values of some columns, which are in order.
func EncodeWithout(to []byte, b *changelog.Batch, i int, omitted []int) []byte {
	for c, v := range b.Columns {
		if len(omitted) > 0 && omitted[0] == c {
			to, omitted = append(to, 0), omitted[1:]
		} else {
			to = v.AppendKey(to, i)
		}
	}
	return to
}

// Decode appends the row at the start of data, and returns what follows it.
func Decode(b *changelog.Batch, kind abi.RowKind, data []byte) (rest []byte, err error) {
	for _, c := range b.Columns {
		var ok bool
		if len(data) > 0 && data[0] == abi.OpaqueTag {
			data, ok = decodeOpaque(c, data[1:])
		} else {
			data, ok = decodeValue(c, data)
		}
		if !ok {
			b.DiscardRow()
			return nil, errDamagedRow
		}
	}
	b.EndRow(kind)
	return data, nil
}

func decodeOpaque(v *abi.Vector, data []byte) (rest []byte, ok bool) {
	n, size := binary.Uvarint(data)
	if size <= 0 || n > uint64(len(data)-size) {
		return nil, false
	}
	v.AppendOpaque(string(data[size:][:n]))
	return data[size:][n:], true
}

// decodeValue undoes abi.Vector.AppendKey.
func decodeValue(v *abi.Vector, data []byte) (rest []byte, ok bool) {
	if len(data) == 0 {
		return nil, false
	}
	if data[0] == 0 {
		v.AppendNull()
		return data[1:], true
	}
	data = data[1:]
	switch k := v.Type.Kind; {
	case k == catalog.Boolean && len(data) >= 1:
		v.AppendBool(data[0] != 0)
		return data[1:], true
	case k == catalog.Float && len(data) >= 8:
		wide := abi.Vector{Type: catalog.TypeOf(catalog.Double), Data: data}
		v.AppendFloat(wide.Float(0))
		return data[8:], true
	case k != catalog.Float && abi.Width(k) > 0 && len(data) >= abi.Width(k):
		v.Data = append(v.Data, data[:abi.Width(k)]...)
		v.Len++
		return data[abi.Width(k):], true
	case abi.HasOffsets(k) || k == catalog.Struct:
		return decodeCounted(v, data)
	}
	return nil, false
}

func decodeCounted(v *abi.Vector, data []byte) (rest []byte, ok bool) {
	n, size := binary.Uvarint(data)
	if size <= 0 || v.Type.Kind == catalog.Struct && n != 1 || v.Type.Kind != catalog.Struct && n > uint64(len(data)-size) {
		return nil, false
	}
	if data = data[size:]; !v.Type.Kind.IsNested() {
		v.AppendBytes(data[:n])
		return data[n:], true
	}
	for _, child := range v.Children {
		for range n {
			if data, ok = decodeValue(child, data); !ok {
				return nil, false
			}
		}
	}
	v.End()
	return data, true
}

// AppendSortedKey appends bytes that stand for the given columns of row i, none
// of them NULL. Integers, times and strings sort as their values do, so rising
// keys fill an index in order; and they stay the same if an integer is widened.
func AppendSortedKey(key []byte, b *changelog.Batch, columns []int, i int) []byte {
	for _, c := range columns {
		v := b.Columns[c]
		_, opaque := v.OpaqueAt(i)
		switch {
		case opaque: // no time in range starts with these bytes, nor does any JSON
			key = v.AppendKey(binary.BigEndian.AppendUint64(key, math.MaxUint64), i)
		case v.Type.Kind.IsInteger() || v.Type.Kind.IsTemporal():
			key = binary.BigEndian.AppendUint64(key, uint64(v.Int(i))^1<<63)
		case v.Type.Kind == catalog.String || v.Type.Kind == catalog.Bytes:
			key = append(append(key, strings.ReplaceAll(v.Str(i), "\x00", "\x00\xff")...), 0, 0)
		default:
			key = append(text.AppendJSON(key, v, i), 0)
		}
	}
	return key
}

// SameSortedKeys reports whether every row keeps its AppendSortedKey across a change.
func SameSortedKeys(d catalog.Diff) bool {
	for _, i := range d.To.KeyIndexes() {
		if d.Sources[i] == catalog.Computed {
			return false
		}
		from, to := d.From.Columns[d.Sources[i]].Type, d.To.Columns[i].Type
		sameDigits := from.Kind.IsInteger() && to.Kind.IsInteger() || from.Kind == catalog.Decimal && to.Kind == from.Kind && from.Scale == to.Scale
		if !from.Equal(to) && !sameDigits {
			return false
		}
	}
	return d.SameKey()
}
