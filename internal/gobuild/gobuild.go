// Package gobuild compiles a Go package to a guest module.
package gobuild

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Build compiles the main package in dir. Function names are kept, for stack traces.
func Build(ctx context.Context, dir string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "millrace-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	out := filepath.Join(scratch, "guest.wasm")
	if _, err := run(ctx, dir, "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-buildid=", "-o", out, "."); err != nil {
		return nil, err
	}
	return os.ReadFile(out)
}

// SourceHash returns a hash of all that Build compiles, the standard library aside.
func SourceHash(ctx context.Context, dir string) (string, error) {
	const format = `{{if .Standard}}{{else if .Module.Main}}{{$dir := .Dir}}` +
		`{{range .GoFiles}}file {{$dir}}/{{.}}{{"\n"}}{{end}}{{range .EmbedFiles}}file {{$dir}}/{{.}}{{"\n"}}{{end}}` +
		`{{else}}{{.ImportPath}}@{{.Module.Version}}{{end}}`
	listing, err := run(ctx, dir, "list", "-deps", "-f", format, ".")
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for line := range strings.Lines(listing) {
		content := []byte(line)
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "file "); ok {
			if content, err = os.ReadFile(path); err != nil {
				return "", err
			}
		}
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func run(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("a Go transform needs the go command, which is not on the PATH; install it from https://go.dev/dl")
	}
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}
