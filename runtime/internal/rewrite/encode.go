package rewrite

import "github.com/millrace-project/millrace/runtime/internal/wasm"

// Encode returns the binary form of a rewritten module, with no custom sections.
func Encode(m *wasm.Module) []byte {
	a := new(asm).raw([]byte(wasm.Header)...)
	a.section(wasm.SectionType, vector(m.Types, func(a *asm, t wasm.FuncType) {
		a.raw(0x60).sized([]byte(t.Params)).sized([]byte(t.Results))
	}))
	a.section(wasm.SectionImport, vector(m.Imports, func(a *asm, im wasm.Import) {
		a.sized([]byte(im.Module)).sized([]byte(im.Name)).raw(wasm.KindFunc).u32(im.Type)
	}))
	a.section(wasm.SectionFunction, vector(m.Funcs, func(a *asm, f wasm.Func) { a.u32(f.Type) }))
	if t := m.Table; t != nil {
		a.section(wasm.SectionTable, new(asm).raw(1, t.Type, 1).u32(t.Min).u32(t.Max).buf)
	}
	if l := m.Memory; l != nil {
		a.section(wasm.SectionMemory, new(asm).raw(1, 1).u32(l.Min).u32(l.Max).buf)
	}
	a.section(wasm.SectionGlobal, vector(m.Globals, func(a *asm, g wasm.Global) {
		a.raw(g.Type, g.Mutable).constant(g.Init)
	}))
	a.section(wasm.SectionExport, vector(m.Exports, func(a *asm, e wasm.Export) {
		a.sized([]byte(e.Name)).raw(e.Kind).u32(e.Index)
	}))
	a.section(wasm.SectionElement, vector(m.Elements, (*asm).element))
	a.section(wasm.SectionDataCount, m.DataCount)
	a.section(wasm.SectionCode, vector(m.Funcs, (*asm).body))
	a.section(wasm.SectionData, m.Data)
	return a.buf
}

func (a *asm) constant(c wasm.Const) {
	if c.Code == nil {
		a.op(wasm.RefFunc, c.Func).end()
	} else {
		a.raw(c.Code...)
	}
}

func (a *asm) element(e wasm.Element) {
	a.raw(e.Head...).count(len(e.Items))
	for _, item := range e.Items {
		if e.Exprs {
			a.constant(item)
		} else {
			a.u32(item.Func)
		}
	}
}

func (a *asm) body(f wasm.Func) {
	type group struct {
		count int
		typ   byte
	}
	var groups []group
	for i, t := range f.Locals {
		if i == 0 || t != f.Locals[i-1] {
			groups = append(groups, group{typ: t})
		}
		groups[len(groups)-1].count++
	}
	locals := new(asm).count(len(groups))
	for _, g := range groups {
		locals.count(g.count).raw(g.typ)
	}
	a.count(len(locals.buf) + len(f.Code)).raw(locals.buf...).raw(f.Code...)
}
