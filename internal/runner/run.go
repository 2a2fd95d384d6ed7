package runner

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/pipeline"
)

// How long a job waits before it reconnects. One whose input is endless never gives up.
const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 15 * time.Second
	giveUpAfter  = 2 * time.Minute
)

// Run plans a job and runs it. The summary is nil if it failed before a row moved.
//
// If a job that keeps its position loses a connection after it has started, it
// is started again from its last commit. Rows that it reads twice count twice.
//
// Unless the job has Pins, it keeps the versions of stored modules that its position was reached with.
func (r *Runner) Run(ctx context.Context, job *pipeline.Job) (*pipeline.Summary, error) {
	if job = new(*job); job.Pins == nil {
		var err error
		if job.Pins, err = r.savedPins(ctx, job); err != nil {
			return nil, err
		}
	}
	var total *pipeline.Summary
	var endless bool
	backoff, lastCommit := firstBackoff, time.Now()
	for {
		plan, summary, err := r.attempt(ctx, job, total)
		if summary != nil {
			job.Pins = plan.Pins()
			if total, endless = executor.AddAttempt(summary, total), plan.Endless(); summary.Commits > 0 {
				backoff, lastCommit, job.Rebuild = firstBackoff, time.Now(), false
			}
		}
		if total == nil || !errors.Is(err, pipeline.ErrTransient) || plan != nil && !plan.Resumable() ||
			!endless && time.Since(lastCommit) > giveUpAfter {
			return total, err
		}
		wait := backoff/2 + rand.N(backoff/2)
		if r.config.Warn != nil {
			r.config.Warn(fmt.Errorf("%w; reconnecting in %s", err, wait.Round(10*time.Millisecond)))
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			if endless {
				return total, nil
			}
			return total, err
		}
		total.Reconnects++
		backoff = min(2*backoff, maxBackoff)
	}
}

// attempt runs a job once, and returns its plan closed. earlier has the counts of the attempts before.
func (r *Runner) attempt(ctx context.Context, job *pipeline.Job, earlier *pipeline.Summary) (*executor.Plan, *pipeline.Summary, error) {
	config := r.config
	config.Running = true
	if report := config.Progress; report != nil && earlier != nil {
		config.Progress = func(p pipeline.Progress) {
			p.Summary = executor.AddAttempt(p.Summary, earlier)
			report(p)
		}
	}
	plan, err := r.plan(ctx, config, job)
	if err != nil {
		return nil, nil, err
	}
	summary, err := plan.Run(ctx)
	return plan, summary, errors.Join(err, plan.Close())
}
