package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/server"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/units"
)

const (
	maxWorkers   = 1024
	maxBatchRows = 1 << 24
)

func globalFlags() []cli.Flag {
	flag := func(name, usage, fallback string) cli.Flag {
		env := "MILLRACE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		return &cli.StringFlag{Name: name, Usage: usage, DefaultText: fallback, EnvVars: []string{env}, Category: "Everywhere"}
	}
	return []cli.Flag{
		flag("home", "the store's `DIR`", "the user's data folder"),
		flag("cache", "`DIR` for compiled code", "the user's cache folder"),
		flag("extension-dir", "`DIR` of .sql files that define types", ""),
		flag("engine", "the Wasm `ENGINE`: auto, wasmtime or wazero", "auto"),
		flag("workers", "work on `N` batches at once", "one for each core"),
		flag("batch-rows", "at most `N` rows in one guest call", "4096"),
		flag("call-timeout", "the longest `TIME` that a guest may run for one row", "2s"),
		flag("compile-timeout", "the most processor `TIME` to compile one module", "60s"),
		flag("compile-memory", "the most memory, a `SIZE`, to compile one module", "1GiB"),
		flag("log-format", "the `FORMAT` of standard error: text or json", "text"),
		flag("memory", "the most memory, a `SIZE`, of one guest instance", "128MiB"),
	}
}

// parsed reads a global flag, unless it is unset or an error has come before.
func parsed[T any](c *cli.Context, name string, err *error, parse func(string) (T, error)) (value T) {
	if text := c.String(name); text != "" && *err == nil {
		if value, *err = parse(text); *err != nil {
			*err = fmt.Errorf("--%s: %w", name, *err)
		}
	}
	return value
}

func countUpTo(most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > most {
			return 0, fmt.Errorf("%q is not a number from 1 to %d", text, most)
		}
		return n, nil
	}
}

func runnerOptions(c *cli.Context, term *terminal) (o runner.Options, err error) {
	o = runner.Options{
		Home:         c.String("home"),
		ExtensionDir: c.String("extension-dir"),
		Engine:       strings.ToLower(c.String("engine")),
		CacheDir:     c.String("cache"),
		Workers:      parsed(c, "workers", &err, countUpTo(maxWorkers)),
		BatchRows:    parsed(c, "batch-rows", &err, countUpTo(maxBatchRows)),
		CallTimeout:  parsed(c, "call-timeout", &err, units.Duration),
		Memory:       parsed(c, "memory", &err, units.Memory),
		Compiler:     compiler(compileLimits(c, &err)),
		Stdin:        os.Stdin,
		Stdout:       term.stdout(),
		Warn:         func(err error) { term.log(slog.LevelWarn, "warning: ", err.Error()) },
		Log:          func(stage, line string) { term.log(slog.LevelInfo, "["+stage+"] ", line, "stage", stage) },
		Progress:     term.progress,
	}
	return o, err
}

// withRunner calls use with a runner made from the global flags, as changed by adjust.
func withRunner(c *cli.Context, term *terminal, use func(*runner.Runner) error, adjust ...func(*runner.Options)) error {
	options, err := runnerOptions(c, term)
	if err != nil {
		return err
	}
	for _, f := range adjust {
		f(&options)
	}
	r, err := runner.New(options)
	if err != nil {
		return err
	}
	return errors.Join(use(r), r.Close())
}

// allowed returns the capabilities that --allow grants.
func allowed(c *cli.Context) ([]string, error) {
	return server.ParseAllow("--allow", c.String("allow"))
}

func homeOf(c *cli.Context) *store.Home {
	return &store.Home{Dir: cmp.Or(c.String("home"), store.DefaultDir())}
}
