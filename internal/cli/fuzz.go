package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/fuzz"
	"github.com/millrace-project/millrace/internal/project"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/units"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
)

const (
	defaultFuzzTime = 10 * time.Second
	// strayCases is where a failure is saved if its module has no project.
	strayCases = "fuzz-failures"
)

func fuzzCommand(t *terminal) *cli.Command {
	return &cli.Command{
		Name:      "fuzz",
		Usage:     "look for rows that break a transform, and save the smallest as a test",
		ArgsUsage: "MODULE",
		Description: "millrace fuzz mask --schema 'id BIGINT, email STRING' --key id\n" +
			"millrace fuzz 'mask.wasm {column: phone}' --schema 'phone STRING' --time 1m\n\n" +
			"MODULE is a project's folder, which is built first, or what `apply -t` takes. A failure is a trap,\n" +
			"a timeout, invalid output, a result that depends on more than its row, a broken changelog, or a\n" +
			"key that is not unique. A row error is none.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "schema", Usage: "the input's `COLUMNS`, such as 'id BIGINT NOT NULL, tags ARRAY<STRING>'"},
			&cli.StringFlag{Name: "key", Usage: "the primary key's `COLUMNS`, such as a,b"},
			&cli.StringFlag{Name: "seed", Usage: "repeat the search that had the seed `N`", DefaultText: "a new one"},
			&cli.StringFlag{Name: "time", Usage: "search for this `TIME`", DefaultText: "10s, unless --rows is given"},
			&cli.StringFlag{Name: "rows", Usage: "stop after `N` rows"},
			&cli.StringFlag{Name: "allow", Usage: "grant the module these `CAPABILITIES`: clock, random"},
			&cli.StringFlag{Name: "save", Usage: "save the test in `DIR`", DefaultText: "the project's testdata, or else " + strayCases},
		},
		Action: func(c *cli.Context) error {
			o, err := fuzzOptions(c)
			allow, allowErr := allowed(c)
			if err = cmp.Or(err, allowErr); err != nil {
				return err
			}
			if dir := o.Transform.Name; isProject(dir) && !slices.Contains(executor.Builtins(), dir) {
				o.Transform.Name = project.ModulePath(dir)
				if err := build(c, dir, o.Transform.Name); err != nil {
					return err
				}
			}
			engines := runtime.Engines()
			if engine := strings.ToLower(c.String("engine")); engine != "" && engine != "auto" {
				engines = []string{engine}
			}
			var open func(runners ...*runner.Runner) error
			open = func(runners ...*runner.Runner) error {
				if len(runners) == len(engines) {
					return runFuzzer(c, t, o, runners)
				}
				return withRunner(c, t, func(r *runner.Runner) error { return open(append(runners, r)...) },
					func(o *runner.Options) { o.Engine, o.Allow = engines[len(runners)], allow })
			}
			return open()
		},
	}
}

// fuzzOptions reads the command line.
func fuzzOptions(c *cli.Context) (o fuzz.Options, err error) {
	spec, err := argument(c, "")
	if err != nil {
		return o, err
	}
	if o.Schema = c.String("schema"); strings.TrimSpace(o.Schema) == "" {
		return o, usageError(c, "give the input's columns, as in --schema 'id BIGINT, name STRING'")
	}
	if o.Transform, err = pipeline.ParseSpec(spec); err != nil {
		return o, err
	}
	checked, err := abi.CheckOptions([]abi.Option{{Name: "--key", Type: abi.ListOption}}, abi.Map{}.With("--key", c.String("key")), nil)
	o.Key = checked.List("--key")
	o.Time, o.Rows = parsed(c, "time", &err, units.Duration), parsed(c, "rows", &err, countUpTo(math.MaxInt32))
	if o.Time == 0 && o.Rows == 0 {
		o.Time = defaultFuzzTime
	}
	o.Seed = parsed(c, "seed", &err, func(text string) (uint64, error) {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return 0, fmt.Errorf("%q is not a whole number from 0 up", text)
		}
		return seed, nil
	})
	if c.String("seed") == "" {
		o.Seed = rand.Uint64N(1e6)
	}
	return o, err
}

// isProject reports whether dir has the source of a transform.
func isProject(dir string) bool {
	entries, _ := os.ReadDir(dir) // anything else is no project
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return e.Name() == "Cargo.toml" || filepath.Ext(e.Name()) == ".go" || filepath.Ext(e.Name()) == ".c"
	})
}

func runFuzzer(c *cli.Context, t *terminal, o fuzz.Options, runners []*runner.Runner) error {
	fuzzer, err := fuzz.New(c.Context, o, runners...)
	if err != nil {
		return err
	}
	start := time.Now()
	report, err := fuzzer.Run(c.Context)
	if err != nil {
		return failed{fmt.Errorf("seed %d: %w", o.Seed, err)}
	}
	for _, warning := range report.Warnings {
		t.log(slog.LevelWarn, "warning: ", warning)
	}
	f := report.Failure
	if f == nil {
		t.say("No failure in %s on %s, in %.1fs with seed %d", count(int64(report.Rows), "row"),
			strings.Join(report.Engines, " and "), time.Since(start).Seconds(), o.Seed)
		return nil
	}
	t.say("FAIL with seed %d: %s\nThe smallest input that shows it:", o.Seed, f.Cause)
	_, err = io.WriteString(t.stdout(), f.Rows)
	return failed{errors.Join(saveFailure(c, report), err)}
}

// saveFailure saves the test, and returns the error that says what to do next.
func saveFailure(c *cli.Context, report *fuzz.Report) error {
	f, dir := report.Failure, c.String("save")
	if module := report.Guest.Label; dir == "" && !report.Guest.Builtin && filepath.Ext(module) == ".wasm" && isProject(filepath.Dir(module)) {
		dir = filepath.Dir(module)
	}
	if isProject(dir) {
		dir = filepath.Join(dir, "testdata")
	}
	path, err := f.Save(cmp.Or(dir, strayCases))
	if err != nil {
		return fmt.Errorf("the test could not be saved: %w; give another folder with --save", err)
	}
	command, where := []string{"millrace", "test"}, ""
	if home := filepath.Dir(filepath.Dir(path)); filepath.Base(dir) != "testdata" || !isProject(home) {
		where = "With its files in the project's testdata, "
	} else if home != "." {
		command = append(command, shellWord(home))
	}
	for _, flag := range []string{"engine", "extension-dir", "memory", "call-timeout"} {
		if c.IsSet(flag) {
			command = append(command, "--"+flag, shellWord(c.String(flag)))
		}
	}
	next := fmt.Sprintf("%s`%s` fails until the bug is fixed", where, strings.Join(command, " "))
	if !f.HasExpected() {
		next += "; then accept the output with --update"
	}
	if f.Secrets != nil {
		next += "\nSecret options are not saved; give the test its own " + strings.Join(f.Secrets, ", ")
	}
	return fmt.Errorf("saved the failure as the test %s\n%s", path, next)
}
