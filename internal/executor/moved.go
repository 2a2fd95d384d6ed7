package executor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/pipeline"
)

// A job with no name is known by the path that its file had when it first ran.
// Sinks and replication slots hold that name, so the job keeps it when the file moves.

// jobLister is a Ledger that can list the jobs that have a checkpoint.
type jobLister interface {
	List(ctx context.Context) ([]JobRecord, error)
}

// Plan opens a job's sources, prepares its transforms and checks its sinks. It
// moves no rows and changes nothing.
func (c *Config) Plan(ctx context.Context, job *pipeline.Job) (*Plan, error) {
	name, strays, err := c.earlierNames(ctx, job)
	if err != nil {
		return nil, err
	}
	if name != "" {
		return c.plan(ctx, named(job, name))
	}
	for _, stray := range strays {
		p, err := c.plan(ctx, named(job, stray.Job))
		if err != nil {
			return nil, err
		}
		if !p.resumable {
			p.job = job
			return p, nil
		}
		if p.continues() {
			p.config.Warn(fmt.Errorf("%s goes on from the position of %s, which was the same job and is no longer there",
				job.Path, stray.Job))
			return p, nil
		}
		if err := p.Close(); err != nil {
			return nil, err
		}
	}
	return c.plan(ctx, job)
}

// KnownAs returns the name that a job's position is saved under, as far as that can be told without planning it.
func (c *Config) KnownAs(ctx context.Context, job *pipeline.Job) (string, error) {
	name, _, err := c.earlierNames(ctx, job)
	return cmp.Or(name, job.ID()), err
}

func named(job *pipeline.Job, name string) *pipeline.Job {
	job = new(*job)
	job.Name = name
	return job
}

// earlierNames returns the name under which a job's file has run since it moved.
// For a file that has never run, it returns the jobs whose files are gone, and which it may be.
func (c *Config) earlierNames(ctx context.Context, job *pipeline.Job) (name string, strays []JobRecord, err error) {
	ledger, ok := c.Ledger.(jobLister)
	if !ok || job.Name != "" || job.Path == "" {
		return "", nil, nil
	}
	records, err := ledger.List(ctx)
	if err != nil {
		return "", nil, err
	}
	path, outline := job.ID(), c.outline(job)
	var successor string
	for _, record := range records {
		saved, err := parseCheckpoint(record.Checkpoint)
		if err != nil || !filepath.IsAbs(record.Job) {
			continue
		}
		info, err := os.Stat(saved.File)
		own, _ := os.Stat(path)
		gone, linked := errors.Is(err, fs.ErrNotExist), err == nil && own != nil && os.SameFile(info, own)
		switch {
		case record.Job == path && (gone || linked || saved.File == path || saved.File == ""):
			return "", nil, nil
		case record.Job == path:
			successor = saved.File
		case linked && name == "" && sameFolder(saved.File, path):
			name = record.Job
		case gone && (saved.Outline == outline || saved.Outline == "" && filepath.Base(saved.File) == filepath.Base(path)):
			strays = append(strays, record)
		}
	}
	if successor != "" && name == "" {
		return "", nil, fmt.Errorf("%s: the job that is known by this path has moved to %s; give this one an env.job.name",
			job.Path, successor)
	}
	own, err := c.Ledger.Load(ctx, path)
	if own.Generation > 0 { // it was reset here, and is meant to start from nothing
		strays = nil
	}
	return name, strays, err
}

// sameFolder reports whether the relative paths in two job files start at the same place.
func sameFolder(a, b string) bool {
	first, errA := os.Stat(filepath.Dir(a))
	second, errB := os.Stat(filepath.Dir(b))
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// continues reports whether the job is the one that saved the position which it was planned with.
func (p *Plan) continues() bool {
	if p.job.Rebuild {
		return slices.ContainsFunc(p.loaded, func(c checkpoint) bool { return c.Outline != "" })
	}
	if p.furthest.Serial == 0 || p.furthest.Code != p.Code() {
		return false
	}
	// Without an outline, only a sink that holds the position itself shows that it is the same sink.
	return p.furthest.Outline != "" || !slices.ContainsFunc(p.sinks(), func(s *Stage) bool {
		return s.sinkPlugin.Saved == nil || s.sinkPlugin.Replaces
	})
}

// outline is a hash of a job's sources and sinks. It leaves out secrets, and the
// paths of input files, which may move with the job and are known by their content.
func (c *Config) outline(job *pipeline.Job) string {
	h := sha256.New()
	for _, source := range job.Sources {
		for _, plugin := range c.Sources {
			if strings.EqualFold(plugin.Name, source.Name) {
				fmt.Fprintln(h, "source", plugin.Name, spell(normalOptions(plugin.Options, source.Options).Without("path")))
			}
		}
	}
	for _, sink := range job.Sinks {
		for _, plugin := range c.Sinks {
			if strings.EqualFold(plugin.Name, sink.Name) {
				fmt.Fprintln(h, "sink", plugin.Name, spell(normalOptions(plugin.Options, sink.Options)))
			}
		}
	}
	return digest(h)
}
