package cli

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrace-project/millrace/internal/testenv"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// pageNeeds has the programs that a page's commands need, beside bash.
var pageNeeds = map[string][]string{"c-sdk.md": {"clang", "wasm-ld"}, "rust-sdk.md": {"cargo"}, "server.md": {"curl", "openssl"}}

// TestDocCommands runs the sh blocks of each page as one script, among the files that they name.
func TestDocCommands(t *testing.T) {
	testenv.Program(t, "bash")
	testenv.Program(t, "gzip")
	files, err := os.ReadFile("testdata/docs/files.txtar")
	pages, globErr := filepath.Glob(testenv.Root("docs", "*.md"))
	if err != nil || globErr != nil {
		t.Fatal(err, globErr)
	}
	for _, page := range append(pages, testenv.Root("README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		var script string
		for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
			// These are run by bench/run itself, by scripts/check-release, and against PostgreSQL by the connector's tests.
			if !regexp.MustCompile(`bench/run|\./cmd/millrace|--drop-slot`).MatchString(block[1]) {
				script += block[1]
			}
		}
		if script == "" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			for _, program := range pageNeeds[filepath.Base(page)] {
				testenv.Program(t, program)
			}
			if strings.Contains(script, "--lang rust") {
				testenv.Guest(t, "examples/orders-rust") // skips without Rust's Wasm target
			}
			if strings.Contains(script, "mask.wasm") && !strings.Contains(script, "millrace new") {
				script = "millrace new made && millrace build made -o mask.wasm\n" + script
			}
			dir := t.TempDir()
			archive := "exec gzip logs/2026/a.jsonl\nexec bash -e script.sh\n-- script.sh --\n" + unattended(t, script) + string(files)
			if err := os.WriteFile(filepath.Join(dir, "page.txtar"), []byte(archive), 0o600); err != nil {
				t.Fatal(err)
			}
			testscript.Run(t, scripts(t, dir))
		})
	}
}

// unattended gives a script's server a free port, and waits where a person would.
func unattended(t *testing.T, script string) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer free.Close()
	return strings.NewReplacer("127.0.0.1:8686", free.Addr().String(), " && ", "; ", "job submit", "job submit --wait",
		"millrace serve &", "millrace serve --listen "+free.Addr().String()+" &\ntrap \"kill $!; wait\" EXIT\n"+
			"curl -s --retry 60 --retry-connrefused --retry-delay 1 $MILLRACE_SERVER/healthz").Replace(script)
}
