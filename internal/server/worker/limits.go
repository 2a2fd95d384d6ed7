package worker

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"
)

// The exit codes of a worker that has passed a limit.
const (
	exitOutOfMemory = 3
	exitOutOfDisk   = 4
)

const (
	// The polls are short enough that little can be taken between two looks.
	memoryPoll = 5 * time.Millisecond
	diskPoll   = 200 * time.Millisecond
	// spentBytes is the most that an idle worker may hold.
	spentBytes = 128 << 20
)

// enforce ends the process if it passes a task's limits before stop is called.
func enforce(task *Task) (stop func()) {
	debug.SetMemoryLimit(task.Memory / 2) // so that garbage is not what passes it
	done := make(chan struct{})
	go func() {
		for memory, disk := time.Tick(memoryPoll), time.Tick(diskPoll); ; {
			select {
			case <-done:
				return
			case <-memory:
				if memoryInUse() > task.Memory {
					os.Exit(exitOutOfMemory)
				}
			case <-disk:
				if diskInUse() > task.Disk {
					os.Exit(exitOutOfDisk)
				}
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// diskInUse returns the size of the worker's temporary files. On Linux that includes those that are open, but have no name.
func diskInUse() (total int64) {
	scratch := os.Getenv(scratchVariable)
	paths, _ := filepath.Glob(filepath.Join(scratch, "*"))
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); strings.Contains(target, filepath.Base(scratch)) && strings.HasSuffix(target, " (deleted)") {
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			total += info.Size()
		}
	}
	return total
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
