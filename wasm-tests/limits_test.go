package wasmtests

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// documented gives, for a row of the tables in docs/security.md, the constants
// behind its figures, in order.
var documented = map[string]string{
	"File":                            "wasm.MaxModuleBytes",
	"Functions":                       "wasm.maxFunctions wasm.maxBodyBytes",
	"Locals":                          "wasm.maxLocals wasm.maxTotalLocals",
	"Nesting":                         "wasm.maxBlockDepth wasm.maxLoopDepth",
	"Targets of one `br_table`":       "wasm.maxBranchTable",
	"Types":                           "wasm.maxTypes wasm.maxParams wasm.maxResults",
	"Imports, globals, exports":       "wasm.maxImports wasm.maxGlobals wasm.maxExports",
	"Segments of data or of elements": "wasm.maxSegments",
	"Time for one row, or for one answer before the rows": "runtime.defaultTimeout",
	"Time to start":                  "runtime.minSetupTimeout",
	"Memory of one instance":         "runtime.defaultMemory",
	"Stack on wazero":                "engine.maxStackBytes",
	"Table":                          "wasm.MaxTableSlots",
	"Log":                            "guestlog.maxLineBytes guestlog.maxCallBytes guestlog.maxMinuteBytes",
	"Control message":                "abi.MaxMessageBytes abi.MaxMessageDepth message.maxValues",
	"Columns of a table":             "catalog.MaxColumns catalog.MaxDepth",
	"Side tables":                    "control.maxSideTables",
	"Copies of one untouched column": "control.maxCopies",
	"Name":                           "control.maxNameBytes",
	"Error or warning":               "runtime.maxErrorBytes",

	"One write, or one request for random bytes":           "wasi.maxRequestBytes",
	"Columns, nested fields and list items in one message": "abi.maxParts",
	"Untouched values that one batch is multiplied into":   "executor.maxMultipliedBytes",
}

var (
	figure    = regexp.MustCompile(`\b\d+(,\d{3})*(KiB|MiB|GiB|s|m)?\b`)
	units     = strings.NewReplacer(",", "", "KiB", "<<10", "MiB", "<<20", "GiB", "<<30", "s", "*1e9", "m", "*60e9")
	qualified = regexp.MustCompile(`[a-z]+\.[A-Z]\w+`)
)

// definition returns the expression of a constant such as "abi.maxParts".
func definition(t *testing.T, name string) string {
	if unit, ok := map[string]string{"time.Second": "1e9", "time.Minute": "60e9"}[name]; ok {
		return unit
	}
	pkg, short, _ := strings.Cut(name, ".")
	line := regexp.MustCompile(`(?m)^(?:const |\t)` + short + ` += ([^/\r\n]+)`)
	var files []string
	for _, parent := range []string{"..", "../internal", "../runtime/internal"} {
		files = append(files, must(filepath.Glob(parent+"/"+pkg+"/*.go"))(t)...)
	}
	for _, file := range files {
		if match := line.FindSubmatch(must(os.ReadFile(file))(t)); match != nil {
			return "(" + qualified.ReplaceAllStringFunc(string(match[1]), func(name string) string { return definition(t, name) }) + ")"
		}
	}
	t.Fatalf("there is no constant %s", name)
	return ""
}

func TestLimitsAreAsDocumented(t *testing.T) {
	page := string(must(os.ReadFile("../docs/security.md"))(t))
	for row, constants := range documented {
		_, rest, _ := strings.Cut(page, "\n| "+row+" |")
		cell, _, _ := strings.Cut(rest, "|")
		figures, names := figure.FindAllString(cell, -1), strings.Fields(constants)
		if len(figures) != len(names) {
			t.Fatalf("%s: the page has the figures %q for %q", row, figures, names)
		}
		for i, name := range names {
			same := fmt.Sprintf("%s == (%s)", definition(t, name), units.Replace(figures[i]))
			if !constant.BoolVal(must(types.Eval(token.NewFileSet(), nil, token.NoPos, same))(t).Value) {
				t.Errorf("%s: the page says %s, but %s is %s", row, figures[i], name, definition(t, name))
			}
		}
	}

	flags := string(must(os.ReadFile("../internal/cli/global.go"))(t))
	for _, row := range regexp.MustCompile("\\| (\\w+) \\| `--([a-z-]+)` \\|").FindAllStringSubmatch(page, -1) {
		if !regexp.MustCompile(`flag\("` + row[2] + `", .*"` + row[1] + `"\)`).MatchString(flags) {
			t.Errorf("the page says that --%s is %s, but its help does not", row[2], row[1])
		}
	}
}
