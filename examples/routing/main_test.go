package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestDemoTakesEachRoute(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer func(stdout *os.File) { os.Stdout = stdout; out.Close() }(os.Stdout)
	os.Stdout = out
	err = run(t.Context(), t.TempDir())
	printed, _ := os.ReadFile(out.Name())
	if err != nil || !regexp.MustCompile(`(?s)route oltp.*route native.*route tiered`).Match(printed) {
		t.Errorf("%v\n%s", err, printed)
	}
}
