package worker

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace-project/millrace/pipeline"
)

const (
	maxIdle  = 4
	idleTime = 5 * time.Minute
	// maxStderr is how much of a worker's last words is kept for the server's log.
	maxStderr = 4 << 10
)

// Pool starts workers as they are needed. It is safe for concurrent use.
type Pool struct {
	// Command starts a process that calls Serve.
	Command []string

	mu     sync.Mutex
	idle   []*process
	closed bool
}

type process struct {
	cmd *exec.Cmd
	// dir has its temporary files, which it cannot remove itself if it is killed.
	dir    string
	in     *sender
	out    *receiver
	stderr firstBytes
	expiry *time.Timer
}

type firstBytes []byte

func (f *firstBytes) Write(p []byte) (int, error) {
	*f = append(*f, p[:min(len(p), maxStderr-len(*f))]...)
	return len(p), nil
}

// Streams are where a task's rows come from and go.
type Streams struct {
	// Input may be nil. Run closes it, which must end a Read that is waiting.
	Input  io.ReadCloser
	Output io.Writer
	Note   func(Note)
}

// Run runs a task. The task's own failure is an *Error, and that of a stream is
// returned as it is. The summary is an apply's.
func (p *Pool) Run(ctx context.Context, task *Task, s Streams) (*pipeline.Summary, error) {
	w, err := p.take(task)
	if err != nil {
		return nil, fmt.Errorf("start a worker: %w", err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	spare := context.AfterFunc(ctx, func() { _ = w.cmd.Process.Kill() })
	var feeding sync.WaitGroup
	if s.Input != nil {
		feeding.Go(func() { w.feed(s.Input, cancel) })
	}
	r, err := w.listen(s, cancel)
	if err != nil {
		_ = w.cmd.Process.Kill()
	}
	cause, alive := context.Cause(ctx), spare()
	if s.Input != nil {
		_ = s.Input.Close()
	}
	feeding.Wait()
	if err == nil && alive && !r.Spent {
		p.keep(w)
	} else {
		w.stop()
	}
	switch {
	case cause != nil:
		return nil, cause
	case err == nil && r.Error != nil:
		return r.Summary, r.Error
	case err == nil:
		return r.Summary, nil
	case w.cmd.ProcessState.ExitCode() == exitOutOfMemory:
		return nil, &Error{TooLarge, fmt.Sprintf("the request needs more than its %s of memory; send less at a time, "+
			"or narrow the query with WHERE or LIMIT", humanize.IBytes(uint64(task.Memory)))}
	case w.cmd.ProcessState.ExitCode() == exitOutOfDisk:
		return nil, &Error{TooLarge, fmt.Sprintf("the request needs more than its %s of temporary files; send less at a time", humanize.IBytes(uint64(task.Disk)))}
	}
	return nil, fmt.Errorf("a worker ended (%s): %w\n%s", w.cmd.ProcessState, err, w.stderr)
}

// feed never tells the worker that the input has ended unless it has, so that half an input is no success.
func (w *process) feed(input io.Reader, fail func(error)) {
	buf := make([]byte, 64<<10)
	for {
		n, err := input.Read(buf)
		if _, gone := w.in.Write(buf[:n]); gone != nil {
			return // listen finds out why
		}
		if errors.Is(err, io.EOF) {
			_ = w.in.send(endFrame, nil)
			return
		} else if err != nil {
			fail(err)
			return
		}
	}
}

func (w *process) listen(s Streams, fail func(error)) (r result, err error) {
	for {
		kind, payload, err := w.out.next()
		var note Note
		switch {
		case err != nil:
		case kind == resultFrame:
			return r, json.Unmarshal(payload, &r)
		case kind == noteFrame:
			if err = json.Unmarshal(payload, &note); err == nil {
				s.Note(note)
			}
		default:
			if _, err = s.Output.Write(payload); err != nil {
				fail(err)
			}
		}
		if err != nil {
			return r, err
		}
	}
}

// take returns a worker that has been sent the task.
func (p *Pool) take(task *Task) (*process, error) {
	for {
		w, fresh := p.pop(), false
		if w == nil {
			var err error
			if w, err = p.start(); err != nil {
				return nil, err
			}
			fresh = true
		}
		err := w.in.sendJSON(taskFrame, task)
		if err == nil {
			return w, nil
		}
		if w.stop(); fresh {
			return nil, fmt.Errorf("%w\n%s", err, w.stderr)
		}
	}
}

func (p *Pool) pop() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	w := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	w.expiry.Stop()
	return w
}

func (p *Pool) start() (w *process, err error) {
	w = &process{cmd: exec.Command(p.Command[0], p.Command[1:]...)}
	if w.dir, err = os.MkdirTemp("", "millrace-worker-"); err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "MILLRACE_TOKEN=") })
	w.cmd.Env = append(env, "TMPDIR="+w.dir, "TMP="+w.dir, scratchVariable+"="+w.dir, "GOGC=200")
	w.cmd.Stderr, w.cmd.WaitDelay = &w.stderr, time.Second
	in, inErr := w.cmd.StdinPipe()
	out, outErr := w.cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = w.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(w.dir))
	}
	w.in, w.out = newSender(in), &receiver{r: bufio.NewReader(out)}
	return w, nil
}

func (p *Pool) keep(w *process) {
	p.mu.Lock()
	kept := !p.closed && len(p.idle) < maxIdle
	if kept {
		p.idle, w.expiry = append(p.idle, w), time.AfterFunc(idleTime, func() { p.retire(w) })
	}
	if p.mu.Unlock(); !kept {
		w.stop()
	}
}

// retire stops a worker, unless it has been taken meanwhile.
func (p *Pool) retire(w *process) {
	p.mu.Lock()
	i := slices.Index(p.idle, w)
	if i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	if p.mu.Unlock(); i >= 0 {
		w.stop()
	}
}

func (w *process) stop() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait() // ProcessState says how it ended
	_ = os.RemoveAll(w.dir)
}

// Close stops the idle workers, and each of the others when its task ends.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	for w := p.pop(); w != nil; w = p.pop() {
		w.stop()
	}
}
