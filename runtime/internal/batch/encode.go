// Package batch moves rows across the ABI: it writes the argument of map_rows
// straight into guest memory, and copies the reply out before it checks it.
package batch

import (
	"encoding/binary"
	"unsafe"

	"github.com/millrace-project/millrace/abi"
)

// Argument is the rows for one call.
type Argument struct {
	Rows    int
	Columns []*abi.Vector
	// Kinds is nil for a guest that does not work on kinds.
	Kinds []abi.RowKind
}

// Size returns the bytes that Write needs.
func (a *Argument) Size() int {
	w := writer{}
	w.argument(a)
	return w.end + abi.Padding
}

// Write lays the argument out in buf, which the guest sees at address base.
func (a *Argument) Write(buf []byte, base uint32) {
	w := writer{buf: buf, base: base}
	w.argument(a)
}

// writer only measures while buf is nil.
type writer struct {
	buf  []byte
	base uint32
	node int // where the next node goes
	end  int // where the next buffer goes
}

func (w *writer) argument(a *Argument) {
	count := countNodes(a.Columns)
	w.node, w.end = abi.HeaderSize, align(abi.HeaderSize+count*abi.NodeSize)
	var kinds uint32
	if a.Kinds != nil {
		kinds = w.buffer(bytesOf(a.Kinds), a.Rows)
	}
	w.words(0, uint32(a.Rows), uint32(count), w.base+abi.HeaderSize, kinds, 0, 0, 0, 0)
	for _, v := range a.Columns {
		w.vector(v)
	}
}

func countNodes(vectors []*abi.Vector) int {
	n := len(vectors)
	for _, v := range vectors {
		n += countNodes(v.Children)
	}
	return n
}

func (w *writer) vector(v *abi.Vector) {
	var validity, offsets uint32
	if len(v.Valid) > 0 {
		validity = w.buffer(v.Valid, bitmapSize(v.Len))
	}
	if v.Offsets != nil {
		offsets = w.buffer(bytesOf(littleEndian(v.Offsets)), 4*(v.Len+1))
	}
	data := w.buffer(v.Data, len(v.Data))
	w.words(w.node, uint32(v.Len), validity, offsets, data, uint32(len(v.Data)))
	w.node += abi.NodeSize
	for _, c := range v.Children {
		w.vector(c)
	}
}

// buffer adds size bytes from b, and returns their address. Only a validity
// bitmap can be short, and its missing bits are ones.
func (w *writer) buffer(b []byte, size int) uint32 {
	start := w.end
	w.end = align(start + size)
	if w.buf != nil {
		to := w.buf[start : start+size]
		for i := copy(to, b); i < size; i++ {
			to[i] = 0xff
		}
	}
	return w.base + uint32(start)
}

func (w *writer) words(at int, words ...uint32) {
	if w.buf != nil {
		for i, word := range words {
			binary.LittleEndian.PutUint32(w.buf[at+4*i:], word)
		}
	}
}

func align(n int) int      { return (n + 7) &^ 7 }
func bitmapSize(n int) int { return (n + 7) / 8 }

// bytesOf returns a view of the memory of s.
func bytesOf[T int32 | abi.RowKind](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(T(0))))
}

// littleEndian converts between the host's byte order and the guest's. It
// returns s itself where they are the same.
func littleEndian(s []int32) []int32 {
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		return s
	}
	out := make([]int32, len(s))
	for i := range out {
		out[i] = int32(binary.LittleEndian.Uint32(bytesOf(s)[4*i:]))
	}
	return out
}
