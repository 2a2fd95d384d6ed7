package conformance

import (
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/runtime"
)

func must[T any](v T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return v
	}
}

// Every folder that is not the suite's own holds an SDK's guest.
func TestSDKs(t *testing.T) {
	for _, e := range must(os.ReadDir("."))(t) {
		if !e.IsDir() || slices.Contains([]string{"cases", "testdata", "wat"}, e.Name()) {
			continue
		}
		t.Run(e.Name(), func(t *testing.T) {
			path := testenv.Guest(t, "wasm-tests/conformance/"+e.Name())
			conform(t, must(os.ReadFile(path))(t), everyTransform)
		})
	}
}

func TestKeptGuests(t *testing.T) {
	sums, modules := must(filepath.Glob("testdata/*.sha256"))(t), must(filepath.Glob("testdata/*.wasm.gz"))(t)
	if len(sums) == 0 || len(sums) != len(modules) {
		t.Fatalf("each kept guest needs a hash, and each hash a guest: there are %v and %v", modules, sums)
	}
	for _, sum := range sums {
		stem := strings.TrimSuffix(sum, ".sha256")
		t.Run(filepath.Base(stem), func(t *testing.T) {
			file := must(os.Open(stem + ".wasm.gz"))(t)
			defer file.Close()
			wasm := must(io.ReadAll(must(gzip.NewReader(file))(t)))(t)
			pinned, _, _ := strings.Cut(string(must(os.ReadFile(sum))(t)), " ")
			if got := fmt.Sprintf("%x", sha256.Sum256(wasm)); got != pinned {
				t.Fatalf("its hash is %s, not %s; a kept guest is never rebuilt", got, pinned)
			}
			conform(t, wasm, someTransforms)
		})
	}
}

type coverage bool

const everyTransform, someTransforms coverage = true, false

// conform runs the cases against a module, on every engine.
func conform(t *testing.T, wasm []byte, covers coverage) {
	cases := readCases(t)
	for _, engine := range runtime.Engines() {
		t.Run(engine, func(t *testing.T) {
			r := must(runtime.New(runtime.Config{Engine: engine, CacheDir: testenv.Cache()}))(t)
			defer r.Close()
			module := must(r.Load(t.Context(), "guest.wasm", wasm))(t)
			first := must(module.Describe(t.Context(), "", patient))(t)
			if first.Name != "double" {
				t.Fatalf("the first transform is %q, want double", first.Name)
			}
			for _, c := range cases {
				name := c.String("transform")
				if covers == everyTransform || name == first.Name || slices.Contains(first.Transforms, name) {
					t.Run(c.name, func(t *testing.T) { c.run(t, module) })
				}
			}
			if covers == everyTransform {
				_, err := module.Describe(t.Context(), "absent", patient)
				expect(t, "an unknown transform", fmt.Sprint(err), "...absent...")
			}
		})
	}
}
