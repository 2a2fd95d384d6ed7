package toolchain

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const rustTarget = "wasm32-unknown-unknown"

func buildRust(ctx context.Context, dir string) ([]byte, error) {
	if _, err := exec.LookPath("cargo"); err != nil {
		return nil, missing("a Rust transform needs cargo, which is not on the PATH; install it from https://rustup.rs, " +
			"then run `rustup target add " + rustTarget + "`")
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir) // as cargo reports it
	}
	if err != nil {
		return nil, err
	}
	if err := checkRustTarget(ctx, dir); err != nil {
		return nil, err
	}
	flags, err := rustFlags(ctx, dir)
	if err != nil {
		return nil, err
	}
	messages, err := run(ctx, dir, "cargo", "build", "--quiet", "--release", "--target", rustTarget,
		"--message-format", "json-render-diagnostics", "--config", flags)
	if err != nil {
		return nil, err
	}
	path := artifact(messages, filepath.Join(dir, "Cargo.toml"))
	if path == "" {
		return nil, fmt.Errorf("cargo built no module in %s; its Cargo.toml needs a [lib] with crate-type = [\"cdylib\"]", dir)
	}
	return os.ReadFile(path)
}

// checkRustTarget asks in dir, where a rust-toolchain.toml may choose the compiler.
func checkRustTarget(ctx context.Context, dir string) error {
	libraries, err := run(ctx, dir, cmp.Or(os.Getenv("RUSTC"), "rustc"), "--print", "target-libdir", "--target", rustTarget)
	if err != nil && ctx.Err() == nil {
		return missing(fmt.Sprintf("a Rust transform needs a working rustc; install it from https://rustup.rs\n%v", err))
	} else if err != nil {
		return err
	}
	if entries, _ := os.ReadDir(strings.TrimSpace(libraries)); len(entries) == 0 {
		return missing("a Rust transform needs the target " + rustTarget + ", which is not installed; " +
			"run `rustup target add " + rustTarget + "`")
	}
	return nil
}

// rustFlags returns cargo's setting of the compiler's flags. They replace the
// folder of each dependency by its name, so that the places of panics hold no
// path of this machine.
func rustFlags(ctx context.Context, dir string) (string, error) {
	listing, err := run(ctx, dir, "cargo", "metadata", "--quiet", "--format-version", "1", "--filter-platform", rustTarget)
	if err != nil {
		return "", err
	}
	var metadata struct {
		Packages []struct {
			Name     string
			Manifest string `json:"manifest_path"`
		}
	}
	if err := json.Unmarshal([]byte(listing), &metadata); err != nil {
		return "", fmt.Errorf("cargo metadata: %w", err)
	}
	sysroot, err := run(ctx, dir, cmp.Or(os.Getenv("RUSTC"), "rustc"), "--print", "sysroot")
	if err != nil {
		return "", err
	}
	names := map[string]string{strings.TrimSpace(sysroot): "rust"}
	for _, p := range metadata.Packages {
		names[filepath.Dir(p.Manifest)] = p.Name
	}
	var flags []string
	for _, folder := range slices.Sorted(maps.Keys(names)) { // the last that matches counts
		flags = append(flags, "--remap-path-prefix="+folder+"="+names[folder])
	}
	list, err := json.Marshal(flags) // a TOML array too
	return "target." + rustTarget + ".rustflags=" + string(list), err
}

// artifact returns the module that cargo's messages name for a package.
func artifact(messages, manifest string) string {
	for line := range strings.Lines(messages) {
		var m struct {
			Manifest  string `json:"manifest_path"`
			Target    struct{ Kind []string }
			Filenames []string
		}
		if json.Unmarshal([]byte(line), &m) != nil || m.Manifest != manifest || !slices.Contains(m.Target.Kind, "cdylib") {
			continue
		}
		if modules := ending(m.Filenames, ".wasm"); modules != nil {
			return modules[0]
		}
	}
	return ""
}
