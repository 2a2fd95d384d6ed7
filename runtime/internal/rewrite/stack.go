package rewrite

import "github.com/millrace-project/millrace/runtime/internal/wasm"

// Only the engine knows how large a frame is. What the code shows is a bound that
// is far too high to refuse a call by, so it says only when the engine must look.
// A global sums those bounds over the frames that were pushed since the last look.
const (
	stackPerLook = 4 << 20

	// wazero gives each value that it spills a slot of its own, which it never uses again.
	slotBytes     = 16
	slotsPerFrame = 32 // for saved registers, and what metering adds
	slotsPerInstr = 4  // for a result, and the steps to it
)

// frameBound returns the most bytes that a frame of a function with this code
// can take, or more than stackPerLook. locals counts the parameters too.
func (w *rewriter) frameBound(typ wasm.FuncType, locals int, code []wasm.Instr) int32 {
	values := func(t wasm.FuncType) int { return len(t.Params) + len(t.Results) }
	type block struct {
		op                     wasm.Op
		values, sets, branches int
	}
	open := []block{{op: wasm.Block, values: len(typ.Results)}}
	slots, sets, changed := int64(slotsPerFrame+locals), 0, map[uint32]bool{}
	for i := range code {
		more := 0
		switch in := &code[i]; in.Op {
		case wasm.Call:
			more = values(w.in.TypeOf(in.Index))
		case wasm.CallIndirect:
			more = values(w.types[in.Index])
		case wasm.LocalSet, wasm.LocalTee:
			sets, changed[in.Index] = sets+1, true
		case wasm.Block, wasm.Loop, wasm.If:
			b := block{op: in.Op, sets: sets}
			if in.Value >= 0 {
				b.values = values(w.types[in.Value])
			}
			open = append(open, b)
		case wasm.Br, wasm.BrIf:
			open[len(open)-1-int(in.Index)].branches++
		case wasm.BrTable:
			for _, label := range in.Labels {
				open[len(open)-1-int(label)].branches++
			}
		case wasm.End:
			// Where paths join, each local that the block changes is a new value.
			// On each path back to the head of a loop, they may all be copied too.
			b := open[len(open)-1]
			open, more = open[:len(open)-1], b.values+min(sets-b.sets, len(changed))
			if b.op == wasm.Loop {
				slots += int64(more) * int64(b.branches)
			}
		}
		slots += int64(slotsPerInstr + more)
	}
	return int32(min(slots*slotBytes, stackPerLook+1))
}

// enter adds the frame to the sum, and opens a block that takes the place of the
// function's own label, so that no branch gets around leave. The sum falls below 0
// as frames from before the last look are left, which brings on another.
func (b *body) enter(frame int32, results string) {
	b.op(wasm.GlobalGet, b.stack).i32(frame).op(wasm.I32Add).op(wasm.LocalTee, b.scratch).op(wasm.GlobalSet, b.stack)
	b.get(b.scratch).i32(stackPerLook).op(wasm.I32GtU).open(wasm.If)
	b.i32(EventStackMoved).op(wasm.Call, b.event).i32(0).op(wasm.GlobalSet, b.stack).end()
	switch len(results) {
	case 0:
		b.open(wasm.Block)
	case 1:
		b.op(wasm.Block).raw(results[0])
	default:
		b.op(wasm.Block).signed(int64(b.typeIndex(wasm.FuncType{Results: results})))
	}
}

func (b *body) leave(frame int32) {
	b.op(wasm.GlobalGet, b.stack).i32(frame).op(wasm.I32Sub).op(wasm.GlobalSet, b.stack)
}
