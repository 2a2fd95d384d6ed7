package rewrite

import (
	"encoding/binary"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// foldAddresses moves constants into the offsets of loads and stores. Go spells
// the address of an argument as
//
//	i64.extend_i32_u; i64.const n; i64.add; i32.wrap_i64
//
// which an engine cannot simplify, as the sum might wrap around. No stack lies
// at the very end of 4 GiB; a module that does wrap there gets a trap.
func foldAddresses(code []wasm.Instr) []wasm.Instr {
	out := code[:0]
	for i := 0; i < len(code); i++ {
		c := code[i:]
		if len(c) > 4 && c[0].Op == wasm.I64ExtendI32U && c[1].Op == wasm.I64Const && c[2].Op == wasm.I64Add &&
			c[3].Op == wasm.I32WrapI64 && c[1].Value >= 0 && c[1].Value < wasm.PageSize {
			if in := accessOf(c[4:]); in != nil && len(in.Code) == 3 && in.Code[2] == 0 {
				in.Code = binary.AppendUvarint(in.Code[:2:2], uint64(c[1].Value))
				i += 3
				continue
			}
		}
		out = append(out, c[0])
	}
	return out
}

// accessOf returns the load or store whose address is on top of the stack when
// code starts, if only plain instructions come before it.
func accessOf(code []wasm.Instr) *wasm.Instr {
	const maxDistance = 32
	above := 0
	for i := range code[:min(len(code), maxDistance)] {
		in := &code[i]
		shape, plain := wasm.ShapeOf(in.Op)
		switch takes := len(shape.Params); {
		case in.Op == wasm.LocalGet:
			above++
		case plain && takes <= above:
			above += len(shape.Results) - takes
		case takes == above+1 && in.Op >= wasm.I32Load && in.Op <= wasm.I64Store32:
			return in
		default:
			return nil
		}
	}
	return nil
}
