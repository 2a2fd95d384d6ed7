package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/statement"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/pipeline"
)

const jobColumns = "name STRING, state STRING, rows_read BIGINT, rows_failed BIGINT, last_commit TIMESTAMP_LTZ"

func jobsCommand(t *terminal) *cli.Command {
	command := func(name, usage, args string, flags []cli.Flag, action func(*cli.Context, *terminal, *runner.Runner) error) *cli.Command {
		return &cli.Command{Name: name, Usage: usage, ArgsUsage: args, Flags: flags, Action: func(c *cli.Context) error {
			return withRunner(c, t, func(r *runner.Runner) error { return action(c, t, r) })
		}}
	}
	const job = "NAME or JOB"
	var assignments []string
	return &cli.Command{
		Name:  "job",
		Usage: "show and reset saved positions, replay dead letters, and run jobs on a server",
		Subcommands: append([]*cli.Command{
			alsoOnServer(t, command("list", "list the jobs that have a saved position, or a server's", "", resultFlags(), listJobs), listServerJobs),
			alsoOnServer(t, command("status", "show a job's positions and dead letters, or how it is doing on a server", job, append(resultFlags(),
				switchFlag("watch", "on a server, print its status as JSON Lines until it stops running")), showJob), showServerJob),
			command("reset", "forget a job's position and state; what it wrote stays", job, []cli.Flag{
				switchFlag("drop-slot", "also drop its replication slot and publication"),
				variableFlag(&assignments),
			}, func(c *cli.Context, t *terminal, r *runner.Runner) error { return resetJob(c, t, r, assignments) }),
			alsoOnServer(t, jobCommand(t, &cli.Command{Name: "replay", Usage: "take an append job's dead letters through it again"}, replayJob), replayServerJob),
		}, serverJobCommands(t)...),
	}
}

func jobRow(j runner.JobStatus) []any {
	state := "stopped"
	if j.Running {
		state = "running"
	} else if j.Finished {
		state = "finished"
	}
	return []any{j.Name, state, j.RowsRead, j.RowsFailed, j.Time}
}

func showRows(c *cli.Context, t *terminal, r *runner.Runner, columns string, rows [][]any) error {
	sink, err := fileSink(c, t)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		sink.Options = sink.Options.With("file_format_type", "json")
	}
	return statement.Show(c.Context, r.Config(), sink, columns, rows)
}

func listJobs(c *cli.Context, t *terminal, r *runner.Runner) error {
	if err := noArguments(c); err != nil {
		return err
	}
	jobs, err := r.Jobs(c.Context)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, j := range jobs {
		rows = append(rows, jobRow(j))
	}
	return showRows(c, t, r, jobColumns, rows)
}

// findJobs returns the saved jobs that a name or a job's file stands for.
func findJobs(c *cli.Context, r *runner.Runner, name string) (found []runner.JobStatus, err error) {
	jobs, err := r.Jobs(c.Context)
	if err != nil {
		return nil, err
	}
	path, _ := filepath.Abs(name) // a name that is no path matches no file
	var names []string
	for _, j := range jobs {
		if j.Name == name {
			return []runner.JobStatus{j}, nil
		}
		if names = append(names, j.Name); j.File == path {
			found = append(found, j)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("no position is saved: %w", suggest.Unknown("job", name, names))
	}
	return found, nil
}

func showJob(c *cli.Context, t *terminal, r *runner.Runner) error {
	name, err := argument(c, "")
	if err != nil {
		return err
	}
	jobs, err := findJobs(c, r, name)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, j := range jobs {
		positions := abi.Map{}
		for _, source := range slices.Sorted(maps.Keys(j.Positions)) {
			positions = positions.With(source, j.Positions[source])
		}
		rows = append(rows, append(jobRow(j), orNull(j.File), orNull(j.DeadLetter), positions))
	}
	return showRows(c, t, r, jobColumns+", file STRING, dead_letter STRING, positions MAP<STRING,STRING>", rows)
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func resetJob(c *cli.Context, t *terminal, r *runner.Runner, assignments []string) error {
	name, err := argument(c, "")
	if err != nil {
		return err
	}
	jobs, err := findJobs(c, r, name)
	if len(jobs) > 1 {
		return fmt.Errorf("%d jobs have run from %s; give the name of one, from `millrace job list`", len(jobs), name)
	}
	path := jobFile(c, r, name)
	vars, loadErr := jobVariables(path, assignments)
	if loadErr != nil {
		return usageError(c, "%v", loadErr)
	}
	job, loadErr := pipeline.LoadJob(path, vars)
	if err != nil {
		// Its position may be in its target alone.
		if _, statErr := os.Stat(path); statErr != nil {
			return err
		} else if loadErr != nil {
			return loadErr
		}
		jobs = []runner.JobStatus{{Name: job.ID()}}
	}
	if c.Bool("drop-slot") {
		if loadErr != nil {
			return fmt.Errorf("--drop-slot needs the job's file: %w", loadErr)
		}
		job.Name = jobs[0].Name
		if err := dropSlots(c, t, r, job); err != nil {
			return err
		}
	}
	if err := r.ResetJob(c.Context, jobs[0].Name); err != nil {
		return err
	}
	t.say("Reset %s. Its next run starts from the beginning.", jobs[0].Name)
	return nil
}

func dropSlots(c *cli.Context, t *terminal, r *runner.Runner, job *pipeline.Job) error {
	config := r.Config()
	sources, err := config.Release(c.Context, job)
	switch {
	case err != nil:
		return err
	case sources == 0:
		t.say("No source of %s uses a replication slot.", job.ID())
	default:
		t.say("%s now has no replication slot or publication.", job.ID())
	}
	return nil
}

// jobFile returns the file of the job with that name, unless the name is a file itself.
func jobFile(c *cli.Context, r *runner.Runner, name string) string {
	if _, err := os.Stat(name); err == nil {
		return name
	}
	if jobs, err := findJobs(c, r, name); err == nil {
		return cmp.Or(jobs[0].File, name)
	}
	return name
}

func replayJob(c *cli.Context, t *terminal, r *runner.Runner, job *pipeline.Job) error {
	plan, err := r.Plan(c.Context, job)
	if err != nil {
		return err
	}
	summary, err := plan.Replay(c.Context)
	switch err = errors.Join(err, plan.Close()); {
	case summary == nil:
		return err
	case err != nil:
		return failed{err}
	}
	return showReplay(c, t, summary)
}

func showReplay(c *cli.Context, t *terminal, summary *pipeline.Summary) error {
	t.say("%s replayed, %s written, %s still failing", count(summary.RowsRead, "dead letter"),
		count(summary.RowsWritten, "row"), grouped(summary.RowsFailed))
	return showAs(c, t, summary, "")
}
