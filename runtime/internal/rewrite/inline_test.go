package rewrite

import (
	"math/rand/v2"
	"testing"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// The functions of a callingModule: one that unwinds, the callees, then the hot callers.
const firstCallee, firstCaller, lastCaller = 1, 4, 6

// callingModule has functions of Go's shape, each of which may call those before
// it, move the stack pointer, use the stack, and unwind.
func callingModule(rng *rand.Rand) *wasm.Module {
	const hash, i32And = 3, 0x71
	sp := func(a *asm) *asm { return a.op(wasm.GlobalGet, stackPointer) }
	slot := func(a *asm) *asm {
		return sp(a).op(wasm.I64ExtendI32U).i64(rng.Int64N(200) - 8).op(wasm.I64Add).op(wasm.I32WrapI64)
	}
	mix := func(a *asm) { a.get(hash).op(wasm.I32Add).set(hash) }
	funcs := []wasm.Func{{Type: 1, Code: new(asm).i32(512).op(wasm.GlobalSet, stackPointer).i32(1).end().buf}}
	for n := firstCallee; n <= lastCaller; n++ {
		f := randomDispatcher(rng, func(a *asm) {
			switch rng.IntN(7) {
			case 0:
				sp(a).get(hash).op(wasm.I32Add).i32(0xff8).op(i32And).i32(8).op(wasm.I32Add).op(wasm.GlobalSet, stackPointer)
			case 1:
				slot(slot(a)).access(wasm.I32Load, 0).get(hash).op(wasm.I32Add).access(wasm.I32Store, rng.Uint32N(2))
			case 2:
				mix(sp(slot(a).access(wasm.I32Load8U, rng.Uint32N(2))).op(wasm.I32Add))
			case 3:
				mix(a.i32(rng.Int32N(4)/3*rng.Int32N(9)).op(wasm.Call, rng.Uint32N(uint32(min(n, firstCaller)))))
			case 4:
				a.open(wasm.Block).get(hash).i32(2).op(i32And).open(wasm.If)
				a.i32(0).op(wasm.Call, 0).op(wasm.BrIf, 1).end()
				mix(a.i32(1))
				a.end()
			case 5: // an address that is not used as one
				mix(slot(a))
			}
		})
		if n < firstCaller {
			f.Type, f.Locals = 1, append(f.Locals, wasm.I32, wasm.I32)
		}
		funcs = append(funcs, f)
	}
	m := module(funcs...)
	m.Types = append(m.Types, wasm.FuncType{Params: "\x7f", Results: "\x7f"})
	m.Globals = []wasm.Global{{Type: wasm.I32, Mutable: 1, Init: wasm.Const{Code: new(asm).i32(64).end().buf}}}
	m.Names = []string{"runtime.sigpanic", "memeqbody", "memchr", "internal_stringslite.Cut", "main.a", "main.b", "main.c"}
	return m
}

func TestTuningKeepsResults(t *testing.T) {
	rng, inlined := rand.New(rand.NewPCG(4, 4)), 0
	for range 100 {
		m := callingModule(rng)
		p, tuner := newPair(t, m), newTuner(m)
		for f := firstCaller; f <= lastCaller; f++ {
			tuner.directBody(f, 0)
			for _, pc := range []uint64{0, 0, 0, 1, 5, 0} {
				p.compare(f, pc, 0, 0)
			}
		}
		if tuner.added > 0 {
			inlined++
		}
	}
	if inlined < 30 {
		t.Errorf("only %d of 100 modules had a call inlined", inlined)
	}
}

func TestInliningIsBounded(t *testing.T) {
	callee, caller := new(asm), new(asm).i32(0)
	for range maxInlined / 4 {
		callee.get(0).op(wasm.Drop)
	}
	for range maxHotFunction / 8 {
		caller.i32(0).i32(0).op(wasm.Call, 0)
	}
	// The callee also calls itself.
	callee.get(0).get(1).get(2).op(wasm.Call, 0)
	funcs, names := []wasm.Func{{Code: callee.end().buf}}, []string{"memchr"}
	for caller.end(); len(funcs) < 8; {
		funcs, names = append(funcs, wasm.Func{Code: caller.buf}), append(names, "main.hot")
	}
	m := module(funcs...)
	m.Names = names
	out, err := Module(m, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if added := len(Encode(out)) - len(Encode(m)); added < maxAddedBytes/2 || added > 2*maxAddedBytes {
		t.Errorf("inlining added %d bytes, with a bound of %d", added, maxAddedBytes)
	}
}
