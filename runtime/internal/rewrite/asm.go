package rewrite

import (
	"encoding/binary"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// asm builds WebAssembly bytes. Its methods chain.
type asm struct{ buf []byte }

func (a *asm) raw(b ...byte) *asm {
	a.buf = append(a.buf, b...)
	return a
}

func (a *asm) u32(v uint32) *asm {
	a.buf = binary.AppendUvarint(a.buf, uint64(v))
	return a
}

func (a *asm) count(n int) *asm { return a.u32(uint32(n)) }

func (a *asm) signed(v int64) *asm {
	for ; v < -64 || v > 63; v >>= 7 {
		a.raw(byte(v) | 0x80)
	}
	return a.raw(byte(v) & 0x7f)
}

// sized writes b after its length.
func (a *asm) sized(b []byte) *asm { return a.count(len(b)).raw(b...) }

// op writes an instruction whose operands, if any, are unsigned.
func (a *asm) op(op wasm.Op, operands ...uint32) *asm {
	if op > 0xff {
		a.raw(byte(op >> 8)).u32(uint32(op & 0xff))
	} else {
		a.raw(byte(op))
	}
	for _, v := range operands {
		a.u32(v)
	}
	return a
}

// open starts a block, loop or if that has no values.
func (a *asm) open(op wasm.Op) *asm  { return a.op(op).raw(wasm.Void) }
func (a *asm) end() *asm             { return a.op(wasm.End) }
func (a *asm) i32(v int32) *asm      { return a.op(wasm.I32Const).signed(int64(v)) }
func (a *asm) i64(v int64) *asm      { return a.op(wasm.I64Const).signed(v) }
func (a *asm) get(local uint32) *asm { return a.op(wasm.LocalGet, local) }
func (a *asm) set(local uint32) *asm { return a.op(wasm.LocalSet, local) }

// zeros has the instruction that gives 0, for each type of number.
var zeros = map[byte]string{
	wasm.I32: "\x41\x00", wasm.I64: "\x42\x00",
	wasm.F32: "\x43\x00\x00\x00\x00", wasm.F64: "\x44\x00\x00\x00\x00\x00\x00\x00\x00",
}

// access writes a load or store that assumes no alignment.
func (a *asm) access(op wasm.Op, offset uint32) *asm { return a.op(op, 0, offset) }

// section writes a section, unless its contents are nil.
func (a *asm) section(id byte, contents []byte) {
	if contents != nil {
		a.raw(id).sized(contents)
	}
}

// vector encodes a list; it gives nil for an empty one.
func vector[T any](items []T, write func(*asm, T)) []byte {
	if len(items) == 0 {
		return nil
	}
	a := new(asm).count(len(items))
	for _, item := range items {
		write(a, item)
	}
	return a.buf
}
