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

func rustc() string { return cmp.Or(os.Getenv("RUSTC"), "rustc") }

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
	flags, err := pathFlags(ctx, dir)
	if err != nil {
		return nil, err
	}
	build := command(ctx, dir, "cargo", "build", "--quiet", "--release", "--target", rustTarget,
		"--message-format", "json-render-diagnostics")
	if err := addRustFlags(build, flags); err != nil {
		return nil, err
	}
	messages, err := output(build)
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
	libraries, err := run(ctx, dir, rustc(), "--print", "target-libdir", "--target", rustTarget)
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

// addRustFlags adds to the user's own flags. Cargo takes them from one place
// only: either of two variables, or else its configuration.
func addRustFlags(cargo *exec.Cmd, flags []string) error {
	const encoded, separator = "CARGO_ENCODED_RUSTFLAGS", "\x1f"
	own, set := os.LookupEnv(encoded)
	if !set {
		own, set = os.LookupEnv("RUSTFLAGS")
		own = strings.Join(strings.Fields(own), separator)
	}
	if set {
		all := strings.TrimPrefix(own+separator+strings.Join(flags, separator), separator)
		cargo.Env = append(cargo.Environ(), encoded+"="+all)
		return nil
	}
	list, err := json.Marshal(flags) // a TOML array too
	cargo.Args = append(cargo.Args, "--config", "target."+rustTarget+".rustflags="+string(list))
	return err
}

// pathFlags returns flags that replace the folder of each dependency by its
// name, so that the places of panics hold no path of this machine.
func pathFlags(ctx context.Context, dir string) ([]string, error) {
	listing, err := run(ctx, dir, "cargo", "metadata", "--quiet", "--format-version", "1", "--filter-platform", rustTarget)
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Packages []struct {
			Name     string
			Manifest string `json:"manifest_path"`
		}
	}
	if err := json.Unmarshal([]byte(listing), &metadata); err != nil {
		return nil, fmt.Errorf("cargo metadata: %w", err)
	}
	sysroot, err := run(ctx, dir, rustc(), "--print", "sysroot")
	if err != nil {
		return nil, err
	}
	names := map[string]string{strings.TrimSpace(sysroot): "rust"}
	for _, p := range metadata.Packages {
		names[filepath.Dir(p.Manifest)] = p.Name
	}
	var flags []string
	for _, folder := range slices.Sorted(maps.Keys(names)) { // the last that matches counts
		flags = append(flags, "--remap-path-prefix="+folder+"="+names[folder])
	}
	return flags, nil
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
