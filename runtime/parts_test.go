package runtime

import (
	"testing"
	"time"
)

func TestCallsAreSizedByTheirTime(t *testing.T) {
	tr := &Transform{session: &session{timeout: defaultTimeout}}
	tr.callRows.Store(firstCallRows)
	for _, c := range []struct {
		rows int
		took time.Duration
		want int64
	}{
		{16, 0, 256},
		{256, 100 * time.Microsecond, 4096},
		{1, 50 * time.Microsecond, 4096},
		{500, 500 * time.Millisecond, 62},
		{16, 800 * time.Millisecond, 1},
		{1, 1900 * time.Millisecond, 1},
		{1, time.Microsecond, 16},
	} {
		tr.pace(c.rows, c.took)
		if got := tr.callRows.Load(); got != c.want {
			t.Errorf("after %d rows in %v, a call has %d rows, want %d", c.rows, c.took, got, c.want)
		}
	}
}

func TestEndlessLoopCostsLessThanTwoLimits(t *testing.T) {
	for _, rows := range []int{1, 2, 16, 127, 4096, 100_000, 1 << 24} {
		for _, stuck := range []int{0, rows / 2, rows - 1} {
			cut, lost := cutter{rows: rows, trapRows: rows}, time.Duration(0)
			for start := 0; ; {
				end := cut.next(start, rows)
				if end <= stuck {
					start = end
					continue
				}
				lost += cut.budget(start, end, time.Second)
				if cut.indivisible(start, end) {
					break
				}
				cut.timedOut(start, end, false)
			}
			if lost < time.Second || lost >= 2*time.Second {
				t.Errorf("row %d of %d cost %v of a limit of 1s", stuck, rows, lost)
			}
		}
	}
}
