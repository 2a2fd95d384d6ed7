package runtime_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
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

func open(tb testing.TB, engine, cacheDir string) *runtime.Runtime {
	r := must(runtime.New(runtime.Config{Engine: engine, CacheDir: cacheDir}))(tb)
	tb.Cleanup(func() { r.Close() })
	return r
}

func buildGo(tb testing.TB, dir string) []byte {
	out := filepath.Join(tb.TempDir(), "guest.wasm")
	cmd := exec.CommandContext(tb.Context(), "go", "build", "-buildmode=c-shared", "-o", out, dir)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if text, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("build %s: %v\n%s", dir, err, text)
	}
	return must(os.ReadFile(out))(tb)
}

func request(tb testing.TB, schema string) *abi.TableRequest {
	table := must(catalog.Aliases(nil).ParseSchema(schema))(tb)
	table.ID = catalog.DefaultID("t")
	return &abi.TableRequest{Table: table, Mode: abi.Append, TimeZone: "UTC"}
}

func prepare(tb testing.TB, r *runtime.Runtime, wasm []byte, schema string, o runtime.Options) *runtime.Transform {
	tb.Helper()
	m := must(r.Load(tb.Context(), "guest.wasm", wasm))(tb)
	return must(m.Prepare(tb.Context(), request(tb, schema), o))(tb)
}

func input(tb testing.TB, schema string, rows ...[]any) runtime.Input {
	in := runtime.Input{Rows: len(rows)}
	for i, c := range request(tb, schema).Table.Columns {
		v := abi.NewVector(c.Type, len(rows))
		for _, row := range rows {
			if err := v.AppendValue(row[i]); err != nil {
				tb.Fatal(err)
			}
		}
		in.Columns = append(in.Columns, v)
	}
	return in
}
