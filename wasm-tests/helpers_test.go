package wasmtests

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
	"go.yaml.in/yaml/v3"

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

func buildGo(tb testing.TB, args ...string) []byte {
	out := filepath.Join(tb.TempDir(), "guest.wasm")
	cmd := exec.CommandContext(tb.Context(), "go", append([]string{"build", "-buildmode=c-shared", "-o", out}, args...)...)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if text, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("build %v: %v\n%s", args, err, text)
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

func eachEngine(t *testing.T, test func(t *testing.T, r *runtime.Runtime)) {
	for _, engine := range runtime.Engines() {
		t.Run(engine, func(t *testing.T) { test(t, open(t, engine, "")) })
	}
}

// splice returns double.wat with more fields, and with each place in edits
// replaced by the text after it.
func splice(tb testing.TB, fields string, edits ...string) []byte {
	tb.Helper()
	text := string(must(os.ReadFile("double.wat"))(tb))
	edits = append(edits, ";; @fields", fields)
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			tb.Fatalf("double.wat has no %q", edits[i])
		}
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	return assemble(tb, text)
}

// answer returns the edits that make a guest give these bytes as its reply in a phase.
func answer(phase string, reply []byte) []string {
	const digits = "0123456789abcdef"
	var text []byte
	for _, b := range reply {
		text = append(text, '\\', digits[b>>4], digits[b&15])
	}
	return []string{
		"(func $start", fmt.Sprintf(`(data $%s_reply "%s") (func $start`, phase, text),
		";; @" + phase, fmt.Sprintf(`(drop (memory.grow (i32.const %d)))
			(memory.init $%s_reply (i32.const 0x20000) (i32.const 0) (i32.const %d))
			(call $answer (i32.const 0x20000) (i32.const %[3]d)) ;; @%[2]s`, len(reply)>>16+1, phase, len(reply)),
	}
}

// answering returns a guest that gives a map, written in YAML, as its reply in a phase.
func answering(tb testing.TB, phase, reply string, edits ...string) []byte {
	return splice(tb, "", append(edits, answer(phase, packed(tb, reply))...)...)
}

// packed turns the inside of a YAML map into MessagePack.
func packed(tb testing.TB, text string) []byte {
	var tree map[string]any
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &tree); err != nil {
		tb.Fatal(err)
	}
	return must(msgpack.Marshal(tree))(tb)
}

const oneNumber = "n BIGINT"

func numbers(tb testing.TB, values ...any) runtime.Input {
	var rows [][]any
	for _, v := range values {
		rows = append(rows, []any{v})
	}
	return input(tb, oneNumber, rows...)
}

// show spells an output as source:value pairs of its first column, then the rows that failed.
func show(out *runtime.Output) string {
	var parts []string
	for i := range out.Rows {
		source := i
		if out.Sources != nil {
			source = int(out.Sources[i])
		}
		parts = append(parts, fmt.Sprintf("%d:%v", source, out.Columns[0].Value(i)))
	}
	for _, e := range out.Errors {
		parts = append(parts, fmt.Sprintf("!%d", e.Row))
	}
	return strings.Join(parts, " ")
}

func wantOutput(t *testing.T, tr *runtime.Transform, in runtime.Input, want string) *runtime.Output {
	t.Helper()
	out := must(tr.Map(t.Context(), in))(t)
	if got := show(out); got != want {
		t.Fatalf("got %q, want %q; errors: %v", got, want, out.Errors)
	}
	return out
}

// wantError also checks that the error names the module. kind may be nil.
func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) || !strings.HasPrefix(err.Error(), "guest.wasm: ") {
		t.Fatalf("got the error %q, want a %v with %q", fmt.Sprint(err), kind, text)
	}
}

type logLines struct {
	mu    sync.Mutex
	lines []string
}

func (l *logLines) add(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, line)
}

// take returns the lines since the last take.
func (l *logLines) take() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := slices.Clone(l.lines)
	l.lines = nil
	return lines
}
