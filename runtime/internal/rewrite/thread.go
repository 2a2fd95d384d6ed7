package rewrite

import (
	"slices"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// maxZeroed bounds the code that is added to each loop to shorten live ranges.
const maxZeroed = 64

// thread rebuilds a dispatcher's jumps as plain branches and real loops. The
// result behaves the same for every argument. It reports false for a function
// of any other shape. Metering comes afterwards and does not rely on it.
//
// With direct, the result is right only when pc starts at 0.
func thread(f wasm.Func, params int, code []wasm.Instr, direct bool) (wasm.Func, bool) {
	first, at, ok := findSwitch(code)
	if !ok {
		return f, false
	}
	d, ok := parseDispatcher(code, first, at)
	if !ok {
		if first > 0 && code[first-1].Op == wasm.Loop {
			return f, false
		}
		f.Code = shortenEntry(code, at, direct)
		return f, true
	}
	entry := d.segmentAt(0)
	n, top, ok := newNest(d.segments, entry)
	if !ok {
		return f, false
	}
	t := &threader{dispatcher: d, leaves: n.leaves, neverResumes: direct, target: uint32(params + len(f.Locals))}
	t.zero = zeroLocals(f, params, d.prologue)

	t.instrs(d.prologue)
	exit := t.push(wasm.Block)
	t.openBlocks(top.children)
	if !direct {
		t.get(d.pc).open(wasm.If)
		t.search(d.pc, runs(d.table), 1, func(segment, open int) { t.jump(segment, open, false) })
		t.end()
	}
	t.jump(entry, 0, true)
	t.writeNodes(top.children, exit)
	t.pop()
	t.instrs(d.epilogue)
	return wasm.Func{Type: f.Type, Locals: append(slices.Clone(f.Locals), wasm.I32), Code: t.buf}, true
}

// shortenEntry spares a function with no jumps the indirect branch on entry.
func shortenEntry(code []wasm.Instr, at int, direct bool) []byte {
	pc, table := code[at-1].Index, code[at].Labels
	a := new(asm).instrs(code[:at-1])
	if !direct {
		a.get(pc).open(wasm.If)
		a.search(pc, runs(table), 1, func(label, open int) { a.op(wasm.Br, uint32(label+open)) })
		a.end()
	}
	return a.op(wasm.Br, table[0]).instrs(code[at+1:]).buf
}

// zeroLocals returns code that clears the locals that are still zero after the
// prologue. On the way to a resumed segment it changes nothing, but it shows
// the engine that no value has to survive a turn of the loop for that path.
func zeroLocals(f wasm.Func, params int, prologue []wasm.Instr) []byte {
	written := map[uint32]bool{}
	for _, in := range prologue {
		if in.Op == wasm.LocalSet || in.Op == wasm.LocalTee {
			written[in.Index] = true
		}
	}
	a := new(asm)
	for i, typ := range f.Locals[:min(len(f.Locals), maxZeroed)] {
		if local := uint32(params + i); !written[local] && zeros[typ] != "" {
			a.raw([]byte(zeros[typ])...).set(local)
		}
	}
	return a.buf
}

// threader writes a dispatcher's segments in their new order. A label is the
// height of the stack of open blocks just after its own was opened.
type threader struct {
	*dispatcher
	asm
	leaves []*node
	height int
	zero   []byte
	// target is an added local, set before every branch to a loop: to 0 for its
	// head, or to the position of the segment inside it that is wanted.
	target uint32
	// neverResumes is set while writing a body that is entered only at its start.
	neverResumes bool
}

func (t *threader) push(op wasm.Op) int {
	t.open(op)
	t.height++
	return t.height
}

func (t *threader) pop() {
	t.end()
	t.height--
}

// branch goes to label from inside open further blocks.
func (t *threader) branch(label, open int) { t.op(wasm.Br, uint32(t.height-label+open)) }

func (t *threader) openBlocks(nodes []*node) {
	for _, n := range slices.Backward(nodes) {
		n.label = t.push(wasm.Block)
	}
}

func (t *threader) writeNodes(nodes []*node, exit int) {
	for _, n := range nodes {
		t.pop()
		if n.children == nil {
			t.writeSegment(n.segment, exit)
		} else {
			t.writeLoop(n, exit)
		}
	}
}

func (t *threader) writeLoop(loop *node, exit int) {
	loop.head = t.push(wasm.Loop)
	t.openBlocks(loop.children)
	// Every jump into the loop is written before it, so entered is final.
	if loop.entered || !t.neverResumes {
		t.enterLoop(loop)
	}
	t.writeNodes(loop.children, exit)
	t.pop()
	loop.head = 0
}

// enterLoop goes on to the segment inside a loop that a jump is meant for.
func (t *threader) enterLoop(loop *node) {
	t.get(t.target).open(wasm.If)
	if !loop.entered {
		t.raw(t.zero...)
	}
	var list []run
	for _, child := range loop.children {
		list = append(list, run{uint32(child.position), child.label})
	}
	t.search(t.target, list, 1, t.branch)
	t.end()
}

// jump goes to a segment. running is false on the way from the function's
// entry, where no segment has run yet.
func (t *threader) jump(segment, open int, running bool) {
	leaf := t.leaves[segment]
	if loop := leaf.parent; loop.head != 0 && loop.children[0] == leaf {
		t.i32(0).set(t.target)
		t.branch(loop.head, open)
		return
	}
	outer := leaf
	for outer.parent.parent != nil && outer.parent.head == 0 {
		outer = outer.parent
	}
	switch {
	case outer == leaf:
	case outer.position == leaf.position:
		t.i32(0).set(t.target)
	default:
		t.i32(int32(leaf.position)).set(t.target)
		for n := leaf; running && n != outer; n = n.parent {
			n.parent.entered = true
		}
	}
	t.branch(outer.label, open)
}

func (t *threader) writeSegment(n, exit int) {
	s, depth := t.segments[n], 0
	// The blocks and the loop that were open around the segment.
	around := len(t.segments) - n
	relabel := func(label uint32) uint32 {
		if int(label) < depth {
			return label
		}
		return uint32(int(label) - around + t.height)
	}
	for i := range s.code {
		switch in := &s.code[i]; in.Op {
		case wasm.Br, wasm.BrIf:
			if int(in.Index) == depth+around-1 {
				t.jump(t.segmentAt(s.code[i-2].Value), depth, true)
			} else {
				t.op(in.Op, relabel(in.Index))
			}
		case wasm.BrTable:
			t.op(in.Op).count(len(in.Labels) - 1)
			for _, label := range in.Labels {
				t.u32(relabel(label))
			}
		case wasm.Block, wasm.Loop, wasm.If:
			depth++
			t.raw(in.Code...)
		case wasm.End:
			depth--
			t.end()
		default:
			t.raw(in.Code...)
		}
	}
	if s.falls && n+1 < len(t.segments) {
		t.jump(n+1, 0, true)
	} else if s.falls {
		t.branch(exit, 0)
	}
}
