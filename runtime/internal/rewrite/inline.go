package rewrite

import (
	"slices"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// These bound what inlining adds to a function and to a module.
const (
	maxInlined     = 6 << 10 // bytes of a callee, with all that is inlined in it
	maxInlineDepth = 4
	maxHotLocals   = 256
	maxAddedBytes  = 128 << 10
)

// tuner speeds up a module's hot functions. Metering comes afterwards and does
// not rely on it.
type tuner struct {
	*wasm.Module
	// direct has the bodies that were made for ordinary calls, by position in Funcs.
	direct map[int]*wasm.Func
	// resumable marks those among them that start with a switch on their first argument.
	resumable map[int]bool
	added     int
}

func newTuner(m *wasm.Module) *tuner {
	t := &tuner{Module: new(*m), direct: map[int]*wasm.Func{}, resumable: map[int]bool{}}
	t.Funcs = slices.Clone(m.Funcs)
	for i, f := range m.Funcs {
		if isMemchr(f, m.Types[f.Type]) {
			t.Funcs[i] = vectorMemchr(f)
		}
	}
	return t
}

// tune returns hot function i with two bodies: general, and one for an ordinary
// call. In the second nothing jumps in after a call, so the engine can keep
// values in registers there.
func (t *tuner) tune(i int, general wasm.Func) wasm.Func {
	typ, direct := t.Types[general.Type], t.directBody(i, 0)
	if direct == nil {
		return general
	}
	if len(t.Globals) > 0 && t.Globals[stackPointer].Type == wasm.I32 && t.Globals[stackPointer].Mutable == 1 {
		direct = new(holdStackPointer(*direct, typ))
	}
	if !t.resumable[i] {
		return *direct
	}
	a := new(asm).get(0).op(wasm.I32Eqz).op(wasm.If).raw(typ.Results[0])
	a.raw(direct.Code[:len(direct.Code)-1]...).op(wasm.Else).raw(general.Code...).end()
	// The direct body's locals start with those of the general one.
	return wasm.Func{Type: general.Type, Locals: direct.Locals, Code: a.buf}
}

// stackPointer is the global that Go changes four times for each call.
const stackPointer = 0

// holdStackPointer keeps that global in a local, except while other functions run.
func holdStackPointer(f wasm.Func, typ wasm.FuncType) wasm.Func {
	a, held := new(asm), uint32(len(typ.Params)+len(f.Locals))
	load := func() *asm { return a.op(wasm.GlobalGet, stackPointer).set(held) }
	store := func() *asm { return a.get(held).op(wasm.GlobalSet, stackPointer) }
	load().op(wasm.Block).raw(typ.Results[0])
	code, _ := wasm.Decode(nil, f.Code)
	for _, in := range code {
		switch {
		case in.Op == wasm.GlobalGet && in.Index == stackPointer:
			a.get(held)
		case in.Op == wasm.GlobalSet && in.Index == stackPointer:
			a.set(held)
		case in.Op == wasm.Call || in.Op == wasm.CallIndirect:
			store().raw(in.Code...)
			load()
		case in.Op == wasm.Return:
			store().raw(in.Code...)
		default:
			a.raw(in.Code...)
		}
	}
	return wasm.Func{Type: f.Type, Locals: append(slices.Clone(f.Locals), wasm.I32), Code: store().end().buf}
}

func setsFirstLocal(in wasm.Instr) bool {
	return (in.Op == wasm.LocalSet || in.Op == wasm.LocalTee) && in.Index == 0
}

// directBody returns function i with its small callees inlined, or nil. If the
// function is resumable, the body is right only for a first argument of 0.
func (t *tuner) directBody(i, depth int) *wasm.Func {
	if f, ok := t.direct[i]; ok || depth > maxInlineDepth {
		return f
	}
	t.direct[i] = nil // which ends recursion
	f := t.Funcs[i]
	typ := t.Types[f.Type]
	if len(typ.Results) != 1 || slices.ContainsFunc(f.Locals, func(local byte) bool { return zeros[local] == "" }) {
		return nil
	}
	code, _ := wasm.Decode(nil, f.Code)
	if _, at, ok := findSwitch(code); ok {
		if len(typ.Params) == 0 || code[at-1].Index != 0 || slices.ContainsFunc(code[:at], setsFirstLocal) {
			return nil
		}
		if f, ok = thread(f, len(typ.Params), code, true); !ok {
			return nil
		}
		code, _ = wasm.Decode(nil, f.Code)
		t.resumable[i] = true
	}
	t.direct[i] = t.expand(f, foldAddresses(code), depth)
	return t.direct[i]
}

// expand returns f with calls inlined in its code.
func (t *tuner) expand(f wasm.Func, code []wasm.Instr, depth int) *wasm.Func {
	a, params, locals := new(asm), len(t.Types[f.Type].Params), slices.Clone(f.Locals)
	loops, offset, loopEnd, trapAt := loopSizes(code), 0, 0, -1
	for n, in := range code {
		loopEnd, offset = max(loopEnd, offset+loops[n]), offset+len(in.Code)
		if length := t.deadEnd(code[n:]); length > 0 {
			trapAt = n + length
		} else if n == trapAt {
			// The engine then moves the if out of the way, and saves no register for it.
			a.op(wasm.Unreachable)
		}
		// A callee's loops are for its rare cases.
		if in.Op == wasm.Call && n > 0 && (depth == 0 || offset > loopEnd) && len(locals) < maxHotLocals {
			if callee := t.callee(in.Index, code[n-1], depth); callee != nil {
				typ, before := t.Types[callee.Type], len(a.buf)
				a.inline(callee, typ, uint32(params+len(locals)))
				locals = append(append(locals, typ.Params...), callee.Locals...)
				t.added += len(a.buf) - before
				continue
			}
		}
		a.raw(in.Code...)
	}
	return &wasm.Func{Type: f.Type, Locals: locals, Code: a.buf}
}

// callee returns the body to put in place of a call that follows last, or nil.
func (t *tuner) callee(function uint32, last wasm.Instr, depth int) *wasm.Func {
	i := int(function) - len(t.Imports)
	if i < 0 || !slices.Contains(inlinedNames, t.Names[function]) || len(t.Funcs[i].Code) > maxInlined || t.added > maxAddedBytes {
		return nil
	}
	f := t.directBody(i, depth+1)
	switch {
	case f == nil || len(f.Code) > maxInlined || len(f.Locals) > maxHotLocals:
		return nil
	case t.resumable[i] && (len(t.Types[f.Type].Params) != 1 || last.Op != wasm.I32Const || last.Value != 0):
		return nil
	}
	return f
}

// inline writes f in place of a call. Its arguments and locals start at first.
func (a *asm) inline(f *wasm.Func, typ wasm.FuncType, first uint32) {
	for i := len(typ.Params) - 1; i >= 0; i-- {
		a.set(first + uint32(i))
	}
	for i, local := range f.Locals {
		a.raw([]byte(zeros[local])...).set(first + uint32(len(typ.Params)+i))
	}
	a.op(wasm.Block).raw(typ.Results[0])
	code, _ := wasm.Decode(nil, f.Code)
	open := uint32(0)
	for _, in := range code {
		switch in.Op {
		case wasm.LocalGet, wasm.LocalSet, wasm.LocalTee:
			a.op(in.Op, first+in.Index)
			continue
		case wasm.Return:
			a.op(wasm.Br, open)
			continue
		case wasm.Block, wasm.Loop, wasm.If:
			open++
		case wasm.End:
			open--
		}
		a.raw(in.Code...)
	}
}

// deadEnd returns the position of the end of an if that starts code, if all
// that it does is to call a function that never returns normally; or else 0.
func (t *tuner) deadEnd(code []wasm.Instr) int {
	if code[0].Op != wasm.If || !code[0].IsVoid() {
		return 0
	}
	unwinds := false
	for i := 1; ; i++ {
		switch in := &code[i]; {
		case in.Op == wasm.Call:
			unwinds = slices.Contains(unwinders, t.Names[in.Index])
		case unwinds && in.Op == wasm.BrIf && code[i+1].Op == wasm.End:
			return i + 1
		case in.Op >= wasm.Block && in.Op <= wasm.CallIndirect:
			return 0
		}
	}
}
