package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/report"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/pipeline"
)

func jsonFlag() cli.Flag { return switchFlag("json", "print JSON") }

func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

// show prints a report for people or, with --json, for programs.
func show(c *cli.Context, t *terminal, r fmt.Stringer) error { return showAs(c, t, r, r.String()) }

// showAs prints a text for people or, with --json, the value that it stands for.
func showAs(c *cli.Context, t *terminal, value any, text string) error {
	if c.Bool("json") {
		return writeJSON(t.stdout(), value)
	}
	_, err := io.WriteString(t.stdout(), harmless(text))
	return err
}

func planCommand(t *terminal) *cli.Command {
	return jobCommand(t, &cli.Command{
		Name:  "plan",
		Usage: "check a job, and show the table after each stage; moves no rows",
		Flags: []cli.Flag{jsonFlag()},
	}, func(c *cli.Context, _ *terminal, r *runner.Runner, job *pipeline.Job) error {
		plan, err := r.Plan(c.Context, job)
		if err != nil {
			return err
		}
		return errors.Join(show(c, t, report.OfPlan(plan)), plan.Close())
	})
}

func inspectCommand(t *terminal) *cli.Command {
	return &cli.Command{
		Name:      "inspect",
		Usage:     "show the description, options, hash and needs of a module or a built-in",
		ArgsUsage: "MODULE",
		Flags:     []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			name, err := argument(c, "")
			if err != nil {
				return err
			}
			return withRunner(c, t, func(r *runner.Runner) error {
				guest, err := r.Inspect(c.Context, name)
				if err != nil {
					return err
				}
				return show(c, t, report.OfGuest(guest))
			})
		},
	}
}

// columns lines up rows of cells.
func columns(rows ...[]any) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = strings.Join(strings.Fields(fmt.Sprint(cell)), " ")
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = w.Flush() // a Builder takes everything
	return text.String()
}
