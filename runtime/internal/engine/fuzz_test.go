//go:build cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64))

package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/bytecodealliance/wasmtime-go/v44"

	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

func seed(i int) []byte { return fmt.Append(nil, "seed ", i) }

// judge validates a parsed file, and fails unless wasmtime's validator agrees.
func judge(t *testing.T, m *wasm.Module, file []byte) bool {
	t.Helper()
	ours, theirs := m.Validate(), wasmtime.ModuleValidate(sharedEngine(), file)
	if (ours == nil) != (theirs == nil) && !errors.Is(ours, wasm.ErrMisplaced) {
		t.Fatalf("admission: %v\nwasmtime: %v", ours, theirs)
	}
	return ours == nil
}

func generated(t *testing.T, seed []byte, size int) *wasm.Module {
	t.Helper()
	m, err := valid(generate(seed, size))
	if err != nil {
		t.Fatalf("a generated module is refused: %v", err)
	}
	return m
}

// FuzzAdmission gives any bytes to admission. What that lets in, both engines must run alike.
func FuzzAdmission(f *testing.F) {
	for i := range 12 {
		f.Add(generate(seed(i), 1+2*i))
	}
	for _, text := range edgeModules {
		f.Add(assemble(f, text))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		m, err := wasm.Parse(file)
		runtime.ReadMemStats(&after)
		// A few bytes may declare the million locals that a module is allowed.
		if used := after.TotalAlloc - before.TotalAlloc; used > uint64(200*len(file)+8<<20) {
			t.Fatalf("parsing %d bytes allocated %d", len(file), used)
		}
		if err == nil && judge(t, m, file) && runnable(m) {
			compareEngines(t, m)
		}
	})
}

// FuzzGenerated runs generated programs on both engines.
func FuzzGenerated(f *testing.F) {
	for i := range 20 {
		f.Add(seed(i))
	}
	f.Fuzz(func(t *testing.T, seed []byte) { compareEngines(t, generated(t, seed, 120)) })
}

// FuzzMutated changes the instructions of generated programs. Admission must judge
// each change as wasmtime does; those that are valid are kept, and run on both engines.
func FuzzMutated(f *testing.F) {
	for i := range 20 {
		f.Add(seed(i))
	}
	f.Fuzz(func(t *testing.T, seed []byte) { compareEngines(t, mutated(t, seed)) })
}

func mutated(t *testing.T, seed []byte) *wasm.Module {
	t.Helper()
	m, r := generated(t, seed, 40), newRand(append([]byte("mutate"), seed...))
	for range 100 {
		f := &m.Funcs[r.IntN(len(m.Funcs))]
		old, list := f.Code, instructions(*f)
		at, other := r.IntN(len(list)), r.IntN(len(list))
		span := slices.Clone(list[other:min(other+1+r.IntN(4), len(list))])
		switch r.IntN(7) {
		case 0:
			list = slices.Delete(list, at, min(at+len(span), len(list)))
		case 1:
			list = slices.Insert(list, at, span...)
		case 2:
			list[at], list[other] = list[other], list[at]
		case 3:
			list = slices.Insert(list, at, wasm.Instr{Code: []byte(pick(r, "\x00", "\x0f", "\x0c\x00", "\x0c\x01", "\x1a", "\x1b", "\x0e\x01\x00\x01"))})
		case 4:
			list[at] = list[other]
		default:
			list[at].Code = slices.Clone(list[at].Code)
			list[at].Code[r.IntN(len(list[at].Code))] += byte(pick(r, 1, -1, 2, r.IntN(256)))
		}
		f.Code = join(list)
		file := rewrite.Encode(m)
		if changed, err := wasm.Parse(file); err == nil && judge(t, changed, file) {
			m = changed
		} else {
			f.Code = old
		}
	}
	if r.IntN(3) == 0 {
		pad(m, r)
	}
	return m
}

// pad spells operands in more bytes than they need. An engine that lost its place
// in such an instruction would run code that was never metered.
func pad(m *wasm.Module, r *rand.Rand) {
	for i, f := range m.Funcs {
		list := instructions(f)
		for n, in := range list {
			at := r.IntN(len(in.Code))
			longer := slices.Concat(in.Code[:at], []byte{in.Code[at] | 0x80, 0}, in.Code[at+1:])
			if got, err := wasm.Decode(nil, longer); err == nil && len(got) == 1 {
				if got[0].Code = in.Code; reflect.DeepEqual(got[0], in) {
					list[n].Code = longer
				}
			}
		}
		m.Funcs[i].Code = join(list)
	}
}

func join(list []wasm.Instr) (c code) {
	for _, in := range list {
		c.raw(in.Code...)
	}
	return c
}

// FuzzRewrite compares programs with their rewrites, on one engine.
func FuzzRewrite(f *testing.F) {
	for i := range 20 {
		f.Add(seed(i))
	}
	f.Fuzz(compareRewrite)
}

func compareRewrite(t *testing.T, seed []byte) {
	m, r := generated(t, seed, 60), newRand(seed)
	if r.IntN(3) == 0 {
		m = mutated(t, seed)
	}
	for past := range 4 {
		wantOverreachRefused(t, m, r.IntN(len(m.Funcs)), past)
	}
	if r.IntN(2) == 0 {
		m.Names = slices.Repeat([]string{"main.hot"}, len(m.Names))
	}
	canonicalise(m)
	m.Table.Max = min(m.Table.Max, wasm.MaxTableSlots)
	out := rewritten(t, m, rewrite.Options{WatchStack: r.IntN(2) == 0})
	wantMetered(t, m, out)
	compare(t, m, start(t, "the rewrite", wasmtimeEngine{}, out, testPages), start(t, "the original", wasmtimeEngine{}, m, testPages), false)
}

// wantOverreachRefused makes m name what lies past its own entries, where the
// rewrite puts the counter and the code that works it.
func wantOverreachRefused(t *testing.T, m *wasm.Module, at, past int) {
	t.Helper()
	f := m.Funcs[at]
	function, global, typ := m.NumFuncs()+past, len(m.Globals)+past, len(m.Types)+past
	local := len(m.Types[f.Type].Params) + len(f.Locals) + past
	refuse := func(what string, change func(*wasm.Module)) {
		changed := *m
		change(&changed)
		if _, err := wasm.Parse(rewrite.Encode(&changed)); err == nil {
			t.Fatalf("%s, %d past the end, is admitted", what, past)
		}
	}
	for op, operands := range map[wasm.Op][]int{
		wasm.GlobalGet: {global}, wasm.GlobalSet: {global}, wasm.LocalGet: {local}, wasm.LocalSet: {local}, wasm.LocalTee: {local},
		wasm.Call: {function}, wasm.RefFunc: {function}, wasm.CallIndirect: {typ, 0},
		wasm.Br: {1 + past}, wasm.BrIf: {1 + past}, wasm.BrTable: {1, 1 + past, 0},
	} {
		refuse(fmt.Sprintf("the instruction %#x", op), func(m *wasm.Module) {
			var c code
			c.op(op, operands...)
			m.Funcs = slices.Clone(m.Funcs)
			m.Funcs[at].Code = append(c, f.Code...)
		})
	}
	reference := wasm.Const{Func: uint32(function)}
	refuse("an exported function", func(m *wasm.Module) { m.Exports = []wasm.Export{{Index: uint32(function)}} })
	refuse("an exported global", func(m *wasm.Module) { m.Exports = []wasm.Export{{Kind: wasm.KindGlobal, Index: uint32(global)}} })
	refuse("a global's function", func(m *wasm.Module) {
		m.Globals = append(slices.Clone(m.Globals), wasm.Global{Type: wasm.FuncRef, Init: reference})
	})
	for i := range m.Elements {
		refuse("an element", func(m *wasm.Module) {
			m.Elements = slices.Clone(m.Elements)
			m.Elements[i].Items = []wasm.Const{reference}
		})
	}
}

// wantMetered checks that every loop of the rewrite is charged, that the module's
// own functions only ever lower the counter, and that it holds no added function.
func wantMetered(t *testing.T, m, out *wasm.Module) {
	t.Helper()
	fuel := uint32(len(m.Globals))
	own := func(function uint32) {
		if int(function) == len(m.Imports) || int(function) > m.NumFuncs() {
			t.Fatalf("the module refers to the added function %d", function)
		}
	}
	for i, f := range out.Funcs[:len(m.Funcs)] {
		list := instructions(f)
		for n, in := range list {
			switch {
			case in.Op == wasm.RefFunc:
				own(in.Index)
			case in.Op == wasm.Loop && (list[n+1].Op != wasm.GlobalGet || list[n+1].Index != fuel || list[n+2].Value <= 0):
				t.Fatalf("function %d has a free loop", i)
			case in.Op == wasm.GlobalSet && in.Index == fuel && (list[n-2].Op != wasm.I64Sub || list[n+4].Op != wasm.If):
				t.Fatalf("function %d sets the counter", i)
			}
		}
	}
	for _, e := range out.Elements {
		for _, item := range e.Items {
			if item.Code == nil {
				own(item.Func)
			}
		}
	}
}

// Without this, the generator could decay into programs that trap at once.
func TestGeneratedProgramsEndInManyWays(t *testing.T) {
	endings, calls := map[string]int{}, 0
	for i := range 100 {
		for _, ending := range compareEngines(t, generated(t, seed(100+i), 60)) {
			endings[ending]++
			calls++
		}
	}
	if t.Log(endings); endings["<nil>"] < calls/2 || len(endings) < 6 {
		t.Errorf("the calls ended so: %v", endings)
	}
}
