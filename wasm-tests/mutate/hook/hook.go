// Package hook is what the mutation tool wraps each guard in. The environment
// says which guard is off, and where to note those that act.
package hook

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"sync/atomic"
)

const (
	// OffVariable holds the number of the guard that is off. Guards count from 1.
	OffVariable = "MILLRACE_GUARD_OFF"
	// TraceVariable names a file that gets Mark and a number each time a guard acts.
	TraceVariable = "MILLRACE_GUARD_TRACE"
	Mark          = "=== GUARD "
	// MaxMarks is how often one process notes one guard.
	MaxMarks = 2000
)

var (
	off, _   = strconv.Atoi(os.Getenv(OffVariable))
	trace, _ = os.OpenFile(os.Getenv(TraceVariable), os.O_WRONLY|os.O_APPEND, 0)
	marks    [1 << 12]atomic.Int64
)

// If returns the condition under which a guard acts, or false if it is off.
func If(guard int, acts bool) bool {
	if acts && trace != nil && marks[guard].Add(1) <= MaxMarks {
		fmt.Fprintf(trace, "\n%s%d\n", Mark, guard)
	}
	return acts && guard != off
}

// Unless is If for a guard that acts when its condition is false.
func Unless(guard int, passes bool) bool { return !If(guard, !passes) }

// Min is min, with no limit if the guard is off.
func Min[T cmp.Ordered](guard int, value, limit T) T {
	if If(guard, value > limit) {
		return limit
	}
	return value
}

// Clean returns what a guard made of raw, or raw if it is off.
func Clean[T any](guard int, raw, clean T) T {
	if If(guard, !reflect.DeepEqual(raw, clean)) {
		return clean
	}
	return raw
}
