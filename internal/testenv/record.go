package testenv

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Record holds lines to a file in the folder api, which lists what releases have
// promised. A line that is gone fails. So does a new one, until MILLRACE_RECORD=1 adds it.
func Record(t testing.TB, file string, lines []string) {
	t.Helper()
	text, err := os.ReadFile(Root("api", file))
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(lines, line) {
			t.Errorf("api/%s promises what is now gone: %s", file, line)
		}
	}
	if os.Getenv("MILLRACE_RECORD") != "" {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, lines))))
		if err := os.WriteFile(Root("api", file), []byte(strings.Join(all, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range lines {
		if !slices.Contains(promised, line) {
			t.Errorf("api/%s lacks: %s\nTo promise it for good, run this test with MILLRACE_RECORD=1.", file, line)
		}
	}
}
