// Package cli is the command line.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/runtime"
)

// The exit codes.
const (
	exitFailed  = 1 // a run failed
	exitRefused = 2 // the fault was found before rows moved
	// exitClosed is what a shell reports for any filter whose reader has left.
	exitClosed = 141
)

var ballast []byte //nolint:unused // it only has to stay alive

// failed marks the error of a run. Any other error is a refusal.
type failed struct{ error }

func (f failed) Unwrap() error { return f.error }

// Main runs the command line, and returns the exit code.
func Main(args []string) int {
	if os.Getenv("GOGC") == "" {
		// By default a heap of a few batches is collected after nearly each one, and a
		// large one doubles. The ballast, which is never touched and so takes no real
		// memory, makes the room for garbage 64 MiB plus half the live heap.
		debug.SetGCPercent(50)
		ballast = make([]byte, 128<<20)
	}
	ctx, stop := interruptible()
	defer stop()

	term := newTerminal(ctx)
	app := newApp(term)
	args, err := arrange(app, args)
	if err == nil {
		err = app.RunContext(ctx, args)
	}
	if err == nil {
		return 0
	}
	// After `| head` there is nothing to explain, but a job's other sinks have lost their output.
	if errors.Is(err, errOutputClosed) && args[1] != "run" {
		return exitClosed
	}
	term.log(slog.LevelError, "millrace: ", err.Error())
	if errors.As(err, new(failed)) {
		return exitFailed
	}
	return exitRefused
}

func newApp(term *terminal) *cli.App {
	app := &cli.App{
		Name:  "millrace",
		Usage: "run sandboxed WebAssembly transforms over tables and changelogs",
		Description: "Start with `millrace new mask`, which makes a working transform, or try a built-in:\n" +
			"millrace apply users.csv -t 'Filter {include_fields: [id, name]}'",
		Version:                   version(),
		Flags:                     globalFlags(),
		EnableBashCompletion:      true,
		DisableSliceFlagSeparator: true,
		Writer:                    os.Stdout,
		ErrWriter:                 os.Stderr,
		ExitErrHandler:            func(*cli.Context, error) {},
		Commands: []*cli.Command{
			applyCommand(term), runCommand(term), planCommand(term), jobsCommand(term), sqlCommand(term),
			newCommand(term), buildCommand(term), testCommand(term), inspectCommand(term), fuzzCommand(term),
			moduleCommand(term), serveCommand(term), tokenCommand(term),
			completionCommand(), compileCommand(),
		},
	}
	app.BashComplete = complete(app.Commands, app.Flags, os.Args)
	finishCommands(app.Commands, term)
	return app
}

// finishCommands gives each command the global flags, so that they work after its name too.
func finishCommands(commands []*cli.Command, term *terminal) {
	for _, c := range commands {
		c.HideHelpCommand = true
		c.Flags = slices.Concat(c.Flags, globalFlags())
		c.OnUsageError = func(ctx *cli.Context, err error, _ bool) error { return usageError(ctx, "%v", err) }
		c.BashComplete = complete(c.Subcommands, c.Flags, os.Args)
		c.Before = func(ctx *cli.Context) error { return cmp.Or(term.setFormat(ctx.String("log-format")), refuseURLs(ctx)) }
		finishCommands(c.Subcommands, term)
	}
}

func version() string {
	release := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		release = info.Main.Version
	}
	return fmt.Sprintf("%s, ABI %d, store format %d, engines %s", release, abi.Version, store.FormatVersion, strings.Join(runtime.Engines(), " and "))
}
