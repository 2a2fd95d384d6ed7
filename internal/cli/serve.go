package cli

import "github.com/urfave/cli/v2"

func serveCommand(*terminal) *cli.Command { return &cli.Command{Name: "serve", Hidden: true} }
