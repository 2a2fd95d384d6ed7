package millrace_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/millrace-project/millrace"

// layers lists folders from the bottom up. A package may import its own layer and those below.
var layers = [][]string{
	{"internal/fault", "internal/suggest", "internal/units", "internal/atomicfile", "internal/gobuild", "internal/toolchain"},
	{"catalog"},
	{"abi"},
	{"internal/text", "internal/javatext", "internal/javaregex"},
	{"internal/sqlsyntax", "internal/sqleval"},
	{"guest-sdk"},
	{"transforms"},
	{"changelog", "internal/rowcodec", "internal/changes"},
	{"runtime"},
	{"internal/format"},
	{"pipeline"},
	{"internal/executor"},
	{"internal/database", "internal/report"},
	{"internal/connector", "internal/store", "internal/aliases", "internal/registry"},
	{"internal/query"},
	{"internal/router"},
	{"internal/statement"},
	{"internal/runner"},
	{""},
	{"internal/metrics", "internal/project"},
	{"internal/fuzz", "internal/supervisor"},
	{"internal/cli", "internal/server"},
	{"cmd", "bench", "examples", "wasm-tests", "internal/testenv", "internal/e2e"},
}

func layerOf(pkg string) int {
	path := strings.TrimPrefix(strings.TrimPrefix(pkg, module), "/")
	return slices.IndexFunc(layers, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(f string) bool { return path == f || strings.HasPrefix(path, f+"/") })
	})
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		names := strings.Fields(line)
		if layerOf(names[0]) < 0 {
			t.Errorf("%s is in no layer", names[0])
		}
		for _, imported := range names[1:] {
			if strings.HasPrefix(imported, module) && layerOf(imported) > layerOf(names[0]) {
				t.Errorf("%s imports %s, which is above it", names[0], imported)
			}
		}
	}
}

func TestGuestsNeedOnlyTheStandardLibrary(t *testing.T) {
	for _, pkg := range goList(t, "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./guest-sdk/go/...") {
		if !strings.HasPrefix(pkg, module) {
			t.Errorf("the SDK depends on %s", pkg)
		}
	}
}
