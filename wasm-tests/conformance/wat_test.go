//go:build cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64))

package conformance

import (
	"os"
	"testing"

	"github.com/bytecodealliance/wasmtime-go/v44"
)

func TestGuestWithNoSDK(t *testing.T) {
	text := must(os.ReadFile("wat/double.wat"))(t)
	conform(t, must(wasmtime.Wat2Wasm(string(text)))(t), someTransforms)
}
