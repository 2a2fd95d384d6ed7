package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/suggest"
)

// arrange rewrites a command line as command, flags, "--", arguments, with each
// flag under its first name. The flag package would stop at the first argument,
// and urfave/cli refuses a flag under two of its names.
func arrange(app *cli.App, args []string) ([]string, error) {
	if args[len(args)-1] == "--generate-bash-completion" {
		return args, nil
	}
	path, rest := []string{app.Name}, args[1:]
	commands, known := app.Commands, slices.Concat(app.Flags, []cli.Flag{cli.VersionFlag})
	var flags, positional []string
	for len(rest) > 0 {
		arg := rest[0]
		rest = rest[1:]
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case arg == "--":
			positional, rest = append(positional, rest...), nil
		case strings.HasPrefix(arg, "-") && name != "" && !strings.ContainsAny(name, " \n"):
			flag, err := findFlag(append(slices.Clone(known), cli.HelpFlag), name)
			if err != nil {
				return nil, fmt.Errorf("%w; see `%s --help`", err, strings.Join(path, " "))
			}
			if _, isSwitch := flag.(*cli.BoolFlag); !hasValue && isSwitch {
				value = "true"
			} else if !hasValue && len(rest) == 0 {
				return nil, fmt.Errorf("the flag %s needs a value", arg)
			} else if !hasValue {
				value, rest = rest[0], rest[1:]
			}
			flags = append(flags, "--"+flag.Names()[0]+"="+value)
		case arg == "help" && len(path) == 1:
			flags = append(flags, "--help=true")
		case len(commands) > 0:
			command, err := findCommand(commands, arg)
			if err != nil {
				return nil, err
			}
			path, commands, known = append(path, arg), command.Subcommands, command.Flags
		default:
			positional = append(positional, arg)
		}
	}
	if slices.Contains(flags, "--help=true") {
		return append(path, "--help"), nil
	}
	if len(commands) > 0 && len(path) > 1 {
		_, err := findCommand(commands, "")
		return nil, err
	}
	return slices.Concat(path, flags, []string{"--"}, positional), nil
}

func findFlag(flags []cli.Flag, name string) (cli.Flag, error) {
	var names []string
	for _, flag := range flags {
		if slices.Contains(flag.Names(), name) {
			return flag, nil
		}
		names = append(names, "--"+flag.Names()[0])
	}
	return nil, fmt.Errorf("unknown flag --%s%s", name, strings.TrimSuffix(suggest.Hint("--"+name, names), "?"))
}

func findCommand(commands []*cli.Command, name string) (*cli.Command, error) {
	var names []string
	for _, command := range commands {
		if command.HasName(name) {
			return command, nil
		}
		names = append(names, command.Name)
	}
	if name == "" {
		return nil, fmt.Errorf("expected one of the commands %s", suggest.List(names))
	}
	return nil, suggest.Unknown("command", name, names)
}

// repeated is the value of a flag that may be given many times. Unlike
// urfave/cli's own lists, it keeps spaces, and several flags can share one order.
type repeated func(value string) error

// aliasCopy is what urfave/cli sets on a flag's other names after parsing.
const aliasCopy = "\x00"

func (r repeated) String() string    { return "" }
func (r repeated) Serialize() string { return aliasCopy }

func (r repeated) Set(value string) error {
	if value == aliasCopy {
		return nil
	}
	return r(value)
}
