package rewrite

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// Go's memchr lies under strings.Index, Cut, Split and Contains. It is three
// short loops whose exits the processor cannot predict. It is known by its exact
// code, so another version of it is merely left alone.
const (
	memchrHash   = "f8d1c19c6f93a5f37f316d09726563bd6c775a41d5ba56a2054b3d8435513b3b"
	memchrLocals = "\x7f\x7f"
)

func isMemchr(f wasm.Func, t wasm.FuncType) bool {
	if t != (wasm.FuncType{Params: "\x7f\x7f\x7f", Results: "\x7f"}) || string(f.Locals) != memchrLocals {
		return false
	}
	sum := sha256.Sum256(f.Code)
	return hex.EncodeToString(sum[:]) == memchrHash
}

// vectorMemchr searches 16 bytes at a time for as long as they are all in
// memory, and leaves any rest to f's own code.
func vectorMemchr(f wasm.Func) wasm.Func {
	const at, wanted, length, found = 0, 1, 2, 5
	a := new(asm).open(wasm.Block)
	a.get(wanted).i32(255).op(wasm.I32GtU).op(wasm.BrIf, 0)
	// Most searches end at the first step, which as part of a loop would be metered.
	step := func(out uint32) {
		// In units of 16 bytes, nothing overflows.
		a.get(at).i32(4).op(wasm.I32ShrU).i32(2).op(wasm.I32Add)
		a.op(wasm.MemorySize, 0).i32(12).op(wasm.I32Shl).op(wasm.I32GtU).op(wasm.BrIf, out)

		a.get(at).access(wasm.V128Load, 0).get(wanted).op(wasm.I8x16Splat).op(wasm.I8x16Eq).op(wasm.I8x16Bitmask)
		a.op(wasm.I32Ctz).op(wasm.LocalTee, found).i32(16).op(wasm.I32LtU).open(wasm.If)
		a.get(at).get(found).op(wasm.I32Add).i32(0).get(found).get(length).op(wasm.I32LtU).op(wasm.Select).op(wasm.Return)
		a.end()
		a.get(length).i32(17).op(wasm.I32LtU).open(wasm.If).i32(0).op(wasm.Return).end()
		a.get(at).i32(16).op(wasm.I32Add).set(at)
		a.get(length).i32(16).op(wasm.I32Sub).set(length)
	}
	step(0)
	a.open(wasm.Loop)
	step(1)
	a.op(wasm.Br, 0).end().end()
	return wasm.Func{Type: f.Type, Locals: append([]byte(memchrLocals), wasm.I32), Code: a.raw(f.Code...).buf}
}
