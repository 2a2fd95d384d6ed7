package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

// Both scripts ask the binary for commands and flags, and leave the rest to file names.
const (
	bashCompletion = `_millrace() {
  local word=${COMP_WORDS[COMP_CWORD]} asked=("${COMP_WORDS[0]}") at=1
  while ((at < COMP_CWORD)) && [[ ${COMP_WORDS[at]} == -* ]]; do # a flag and its value
    [[ ${COMP_WORDS[at+1]} == "=" ]] && at=$((at + 1))
    at=$((at + 2))
  done
  ((COMP_CWORD > at)) && asked+=("${COMP_WORDS[at]}")
  if [[ $word == -* ]]; then
    asked+=(-)
  elif ((COMP_CWORD < at || COMP_CWORD > at + 1)); then
    return
  fi
  COMPREPLY=($(compgen -W "$("${asked[@]}" --generate-bash-completion 2>/dev/null </dev/null)" -- "$word"))
}
complete -o default -F _millrace millrace
`
	zshCompletion = "autoload -U +X bashcompinit && bashcompinit\n" + bashCompletion
)

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:        "completion",
		Usage:       "print a shell's completion script",
		ArgsUsage:   "bash|zsh|fish",
		Description: "source <(millrace completion bash)",
		Action: func(c *cli.Context) error {
			shell, err := argument(c, "")
			if err != nil {
				return err
			}
			var script string
			switch shell {
			case "bash":
				script = bashCompletion
			case "zsh":
				script = zshCompletion
			case "fish":
				script, err = c.App.ToFishCompletion()
			default:
				return usageError(c, "expected bash, zsh or fish, not %q", shell)
			}
			fmt.Print(script)
			return err
		},
	}
}

// complete lists a command's subcommands or, after a dash, its flags.
func complete(commands []*cli.Command, flags []cli.Flag, args []string) cli.BashCompleteFunc {
	return func(*cli.Context) {
		if len(args) < 2 || args[len(args)-2] != "-" {
			for _, c := range commands {
				if !c.Hidden {
					fmt.Println(c.Name)
				}
			}
			return
		}
		for _, flag := range flags {
			if f, ok := flag.(cli.VisibleFlag); !ok || f.IsVisible() {
				fmt.Println("--" + flag.Names()[0])
			}
		}
	}
}
