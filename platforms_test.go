package millrace_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// TestOtherPlatformsTypeCheck takes seconds, where compiling every dependency for a platform takes minutes.
func TestOtherPlatformsTypeCheck(t *testing.T) {
	for _, platform := range []string{"darwin/arm64", "windows/amd64"} {
		t.Run(platform, func(t *testing.T) {
			goos, goarch, _ := strings.Cut(platform, "/")
			cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap", "./cmd/millrace")
			cmd.Env = append(cmd.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0")
			listing, err := cmd.Output()
			if err != nil {
				t.Fatal(err)
			}
			positions, checked := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
			for packages := json.NewDecoder(bytes.NewReader(listing)); packages.More(); {
				var p struct {
					ImportPath, Dir string
					GoFiles         []string
					ImportMap       map[string]string
				}
				if err := packages.Decode(&p); err != nil {
					t.Fatal(err)
				} else if checked[p.ImportPath] != nil {
					continue
				}
				files := make([]*ast.File, len(p.GoFiles))
				for i, name := range p.GoFiles {
					if files[i], err = parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution); err != nil {
						t.Fatal(err)
					}
				}
				config := types.Config{IgnoreFuncBodies: !strings.HasPrefix(p.ImportPath, module), Sizes: types.SizesFor("gc", goarch),
					Importer: importerFunc(func(path string) (*types.Package, error) {
						if vendored, ok := p.ImportMap[path]; ok {
							path = vendored
						}
						return checked[path], nil
					})}
				if checked[p.ImportPath], err = config.Check(p.ImportPath, positions, files, nil); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}
