// Package toolchain compiles a folder of Go, Rust or C to a guest module.
package toolchain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/gobuild"
)

// ErrMissing matches the error for a compiler, linker or target that is not installed.
var ErrMissing = errors.New("a toolchain is missing")

// missing says what is not installed, and how to install it.
func missing(advice string) error { return fault.Mark(errors.New(advice), ErrMissing) }

// Build compiles the transform in dir, in the language that its files are in.
func Build(ctx context.Context, dir string) ([]byte, error) { return BuildWith(ctx, dir, nil) }

// BuildWith is Build with the SDK's sources, at their paths in this repository,
// for a C transform that has no copy of the headers.
func BuildWith(ctx context.Context, dir string, sdk fs.FS) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, e := range entries {
		if !e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			files = append(files, e.Name())
		}
	}
	switch sources := ending(files, ".c"); {
	case slices.Contains(files, "Cargo.toml"):
		return buildRust(ctx, dir)
	case ending(files, ".go") != nil:
		return gobuild.Build(ctx, dir)
	case sources != nil:
		return buildC(ctx, dir, sources, sdk)
	}
	return nil, fmt.Errorf("%s holds no transform: no .go or .c file, and no Cargo.toml; make one with `millrace new DIR`", dir)
}

func ending(files []string, extension string) (found []string) {
	for _, name := range files {
		if filepath.Ext(name) == extension {
			found = append(found, name)
		}
	}
	return found
}

func run(ctx context.Context, dir, program string, args ...string) (string, error) {
	return output(command(ctx, dir, program, args...))
}

func command(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	return cmd
}

// output runs a command. Its error holds what the command complained of.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}
