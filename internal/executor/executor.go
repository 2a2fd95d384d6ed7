package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/pipeline"
)

// executor runs a plan. Sources submit chunks, the workers take each through
// every node, and Run's own goroutine finishes them in the order submitted. The
// queue's capacity bounds memory.
type executor struct {
	plan    *Plan
	readers []*reader
	work    chan *task
	queue   chan *task
	summary *pipeline.Summary
	errors  *errorLog
	state   State
	finder  changes.Finder
	// rejected has the rows that failed, while finder has the others; or is nil. kept is as in a checkpoint.
	rejected State
	kept     string
	start    time.Time
	// id and share are for Progress.
	id    string
	share float64
	// serial is that of the last checkpoint.
	serial int64
	lag    lagMeter

	// gate is held to submit a task, and guards last and fresh.
	gate  sync.Mutex
	last  <-chan struct{}
	fresh bool // a chunk has come since the last commit
	due   atomic.Bool
}

// Run moves the rows and commits the sinks. If it fails, nothing more is
// committed; the summary is then nil only if no row had moved.
//
// When ctx ends, a job that commits as it goes first commits what it has read.
// That is no error if its input is endless.
func (p *Plan) Run(ctx context.Context) (*pipeline.Summary, error) {
	e, err := p.start(ctx)
	if err != nil {
		return nil, fault.At(p.job.Path, 0, p.explainFailure(ctx, err))
	}
	e.report(time.Time{})
	err = e.run(ctx)
	switch {
	case err == nil:
		err = e.commit(ctx, true)
	case ctx.Err() != nil && errors.Is(err, errStopped):
		err = e.stop(ctx)
	}
	if err == nil {
		e.lag.release()
	}
	e.summary.Seconds = time.Since(e.start).Seconds()
	return e.summary, errors.Join(p.explainFailure(ctx, err), e.errors.close())
}

// start does all that may fail before a row moves.
func (p *Plan) start(ctx context.Context) (*executor, error) {
	if p.ran {
		return nil, errors.New("a plan runs only once")
	}
	p.ran = true
	if err := p.checkCode(); err != nil {
		return nil, err
	}
	if err := p.checkRevision(); err != nil {
		return nil, err
	}
	release, err := p.claim(ctx)
	if err != nil {
		return nil, err
	}
	p.releases = append(p.releases, release)
	if err := p.checkNoReplay(); err != nil {
		return nil, err
	}
	if starting := p.config.Starting; starting != nil {
		if release, err = starting(ctx, p.job, p); err != nil {
			return nil, err
		}
		p.releases = append(p.releases, release)
	}
	first := make(chan struct{})
	close(first)
	e := &executor{plan: p, id: p.job.ID(), summary: newSummary(p), serial: p.furthest.Serial, last: first,
		work: make(chan *task, p.config.Workers), queue: make(chan *task, 2*p.config.Workers)}
	for _, s := range p.Stages {
		if s.Role == pipeline.SourceRole {
			if s.reader, err = p.newReader(ctx, s); err != nil {
				return nil, err
			}
			e.readers = append(e.readers, s.reader)
		}
	}
	if err := p.openSinks(ctx); err != nil {
		return nil, err
	}
	p.onClose(e.closeStates)
	if err := e.openState(ctx, nil); err != nil {
		return nil, err
	}
	if p.letterbox != nil {
		if err := p.letterbox.OpenLetters(ctx); err != nil {
			return nil, fmt.Errorf("dead-letter topic: %w", err)
		}
	}
	e.errors, err = openErrorLog(p)
	e.start = time.Now()
	return e, err
}

func (p *Plan) openSinks(ctx context.Context) error {
	if p.periodic() {
		ctx = context.WithoutCancel(ctx) // a sink may keep it, and must outlast it in order to commit
	}
	for _, s := range p.sinks() {
		if err := s.sink.Open(ctx); err != nil {
			return s.named(err)
		}
	}
	return nil
}

// errStopped says that the sources stopped on request, and all that they gave is written.
var errStopped = errors.New("stopped")

func (e *executor) stop(ctx context.Context) error {
	between := false
	for _, r := range e.readers {
		between = between || r.between
	}
	if e.mayCommit() && !between {
		if err := e.commit(context.WithoutCancel(ctx), false); err != nil {
			return err
		}
	}
	switch {
	case e.plan.Endless() || e.plan.job.Streaming:
		return nil
	case e.plan.resumable:
		return fmt.Errorf("%w; the next run goes on from here", context.Cause(ctx))
	}
	return context.Cause(ctx)
}

func (e *executor) run(caller context.Context) error {
	base := caller
	if e.plan.periodic() {
		base = context.WithoutCancel(caller)
	}
	ctx, cancel := context.WithCancel(base)
	reading, stopReading := context.WithCancel(caller)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	defer stopReading()

	var readErr error
	running.Go(func() {
		defer close(e.queue)
		defer close(e.work)
		readErr = e.read(ctx, reading)
	})
	for range e.plan.config.Workers {
		running.Go(func() {
			for t := range e.work {
				t.err = t.run(ctx, e.plan)
				close(t.done)
			}
		})
	}
	for t := range e.queue {
		if err := e.finish(ctx, t); err != nil {
			return err
		}
	}
	if readErr != nil && caller.Err() != nil {
		return errStopped
	}
	return readErr
}

// read takes the sources that end one after another, so that a union's order is
// always the same, and then the endless ones side by side.
func (e *executor) read(ctx, reading context.Context) error {
	var ticking sync.WaitGroup
	defer ticking.Wait()
	ticks, stop := context.WithCancel(ctx)
	defer stop()
	if e.plan.periodic() {
		ticking.Go(func() { e.commitOnTime(ticks) })
	}
	ticking.Go(func() { e.takeSwaps(ticks) })
	var endless []*reader
	for _, r := range e.readers {
		if traitsOf(r.stage).Endless {
			endless = append(endless, r)
		} else if err := e.readSource(ctx, reading, r); err != nil {
			return err
		}
	}
	group, reading := errgroup.WithContext(reading)
	for _, r := range endless {
		group.Go(func() error { return e.readSource(ctx, reading, r) })
	}
	return group.Wait()
}

func (e *executor) readSource(ctx, reading context.Context, r *reader) error {
	if source, ok := r.stage.source.(groupSource); ok {
		source.CommitWith(func() { e.commitNow(ctx) })
	}
	err := r.stage.source.Read(reading, func(c pipeline.Chunk) error {
		if reading.Err() != nil {
			return context.Cause(reading)
		}
		return e.submit(ctx, r, c)
	})
	if err == nil {
		err = reading.Err()
	}
	if err != nil {
		return r.stage.named(err)
	}
	return e.submit(ctx, r, pipeline.Chunk{Progress: 1, CaughtUp: true})
}

func (e *executor) submit(ctx context.Context, r *reader, c pipeline.Chunk) error {
	e.gate.Lock()
	defer e.gate.Unlock()
	if c.Expect != nil {
		return e.expect(ctx, r, c.Expect)
	}
	t := &task{source: r, chunk: c, turn: e.last, passed: make(chan struct{}), done: make(chan struct{}),
		stop: !skips(e.plan.job.Errors), counts: make([]pipeline.StageSummary, len(e.plan.Stages))}
	select {
	case e.queue <- t:
		e.work <- t // the workers drain it even after a failure
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	e.last, e.fresh = t.passed, true
	if c.Decode != nil {
		r.between = e.plan.resumable && c.Position == nil
		e.commitIfDue(ctx)
	}
	return nil
}

// alone is called with the gate held. It has f run when all earlier tasks are
// finished, and waits for it. f's error ends the job.
func (e *executor) alone(ctx context.Context, f func(context.Context) error) {
	t := &task{barrier: f, done: make(chan struct{})}
	select {
	case e.queue <- t:
		select {
		case <-t.done:
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
}

// finish does the part of a task that must be in order.
func (e *executor) finish(ctx context.Context, t *task) (err error) {
	if t.barrier != nil {
		commits := e.summary.Commits
		err = t.barrier(ctx)
		if e.summary.Commits > commits {
			e.lag.release()
		}
		close(t.done)
		e.report(time.Time{})
		return err
	}
	e.lag.hold(time.Now()) // for a source that gives no times, and a transform that stalls
	if <-t.done; ctx.Err() != nil {
		return context.Cause(ctx)
	}
	e.lag.hold(t.eventTime)
	if t.events == nil {
		err = e.drain(ctx, t)
	} else if err = e.runEvents(ctx, t); err == nil {
		close(t.passed)
	}
	if err != nil {
		return err
	}
	r := t.source
	if r.caughtUp = r.caughtUp || t.chunk.CaughtUp; t.chunk.Position != nil {
		r.position, r.mark.AtPosition = t.chunk.Position, t.end
	}
	if e.share = t.chunk.Progress; t.chunk.Decode != nil {
		e.finished(r)
	}
	if !e.plan.periodic() { // it commits only at its end
		e.lag.release()
	}
	e.report(t.eventTime)
	return nil
}

func (e *executor) report(eventTime time.Time) {
	if report := e.plan.config.Progress; report != nil {
		report(pipeline.Progress{Job: e.id, Summary: e.summary, Share: e.share, EventTime: eventTime, Lag: e.lag.read})
	}
}

// drain writes a task's rows and applies the error policy to its failures.
func (e *executor) drain(ctx context.Context, t *task) error {
	addCounts(e.summary, t.counts)
	e.summary.DeletesIgnored += t.ignored
	if err := e.pace(ctx); err != nil {
		return err
	}
	for _, write := range t.writes {
		if err := write(ctx); err != nil {
			return err
		}
	}
	if t.err != nil {
		return t.err
	}
	for _, f := range t.failures {
		if err := e.errors.record(ctx, f, e.summary); err != nil {
			return err
		}
	}
	if err := e.recordRefusals(ctx); err != nil {
		return err
	}
	clear(t.counts)
	t.writes, t.failures, t.ignored = nil, nil, 0
	t.source.finished = max(t.source.finished, t.end)
	return e.errors.flush()
}

// pace waits until the rows read so far are within the job's rate.
func (e *executor) pace(ctx context.Context) error {
	rate := e.plan.job.RowsPerSecond
	if rate <= 0 {
		return nil
	}
	due := e.start.Add(time.Duration(float64(e.summary.RowsRead) / float64(rate) * float64(time.Second)))
	select {
	case <-time.After(time.Until(due)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
