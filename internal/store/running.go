package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Run is a job that some process is running, and what it uses.
type Run struct {
	Job   string   `json:"job"`
	PID   int      `json:"pid"`
	Types []string `json:"types,omitempty"`
	// Pins are as in pipeline.Job.
	Pins map[string]string `json:"pins,omitempty"`
}

// Announce lists a run among Running until done is called or this process
// ends, however it ends: the listing lasts as long as a lock on a file.
func (s *Store) Announce(run Run) (done func(), err error) {
	dir := filepath.Join(s.dir, "running")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	base := filepath.Join(dir, rand.Text())
	lock := flock.New(base + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	done = func() { forgetRun(base, lock) }
	run.PID = os.Getpid()
	text, err := json.Marshal(run)
	if err = errors.Join(err, os.WriteFile(base+".json", text, 0o600)); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

// forgetRun is best effort: what it leaves behind is unlocked, and so is ignored.
func forgetRun(base string, lock *flock.Flock) {
	_ = os.Remove(base + ".json")
	_ = lock.Close()
	_ = os.Remove(base + ".lock")
}

// Running returns the announced runs.
func (s *Store) Running() ([]Run, error) {
	dir := filepath.Join(s.dir, "running")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var runs []Run
	for _, e := range entries {
		base, ok := strings.CutSuffix(filepath.Join(dir, e.Name()), ".json")
		if !ok {
			continue
		}
		lock := flock.New(base + ".lock")
		if ended, err := lock.TryRLock(); err != nil {
			return nil, err
		} else if ended {
			forgetRun(base, lock)
			continue
		}
		var run Run
		// A run that is just starting or ending has no whole file.
		if text, err := os.ReadFile(base + ".json"); err == nil && json.Unmarshal(text, &run) == nil {
			runs = append(runs, run)
		}
	}
	return runs, nil
}
