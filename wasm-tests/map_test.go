package wasmtests

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime"
)

func TestWellBehavedGuest(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		m := must(r.Load(t.Context(), "guest.wasm", splice(t, "")))(t)
		if d := must(m.Describe(t.Context(), "", runtime.Options{}))(t); d.Name != "double" {
			t.Errorf("its name is %q", d.Name)
		}
		tr := must(m.Prepare(t.Context(), request(t, oneNumber), runtime.Options{}))(t)
		if got := tr.Table.Names(); !slices.Equal(got, []string{"n", "double"}) || tr.Mode != abi.Append {
			t.Errorf("its table has %v, in mode %s", got, tr.Mode)
		}
		if out := wantOutput(t, tr, numbers(t, 1, nil, -3), "0:2 1:<nil> 2:-6"); out.Sources != nil || out.Kinds != nil {
			t.Errorf("got %+v", out)
		}
		wantOutput(t, tr, numbers(t), "")
		_, err := tr.Map(t.Context(), input(t, "s STRING", []any{"a"}))
		wantError(t, err, nil, "bad input")
		tr.Close()
		_, err = tr.Map(t.Context(), numbers(t, 1))
		wantError(t, err, runtime.ErrClosed, "closed")
	})
}

func TestTrapsCostOnlyTheirRows(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		tr := prepare(t, r, splice(t, "", ";; @rows", "(unreachable)"), oneNumber, runtime.Options{})
		var callers sync.WaitGroup
		for seed, oneIn := range []int{1, 2, 30, 500} {
			rng := rand.New(rand.NewPCG(uint64(seed), 0))
			var values []any
			var kept, failed []string
			for row := range 300 * (seed + 1) {
				if rng.IntN(oneIn) == 0 {
					values, failed = append(values, 13), append(failed, fmt.Sprint("!", row))
				} else {
					values, kept = append(values, -row), append(kept, fmt.Sprint(row, ":", -2*row))
				}
			}
			in := numbers(t, values...)
			callers.Go(func() {
				if out, err := tr.Map(t.Context(), in); err != nil || show(out) != strings.Join(append(kept, failed...), " ") {
					t.Errorf("seed %d: wrong output, or %v", seed, err)
				}
			})
		}
		callers.Wait()

		in := numbers(t, 1, 13, 13, 4)
		in.StopAtError = true
		wantOutput(t, tr, in, "0:2 !1")
	})
}

func TestWornOutInstanceIsNotTheRowsFault(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		tr := prepare(t, r, splice(t, "(global $worn (mut i32) (i32.const 0))",
			";; @rows", "(if (global.get $worn) (then (unreachable))) (global.set $worn (i32.const 1))"), oneNumber, runtime.Options{})
		wantOutput(t, tr, numbers(t, 13, 13, 13), "0:26 1:26 2:26")
	})
}

func TestBatchTooBigForMemoryIsMappedInParts(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		// The allocator is never asked for more than the limit.
		wasm := splice(t, "", ";; @alloc", "(if (i32.gt_u (local.get $size) (i32.const 0x20000)) (then (return (i32.const 1))))")
		tr := prepare(t, r, wasm, oneNumber, runtime.Options{Memory: 128 << 10})
		// The first fits the limit but not the guest; the second fits neither.
		for _, rows := range []int{10_000, 100_000} {
			out := must(tr.Map(t.Context(), numbers(t, slices.Repeat([]any{21}, rows)...)))(t)
			if out.Rows != rows || out.Errors != nil || out.Columns[0].Int(rows-1) != 42 || int(out.Sources[rows-1]) != rows-1 {
				t.Errorf("of %d rows, got %d and the errors %v", rows, out.Rows, out.Errors)
			}
		}
	})
}

func TestPartsCannotAddUpWithoutEnd(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		// It takes only one row at a time, and gives 256 KiB for each.
		text := strings.Replace(string(must(os.ReadFile("dump.wat"))(t)), "(loop $next",
			"(if (i32.gt_u (local.get $rows) (i32.const 1)) (then (unreachable))) (loop $next", 1)
		tr := prepare(t, r, assemble(t, text), oneNumber, runtime.Options{Memory: 1 << 20})
		_, err := tr.Map(t.Context(), numbers(t, slices.Repeat([]any{1}, 40)...))
		wantError(t, err, runtime.ErrBadOutput, "one batch gives more than 8MiB of output")
	})
}

func TestInstancesMustAgreeOnTheTable(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		// Only the instance that has answered describe calls its first column "m".
		tr := prepare(t, r, splice(t, "", ";; @describe", "(i32.store8 (i32.const 88) (i32.const 109))", ";; @rows", "(unreachable)"),
			oneNumber, runtime.Options{})
		_, err := tr.Map(t.Context(), numbers(t, 1, 13))
		wantError(t, err, runtime.ErrBadOutput, "differs from an earlier instance's")
	})
}

func TestRunningGuestIsStopped(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		tr := prepare(t, r, splice(t, "", ";; @rows", "(loop $again (br $again))"), oneNumber, runtime.Options{CallTimeout: time.Hour})
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(20*time.Millisecond, cancel)
		_, err := tr.Map(ctx, numbers(t, 13))
		wantError(t, err, context.Canceled, "canceled")

		time.AfterFunc(20*time.Millisecond, func() { r.Close() })
		_, err = tr.Map(t.Context(), numbers(t, 13))
		wantError(t, err, runtime.ErrClosed, "closed")
	})
}
