// Core is the Wasm module that holds the built-in transforms.
package main

import (
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/split"
)

func init() {
	guest.Register(
		split.Transform,
	)
}

func main() {}
