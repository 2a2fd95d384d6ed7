// Core is the Wasm module that holds the built-in transforms.
package main

import (
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/internal/builtin/copyfields"
	"github.com/millrace-project/millrace/transforms/internal/builtin/datavalidator"
	"github.com/millrace-project/millrace/transforms/internal/builtin/explode"
	"github.com/millrace-project/millrace/transforms/internal/builtin/fieldmapper"
	"github.com/millrace-project/millrace/transforms/internal/builtin/fieldrename"
	"github.com/millrace-project/millrace/transforms/internal/builtin/filter"
	"github.com/millrace-project/millrace/transforms/internal/builtin/filterrowkind"
	"github.com/millrace-project/millrace/transforms/internal/builtin/jsonpath"
	"github.com/millrace-project/millrace/transforms/internal/builtin/metadata"
	"github.com/millrace-project/millrace/transforms/internal/builtin/regexextract"
	"github.com/millrace-project/millrace/transforms/internal/builtin/replace"
	"github.com/millrace-project/millrace/transforms/internal/builtin/rowkindextractor"
	"github.com/millrace-project/millrace/transforms/internal/builtin/split"
	"github.com/millrace-project/millrace/transforms/internal/builtin/tablefilter"
	"github.com/millrace-project/millrace/transforms/internal/builtin/tablemerge"
	"github.com/millrace-project/millrace/transforms/internal/builtin/tablerename"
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
