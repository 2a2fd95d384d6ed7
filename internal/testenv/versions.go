package testenv

import (
	"bytes"
	"os"
	"testing"
)

// Versions returns a maker of modules that read a column k, and add a column v with
// a letter. Version W names it w, F fails where k is round, and T uses the type ADDRESS.
func Versions(t testing.TB) func(letter string) []byte {
	t.Helper()
	wasm, err := os.ReadFile(Guest(t, "internal/testenv/versioned"))
	if err != nil {
		t.Fatal(err)
	}
	return func(letter string) []byte {
		return bytes.Replace(wasm, []byte("the variant is ?"), []byte("the variant is "+letter), 1)
	}
}
