//go:build unix && !linux

package confine

import (
	"runtime"
	"syscall"
)

func resident() int64 {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u)
	if runtime.GOOS == "darwin" {
		return int64(u.Maxrss)
	}
	return int64(u.Maxrss) << 10
}

// macOS enforces no limit on the memory that a process maps.
func limitMemory(int64) {}
