package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/connector/localfile"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/pipeline"
)

// transformFlag is one -t or --sql, under the name that it has as a parameter of the server. It is
// parsed after the flags, because the flag package would print a bad value, secrets and all.
type transformFlag struct{ name, value string }

func (f transformFlag) plugin() (pipeline.Plugin, error) {
	if f.name == "sql" {
		return pipeline.Plugin{Name: "Sql", Options: abi.Map{}.With("query", f.value)}, nil
	}
	return pipeline.ParseSpec(f.value)
}

func applyCommand(t *terminal) *cli.Command {
	var transforms []transformFlag
	add := func(name string) repeated {
		return func(value string) error { transforms = append(transforms, transformFlag{name, value}); return nil }
	}
	const input, output, errs = "Input", "Output", "Rows that fail"
	const cdcFormats = "debezium_json, canal_json, maxwell_json or ogg_json"
	return &cli.Command{
		Name:      "apply",
		Usage:     "run transforms over files or standard input",
		ArgsUsage: "[FILE... or -]",
		Description: "millrace apply users.csv -t mask.wasm -o masked.parquet\n" +
			"millrace apply users.csv --sql 'select id, upper(name) as name where age >= 18'\n" +
			"millrace apply users.csv -t 'Split {separator: \" \", split_field: name, output_fields: [first, last]}'\n\n" +
			"The built-in transforms are " + strings.Join(executor.Builtins(), ", ") + ".\n" +
			"`millrace inspect NAME` shows the options of each.",
		// MILLRACE_SERVER does not count here, so that rows leave the machine only when asked to.
		Flags: append(serverFlags(),
			&cli.GenericFlag{Name: "transform", Aliases: []string{"t"}, Value: add("t"),
				Usage: "a `SPEC`: a .wasm file, a stored module or a built-in, then its options as a YAML map; repeatable"},
			&cli.GenericFlag{Name: "sql", Value: add("sql"),
				Usage: "a `QUERY` for the Sql transform; repeatable, and run with -t in the order typed"},
			&cli.StringFlag{Name: "allow", Usage: "grant the modules these `CAPABILITIES`: clock, random"},
			summaryFlag(),
			&cli.StringFlag{Name: "schema", Category: input, DefaultText: "read from the file, or inferred",
				Usage: "the `COLUMNS`, such as 'id BIGINT NOT NULL, tags ARRAY<STRING>'"},
			&cli.StringFlag{Name: "key", Category: input, Usage: "the primary key's `COLUMNS`, such as a,b"},
			&cli.StringFlag{Name: "from", Category: input, Usage: "the `FORMAT`: csv, json, parquet, " + cdcFormats, DefaultText: "by extension"},
			&cli.StringFlag{Name: "read", Category: input, Usage: "LocalFile's `OPTIONS`, such as '{field_delimiter: \";\"}'"},
			&cli.StringFlag{Name: "changelog", Category: input, Usage: "the `MODE`: append, upsert or retract",
				DefaultText: "retract if rows carry kinds"},
			&cli.StringFlag{Name: "table", Category: input, Usage: "read only the tables of a CDC file whose name or dotted path matches `REGEX`"},
			&cli.StringFlag{Name: "into", Category: output, Usage: "write to a stored `TABLE`, creating it if need be"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Category: output, Usage: "write to `FILE`", DefaultText: "standard output"},
			&cli.StringFlag{Name: "to", Category: output, Usage: "the `FORMAT`: csv, json, parquet, table, " + cdcFormats,
				DefaultText: "by extension; else table on a terminal, and json elsewhere"},
			&cli.StringFlag{Name: "write", Category: output, Usage: "LocalFile's `OPTIONS`, such as '{compress_codec: zstd}'"},
			&cli.StringFlag{Name: "on-error", Category: errs, Usage: "the `POLICY`: fail or skip", DefaultText: "fail"},
			&cli.StringFlag{Name: "dead-letter", Category: errs, Usage: "skip them, and keep them in `FILE` as JSON Lines"},
			&cli.StringFlag{Name: "max-errors", Category: errs, Usage: "skip them up to a `LIMIT`, such as 10 or 0.5%"},
		),
		Action: func(c *cli.Context) error {
			if onServer(c) {
				return remoteError(remoteApply(c, t, transforms))
			}
			return localApply(c, t, transforms)
		},
	}
}

func localApply(c *cli.Context, t *terminal, transforms []transformFlag) error {
	job, err := applyJob(c, t, transforms)
	allow, allowErr := allowed(c)
	if err = cmp.Or(err, allowErr); err != nil {
		return err
	}
	return withRunner(c, t, func(r *runner.Runner) error {
		if err := loadInto(c, r, job); err != nil {
			return err
		}
		return runJob(c, t, r, job)
	}, func(o *runner.Options) { o.Allow = allow })
}

func applyJob(c *cli.Context, t *terminal, transforms []transformFlag) (*pipeline.Job, error) {
	source, err := applySource(c)
	if err != nil {
		return nil, err
	}
	sink, err := fileSink(c, t)
	if err != nil {
		return nil, err
	}
	job := &pipeline.Job{Sources: []pipeline.Plugin{source}, Sinks: []pipeline.Plugin{sink}}
	for _, f := range transforms {
		plugin, err := f.plugin()
		if err != nil {
			return nil, fmt.Errorf("-t: %w", err)
		}
		job.Transforms = append(job.Transforms, plugin)
	}
	job.Errors, err = pipeline.ParseErrorPolicy(c.String("on-error"), c.String("dead-letter"), c.String("max-errors"))
	return job, err
}

// fileOptions returns the options in a flag, and those that further flags stand for.
func fileOptions(c *cli.Context, flag string, shorthands [][2]string) (abi.Map, error) {
	options, err := pipeline.ParseOptions(c.String(flag))
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	for _, s := range shorthands {
		if c.IsSet(s[0]) {
			options = options.With(s[1], c.String(s[0]))
		}
	}
	return options, nil
}

func applySource(c *cli.Context) (pipeline.Plugin, error) {
	options, err := fileOptions(c, "read", [][2]string{
		{"schema", "schema"}, {"key", "primary_keys"}, {"from", "file_format_type"}, {"changelog", "changelog"}, {"table", "table_pattern"}})
	var paths []any
	for _, path := range c.Args().Slice() {
		paths = append(paths, path)
	}
	if paths == nil && err == nil {
		if paths = []any{"-"}; term.IsTerminal(int(os.Stdin.Fd())) {
			err = usageError(c, "give a file to read, or - to type rows")
		}
	}
	return pipeline.Plugin{Name: "LocalFile", Options: options.With("path", paths)}, err
}

// fileSink returns the sink that -o, --to and --write describe.
func fileSink(c *cli.Context, t *terminal) (pipeline.Plugin, error) {
	options, err := fileOptions(c, "write", [][2]string{{"to", "file_format_type"}})
	path := c.String("output")
	switch {
	case path != "" && path != "-":
		// Where an option is about folders, the sink goes by the path, as in a job file.
		given := func(name string) bool { return options.Get(name) != nil }
		if !given("single_file") && !slices.ContainsFunc(localfile.FolderOptions, given) {
			options = options.With("single_file", !os.IsPathSeparator(path[len(path)-1]))
		}
	case t.outIsTTY && strings.EqualFold(options.String("file_format_type"), "parquet"):
		err = usageError(c, "Parquet is not text, and standard output is a terminal; give -o FILE")
	case options.Get("file_format_type") != nil:
		path = "-"
	case t.outIsTTY:
		path, options = "-", options.With("file_format_type", "table")
	default:
		path, options = "-", options.With("file_format_type", "json")
	}
	return pipeline.Plugin{Name: "LocalFile", Options: options.With("path", path)}, err
}
