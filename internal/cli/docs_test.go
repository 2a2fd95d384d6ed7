package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrace-project/millrace/internal/testenv"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// prompted matches a command, which goes on after a backslash or inside quotes.
	prompted = regexp.MustCompile(`(?m)^\$ ((?:'[^']*'|\\\n|[^'\n])*)\n`)
)

// TestDocExamples runs the console blocks of the manual. In them, `cat` shows
// an input file, and any other command is followed by its standard output.
func TestDocExamples(t *testing.T) {
	dir := t.TempDir()
	pages, err := filepath.Glob(testenv.Root("docs", "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		var script, files string
		for _, block := range consoleBlock.FindAllStringSubmatch(string(text), -1) {
			outputs := prompted.Split(block[1], -1)[1:]
			for i, command := range prompted.FindAllStringSubmatch(block[1], -1) {
				name, isInput := strings.CutPrefix(command[1], "cat ")
				if !isInput {
					name = fmt.Sprint("want", len(script))
					script += "exec " + strings.NewReplacer("\\\n", "", "\n", " ").Replace(command[1]) + "\ncmp stdout " + name + "\n"
				}
				files += "-- " + name + " --\n" + outputs[i]
			}
		}
		if script == "" {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(page)+".txtar"), []byte(script+files), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, scripts(t, dir))
}
