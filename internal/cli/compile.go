package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/units"
	"github.com/millrace-project/millrace/runtime"
)

// compileCommand is the child process in which every other command compiles modules.
func compileCommand() *cli.Command {
	return &cli.Command{
		Name: "compile", Hidden: true, Usage: "compile one module for the millrace that started this one",
		Action: func(c *cli.Context) error {
			if info, err := os.Stdin.Stat(); c.NArg() > 0 || err != nil || info.Mode()&os.ModeCharDevice != 0 {
				return errors.New("`compile` is for Millrace's own use; to compile a transform, run `millrace build`")
			}
			var err error
			limits := compileLimits(c, &err)
			if err != nil {
				return err
			}
			return runtime.RunCompiler(limits)
		},
	}
}

func compileLimits(c *cli.Context, err *error) runtime.CompileLimits {
	return runtime.CompileLimits{
		Time:   parsed(c, "compile-timeout", err, units.Duration),
		Memory: parsed(c, "compile-memory", err, units.Memory),
	}
}

// compiler returns the command line of compileCommand. The child gets no
// environment, so the limits go as flags.
func compiler(limits runtime.CompileLimits) []string {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	command := []string{self, "compile"}
	if limits.Time > 0 {
		command = append(command, "--compile-timeout", limits.Time.String())
	}
	if limits.Memory > 0 {
		command = append(command, "--compile-memory", fmt.Sprintf("%dB", limits.Memory))
	}
	return command
}
