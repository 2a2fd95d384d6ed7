package runtime

import (
	"time"

	"github.com/millrace-project/millrace/abi"
)

// The time limit is on a row, but the host can time only a whole call. So calls
// are sized to take a small share of the limit, and only a call of one row gets
// all of it. An endless loop costs a call, a retry and its own row: 1/2 + 1/8 + 1
// limits, and another 1/8 for each retrySplit times more rows than 4096.
const (
	// firstCallRows is the size of a call until one has been timed.
	firstCallRows = 16
	// maxGrowth is how many times larger a call may be than the one that was timed.
	maxGrowth = 16
	// retrySplit is the number of parts that a call which ran out of time is cut into.
	retrySplit = 64

	// These divide the limit.
	targetShare = 32 // what a call should take
	callShare   = 2  // what a call of several rows may take
	retryShare  = 8  // what a part of a call that ran out of time may take
)

// A trap costs a new instance, and a call that succeeds costs a hundredth of
// that. So parts shrink fast after a trap, and grow only after a calm run.
const (
	trapSplit = 16
	calmCalls = 2 * trapSplit
)

// pace sets the size of the next calls, on all instances, by the time that some rows took.
func (t *Transform) pace(rows int, took time.Duration) {
	target := t.session.timeout / targetShare
	fit := int64(min(float64(rows)*float64(target)/float64(max(took, 1)), maxGrowth*float64(rows)))
	if took < target/maxGrowth {
		// A call this short may be a small batch, and is no reason to shrink.
		fit = max(fit, t.callRows.Load())
	}
	t.callRows.Store(max(fit, 1))
}

// cutter chooses the parts in which one batch is mapped, from left to right.
type cutter struct {
	rows int
	// kinds is nil unless the guest sees them. Then it gets both rows of an update in one call.
	kinds []abi.RowKind
	// brokenPair is the second row of an update that trapped, and is mapped a row at a time; or 0.
	brokenPair int

	trapRows, calm int
	// The rows before retryEnd were in a call that ran out of time, and are mapped retryRows at once.
	retryEnd, retryRows int
}

// next returns the end of the part that begins at start, given the most rows that should be in a call.
func (c *cutter) next(start, most int) int {
	if start < c.retryEnd {
		most = min(most, c.retryRows)
	}
	end := min(start+min(most, c.trapRows), c.rows)
	if c.joined(end) {
		end++
	}
	return end
}

// joined reports whether a row must be in one call with the row before it.
func (c *cutter) joined(row int) bool {
	if row >= len(c.kinds) || row == c.brokenPair {
		return false
	}
	return c.kinds[row-1] == abi.UpdateBefore && c.kinds[row] == abi.UpdateAfter
}

// indivisible reports whether a part is one row, or one update.
func (c *cutter) indivisible(start, end int) bool {
	return end-start == 1 || end-start == 2 && c.joined(start+1)
}

// budget returns the time that a part may take.
func (c *cutter) budget(start, end int, limit time.Duration) time.Duration {
	switch {
	case c.indivisible(start, end):
		return limit * time.Duration(end-start)
	case start < c.retryEnd:
		return limit / retryShare
	}
	return limit / callShare
}

func (c *cutter) succeeded() {
	c.calm++
	if c.calm == calmCalls {
		c.trapRows, c.calm = min(c.trapRows*trapSplit, c.rows), 0
	}
}

func (c *cutter) trapped(start, end int) {
	c.trapRows, c.calm = max((end-start)/trapSplit, 1), 0
	if end-start == 2 {
		c.brokenPair = start + 1
	}
}

// timedOut has a part mapped again in smaller ones. Each level of that costs a new
// instance, so a guest that is slow to start goes straight to single rows.
func (c *cutter) timedOut(start, end int, slowToStart bool) {
	c.retryEnd, c.retryRows = end, max((end-start)/retrySplit, 1)
	if slowToStart {
		c.retryRows = 1
	}
}
