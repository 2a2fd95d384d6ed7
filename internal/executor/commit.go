package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/pipeline"
)

// How often a periodic job commits, unless it says otherwise.
const (
	boundedInterval = time.Second
	endlessInterval = 200 * time.Millisecond
	// minRowsForShare is how many rows an endless job reads before its share of errors is judged.
	minRowsForShare = 1000
)

// periodic reports whether sinks commit as the job goes. Otherwise they commit
// once, so that a job that cannot resume writes all or nothing.
func (p *Plan) periodic() bool { return p.resumable || p.job.Streaming || p.Endless() }

func (p *Plan) interval() time.Duration {
	if p.Endless() {
		return cmp.Or(p.job.CheckpointInterval, endlessInterval)
	}
	return cmp.Or(p.job.CheckpointInterval, boundedInterval)
}

// commitOnTime asks for a commit at each interval, until ctx ends.
func (e *executor) commitOnTime(ctx context.Context) {
	interval := e.plan.interval()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		e.due.Store(true)
		// A source that is busy sees that itself. One that is idle does not.
		if e.gate.TryLock() {
			e.fresh = e.fresh || slices.ContainsFunc(e.plan.sinks(), isDue)
			e.commitIfDue(ctx)
			e.gate.Unlock()
		}
	}
}

// commitIfDue is called with the gate held. It waits for the commit, so that
// the state that is committed has seen no later row.
func (e *executor) commitIfDue(ctx context.Context) {
	if !e.due.Load() || !e.fresh || slices.ContainsFunc(e.readers, func(r *reader) bool { return r.between }) {
		return
	}
	e.due.Store(false)
	e.fresh = false
	e.alone(ctx, func(ctx context.Context) error {
		if !e.mayCommit() {
			return nil
		}
		return e.commit(ctx, false)
	})
}

// mayCommit reports whether a periodic job is at a point that it can go on from.
func (e *executor) mayCommit() bool {
	return e.plan.periodic() && !slices.ContainsFunc(e.plan.sinks(), commitsOnce) && !slices.ContainsFunc(e.readers, func(r *reader) bool {
		return r.holding() || e.plan.job.Rebuild && !r.caughtUp
	})
}

func isDue(s *Stage) bool {
	sink, ok := s.sink.(pipeline.Roller)
	return ok && sink.Due()
}

func commitsOnce(s *Stage) bool {
	sink, ok := s.sink.(pipeline.OnceCommitter)
	return ok && sink.CommitsOnce()
}

// commit makes all that has been written durable: the dead letters and the
// state first, then the sinks, and last of all it tells the sources.
func (e *executor) commit(ctx context.Context, finished bool) error {
	if err := e.settleRefusals(ctx); err != nil {
		return err
	}
	p := e.plan
	if finished || p.Endless() && e.summary.RowsRead >= minRowsForShare {
		if err := e.errors.checkShare(e.summary); err != nil {
			return err
		}
	}
	if err := e.errors.sync(ctx); err != nil {
		return err
	}
	c, saved, err := e.checkpoint(finished)
	if err != nil {
		return err
	}
	// A sink that is still skipping ahead has nothing to commit, and keeps its later position.
	sinks := slices.DeleteFunc(p.sinks(), func(s *Stage) bool { return e.isAhead(s) })
	for _, s := range sinks {
		if roller, ok := s.sink.(pipeline.Roller); ok && finished {
			roller.End()
		}
		if err := s.sink.Flush(ctx); err != nil {
			return s.named(err)
		}
	}
	if e.state != nil && (p.resumable || e.finder != nil) {
		if err := e.commitState(c.records()); err != nil {
			return err
		}
	}
	ctx = context.WithoutCancel(ctx) // from here on, stopping halfway would do more harm than finishing
	for _, s := range sinks {
		if keeper, ok := s.sink.(pipeline.Checkpointer); ok && p.resumable {
			err = keeper.Checkpoint(ctx, saved)
		} else {
			err = s.sink.Commit(ctx)
		}
		if err != nil {
			return s.named(err)
		}
	}
	e.summary.Commits++
	if !p.resumable {
		return nil
	}
	return e.settle(ctx, c, saved)
}

func (e *executor) commitState(version int64) error {
	if e.rejected != nil {
		if err := e.rejected.Commit(version); err != nil {
			return err
		}
	}
	if err := e.state.Commit(version); err != nil || e.finder == nil {
		return err
	}
	return e.openMemories(nil) // the sink has the rows now, and the state was emptied
}

// isAhead reports whether a sink has committed records, or a schema change, that the job has yet to reach.
func (e *executor) isAhead(sink *Stage) bool {
	return slices.ContainsFunc(e.readers, func(r *reader) bool {
		return r.committed[sink] > r.finished || r.committed[sink] == r.finished && r.marks[sink].differsFrom(r.stage)
	})
}

func (e *executor) checkpoint(finished bool) (c checkpoint, saved []byte, err error) {
	p := e.plan
	if !p.resumable {
		return c, nil, nil
	}
	e.serial++
	e.errors.commit = e.serial + 1
	c = checkpoint{Generation: p.from.Generation, Lineage: p.from.Lineage, Serial: e.serial, Kept: e.kept,
		Meaning: p.meaning(), Outline: p.config.outline(p.job), Earlier: p.from.Earlier,
		Sources: map[string]sourceMark{}, Status: Status{
			File: absolute(p.job.Path), DeadLetter: absolute(p.deadLetter()), Time: time.Now().UTC(), Finished: finished, Code: p.Code(), Pins: p.Pins(),
			RowsRead: p.from.RowsRead + e.summary.RowsRead, RowsFailed: p.from.RowsFailed + e.summary.RowsFailed}}
	for _, r := range e.readers {
		if r.position != nil {
			r.mark.Position, r.position = r.position(), nil
		}
		mark := sourceMark{Position: r.mark.Position, AtPosition: r.mark.AtPosition, Records: r.finished, Tables: map[string]string{}}
		for i := 0; i < len(r.stage.streams) && traitsOf(r.stage).Evolves; i++ {
			t := r.stage.streams[i].Table
			if mark.Tables[t.ID.String()], err = config.EncodeTable(t); err != nil {
				return c, nil, err
			}
		}
		c.Sources[r.stage.Label] = mark
	}
	saved, err = json.Marshal(c)
	return c, saved, err
}

// settle records a checkpoint that the sinks have committed.
func (e *executor) settle(ctx context.Context, c checkpoint, saved []byte) error {
	// The ledger stands for the sinks that keep no position, and must not fall behind them.
	if !slices.ContainsFunc(e.plan.sinks(), func(s *Stage) bool { return s.sinkPlugin.Saved == nil && e.isAhead(s) }) {
		if err := e.plan.config.Ledger.Save(ctx, JobRecord{e.plan.job.ID(), c.Generation, saved}); err != nil {
			return err
		}
	}
	if e.state != nil {
		e.state.Settled()
	}
	for _, r := range e.readers {
		if r.mark.Position == nil {
			continue
		}
		if err := r.stage.source.(pipeline.Resumable).Committed(ctx, r.mark.Position); err != nil {
			return r.stage.named(err)
		}
	}
	return nil
}
