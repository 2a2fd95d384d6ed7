// Package transforms holds the built-in transforms, compiled to Wasm. They are
// ordinary guests on the public Go SDK, a package each in internal/builtin.
package transforms

//go:generate go run ./internal/generate

import (
	"bytes"
	"compress/gzip"
	"embed"
	"io"
	"strings"
)

//go:embed wasm
var files embed.FS

// Module is one compiled module of built-ins.
type Module struct {
	// Name is its package under internal, and its files under wasm.
	Name string
	// Transforms are the names of those that it holds, in order.
	Transforms []string
}

// Modules returns the modules. They are separate so that a job compiles only what it uses.
func Modules() []Module {
	return []Module{
		{"core", []string{"Copy", "DataValidator", "Explode", "FieldMapper", "FieldRename", "Filter", "FilterRowKind", "JsonPath",
			"Metadata", "RegexExtract", "Replace", "RowKindExtractor", "Split", "TableFilter", "TableMerge", "TableRename"}},
		{"sql", []string{"Sql"}},
	}
}

// Hash returns the SHA-256 of the module, in hex, without unpacking it.
func (m Module) Hash() string {
	sums, _ := files.ReadFile("wasm/" + m.Name + ".sum") // a missing file fails in Wasm too
	hash, _, _ := strings.Cut(string(sums), " ")
	return hash
}

// Wasm returns the module.
func (m Module) Wasm() ([]byte, error) {
	packed, err := files.ReadFile("wasm/" + m.Name + ".wasm.gz")
	if err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
