package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/pipeline"
)

// checkpoint is how far a job has come. Sinks store it, so its keys never change.
type checkpoint struct {
	Generation int64 `json:"generation"`
	// Lineage is new with each start from nothing. It names the job's state.
	Lineage string `json:"lineage"`
	// Serial counts the lineage's checkpoints.
	Serial  int64                 `json:"serial"`
	Sources map[string]sourceMark `json:"sources"`
	// Kept says what the job's state holds: keptRows, keptRejected, or "" if it has none or did not say.
	Kept string `json:"kept,omitempty"`
	// Meaning is Plan.meaning, and Outline is Config.outline, as the job ran. Either may be missing.
	Meaning string `json:"meaning,omitempty"`
	Outline string `json:"outline,omitempty"`
	// Replay is the id of the replay of dead letters that made the checkpoint, if one did.
	Replay string `json:"replay,omitempty"`
	// Earlier has where an Additive job stood with other transforms, the latest first.
	Earlier []earlierLoad `json:"earlier,omitempty"`

	Status
}

// Status is what a checkpoint tells people.
type Status struct {
	// File is the job's file, and DeadLetter its dead-letter file, if it has them.
	File       string    `json:"file,omitempty"`
	DeadLetter string    `json:"dead_letter,omitempty"`
	Time       time.Time `json:"time"`
	// Code is Plan.Code as the job ran.
	Code string `json:"code"`
	// Pins are Plan.Pins as the job ran.
	Pins map[string]string `json:"pins,omitempty"`
	// Finished is set if the sources had ended.
	Finished bool `json:"finished"`
	// RowsRead and RowsFailed add up all the runs since the job started from nothing.
	RowsRead   int64 `json:"rows_read"`
	RowsFailed int64 `json:"rows_failed"`
}

// ReadStatus describes a checkpoint, and gives each source's position in it.
func ReadStatus(saved []byte) (Status, map[string]string, error) {
	c, err := parseCheckpoint(saved)
	positions := map[string]string{}
	for label, mark := range c.Sources {
		positions[label], _, _ = strings.Cut(string(mark.Position), "\n")
	}
	return c.Status, positions, err
}

// sourceMark is one source's part of a checkpoint.
type sourceMark struct {
	Position []byte `json:"position"`
	// Records counts all that are committed, and AtPosition those up to Position.
	// They differ if a schema change ended the job between two positions.
	Records    int64 `json:"records"`
	AtPosition int64 `json:"at_position"`
	// Tables are the streams' tables, by id, for a source whose columns may change.
	Tables map[string]string `json:"tables,omitempty"`
}

// differsFrom reports whether the mark was made with other columns than a source now has.
func (m sourceMark) differsFrom(source *Stage) bool {
	return slices.ContainsFunc(source.streams, func(s changelog.Stream) bool {
		saved, ok := m.Tables[s.Table.ID.String()]
		if !ok {
			return false
		}
		t, err := config.DecodeTable(saved)
		return err == nil && !catalog.Compare(t, s.Table, nil).Same()
	})
}

func parseCheckpoint(saved []byte) (c checkpoint, err error) {
	if saved != nil {
		if err = json.Unmarshal(saved, &c); err != nil {
			err = fmt.Errorf("the saved position is damaged: %w", err)
		}
	}
	return c, err
}

func (c *checkpoint) records() (total int64) {
	for _, mark := range c.Sources {
		total += mark.Records
	}
	return total
}

func compareCheckpoints(a, b checkpoint) int {
	return cmp.Or(cmp.Compare(a.records(), b.records()), cmp.Compare(a.Serial, b.Serial))
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil && path != "" {
		return abs
	}
	return path
}

func traitsOf(s *Stage) pipeline.Traits {
	if r, ok := s.source.(pipeline.Resumable); ok {
		return r.Traits()
	}
	return pipeline.Traits{}
}

func (p *Plan) anySource(has func(pipeline.Traits) bool) bool {
	return slices.ContainsFunc(p.Stages, func(s *Stage) bool { return s.Role == pipeline.SourceRole && has(traitsOf(s)) })
}

// Endless reports whether some source goes on until it is stopped.
func (p *Plan) Endless() bool { return p.anySource(func(t pipeline.Traits) bool { return t.Endless }) }

// Resumable reports whether the job keeps its position, and goes on from there when it is run again.
func (p *Plan) Resumable() bool { return p.resumable }

// Resumed reports whether an earlier run has committed.
func (p *Plan) Resumed() bool { return p.from.Serial > 0 }

// planResume decides whether the job keeps positions, and finds the slowest sink's.
func (p *Plan) planResume(ctx context.Context) error {
	keeps := func() bool {
		return p.anySource(func(t pipeline.Traits) bool { return t.Log }) ||
			slices.ContainsFunc(p.Stages, func(s *Stage) bool { return s.sinkPlugin.Saved != nil && !s.sinkPlugin.Replaces })
	}
	p.resumable = keeps() && p.job.ID() != "" && p.config.Ledger != nil && !p.anySource(func(t pipeline.Traits) bool { return !t.Resumable })
	if !p.resumable {
		return nil
	}
	generation, all, err := p.loadCheckpoints(ctx)
	if p.resumable = keeps(); err != nil || !p.resumable { // a sink may have declined
		return err
	}
	p.loaded, p.from, p.furthest = all, slices.MinFunc(all, compareCheckpoints), slices.MaxFunc(all, compareCheckpoints)
	if p.afresh = p.job.Rebuild || p.job.Additive && p.from.Finished && p.from.Code != p.Code(); p.afresh {
		p.from, p.furthest = checkpoint{Generation: generation, Lineage: rand.Text(), Earlier: p.earlierLoads()}, checkpoint{}
		return nil
	}
	p.from.Generation, p.from.Lineage = generation, cmp.Or(p.furthest.Lineage, rand.Text())
	if slices.ContainsFunc(all, func(c checkpoint) bool { return c.Serial > 0 && c.Lineage != p.from.Lineage }) {
		return errors.New("the sinks hold positions from different runs, as after a rebuild that did not finish; run it with --rebuild")
	}
	return nil
}

// loadCheckpoints returns each sink's checkpoint, in the order of the stages.
// One that keeps none itself has the ledger's.
func (p *Plan) loadCheckpoints(ctx context.Context) (generation int64, all []checkpoint, err error) {
	record, err := p.config.Ledger.Load(ctx, p.job.ID())
	if err != nil {
		return 0, nil, err
	}
	generation = record.Generation
	for _, s := range p.sinks() {
		saved := record.Checkpoint
		if s.sinkPlugin.Saved != nil {
			s.setup.Stored = record.Checkpoint
			if saved, err = s.sinkPlugin.Saved(ctx, s.setup); errors.Is(err, errors.ErrUnsupported) {
				saved, s.sinkPlugin.Saved = record.Checkpoint, nil
			} else if err != nil {
				return 0, nil, s.named(err)
			}
		}
		c, err := parseCheckpoint(saved)
		if err != nil {
			return 0, nil, s.named(err)
		}
		if c.Generation < record.Generation {
			c = checkpoint{}
		}
		generation, all = max(generation, c.Generation), append(all, c)
	}
	return generation, all, nil
}

// claim makes this the only process that runs the job, or one of those that share it.
func (p *Plan) claim(ctx context.Context) (release func(), err error) {
	if !p.resumable {
		return func() {}, p.join(ctx)
	}
	switch release, err = p.config.Ledger.Claim(ctx, p.job.ID()); {
	case err == nil:
	case p.alone == nil: // the first worker holds it for all, so that the job shows as running
		release = func() {}
	case errors.Is(p.alone, ErrNoGroup):
		return nil, err
	default:
		return nil, fmt.Errorf("%w; %w", err, p.noSecondWorker())
	}
	if err = p.join(ctx); err == nil && p.alone != nil {
		err = p.checkUnmoved(ctx)
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (p *Plan) checkUnmoved(ctx context.Context) error {
	_, now, err := p.loadCheckpoints(ctx)
	if err == nil && !slices.EqualFunc(now, p.loaded, func(a, b checkpoint) bool { return a.Lineage == b.Lineage && a.Serial == b.Serial }) {
		// Transient, since after a lost connection the other run may be this job's last attempt, whose commit came late.
		return fault.Newf(pipeline.ErrTransient, "another run of the job committed while this one was starting; run it again")
	}
	return err
}

// restoreTables plans with the tables that the sinks last saw. If a source's
// are now different, its first part is a schema change like any other.
func (p *Plan) restoreTables(s *Stage) (err error) {
	for i, stream := range s.streams {
		if saved, ok := p.from.Sources[s.Label].Tables[stream.Table.ID.String()]; ok && traitsOf(s).Evolves {
			if s.streams[i].Table, err = config.DecodeTable(saved); err != nil {
				return err
			}
		}
	}
	return nil
}
