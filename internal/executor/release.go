package executor

import (
	"context"

	"github.com/millrace-project/millrace/pipeline"
)

// Release has each source of a job drop what it keeps on its server, such as a
// replication slot, and returns how many keep anything. It fails if the job is
// running. It plans nothing, so the job's tables need not exist.
func (c *Config) Release(ctx context.Context, job *pipeline.Job) (sources int, err error) {
	p := &Plan{job: job, config: *c, shared: map[string]any{}}
	p.config.setDefaults()
	if c.Ledger != nil {
		done, err := c.Ledger.Claim(ctx, job.ID())
		if err != nil {
			return 0, err
		}
		defer done()
	}
	if p.Stages, err = wire(job, p.config.Warn); err != nil {
		return 0, err
	}
	for i, s := range p.Stages {
		s.index = i
	}
	// A position in a sink shows what is the job's. One that cannot be set up shows nothing.
	for _, s := range p.sinks() {
		if p.findSink(ctx, s) != nil {
			s.sinkPlugin.Saved = nil
		}
	}
	err = p.each(ctx, func(ctx context.Context, s *Stage) error {
		plugin, err := findPlugin(s, c.Sources, func(p pipeline.SourcePlugin) string { return p.Name })
		if err == nil {
			err = p.connectorSetup(s, plugin.Name, plugin.Options)
		}
		if err != nil || plugin.Release == nil {
			return err
		}
		sources++
		return plugin.Release(ctx, s.setup)
	}, nil, nil)
	return sources, err
}
