package supervisor

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/pipeline"
)

// State is where a job is in its life.
type State string

// The states. Only a running job starts again with the server.
const (
	Running  State = "running"
	Stopped  State = "stopped"
	Finished State = "finished"
	Failed   State = "failed"
)

// Status is a job at one moment.
type Status struct {
	Name      string    `json:"name"`
	State     State     `json:"state"`
	Error     string    `json:"error,omitempty"`
	Submitted time.Time `json:"submitted"`
	// Rebuilding is set until a rebuild has replaced the target.
	Rebuilding bool  `json:"rebuilding"`
	Modules    []Pin `json:"modules"`
	// RowsPerSecond is how fast rows were read in the last few seconds.
	RowsPerSecond float64 `json:"rows_per_second"`
	// Summary has the counts since the job was last started. It is nil before that.
	Summary *pipeline.Summary `json:"summary,omitempty"`
}

// Pin is the version of a stored module that a job runs.
type Pin struct {
	// Ref is the module as the job names it.
	Ref     string `json:"ref"`
	Name    string `json:"name"`
	Version int    `json:"version"`
	SHA256  string `json:"sha256"`
	// Current is the version that the name now stands for.
	Current int `json:"current_version"`
}

func (j *job) status(ctx context.Context) Status {
	j.mu.Lock()
	d := j.definition
	s := Status{Name: d.Name, State: d.State, Error: d.Error, Submitted: d.Submitted, Rebuilding: d.Rebuild, Summary: d.Summary, Modules: []Pin{}}
	if r := j.run; r != nil && r.plan != nil && r.summary != nil {
		s.Summary, s.RowsPerSecond = r.summary, r.rate.perSecond(time.Now(), r.summary.RowsRead)
	}
	j.mu.Unlock()
	for _, ref := range slices.Sorted(maps.Keys(d.Pins)) {
		pin := Pin{Ref: ref}
		if m, v, err := (registry.Registry{Home: j.supervisor.home}).Get(ctx, d.Pins[ref]); err == nil {
			pin = Pin{ref, m.Name, v.Version, v.SHA256, m.Version}
		}
		s.Modules = append(s.Modules, pin)
	}
	return s
}

func (j *job) observe(r *run, live *pipeline.Summary) {
	summary, now := *live, time.Now()
	summary.Stages = slices.Clone(live.Stages)
	j.mu.Lock()
	defer j.mu.Unlock()
	r.rate.add(now, summary.RowsRead)
	summary.Seconds = now.Sub(r.rate.began).Seconds()
	r.summary = &summary
}

// meterStep is the time between a meter's two marks.
const meterStep = 2 * time.Second

// meter measures a rate since the older of two marks that leapfrog each other.
type meter struct {
	began, last  time.Time
	older, newer reading
}

type reading struct {
	time time.Time
	rows int64
}

func (m *meter) add(now time.Time, rows int64) {
	if m.last = now; m.began.IsZero() {
		m.began, m.older, m.newer = now, reading{now, rows}, reading{now, rows}
	} else if now.Sub(m.newer.time) >= meterStep {
		m.older, m.newer = m.newer, reading{now, rows}
	}
}

func (m *meter) perSecond(now time.Time, rows int64) float64 {
	if now.Sub(m.last) > 2*meterStep || !now.After(m.older.time) {
		return 0
	}
	return float64(rows-m.older.rows) / now.Sub(m.older.time).Seconds()
}
