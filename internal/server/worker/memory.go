package worker

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	exitOutOfMemory = 3
	// memoryPoll is short enough that little can be touched between two looks.
	memoryPoll = 5 * time.Millisecond
	// spentBytes is the most that an idle worker may hold.
	spentBytes = 128 << 20
)

// capMemory ends the process if it passes a limit before stop is called.
func capMemory(limit int64) (stop func()) {
	debug.SetMemoryLimit(limit / 2) // so that garbage is not what passes it
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(memoryPoll)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				if memoryInUse() > limit {
					os.Exit(exitOutOfMemory)
				}
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// memoryInUse returns the process's own resident memory. Without Linux's count
// it is Go's alone, and guests are held only by the sandbox's limit.
func memoryInUse() int64 {
	var size, resident, shared int64
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err == nil {
		return (resident - shared) * int64(os.Getpagesize())
	}
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
