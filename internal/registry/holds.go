package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/store"
)

// hold keeps versions from being removed.
type hold struct {
	// By says who holds them, as in "the job orders".
	By   string            `json:"by"`
	Pins map[string]string `json:"pins"`
}

const holds store.Kind[hold] = "hold"

// JobHolder returns the words that a job holds versions under.
func JobHolder(job string) string { return "the job " + job }

// Hold keeps the pinned versions from being removed, in place of those that were
// held under the same words. If table is not nil, the hold is dropped with it.
func Hold(ctx context.Context, tx *store.Tx, by string, table *store.Table, pins map[string]string) error {
	if len(pins) == 0 {
		return holds.Delete(ctx, tx, by)
	}
	for _, pin := range pins {
		if _, _, err := (Registry{}).get(ctx, tx.View, pin); err != nil {
			return err
		}
	}
	return holds.Put(ctx, tx, by, table, &hold{by, pins})
}

// checkUnused refuses if any pin starts with the prefix.
func (r Registry) checkUnused(ctx context.Context, view *store.View, ref, prefix string) error {
	all, err := r.holders(ctx, view)
	if err != nil {
		return err
	}
	var users []string
	for _, h := range all {
		for _, pin := range h.Pins {
			if strings.HasPrefix(pin, prefix) && !slices.Contains(users, h.By) {
				users = append(users, h.By)
			}
		}
	}
	switch {
	case users == nil:
		return nil
	case r.Owner != "": // jobs and tables are not an author's to know of
		return fault.Newf(ErrConflict, "%s cannot be removed: it is in use by a job, a mapping or a request", ref)
	}
	return fault.Newf(ErrConflict, "%s cannot be removed: it is in use by %s", ref, strings.Join(users, ", "))
}

// holders returns the stored holds, and those of jobs that are running or will go on.
func (r Registry) holders(ctx context.Context, view *store.View) ([]*hold, error) {
	all, err := holds.All(ctx, view)
	if err != nil {
		return nil, err
	}
	s, err := r.Home.Open(ctx)
	if err != nil {
		return nil, err
	}
	runs, err := s.Running()
	if err != nil {
		return nil, err
	}
	// A job's hold is newer than the start of its run, which is newer than its last commit.
	add := func(job, by string, pins map[string]string) {
		if !slices.ContainsFunc(all, func(h *hold) bool { return h.By == JobHolder(job) }) {
			all = append(all, &hold{by, pins})
		}
	}
	for _, run := range runs {
		add(run.Job, fmt.Sprintf("%s (process %d)", JobHolder(run.Job), run.PID), run.Pins)
	}
	records, err := store.Ledger{Home: r.Home}.List(ctx)
	for _, record := range records {
		running := slices.ContainsFunc(runs, func(run store.Run) bool { return run.Job == record.Job })
		if status, _, err := executor.ReadStatus(record.Checkpoint); err == nil && !status.Finished && !running {
			add(record.Job, fmt.Sprintf("the stopped job %s (see `millrace job reset`)", record.Job), status.Pins)
		}
	}
	return all, err
}
