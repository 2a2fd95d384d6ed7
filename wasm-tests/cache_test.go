package wasmtests

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/runtime"
)

func TestCache(t *testing.T) {
	wasm := splice(t, "")
	sum := sha256.Sum256(wasm)
	for _, engine := range runtime.Engines() {
		t.Run(engine, func(t *testing.T) {
			wantCompile := func(dir string, want bool) {
				t.Helper()
				compiled := false
				m := must(open(t, engine, dir).LoadLazy(t.Context(), "guest.wasm", hex.EncodeToString(sum[:]), func() ([]byte, error) {
					compiled = true
					return wasm, nil
				}))(t)
				wantOutput(t, must(m.Prepare(t.Context(), request(t, oneNumber), runtime.Options{}))(t), numbers(t, 4), "0:8")
				if compiled != want {
					t.Fatalf("compiled: %v, want %v", compiled, want)
				}
			}
			dir := t.TempDir()
			wantCompile(dir, true)
			wantCompile(dir, false)
			entry := must(filepath.Glob(filepath.Join(dir, "compiled", "*")))(t)[0]
			good := must(os.ReadFile(entry))(t)
			flipped := slices.Clone(good)
			flipped[len(flipped)/2] ^= 1
			for _, damaged := range [][]byte{nil, good[:len(good)-1], flipped} {
				if err := os.WriteFile(entry, damaged, 0o600); err != nil {
					t.Fatal(err)
				}
				wantCompile(dir, true)
				wantCompile(dir, false)
			}
			wantCompile(filepath.Join(entry, "under a file"), true)

			_, err := open(t, engine, dir).LoadLazy(t.Context(), "guest.wasm", strings.Repeat("0", 64), func() ([]byte, error) { return wasm, nil })
			wantError(t, err, runtime.ErrInvalidModule, "SHA-256")
		})
	}
}
