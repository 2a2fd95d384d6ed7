package supervisor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/pipeline"
)

// retryAfter is how long a job waits when its database is not up yet as the server starts.
const retryAfter = 3 * time.Second

type job struct {
	supervisor *Supervisor
	log        logRing
	// changing is held through each request that changes the job, and saving while its definition is written.
	changing, saving sync.Mutex

	mu         sync.Mutex
	definition definition
	// run is the latest, or nil.
	run *run
}

// run is one life of a job, with its reconnects. Its last fields are under the job's mu.
type run struct {
	cancel func()
	// started is closed once rows can move, and done when the job's state is saved.
	started, done chan struct{}
	err           error

	plan    *executor.Plan
	endless bool
	summary *pipeline.Summary
	rate    meter
}

func (j *job) current() definition {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.definition
}

// start saves a definition as running, and waits until rows can move.
func (j *job) start(ctx context.Context, d definition) error {
	j.halt()
	d.State, d.Error, d.Summary = Running, "", nil
	if err := j.save(ctx, func(saved *definition) { *saved = d }); err != nil {
		return err
	}
	r := j.launch(false)
	select {
	case <-r.started:
	case <-r.done:
		if r.summary == nil {
			return fault.Mark(r.err, ErrRefused)
		}
	}
	return nil
}

// halt ends the run, if there is one, and leaves the state for the caller to save.
func (j *job) halt() {
	j.mu.Lock()
	r := j.run
	j.mu.Unlock()
	if r != nil {
		r.cancel()
		<-r.done
	}
}

// launch runs the job in the background. A patient one waits for its connections to come up.
func (j *job) launch(patient bool) *run {
	ctx, cancel := context.WithCancel(j.supervisor.life)
	r := &run{cancel: cancel, started: make(chan struct{}), done: make(chan struct{})}
	j.mu.Lock()
	j.run = r
	j.mu.Unlock()
	j.supervisor.running.Go(func() {
		defer close(r.done)
		defer cancel()
		summary, err := j.runOnce(ctx, r)
		for patient && summary == nil && errors.Is(err, pipeline.ErrTransient) && ctx.Err() == nil {
			j.log.add(warning, "", err.Error()+"; trying again")
			select {
			case <-time.After(retryAfter):
			case <-ctx.Done():
			}
			summary, err = j.runOnce(ctx, r)
		}
		j.finish(ctx, r, summary, err)
	})
	return r
}

func (j *job) runOnce(ctx context.Context, r *run) (*pipeline.Summary, error) {
	d := j.current()
	parsed, err := d.parse(d.Variables)
	if err != nil {
		return nil, err
	}
	var saves sync.WaitGroup
	defer saves.Wait()
	started := sync.OnceFunc(func() { close(r.started) })
	return j.runner().With(func(c *executor.Config) {
		starting, progress := c.Starting, c.Progress
		c.Starting = func(ctx context.Context, job *pipeline.Job, plan *executor.Plan) (func(), error) {
			j.mu.Lock()
			r.plan, r.endless = plan, job.Streaming || plan.Endless()
			j.mu.Unlock()
			return starting(ctx, job, plan)
		}
		c.Progress = func(p pipeline.Progress) {
			if j.observe(r, p.Summary); progress != nil {
				progress(p)
			}
			if started(); d.Rebuild && p.Summary.Commits > 0 {
				d.Rebuild = false
				// Not from here: the job's own sink may hold the store's write lock.
				saves.Go(func() { j.record(ctx, func(d *definition) { d.Rebuild = false }) })
			}
		}
	}).Run(ctx, parsed)
}

// runner returns one that writes to the job's log.
func (j *job) runner() *runner.Runner {
	return j.supervisor.runner.With(func(c *executor.Config) {
		c.Stdin, c.Stdout = nil, &j.log
		c.Warn = func(err error) { j.log.add(warning, "", err.Error()) }
		c.Log = func(stage, line string) { j.log.add(info, stage, line) }
	})
}

func (j *job) finish(ctx context.Context, r *run, summary *pipeline.Summary, err error) {
	j.mu.Lock()
	r.plan, r.summary, r.err = nil, summary, err
	j.mu.Unlock()
	halted := ctx.Err() != nil && (err != nil || r.endless)
	if err != nil && !errors.Is(err, context.Canceled) {
		j.log.add(failure, "", err.Error())
	}
	j.record(ctx, func(d *definition) {
		d.Summary, d.Rebuild = summary, d.Rebuild && (summary == nil || summary.Commits == 0)
		switch {
		case halted:
		case err != nil:
			d.State, d.Error = Failed, err.Error()
		default:
			d.State = Finished
		}
	})
}

// record is save for what has happened already, whether or not the store takes it.
func (j *job) record(ctx context.Context, change func(*definition)) {
	if err := j.save(ctx, change); err != nil {
		j.log.add(failure, "", "the job's state cannot be saved: "+err.Error())
		j.mu.Lock()
		change(&j.definition)
		j.mu.Unlock()
	}
}
