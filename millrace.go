// Package millrace runs sandboxed WebAssembly transforms over tables and
// changelogs. It is the door for Go programs: a Runner plans and runs the jobs
// of package pipeline, with every connector and built-in transform wired in.
package millrace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/aliases"
	"github.com/millrace-project/millrace/internal/connector/assert"
	"github.com/millrace-project/millrace/internal/connector/console"
	"github.com/millrace-project/millrace/internal/connector/fake"
	"github.com/millrace-project/millrace/internal/connector/jdbc"
	"github.com/millrace-project/millrace/internal/connector/kafka"
	"github.com/millrace-project/millrace/internal/connector/localfile"
	"github.com/millrace-project/millrace/internal/connector/pgcdc"
	"github.com/millrace-project/millrace/internal/connector/table"
	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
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
	// CallTimeout caps one guest call. The default is 2 s.
	CallTimeout time.Duration
	// Memory caps one guest instance, in bytes. The default is 128 MiB.
	Memory int64
	// Allow grants capabilities, "clock" and "random", to every guest that asks.
	Allow []string

	// Sources and Sinks are the program's own connectors, beside Millrace's.
	Sources []pipeline.SourcePlugin
	Sinks   []pipeline.SinkPlugin

	// Stdin and Stdout serve the path "-" and the Console sink. The defaults are the process's.
	Stdin  io.Reader
	Stdout io.Writer
	// Warn, Log and Progress are as in pipeline.Config. Each may be nil.
	Warn     func(error)
	Log      func(stage, line string)
	Progress func(pipeline.Progress)
}

// Runner plans and runs jobs, and keeps the modules that they compile. It is
// safe for concurrent use.
type Runner struct {
	config pipeline.Config
	types  *aliases.Registry
	ledger store.Ledger
}

// New returns a Runner, which must be closed.
func New(o Options) (*Runner, error) {
	if dir, err := os.UserCacheDir(); o.CacheDir == "" && err == nil {
		o.CacheDir = filepath.Join(dir, "millrace")
	}
	if o.Stdin == nil {
		o.Stdin = os.Stdin
	}
	if o.Stdout == nil {
		o.Stdout = os.Stdout
	}
	rt, err := runtime.New(runtime.Config{Engine: o.Engine, CacheDir: o.CacheDir, Compiler: o.Compiler})
	if err != nil {
		return nil, err
	}
	home := &store.Home{Dir: cmp.Or(o.Home, store.DefaultDir())}
	r := &Runner{types: &aliases.Registry{Home: home, ExtensionDir: o.ExtensionDir}, ledger: store.Ledger{Home: home}}
	r.config = pipeline.Config{
		Ledger: r.ledger, Starting: r.announce, Modules: registry.Registry{Home: home}.Resolve,
		Runtime:  rt,
		Sandbox:  runtime.Options{CallTimeout: o.CallTimeout, Memory: o.Memory, Allow: o.Allow},
		Sources:  append([]pipeline.SourcePlugin{localfile.Source, fake.Source, jdbc.Source, pgcdc.Source, kafka.Source, table.Source(home)}, o.Sources...),
		Sinks:    append([]pipeline.SinkPlugin{localfile.Sink, console.Sink, assert.Sink, jdbc.Sink, kafka.Sink, table.Sink(home)}, o.Sinks...),
		TimeZone: localZone(),
		Workers:  o.Workers, BatchRows: o.BatchRows,
		Stdin: o.Stdin, Stdout: o.Stdout,
		Warn: o.Warn, Log: o.Log, Progress: o.Progress,
	}
	return r, nil
}

// Config returns what the runner's jobs run with, named types aside.
func (r *Runner) Config() pipeline.Config { return r.config }

// With returns a Runner that shares r's modules and store, and whose jobs run
// with the configuration as change leaves it. Close only r.
func (r *Runner) With(change func(*pipeline.Config)) *Runner {
	view := *r
	change(&view.config)
	return &view
}

// Close frees the compiled modules and the store. Close every plan first.
func (r *Runner) Close() error { return errors.Join(r.config.Runtime.Close(), r.types.Home.Close()) }

// Plan works out every table of a job, and moves no rows.
func (r *Runner) Plan(ctx context.Context, job *pipeline.Job) (*pipeline.Plan, error) {
	return r.plan(ctx, r.config, job)
}

func (r *Runner) plan(ctx context.Context, config pipeline.Config, job *pipeline.Job) (*pipeline.Plan, error) {
	types, err := r.types.Load(ctx)
	if err != nil {
		return nil, err
	}
	config.Types = types.Types
	return config.Plan(ctx, job)
}

// Inspect describes a built-in transform, a stored module, or the module at a path.
func (r *Runner) Inspect(ctx context.Context, name string) (*pipeline.Guest, error) {
	return r.config.Find(ctx, pipeline.Plugin{Name: name}, "")
}

// localZone names the machine's zone for guests, which cannot look it up.
func localZone() string {
	name, set := os.LookupEnv("TZ")
	if !set {
		name, _ = os.Readlink("/etc/localtime")
	}
	if _, inDatabase, ok := strings.Cut(name, "zoneinfo/"); ok {
		name = inDatabase
	}
	if name = strings.TrimPrefix(name, ":"); name != "" && name != "Local" {
		if _, err := time.LoadLocation(name); err == nil {
			return name
		}
	}
	return time.Now().Format("-07:00")
}
