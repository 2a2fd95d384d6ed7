// Package runner wires the connectors, the store and the built-ins into the executor.
// The root package shows Go programs a part of it; the command line and the server use all.
package runner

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
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/connector/assert"
	"github.com/millrace-project/millrace/internal/connector/console"
	"github.com/millrace-project/millrace/internal/connector/fake"
	"github.com/millrace-project/millrace/internal/connector/jdbc"
	"github.com/millrace-project/millrace/internal/connector/kafka"
	"github.com/millrace-project/millrace/internal/connector/localfile"
	"github.com/millrace-project/millrace/internal/connector/pgcdc"
	"github.com/millrace-project/millrace/internal/connector/table"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
)

// Options are those of the root package, which documents them.
type Options struct {
	Home         string
	ExtensionDir string
	Engine       string
	CacheDir     string
	Compiler     []string
	Workers      int
	BatchRows    int
	CallTimeout  time.Duration
	Memory       int64
	Allow        []string
	Sources      []pipeline.SourcePlugin
	Sinks        []pipeline.SinkPlugin
	Stdin        io.Reader
	Stdout       io.Writer
	Warn         func(error)
	Log          func(stage, line string)
	Progress     func(pipeline.Progress)
}

// Runner plans and runs jobs, and keeps the modules that they compile. It is
// safe for concurrent use.
type Runner struct {
	config executor.Config
	types  *aliases.Registry
	ledger store.Ledger
}

// New returns a Runner, which must be closed.
func New(o Options) (*Runner, error) {
	for _, dir := range []string{o.Home, o.CacheDir, o.ExtensionDir} {
		if err := atomicfile.CheckLocal(dir); err != nil {
			return nil, err
		}
	}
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
	r.config = executor.Config{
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
func (r *Runner) Config() executor.Config { return r.config }

// With returns a Runner that shares r's modules and store, and whose jobs run
// with the configuration as change leaves it. Close only r.
func (r *Runner) With(change func(*executor.Config)) *Runner {
	view := *r
	change(&view.config)
	return &view
}

// Close frees the compiled modules and the store. Close every plan first.
func (r *Runner) Close() error { return errors.Join(r.config.Runtime.Close(), r.types.Home.Close()) }

// Plan works out every table of a job, and moves no rows.
func (r *Runner) Plan(ctx context.Context, job *pipeline.Job) (*executor.Plan, error) {
	return r.plan(ctx, r.config, job)
}

func (r *Runner) plan(ctx context.Context, config executor.Config, job *pipeline.Job) (*executor.Plan, error) {
	if executor.ReadsStdin(job) {
		if err := checkFileSinks(ctx, job); err != nil {
			return nil, err
		}
	}
	types, err := r.types.Load(ctx)
	if err != nil {
		return nil, err
	}
	config.Types = types.Types
	return config.Plan(ctx, job)
}

// Inspect describes a built-in transform, a stored module, or the module at a path.
func (r *Runner) Inspect(ctx context.Context, name string) (*executor.Guest, error) {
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
