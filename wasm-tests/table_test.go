package wasmtests

import (
	"errors"
	"slices"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime"
)

const doubled = "reads: [0], table: {columns: [{name: double, type: BIGINT}]}"

func TestRefusalKeepsNoSecret(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		m := must(r.Load(t.Context(), "guest.wasm", answering(t, "table", "error: swordfish is too short")))(t)
		_, err := m.Prepare(t.Context(), request(t, oneNumber), runtime.Options{Secrets: []string{"swordfish", ""}})
		wantError(t, err, nil, "[secret] is too short")
		if why, _ := errors.AsType[abi.Refusal](err); why != "[secret] is too short" {
			t.Errorf("the refusal is %q", why)
		}
	})
}

func TestTransformsThatNeedNoRows(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		wasm := answering(t, "table", "table: {columns: [{name: renamed, from: 0}]}")
		tr := prepare(t, r, wasm, "n BIGINT, PRIMARY KEY (n)", runtime.Options{})
		if tr.NeedsRows() || !slices.Equal(tr.Table.PrimaryKey.Columns, []string{"renamed"}) || !slices.Equal(tr.Lineage, []int{0}) {
			t.Errorf("got %+v from %v", tr.Table, tr.Lineage)
		}
		tr = prepare(t, r, answering(t, "table", "drop_table: true"), oneNumber, runtime.Options{})
		if tr.NeedsRows() || tr.Table != nil {
			t.Errorf("a dropped table is %+v", tr.Table)
		}
	})
}

// In place of 13, the guest puts the time or a random number.
func TestCapabilities(t *testing.T) {
	const imports = `
		(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
		(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
		(memory (export`
	sources := map[string]string{
		abi.Clock:  "(drop (call $clock (i32.const 0) (i64.const 0) (local.get $at)))",
		abi.Random: "(drop (call $random (local.get $at) (i32.const 8)))",
	}
	for capability, code := range sources {
		var fixed string
		eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
			guest := func(phase, reply string) []byte {
				return answering(t, phase, reply, "(memory (export", imports, ";; @rows", code)
			}
			run := func(wasm []byte, allow ...string) string {
				return show(must(prepare(t, r, wasm, oneNumber, runtime.Options{Allow: allow}).Map(t.Context(), numbers(t, 13)))(t))
			}
			quiet := guest("table", doubled)
			if fixed == "" {
				fixed = run(quiet)
			}
			if got := run(quiet, capability); got != fixed {
				t.Errorf("a guest that does not ask for %s got %s, then %s", capability, fixed, got)
			}
			asks := ", capabilities: [" + capability + "]"
			for _, wasm := range [][]byte{guest("describe", "name: a"+asks), guest("table", doubled+asks)} {
				_, err := must(r.Load(t.Context(), "guest.wasm", wasm))(t).Prepare(t.Context(), request(t, oneNumber), runtime.Options{})
				wantError(t, err, runtime.ErrNotAllowed, "`allow: ["+capability+"]`")
				if run(wasm, capability) == fixed {
					t.Errorf("a guest that is granted %s got the fixed value", capability)
				}
			}
		})
	}
}
