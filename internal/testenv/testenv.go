// Package testenv gives tests what lies outside their own package: compiled
// guests, programs, and the shared files beside the repository.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/toolchain"
)

// start is the tested package's folder, taken before a test can leave it.
var start, _ = os.Getwd()

// Root returns a path under the repository's root.
func Root(elements ...string) string {
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(append([]string{dir}, elements...)...)
		}
	}
	panic("tests must run inside the repository")
}

// Shared returns a path among the public test files, and skips the test if it is absent.
func Shared(t testing.TB, path string) string {
	t.Helper()
	path = Root("..", "shared", path)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs the folder shared beside the repository: %v", err)
	}
	return path
}

// Program returns the path of a program, and skips the test if it is not installed.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("needs %s on the PATH", name)
	}
	return path
}

// Cache returns a compile cache that all tests share, so that each module is compiled once.
func Cache() string {
	return filepath.Join(os.TempDir(), fmt.Sprint("millrace-test-cache-", os.Getuid()))
}

// Guest compiles the guest in a folder of the repository, and returns the
// module's path. It skips the test if the language's toolchain is not installed.
func Guest(t testing.TB, dir string) string {
	t.Helper()
	wasm, err := toolchain.Build(t.Context(), Root(dir))
	if errors.Is(err, toolchain.ErrMissing) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), filepath.Base(dir)+".wasm")
	if err := os.WriteFile(path, wasm, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// IsCommand reports whether the test binary was started as millrace. It goes by
// the arguments, since the compiler's process has no environment.
func IsCommand() bool { return len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") }
