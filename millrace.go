// Package millrace runs sandboxed WebAssembly transforms over tables and
// changelogs. It is the door for Go programs: a Runner plans and runs the jobs
// of package pipeline, with every connector and built-in transform wired in.
package millrace

import (
	"context"
	"io"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/pipeline"
)

// Options configure a Runner. The zero value is ready to use.
type Options struct {
	// Home is the store's folder. The default is in the user's data folder.
	Home string
	// ExtensionDir holds .sql files that define named types.
	ExtensionDir string
	// Engine is "wasmtime" or "wazero". The default is wasmtime in a build with cgo.
	Engine string
	// CacheDir holds compiled code. The default is in the user's cache folder.
	CacheDir string
	// Compiler is as in runtime.Config: a command that compiles modules in a process of its own.
	Compiler []string
	// Workers is how many batches are worked on at once. The default is one for each core.
	Workers int
	// BatchRows caps the rows of one guest call. The default is 4096.
	BatchRows int
	// CallTimeout caps the time that a guest runs for one row. The default is 2 s.
	CallTimeout time.Duration
	// Memory caps one guest instance, in bytes. The default is 128 MiB.
	Memory int64
	// Allow grants capabilities, "clock" and "random", to every guest that asks for them or uses them.
	Allow []string

	// Sources and Sinks are the program's own connectors, beside Millrace's. One replaces ours of the same name.
	Sources []pipeline.SourcePlugin
	Sinks   []pipeline.SinkPlugin

	// Stdin and Stdout serve the path "-" and the Console sink. The defaults are the process's.
	Stdin  io.Reader
	Stdout io.Writer
	// Warn receives what does not stop a job, and Log each line that a guest
	// prints. Both may be called from many goroutines, and may be nil.
	Warn func(error)
	Log  func(stage, line string)
	// Progress, if not nil, is called after each chunk, in order.
	Progress func(pipeline.Progress)
}

// Runner plans and runs jobs, and keeps the modules that they compile. It is
// safe for concurrent use.
type Runner struct{ inner *runner.Runner }

// New returns a Runner, which must be closed.
func New(o Options) (*Runner, error) {
	inner, err := runner.New(runner.Options(o))
	if err != nil {
		return nil, err
	}
	return &Runner{inner}, nil
}

// Close frees the compiled modules and the store. Call it when no job is running.
func (r *Runner) Close() error { return r.inner.Close() }

// Run plans a job and runs it. The summary is nil if it failed before a row moved.
//
// When ctx ends, a job that commits as it goes first commits what it has read;
// that is no error if its input is endless. If a job that keeps its position loses
// a connection, it is started again from its last commit.
func (r *Runner) Run(ctx context.Context, job *pipeline.Job) (*pipeline.Summary, error) {
	return r.inner.Run(ctx, job)
}

// Stage is one plugin of a planned job.
type Stage struct {
	// Name is as in the job's summary.
	Name string
	Role pipeline.Role
	// Tables are those that it produces or, for a sink, receives.
	Tables []changelog.Stream
}

// Plan validates a job and returns its stages, each after those that it reads. It
// moves no rows and changes nothing, but a source of standard input reads its start.
func (r *Runner) Plan(ctx context.Context, job *pipeline.Job) ([]Stage, error) {
	plan, err := r.inner.Plan(ctx, job)
	if err != nil {
		return nil, err
	}
	stages := make([]Stage, len(plan.Stages))
	for i, s := range plan.Stages {
		stages[i] = Stage{Name: s.Label, Role: s.Role}
		for _, t := range s.Tables {
			stages[i].Tables = append(stages[i].Tables, t.Stream)
		}
	}
	return stages, plan.Close()
}

// Inspect describes a built-in transform, a stored module, or the module at a path.
func (r *Runner) Inspect(ctx context.Context, name string) (*abi.Description, error) {
	guest, err := r.inner.Inspect(ctx, name)
	if err != nil {
		return nil, err
	}
	return guest.Description, nil
}

// ResetJob forgets the position and state of the job with this Job.ID, so that its
// next run starts from nothing. What it has written stays.
func (r *Runner) ResetJob(ctx context.Context, id string) error { return r.inner.ResetJob(ctx, id) }
