//go:build cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64))

package wasmtests

import (
	"testing"

	"github.com/bytecodealliance/wasmtime-go/v44"
)

func assemble(tb testing.TB, text string) []byte {
	tb.Helper()
	return must(wasmtime.Wat2Wasm(text))(tb)
}
