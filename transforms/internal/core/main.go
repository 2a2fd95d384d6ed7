// Core is the Wasm module that holds the built-in transforms.
package main

import (
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/copyfields"
	"github.com/millrace-project/millrace/transforms/fieldmapper"
	"github.com/millrace-project/millrace/transforms/filter"
	"github.com/millrace-project/millrace/transforms/filterrowkind"
	"github.com/millrace-project/millrace/transforms/replace"
	"github.com/millrace-project/millrace/transforms/rowkindextractor"
	"github.com/millrace-project/millrace/transforms/split"
)

func init() {
	guest.Register(
		copyfields.Transform,
		fieldmapper.Transform,
		filter.Transform,
		filterrowkind.Transform,
		replace.Transform,
		rowkindextractor.Transform,
		split.Transform,
	)
}

func main() {}
