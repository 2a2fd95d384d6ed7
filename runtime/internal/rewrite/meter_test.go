package rewrite

import (
	"bytes"
	"context"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// The host can stop a guest only at a tick, so each kind of work must bring them on.
func TestAllWorkIsCounted(t *testing.T) {
	// Each case does size bytes of work a turn, mostly in a few bytes of code.
	const turns, size = 1000, 50_000
	nops := bytes.Repeat([]byte{byte(wasm.Nop)}, size)
	for name, turn := range map[string]*asm{
		"a long loop":      new(asm).raw(nops...),
		"a long function":  new(asm).i32(0).i32(0).i32(0).op(wasm.Call, 1).op(wasm.Drop),
		"a copy":           new(asm).i32(0).i32(0).get(1).op(wasm.MemoryCopy, 0, 0),
		"a constant copy":  new(asm).i32(0).i32(0).i32(size).op(wasm.MemoryCopy, 0, 0),
		"a fill":           new(asm).i32(0).i32(0).get(1).op(wasm.MemoryFill, 0),
		"a constant fill":  new(asm).i32(0).i32(0).i32(size).op(wasm.MemoryFill, 0),
		"a segment's copy": new(asm).i32(0).i32(0).get(1).op(wasm.MemoryInit, 0, 0),
		"growth":           new(asm).i32(0).op(wasm.MemoryGrow, 0).op(wasm.Drop),
	} {
		loop := new(asm).open(wasm.Loop).raw(turn.buf...)
		loop.get(0).i32(1).op(wasm.I32Sub).op(wasm.LocalTee, 0).op(wasm.BrIf, 0).end().i32(0).end()
		m := module(wasm.Func{Code: loop.buf}, wasm.Func{Code: new(asm).raw(nops...).i32(0).end().buf})
		m.DataCount, m.Data = []byte{1}, new(asm).raw(1, 1).sized(nops).buf
		if got, want := ticks(t, m, turns, size, 0), turns*size/fuelPerTick; got < want {
			t.Errorf("%s: %d ticks, want at least %d", name, got, want)
		}
	}
}

// ticks rewrites m, calls its first function, and counts the ticks.
func ticks(t *testing.T, m *wasm.Module, args ...uint64) (n int) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	m, err := wasm.Parse(Encode(m))
	check(err)
	m, err = Module(m, Options{})
	check(err)
	r := wazero.NewRuntime(t.Context())
	defer r.Close(context.Background())
	_, err = r.NewHostModuleBuilder(HostModule).NewFunctionBuilder().WithFunc(func(event uint32) {
		if event == EventTick {
			n++
		}
	}).Export(HostFunc).Instantiate(t.Context())
	check(err)
	instance, err := r.Instantiate(t.Context(), Encode(m))
	check(err)
	_, err = instance.ExportedFunction("0").Call(t.Context(), args...)
	check(err)
	return n
}
