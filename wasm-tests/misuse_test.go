package wasmtests

import (
	"math"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime"
)

func TestMisuseIsAnError(t *testing.T) {
	r := open(t, "", "")
	m := must(r.Load(t.Context(), "guest.wasm", splice(t, "")))(t)
	for _, q := range []*abi.TableRequest{{Mode: abi.Append}, {Table: request(t, oneNumber).Table}} {
		_, err := m.Prepare(t.Context(), q, runtime.Options{})
		wantError(t, err, nil, "needs a table and a changelog mode")
	}
	tr, one := must(m.Prepare(t.Context(), request(t, oneNumber), runtime.Options{}))(t), numbers(t, 1).Columns
	tooMany := math.MaxInt32
	tooMany++
	for want, in := range map[string]runtime.Input{
		"-1 rows":            {Rows: -1},
		"2147483648 rows":    {Rows: tooMany},
		"1 rows and 2 kinds": {Rows: 1, Columns: one, Kinds: make([]abi.RowKind, 2)},
		"it has 0 columns":   {Rows: 1},
		"is not 1 values":    {Rows: 1, Columns: []*abi.Vector{nil}},
		"is not 2 values":    {Rows: 2, Columns: one},
	} {
		_, err := tr.Map(t.Context(), in)
		wantError(t, err, nil, want)
	}

	r.Close()
	_, err := tr.Map(t.Context(), numbers(t, 1))
	wantError(t, err, runtime.ErrClosed, "closed")
	_, err = m.Describe(t.Context(), "", runtime.Options{})
	wantError(t, err, runtime.ErrClosed, "closed")
	_, err = m.Prepare(t.Context(), request(t, oneNumber), runtime.Options{})
	wantError(t, err, runtime.ErrClosed, "closed")

	if _, err := runtime.New(runtime.Config{Engine: "v8"}); err == nil || !strings.Contains(err.Error(), `unknown engine "v8"`) {
		t.Errorf("got %v", err)
	}
	// Whoever uploads a module chooses its name.
	if _, err := open(t, "", "").Load(t.Context(), "\x1b[2J.wasm", nil); err == nil || !strings.HasPrefix(err.Error(), `\x1b[2J.wasm: `) {
		t.Errorf("got %q", err)
	}
}

func TestMemoryStopsShortOf4GiB(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		wasm := splice(t, "", ";; @describe", "(drop (memory.grow (i32.sub (i32.const 65536) (memory.size)))) (unreachable)")
		_, err := must(r.Load(t.Context(), "guest.wasm", wasm))(t).Describe(t.Context(), "", runtime.Options{Memory: 1 << 40})
		wantError(t, err, runtime.ErrOutOfMemory, "limit 4GiB")
	})
}
