package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	headersInSDK = "guest-sdk/c"
	// Distributions install LLVM's programs with their version as a suffix.
	oldestLLVM, newestLLVM = 11, 40

	installClang = "install it with `apt install clang lld`, `dnf install clang lld` or `brew install llvm lld`, " +
		"or set CLANG to its path"
)

var clangFlags = []string{
	"--target=wasm32", "-O2", "-std=c11", "-Wall", "-nostdlib", "-ffreestanding",
	"-mbulk-memory", "-msign-ext", "-mnontrapping-fptoint", "-I.", "-Isdk",
}

// With the stack first in memory, one that overflows traps and spares the data.
var linkerFlags = []string{"--no-entry", "--stack-first", "-z", "stack-size=1048576"}

func buildC(ctx context.Context, dir string, sources []string, sdk fs.FS) ([]byte, error) {
	clang, err := findClang(ctx)
	if err != nil {
		return nil, err
	}
	linker, err := findLinker(ctx, clang)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "millrace-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	headers := filepath.Join(scratch, "sdk")
	if from := findHeaders(dir, sdk); from != nil {
		if err := os.CopyFS(headers, from); err != nil {
			return nil, err
		}
	}
	// Linking apart keeps clang from running whatever wasm-opt is on the PATH.
	out := filepath.Join(scratch, "guest.wasm")
	link := append([]string{"-o", out}, linkerFlags...)
	for _, source := range sources {
		object := filepath.Join(scratch, source+".o")
		args := []string{"-I" + headers, "-ffile-prefix-map=" + headers + "=sdk", "-c", "-o", object}
		if strings.HasPrefix(source, "-") || strings.HasPrefix(source, "@") {
			source = "./" + source
		}
		if _, err := run(ctx, dir, clang, slices.Concat(clangFlags, args, []string{source})...); err != nil {
			return nil, err
		}
		link = append(link, object)
	}
	if _, err := run(ctx, dir, linker, link...); err != nil {
		text := strings.ReplaceAll(err.Error(), scratch+string(filepath.Separator), "")
		if strings.Contains(text, "undefined symbol") {
			text += "\nA C transform has no C library: only what millrace.h and the folder's .c files define"
		}
		return nil, errors.New(text)
	}
	return os.ReadFile(out)
}

// findHeaders returns the SDK's headers for a folder with no copy of its own:
// those of the repository around it, or else those of sdk.
func findHeaders(dir string, sdk fs.FS) fs.FS {
	for dir, _ = filepath.Abs(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, headersInSDK, "millrace.h")); err == nil {
			return os.DirFS(filepath.Join(dir, headersInSDK))
		}
	}
	if sdk == nil {
		return nil
	}
	headers, _ := fs.Sub(sdk, headersInSDK) // the path is valid
	return headers
}

// versions returns the paths of the programs with that name, plain or with a version, newest first.
func versions(name string) (paths []string) {
	if path, err := exec.LookPath(name); err == nil {
		paths = append(paths, path)
	}
	for v := newestLLVM; v >= oldestLLVM; v-- {
		if path, err := exec.LookPath(fmt.Sprintf("%s-%d", name, v)); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

func findClang(ctx context.Context) (string, error) {
	candidates := versions("clang")
	if chosen := os.Getenv("CLANG"); chosen != "" {
		path, err := exec.LookPath(chosen)
		if err == nil {
			path, err = filepath.Abs(path)
		}
		if err != nil {
			return "", missing(fmt.Sprintf("CLANG is %q, which is not a program; set it to the path of clang, or unset it", chosen))
		}
		candidates = []string{path}
	}
	if candidates == nil {
		return "", missing("a C transform needs clang, which is not on the PATH; " + installClang)
	}
	for _, clang := range candidates {
		targets, err := run(ctx, "", clang, "--print-targets")
		if strings.Contains(targets, "wasm32") {
			return clang, nil
		} else if ctx.Err() != nil {
			return "", err
		}
	}
	return "", missing("a C transform needs a clang with the wasm32 target, which " + candidates[0] + " lacks; " + installClang)
}

// findLinker prefers the linker that came with clang, which can read its objects.
func findLinker(ctx context.Context, clang string) (string, error) {
	own, err := run(ctx, "", clang, "--print-prog-name=wasm-ld")
	if err != nil {
		return "", err
	}
	if path, err := exec.LookPath(strings.TrimSpace(own)); err == nil {
		return path, nil
	}
	if others := versions("wasm-ld"); others != nil {
		return others[0], nil
	}
	return "", missing("a C transform needs lld's wasm-ld, which is not on the PATH; " +
		"install it with `apt install lld`, `dnf install lld` or `brew install lld`")
}
