package main

import (
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/runtime"
)

// native is the orders transform as a plain Go loop over the same columns. It
// reuses its output buffers, copies no input, and validates nothing.
type native struct {
	email, first, last nativeStrings
	totals             []int64
	sources            []int32
}

type nativeStrings struct {
	data    []byte
	offsets []int32
}

func (s *nativeStrings) reset() { s.data, s.offsets = s.data[:0], append(s.offsets[:0], 0) }
func (s *nativeStrings) end()   { s.offsets = append(s.offsets, int32(len(s.data))) }

func int64s(v *abi.Vector) []int64 { return unsafe.Slice((*int64)(unsafe.Pointer(&v.Data[0])), v.Len) }

func (n *native) run(b *changelog.Batch) {
	name, email, status, qty, price := b.Columns[1], b.Columns[2], b.Columns[3], int64s(b.Columns[4]), int64s(b.Columns[5])
	n.email.reset()
	n.first.reset()
	n.last.reset()
	n.totals, n.sources = n.totals[:0], n.sources[:0]
	for i := range b.Len {
		if status.Str(i) == "cancelled" {
			continue
		}
		address := email.Str(i)
		_, initial := utf8.DecodeRuneInString(address)
		n.email.data = append(append(n.email.data, address[:initial]...), "***"...)
		if at := strings.IndexByte(address, '@'); at >= 0 {
			n.email.data = append(n.email.data, address[at:]...)
		}
		given, family, _ := strings.Cut(name.Str(i), " ")
		n.first.data, n.last.data = append(n.first.data, given...), append(n.last.data, family...)
		n.email.end()
		n.first.end()
		n.last.end()
		n.totals, n.sources = append(n.totals, qty[i]*price[i]), append(n.sources, int32(i))
	}
}

func (n *native) equals(out *runtime.Output) bool {
	for i, s := range []nativeStrings{n.email, n.first, n.last} {
		if !slices.Equal(s.data, out.Columns[i].Data) || !slices.Equal(s.offsets, out.Columns[i].Offsets) {
			return false
		}
	}
	return slices.Equal(n.totals, int64s(out.Columns[3])) && slices.Equal(n.sources, out.Sources)
}
