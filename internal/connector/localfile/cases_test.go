package localfile

import (
	"cmp"
	goflag "flag"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var update = goflag.Bool("update", false, "rewrite the results in testdata")

var hexEscape = regexp.MustCompile(`‹[0-9a-f]{2}›`)

// TestCases runs the files in testdata. A case is "=== name", its "read:" and
// "write:" options, its files, each after "-- name", and after "----" the
// result. ‹0d› stands for a byte, and a last ‹› takes away the line end.
func TestCases(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		rewritten := ""
		for _, c := range strings.Split(strings.ReplaceAll(string(content), "\r", ""), "=== ")[1:] {
			given, want, _ := strings.Cut(c, "----\n")
			name, _, _ := strings.Cut(given, "\n")
			t.Run(name, func(t *testing.T) {
				got := runCase(t, given) + "\n"
				if rewritten += "=== " + given + "----\n" + got; got != want && !*update {
					t.Errorf("got:\n%swant:\n%s", got, want)
				}
			})
		}
		if *update {
			if err := os.WriteFile(path, []byte(rewritten), 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func runCase(t *testing.T, given string) string {
	j := newJob(t)
	sections := strings.Split(strings.TrimSuffix(given, "\n"), "\n-- ")
	options := map[string]string{}
	for line := range strings.Lines(sections[0]) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		options[key] = value
	}
	first := ""
	for _, section := range sections[1:] {
		name, content, _ := strings.Cut(section+"\n", "\n")
		j.put(name, hexEscape.ReplaceAllStringFunc(strings.TrimSuffix(content, "‹›\n"), func(s string) string {
			n, _ := strconv.ParseUint(strings.Trim(s, "‹›"), 16, 8)
			return string([]byte{byte(n)})
		}))
		first = cmp.Or(first, name)
	}
	if !strings.Contains(options["read"], "path:") {
		options["read"] = "path: '" + first + "', " + options["read"]
	}
	if err := j.run(options["read"], "path: '-', "+options["write"]); err != nil {
		j.note("error: %v", err)
	}
	return strings.Join(j.notes, "\n") + "\n" + strings.NewReplacer("\r", "‹0d›", "\x01", "‹01›").Replace(j.stdout.String())
}
