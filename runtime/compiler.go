package runtime

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/millrace-project/millrace/runtime/internal/confine"
	"github.com/millrace-project/millrace/runtime/internal/engine"
)

// CompileLimits cap the compilation of one module. No value turns a cap off.
type CompileLimits struct {
	// Time is processor time, summed over threads. The default is 60s. On the
	// clock, a compilation gets ten times as long, and at least a minute.
	Time time.Duration
	// Memory is resident memory, in bytes. The default is 1 GiB.
	Memory int64
}

func (l CompileLimits) settled() CompileLimits {
	// The upper bounds keep sums from overflowing.
	return CompileLimits{
		Time:   min(cmp.Or(max(l.Time, 0), time.Minute), 1000*time.Hour),
		Memory: min(cmp.Or(max(l.Memory, 0), 1<<30), 1<<50),
	}
}

func (l CompileLimits) tooSlow() string {
	return fmt.Sprintf("it took more than %s to compile; make its largest functions smaller, or raise --compile-timeout", timeText(l.Time))
}

func (l CompileLimits) tooLarge() string {
	return fmt.Sprintf("it took more than %s of memory to compile; make its largest functions smaller, or raise --compile-memory", sizeText(l.Memory))
}

func timeText(d time.Duration) string { return fmt.Sprintf("%g s", d.Seconds()) }

// A Runtime and its compiler exchange three frames: the compiler's limits; an
// order, with the module; and a verdict, with the image if there is one. A frame
// is a line of JSON, then a line with a length, then that many bytes.
type (
	order struct {
		Target string
		// Scratch is the temporary folder. It is removed by whoever lives longer.
		Scratch string
	}
	verdict struct {
		Refusal      string
		OtherVersion bool
	}
)

const (
	maxFrameLine = 16 << 10
	maxFrameBody = 1<<31 - 1
)

func writeFrame(w io.Writer, head any, body []byte) error {
	line, err := json.Marshal(head)
	if err != nil {
		return err
	}
	if _, err = fmt.Fprintf(w, "%s\n%d\n", line, len(body)); err == nil && len(body) > 0 {
		_, err = w.Write(body)
	}
	return err
}

func readFrame(r *bufio.Reader, head any) (body []byte, err error) {
	var size uint64
	for _, into := range []any{head, &size} {
		line, err := r.ReadSlice('\n')
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(line, into); err != nil {
			return nil, err
		}
	}
	if size > maxFrameBody {
		return nil, fmt.Errorf("a frame of %d bytes is too long", size)
	}
	body = make([]byte, size)
	_, err = io.ReadFull(r, body)
	return body, err
}

// RunCompiler is the body of the command in Config.Compiler. It compiles one
// module for the Runtime at the other end of standard input and output. The
// limits bind the whole process for good, and the work may still be running when
// it returns, so the caller must then exit.
func RunCompiler(limits CompileLimits) error {
	limits = limits.settled()
	passed := confine.Self(limits.Time, limits.Memory)
	if err := writeFrame(os.Stdout, limits, nil); err != nil {
		return err
	}
	var o order
	in := bufio.NewReaderSize(os.Stdin, maxFrameLine)
	file, err := readFrame(in, &o)
	if err != nil {
		return fmt.Errorf("read the module to compile: %w", err)
	}
	engines := engine.All()
	i := slices.IndexFunc(engines, func(e engine.Engine) bool { return target(e) == o.Target })
	if i < 0 {
		return writeFrame(os.Stdout, verdict{OtherVersion: true}, nil)
	}
	if o.Scratch != "" {
		defer os.RemoveAll(o.Scratch)
		if err := errors.Join(os.Setenv("TMPDIR", o.Scratch), os.Setenv("TMP", o.Scratch)); err != nil {
			return err
		}
	}

	// However the parent ends, its end of the pipe closes.
	orphaned, done := make(chan struct{}), make(chan error, 1)
	go func() {
		_, _ = in.ReadByte()
		close(orphaned)
	}()
	var image []byte
	go func() {
		var err error
		_, image, err = compile(engines[i], file, o.Scratch != "" || !engines[i].SavesThroughFiles())
		done <- err
	}()

	var v verdict
	select {
	case <-orphaned:
		return errors.New("nobody waits for the compiled module")
	case err := <-passed:
		if v.Refusal = limits.tooLarge(); errors.Is(err, confine.ErrTime) {
			v.Refusal = limits.tooSlow()
		}
	case err := <-done:
		if err == nil {
			return writeFrame(os.Stdout, v, image)
		}
		v.Refusal = fmt.Sprintf("%.*s", maxErrorBytes, err)
	}
	return writeFrame(os.Stdout, v, nil)
}
