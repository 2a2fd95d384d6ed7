package supervisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/suggest"
)

// SwapKind says how a job came by its new code.
type SwapKind string

// The kinds of swap.
const (
	// Unchanged: it had those versions already.
	Unchanged SwapKind = "unchanged"
	// Hot: between two batches.
	Hot SwapKind = "hot"
	// Restarted: from its position, because its sinks had to be planned again.
	Restarted SwapKind = "restart"
	// Rebuilt: from the start, into a target that replaces the old one when it has caught up.
	Rebuilt SwapKind = "rebuild"
	// Pinned: it is not running, and will have them when it is started.
	Pinned SwapKind = "pinned"
)

// SwapOptions say what a job is to run.
type SwapOptions struct {
	// Modules maps a module, as the job names it, to a name@version or a hash. If
	// it is empty, every name moves to its current version.
	Modules map[string]string `json:"modules,omitempty"`
	// Rebuild asks for that on an append stream too.
	Rebuild bool `json:"rebuild,omitempty"`
}

// Swap moves a job to other versions of its stored modules. After an error it goes on with the old ones.
func (s *Supervisor) Swap(ctx context.Context, name string, o SwapOptions) (kind SwapKind, status Status, err error) {
	status, err = s.change(ctx, name, func(j *job) error {
		kind, err = j.swap(ctx, o)
		return err
	})
	return kind, status, err
}

func (j *job) swap(ctx context.Context, o SwapOptions) (SwapKind, error) {
	old := j.current()
	next := old
	var err error
	if next.Pins, err = j.resolve(ctx, old.Pins, o.Modules); err != nil {
		return "", fault.Mark(err, ErrRefused)
	}
	if maps.Equal(next.Pins, old.Pins) && !o.Rebuild {
		return Unchanged, nil
	}
	j.mu.Lock()
	var live *executor.Plan
	if j.run != nil {
		live = j.run.plan
	}
	j.mu.Unlock()
	var why error
	if live != nil && !o.Rebuild {
		if why = live.Swap(ctx, next.Pins); why == nil {
			j.record(ctx, func(d *definition) { d.Pins = next.Pins })
			return Hot, nil
		} else if !errors.Is(why, executor.ErrNoSwap) || !live.Resumable() {
			return "", fault.Mark(why, ErrRefused)
		}
	}
	next.Rebuild = old.Rebuild || o.Rebuild
	if next.Rebuild, err = j.supervisor.vet(ctx, next); err != nil {
		return "", fault.Mark(errors.Join(why, err), ErrRefused)
	}
	if old.State != Running {
		return Pinned, j.save(ctx, func(d *definition) { d.Pins, d.Rebuild = next.Pins, next.Rebuild })
	}
	if err := j.start(ctx, next); err != nil {
		return "", errors.Join(err, j.start(ctx, old))
	}
	if next.Rebuild {
		return Rebuilt, nil
	}
	return Restarted, nil
}

func (j *job) resolve(ctx context.Context, pins, wanted map[string]string) (map[string]string, error) {
	refs, pins := slices.Sorted(maps.Keys(pins)), maps.Clone(pins)
	if len(wanted) == 0 {
		wanted = map[string]string{}
		for _, ref := range refs {
			wanted[ref] = ref
		}
	}
	for ref, to := range wanted {
		if !slices.Contains(refs, ref) {
			return nil, fmt.Errorf("among the job's stored modules: %w", suggest.Unknown("module", ref, refs))
		}
		m, err := j.supervisor.runner.Config().Modules(ctx, to)
		if m == nil {
			return nil, errors.Join(err, fmt.Errorf("%q is not a stored module", to))
		}
		pins[ref] = m.Pin()
	}
	return pins, nil
}

// vet plans a definition, and reports whether it takes a rebuild.
func (s *Supervisor) vet(ctx context.Context, d definition) (rebuild bool, err error) {
	// Whether there are updates must be known before the old target is held against the new code.
	afresh := d
	afresh.Rebuild = true
	plan, err := s.plan(ctx, afresh)
	if err != nil {
		return false, err
	}
	rebuild = d.Rebuild || plan.Updates()
	if err := errors.Join(d.checkSecrets(plan), plan.Close()); err != nil || rebuild {
		return rebuild, err
	}
	if plan, err = s.plan(ctx, d); err != nil {
		return false, fmt.Errorf("%w; a swap with a rebuild would replace the target", err)
	}
	return false, plan.Close()
}
