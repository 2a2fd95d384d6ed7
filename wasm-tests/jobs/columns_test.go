//go:build cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64))

package jobs

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bytecodealliance/wasmtime-go/v44"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
)

const job = `
source:
  - LocalFile: {path: "-", file_format_type: csv}
transform:
  - Wasm: {module: dump.wasm}
sink:
  - LocalFile: {path: "-", file_format_type: json}
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestGuestSeesOnlyTheColumnThatItReads(t *testing.T) {
	text, err := os.ReadFile("../dump.wat")
	check(t, err)
	wasm, err := wasmtime.Wat2Wasm(string(text))
	check(t, err)
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "dump.wasm"), wasm, 0o600))
	// In the file, each value that the guest reads lies between two that it does not.
	csv := "name,card\n" + strings.Repeat("public,private\n,private\n\"public\",\"private\"\n", 4)

	for _, engine := range runtime.Engines() {
		var out bytes.Buffer
		runner, err := millrace.New(millrace.Options{Engine: engine, Home: dir, CacheDir: dir, BatchRows: 5, Stdin: strings.NewReader(csv), Stdout: &out})
		check(t, err)
		defer runner.Close()
		parsed, err := pipeline.ParseJob(filepath.Join(dir, "job.yaml"), []byte(job), nil)
		check(t, err)
		_, err = runner.Run(t.Context(), parsed)
		check(t, err)

		var seen []byte
		for rows := json.NewDecoder(&out); rows.More(); {
			var row struct{ Dump []byte }
			check(t, rows.Decode(&row))
			seen = append(seen, row.Dump...)
		}
		if public, private := bytes.Count(seen, []byte("public")), bytes.Count(seen, []byte("private")); public < 8 || private > 0 {
			t.Errorf("%s: the guest saw %d values that it read, and %d that it did not", engine, public, private)
		}
	}
}
