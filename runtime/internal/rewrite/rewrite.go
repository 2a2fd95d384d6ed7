// Package rewrite turns an admitted module into the one that an engine runs.
// The result computes the same, but reports to the host at bounded intervals,
// has a bounded table, runs no code while it is instantiated, and is faster if
// it came from Go's compiler. Functions that bear the names of Go's are trusted
// to keep two of its habits, on pain of a trap: see unwinders and foldAddresses.
package rewrite

import (
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// Version is part of the compile cache's key. It must rise whenever admission
// or the rewrite changes.
const Version = 8

// A rewritten module imports one more function, (event i32) -> (), after its
// own imports; and exports its start function instead of running it.
const (
	HostModule  = "millrace"
	HostFunc    = "event"
	ExportStart = "millrace:start"
)

// The events that a rewritten module reports.
const (
	EventTick          = iota // it has done some work; the host may stop it
	EventGrowthRefused        // memory.grow failed
	EventStackMoved           // its stack may have grown by some megabytes; the engine must look
	EventClock                // the author's code reads the clock
	EventRandom               // the author's code uses randomness
	EventExcuseClock          // the next reading of the clock is a library's, and reaches no row
	EventExcuseRandom         // likewise, the next request for random bytes
)

// Options fit the rewrite to an engine.
type Options struct {
	// WatchStack adds EventStackMoved, for an engine whose own limit on the stack is too high.
	WatchStack bool
}

// rewriter holds the indexes of what is added. All of it but the import comes
// after the module's own entries, where admission has shown that the module
// names nothing; renumbering keeps the import out of reach too.
type rewriter struct {
	Options
	in    *wasm.Module
	types []wasm.FuncType

	event, refuel, copy, grow uint32 // functions
	fuel, stack, drawn        uint32 // globals
}

// Module rewrites m.
func Module(m *wasm.Module, opts Options) (*wasm.Module, error) {
	m, events, err := markUses(m)
	if err != nil {
		return nil, err
	}
	next, globals := uint32(m.NumFuncs())+1, uint32(len(m.Globals))
	w := &rewriter{
		Options: opts, in: m, types: slices.Clone(m.Types),
		event: uint32(len(m.Imports)), refuel: next, copy: next + 1, grow: next + 2,
		fuel: globals, stack: globals + 1, drawn: globals + 2,
	}
	out := &wasm.Module{Memory: m.Memory, DataCount: m.DataCount, Data: joinData(m)}
	out.Imports = append(slices.Clone(m.Imports), wasm.Import{Module: HostModule, Name: HostFunc, Type: w.signature(1, 0)})

	var code []wasm.Instr
	hot, t := hotFunctions(m), newTuner(m)
	for i, f := range t.Funcs {
		var err error
		if code, err = wasm.Decode(code[:0], f.Code); err == nil {
			if threaded, ok := thread(f, len(m.Types[f.Type].Params), code, false); ok {
				f = threaded
				code, err = wasm.Decode(code[:0], f.Code)
			}
		}
		if err == nil && hot[i] {
			f = t.tune(i, f)
			code, err = wasm.Decode(code[:0], f.Code)
		}
		if err != nil {
			return nil, fmt.Errorf("rewrite function %d: %w", len(m.Imports)+i, err)
		}
		out.Funcs = append(out.Funcs, w.meter(f, code, events[i]))
	}
	out.Funcs = append(out.Funcs, w.refuelFunc())
	if m.Memory != nil {
		out.Funcs = append(out.Funcs, w.copyFunc(), w.growFunc())
	}
	out.Types = w.types

	if m.Table != nil {
		out.Table = new(*m.Table)
		out.Table.Max = min(m.Table.Max, wasm.MaxTableSlots)
	}
	for _, g := range m.Globals {
		g.Init.Func = w.renumber(g.Init.Func)
		out.Globals = append(out.Globals, g)
	}
	out.Globals = append(out.Globals,
		wasm.Global{Type: wasm.I64, Mutable: 1, Init: wasm.Const{Code: new(asm).i64(fuelPerTick).end().buf}},
		wasm.Global{Type: wasm.I32, Mutable: 1, Init: wasm.Const{Code: new(asm).i32(0).end().buf}},
		wasm.Global{Type: wasm.I32, Mutable: 1, Init: wasm.Const{Code: new(asm).i32(0).end().buf}})
	for _, e := range m.Exports {
		if e.Kind == wasm.KindFunc {
			e.Index = w.renumber(e.Index)
		}
		if e.Name == ExportStart {
			return nil, fmt.Errorf("it exports %q, a name that the host reserves", e.Name)
		}
		out.Exports = append(out.Exports, e)
	}
	if m.Start != nil {
		out.Exports = append(out.Exports, wasm.Export{Name: ExportStart, Index: w.renumber(*m.Start)})
	}
	for _, e := range m.Elements {
		e.Items = slices.Clone(e.Items)
		for i := range e.Items {
			e.Items[i].Func = w.renumber(e.Items[i].Func)
		}
		out.Elements = append(out.Elements, e)
	}
	// Empty names hide what was added from stack traces.
	for i, name := range m.Names {
		if name == "" {
			name = fmt.Sprintf("function %d", i)
		}
		out.Names = append(out.Names, name)
	}
	out.Names = slices.Insert(out.Names, int(w.event), "")
	return out, nil
}

// renumber makes room for the added import.
func (w *rewriter) renumber(function uint32) uint32 {
	if function >= w.event {
		return function + 1
	}
	return function
}

// signature returns the index of a type that takes and gives only i32.
func (w *rewriter) signature(params, results int) uint32 {
	i32s := func(n int) string { return string(slices.Repeat([]byte{wasm.I32}, n)) }
	return w.typeIndex(wasm.FuncType{Params: i32s(params), Results: i32s(results)})
}

func (w *rewriter) typeIndex(t wasm.FuncType) uint32 {
	i := slices.Index(w.types, t)
	if i < 0 {
		i, w.types = len(w.types), append(w.types, t)
	}
	return uint32(i)
}
