package cli

import "github.com/urfave/cli/v2"

func tokenCommand(*terminal) *cli.Command { return &cli.Command{Name: "token", Hidden: true} }
