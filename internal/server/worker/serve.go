package worker

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/millrace-project/millrace/internal/aliases"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/report"
	"github.com/millrace-project/millrace/internal/runner"
)

const (
	// scratchVariable names the folder that the server made for a worker.
	scratchVariable = "MILLRACE_WORKER_SCRATCH"
	maxNote         = 1 << 10
	maxMessage      = 16 << 10
)

// Serve runs the tasks that a Pool sends on standard input, and ends the process when the server has gone.
func Serve(r *runner.Runner, types *aliases.Registry) {
	// A terminal sends these to the whole group, and it is for the server to say when requests end.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	w := &worker{runner: r, types: types, out: newSender(os.Stdout)}
	frames := &receiver{r: bufio.NewReader(os.Stdin)}
	_, feed := io.Pipe()
	for {
		switch kind, payload, err := frames.next(); {
		case err != nil:
			leave()
		case kind == dataFrame:
			_, _ = feed.Write(payload) // a task that has failed takes no more
		case kind == endFrame:
			_ = feed.Close()
		default:
			task := new(Task)
			if json.Unmarshal(payload, task) != nil {
				leave()
			}
			var input *io.PipeReader
			input, feed = io.Pipe()
			go w.answer(task, input)
		}
	}
}

func leave() {
	_ = os.RemoveAll(os.Getenv(scratchVariable))
	os.Exit(0)
}

type worker struct {
	runner *runner.Runner
	types  *aliases.Registry
	out    *sender
}

func (w *worker) answer(task *Task, input io.ReadCloser) {
	stop := enforce(task)
	quiet := w.runner.With(func(c *executor.Config) {
		c.Workers, c.Stdin, c.Stdout, c.Progress = task.Workers, nil, w.out, nil
		c.Warn, c.Log = nil, nil
	})
	var r result
	switch {
	case task.SQL != nil:
		r.Error = w.sql(context.Background(), quiet, task.SQL)
	case task.Apply.Preview != nil:
		r.Error = w.preview(context.Background(), quiet, task.Apply, input)
	default:
		r.Summary, r.Error = w.apply(context.Background(), quiet, task.Apply, input)
	}
	_ = input.Close()
	stop()
	r.Spent = memoryInUse() > spentBytes
	if w.out.sendJSON(resultFrame, r) != nil {
		leave()
	}
}

func (w *worker) note(kind NoteKind, text string) {
	_ = w.out.sendJSON(noteFrame, Note{kind, report.Shorten(text, maxNote)}) // the result's send fails too
}

// fault words an error for a client, to whom the server's paths mean nothing.
func fault(kind Fault, err error) *Error {
	if own := (*Error)(nil); errors.As(err, &own) {
		return own
	}
	message := err.Error()
	if file := (*os.PathError)(nil); errors.As(err, &file) {
		message = strings.ReplaceAll(message, file.Path, "a file of the server")
	}
	return &Error{kind, report.Shorten(message, maxMessage)}
}
