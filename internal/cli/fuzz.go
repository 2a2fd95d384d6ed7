package cli

import "github.com/urfave/cli/v2"

func fuzzCommand(*terminal) *cli.Command { return &cli.Command{Name: "fuzz", Hidden: true} }
