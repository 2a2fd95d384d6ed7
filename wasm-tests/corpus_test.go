package wasmtests

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/runtime"
)

// eachPart runs a test for each file in a folder, on each engine.
func eachPart(t *testing.T, dir string, test func(t *testing.T, r *runtime.Runtime, part, want string)) {
	files := must(filepath.Glob(dir + "/*.wat"))(t)
	if len(files) == 0 {
		t.Fatalf("%s is empty", dir)
	}
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		for _, file := range files {
			part := string(must(os.ReadFile(file))(t))
			first, _, _ := strings.Cut(part, "\n")
			want := strings.ReplaceAll(strings.TrimSpace(strings.TrimPrefix(first, ";; want:")), `\n`, "\n")
			t.Run(strings.TrimSuffix(filepath.Base(file), ".wat"), func(t *testing.T) { test(t, r, part, want) })
		}
	})
}

func TestFaultsInEveryPhase(t *testing.T) {
	eachPart(t, "faults", func(t *testing.T, r *runtime.Runtime, part, want string) {
		for _, phase := range []string{"start", "initialize", "alloc", "describe", "table", "rows"} {
			t.Run(phase, func(t *testing.T) { testFault(t, r, part, want, phase) })
		}
	})
}

func testFault(t *testing.T, r *runtime.Runtime, part, want, phase string) {
	var log logLines
	o := runtime.Options{CallTimeout: time.Minute, Memory: 64 << 20, Secrets: []string{"swordfish"}, Log: log.add}
	m := must(r.Load(t.Context(), "guest.wasm", splice(t, part, ";; @"+phase, "(call $fault)")))(t)
	ctx, kind := t.Context(), runtime.ErrTrap
	if want == "--call-timeout" {
		o.CallTimeout, kind = 100*time.Millisecond, runtime.ErrTimeout
		if phase == "start" || phase == "initialize" {
			// These get five seconds, so they show that the context stops a guest.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, 30*time.Millisecond)
			defer cancel()
			kind, want = context.DeadlineExceeded, "deadline"
		}
	}
	tr, err := m.Prepare(ctx, request(t, oneNumber), o)
	if phase == "rows" {
		defer must(tr, err)(t).Close()
		if errors.Is(kind, runtime.ErrTrap) {
			err = wantOutput(t, tr, numbers(t, 1, 13, 3), "0:2 2:6 !1").Errors[0].Err
		} else {
			_, err = tr.Map(ctx, numbers(t, 1, 13, 3))
		}
		wantOutput(t, tr, numbers(t, 4), "0:8")
	}
	wantError(t, err, kind, want)
	if text := strings.Join(log.take(), ""); len(text) > 200<<10 || strings.ContainsAny(text, "\x1b\a\r\n") {
		t.Errorf("the log has %d bytes, starting %.80q", len(text), text)
	}
}

func TestBrokenReplies(t *testing.T) {
	eachPart(t, "replies", func(t *testing.T, r *runtime.Runtime, part, want string) {
		tr := prepare(t, r, splice(t, part, ";; @rows", "(call $fault)"), oneNumber, runtime.Options{})
		_, err := tr.Map(t.Context(), numbers(t, 1, 2, 13))
		wantError(t, err, runtime.ErrBadOutput, want)
		wantOutput(t, tr, numbers(t, 4), "0:8")
	})
}

func TestRefusedModules(t *testing.T) {
	eachPart(t, "refused", func(t *testing.T, r *runtime.Runtime, part, want string) {
		_, err := r.Load(t.Context(), "guest.wasm", splice(t, part))
		wantError(t, err, runtime.ErrInvalidModule, want)
	})
}

func TestEditedGuests(t *testing.T) {
	invalid, bad := runtime.ErrInvalidModule, runtime.ErrBadOutput
	cases := []struct {
		old, new string
		kind     error
		want     string
	}{
		{`"millrace_abi_v1"`, `"millrace_abi_v2"`, invalid, "uses ABI version 2"},
		{`"millrace_abi_v1"`, `"other"`, invalid, "not a Millrace transform"},
		{`(export "map_rows")`, ``, invalid, "does not export the function map_rows"},
		{`(export "memory")`, ``, invalid, "does not export its memory"},
		{`(export "describe") (param i32 i32)`, `(export "describe") (param i32)`, invalid, "must be (i32, i32) -> (i64)"},
		{`(export "memory") 1`, `(export "memory") 1 1 shared`, invalid, "shared"},
		{`(data (i32.const 0)`, `(data (i32.const 65535)`, invalid, "cannot be instantiated"},
		{`(export "memory") 1`, `(export "memory") 65536`, runtime.ErrOutOfMemory, "needs 4GiB to start, limit 128MiB"},
		{`(export "memory") 1`, `(export "memory") 1 1`, runtime.ErrOutOfMemory, "limits itself to 64KiB"},
		{";; @alloc", "(return (i32.const -8))", bad, "millrace_alloc returned"},
		{";; @alloc", "(return (i32.const 8193))", bad, "not aligned"},
		{";; @describe", "(return (i64.const -1))", bad, "outside the guest's memory"},
		{";; @table", "(return (i64.const -1))", bad, "outside the guest's memory"},
		{";; @table", "(drop (memory.grow (i32.const 300))) (return (i64.const 0x1000001))", bad, "the limit is 16 MiB"},
	}
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		for _, c := range cases {
			m, err := r.Load(t.Context(), "guest.wasm", splice(t, "", c.old, c.new))
			if err == nil {
				_, err = m.Prepare(t.Context(), request(t, oneNumber), runtime.Options{})
			}
			wantError(t, err, c.kind, c.want)
		}
	})
}

func TestInitialisationHasItsOwnTimeout(t *testing.T) {
	t.Parallel()
	wasm := splice(t, "", ";; @initialize", "(loop $again (br $again))")
	m := must(open(t, "", "").Load(t.Context(), "guest.wasm", wasm))(t)
	_, err := m.Describe(t.Context(), "", runtime.Options{CallTimeout: time.Millisecond})
	wantError(t, err, runtime.ErrTimeout, "initialisation did not finish within 5s")
}
