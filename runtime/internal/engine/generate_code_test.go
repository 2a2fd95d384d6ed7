//go:build cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64))

package engine

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

const (
	i32And = 0x71
	i32Or  = 0x72
	i64Or  = 0x84
)

var stores = map[byte]wasm.Op{wasm.I32: wasm.I32Store, wasm.I64: wasm.I64Store, wasm.F32: 0x38, wasm.F64: 0x39, wasm.V128: 0xfd0b}

// plainOps lists the instructions with a fixed shape, by their results.
var plainOps = sync.OnceValue(func() map[string][]wasm.Op {
	ops := map[string][]wasm.Op{}
	for op := range wasm.Op(0xfe00) {
		if s, ok := wasm.ShapeOf(op); ok && s.Params != "" && !slices.Contains([]wasm.Op{wasm.MemoryGrow, wasm.MemoryCopy, wasm.MemoryFill}, op) {
			ops[s.Results] = append(ops[s.Results], op)
		}
	}
	return ops
})

func (g *generator) values(types string, depth int) {
	for _, t := range []byte(types) {
		g.value(t, depth)
	}
}

func (g *generator) local(t byte) int {
	for {
		if i := g.IntN(len(g.locals)); g.locals[i] == t {
			return i
		}
	}
}

// below writes an i32 that is nearly always under limit, a power of two.
func (g *generator) below(limit, depth int) {
	switch {
	case g.oneIn(150):
		g.i32(pick(g.Rand, wasm.PageSize, wasm.PageSize, 2*wasm.PageSize, limit, 1<<31-1, 0) - g.IntN(20))
	case g.oneIn(2):
		g.i32(g.IntN(limit))
	default:
		if g.value(wasm.I32, depth); !g.oneIn(150) {
			g.i32(limit - 1)
			g.op(i32And)
		}
	}
}

// record stores a value at a place of its own.
func (g *generator) record(t byte, write func()) {
	g.i32(logAt + 16*g.IntN(3000))
	if write(); stores[t] == 0 {
		g.op(wasm.RefIsNull)
		t = wasm.I32
	}
	g.op(stores[t], 0, 0)
}

// consume takes values from the stack into locals, and records some.
func (g *generator) consume(types string) {
	for _, t := range slices.Backward([]byte(types)) {
		local := g.local(t)
		if g.op(wasm.LocalSet, local); g.oneIn(2) {
			g.record(t, func() { g.op(wasm.LocalGet, local) })
		}
	}
}

func (g *generator) plain(op wasm.Op, depth int) {
	s, _ := wasm.ShapeOf(op)
	if s.Width > 0 {
		g.below(1024, depth)
		s.Params = s.Params[1:]
	}
	g.values(s.Params, depth)
	switch safe := !g.oneIn(20); {
	case safe && op >= 0x6d && op <= 0x70: // divisions
		g.i32(1)
		g.op(i32Or)
	case safe && op >= 0x7f && op <= 0x82:
		g.signed(wasm.I64Const, 1)
		g.op(i64Or)
	case !g.oneIn(4) && op >= 0xa8 && op <= 0xab: // truncations, which have saturating twins
		op += 0xfc00 - 0xa8
	case !g.oneIn(4) && op >= 0xae && op <= 0xb1:
		op += 0xfc04 - 0xae
	}
	if s.Width == 0 {
		g.op(op)
	} else if align := g.IntN(bits.Len32(s.Width)); g.oneIn(200) {
		g.op(op, align, pick(g.Rand, wasm.PageSize-512, 1<<31-1, -1<<31, 0)-g.IntN(20))
	} else {
		g.op(op, align, g.IntN(3)*g.IntN(100))
	}
	if s.Lanes > 0 {
		g.raw(byte(g.Int64N(s.Lanes)))
	}
	if op == wasm.I8x16Shuffle {
		for range 16 {
			g.raw(byte(g.IntN(32)))
		}
	}
}

func (g *generator) value(t byte, depth int) {
	one, choice := string(rune(t)), g.IntN(30)
	if g.budget--; depth <= 0 || g.budget < 0 {
		choice = g.IntN(4)
	}
	switch depth--; {
	case choice == 0:
		g.constant(t)
	case choice == 1:
		if i := slices.IndexFunc(g.m.Globals, func(v wasm.Global) bool { return v.Type == t && g.oneIn(2) }); i >= 0 {
			g.op(wasm.GlobalGet, i)
		} else {
			g.constant(t)
		}
	case choice <= 3:
		g.op(wasm.LocalGet, g.local(t))
	case choice == 4:
		g.value(t, depth)
		g.op(wasm.LocalTee, g.local(t))
	case choice <= 6:
		if g.values(one+one+"\x7f", depth); stores[t] == 0 || g.oneIn(3) {
			g.op(wasm.SelectTyped, 1, int(t))
		} else {
			g.op(wasm.Select)
		}
	case choice == 7:
		g.block(one, depth)
	case choice == 8: // the value must survive a statement
		g.value(t, depth)
		g.statement(depth)
	case choice == 9 && t == wasm.I32:
		g.measure(depth)
	case stores[t] != 0:
		g.plain(pick(g.Rand, plainOps()[one]...), depth)
	case t == wasm.FuncRef:
		g.below(tableSlots, depth)
		g.op(wasm.TableGet, 0)
	default:
		g.constant(t)
	}
}

// measure writes an i32 that comes of the memory, the table or a reference.
func (g *generator) measure(depth int) {
	switch g.IntN(5) {
	case 0:
		g.op(wasm.MemorySize, 0)
	case 1:
		g.op(wasm.TableSize, 0)
	case 2:
		g.below(4, depth)
		g.op(wasm.MemoryGrow, 0)
	case 3:
		g.value(wasm.FuncRef, depth)
		g.below(16, depth)
		g.op(wasm.TableGrow, 0)
	default:
		g.value(pick[byte](g.Rand, wasm.FuncRef, wasm.ExternRef), depth)
		g.op(wasm.RefIsNull)
	}
}

func (g *generator) block(results string, depth int) {
	t, op := wasm.FuncType{Params: g.types(pick(g.Rand, 0, 0, 3)), Results: results}, pick(g.Rand, wasm.Block, wasm.Loop, wasm.If, wasm.If)
	if g.values(t.Params, depth); op == wasm.If {
		g.value(wasm.I32, depth)
	}
	g.open(op, t)
	g.consume(t.Params)
	if g.statements(depth); op == wasm.Loop {
		g.values(t.Params, depth)
		g.countUp(g.counter(), 2+g.IntN(6), wasm.I32LtU, 0)
		g.consume(t.Params)
	}
	if g.values(results, depth); op == wasm.If && (t.Params != results || g.oneIn(2)) {
		g.op(wasm.Else)
		g.consume(t.Params)
		g.statements(depth)
		g.values(results, depth)
	}
	g.end()
}

func (g *generator) statements(depth int) {
	for range g.IntN(4) {
		g.statement(depth)
	}
}

func (g *generator) statement(depth int) {
	t, choice := allTypes[g.IntN(len(allTypes))], g.IntN(20)
	if g.budget--; depth <= 0 || g.budget < 0 {
		choice = g.IntN(2)
	}
	switch choice {
	case 0, 2, 3:
		g.value(t, depth)
		g.op(wasm.LocalSet, g.local(t))
	case 4:
		if i := slices.IndexFunc(g.m.Globals, func(v wasm.Global) bool { return v.Mutable == 1 && g.oneIn(2) }); i >= 0 {
			g.value(g.m.Globals[i].Type, depth)
			g.op(wasm.GlobalSet, i)
		}
	case 5:
		g.plain(pick(g.Rand, plainOps()[""]...), depth-1)
	case 6, 7:
		results := g.types(pick(g.Rand, 0, 3))
		g.block(results, depth-1)
		g.consume(results)
	case 8:
		g.branch(depth - 1)
	case 9, 10:
		g.call(depth - 1)
	case 11, 12:
		g.bulk(depth - 1)
	case 13:
		g.value(t, depth)
		g.op(wasm.Drop)
	case 14, 15:
		g.record(wasm.V128, func() { g.value(wasm.V128, depth) })
	default:
		g.record(t, func() { g.value(t, depth) })
	}
}

// branch leaves a block. What follows an unconditional branch cannot be reached.
func (g *generator) branch(depth int) {
	guarded := !g.oneIn(6)
	if guarded {
		g.value(wasm.I32, depth)
		g.open(wasm.If, wasm.FuncType{})
	}
	var targets []int
	var types string
	for _, i := range g.Perm(len(g.labels)) {
		if l := g.labels[i]; !l.hidden && (!l.loop || g.oneIn(8)) && (targets == nil || l.types == types) {
			targets, types = append(targets, len(g.labels)-1-i), l.types
		}
	}
	switch g.IntN(12) {
	case 0:
		g.values(g.labels[0].types, depth)
		g.op(wasm.Return)
	case 1:
		g.op(pick(g.Rand, wasm.Unreachable, wasm.Nop))
	case 2, 3:
		g.values(g.types(2)+types, depth)
		g.op(wasm.Br, targets[0])
	case 4, 5, 6:
		g.values(types, depth)
		g.below(8, depth)
		table := []int{g.IntN(7)}
		for range table[0] + 1 {
			table = append(table, pick(g.Rand, targets...))
		}
		g.op(wasm.BrTable, table...)
	default:
		g.values(types+"\x7f", depth)
		g.op(wasm.BrIf, targets[0])
		g.consume(types)
	}
	if guarded {
		g.end()
	}
}

// call seldom goes to an earlier function, since that may recurse without end.
func (g *generator) call(depth int) {
	callee := g.IntN(g.m.NumFuncs())
	if callee >= len(g.m.Imports) && callee <= g.index && !g.oneIn(40) {
		return
	}
	t := g.m.TypeOf(uint32(callee))
	if g.values(t.Params, depth); !g.oneIn(3) {
		g.op(wasm.Call, callee)
	} else {
		if g.oneIn(15) {
			g.below(2*tableSlots, depth)
		} else {
			g.i32(callee)
		}
		g.op(wasm.CallIndirect, g.typeIndex(t), 0)
	}
	g.consume(t.Results)
}

func (g *generator) bulk(depth int) {
	operands := func(limits ...int) {
		for _, limit := range limits {
			g.below(limit, depth)
		}
	}
	// The lower slots are left for calls.
	slot := func() {
		g.below(4, depth)
		g.i32(tableSlots / 2)
		g.op(wasm.I32Add)
	}
	switch choice := g.IntN(12); {
	case choice == 0 && g.m.DataCount != nil:
		operands(1024, 8, 8)
		if g.op(wasm.MemoryInit, 0, 0); g.oneIn(6) {
			g.op(wasm.DataDrop, g.IntN(int(g.m.DataCount[0])))
		}
	case choice == 1:
		slot()
		operands(segmentLen/2, segmentLen/2)
		if g.op(wasm.TableInit, min(g.IntN(10), 1), 0); g.oneIn(6) {
			g.op(wasm.ElemDrop, g.IntN(2))
		}
	case choice == 2:
		slot()
		operands(8, 4)
		g.op(wasm.TableCopy, 0, 0)
	case choice == 3:
		slot()
		g.value(wasm.FuncRef, depth)
		operands(4)
		g.op(wasm.TableFill, 0)
	case choice == 4:
		slot()
		g.value(wasm.FuncRef, depth)
		g.op(wasm.TableSet, 0)
	case choice <= 7:
		operands(1024, 512, pick(g.Rand, 4, 32, 128))
		g.op(wasm.MemoryFill, 0)
	default:
		operands(256, 256, pick(g.Rand, 4, 32, 128))
		g.op(wasm.MemoryCopy, 0, 0)
	}
}
