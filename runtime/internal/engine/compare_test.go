//go:build cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64))

package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/wasi"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

const testPages = 4

var errTicked = errors.New("stopped at a tick")

// strictHost stops a guest at its first tick, which comes at the same place on
// each engine. It answers a system call with a hash of the arguments.
type strictHost struct{}

func (strictHost) Call(f *wasi.Func, _ []byte, args []uint64) (sum uint32, _ error) {
	for i, t := range []byte(f.Type.Params) {
		if sum = 31*sum + uint32(args[i]); t == wasm.I64 {
			sum += uint32(args[i] >> 32)
		}
	}
	return sum, nil
}

func (strictHost) Event(event uint32) error {
	return map[uint32]error{rewrite.EventTick: errTicked}[event]
}

func valid(file []byte) (*wasm.Module, error) {
	m, err := wasm.Parse(file)
	if err != nil {
		return nil, err
	}
	return m, m.Validate()
}

// runnable reports whether a valid module has what the engines expect of a guest.
func runnable(m *wasm.Module) bool {
	for _, im := range m.Imports {
		if t, ok := wasi.Signature(im.Name); !ok || im.Module != wasm.WASI || t != m.Types[im.Type] {
			return false
		}
	}
	_, reserved := m.Export(rewrite.ExportStart)
	e, ok := m.Export("memory")
	return ok && e.Kind == wasm.KindMemory && m.Memory.Min <= testPages && !reserved
}

func instructions(f wasm.Func) []wasm.Instr {
	list, _ := wasm.Decode(nil, f.Code)
	return list
}

// canonicalise makes every NaN that m computes the same, since its bits are the
// engine's choice.
func canonicalise(m *wasm.Module) {
	const nan32, nan64, bitselect = "\x00\x00\xc0\x7f", "\x00\x00\x00\x00\x00\x00\xf8\x7f", 0xfd52
	kinds := []struct {
		nan           string
		local         int
		equal, choose wasm.Op
		spans         [][2]wasm.Op
	}{
		{"\x43" + nan32, 0, 0x5b, wasm.Select, [][2]wasm.Op{{0x8d, 0x97}, {0xb6, 0xb6}}},
		{"\x44" + nan64, 1, 0x61, wasm.Select, [][2]wasm.Op{{0x9b, 0xa5}, {0xbb, 0xbb}}},
		{"\xfd\x0c" + strings.Repeat(nan32, 4), 2, 0xfd41, bitselect, [][2]wasm.Op{{0xfd5e, 0xfd5e}, {0xfd67, 0xfd6a}, {0xfde3, 0xfde9}}},
		{"\xfd\x0c" + nan64 + nan64, 2, 0xfd47, bitselect, [][2]wasm.Op{{0xfd5f, 0xfd5f}, {0xfd74, 0xfd75}, {0xfd7a, 0xfd7a}, {0xfd94, 0xfd94}, {0xfdef, 0xfdf5}}},
	}
	for i, f := range m.Funcs {
		var c code
		for _, in := range instructions(f) {
			c.raw(in.Code...)
			for _, k := range kinds {
				if slices.ContainsFunc(k.spans, func(s [2]wasm.Op) bool { return in.Op >= s[0] && in.Op <= s[1] }) {
					local := len(m.Types[f.Type].Params) + len(f.Locals) + k.local
					c.op(wasm.LocalTee, local)
					c.raw([]byte(k.nan)...)
					c.op(wasm.LocalGet, local)
					c.op(wasm.LocalGet, local)
					c.op(k.equal)
					c.op(k.choose)
				}
			}
		}
		m.Funcs[i].Code, m.Funcs[i].Locals = c, slices.Concat(f.Locals, []byte{wasm.F32, wasm.F64, wasm.V128})
	}
}

func rewritten(t *testing.T, m *wasm.Module, o rewrite.Options) *wasm.Module {
	t.Helper()
	out, err := rewrite.Module(m, o)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// runner is an instance under the name that a failure gives it.
type runner struct {
	name string
	Instance
}

func start(t *testing.T, name string, e Engine, m *wasm.Module, pages uint32) runner {
	t.Helper()
	c, _, err := e.Compile(m, false)
	if err != nil {
		t.Fatalf("%s refuses a valid module: %v", name, err)
	}
	t.Cleanup(c.Close)
	i, err := c.Instantiate(strictHost{}, pages)
	if err != nil {
		t.Fatalf("%s cannot instantiate a valid module: %v", name, err)
	}
	t.Cleanup(i.Close)
	return runner{name, i}
}

// compare calls m's exports on both, and returns how each call ended. Unless b is
// metered, it is not called where a had to be stopped.
func compare(t *testing.T, m *wasm.Module, a, b runner, metered bool) (endings []string) {
	t.Helper()
	sameMemory := func(when string) {
		t.Helper()
		if x, y := a.Memory(), b.Memory(); !bytes.Equal(x, y) {
			at := 0
			for at+16 < min(len(x), len(y)) && bytes.Equal(x[at:at+16], y[at:at+16]) {
				at += 16
			}
			t.Fatalf("%s, memory differs from %d on:\n%s: %d bytes, %.16x\n%s: %d bytes, %.16x", when, at, a.name, len(x), x[at:], b.name, len(y), y[at:])
		}
	}
	sameMemory("at first")
	for _, args := range [][]uint32{{0, 1}, {3, 1<<32 - 1}, {1, 1 << 31}} {
		for _, e := range m.Exports {
			if e.Kind != wasm.KindFunc {
				continue
			}
			typ := m.TypeOf(e.Index)
			if !strings.HasPrefix("\x7f\x7f", typ.Params) || !slices.Contains([]string{"", "\x7f", "\x7e"}, typ.Results) || strings.Contains(e.Name, "\x00") {
				continue
			}
			args := args[:len(typ.Params)]
			x, errX := a.Call(e.Name, args...)
			if errors.Is(errX, errStackOverflow) || errors.Is(errX, errTicked) && !metered {
				return append(endings, errX.Error())
			}
			y, errY := b.Call(e.Name, args...)
			if errors.Is(errY, errStackOverflow) {
				return append(endings, errY.Error()) // the engines' stacks differ in depth
			}
			call := fmt.Sprintf("after %q of %v", e.Name, args)
			if fmt.Sprint(errX) != fmt.Sprint(errY) || typ.Results != "" && x != y {
				t.Fatalf("%s:\n%s: %#x, %v\n%s: %#x, %v", call, a.name, x, errX, b.name, y, errY)
			}
			sameMemory(call)
			endings = append(endings, fmt.Sprint(errX))
		}
	}
	return endings
}

// compareEngines runs a valid module on each engine, as the sandbox would.
func compareEngines(t *testing.T, m *wasm.Module) []string {
	t.Helper()
	var runners []runner
	canonicalise(m)
	for _, e := range All() {
		runners = append(runners, start(t, e.Name(), e, rewritten(t, m, e.Needs()), testPages))
	}
	return compare(t, m, runners[0], runners[1], true)
}
