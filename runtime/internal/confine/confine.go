// Package confine caps the processor time and the resident memory of the
// calling process, for good. It is for a process that does one job and exits.
//
// No system caps resident memory for an ordinary user, and a cap on address
// space suits neither Go nor wasmtime, which reserve far more than they use. So
// the process measures itself; and where the kernel has a cap that fits, that is
// set somewhat higher, for work that outruns the measuring.
package confine

import (
	"errors"
	"time"
)

const interval = 5 * time.Millisecond

// The caps that a process can pass.
var (
	ErrTime   = errors.New("too much processor time")
	ErrMemory = errors.New("too much memory")
)

// Self returns a channel that gets ErrTime or ErrMemory when the process passes
// that cap. It must then exit.
func Self(cpu time.Duration, memory int64) <-chan error {
	limitTime(cpu + cpu/4 + 5*time.Second)
	limitMemory(memory)
	passed := make(chan error, 1)
	go func() {
		for ; ; time.Sleep(interval) {
			switch {
			case timeUsed() > cpu:
				passed <- ErrTime
				return
			case resident() > memory:
				passed <- ErrMemory
				return
			}
		}
	}()
	return passed
}
