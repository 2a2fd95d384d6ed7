package fuzz

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/millrace-project/millrace/abi"
)

const (
	maxAttempts = 5000
	// firstPatience is how long a call may take while a timeout is shrunk. Waiting
	// out the real limit at each attempt would take minutes.
	firstPatience = 40 * time.Millisecond
)

// retry returns the finding of another trial, if it fails as f does.
func (g *target) retry(ctx context.Context, f *finding, t trial, l limits) (*finding, error) {
	w := f.way
	if f.again != nil {
		w = way{mode: w.mode}
	}
	r, err := g.run(ctx, t, w, l)
	if err == nil && f.again != nil {
		err = f.again(ctx, r, l)
	}
	found, ok := errors.AsType[*finding](err)
	if !ok {
		return nil, err
	}
	if found.trial = t; found.class != f.class {
		return nil, nil
	}
	return found, nil
}

// minimize returns the smallest form of a finding that it finds by the end. It returns
// nil for a timeout that does not repeat, which was the machine's fault.
func (g *target) minimize(ctx context.Context, f *finding, end time.Time) (*finding, error) {
	if f.class != timeout {
		return g.shrink(ctx, f, limits{end: end})
	}
	for patience := firstPatience; ; patience *= 8 {
		small, err := g.shrink(ctx, f, limits{end, patience})
		if err != nil {
			return nil, err
		}
		// Only the real limit is proof.
		if proven, err := g.retry(ctx, small, small.trial, limits{}); proven != nil || err != nil || small == f {
			return proven, err
		}
	}
}

// shrinker holds the smallest finding so far.
type shrinker struct {
	*target
	best *finding
	// tryAs reports whether a trial fails too in some mode, and then makes it the best.
	tryAs func(abi.Mode, trial) bool
	// done is set when no more can be tried.
	done bool
}

func (g *target) shrink(ctx context.Context, f *finding, l limits) (_ *finding, err error) {
	s, attempts := &shrinker{target: g, best: f}, 0
	s.tryAs = func(mode abi.Mode, t trial) bool {
		if s.done {
			return false
		}
		like, found := *f, (*finding)(nil)
		like.way.mode = mode
		if found, err = g.retry(ctx, &like, t, l); found != nil {
			s.best = found
		}
		attempts++
		s.done = err != nil || attempts == maxAttempts
		return found != nil
	}
	for before := (*finding)(nil); before != s.best; {
		before = s.best
		s.dropSteps()
		s.simplifyActions()
		for c := range g.table.Columns {
			s.blankColumn(c)
		}
		for i := range s.best.trial {
			for c := 0; c < len(g.table.Columns) && !s.done; c++ {
				s.simplifyValue(i, c)
			}
		}
	}
	if errors.Is(err, errOutOfTime) {
		err = nil
	}
	return s.best, err
}

func (s *shrinker) try(t trial) bool { return s.tryAs(s.best.way.mode, t) }

func (s *shrinker) dropSteps() {
	for size := len(s.best.trial) / 2; size > 0; size = min(size/2, len(s.best.trial)/2) {
		for start := 0; start < len(s.best.trial) && size < len(s.best.trial) && !s.done; {
			t := s.best.trial
			if !s.try(slices.Concat(t[:start], t[min(start+size, len(t)):])) {
				start += size
			}
		}
	}
}

func (s *shrinker) simplifyActions() {
	if s.best.way.mode != abi.Append && s.prepared[abi.Append] != nil {
		s.tryAs(abi.Append, s.best.trial)
	}
	for i, step := range s.best.trial {
		for a := insert; a < step.action && s.best.way.mode != abi.Append; a++ {
			t := slices.Clone(s.best.trial)
			if t[i].action = a; s.try(t) {
				break
			}
		}
	}
}

// blankColumn gives a column its simplest value in all rows at once.
func (s *shrinker) blankColumn(c int) {
	column := s.table.Columns[c]
	blank := simplest(column.Type, !column.NotNull)
	rows := s.rowsWhere(c, func(value any) bool { return fingerprint(column.Type, value) != fingerprint(column.Type, blank) })
	if len(rows) > 1 {
		s.try(s.with(rows, c, blank))
	}
}

// simplifyValue shrinks one value. Equal ones in other rows go with it if they can, since they may have to stay equal.
func (s *shrinker) simplifyValue(i, c int) {
	column := s.table.Columns[c]
	for smaller := true; smaller; {
		value := s.best.trial[i].row[c]
		mark := fingerprint(column.Type, value)
		equal := s.rowsWhere(c, func(other any) bool { return fingerprint(column.Type, other) == mark })
		smaller = simpler(column.Type, value, !column.NotNull, func(candidate any) bool {
			return s.done || len(equal) > 1 && s.try(s.with(equal, c, candidate)) || s.try(s.with([]int{i}, c, candidate))
		}) && !s.done
	}
}

func (s *shrinker) rowsWhere(c int, match func(value any) bool) (rows []int) {
	for i, step := range s.best.trial {
		if match(step.row[c]) {
			rows = append(rows, i)
		}
	}
	return rows
}

// with returns the best trial with another value in a column of some rows.
func (s *shrinker) with(rows []int, c int, value any) trial {
	t := slices.Clone(s.best.trial)
	for _, i := range rows {
		t[i].row = slices.Clone(t[i].row)
		t[i].row[c] = value
	}
	return t
}
