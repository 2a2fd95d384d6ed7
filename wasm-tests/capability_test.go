package wasmtests

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime"
)

// wantReal checks two readings from different instances: true times in seconds, or random values that differ.
func wantReal(t *testing.T, capability string, since time.Time, first, second string) {
	t.Helper()
	seconds, _ := strconv.ParseInt(first, 10, 64)
	if capability == abi.Clock && (seconds < since.Unix() || seconds > time.Now().Unix()) {
		t.Errorf("the time is %s, not about %d", first, since.Unix())
	}
	if capability == abi.Random && first == second {
		t.Errorf("two instances drew %s", first)
	}
}

// The guest reads the clock or a random number in one phase, and puts that in place of 13.
func TestCapabilities(t *testing.T) {
	const imports = `
		(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
		(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
		(memory (export`
	const use = "(i64.store (local.get $at) (i64.div_u (i64.load (i32.const 2048)) (i64.const 2000000000)))"
	sources := map[string]string{
		abi.Clock:  "(drop (call $clock (i32.const 0) (i64.const 0) (i32.const 2048)))",
		abi.Random: "(drop (call $random (i32.const 2048) (i32.const 8)))",
	}
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		for capability, read := range sources {
			guest := func(place, phase, reply string) []byte {
				return answering(t, phase, reply, "(memory (export", imports, ";; @rows", ";; @rows\n"+use, ";; @"+place, read+" ;; @"+place)
			}
			asks := ", capabilities: [" + capability + "]"
			for name, wasm := range map[string][]byte{
				"asks always": guest("rows", "describe", "name: a"+asks), "asks for a table": guest("rows", "table", doubled+asks),
				"as it starts": guest("initialize", "table", doubled), "in its table": guest("table", "table", doubled),
				"in a row": guest("rows", "table", doubled),
			} {
				t.Run(capability+"/"+name, func(t *testing.T) {
					m := must(r.Load(t.Context(), "guest.wasm", wasm))(t)
					must(m.Describe(t.Context(), "", runtime.Options{}))(t)
					run := func(mode abi.Mode, o runtime.Options) (string, error) {
						q := request(t, oneNumber)
						q.Mode = mode
						tr, err := m.Prepare(t.Context(), q, o)
						if err != nil {
							return "", err
						}
						if slices.Contains(tr.Capabilities, capability) == (name == "in a row") {
							t.Errorf("its capabilities are %v", tr.Capabilities)
						}
						out, err := tr.Map(t.Context(), numbers(t, 13))
						if err != nil {
							return "", err
						}
						return strings.TrimPrefix(show(out), "0:"), nil
					}
					_, err := run(abi.Append, runtime.Options{})
					wantError(t, err, runtime.ErrNotAllowed, "`allow: ["+capability+"]`")

					// Halving and doubling the seconds may lose one.
					allowed, since := runtime.Options{Allow: []string{capability}}, time.Now().Add(-time.Second)
					wantReal(t, capability, since, must(run(abi.Append, allowed))(t), must(run(abi.Append, allowed))(t))

					_, onUpdates := run(abi.Retract, allowed)
					allowed.Repeatable = true
					_, whenReliedOn := run(abi.Append, allowed)
					for _, err := range []error{onUpdates, whenReliedOn} {
						if name == "in a row" {
							wantError(t, err, nil, "have it ask for "+capability)
						} else if err != nil {
							t.Error(err)
						}
					}
				})
			}
		}
	})
}

func TestSeedOfARustHashMapIsNoUse(t *testing.T) {
	wasm := splice(t, `(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
		(func $draw (drop (call $random (i32.const 2048) (i32.const 16))))
		(func $std::sys::random::hashmap_random_keys (call $draw))`,
		";; @nodes", "(call $std::sys::random::hashmap_random_keys)", ";; @rows", "(call $draw)")
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		tr := prepare(t, r, wasm, oneNumber, runtime.Options{})
		wantOutput(t, tr, numbers(t, 1), "0:2")
		_, err := tr.Map(t.Context(), numbers(t, 13))
		wantError(t, err, runtime.ErrNotAllowed, "random")
	})
}

func TestGoGuestsUseIsToldFromItsRuntimes(t *testing.T) {
	named := buildGo(t, "./testdata/chance")
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) { testGoUses(t, r, named) })
	t.Run("without names", func(t *testing.T) { testGoUses(t, open(t, "", ""), buildGo(t, "-ldflags=-s -w", "./testdata/chance")) })
}

func testGoUses(t *testing.T, r *runtime.Runtime, wasm []byte) {
	m := must(r.Load(t.Context(), "guest.wasm", wasm))(t)
	run := func(mode abi.Mode, early, row string, allow ...string) (string, error) {
		q := request(t, oneString)
		q.Mode, q.Options = mode, abi.Map{}.With("early", early)
		tr, err := m.Prepare(t.Context(), q, runtime.Options{CallTimeout: time.Minute, Allow: allow})
		if err != nil {
			return "", err
		}
		defer tr.Close()
		if (len(tr.Capabilities) > 0) != (early != "") {
			t.Errorf("with %q read early, its capabilities are %v", early, tr.Capabilities)
		}
		out, err := tr.Map(t.Context(), texts(t, "neither", row))
		if err != nil {
			return "", err
		}
		return strings.TrimPrefix(show(out)[strings.Index(show(out), " 1:"):], " 1:"), nil
	}
	for _, allow := range [][]string{nil, {abi.Clock, abi.Random}} {
		if got := must(run(abi.Retract, "", "neither", allow...))(t); got != "1 9 0" {
			t.Errorf("a guest that uses neither gave %q", got)
		}
	}
	for capability, ways := range map[string][]string{
		abi.Clock:  {"time.Now", "time.Now as a value", "time.Since"},
		abi.Random: {"crypto/rand", "math/rand", "math/rand/v2", "maphash.MakeSeed", "maphash.MakeSeed, kept", "maphash.Hash"},
	} {
		for _, way := range ways {
			t.Run(way, func(t *testing.T) {
				for _, early := range []string{"", way} {
					_, err := run(abi.Append, early, way)
					wantError(t, err, runtime.ErrNotAllowed, "`allow: ["+capability+"]`")
					since := time.Now()
					first := must(run(abi.Append, early, way, capability))(t)
					wantReal(t, capability, since, first, must(run(abi.Append, early, way, capability))(t))
				}
			})
		}
	}
}
