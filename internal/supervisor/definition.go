package supervisor

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

// definition is what the store keeps of a job.
type definition struct {
	Submission
	Submitted time.Time         `json:"submitted"`
	Pins      map[string]string `json:"pins"`
	// Rebuild stays set until the rebuild's first commit.
	Rebuild bool   `json:"rebuild,omitempty"`
	State   State  `json:"state"`
	Error   string `json:"error,omitempty"`
	// Summary is that of the last run that ended.
	Summary *pipeline.Summary `json:"summary,omitempty"`
}

const definitions store.Kind[definition] = "job"

func (d definition) parse(variables map[string]string) (*pipeline.Job, error) {
	// No such file exists: its path says what the format is, and where relative paths start.
	job, err := pipeline.ParseJob(filepath.Join(d.Dir, "(submitted)."+d.Format), []byte(d.Text), variables)
	if err != nil {
		return nil, err
	}
	if d.Name != "" {
		job.Name = d.Name
	}
	job.Pins, job.Rebuild = d.Pins, d.Rebuild
	return job, nil
}

func (s *Supervisor) plan(ctx context.Context, d definition) (*executor.Plan, error) {
	job, err := d.parse(d.Variables)
	if err != nil {
		return nil, err
	}
	return s.runner.With(func(c *executor.Config) { c.Stdin, c.Stdout, c.Warn, c.Log = nil, nil, nil, nil }).Plan(ctx, job)
}

// save changes a job's definition in the store, and then here.
func (j *job) save(ctx context.Context, change func(*definition)) error {
	j.saving.Lock()
	defer j.saving.Unlock()
	d := j.current()
	change(&d)
	ctx = context.WithoutCancel(ctx) // the store must say what has happened, whether or not anyone waits
	err := j.supervisor.home.Change(ctx, func(tx *store.Tx) error {
		return errors.Join(registry.Hold(ctx, tx, registry.JobHolder(d.Name), nil, d.Pins), definitions.Put(ctx, tx, d.Name, nil, &d))
	})
	if err == nil {
		j.mu.Lock()
		j.definition = d
		j.mu.Unlock()
	}
	return err
}

func (s *Supervisor) forget(ctx context.Context, name string) error {
	ctx = context.WithoutCancel(ctx)
	err := s.home.Change(ctx, func(tx *store.Tx) error {
		return errors.Join(registry.Hold(ctx, tx, registry.JobHolder(name), nil, nil), definitions.Delete(ctx, tx, name))
	})
	if err == nil {
		s.mu.Lock()
		delete(s.jobs, strings.ToLower(name))
		s.mu.Unlock()
	}
	return err
}
