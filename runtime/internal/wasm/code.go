package wasm

import "slices"

func (m *Module) parseCode(r *reader) {
	if n := r.count("function bodies", maxFunctions); n != len(m.Funcs) {
		r.fail("it has %d bodies for %d functions", n, len(m.Funcs))
		return
	}
	total := 0
	for i := range m.Funcs {
		f := &m.Funcs[i]
		body := &reader{buf: r.bytes(r.u32())}
		if len(body.buf) > maxBodyBytes {
			body.fail("it is %d bytes long; the limit is %d", len(body.buf), maxBodyBytes)
		}
		params := len(m.Types[f.Type].Params)
		for range body.count("groups of locals", maxLocals) {
			n, t := body.u32(), body.valueType()
			if uint64(n)+uint64(params+len(f.Locals)) > maxLocals {
				body.fail("it has more than %d locals", maxLocals)
				break
			}
			f.Locals = append(f.Locals, slices.Repeat([]byte{t}, int(n))...)
		}
		if total += params + len(f.Locals); total > maxTotalLocals {
			r.fail("it has more than %d locals in all", maxTotalLocals)
		}
		f.Code = body.buf[body.pos:]
		m.checkCode(body, params+len(f.Locals))
		if body.err != nil {
			r.fail("function %d: %w", len(m.Imports)+i, body.err)
		}
		if r.err != nil {
			return
		}
	}
}

// checkCode checks a body's nesting, and that what it names exists.
func (m *Module) checkCode(r *reader, locals int) {
	exists := func(what string, i uint32, n int) {
		if uint64(i) >= uint64(n) {
			r.fail("there is no %s %d", what, i)
		}
	}
	open, loops := []Op{Block}, 0
	var in Instr
	for len(open) > 0 && r.err == nil {
		switch r.instr(&in); in.Op {
		case Block, Loop, If:
			if in.Value >= 0 {
				exists("type", uint32(in.Value), len(m.Types))
			}
			if open = append(open, in.Op); len(open) > maxBlockDepth {
				r.fail("its blocks nest deeper than %d", maxBlockDepth)
			}
			if in.Op == Loop {
				if loops++; loops > maxLoopDepth {
					r.fail("its loops nest deeper than %d", maxLoopDepth)
				}
			}
		case Else:
			if open[len(open)-1] != If {
				r.fail("an else has no if")
			}
			open[len(open)-1] = Else
		case End:
			if open[len(open)-1] == Loop {
				loops--
			}
			open = open[:len(open)-1]
		case Br, BrIf:
			exists("label", in.Index, len(open))
		case BrTable:
			exists("label", slices.Max(in.Labels), len(open))
		case Call, RefFunc:
			exists("function", in.Index, m.NumFuncs())
		case CallIndirect:
			exists("type", in.Index, len(m.Types))
		case LocalGet, LocalSet, LocalTee:
			exists("local", in.Index, locals)
		case GlobalGet, GlobalSet:
			exists("global", in.Index, len(m.Globals))
		}
	}
	if r.left() > 0 {
		r.fail("there is code after its end")
	}
}
