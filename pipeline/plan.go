package pipeline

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
	"github.com/millrace-project/millrace/internal/suggest"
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
	Sources []SourcePlugin
	Sinks   []SinkPlugin
	Types   catalog.Aliases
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
	Progress func(Progress)
}

// Role is a stage's part in a job.
type Role string

// The roles.
const (
	SourceRole    Role = "source"
	TransformRole Role = "transform"
	SinkRole      Role = "sink"
)

var roles = []Role{SourceRole, TransformRole, SinkRole}

// Stage is one plugin of a planned job.
type Stage struct {
	// Name is the plugin's. Label tells it from the other stages, in errors and summaries.
	Name, Label string
	Role        Role
	Inputs      []*Stage
	Output      string
	// Options are as checked, with secrets hidden.
	Options abi.Map
	// Guest is set for a transform.
	Guest *Guest
	// Tables are those that it produces or, for a sink, receives.
	Tables []*StageTable

	plugin Plugin
	index  int
	source Source
	sink   Sink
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
}

func (s *Stage) fault(job *Job, err error) error { return job.at(s.plugin.Line, s.named(err)) }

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

	job     *Job
	config  Config
	nodes   []node
	slots   int
	closers []io.Closer
	ran     bool
}

// Plan opens a job's sources, prepares its transforms and checks its sinks. It
// moves no rows and changes nothing.
func (c *Config) Plan(ctx context.Context, job *Job) (*Plan, error) {
	p := &Plan{job: job, config: *c}
	p.config.setDefaults()
	if err := p.build(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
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
	var err error
	for _, c := range slices.Backward(p.closers) {
		err = errors.Join(err, c.Close())
	}
	p.closers = nil
	return err
}

func (p *Plan) build(ctx context.Context) (err error) {
	for _, warning := range p.job.warnings {
		p.config.Warn(warning)
	}
	if p.Stages, err = wire(p.job, p.config.Warn); err != nil {
		return err
	}
	for i, s := range p.Stages {
		switch s.index = i; s.Role {
		case SourceRole:
			err = p.planSource(ctx, s)
		case TransformRole:
			err = p.planTransform(ctx, s)
		case SinkRole:
			err = p.planSink(ctx, s)
		}
		if err != nil {
			return s.fault(p.job, err)
		}
	}
	return p.CheckOutputs()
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

func (p *Plan) setup(s *Stage) *Setup {
	c := &p.config
	return &Setup{Output: s.Output, Dir: p.dir(), SeaTunnel: p.job.SeaTunnel, Parallelism: max(p.job.Parallelism, 1),
		BatchRows: c.BatchRows, Types: c.Types, Stdin: c.Stdin, Stdout: c.Stdout,
		Warn: func(err error) { c.Warn(s.fault(p.job, err)) }}
}

var parallelismOption = []abi.Option{{Name: "parallelism", Type: abi.IntOption}}

// connectorSetup checks the options of a source or a sink.
func (p *Plan) connectorSetup(s *Stage, name string, declared []abi.Option) (*Setup, error) {
	s.Name = name
	p.label(s, name)
	setup := p.setup(s)
	options, err := setup.Check(slices.Concat(declared, parallelismOption), s.plugin.Options)
	setup.Parallelism = cmp.Or(max(int(options.Int("parallelism")), 0), setup.Parallelism)
	setup.Options, s.Options = options, redact(declared, options)
	return setup, err
}

// findPlugin returns the last plugin of that name, so that a program can replace one of ours.
func findPlugin[T any](s *Stage, plugins []T, name func(T) string) (T, error) {
	var names []string
	for _, plugin := range slices.Backward(plugins) {
		if strings.EqualFold(name(plugin), s.Name) {
			return plugin, nil
		}
		names = append(names, name(plugin))
	}
	slices.Sort(names)
	var none T
	return none, fmt.Errorf("there is no %s %q%s; the %[1]ss are %[4]s", s.Role, s.Name,
		strings.TrimSuffix(suggest.Hint(s.Name, names), "?"), strings.Join(names, ", "))
}

func (p *Plan) planSource(ctx context.Context, s *Stage) error {
	plugin, err := findPlugin(s, p.config.Sources, func(p SourcePlugin) string { return p.Name })
	if err != nil {
		return err
	}
	setup, err := p.connectorSetup(s, plugin.Name, plugin.Options)
	if err != nil {
		return err
	}
	if s.source, err = plugin.Open(ctx, setup); err != nil {
		return err
	}
	p.closers = append(p.closers, s.source)
	for _, stream := range s.source.Streams() {
		if err := stream.Table.Validate(); err != nil {
			return fmt.Errorf("table %s: %w", stream.Table.ID, err)
		}
		if !stream.Mode.Valid() || stream.Mode == abi.Upsert && len(stream.Table.PrimaryKey.Columns) == 0 {
			return fmt.Errorf("table %s: the changelog mode must be append, retract, raw or, with a key, upsert", stream.Table.ID)
		}
		s.Tables = append(s.Tables, p.newTable(stream))
	}
	return nil
}

func (p *Plan) planSink(ctx context.Context, s *Stage) error {
	plugin, err := findPlugin(s, p.config.Sinks, func(p SinkPlugin) string { return p.Name })
	if err != nil {
		return err
	}
	setup, err := p.connectorSetup(s, plugin.Name, plugin.Options)
	if err != nil {
		return err
	}
	if s.Tables, err = p.inputTables(s); err != nil {
		return err
	}
	streams := make([]changelog.Stream, len(s.Tables))
	for i, t := range s.Tables {
		streams[i], p.nodes = t.Stream, append(p.nodes, &output{stage: s, stream: i, from: t.slot})
	}
	if s.sink, err = plugin.Plan(ctx, setup, streams); err != nil {
		return err
	}
	p.closers = append(p.closers, s.sink)
	return nil
}

func (p *Plan) newTable(stream changelog.Stream) *StageTable {
	p.slots++
	return &StageTable{Stream: stream, slot: p.slots - 1}
}
