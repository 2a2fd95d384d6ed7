// Package fuzz looks for rows that break a transform. It makes rows and changelogs
// from a schema, runs them in every way that must not matter, shrinks what fails,
// and saves that as a test case.
package fuzz

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/pipeline"
)

const (
	// Rounds start small, so that a guest that fails on every row is caught cheaply.
	// Now and then one is a whole batch, for state that takes long to show.
	firstRound, usualRound, longRound = 4, 256, 4100
	longEvery                         = 12
	// grace is how long past its time the search may wait for a call, or shrink a failure.
	// It is above the default limit of a call.
	grace = 3 * time.Second
)

// Options say what to fuzz, and for how long.
type Options struct {
	Transform pipeline.Plugin
	// Schema and Key are the input table, as the command line spells it.
	Schema string
	Key    []string
	Seed   uint64
	// The search ends after Time, or after Rows rows. Zero is no limit.
	Time time.Duration
	Rows int
}

// Report is the outcome of a search.
type Report struct {
	Guest   *executor.Guest
	Engines []string
	// Rows counts the rows that were made, each of which ran in several ways.
	Rows int
	// Warnings say what was not tested.
	Warnings []string
	// Failure is nil if nothing was found.
	Failure *Failure
}

// Fuzzer is a transform that is ready to be searched, once.
type Fuzzer struct {
	*target
	maker  *maker
	report Report
	// mapped counts the rows of plain runs; failed and kept are those of them
	// with a row error, and with output.
	mapped, failed, kept int
	firstError           error
}

// New plans the transform on each runner, one for each engine to compare.
func New(ctx context.Context, o Options, runners ...*runner.Runner) (*Fuzzer, error) {
	f := &Fuzzer{target: &target{Options: o}}
	if err := f.open(ctx, runners); err != nil {
		return nil, err
	}
	wasm, err := f.pin()
	if err != nil {
		return nil, err
	}
	f.report.Guest, f.report.Warnings = f.stage.Guest, f.refusals
	for _, c := range f.engines {
		f.report.Engines = append(f.report.Engines, c.Runtime.Engine())
	}
	f.maker = newMaker(o.Seed, f.table, optionWords(f.stage.Options), mine(wasm))
	return f, nil
}

// Run searches until it finds a failure, or reaches a limit.
func (f *Fuzzer) Run(ctx context.Context) (*Report, error) {
	if len(f.modes) == 0 {
		f.warn("the transform passes the table on or drops it whole, so no rows reach it")
		return &f.report, nil
	}
	var end time.Time
	if f.Time > 0 {
		end = time.Now().Add(f.Time)
	}
	for round := 0; f.Rows == 0 || f.report.Rows < f.Rows; round++ {
		size := min(firstRound<<min(round, longEvery), usualRound)
		if round%longEvery == longEvery-1 {
			size = longRound
		}
		if f.Rows > 0 {
			size = min(size, f.Rows-f.report.Rows)
		}
		found, err := f.round(ctx, f.maker.trial(size), limits{end: end})
		if found != nil {
			f.report.Failure, err = f.explain(ctx, found, end)
		}
		switch {
		case errors.Is(err, errCutOff):
			f.warn("a call was still running when the time was up; give a --time above --call-timeout")
			fallthrough
		case errors.Is(err, errOutOfTime):
			return f.finish(), nil
		case err != nil:
			return nil, err
		}
		if f.report.Rows += size; f.report.Failure != nil {
			return &f.report, nil
		}
	}
	return f.finish(), nil
}

// round puts a trial through every check, as inserts and as a changelog, and returns the first finding.
func (f *Fuzzer) round(ctx context.Context, t trial, l limits) (*finding, error) {
	for _, mode := range f.modes {
		plain, err := f.run(ctx, t, way{mode: mode}, l)
		if err == nil && mode == f.modes[0] {
			f.learn(plain)
		}
		for _, c := range f.checks(mode) {
			if err == nil {
				err = c(ctx, plain, l)
			}
		}
		if found, ok := errors.AsType[*finding](err); ok {
			found.trial = t
			return found, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// learn counts a run's rows, and has the maker vary those that the guest accepted.
func (f *Fuzzer) learn(r *result) {
	for i, o := range r.outcomes {
		switch f.mapped++; {
		case o.err != nil:
			if f.failed++; f.firstError == nil {
				f.firstError = o.err
			}
		case o.end > o.start:
			// What a guest does by chance must not steer the search, or a seed would not repeat it.
			if f.kept++; r.repeatable() {
				f.maker.remember(r.log[i].row)
			}
		}
	}
}

func (f *Fuzzer) finish() *Report {
	switch {
	case f.mapped == 0:
		f.warn("no row was run; give a longer --time")
	case f.failed*10 >= f.mapped*9:
		f.warn("%d%% of the rows failed with a row error, so little was tested; the first was: %v", 100*f.failed/f.mapped, f.firstError)
	case f.kept == 0 && f.modes[0] == abi.Append:
		f.warn("no row gave any output, so little was tested")
	}
	return &f.report
}

func (f *Fuzzer) warn(format string, args ...any) {
	f.report.Warnings = append(f.report.Warnings, fmt.Sprintf(format, args...))
}
