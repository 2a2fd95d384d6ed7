// Core is the Wasm module that holds the built-in transforms.
package main

import (
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/copyfields"
	"github.com/millrace-project/millrace/transforms/datavalidator"
	"github.com/millrace-project/millrace/transforms/explode"
	"github.com/millrace-project/millrace/transforms/fieldmapper"
	"github.com/millrace-project/millrace/transforms/fieldrename"
	"github.com/millrace-project/millrace/transforms/filter"
	"github.com/millrace-project/millrace/transforms/filterrowkind"
	"github.com/millrace-project/millrace/transforms/jsonpath"
	"github.com/millrace-project/millrace/transforms/metadata"
	"github.com/millrace-project/millrace/transforms/regexextract"
	"github.com/millrace-project/millrace/transforms/replace"
	"github.com/millrace-project/millrace/transforms/rowkindextractor"
	"github.com/millrace-project/millrace/transforms/split"
	"github.com/millrace-project/millrace/transforms/tablefilter"
	"github.com/millrace-project/millrace/transforms/tablemerge"
	"github.com/millrace-project/millrace/transforms/tablerename"
)

func init() {
	guest.Register(
		copyfields.Transform,
		datavalidator.Transform,
		explode.Transform,
		fieldmapper.Transform,
		fieldrename.Transform,
		filter.Transform,
		filterrowkind.Transform,
		jsonpath.Transform,
		metadata.Transform,
		regexextract.Transform,
		replace.Transform,
		rowkindextractor.Transform,
		split.Transform,
		tablefilter.Transform,
		tablemerge.Transform,
		tablerename.Transform,
	)
}

func main() {}
