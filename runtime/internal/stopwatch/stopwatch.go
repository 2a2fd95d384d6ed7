// Package stopwatch measures the time that a goroutine runs. Time for which it
// stands still does not count: a stopped process, a machine that sleeps, or a
// wait for a processor.
package stopwatch

import (
	"runtime"
	"time"
)

const (
	// sampleEvery spaces the readings of the thread's clock, since each is a system call.
	sampleEvery = time.Millisecond
	// maxStep is the most that counts between two readings. A virtual machine that
	// is paused may charge the whole pause to the thread that was running.
	maxStep = 250 * time.Millisecond
)

// Watch is used by one goroutine, which keeps its thread from Start to Stop.
type Watch struct {
	started, sampled time.Time
	// thread is the thread's clock at the last reading, and ran what has counted until then.
	thread, ran time.Duration
}

// Start begins at zero.
func (w *Watch) Start() {
	runtime.LockOSThread()
	now := time.Now()
	*w = Watch{started: now, sampled: now, thread: threadTime()}
}

// Elapsed returns the time run so far. It must be called far more often than every maxStep.
func (w *Watch) Elapsed() time.Duration {
	since := time.Since(w.sampled)
	if since >= sampleEvery {
		thread := threadTime()
		w.ran += min(thread-w.thread, maxStep)
		w.thread, w.sampled, since = thread, w.sampled.Add(since), 0
	}
	// Some systems advance a thread's clock in steps of 10 ms or more, which can put it ahead.
	return min(w.ran, w.sampled.Sub(w.started)) + since
}

// Stop returns the time run since Start.
func (w *Watch) Stop() time.Duration {
	defer runtime.UnlockOSThread()
	return w.Elapsed()
}

var processStart = time.Now()

// wallTime stands in where a thread has no clock of its own. A pause then counts as maxStep.
func wallTime() time.Duration { return time.Since(processStart) }
