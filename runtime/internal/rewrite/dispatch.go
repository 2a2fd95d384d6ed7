package rewrite

import (
	"slices"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// dispatcher is a function of the shape that Go's compiler gives to all:
//
//	prologue
//	loop
//	  block ... block
//	    local.get pc
//	    br_table
//	  end  segment 0
//	  end  segment 1 ...
//	end
//	epilogue
//
// Every jump is "i32.const k; local.set pc; br loop". A function is entered
// with pc at 0, or else to resume a goroutine in some segment.
type dispatcher struct {
	prologue, epilogue []wasm.Instr
	pc                 uint32
	table              []uint32 // the segment for each pc; the last serves all beyond
	segments           []segment
}

type segment struct {
	code  []wasm.Instr
	falls bool  // control may reach its end
	next  []int // the segments that it jumps or falls to
}

func (d *dispatcher) segmentAt(pc int64) int {
	return int(d.table[min(uint32(pc), uint32(len(d.table)-1))])
}

// findSwitch finds a "block ... block; local.get; br_table; end" that is
// reached once, by straight-line code and at most one loop header just before
// it. It returns the positions of the first block and of the br_table.
func findSwitch(code []wasm.Instr) (first, at int, ok bool) {
	at = slices.IndexFunc(code, func(in wasm.Instr) bool {
		return in.Op >= wasm.If && in.Op <= wasm.Return
	})
	if at < 2 || code[at].Op != wasm.BrTable || code[at-1].Op != wasm.LocalGet || code[at+1].Op != wasm.End {
		return 0, 0, false
	}
	first = at - 1
	for first > 0 && code[first-1].Op == wasm.Block && code[first-1].IsVoid() {
		first--
	}
	blocks, labels := at-1-first, code[at].Labels
	ok = int(slices.Max(labels)) < blocks && len(runs(labels)) <= blocks &&
		!slices.ContainsFunc(code[:max(first-1, 0)], func(in wasm.Instr) bool { return in.Op == wasm.Loop })
	return first, at, ok
}

// parseDispatcher cuts the loop around a switch into segments. It fails unless
// every branch to the loop or to its blocks is a jump with a known target.
func parseDispatcher(code []wasm.Instr, first, at int) (*dispatcher, bool) {
	if first == 0 || code[first-1].Op != wasm.Loop || !code[first-1].IsVoid() {
		return nil, false
	}
	d := &dispatcher{prologue: code[:first-1], pc: code[at-1].Index, table: code[at].Labels}
	d.segments = make([]segment, at-1-first)
	i := at + 2
	for n := range d.segments {
		s, start := &d.segments[n], i
		for depth := 0; depth > 0 || code[i].Op != wasm.End; i++ {
			in := &code[i]
			loop := uint32(depth + len(d.segments) - 1 - n)
			internal := func(label uint32) bool { return label >= uint32(depth) && label <= loop }
			switch in.Op {
			case wasm.Block, wasm.Loop, wasm.If:
				depth++
			case wasm.End:
				depth--
			case wasm.BrTable:
				if slices.ContainsFunc(in.Labels, internal) {
					return nil, false
				}
			case wasm.Br, wasm.BrIf:
				if !internal(in.Index) {
					continue
				}
				if in.Op != wasm.Br || in.Index != loop ||
					code[i-1].Op != wasm.LocalSet || code[i-1].Index != d.pc || code[i-2].Op != wasm.I32Const {
					return nil, false
				}
				s.next = append(s.next, d.segmentAt(code[i-2].Value))
			}
		}
		s.code = code[start:i]
		s.falls = !slices.Contains([]wasm.Op{wasm.Br, wasm.BrTable, wasm.Return, wasm.Unreachable}, code[i-1].Op)
		if s.falls && n+1 < len(d.segments) {
			s.next = append(s.next, n+1)
		}
		i++
	}
	d.epilogue = code[i:]
	return d, true
}

// run is a range of values that share a target. It ends where the next starts.
type run struct {
	from   uint32
	target int
}

func runs(table []uint32) []run {
	var out []run
	for i, target := range table {
		if i == 0 || target != table[i-1] {
			out = append(out, run{uint32(i), int(target)})
		}
	}
	return out
}

// search writes a binary search for a local among runs. Go's tables repeat each
// target many times, and the engines compile an edge for every entry, so this
// is the smaller code. leaf must branch; it is told how many ifs are open.
func (a *asm) search(local uint32, list []run, open int, leaf func(target, open int)) {
	for len(list) > 1 {
		half := len(list) / 2
		a.get(local).i32(int32(list[half].from)).op(wasm.I32LtU).open(wasm.If)
		a.search(local, list[:half], open+1, leaf)
		a.end()
		list = list[half:]
	}
	leaf(list[0].target, open)
}

func (a *asm) instrs(code []wasm.Instr) *asm {
	for i := range code {
		a.raw(code[i].Code...)
	}
	return a
}
