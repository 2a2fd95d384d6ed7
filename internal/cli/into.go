package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/pipeline"
)

// loadInto makes the job of `apply` a load of the table that --into names, if it is given.
func loadInto(c *cli.Context, r *runner.Runner, job *pipeline.Job) error {
	if !c.IsSet("into") {
		return nil
	}
	name, source := c.String("into"), &job.Sources[0]
	if name == "" {
		return usageError(c, "--into needs a table's name")
	}
	for _, flag := range []string{"output", "to", "write"} {
		if c.IsSet(flag) {
			return usageError(c, "--into writes to a stored table, so --%s has no place beside it", flag)
		}
	}
	// Every load of one table is one job, which remembers the files that it has read.
	job.Name, job.Additive = "apply into "+strings.ToLower(name), true
	if pattern := source.Options.String("table_pattern"); pattern != "" {
		job.Name += " " + pattern
	}
	job.Sinks = []pipeline.Plugin{{Name: "Table", Options: abi.Map{}.With("table", name)}}
	direct := len(job.Transforms) == 0
	target := abi.Map{}.With("table", strings.ToLower(name)).With("direct", direct)
	if direct {
		table, err := r.TableSchema(c.Context, name)
		if err != nil {
			return err
		}
		if table != nil {
			definition, err := config.EncodeTable(table)
			if err != nil {
				return err
			}
			target = target.With("definition", definition)
		}
	}
	source.Options = source.Options.With("target", target)
	return nil
}
