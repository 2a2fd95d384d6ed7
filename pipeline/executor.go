package pipeline

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/millrace-project/millrace/changelog"
)

// Progress is how far a running job has come.
type Progress struct {
	RowsRead, RowsFailed int64
	// Share is how much of the current source has been read, from 0 to 1; 0 if unknown.
	Share float64
}

// executor runs a plan. One goroutine reads chunks, the workers take each
// through every node, and Run's own goroutine finishes them in the order read.
// The queue's capacity bounds memory.
type executor struct {
	plan    *Plan
	work    chan *task
	queue   chan *task
	last    <-chan struct{}
	summary *Summary
	errors  *errorLog
	start   time.Time
}

// Run moves the rows and commits the sinks. If it fails, nothing more is
// committed; the summary is then nil only if no row had moved.
func (p *Plan) Run(ctx context.Context) (*Summary, error) {
	if p.ran {
		return nil, errors.New("a plan runs only once")
	}
	p.ran = true
	if err := p.eachSink(ctx, Sink.Open); err != nil {
		return nil, p.job.at(0, err)
	}
	log, err := openErrorLog(p)
	if err != nil {
		return nil, err
	}
	e := &executor{plan: p, summary: newSummary(p), errors: log, start: time.Now(),
		work: make(chan *task, p.config.Workers), queue: make(chan *task, 2*p.config.Workers)}
	err = e.run(ctx)
	if err == nil {
		err = log.checkShare(e.summary)
	}
	if err = errors.Join(err, log.close()); err == nil {
		err = p.eachSink(ctx, Sink.Flush)
	}
	if err == nil {
		// From here on, stopping halfway would do more harm than finishing.
		err = p.eachSink(context.WithoutCancel(ctx), Sink.Commit)
	}
	e.summary.Seconds = time.Since(e.start).Seconds()
	return e.summary, err
}

func (p *Plan) eachSink(ctx context.Context, do func(Sink, context.Context) error) error {
	for _, s := range p.Stages {
		if s.Role != SinkRole {
			continue
		}
		if err := do(s.sink, ctx); err != nil {
			return s.named(err)
		}
	}
	return nil
}

func (e *executor) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	var readErr error
	running.Go(func() {
		defer close(e.queue)
		defer close(e.work)
		readErr = e.read(ctx)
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
		<-t.done
		if err := e.finish(ctx, t); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return readErr
}

// read takes the sources one after another, so that a union's order is always the same.
func (e *executor) read(ctx context.Context) error {
	first := make(chan struct{})
	close(first)
	e.last = first
	for _, s := range e.plan.Stages {
		if s.Role != SourceRole {
			continue
		}
		r := &reader{stage: s, last: make([]origin, len(s.Tables))}
		for _, t := range s.Tables {
			r.intakes = append(r.intakes, changelog.NewIntake(t.Stream, !e.plan.job.Errors.skips()))
		}
		if err := s.source.Read(ctx, func(c Chunk) error { return e.submit(ctx, r, c) }); err != nil {
			return s.named(err)
		}
		if err := e.submit(ctx, r, Chunk{Progress: 1}); err != nil {
			return err
		}
	}
	return nil
}

func (e *executor) submit(ctx context.Context, r *reader, c Chunk) error {
	t := &task{source: r, chunk: c, turn: e.last, passed: make(chan struct{}), done: make(chan struct{}),
		stop: !e.plan.job.Errors.skips(), counts: make([]StageSummary, len(e.plan.Stages))}
	e.last = t.passed
	select {
	case e.queue <- t:
		e.work <- t // the workers drain it even after a failure
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// finish does the part of a task that must be in order.
func (e *executor) finish(ctx context.Context, t *task) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	e.summary.add(t.counts)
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
		if err := e.errors.record(f, e.summary); err != nil {
			return err
		}
	}
	if report := e.plan.config.Progress; report != nil {
		report(Progress{e.summary.RowsRead, e.summary.RowsFailed, t.chunk.Progress})
	}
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
