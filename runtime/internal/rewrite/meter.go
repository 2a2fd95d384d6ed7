package rewrite

import (
	"slices"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// Work is counted in bytes, of code that may run or of memory that is moved.
// A function pays for its whole body on entry, and a loop for its body on each
// turn, so the time between ticks is bounded whatever the code is.
const (
	fuelPerTick = 1 << 23
	// A function this short, with no call and no loop, runs free: its caller
	// has paid for the call instruction, which bounds the error.
	freeLeafBytes = 128
)

// body is a function being metered.
type body struct {
	*rewriter
	asm
	locals  []byte
	scratch uint32 // the first of the added locals: two i32, then an i64
}

// meter returns f with the counter in it, and with functions renumbered. It
// reports onEntry as it is entered, unless that is EventTick.
func (w *rewriter) meter(f wasm.Func, code []wasm.Instr, onEntry int32) wasm.Func {
	typ := w.types[f.Type]
	b := w.newBody(len(typ.Params), f.Locals)
	calls := slices.ContainsFunc(code, func(in wasm.Instr) bool { return in.Op == wasm.Call || in.Op == wasm.CallIndirect })
	sizes := loopSizes(code)
	if calls || len(sizes) > 0 || len(f.Code) > freeLeafBytes {
		b.charge(len(f.Code))
	}
	if onEntry != EventTick {
		b.report(onEntry)
	}
	// A function that calls none is on the stack once at most.
	watched, frame := w.WatchStack && calls, int32(0)
	if watched {
		frame = w.frameBound(typ, int(b.scratch), code)
		b.enter(frame, typ.Results)
	}
	for i := range code {
		switch in := &code[i]; in.Op {
		case wasm.Loop:
			b.raw(in.Code...)
			b.charge(sizes[i])
		case wasm.Call, wasm.RefFunc:
			b.op(in.Op, w.renumber(in.Index))
		case wasm.Return:
			if watched {
				b.leave(frame)
			}
			b.raw(in.Code...)
		case wasm.MemoryGrow:
			b.op(wasm.Call, w.grow)
		case wasm.MemoryCopy:
			if !b.shortCopy(code[:i]) {
				b.op(wasm.Call, w.copy)
			}
		case wasm.MemoryFill:
			if !b.shortFill(code[:i]) {
				b.chargeLength()
				b.raw(in.Code...)
			}
		case wasm.MemoryInit:
			b.initMemory(in)
		case convertLowUnsigned:
			b.convertLow()
		case wasm.TableInit, wasm.TableCopy, wasm.TableFill, wasm.TableGrow:
			b.chargeLength()
			b.raw(in.Code...)
		default:
			b.raw(in.Code...)
		}
	}
	if watched {
		b.leave(frame)
		b.end()
	}
	return wasm.Func{Type: f.Type, Locals: b.locals, Code: b.buf}
}

func (w *rewriter) newBody(params int, locals []byte) *body {
	return &body{
		rewriter: w,
		locals:   slices.Concat(locals, []byte{wasm.I32, wasm.I32, wasm.I64}),
		scratch:  uint32(params + len(locals)),
	}
}

// loopSizes returns the bytes in each loop, by the position of its first instruction.
func loopSizes(code []wasm.Instr) map[int]int {
	type block struct{ at, offset int }
	var open []block
	sizes, offset := map[int]int{}, 0
	for i := range code {
		switch code[i].Op {
		case wasm.Block, wasm.Loop, wasm.If:
			open = append(open, block{i, offset})
		case wasm.End:
			if len(open) > 0 {
				b := open[len(open)-1]
				if open = open[:len(open)-1]; code[b.at].Op == wasm.Loop {
					sizes[b.at] = offset - b.offset
				}
			}
		}
		offset += len(code[i].Code)
	}
	return sizes
}

func (b *body) charge(cost int) {
	b.op(wasm.GlobalGet, b.fuel).i64(int64(cost))
	b.pay()
}

// chargeLength charges the i32 on top of the stack, and leaves it there.
func (b *body) chargeLength() {
	b.op(wasm.LocalTee, b.scratch)
	b.op(wasm.GlobalGet, b.fuel).get(b.scratch).op(wasm.I64ExtendI32U)
	b.pay()
}

// pay takes the fuel and a cost from the stack.
func (b *body) pay() {
	left := b.scratch + 2
	b.op(wasm.I64Sub).op(wasm.LocalTee, left).op(wasm.GlobalSet, b.fuel)
	b.get(left).i64(0).op(wasm.I64LtS).open(wasm.If).op(wasm.Call, b.refuel).end()
}

func (w *rewriter) refuelFunc() wasm.Func {
	a := new(asm).i32(EventTick).op(wasm.Call, w.event).i64(fuelPerTick).op(wasm.GlobalSet, w.fuel).end()
	return wasm.Func{Type: w.signature(0, 0), Code: a.buf}
}

// growFunc stands for memory.grow. It tells the host of a refusal, which is how
// a trap is known to mean "out of memory" in any language.
func (w *rewriter) growFunc() wasm.Func {
	b := w.newBody(1, nil)
	b.charge(wasm.PageSize)
	b.get(0).op(wasm.MemoryGrow, 0).op(wasm.LocalTee, 0).i32(-1).op(wasm.I32Eq).open(wasm.If)
	b.i32(EventGrowthRefused).op(wasm.Call, w.event).end()
	b.get(0).end()
	return wasm.Func{Type: w.signature(1, 1), Locals: b.locals, Code: b.buf}
}
