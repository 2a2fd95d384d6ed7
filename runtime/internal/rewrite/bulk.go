package rewrite

import "github.com/millrace-project/millrace/runtime/internal/wasm"

// Both engines leave compiled code for memory.copy and memory.fill, which costs
// more than moving a few words. Short ones become loads and stores here. All
// loads come before any store, so ranges may overlap; and the highest store
// comes first, so nothing is written if the range is out of bounds.

const maxInlineBytes = 96

// shortLength returns the constant length that ends code, or 0 if it is unknown
// or does not suit.
func shortLength(code []wasm.Instr) uint32 {
	if len(code) == 0 {
		return 0
	}
	last := code[len(code)-1]
	if last.Op != wasm.I32Const || last.Value < 8 || last.Value > maxInlineBytes {
		return 0
	}
	return uint32(last.Value)
}

// cover returns the offsets of the pieces of a length. The last may overlap.
func cover(length, width uint32) (offsets []uint32) {
	for at := uint32(0); at+width < length; at += width {
		offsets = append(offsets, at)
	}
	return append(offsets, length-width)
}

// shortCopy replaces a memory.copy of a short, constant length.
func (b *body) shortCopy(before []wasm.Instr) bool {
	length := shortLength(before)
	if length == 0 {
		return false
	}
	offsets, load, store := cover(length, 8), wasm.I64Load, wasm.I64Store
	if length >= 32 {
		offsets, load, store = cover(length, 16), wasm.V128Load, wasm.V128Store
	}
	to, from := b.scratch, b.scratch+1
	b.op(wasm.Drop).set(from).set(to)
	for _, at := range offsets {
		b.get(to).get(from).access(load, at)
	}
	for i := range offsets {
		b.access(store, offsets[len(offsets)-1-i])
	}
	return true
}

// shortFill replaces a memory.fill of a short, constant length and value.
func (b *body) shortFill(before []wasm.Instr) bool {
	length := shortLength(before)
	if length == 0 || len(before) < 2 || before[len(before)-2].Op != wasm.I32Const {
		return false
	}
	offsets := cover(length, 8)
	word := int64(uint64(byte(before[len(before)-2].Value)) * 0x0101010101010101)
	b.op(wasm.Drop).op(wasm.Drop).set(b.scratch)
	for i := range offsets {
		b.get(b.scratch).i64(word).access(wasm.I64Store, offsets[len(offsets)-1-i])
	}
	return true
}

// copyFunc stands for every other memory.copy.
func (w *rewriter) copyFunc() wasm.Func {
	const to, from, length = 0, 1, 2
	b := w.newBody(3, nil)
	toTail, fromTail := b.scratch, b.scratch+1
	// move copies from span to twice span bytes, as a head and a tail that may overlap.
	move := func(span, width uint32, load, store wasm.Op) {
		b.get(length).i32(int32(span)).op(wasm.I32Sub).op(wasm.LocalTee, toTail)
		b.get(from).op(wasm.I32Add).set(fromTail)
		b.get(toTail).get(to).op(wasm.I32Add).set(toTail)
		// A tail that wraps around has a head that is out of bounds, since a
		// memory never has its last page.
		for _, side := range [][2]uint32{{to, from}, {toTail, fromTail}} {
			for at := uint32(0); at < span; at += width {
				b.get(side[0]).get(side[1]).access(load, at)
			}
		}
		for range 2 {
			for at := span; at > 0; at -= width {
				b.access(store, at-width)
			}
		}
		b.op(wasm.Return)
	}
	atLeast := func(n int32) { b.get(length).i32(n - 1).op(wasm.I32GtU).open(wasm.If) }

	b.get(length).i32(1).op(wasm.I32Sub).i32(32).op(wasm.I32LtU).open(wasm.If)
	atLeast(8)
	atLeast(17)
	move(16, 8, wasm.I64Load, wasm.I64Store)
	b.end()
	move(8, 8, wasm.I64Load, wasm.I64Store)
	b.end()
	atLeast(4)
	move(4, 4, wasm.I32Load, wasm.I32Store)
	b.end()
	atLeast(2)
	move(2, 2, wasm.I32Load16U, wasm.I32Store16)
	b.end()
	b.get(to).get(from).access(wasm.I32Load8U, 0).access(wasm.I32Store8, 0).op(wasm.Return)
	b.end()

	b.get(to).get(from).get(length)
	b.chargeLength()
	b.op(wasm.MemoryCopy, 0, 0).end()
	return wasm.Func{Type: w.signature(3, 0), Locals: b.locals, Code: b.buf}
}
