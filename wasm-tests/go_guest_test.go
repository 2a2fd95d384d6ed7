package wasmtests

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/runtime"
)

const oneString = "s STRING"

func texts(tb testing.TB, values ...string) runtime.Input {
	var rows [][]any
	for _, v := range values {
		rows = append(rows, []any{v})
	}
	return input(tb, oneString, rows...)
}

// The guest comes out of the cache, so these tests cover that path too.
func TestGoGuest(t *testing.T) {
	wasm := buildGo(t, "./testdata/moody")
	for _, engine := range runtime.Engines() {
		t.Run(engine, func(t *testing.T) {
			dir := t.TempDir()
			hash := must(open(t, engine, dir).Load(t.Context(), "other.wasm", wasm))(t).Hash()
			m := must(open(t, engine, dir).LoadLazy(t.Context(), "guest.wasm", hash, func() ([]byte, error) { return nil, os.ErrNotExist }))(t)
			var log logLines
			tr := must(m.Prepare(t.Context(), request(t, oneString), runtime.Options{
				CallTimeout: time.Minute, Memory: 32 << 20, Log: log.add, Secrets: []string{"swordfish"},
			}))(t)

			t.Run("results", func(t *testing.T) { testGoResults(t, tr) })
			t.Run("failures", func(t *testing.T) { testGoFailures(t, tr) })
			t.Run("log", func(t *testing.T) {
				log.take()
				wantOutput(t, tr, texts(t, "log", "panic"), "0:log !1")
				if got := log.take(); !slices.Equal(got, []string{`hello, [secret]\x1b[2J`, "about to fail"}) {
					t.Errorf("the log is %q", got)
				}
			})
		})
	}
}

func testGoResults(t *testing.T, tr *runtime.Transform) {
	wantOutput(t, tr, texts(t, "resume", "sleep", "b a"), "0:4500 1:sleep 2:a b")
	rng := rand.New(rand.NewPCG(1, 2))
	rows := make([]string, 2000)
	for i := range rows {
		for range rng.IntN(200) {
			rows[i] += string([]rune("abcdefghijklmnopqrstuvwxyzé美 ")[rng.IntN(29)])
		}
	}
	out := must(tr.Map(t.Context(), texts(t, rows...)))(t)
	for i, row := range rows {
		if want := strings.Join(slices.Sorted(strings.SplitSeq(row, " ")), " "); out.Columns[0].Str(i) != want {
			t.Fatalf("row %d is %q, want %q", i, out.Columns[0].Str(i), want)
		}
	}
}

func testGoFailures(t *testing.T, tr *runtime.Transform) {
	for _, c := range []struct {
		row  string
		kind error
		want string
	}{
		{"refuse", nil, "not with [secret]"},
		{"panic", runtime.ErrTrap, "panic: no [secret] today\n    at main.obey (main.go:"},
		{"index", runtime.ErrTrap, "slice bounds out of range [:6] with length 5\n    at main.obey (main.go:"},
		{"flood", runtime.ErrTrap, "panic: after the flood\n    at main.obey"},
		{"exit", runtime.ErrTrap, "exited with status 3"},
		{"hoard", runtime.ErrOutOfMemory, "out of memory: limit 32MiB; raise --memory\n    at main.obey"},
		{"recurse", runtime.ErrTrap, ""},
	} {
		wantError(t, wantOutput(t, tr, texts(t, "a", c.row, "b"), "0:a 2:b !1").Errors[0].Err, c.kind, c.want)
	}
}

func TestGoCommandIsExplained(t *testing.T) {
	wasm := buildGo(t, "-buildmode=exe", "./testdata/moody")
	_, err := open(t, "", "").Load(t.Context(), "guest.wasm", wasm)
	wantError(t, err, runtime.ErrInvalidModule, "-buildmode=c-shared")
}
