package rewrite

import "github.com/millrace-project/millrace/runtime/internal/wasm"

// These stand in for instructions that wazero runs otherwise than the specification
// says. They change nothing on an engine that follows it.

const (
	vectorConst        wasm.Op = 0xfd0c
	vectorOr           wasm.Op = 0xfd50
	extendLowUnsigned  wasm.Op = 0xfdc9 // i64x2.extend_low_i32x4_u
	subtractDoubles    wasm.Op = 0xfdf1 // f64x2.sub
	convertLowUnsigned wasm.Op = 0xfdff // f64x2.convert_low_i32x4_u
)

// initMemory drops an active segment before it is read, as instantiation should have.
func (b *body) initMemory(in *wasm.Instr) {
	if b.in.Segments[in.Index].Active {
		b.op(wasm.DataDrop, in.Index)
	}
	b.chargeLength()
	b.raw(in.Code...)
}

// convertLow puts each integer in the low bits of 2^52, and takes 2^52 away. wazero's
// own code for it on amd64 can be out by 2^52; the engines' fuzz corpus has a case.
func (b *body) convertLow() {
	const twoTo52 = "\x00\x00\x00\x00\x00\x00\x30\x43"
	both := []byte(twoTo52 + twoTo52)
	b.op(extendLowUnsigned).op(vectorConst).raw(both...).op(vectorOr).op(vectorConst).raw(both...).op(subtractDoubles)
}
