//go:build unix

package confine

import (
	"syscall"
	"time"
)

func timeUsed() time.Duration {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u)
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func limitTime(cpu time.Duration) {
	lower(syscall.RLIMIT_CPU, int64(cpu/time.Second))
	lower(syscall.RLIMIT_CORE, 0)
}

// lower never raises a limit that the process started with.
func lower(resource int, to int64) {
	var l syscall.Rlimit
	if syscall.Getrlimit(resource, &l) == nil {
		atMost(&l.Cur, to)
		atMost(&l.Max, to)
		_ = syscall.Setrlimit(resource, &l)
	}
}

// Systems differ in the type of a limit.
func atMost[T int64 | uint64](limit *T, to int64) { *limit = min(*limit, T(to)) }
