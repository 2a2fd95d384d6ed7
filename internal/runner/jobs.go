package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/aliases"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

// announce keeps the named types and the modules that a plan uses from being dropped while it runs.
func (r *Runner) announce(ctx context.Context, job *pipeline.Job, plan *executor.Plan) (done func(), err error) {
	var used []string
	for _, s := range plan.Stages {
		if s.Guest != nil {
			used = append(used, s.Guest.Description.Types...)
		}
		for _, t := range s.Tables {
			for _, c := range t.Table.Columns {
				used = append(used, aliases.Within(c.Type)...)
			}
			if t.Transform != nil {
				used = append(used, t.Transform.Reply.Types...)
			}
		}
	}
	pins := plan.Pins()
	if len(used)+len(pins) == 0 {
		return func() {}, nil
	}
	s, err := r.types.Home.Existing(ctx)
	if s == nil {
		return func() {}, err
	}
	for i := range used {
		used[i] = strings.ToUpper(used[i])
	}
	slices.Sort(used)
	return s.Announce(store.Run{Job: cmp.Or(job.ID(), "apply"), Types: slices.Compact(used), Pins: pins})
}

// savedPins returns the versions that a job's position was reached with, as far as they are still stored.
func (r *Runner) savedPins(ctx context.Context, job *pipeline.Job) (map[string]string, error) {
	if job.Rebuild || job.Additive || job.ID() == "" {
		return nil, nil
	}
	name, err := r.config.KnownAs(ctx, job)
	if err != nil {
		return nil, err
	}
	record, err := r.ledger.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	status, _, err := executor.ReadStatus(record.Checkpoint)
	for ref, pin := range status.Pins {
		pinned, _ := r.config.Modules(ctx, pin) // planning reports what is wrong
		current, _ := r.config.Modules(ctx, ref)
		switch {
		case pinned == nil || current == nil:
			delete(status.Pins, ref)
		case pinned.SHA256 != current.SHA256 && r.config.Warn != nil && names(job, ref):
			r.config.Warn(fmt.Errorf("the job goes on with %s@%d, which it began with; for the current version, name %[1]s@%[3]d in it or pass --rebuild",
				pinned.Name, pinned.Version, current.Version))
		}
	}
	return status.Pins, err
}

func names(job *pipeline.Job, module string) bool {
	return slices.ContainsFunc(job.Transforms, func(p pipeline.Plugin) bool { return p.Name == module || p.Options.Get("module") == module })
}

// JobStatus is what the store knows of a job that can resume.
type JobStatus struct {
	Name    string
	Running bool
	executor.Status
	// Positions has each source's, as the source spells it.
	Positions map[string]string
}

// Jobs returns the jobs that have a saved position, by name.
func (r *Runner) Jobs(ctx context.Context) ([]JobStatus, error) {
	records, err := r.ledger.List(ctx)
	if err != nil {
		return nil, err
	}
	jobs := make([]JobStatus, len(records))
	for i, record := range records {
		jobs[i] = JobStatus{Name: record.Job, Running: r.ledger.IsClaimed(record.Job)}
		if jobs[i].Status, jobs[i].Positions, err = executor.ReadStatus(record.Checkpoint); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// ResetJob forgets a job's position and state, so that its next run starts from
// nothing. What it has written stays.
func (r *Runner) ResetJob(ctx context.Context, name string) error { return r.ledger.Reset(ctx, name) }
