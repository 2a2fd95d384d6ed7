//go:build linux || darwin || freebsd || windows

package stopwatch

import (
	"testing"
	"time"
)

func TestOnlyRunningCounts(t *testing.T) {
	const pause, work = 200 * time.Millisecond, 20 * time.Millisecond
	var w Watch
	w.Start()
	time.Sleep(pause)
	if got := w.Elapsed(); got >= pause/2 {
		t.Errorf("a pause of %v counted as %v", pause, got)
	}
	for giveUp := time.Now().Add(time.Minute); w.Elapsed() < work; {
		if time.Now().After(giveUp) {
			t.Fatal("work does not count")
		}
	}
	w.Stop()
}
