package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// writeGrace is how long a write may wait for its reader after a signal. A job
// that resumes still has rows to commit then.
const writeGrace = time.Second

var errOutputClosed = errors.New("the reader of standard output has gone")

// interruptible returns a context that a signal ends, so that unfinished files
// are removed before the process is. A second signal ends the process at once.
func interruptible() (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the write fails instead
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// unlessInterrupted calls f, which may block where no context reaches. It gives
// up on f, for good, once ctx has ended and the grace has passed.
func unlessInterrupted[T any](ctx context.Context, grace time.Duration, f func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = f()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return value, err
	case <-time.After(grace):
		var none T
		return none, context.Cause(ctx)
	}
}

// pipe is an output whose reader may stall or leave.
type pipe struct {
	ctx context.Context
	out io.Writer
}

func (p pipe) Write(b []byte) (int, error) {
	n, err := unlessInterrupted(p.ctx, writeGrace, func() (int, error) { return p.out.Write(b) })
	if errors.Is(err, syscall.EPIPE) {
		err = errOutputClosed // not wrapped, or it would pass for a lost connection
	}
	return n, err
}
