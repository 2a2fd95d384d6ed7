package cli

import (
	"fmt"
	"regexp"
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
	var given [][2]string // each flag's name and value
	var positional []string
	unknown := func(err error) error { return fmt.Errorf("%w; see `%s --help`", err, strings.Join(path, " ")) }
	for len(rest) > 0 {
		arg := rest[0]
		rest = rest[1:]
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case arg == "--":
			positional, rest = append(positional, rest...), nil
		case strings.HasPrefix(arg, "-") && name != "" && !strings.ContainsAny(name, " \n"):
			flag, err := findFlag(slices.Concat(known, []cli.Flag{cli.HelpFlag}, flagsBelow(commands)), name)
			if err != nil {
				return nil, unknown(err)
			}
			if _, isSwitch := flag.(*cli.BoolFlag); !hasValue && isSwitch {
				value = "true"
			} else if !hasValue && len(rest) == 0 {
				return nil, fmt.Errorf("the flag %s needs a value", arg)
			} else if !hasValue {
				value, rest = rest[0], rest[1:]
			}
			given = append(given, [2]string{name, value})
		case arg == "help" && len(path) == 1:
			given = append(given, [2]string{"help", "true"})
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
	if slices.Contains(given, [2]string{"help", "true"}) || slices.Contains(given, [2]string{"h", "true"}) {
		return append(path, "--help"), nil
	}
	if len(commands) > 0 && len(path) > 1 {
		_, err := findCommand(commands, "")
		return nil, err
	}
	var flags []string
	for _, g := range given {
		flag, err := findFlag(known, g[0])
		if err != nil {
			return nil, unknown(err)
		}
		flags = append(flags, "--"+flag.Names()[0]+"="+g[1])
	}
	return slices.Concat(path, flags, []string{"--"}, positional), nil
}

// flagsBelow returns the flags of the commands that may yet follow, since a flag may come before its command.
func flagsBelow(commands []*cli.Command) (flags []cli.Flag) {
	for _, c := range commands {
		flags = append(append(flags, c.Flags...), flagsBelow(c.Subcommands)...)
	}
	return flags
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
		if !command.Hidden {
			names = append(names, command.Name)
		}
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

// collect returns one that appends to a list.
func collect(values *[]string) repeated {
	return func(value string) error { *values = append(*values, value); return nil }
}

func (r repeated) String() string    { return "" }
func (r repeated) Serialize() string { return aliasCopy }

func (r repeated) Set(value string) error {
	if value == aliasCopy {
		return nil
	}
	return r(value)
}

func usageError(c *cli.Context, format string, args ...any) error {
	return fmt.Errorf("%s; see `%s --help`", fmt.Sprintf(format, args...), c.Command.HelpName)
}

// argument returns a command's only argument. With a fallback it may be left out.
func argument(c *cli.Context, fallback string) (string, error) {
	switch {
	case c.NArg() == 1 && c.Args().First() == "":
		return "", usageError(c, "expected %s, but the argument is empty", c.Command.ArgsUsage)
	case c.NArg() == 1:
		return c.Args().First(), nil
	case c.NArg() == 0 && fallback != "":
		return fallback, nil
	}
	return "", usageError(c, "expected %s, but got %d arguments", c.Command.ArgsUsage, c.NArg())
}

func noArguments(c *cli.Context) error {
	if c.NArg() > 0 {
		return usageError(c, "expected no arguments, but got %d", c.NArg())
	}
	return nil
}

// declaredArgument returns a command's only argument or, if its usage shows none, checks that it has none.
func declaredArgument(c *cli.Context) (string, error) {
	if c.Command.ArgsUsage == "" {
		return "", noArguments(c)
	}
	return argument(c, "")
}

var plainWord = regexp.MustCompile(`^[\pL\pN_@%+=:,./\\-]+$`)

// shellWord quotes an argument, if need be, in a command that the user is told to type.
func shellWord(arg string) string {
	if plainWord.MatchString(arg) {
		return arg
	}
	return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
}
