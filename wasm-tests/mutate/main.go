// Mutate turns off the sandbox's guards one at a time, and lists those that no
// test misses. Run it from the top of the repository, on Unix:
//
//	go run ./wasm-tests/mutate [-only REGEXP] [-run REGEXP] [-v]
//
// It builds the tests once, through an overlay that wraps each guard in a hook,
// so the tree is not changed. A first run notes the tests in which each guard
// acts, and only those are run with it off.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const hookPackage = "github.com/millrace-project/millrace/wasm-tests/mutate/hook"

var (
	// validators are the files outside runtime that check a guest's replies.
	validators = []string{"abi/message.go", "abi/table.go", "abi/tree.go", "catalog/derive.go", "catalog/table.go", "catalog/type.go"}
	// speedUps have limits of their own, which choose between equally safe forms of code.
	speedUps = regexp.MustCompile(`/rewrite/(address|data|dispatch|hot|inline|loops|memchr|thread)\.go$`)
	tested   = []string{"./abi", "./catalog", "./runtime/...", "./wasm-tests"}
)

func main() {
	log.SetFlags(0)
	only := flag.String("only", "", "turn off only the guards whose place or text matches this `regexp`")
	run := flag.String("run", ".", "use only the tests whose names match this `regexp`")
	verbose := flag.Bool("v", false, "name the test that misses each guard")
	flag.Parse()
	survivors, err := mutate(*only, *run, *verbose)
	if err != nil {
		log.Fatal(err)
	}
	if survivors > 0 {
		os.Exit(1)
	}
}

func mutate(only, run string, verbose bool) (survivors int, err error) {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "millrace-mutate")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	guards, err := build(dir)
	if err != nil {
		return 0, err
	}
	log.Printf("found %d guards; running the tests with all of them on", len(guards))
	trials, err := traceTests(dir, run)
	if err != nil {
		return 0, err
	}
	guards = slices.DeleteFunc(guards, func(g guard) bool { return !chosen.MatchString(g.String()) })
	listed, known := 0, catchers{}
	for _, g := range guards {
		excuse := slices.IndexFunc(excused, func(e excuse) bool { return e.covers(g) })
		switch verdict := known.try(g, trials[g.number]); {
		case excuse >= 0 && verdict != "":
			return 0, fmt.Errorf("a test misses %v; take it off the list in guards.go", g)
		case excuse >= 0:
			listed++
			fmt.Printf("listed      %v: %s\n", g, excused[excuse].reason)
		case len(trials[g.number]) == 0:
			survivors++
			fmt.Printf("never acts  %v\n", g)
		case verdict == "":
			survivors++
			fmt.Printf("not missed  %v\n", g)
		case verbose:
			fmt.Printf("ok          %v: %s\n", g, verdict)
		}
	}
	fmt.Printf("%d guards: %d caught, %d listed, %d survivors\n", len(guards), len(guards)-listed-survivors, listed, survivors)
	return survivors, nil
}

// build leaves a test program for each package in dir.
func build(dir string) ([]guard, error) {
	files, err := goLines("list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, "./runtime/...")
	if err != nil {
		return nil, err
	}
	top, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	w, overlay := &wrapper{}, map[string]string{}
	for i, file := range append(slices.DeleteFunc(files, speedUps.MatchString), validators...) {
		file = strings.TrimPrefix(file, top+"/")
		source, err := w.wrap(file)
		if err != nil {
			return nil, err
		}
		overlay[file] = filepath.Join(dir, fmt.Sprintf("%d.go", i))
		if err := os.WriteFile(overlay[file], []byte(source), 0o600); err != nil {
			return nil, err
		}
	}
	for text := range others {
		if !slices.ContainsFunc(w.guards, func(g guard) bool { return g.text == text }) {
			return nil, fmt.Errorf("the guard %q is gone; update the list in guards.go", text)
		}
	}
	for _, e := range excused {
		if n := len(slices.DeleteFunc(slices.Clone(w.guards), func(g guard) bool { return !e.covers(g) })); n != 1 {
			return nil, fmt.Errorf("%d guards read %q, not one; update the list in guards.go", n, e.text)
		}
	}
	list, _ := json.Marshal(map[string]any{"Replace": overlay}) // strings always encode
	if err := os.WriteFile(filepath.Join(dir, "overlay.json"), list, 0o600); err != nil {
		return nil, err
	}
	_, err = goLines(append([]string{"test", "-c", "-vet=off", "-overlay", filepath.Join(dir, "overlay.json"), "-o", dir + "/"}, tested...)...)
	return w.guards, err
}

func goLines(args ...string) ([]string, error) {
	cmd := exec.Command("go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' }), nil
}
