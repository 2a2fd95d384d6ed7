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

// TestDocExamples runs the console blocks of some pages. In them, `cat` shows
// an input file, and any other command is followed by its standard output.
func TestDocExamples(t *testing.T) {
	dir := t.TempDir()
	for _, page := range []string{"transforms", "connectors", "seatunnel"} {
		text, err := os.ReadFile(testenv.Root("docs", page+".md"))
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
			t.Errorf("%s.md has no example", page)
		}
		if err := os.WriteFile(filepath.Join(dir, page+".txtar"), []byte(script+files), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, testscript.Params{Dir: dir, Setup: func(env *testscript.Env) error {
		env.Vars = append(env.Vars, "MILLRACE_CACHE="+testenv.Cache(), "MILLRACE_HOME="+env.WorkDir+"/home", "TZ=UTC")
		return nil
	}})
}
