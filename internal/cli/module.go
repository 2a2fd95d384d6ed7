package cli

import "github.com/urfave/cli/v2"

func moduleCommand(*terminal) *cli.Command { return &cli.Command{Name: "module", Hidden: true} }
