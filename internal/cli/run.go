package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/pipeline"
)

func runCommand(t *terminal) *cli.Command {
	return jobCommand(t, &cli.Command{
		Name:  "run",
		Usage: "run a job file, from where it stopped",
		Flags: []cli.Flag{summaryFlag(), metricsFlag(),
			switchFlag("rebuild", "refill the target from the start, and swap it in")},
	}, runJob)
}

// jobCommand completes a command whose argument is a job file.
func jobCommand(t *terminal, command *cli.Command, action func(*cli.Context, *terminal, *runner.Runner, *pipeline.Job) error) *cli.Command {
	var assignments []string
	command.ArgsUsage = "JOB"
	command.Flags = append(command.Flags, variableFlag(&assignments))
	command.Action = func(c *cli.Context) error {
		path, err := argument(c, "")
		if err != nil {
			return err
		}
		return withRunner(c, t, func(r *runner.Runner) error {
			path = jobFile(c, r, path)
			vars, err := jobVariables(path, assignments)
			if err != nil {
				return usageError(c, "%v", err)
			}
			job, err := pipeline.LoadJob(path, vars)
			if err != nil {
				return err
			}
			job.Rebuild = c.Bool("rebuild")
			return action(c, t, r, job)
		})
	}
	return command
}

func summaryFlag() cli.Flag {
	return &cli.StringFlag{Name: "summary", Usage: "write counts and timings to `FILE` as JSON"}
}

func runJob(c *cli.Context, t *terminal, r *runner.Runner, job *pipeline.Job) error {
	stop, err := serveMetrics(c, t)
	if err != nil {
		return err
	}
	defer stop()
	var counts *atomicfile.File
	if path := c.String("summary"); path == "-" {
		return errors.New("--summary: standard output is for rows; give a path")
	} else if path != "" {
		job.AlsoWrites = []string{path}
		if counts, err = atomicfile.Create(path, 0o666); err != nil {
			return fmt.Errorf("--summary: %w", err)
		}
		defer counts.Close()
	}
	summary, err := r.Run(c.Context, job)
	if summary == nil {
		return err
	}
	if counts != nil {
		err = errors.Join(err, writeSummary(counts, summary, err))
	}
	switch {
	case errors.Is(err, pipeline.ErrRow) && job.Path == "":
		return failed{fmt.Errorf("%w\nTo go on past such rows, pass --on-error skip or --dead-letter FILE.", err)} //nolint:staticcheck // advice is a sentence
	case errors.Is(err, pipeline.ErrRow):
		return failed{fmt.Errorf("%w\nTo go on past such rows, set on_error: skip or dead_letter in the job's env.", err)} //nolint:staticcheck // as above
	case err != nil:
		return failed{err}
	}
	t.log(slog.LevelInfo, "", summaryLine(summary, job.Errors), "job", job.ID(), "summary", summary)
	return nil
}

func summaryLine(s *pipeline.Summary, policy pipeline.ErrorPolicy) string {
	line := fmt.Sprintf("%s read, %s written", count(s.RowsRead, "row"), grouped(s.RowsWritten))
	if s.RowsFailed > 0 {
		line += ", " + grouped(s.RowsFailed) + " skipped"
		if policy.DeadLetter != "" {
			line += " (kept in " + policy.DeadLetter + ")"
		}
	}
	if s.UpdatesDeleted > 0 {
		line += ", " + count(s.UpdatesDeleted, "update") + " turned into a delete by an error"
	}
	if s.DeletesIgnored > 0 {
		line += ", " + count(s.DeletesIgnored, "delete") + " of unknown keys ignored"
	}
	if line = fmt.Sprintf("%s in %.2f s", line, s.Seconds); s.Resumed {
		line += " (resumed from a saved position; see `millrace job`)"
	}
	return line
}

func writeSummary(f *atomicfile.File, s *pipeline.Summary, failure error) error {
	counts := struct {
		Error string `json:"error,omitempty"`
		*pipeline.Summary
	}{Summary: s}
	if failure != nil {
		counts.Error = failure.Error()
	}
	if err := writeJSON(f, counts); err != nil {
		return err
	}
	return f.Commit()
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
