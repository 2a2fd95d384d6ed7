package cli

import (
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/testenv"
)

func TestCommandsAndFlagsAreKept(t *testing.T) {
	global := map[string]bool{}
	var lines []string
	var walk func(path string, flags []cli.Flag, commands []*cli.Command)
	walk = func(path string, flags []cli.Flag, commands []*cli.Command) {
		lines = append(lines, path)
		for _, f := range flags {
			for _, name := range f.Names() {
				if !global[name] {
					lines = append(lines, path+" --"+name)
				}
				global[name] = global[name] || path == "millrace"
			}
		}
		for _, c := range commands {
			for _, name := range c.Names() {
				if !c.Hidden {
					walk(path+" "+name, c.Flags, c.Subcommands)
				}
			}
		}
	}
	app := newApp(newTerminal(t.Context()))
	walk(app.Name, app.Flags, app.Commands)
	testenv.Record(t, "flags.txt", lines)
}
