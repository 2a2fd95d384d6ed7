package runtime

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// minCompileWait is the least time on the clock that a compiler gets, to start
// and again to finish.
const minCompileWait = time.Minute

var errStalled = errors.New("stalled")

// outOfMemory matches the last words of Go and of Rust when an allocation fails.
var outOfMemory = regexp.MustCompile(`out of memory|cannot allocate memory|memory allocation of \d+ bytes failed`)

// compileApart returns the image that a run of Config.Compiler makes of a module.
// It is empty if the module compiled, but the engine could not save its code.
func (r *Runtime) compileApart(parent context.Context, file []byte) ([]byte, error) {
	if !r.enter() {
		return nil, ErrClosed
	}
	defer r.busy.Done()
	o := order{Target: target(r.engine)}
	if r.engine.SavesThroughFiles() {
		o.Scratch, _ = os.MkdirTemp("", "millrace-")
		defer os.RemoveAll(o.Scratch)
	}

	ctx, kill := context.WithCancelCause(parent)
	defer kill(nil)
	c, err := startChild(ctx, r.compiler)
	if err != nil {
		return nil, cmp.Or(parent.Err(), fmt.Errorf("the compiler cannot be started: %w", err))
	}
	wait := minCompileWait
	timer := time.AfterFunc(wait, func() { kill(errStalled) })
	defer timer.Stop()

	var limits CompileLimits
	var v verdict
	var image []byte
	_, err = readFrame(c.out, &limits)
	greeted := err == nil
	if greeted {
		wait = max(wait, 10*limits.Time)
		timer.Reset(wait)
		if err = writeFrame(c.in, o, file); err == nil {
			image, err = readFrame(c.out, &v)
		}
	}
	kill(nil)
	exit := c.Wait()

	switch said := c.stderr.String(); {
	case v.OtherVersion:
		return nil, fmt.Errorf("the compiler %s is another version of Millrace; restart after an upgrade", r.compiler[0])
	case err == nil && v.Refusal == "":
		return image, nil
	case err == nil:
	case parent.Err() != nil:
		return nil, parent.Err()
	case !greeted:
		return nil, fmt.Errorf("the compiler %s does not work: %s", r.compiler[0], cmp.Or(firstLine(said), err.Error()))
	case errors.Is(context.Cause(ctx), errStalled):
		v.Refusal = fmt.Sprintf("it had not compiled after %s; if the machine is busy, raise --compile-timeout", timeText(wait))
	case c.ProcessState.UserTime()+c.ProcessState.SystemTime() > limits.Time:
		v.Refusal = limits.tooSlow()
	case outOfMemory.MatchString(said):
		v.Refusal = limits.tooLarge()
	default:
		v.Refusal = "the compiler died on it: " + cmp.Or(firstLine(said), fmt.Sprint(exit))
	}
	return nil, fmt.Errorf("%w: %s", ErrInvalidModule, v.Refusal)
}

// child is a running compiler.
type child struct {
	*exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr opening
}

func startChild(ctx context.Context, command []string) (*child, error) {
	c := &child{Cmd: exec.CommandContext(ctx, command[0], command[1:]...)}
	c.Env, c.Stderr, c.WaitDelay = []string{}, &c.stderr, 5*time.Second
	// On Linux this is the running program even after an upgrade replaces its file.
	const running = "/proc/self/exe"
	if self, _ := os.Executable(); self == command[0] {
		if _, err := os.Stat(running); err == nil {
			c.Path = running
		}
	}
	in, err := c.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := c.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.in, c.out = in, bufio.NewReaderSize(out, maxFrameLine)
	return c, c.Start()
}

// opening keeps the start of what is written to it.
type opening struct{ text []byte }

func (o *opening) Write(b []byte) (int, error) {
	o.text = append(o.text, b[:min(len(b), maxErrorBytes-len(o.text))]...)
	return len(b), nil
}

func (o *opening) String() string { return string(o.text) }

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
