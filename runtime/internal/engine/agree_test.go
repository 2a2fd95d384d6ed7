//go:build cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64))

package engine

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/bytecodealliance/wasmtime-go/v44"

	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// edgeModules are valid, and use what the generator does not.
var edgeModules = map[string]string{
	"start function":         `(func $s (i32.store (i32.const 0) (i32.const 7))) (start $s) (func (export "f") (result i32) (i32.load (i32.const 0)))`,
	"table of externref":     `(table (export "t") 2 externref) (elem (i32.const 0) externref (ref.null extern)) (func (export "f") (result i32) (table.grow (ref.null extern) (i32.const 1)))`,
	"declared function":      `(elem declare func $f) (global (export "g") funcref (ref.func $f)) (func $f (export "f") (result i32) (ref.is_null (ref.func $f)))`,
	"empty segments":         `(table 0 funcref) (elem (i32.const 0)) (elem func) (data (i32.const 65536)) (data "") (func (export "f") (data.drop 1) (elem.drop 1))`,
	"exported import":        `(func (export "f") (import "wasi_snapshot_preview1" "fd_close") (param i32) (result i32))`,
	"no memory at first":     `(memory (export "memory") 0) (func (export "a") (result i32) (memory.size)) (func (export "b") (result i32) (memory.fill (i32.const 0) (i32.const 0) (i32.const 0)) (i32.load (i32.const 0))) (func (export "c") (result i32) (drop (memory.grow (i32.const 1))) (i32.store (i32.const 8) (i32.const 1)) (memory.size))`,
	"active data read":       `(data (i32.const 0) "ab") (func (export "f") (memory.init 0 (i32.const 9) (i32.const 0) (i32.const 2)))`,
	"active elements read":   `(table 4 funcref) (elem (i32.const 0) $f) (func $f (export "f") (table.init 0 (i32.const 2) (i32.const 0) (i32.const 1)))`,
	"declared elements read": `(table 4 funcref) (elem declare func $f) (func $f (export "f") (table.init 0 (i32.const 2) (i32.const 0) (i32.const 1)))`,
	"no functions":           `(data (i32.const 3) "a") (data (i32.const 9) "b")`,
}

func assemble(tb testing.TB, fields string) []byte {
	tb.Helper()
	if !strings.Contains(fields, "(memory (export") {
		fields += `(memory (export "memory") 1)`
	}
	file, err := wasmtime.Wat2Wasm("(module " + fields + ")")
	if err != nil {
		tb.Fatal(err)
	}
	return file
}

func TestEnginesAgree(t *testing.T) {
	for name, fields := range edgeModules {
		t.Run(name, func(t *testing.T) {
			m, err := valid(assemble(t, fields))
			if err != nil {
				t.Fatal(err)
			}
			compareEngines(t, m)
		})
	}
}

// Each is tried with more values alive than there are registers.
func TestEveryVectorInstruction(t *testing.T) {
	const marker, live = "\xfd\x4e", 20 // v128.and, which each instruction replaces in turn
	var loads, stores strings.Builder
	for i := range live {
		fmt.Fprintf(&loads, "(local.set %d (v128.load (i32.const %[1]d)))", i)
		fmt.Fprintf(&stores, "(v128.store (i32.const %d) (local.get %d))", 96+16*i, i)
	}
	tried := 0
	for _, operands := range []string{"(local.get 0)", "(local.get 0) (local.get 19)", "(local.get 0) (i32.const 3)"} {
		for _, store := range []string{"v128.store", "i32.store"} {
			file := assemble(t, fmt.Sprintf(`(data (i32.const 0) "0123456789abcdefgh\ff\feklmn\80\81qrstuvwxyz")
				(func (export "f") (local%s) %s i32.const 64 %s v128.and %s %s)`, strings.Repeat(" v128", live), &loads, operands, store, &stores))
			for op := range wasm.Op(256) {
				m, err := wasm.Parse(file)
				if err != nil {
					t.Fatal(err)
				}
				var c code
				c.op(0xfd00 | op)
				m.Funcs[0].Code = bytes.Replace(m.Funcs[0].Code, []byte(marker), c, 1)
				if m, err = valid(rewrite.Encode(m)); err == nil {
					tried++
					t.Run(fmt.Sprintf("%#x", op), func(t *testing.T) {
						compareEngines(t, m)
						e := All()[0]
						compare(t, m, start(t, "the rewrite", e, rewritten(t, m, e.Needs()), testPages), start(t, "the original", e, m, testPages), false)
					})
				}
			}
		}
	}
	if tried < 190 {
		t.Errorf("only %d instructions were tried", tried)
	}
}

// An engine that takes an address for a signed number reaches the host's memory.
func TestAddressesBeyond2GiB(t *testing.T) {
	const pages, mark = wasm.MaxPages - 1, 0x0707070707070707
	ways := map[string]string{
		"store":          `(i64.store AT (i64.const 0x0707070707070707))`,
		"offset":         `(i64.store offset=0x80000000 (i32.sub AT (i32.const 0x80000000)) (i64.const 0x0707070707070707))`,
		"vector":         `(v128.store64_lane 0 AT (i8x16.splat (i32.const 7)))`,
		"fill":           `(memory.fill AT (i32.const 7) (i32.const 200))`,
		"short fill":     `(memory.fill AT (i32.const 7) (i32.const 24))`,
		"copy":           `(memory.copy AT (i32.const 0) (i32.const 200))`,
		"short copy":     `(memory.copy AT (i32.const 0) (i32.const 9))`,
		"varying copy":   `(memory.copy AT (i32.const 0) (i32.add (i32.const 9) (i32.const 9)))`,
		"initialisation": `(memory.init 1 AT (i32.const 0) (i32.const 8))`,
	}
	addresses := []uint32{1 << 31, 3 << 30, pages*wasm.PageSize - 256, pages*wasm.PageSize - 4, 1<<32 - 4}
	fields := `(data (i32.const 0) "\07\07\07\07\07\07\07\07") (data "\07\07\07\07\07\07\07\07")
		(func (export "grow") (param i32) (result i32) (drop (memory.grow (local.get 0))) (memory.size))`
	for name, write := range ways {
		for _, at := range addresses {
			for kind, address := range []string{"(local.get 0)", fmt.Sprintf("(i32.const %d)", at)} {
				fields += fmt.Sprintf(`(func (export "%s %d %d") (param i32) (result i64) %s)`, name, at, kind, strings.ReplaceAll(write+"(i64.load AT)", "AT", address))
			}
		}
	}
	m, err := valid(assemble(t, fields))
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range All() {
		i := start(t, e.Name(), e, rewritten(t, m, e.Needs()), pages)
		if got, err := i.Call("grow", pages-1); got != pages {
			t.Fatalf("%s has %d pages: %v", i.name, got, err)
		}
		for name := range ways {
			for n, at := range addresses {
				for kind := range 2 {
					got, err := i.Call(fmt.Sprintf("%s %d %d", name, at, kind), at)
					if inside := n < 3; inside && (got != mark || i.Memory()[at] != 7) || !inside && err == nil {
						t.Errorf("%s, %s at %#x: got %#x, %v", i.name, name, at, got, err)
					} else if inside {
						clear(i.Memory()[at:][:8])
					}
				}
			}
		}
	}
}
