// Package executor plans and runs jobs: it prepares each transform from the
// table before it, and moves rows from sources to sinks in parallel and in order.
package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
)

const (
	defaultBatchRows = 4096
	// batchBytes caps a batch of wide rows, so that it fits a guest's memory.
	batchBytes = 4 << 20
)

// Config is what jobs run with. Only Runtime is required.
type Config struct {
	Runtime *runtime.Runtime
	// Sandbox has the limits of every guest; a Wasm plugin may set its own.
	Sandbox runtime.Options
	Sources []pipeline.SourcePlugin
	Sinks   []pipeline.SinkPlugin
	Types   catalog.Aliases
	// Modules finds a stored module by name, name@version or hash. It returns nil for a name that it does not know.
	Modules func(ctx context.Context, ref string) (*StoredModule, error)
	// Confined is for jobs from strangers: a transform cannot be a path, and gets no more than Sandbox gives.
	Confined bool
	// Ledger keeps positions and per-key state. Without one, a job has neither.
	Ledger Ledger
	// Running is set if plans are made in order to run, and not only to be shown.
	Running bool
	// Starting is called as a plan begins to run, and done when it is closed.
	Starting func(ctx context.Context, job *pipeline.Job, p *Plan) (done func(), err error)
	// TimeZone is an IANA name or +hh:mm. The default is UTC.
	TimeZone string
	// Workers is how many chunks are worked on at once. The default is one for each core.
	Workers int
	// BatchRows caps the rows of one guest call. The default is 4096.
	BatchRows int
	// Stdin and Stdout are what the path "-" and the Console sink use.
	Stdin  io.Reader
	Stdout io.Writer
	// Warn receives what does not stop a job, and Log each line that a guest
	// prints. Both may be called from many goroutines.
	Warn func(error)
	Log  func(stage, line string)
	// Progress is called after each chunk, in order.
	Progress func(pipeline.Progress)
}

var roles = []pipeline.Role{pipeline.SourceRole, pipeline.TransformRole, pipeline.SinkRole}

// Stage is one plugin of a planned job.
type Stage struct {
	// Name is the plugin's. Label tells it from the other stages, in errors and summaries.
	Name, Label string
	Role        pipeline.Role
	Inputs      []*Stage
	Output      string
	// Options are as checked, with secrets hidden.
	Options abi.Map
	// Guest is set for a transform.
	Guest *Guest
	// Tables are those that it produces or, for a sink, receives.
	Tables []*StageTable

	plugin pipeline.Plugin
	index  int
	setup  *pipeline.Setup

	source pipeline.Source
	// streams are a source's, with their columns as they now are; origins are as in StageTable.
	streams []changelog.Stream
	origins [][]string
	reader  *reader

	sinkPlugin pipeline.SinkPlugin
	sink       pipeline.Sink
	// told are the tables that the sink was last told it receives.
	told []*StageTable
	// refused are the rows that the sink has left out, and the error policy has yet to see.
	refused []failure
}

// StageTable is one table after a stage.
type StageTable struct {
	changelog.Stream
	// Input and Transform say what a transform made it from, and how. They are
	// nil for a table that the stage does not derive from one of its inputs.
	Input     *changelog.Stream
	Transform *runtime.Transform

	// slot is where its rows wait, in a pass, for the nodes that read them.
	slot int
	// origins says for each column where its values come from, whatever it is
	// called. It is how a rename at the source is known again at a sink.
	origins []string
}

// Plugin returns the stage as the job gives it, secrets included.
func (s *Stage) Plugin() pipeline.Plugin { return s.plugin }

func (s *Stage) fault(job *pipeline.Job, err error) error {
	return fault.At(job.Path, s.plugin.Line, s.named(err))
}

// named puts the stage's name before an error, unless the sandbox has done so.
func (s *Stage) named(err error) error {
	if strings.HasPrefix(err.Error(), s.Label+": ") {
		return fmt.Errorf("%s %w", s.Role, err)
	}
	return fmt.Errorf("%s %s: %w", s.Role, s.Label, err)
}

// Plan is a job whose every table is known. It runs at most once, and must be closed.
type Plan struct {
	// Stages lists each stage after those that it reads.
	Stages []*Stage

	job    *pipeline.Job
	config Config
	shared map[string]any
	ran    bool
	// swaps takes changes to the running executor; markClosed ends the wait for that.
	swaps      chan func(context.Context, *executor) error
	closed     context.Context
	markClosed func()
	// closers run last to first, and then releases.
	closers  []func() error
	releases []func()

	// These are made anew when a source's columns change.
	nodes    []node
	slots    int
	guests   []*runtime.Transform
	memories map[string]memoryUser
	// serial is set if a node keeps state.
	serial bool
	// added counts the columns that sources have had.
	added int

	// alone says why the job takes only one worker, or is nil.
	alone error
	// letterbox is nil unless a plugin keeps the dead letters.
	letterbox letterbox

	resumable bool
	// afresh is set if the saved checkpoints are set aside.
	afresh bool
	// loaded has each sink's checkpoint; from is the slowest of them, and furthest the fastest.
	loaded         []checkpoint
	from, furthest checkpoint
}

// plan is Plan for a job whose name is settled.
func (c *Config) plan(ctx context.Context, job *pipeline.Job) (*Plan, error) {
	p := &Plan{job: job, config: *c, shared: map[string]any{}, swaps: make(chan func(context.Context, *executor) error)}
	p.closed, p.markClosed = context.WithCancel(context.Background())
	p.config.setDefaults()
	if err := p.build(ctx); err != nil {
		return nil, errors.Join(p.fitHint(err), p.Close())
	}
	return p, nil
}

func (c *Config) setDefaults() {
	c.Workers = cmp.Or(max(c.Workers, 0), goruntime.GOMAXPROCS(0))
	c.BatchRows = cmp.Or(max(c.BatchRows, 0), defaultBatchRows)
	if c.Stdin == nil {
		c.Stdin = strings.NewReader("")
	}
	if c.Stdout == nil {
		c.Stdout = io.Discard
	}
	if c.Warn == nil {
		c.Warn = func(error) {}
	}
}

// Close releases the sources, guests and sinks. Output that was not committed is discarded.
func (p *Plan) Close() error {
	p.markClosed()
	err := p.closeGuests()
	for _, f := range slices.Backward(p.closers) {
		err = errors.Join(err, f())
	}
	for _, release := range p.releases {
		release()
	}
	p.closers, p.releases = nil, nil
	return err
}

func (p *Plan) onClose(f func() error) { p.closers = append(p.closers, f) }

func (p *Plan) closeGuests() (err error) {
	for _, t := range p.guests {
		err = errors.Join(err, t.Close())
	}
	p.guests = nil
	return err
}

func (p *Plan) sinks() []*Stage {
	return slices.DeleteFunc(slices.Clone(p.Stages), func(s *Stage) bool { return s.Role != pipeline.SinkRole })
}

// each calls the function for its role, if any, on every stage in order.
func (p *Plan) each(ctx context.Context, source, transform, sink func(context.Context, *Stage) error) error {
	for _, s := range p.Stages {
		if f := []func(context.Context, *Stage) error{source, transform, sink}[slices.Index(roles, s.Role)]; f != nil {
			if err := f(ctx, s); err != nil {
				return s.fault(p.job, err)
			}
		}
	}
	return nil
}

func (p *Plan) build(ctx context.Context) (err error) {
	for _, warning := range p.job.Warnings {
		p.config.Warn(warning)
	}
	if p.Stages, err = wire(p.job, p.config.Warn); err != nil {
		return err
	}
	for i, s := range p.Stages {
		s.index = i
	}
	if err := p.findStages(ctx); err != nil {
		return err
	}
	if err := p.planResume(ctx); err != nil {
		return fault.At(p.job.Path, 0, err)
	}
	if err := p.each(ctx, func(_ context.Context, s *Stage) error { return p.restoreTables(s) }, nil, nil); err != nil {
		return err
	}
	if err := p.connect(ctx); err != nil {
		return err
	}
	if err := p.each(ctx, nil, nil, p.planSink); err != nil {
		return err
	}
	if err := p.planGroup(ctx); err != nil {
		return fault.At(p.job.Path, 0, err)
	}
	return p.checkOutputs()
}

// connect works out every table from the sources', and the nodes between them.
func (p *Plan) connect(ctx context.Context) error {
	p.nodes, p.slots, p.serial, p.memories = nil, 0, false, map[string]memoryUser{}
	if err := p.closeGuests(); err != nil {
		return err
	}
	return p.each(ctx, p.connectSource, p.connectTransform, p.connectSink)
}

// label names a stage, with a number if an earlier one of its role has that name.
func (p *Plan) label(s *Stage, name string) {
	s.Label = name
	for n := 2; slices.ContainsFunc(p.Stages[:s.index], func(o *Stage) bool { return o.Role == s.Role && o.Label == s.Label }); n++ {
		s.Label = fmt.Sprintf("%s#%d", name, n)
	}
}

func (p *Plan) dir() string {
	if p.job.Path == "" {
		return ""
	}
	return filepath.Dir(p.job.Path)
}

func (p *Plan) setup(s *Stage) *pipeline.Setup {
	c := &p.config
	return &pipeline.Setup{Job: p.job.ID(), Label: s.Label, Streaming: p.job.Streaming, Batch: p.job.Batch, Rebuild: p.job.Rebuild, Shared: p.shared,
		Output: s.Output, Dir: p.dir(), SeaTunnel: p.job.SeaTunnel, Parallelism: max(p.job.Parallelism, 1),
		Running: c.Running, History: p.history(s),
		BatchRows: c.BatchRows, Types: c.Types, Stdin: c.Stdin, Stdout: c.Stdout,
		Warn: func(err error) { c.Warn(s.fault(p.job, err)) }}
}

func (p *Plan) newTable(stream changelog.Stream, origins []string) *StageTable {
	p.slots++
	return &StageTable{Stream: stream, slot: p.slots - 1, origins: origins}
}
