//go:build cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64))

package engine

import (
	"testing"

	"github.com/bytecodealliance/wasmtime-go/v44"
)

// edgeModules are valid, and use what the generator does not.
var edgeModules = map[string]string{
	"start function":     `(func $s (i32.store (i32.const 0) (i32.const 7))) (start $s) (func (export "f") (result i32) (i32.load (i32.const 0)))`,
	"table of externref": `(table (export "t") 2 externref) (elem (i32.const 0) externref (ref.null extern)) (func (export "f") (result i32) (table.grow (ref.null extern) (i32.const 1)))`,
	"declared function":  `(elem declare func $f) (global (export "g") funcref (ref.func $f)) (func $f (export "f") (result i32) (ref.is_null (ref.func $f)))`,
	"empty segments":     `(table 0 funcref) (elem (i32.const 0)) (elem func) (data (i32.const 65536)) (data "") (func (export "f") (data.drop 1) (elem.drop 1))`,
	"exported import":    `(func (export "f") (import "wasi_snapshot_preview1" "fd_close") (param i32) (result i32))`,
	"no functions":       `(data (i32.const 3) "a") (data (i32.const 9) "b")`,
}

func assemble(tb testing.TB, fields string) []byte {
	tb.Helper()
	file, err := wasmtime.Wat2Wasm(`(module ` + fields + ` (memory (export "memory") 1))`)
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
