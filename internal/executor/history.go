package executor

import (
	"context"
	"errors"

	"github.com/millrace-project/millrace/pipeline"
)

// history returns a source's Setup.History.
func (p *Plan) history(source *Stage) func(context.Context) (pipeline.History, error) {
	return func(ctx context.Context) (h pipeline.History, err error) {
		if p.config.Ledger == nil {
			return h, nil
		}
		if h.Store, err = p.config.Ledger.Identify(p.job.ID()); err != nil {
			return h, err
		}
		record, err := p.config.Ledger.Load(ctx, p.job.ID())
		if err != nil {
			return h, err
		}
		h.Reset = record.Generation > 0
		checkpoints := [][]byte{record.Checkpoint}
		for _, sink := range p.sinks() {
			if sink.sinkPlugin.Saved == nil {
				continue
			}
			// A sink that is out of reach shows nothing, and need not keep a job from being reset.
			if saved, err := sink.sinkPlugin.Saved(ctx, sink.setup); err == nil {
				checkpoints = append(checkpoints, saved)
			} else if errors.Is(err, pipeline.ErrTransient) && p.resumable {
				return h, sink.named(err)
			}
		}
		for _, saved := range checkpoints {
			if c, err := parseCheckpoint(saved); err == nil && c.Sources[source.Label].Position != nil {
				h.Positions = append(h.Positions, c.Sources[source.Label].Position)
			}
		}
		return h, nil
	}
}
