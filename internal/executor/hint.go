package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// permanentSink is a Sink that cannot take back what it has written, and so refuses a rebuild.
type permanentSink interface{ RefusesRebuild() }

// rebuildHint matches the advice to rebuild that sources and the store give, who do not know the job's sinks.
var rebuildHint = regexp.MustCompile("(refill|start)[a-z ]* with (`run --rebuild`|--rebuild)(, or forget the position with `millrace job reset[^`]*`)?")

// reworded is an error under another text.
type reworded struct {
	error
	text string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.error }

// fitHint replaces an error's advice to rebuild where that cannot be followed: a load has no such flag, and a sink may refuse.
func (p *Plan) fitHint(err error) error {
	if err == nil || !rebuildHint.MatchString(err.Error()) {
		return err
	}
	refuses := func(s *Stage) bool {
		_, ok := s.sink.(permanentSink)
		return ok
	}
	var hint string
	switch {
	case p.job.Additive:
		hint = "remove the table with DROP TABLE and load all its input again"
	case slices.ContainsFunc(p.Stages, refuses):
		hint = fmt.Sprintf("send every row again after `millrace job reset %q`", p.job.ID())
	default:
		return err
	}
	return reworded{err, rebuildHint.ReplaceAllLiteralString(err.Error(), hint)}
}

// explainFailure returns a run's error with advice that works. A store that is new, or was restored,
// is told of the sinks' position if the advice is a reset, since only a job that it knows can be reset.
func (p *Plan) explainFailure(ctx context.Context, err error) error {
	err = p.fitHint(err)
	if err == nil || p.from.Serial == 0 || !strings.Contains(err.Error(), "`millrace job reset") {
		return err
	}
	record, loadErr := p.config.Ledger.Load(ctx, p.job.ID())
	if loadErr != nil || record.Checkpoint != nil && record.Generation >= p.from.Generation {
		return errors.Join(err, loadErr)
	}
	saved, saveErr := json.Marshal(p.from)
	if saveErr == nil {
		saveErr = p.config.Ledger.Save(ctx, JobRecord{Job: p.job.ID(), Generation: p.from.Generation, Checkpoint: saved})
	}
	return errors.Join(err, saveErr)
}
