package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/pipeline"
)

const (
	expectedSuffix = ".expected.jsonl"
	// maxDifferences is how many differing rows a failed case shows.
	maxDifferences = 5
	maxBatchRows   = 1 << 24
)

var (
	inputExtensions = []string{".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet"}
	caseOptions     = []abi.Option{
		{Name: "schema", Type: abi.AnyOption},
		{Name: "key", Type: abi.ListOption},
		{Name: "changelog", Type: abi.StringOption},
		{Name: "options", Type: abi.AnyOption},
		{Name: "allow", Type: abi.ListOption},
		{Name: "on_error", Type: abi.StringOption, Choices: []string{"fail", "skip"}},
		{Name: "expect_error", Type: abi.StringOption},
		{Name: "batch_rows", Type: abi.IntOption},
		{Name: "engine", Type: abi.StringOption, Choices: []string{"wasmtime", "wazero"}},
	}
)

// Case is one input file under testdata, and what must come of it.
type Case struct {
	Name string
	// Expected is the file of its expected output.
	Expected string
	// ExpectError, if set, is text that the run must fail with.
	ExpectError string
	// Engine, if set, is the one that it must run on.
	Engine string

	input    string
	settings abi.Map
}

// Cases returns the cases of the transform in dir.
func Cases(dir string) ([]*Case, error) {
	dir = filepath.Join(dir, "testdata")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var cases []*Case
	for _, e := range entries {
		extension := filepath.Ext(e.Name())
		if !slices.Contains(inputExtensions, strings.ToLower(extension)) || strings.HasSuffix(e.Name(), expectedSuffix) {
			continue
		}
		stem := filepath.Join(dir, strings.TrimSuffix(e.Name(), extension))
		c := &Case{Name: e.Name(), Expected: stem + expectedSuffix, input: stem + extension}
		if c.settings, err = readSettings(stem + ".yaml"); err != nil {
			return nil, fmt.Errorf("%s.yaml: %w", stem, err)
		}
		c.ExpectError, c.Engine = c.settings.String("expect_error"), c.settings.String("engine")
		cases = append(cases, c)
	}
	if cases == nil {
		return nil, fmt.Errorf("%s has no cases; put an input file there, and run `millrace test --update`", dir)
	}
	return cases, nil
}

func readSettings(path string) (abi.Map, error) {
	text, err := config.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	settings, err := pipeline.ParseOptions(text)
	if err != nil {
		return nil, err
	}
	if settings, err = abi.CheckOptions(caseOptions, settings, nil); err != nil {
		return nil, err
	}
	if rows := settings.Int("batch_rows"); settings.Get("batch_rows") != nil && (rows < 1 || rows > maxBatchRows) {
		return nil, fmt.Errorf("batch_rows: %d is not a number from 1 to %d", rows, maxBatchRows)
	}
	return settings, nil
}

// Configure applies the case's batch size, with one worker so that one instance gets every batch.
func (c *Case) Configure(config *executor.Config) {
	if rows := c.settings.Int("batch_rows"); rows > 0 {
		config.BatchRows, config.Workers = int(rows), 1
	}
}

// Job returns the job that runs the case through a module, to standard output.
func (c *Case) Job(module string) *pipeline.Job {
	s := c.settings
	plugin := func(name string, options abi.Map) []pipeline.Plugin {
		return []pipeline.Plugin{{Name: name, Options: options}}
	}
	return &pipeline.Job{
		Errors: pipeline.ErrorPolicy{Skip: s.String("on_error") == "skip"},
		Sources: plugin("LocalFile", abi.Map{}.With("path", c.input).
			With("schema", s.Get("schema")).With("primary_keys", s.Get("key")).With("changelog", s.Get("changelog"))),
		Transforms: plugin("Wasm", abi.Map{}.With("module", module).With("options", s.Get("options")).With("allow", s.Get("allow"))),
		Sinks:      plugin("LocalFile", abi.Map{}.With("path", "-").With("file_format_type", "json")),
	}
}

// Check returns how a run's output, or its error, differs from what is expected.
func (c *Case) Check(output string, failure error) error {
	switch {
	case failure == nil && c.ExpectError != "":
		return fmt.Errorf("expected an error with %q, but the run succeeded", c.ExpectError)
	case failure != nil && c.ExpectError != "" && strings.Contains(failure.Error(), c.ExpectError):
		return nil
	case failure != nil:
		return failure
	}
	expected, err := os.ReadFile(c.Expected)
	if err != nil {
		return fmt.Errorf("%w; `millrace test --update` writes it", err)
	}
	want, got := lines(string(expected)), lines(output)
	var differences []string
	for i := 0; i < max(len(want), len(got)) && len(differences) < maxDifferences; i++ {
		if w, g := lineAt(want, i), lineAt(got, i); w != g {
			differences = append(differences, fmt.Sprintf("%s: line %d\n  want %s\n  got  %s", c.Expected, i+1, w, g))
		}
	}
	if differences == nil {
		return nil
	}
	return fmt.Errorf("%s\nIf the new output is right, run `millrace test --update`", strings.Join(differences, "\n"))
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

func lineAt(lines []string, i int) string {
	if i >= len(lines) {
		return "no row"
	}
	return lines[i]
}
