package cli

import (
	"fmt"
	"regexp"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/atomicfile"
)

// pathPlaceholder is how the help of a flag or of a command's arguments says that they are paths.
var pathPlaceholder = regexp.MustCompile(`\b(FILE|DIR|MODULE)\b`)

// refuseURLs checks every flag and argument of a command that takes a local path.
func refuseURLs(c *cli.Context) error {
	for _, flag := range c.Command.Flags {
		f, ok := flag.(*cli.StringFlag)
		if !ok || !pathPlaceholder.MatchString(f.Usage) {
			continue
		}
		if err := atomicfile.CheckLocal(c.String(f.Name)); err != nil {
			return fmt.Errorf("--%s: %w", f.Name, err)
		}
	}
	if !pathPlaceholder.MatchString(c.Command.ArgsUsage) {
		return nil
	}
	for _, argument := range c.Args().Slice() {
		if err := atomicfile.CheckLocal(argument); err != nil {
			return err
		}
	}
	return nil
}
