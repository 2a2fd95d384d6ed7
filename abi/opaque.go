package abi

import (
	"encoding/binary"
	"slices"
)

// Opaque is a value that its source has and its type cannot hold, such as
// PostgreSQL's timestamp "infinity". It travels as the source's text. A job
// gives it only to a sink that asks for it, and never to a guest.
type Opaque struct {
	// Index is the value's place in its vector, whose buffers hold a zero there.
	Index int
	Text  string
}

// OpaqueTag starts the AppendKey of an opaque value. A uvarint length and the text follow.
const OpaqueTag = 2

// AppendOpaque appends an opaque value to a column. Nested values are never opaque.
func (v *Vector) AppendOpaque(text string) {
	v.Opaque = append(v.Opaque, Opaque{v.Len, text})
	v.appendZero()
}

// OpaqueAt returns the text of value i, if it is opaque.
func (v *Vector) OpaqueAt(i int) (text string, ok bool) {
	if len(v.Opaque) == 0 {
		return "", false
	}
	return v.findOpaque(i)
}

func (v *Vector) findOpaque(i int) (text string, ok bool) {
	rest := v.Opaque[v.opaqueBefore(i):]
	if len(rest) == 0 || rest[0].Index != i {
		return "", false
	}
	return rest[0].Text, true
}

// opaqueBefore counts the opaque values before value i.
func (v *Vector) opaqueBefore(i int) int {
	n, _ := slices.BinarySearchFunc(v.Opaque, i, func(o Opaque, i int) int { return o.Index - i })
	return n
}

// copyOpaque adds the opaque values of src from start to end, which now begin at first.
func (v *Vector) copyOpaque(src *Vector, start, end, first int) {
	for _, o := range src.Opaque[src.opaqueBefore(start):src.opaqueBefore(end)] {
		v.Opaque = append(v.Opaque, Opaque{first + o.Index - start, o.Text})
	}
}

func appendOpaqueKey(b []byte, text string) []byte {
	return append(binary.AppendUvarint(append(b, OpaqueTag), uint64(len(text))), text...)
}
