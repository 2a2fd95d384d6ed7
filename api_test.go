package millrace_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/testenv"
)

func TestTheGoAPIIsKept(t *testing.T) {
	var public []string
	for _, path := range goList(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...") {
		if path != "" && !strings.Contains(path, "/internal/") && !strings.Contains(path, "/wasm-tests") {
			public = append(public, path)
		}
	}
	compiled := map[string]string{}
	for _, line := range goList(t, append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...) {
		path, file, _ := strings.Cut(line, " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var lines []string
	for _, path := range public {
		pkg, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			for _, line := range declarations(pkg.Scope().Lookup(name)) {
				if strings.Contains(line, "internal/") {
					t.Errorf("%s exports what its users cannot name: %s", path, line)
				}
				lines = append(lines, strings.TrimPrefix(path, "github.com/millrace-project/")+": "+line)
			}
		}
	}
	testenv.Record(t, "go.txt", lines)
}

// declarations has a line for each thing that a program can depend on. An
// interface is one line, since a new method breaks those who implement it.
func declarations(o types.Object) (lines []string) {
	spell := func(t types.Type) string {
		return types.TypeString(unnamed(t), func(p *types.Package) string {
			if p == o.Pkg() {
				return ""
			}
			return strings.TrimPrefix(p.Path(), module+"/")
		})
	}
	if !o.Exported() {
		return nil
	}
	switch o := o.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", o.Name(), spell(o.Type()), o.Val().ExactString())}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", o.Name(), spell(o.Type()))}
	case *types.Func:
		return []string{"func " + o.Name() + strings.TrimPrefix(spell(o.Type()), "func")}
	}
	if fields, ok := o.Type().Underlying().(*types.Struct); ok {
		lines = append(lines, "type "+spell(o.Type())+" struct")
		for f := range fields.Fields() {
			if f.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", o.Name(), f.Name(), spell(f.Type())))
			}
		}
	} else {
		lines = append(lines, "type "+spell(o.Type())+" "+spell(o.Type().Underlying()))
	}
	for m := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
		if receiver := "*" + o.Name(); m.Obj().Exported() {
			if types.NewMethodSet(o.Type()).Lookup(o.Pkg(), m.Obj().Name()) != nil {
				receiver = o.Name()
			}
			lines = append(lines, fmt.Sprintf("method (%s) %s%s", receiver, m.Obj().Name(), strings.TrimPrefix(spell(m.Type()), "func")))
		}
	}
	return lines
}

// unnamed drops the names of a function's parameters, which may change freely.
func unnamed(t types.Type) types.Type {
	s, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(s.Params()), strip(s.Results()), s.Variadic())
}

func TestTheOptionsOfJobFilesAreKept(t *testing.T) {
	runner, err := runner.New(runner.Options{Home: t.TempDir(), CacheDir: testenv.Cache()})
	if err != nil {
		t.Fatal(err)
	}
	defer runner.Close()
	var lines []string
	add := func(plugin string, options []abi.Option) {
		lines = append(lines, plugin)
		for _, o := range options {
			for _, name := range append([]string{o.Name}, o.Aliases...) {
				lines = append(lines, plugin+" "+name)
			}
			for _, choice := range o.Choices {
				lines = append(lines, plugin+" "+o.Name+" = "+choice)
			}
		}
	}
	for _, p := range runner.Config().Sources {
		add("source "+p.Name, p.Options)
	}
	for _, p := range runner.Config().Sinks {
		add("sink "+p.Name, p.Options)
	}
	for _, name := range executor.Builtins() {
		g, err := runner.Inspect(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		add("transform "+name, g.Description.Options)
	}
	testenv.Record(t, "options.txt", lines)
}

func TestEveryPackageHasADocComment(t *testing.T) {
	if bare := strings.Join(goList(t, "-f", "{{if not .Doc}}{{.ImportPath}}{{end}}", "./..."), " "); bare != "" {
		t.Error(bare)
	}
}
