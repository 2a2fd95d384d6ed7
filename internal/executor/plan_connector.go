package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/pipeline"
)

var parallelismOption = []abi.Option{{Name: "parallelism", Type: abi.IntOption}}

// connectorSetup checks the options of a source or a sink.
func (p *Plan) connectorSetup(s *Stage, name string, declared []abi.Option) error {
	s.Name = name
	p.label(s, name)
	setup := p.setup(s)
	options, err := setup.Check(slices.Concat(declared, parallelismOption), s.plugin.Options)
	setup.Parallelism = cmp.Or(max(int(options.Int("parallelism")), 0), setup.Parallelism)
	setup.Options, s.Options = options, redact(declared, options)
	s.setup = setup
	return err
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

func (p *Plan) openSource(ctx context.Context, s *Stage) error {
	plugin, err := findPlugin(s, p.config.Sources, func(p pipeline.SourcePlugin) string { return p.Name })
	if err != nil {
		return err
	}
	if err := p.connectorSetup(s, plugin.Name, plugin.Options); err != nil {
		return err
	}
	source, err := plugin.Open(ctx, s.setup)
	if err != nil {
		return err
	}
	p.onClose(source.Close)
	s.source, s.streams = source, slices.Clone(source.Streams())
	for _, stream := range s.streams {
		if err := stream.Table.Validate(); err != nil {
			return fmt.Errorf("table %s: %w", stream.Table.ID, err)
		}
		if !stream.Mode.Valid() || stream.Mode == abi.Upsert && len(stream.Table.PrimaryKey.Columns) == 0 {
			return fmt.Errorf("table %s: the changelog mode must be append, retract, raw or, with a key, upsert", stream.Table.ID)
		}
	}
	return nil
}

func (p *Plan) connectSource(_ context.Context, s *Stage) error {
	s.Tables = nil
	for i, stream := range s.streams {
		if i == len(s.origins) {
			s.origins = append(s.origins, p.followOrigins(nil, catalog.Compare(&catalog.Table{}, stream.Table, nil)))
		}
		t := p.newTable(changelog.Stream{Table: stream.Table, Mode: stream.Mode}, s.origins[i])
		if s.Tables = append(s.Tables, t); !stream.Partial || len(stream.Table.PrimaryKey.Columns) == 0 {
			continue
		}
		if err := p.remember(s, "rows", t, func(m *changes.Memory) { s.reader.streams[i].normalizer.Memory = m }); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) findSink(_ context.Context, s *Stage) (err error) {
	if s.sinkPlugin, err = findPlugin(s, p.config.Sinks, func(p pipeline.SinkPlugin) string { return p.Name }); err != nil {
		return err
	}
	return p.connectorSetup(s, s.sinkPlugin.Name, s.sinkPlugin.Options)
}

func (p *Plan) connectSink(_ context.Context, s *Stage) (err error) {
	s.Tables, err = p.inputTables(s)
	for i := 0; err == nil && i < len(s.Tables); i++ {
		p.nodes = append(p.nodes, &output{stage: s, stream: i, from: s.Tables[i].slot})
	}
	return err
}

func (p *Plan) planSink(ctx context.Context, s *Stage) error {
	streams := make([]changelog.Stream, len(s.Tables))
	for i, t := range s.Tables {
		streams[i] = t.Stream
	}
	s.setup.Periodic, s.setup.Endless, s.setup.Resumable = p.periodic(), p.Endless(), p.resumable
	s.setup.Resumed = p.resumable && !p.afresh && p.loaded[slices.Index(p.sinks(), s)].Serial > 0
	s.setup.Ahead = s.setup.Resumed && slices.ContainsFunc(p.Stages, func(source *Stage) bool {
		return source.Role == pipeline.SourceRole && p.loaded[slices.Index(p.sinks(), s)].Sources[source.Label].differsFrom(source)
	})
	s.told = s.Tables
	sink, err := s.sinkPlugin.Plan(ctx, s.setup, streams)
	if err != nil {
		return err
	}
	s.sink = sink
	p.onClose(sink.Close)
	if commitsOnce(s) && p.Endless() {
		return errors.New("it finishes only at the job's end, and this job has none; if it writes Parquet, give a folder's path")
	}
	return nil
}
