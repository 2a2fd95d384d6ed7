// Package project makes, builds and tests the folder of one transform.
package project

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/suggest"
)

// Source files end in .tmpl, so that they are not part of this module. NAME
// stands for the transform's name.
//
//go:embed all:templates
var templates embed.FS

const sdkModule = "module github.com/millrace-project/millrace\n\ngo 1.26\n"

// sdkCopies gives, for each language, where in a new transform each part of the SDK's sources goes.
var sdkCopies = map[string]map[string]string{
	"go":   {"LICENSE": "sdk/LICENSE", "abi": "sdk/abi", "catalog": "sdk/catalog", "internal": "sdk/internal", "guest-sdk/go": "sdk/guest-sdk/go"},
	"rust": {"LICENSE": "sdk/LICENSE", "guest-sdk/rust": "sdk"},
	"c":    {"LICENSE": "sdk/LICENSE", "guest-sdk/c": "sdk"},
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func baseName(dir string) string {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return filepath.Base(dir)
}

// ModulePath returns where the module of the transform in dir is built to.
func ModulePath(dir string) string { return filepath.Join(dir, baseName(dir)+".wasm") }

// Create writes a new transform into dir, with its own copy of the SDK. It overwrites nothing.
func Create(dir, language string, sdk fs.FS) error {
	if language = strings.ToLower(language); sdkCopies[language] == nil {
		return suggest.Unknown("language", language, slices.Sorted(maps.Keys(sdkCopies)))
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, e := range entries {
		if e.Name() != ".git" {
			return fmt.Errorf("%s is not empty; give a new or an empty folder", dir)
		}
	}
	name := strings.Trim(notInName.ReplaceAllString(baseName(dir), "-"), "-")
	if name == "" {
		name = "transform"
	}
	err = copyTree(templates, path.Join("templates", language), dir, func(content []byte) []byte {
		return bytes.ReplaceAll(content, []byte("NAME"), []byte(name))
	})
	if err != nil {
		return err
	}
	for from, to := range sdkCopies[language] {
		if err := copyTree(sdk, from, filepath.Join(dir, to), func(content []byte) []byte { return content }); err != nil {
			return err
		}
	}
	if language != "go" {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, "sdk", "go.mod"), []byte(sdkModule), 0o666)
}

func copyTree(from fs.FS, root, to string, edit func([]byte) []byte) error {
	return fs.WalkDir(from, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") {
			return err
		}
		content, err := fs.ReadFile(from, name)
		if err != nil {
			return err
		}
		target := filepath.Join(to, strings.TrimSuffix(strings.TrimPrefix(name, root), ".tmpl"))
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		return os.WriteFile(target, edit(content), 0o666)
	})
}
