package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A guard is known by its form:
var (
	// a condition that leads to a new error, or to an error number,
	refusal = regexp.MustCompile(`^.*\b(fail|failAt|unsupported|Errorf|errors\.New|suggest\.Unknown|closed|bad)\(|` +
		`^return .*\b(Err[A-Z]\w+|errTooDeep|ctx\.Err|badAddress|badDescriptor|invalid)\b`)
	// a condition or a min that names a limit,
	limit = regexp.MustCompile(`\b([mM]ax[A-Z]\w+|limit)\b`)
	// a call that checks, counts or frees,
	action = regexp.MustCompile(`^([cC]heck\w*|[vV]alidate|grant|exists|spend|charge\w*|clear|remove|close|noteUse|Limiter|SetPrimaryKey|` +
		`names|notes|value|typ|table|eachString|need)$`)
	// or a call that cleans its first argument.
	cleaner = regexp.MustCompile(`(Printable|Redact|\.Scrub|[cC]lean\.(Line|Block)|\.Message)$`)

	passedOn = regexp.MustCompile(`^[\w.]*[eE]rr [!=]= nil$`)
)

// others are guards of no such form, with the hook that turns each off.
var others = map[string]string{
	"i.module.program == s.module.program": "Unless",
	"i.described == transform":             "Unless",
	"i.pages == s.pages":                   "Unless",
	"t.grants() == 0":                      "Unless",
	"t.grants() == i.grants":               "Unless",
	"s.grants&Clock != 0":                  "Unless",
	"s.grants&Random != 0":                 "Unless",
	"start+size > uint64(len(m))":          "If",
	"hasTail(v)":                           "If",
	"c.Len > items":                        "If",
	"!blank(v, i)":                         "If",
	"c.NotNull":                            "If",
	"length%8 != 0":                        "If",
}

// excused are the guards that cannot act in this build, or that another check
// fully doubles. One that is only hard to test does not belong here.
var excused = []excuse{
	{`i < 0 && c.Engine == "wasmtime"`, "case", "the corpus needs a build with wasmtime; TestWasmtimeIsThereOrExplained covers the others"},
}

// excuse names a guard by its text, and by more text on its line.
type excuse struct{ text, near, reason string }

func (e excuse) covers(g guard) bool { return g.text == e.text && strings.Contains(g.line, e.near) }

type guard struct {
	number            int
	place, text, line string
}

func (g guard) String() string { return fmt.Sprintf("%s: %.100s", g.place, g.text) }

// edit replaces the source from start to end.
type edit struct {
	start, end int
	text       string
}

// wrapper finds the guards in one file after another.
type wrapper struct {
	guards []guard
	files  *token.FileSet
	source string
	edits  []edit
}

// wrap returns a file's source with a hook around each guard.
func (w *wrapper) wrap(path string) (string, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	w.files, w.source, w.edits = token.NewFileSet(), string(source), nil
	file, err := parser.ParseFile(w.files, path, source, 0)
	if err != nil {
		return "", err
	}
	for _, d := range file.Decls {
		if f, ok := d.(*ast.FuncDecl); ok {
			ast.Inspect(f, w.visit)
		}
	}
	if len(w.edits) > 0 {
		w.insert(file.Name.End(), `; import "`+hookPackage+`"`)
	}
	slices.SortStableFunc(w.edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	at := 0
	for _, e := range w.edits {
		out.WriteString(w.source[at:e.start] + e.text)
		at = e.end
	}
	return out.String() + w.source[at:], nil
}

func (w *wrapper) visit(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.IfStmt:
		if init, ok := n.Init.(*ast.AssignStmt); ok && isAction(init.Rhs[0]) && strings.HasSuffix(w.text(n.Cond), "!= nil") {
			w.around(n.Cond, "hook.If(%d, ", ")")
			w.guards[len(w.guards)-1].text = w.text(init.Rhs[0])
		} else {
			w.condition(n.Cond, n.Body.List)
		}
	case *ast.SwitchStmt:
		for _, s := range n.Body.List {
			for _, condition := range s.(*ast.CaseClause).List {
				if n.Tag == nil {
					w.condition(condition, s.(*ast.CaseClause).Body)
				}
			}
		}
	case *ast.BlockStmt:
		w.actions(n.List)
	case *ast.CaseClause:
		w.actions(n.Body)
	case *ast.CallExpr:
		if name := w.text(n.Fun); name == "min" && len(n.Args) == 2 && limit.MatchString(w.text(n.Args[1])) {
			w.edits = append(w.edits, edit{w.offset(n.Pos()), w.offset(n.Lparen) + 1, fmt.Sprintf("hook.Min(%d, ", w.add(n))})
		} else if cleaner.MatchString(name) {
			w.around(n, "hook.Clean(%d, "+strings.ReplaceAll(w.text(n.Args[0]), "%", "%%")+", ", ")")
		}
	}
	if e, ok := node.(ast.Expr); ok && others[w.text(e)] != "" {
		w.around(e, "hook."+others[w.text(e)]+"(%d, ", ")")
	}
	return true
}

// condition makes a guard of each alternative, if the branch is a guard's.
func (w *wrapper) condition(e ast.Expr, branch []ast.Stmt) {
	if or, ok := e.(*ast.BinaryExpr); ok && or.Op == token.LOR {
		w.condition(or.X, branch)
		w.condition(or.Y, branch)
		return
	}
	refuses := slices.ContainsFunc(branch, func(s ast.Stmt) bool { return refusal.MatchString(w.text(s)) })
	if text := w.text(e); !passedOn.MatchString(text) && (refuses || limit.MatchString(text)) {
		w.around(e, "hook.If(%d, ", ")")
	}
}

func (w *wrapper) actions(list []ast.Stmt) {
	for _, s := range list {
		if e, ok := s.(*ast.ExprStmt); ok && isAction(e.X) {
			w.around(s, "if hook.If(%d, true) { ", " }")
		}
	}
}

func isAction(e ast.Expr) bool {
	if call, ok := e.(*ast.CallExpr); ok {
		switch f := call.Fun.(type) {
		case *ast.Ident:
			return f.Name != "close" && action.MatchString(f.Name) // that one is a channel's
		case *ast.SelectorExpr:
			return action.MatchString(f.Sel.Name)
		}
	}
	return false
}

// around makes n a guard. before has a verb for its number.
func (w *wrapper) around(n ast.Node, before, after string) {
	w.insert(n.Pos(), fmt.Sprintf(before, w.add(n)))
	w.insert(n.End(), after)
}

func (w *wrapper) add(n ast.Node) int {
	at := w.files.Position(n.Pos())
	line, _, _ := strings.Cut(w.source[at.Offset-at.Column+1:], "\n")
	w.guards = append(w.guards, guard{len(w.guards) + 1, fmt.Sprintf("%s:%d", at.Filename, at.Line), strings.Join(strings.Fields(w.text(n)), " "), line})
	return len(w.guards)
}

func (w *wrapper) insert(at token.Pos, text string) {
	w.edits = append(w.edits, edit{w.offset(at), w.offset(at), text})
}

func (w *wrapper) offset(at token.Pos) int { return w.files.Position(at).Offset }
func (w *wrapper) text(n ast.Node) string  { return w.source[w.offset(n.Pos()):w.offset(n.End())] }
