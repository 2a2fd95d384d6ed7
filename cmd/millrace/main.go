// Millrace runs sandboxed WebAssembly transforms over files, databases and change streams.
package main

import (
	"os"

	"github.com/millrace-project/millrace/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
