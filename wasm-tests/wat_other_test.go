//go:build !(cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64)))

package wasmtests

import "testing"

func assemble(tb testing.TB, _ string) []byte {
	tb.Skip("assembling WAT needs wasmtime, which needs cgo")
	return nil
}
