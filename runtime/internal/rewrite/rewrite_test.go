package rewrite

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// module exports each function under its index. They take three i32 and give one.
func module(funcs ...wasm.Func) *wasm.Module {
	m := &wasm.Module{
		Types: []wasm.FuncType{{Params: "\x7f\x7f\x7f", Results: "\x7f"}}, Funcs: funcs, Memory: &wasm.Limits{Min: 1, Max: 1},
		Names: make([]string, len(funcs)),
	}
	for i := range funcs {
		m.Exports = append(m.Exports, wasm.Export{Name: fmt.Sprint(i), Index: uint32(i)})
	}
	return m
}

// pair is a module in wazero's interpreter, and its rewrite in the compiler.
type pair struct {
	t             *testing.T
	before, after api.Module
}

func newPair(t *testing.T, m *wasm.Module) pair {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	start := func(config wazero.RuntimeConfig, m *wasm.Module) api.Module {
		r := wazero.NewRuntimeWithConfig(t.Context(), config)
		t.Cleanup(func() { r.Close(context.Background()) })
		_, err := r.NewHostModuleBuilder(HostModule).NewFunctionBuilder().WithFunc(func(uint32) {}).Export(HostFunc).Instantiate(t.Context())
		check(err)
		instance, err := r.Instantiate(t.Context(), Encode(m))
		check(err)
		return instance
	}
	parsed, err := wasm.Parse(Encode(m))
	check(err)
	parsed.Names = m.Names // which Encode leaves out
	rewritten, err := Module(parsed, Options{WatchStack: true})
	check(err)
	return pair{t, start(wazero.NewRuntimeConfigInterpreter(), m), start(wazero.NewRuntimeConfig(), rewritten)}
}

func memoryOf(m api.Module) []byte {
	b, _ := m.Memory().Read(0, wasm.PageSize)
	return b
}

func (p pair) compare(function int, args ...uint64) {
	p.t.Helper()
	want, wantErr := p.before.ExportedFunction(fmt.Sprint(function)).Call(p.t.Context(), args...)
	got, gotErr := p.after.ExportedFunction(fmt.Sprint(function)).Call(p.t.Context(), args...)
	if (wantErr == nil) != (gotErr == nil) || wantErr == nil && uint32(got[0]) != uint32(want[0]) || !bytes.Equal(memoryOf(p.before), memoryOf(p.after)) {
		p.t.Fatalf("function %d of %v: got %v, %v; want %v, %v; or the memories differ", function, args, got, gotErr, want, wantErr)
	}
}

// randomDispatcher returns a function of Go's shape with any graph of jumps. Its
// result is a hash of the segments that it ran, and of pc as they saw it.
// Each segment has what extra writes.
func randomDispatcher(rng *rand.Rand, extra func(*asm)) wasm.Func {
	const pc, hash, steps, count, i32Mul, i32And = 0, 3, 4, 5, 0x6c, 0x71
	n, looped := 1+rng.IntN(14), rng.IntN(8) > 0
	var table []uint32
	for s := range n {
		for range 1 + rng.IntN(3) {
			table = append(table, uint32(s))
		}
	}
	table = table[rng.IntN(2)*rng.IntN(len(table)):]

	a := new(asm).i32(60).set(steps).open(wasm.Block)
	if looped {
		a.open(wasm.Loop)
	} else {
		a.open(wasm.Block)
	}
	for range n {
		a.open(wasm.Block)
	}
	a.get(pc).op(wasm.BrTable).count(len(table) - 1)
	for _, label := range table {
		a.u32(label)
	}
	for s := range n {
		loop := uint32(n - 1 - s)
		jump := func(depth uint32) { a.i32(rng.Int32N(int32(len(table)+3))-1).set(pc).op(wasm.Br, loop+depth) }
		a.end().get(count).i32(1).op(wasm.I32Add).set(count)
		a.get(hash).i32(31).op(i32Mul).i32(int32(s)).op(wasm.I32Add).get(pc).op(wasm.I32Add).get(count).op(wasm.I32Add).set(hash)
		a.get(steps).i32(1).op(wasm.I32Sub).op(wasm.LocalTee, steps).op(wasm.I32Eqz).op(wasm.BrIf, loop+1)
		extra(a)
		for range rng.IntN(3) {
			a.get(hash).i32(1 << rng.IntN(5)).op(i32And).open(wasm.If)
			switch rng.IntN(40) {
			case 0: // not a jump with a known target
				a.get(hash).i32(7).op(i32And).set(pc).op(wasm.Br, loop+1)
			case 1, 2:
				a.get(hash).op(wasm.BrTable, 1, 0, loop+2)
			case 3, 4:
				a.get(hash).op(wasm.Br, loop+3)
			default:
				jump(1)
			}
			a.end()
		}
		if rng.IntN(4) == 0 {
			jump(0)
		}
	}
	a.end().get(hash).i32(1).op(wasm.I32Add).op(wasm.Return).end().get(hash).end()
	return wasm.Func{Locals: []byte{wasm.I32, wasm.I32, wasm.I32}, Code: a.buf}
}

func randomDispatchers(n int) (funcs []wasm.Func) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range n {
		funcs = append(funcs, randomDispatcher(rng, func(*asm) {}))
	}
	return funcs
}

func TestThreadingKeepsResults(t *testing.T) {
	funcs, threaded := randomDispatchers(1000), 0
	m := module(funcs...)
	for i := 0; i < len(funcs); i += 2 {
		m.Names[i] = "main.hot"
	}
	if hot := hotFunctions(m); !hot[0] || hot[1] {
		t.Fatal("the test does not cover functions written both once and twice")
	}
	p := newPair(t, m)
	for i, f := range funcs {
		code, _ := wasm.Decode(nil, f.Code)
		if _, ok := thread(f, 3, code, false); ok {
			threaded++
		}
		for pc := range uint64(32) {
			p.compare(i, uint64(uint32(pc-1)), 0, 0)
		}
	}
	if threaded < len(funcs)/2 || threaded == len(funcs) {
		t.Errorf("%d of %d functions were threaded, so one of the paths is hardly tested", threaded, len(funcs))
	}
}

// bulkFuncs are, for each length, a copy and a fill of it; then a copy of any length.
func bulkFuncs() (funcs []wasm.Func) {
	for n := range int32(maxInlineBytes + 2) {
		funcs = append(funcs,
			wasm.Func{Code: new(asm).get(0).get(1).i32(n).op(wasm.MemoryCopy, 0, 0).i32(0).end().buf},
			wasm.Func{Code: new(asm).get(0).i32(-n).i32(n).op(wasm.MemoryFill, 0).i32(0).end().buf})
	}
	return append(funcs, wasm.Func{Code: new(asm).get(0).get(1).get(2).op(wasm.MemoryCopy, 0, 0).i32(0).end().buf})
}

func TestShortCopiesKeepResults(t *testing.T) {
	funcs := bulkFuncs()
	p, noise := newPair(t, module(funcs...)), rand.NewChaCha8([32]byte{})
	for n := range uint64(len(funcs) / 2) {
		edge := wasm.PageSize - n
		for _, at := range [][2]uint64{{100, 400}, {100, 103}, {103, 100}, {edge, 0}, {edge + 1, 0}, {0, edge}, {0, edge + 1}} {
			_, _ = noise.Read(memoryOf(p.before))
			copy(memoryOf(p.after), memoryOf(p.before))
			for _, f := range []int{len(funcs) - 1, int(2 * n), int(2*n + 1)} {
				p.compare(f, at[0], at[1], n)
			}
		}
	}
}

func TestVectorMemchr(t *testing.T) {
	// The plainest memchr stands in for Go's.
	a := new(asm).open(wasm.Loop).get(2).op(wasm.I32Eqz).open(wasm.If).i32(0).op(wasm.Return).end()
	a.get(0).access(wasm.I32Load8U, 0).get(1).op(wasm.I32Eq).open(wasm.If).get(0).op(wasm.Return).end()
	a.get(0).i32(1).op(wasm.I32Add).set(0).get(2).i32(1).op(wasm.I32Sub).set(2).op(wasm.Br, 0).end().op(wasm.Unreachable).end()
	plain := wasm.Func{Locals: []byte(memchrLocals), Code: a.buf}
	p := pair{t, newPair(t, module(plain)).before, newPair(t, module(vectorMemchr(plain))).after}
	rng := rand.New(rand.NewPCG(2, 2))
	for i := range memoryOf(p.before) {
		memoryOf(p.before)[i] = byte(rng.IntN(40))
	}
	copy(memoryOf(p.after), memoryOf(p.before))
	for range 5000 {
		p.compare(0, wasm.PageSize+2-rng.Uint64N(150), rng.Uint64N(42)+256*(rng.Uint64N(20)/19), rng.Uint64N(70))
	}
}

func TestJoinedDataKeepsMemory(t *testing.T) {
	for _, offsets := range [][]int64{{5, 8, 20, 1000, 1004}, {20, 5, 19}} {
		m := module(wasm.Func{Code: new(asm).i32(0).end().buf})
		m.Data = vector(offsets, func(a *asm, at int64) { a.raw(0).i32(int32(at)).end().sized([]byte{1, 2, byte(at)}) })
		newPair(t, m).compare(0, 0, 0, 0)
	}
}

func TestVersionFollowsOutput(t *testing.T) {
	const version, hash = 8, "811912f15c95a7d4"
	in := callingModule(rand.New(rand.NewPCG(3, 3)))
	in.Funcs = slices.Concat(in.Funcs, randomDispatchers(20), bulkFuncs())
	in.Names = append(in.Names, make([]string, len(in.Funcs)-len(in.Names))...)
	m, err := Module(in, Options{WatchStack: true})
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(Encode(m)))[:16]; got != hash || Version != version {
		t.Errorf("the output's hash is %s: raise Version, so that cached code is rebuilt, and record both here", got)
	}
}
