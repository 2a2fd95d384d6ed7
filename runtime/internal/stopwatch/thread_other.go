//go:build !linux && !darwin && !freebsd && !windows

package stopwatch

import "time"

func threadTime() time.Duration { return wallTime() }
