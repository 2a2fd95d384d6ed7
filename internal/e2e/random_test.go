package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
)

var (
	seeds     = flag.Int("seeds", 16, "how many random databases to copy to each kind of target")
	firstSeed = flag.Int("first-seed", 1, "the seed of the first random database")
)

const (
	// rounds is how often the source changes, and the job catches up, after the snapshot.
	rounds = 5
	// patience only ends a test that has already failed.
	patience = 3 * time.Minute
)

// TestRandomDatabases checks that a job from Postgres-CDC to Jdbc is right, or stopped.
//
// Each seed makes a schema, and changes it between runs of the job; even seeds also use DDL.
// After a run, the target equals the source. Or else the job has stopped for something that the
// test really did, the target is as the source once was, and a rebuild mends it. Either way,
// what else the target holds has suffered only from rows that the source did delete.
func TestRandomDatabases(t *testing.T) {
	counts := &tally{runs: map[string]int{}, stops: map[string]map[string]int{}}
	t.Cleanup(func() { t.Log(counts) })
	for stream, d := range []dialect{onPostgres, onMySQL, onSQLite} {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			t.Run(fmt.Sprintf("%s/%d", d, seed), func(t *testing.T) {
				t.Parallel()
				r := newTrial(t, d, &dice{Rand: rand.New(rand.NewPCG(uint64(seed), uint64(stream)))})
				r.withDDL, r.counts = seed%2 == 0, counts
				defer func() {
					if t.Failed() {
						t.Logf("to repeat it: -run TestRandomDatabases/%s -first-seed %d -seeds 1\n%s", d, seed, &r.transcript)
					}
				}()
				r.play()
			})
		}
	}
}

// A trial is the test of one seed.
type trial struct {
	t      *testing.T
	dice   *dice
	source *source
	target *database
	// premade says that the target's tables were made beforehand, with the source's constraints.
	premade    bool
	withDDL    bool
	bystanders map[*table][]bystander
	hazards    []hazard

	runner     *millrace.Runner
	job        string
	counts     *tally
	transcript strings.Builder
}

func newTrial(t *testing.T, d dialect, dice *dice) *trial {
	r := &trial{t: t, dice: dice, premade: !dice.oneIn(3), bystanders: map[*table][]bystander{}}
	r.target = newTarget(t, d)
	r.target.record = r.recorder("target")
	r.source = newSource(t, dice, r.recorder("source"))
	r.source.oddValues = d == onPostgres || dice.oneIn(8)

	batchRows := pick(dice, []int{2, 7, 4096})
	runner, err := millrace.New(millrace.Options{Home: t.TempDir(), CacheDir: testenv.Cache(), BatchRows: batchRows})
	check(t, err)
	t.Cleanup(func() { check(t, runner.Close()) })
	r.runner, r.job = runner, r.randomJob()
	fmt.Fprintf(&r.transcript, "-- the job, with --batch-rows %d:%s", batchRows, r.job)
	return r
}

func (r *trial) recorder(side string) func(string) {
	return func(statement string) { fmt.Fprintf(&r.transcript, "%s> %s;\n", side, statement) }
}

func (r *trial) randomJob() string {
	var listed, keys []string
	for _, i := range r.dice.Perm(len(r.source.tables)) {
		t := r.source.tables[i]
		listed = append(listed, t.name)
		if t.key.deferrable {
			keys = append(keys, fmt.Sprintf("{table: %s, primaryKeys: [%s]}", t.name, commas(names(t.key.columns))))
		}
	}
	return fmt.Sprintf(`
env: {job.mode: BATCH, checkpoint.interval: %d}
source: [{Postgres-CDC: {url: "${SOURCE}", table-names: [%s], table-names-config: [%s]}}]
sink: [{Jdbc: {url: "${TARGET}", allow_destructive_changes: %t}}]
`, pick(r.dice, []int{1, 1000}), commas(listed), commas(keys), r.dice.oneIn(2))
}

func (r *trial) play() {
	r.source.fill()
	if r.premade {
		createReplica(r.target, r.source.tables)
	}
	r.catchUp(false)
	for _, t := range r.source.tables {
		r.bystanders[t] = addBystanders(r.dice, r.target, t)
	}
	for range rounds {
		for range 1 + r.dice.IntN(5) {
			if r.withDDL && r.dice.oneIn(3) {
				r.randomDDL()
			} else {
				r.source.transaction(r.source.randomWrites)
			}
		}
		r.catchUp(r.dice.oneIn(8))
	}
}

// catchUp runs the job, and leaves the target equal to the source or fails the test.
func (r *trial) catchUp(rebuild bool) {
	verifyBystanders := r.watchBystanders()
	before := readContents(r.target, r.source.tables)

	cause := ""
	if stop := r.run(rebuild); stop != nil {
		cause = r.causeOf(stop)
		r.requireUnharmed(before)
		verifyBystanders(rebuild)
		if r.run(rebuild) == nil {
			r.t.Fatalf("the job stopped, but went on when it was run again: %v", stop)
		}
		r.requireUnharmed(before)
		r.mend()
	}
	r.requireEqual()
	verifyBystanders(rebuild || cause != "")

	r.counts.add(r.withDDL, cause)
	r.hazards = filtered(r.hazards, func(h hazard) bool { return h.lasts })
	r.source.forgetHistory()
}

func (r *trial) run(rebuild bool) error {
	path := filepath.Join(r.t.Name(), filepath.Base(r.source.url), "job.yaml") // the slot is named after it
	job, err := pipeline.ParseJob(path, []byte(r.job), map[string]string{"SOURCE": r.source.url, "TARGET": r.target.url})
	check(r.t, err)
	job.Rebuild = rebuild
	ctx, cancel := context.WithTimeoutCause(r.t.Context(), patience, errors.New("the job did not end"))
	defer cancel()
	_, err = r.runner.Run(ctx, job)
	fmt.Fprintf(&r.transcript, "-- run, rebuild %t: error %v\n", rebuild, err)
	check(r.t, context.Cause(ctx))
	return err
}

func (r *trial) watchBystanders() (verify func(rebuilt bool)) {
	checks := map[*table][]func([]string){}
	for _, t := range r.source.tables {
		for _, watch := range r.bystanders[t] {
			checks[t] = append(checks[t], watch())
		}
	}
	return func(rebuilt bool) {
		for _, t := range r.source.tables {
			deleted := r.source.deletedKeys(t)
			if rebuilt {
				deleted = r.source.removedKeys(t) // a snapshot cannot tell a changed key from a deleted row
			}
			for _, verify := range checks[t] {
				verify(deleted)
			}
		}
	}
}

// causeOf finds what the test did that a stop is about, and fails if there is nothing.
func (r *trial) causeOf(stop error) string {
	for _, h := range slices.Concat(r.hazards, r.hazardsOfValues(), r.hazardsOfKeys()) {
		if h.explains(stop) {
			return h.cause
		}
	}
	r.t.Fatalf("the job stopped for no good cause: %v", stop)
	return ""
}

// mend does what a stop asks of a user, and then rebuilds.
func (r *trial) mend() {
	for _, h := range r.hazards {
		if h.remedy != nil {
			h.remedy()
		}
	}
	r.hazards = nil
	if r.target.dialect != onPostgres && r.source.oddValues {
		r.source.removeOddValues()
	}
	if err := r.run(true); err != nil {
		r.t.Fatalf("a rebuild did not mend the job: %v", err)
	}
}

func (r *trial) requireEqual() {
	for _, t := range r.source.tables {
		if missing := without(names(t.columns), r.target.columnNames(t.name)); len(missing) > 0 {
			r.t.Fatalf("the job succeeded, but the target's %s lacks the columns %q", t.name, missing)
		}
	}
	now := r.source.commits[len(r.source.commits)-1]
	if difference := readContents(r.target, r.source.tables).difference(now, r.source.tables); difference != "" {
		r.t.Fatalf("the job succeeded, but the target differs from the source in %s", difference)
	}
}

// requireUnharmed requires that all tables together are as they were, or as the source's were after one commit.
func (r *trial) requireUnharmed(before contents) {
	now := readContents(r.target, r.source.tables)
	for _, moment := range append([]contents{before}, r.source.commits...) {
		if now.difference(moment, r.source.tables) == "" {
			return
		}
	}
	r.t.Fatalf("the job stopped, and left the target as the source never was. It changed %s", now.difference(before, r.source.tables))
}

// A tally counts runs and stops. It leaves out the runs that only confirm or mend a stop.
type tally struct {
	mu    sync.Mutex
	runs  map[string]int
	stops map[string]map[string]int
}

// add counts a run. Its cause is empty if it did not stop.
func (c *tally) add(withDDL bool, cause string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	group := "without DDL"
	if withDDL {
		group = "with DDL"
	}
	c.runs[group]++
	if c.stops[group] == nil {
		c.stops[group] = map[string]int{}
	}
	if cause != "" {
		c.stops[group][cause]++
	}
}

func (c *tally) String() string {
	var report strings.Builder
	for _, group := range slices.Sorted(maps.Keys(c.runs)) {
		stops, causes := 0, ""
		for _, cause := range slices.Sorted(maps.Keys(c.stops[group])) {
			stops += c.stops[group][cause]
			causes += fmt.Sprintf("\n%6d %s", c.stops[group][cause], cause)
		}
		fmt.Fprintf(&report, "\n%s, %d of %d runs stopped%s", group, stops, c.runs[group], causes)
	}
	return report.String()
}
