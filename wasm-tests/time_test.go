package wasmtests

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime"
)

const (
	forever  = "(loop $again (br $again))"
	rowLimit = 100 * time.Millisecond
)

// slowAbove stands for slow rows on any machine: a call with a 13 never ends if it has more than so many rows.
func slowAbove(rows int) string {
	return fmt.Sprintf("(if (i32.gt_u (i32.load (local.get $header)) (i32.const %d)) (then %s))", rows, forever)
}

func TestRowsThatTurnSlowFinish(t *testing.T) {
	values := slices.Concat(slices.Repeat([]any{1}, 5000), slices.Repeat([]any{13}, 5), slices.Repeat([]any{2}, 100))
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		tr := prepare(t, r, splice(t, "", ";; @rows", slowAbove(1)), oneNumber, runtime.Options{CallTimeout: rowLimit})
		out := must(tr.Map(t.Context(), numbers(t, values...)))(t)
		if out.Rows != len(values) || out.Errors != nil {
			t.Fatalf("got %d rows and the errors %v", out.Rows, out.Errors)
		}
		for i, v := range values {
			if got := out.Columns[0].Int(i); got != int64(2*v.(int)) || int(out.Sources[i]) != i {
				t.Fatalf("row %d is %d, from row %d", i, got, out.Sources[i])
			}
		}
	})
}

func TestEndlessLoopIsHeldAgainstItsRow(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		for _, stuck := range []int{0, 99_999} {
			values := slices.Repeat([]any{1}, 100_100)
			values[stuck] = 13
			tr := prepare(t, r, splice(t, "", ";; @rows", forever), oneNumber, runtime.Options{CallTimeout: rowLimit})
			_, err := tr.Map(t.Context(), numbers(t, values...))
			wantError(t, err, runtime.ErrTimeout, "the row did not finish within 100ms")
			if slow, ok := errors.AsType[*runtime.SlowRow](err); !ok || slow.Start != stuck || slow.End != stuck+1 {
				t.Errorf("row %d is stuck, but the error is %#v", stuck, err)
			}
		}
	})
}

func TestSlowUpdatesStayInOneCall(t *testing.T) {
	const trapIfOdd = "(if (i32.and (i32.load (local.get $header)) (i32.const 1)) (then (unreachable)))"
	wasm := answering(t, "table", doubled+", kinds: true", ";; @nodes", trapIfOdd, ";; @rows", slowAbove(2))
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		q := request(t, oneNumber)
		q.Mode = abi.Retract
		tr := must(must(r.Load(t.Context(), "guest.wasm", wasm))(t).Prepare(t.Context(), q, runtime.Options{CallTimeout: rowLimit}))(t)
		in := numbers(t, 1, 13, 13, 2, 3, 4)
		in.Kinds = slices.Repeat([]abi.RowKind{abi.UpdateBefore, abi.UpdateAfter}, 3)
		wantOutput(t, tr, in, "0:2 1:26 2:26 3:4 4:6 5:8")
	})
}

func TestSpareTimeBoundsAllRowsTogether(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		o := runtime.Options{CallTimeout: rowLimit, SpareTime: rowLimit / 4}
		tr := prepare(t, r, splice(t, "", ";; @rows", slowAbove(1)), oneNumber, o)
		wantOutput(t, tr, numbers(t, 1, 2), "0:2 1:4")
		_, err := tr.Map(t.Context(), numbers(t, 13, 13))
		wantError(t, err, runtime.ErrTimeout, "have used up the 25ms")
	})
}
