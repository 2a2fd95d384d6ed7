package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/wasm-tests/mutate/hook"
)

// trial is some tests in one package.
type trial struct {
	program, dir, pattern string
	took                  time.Duration
}

// command limits the tests' memory, since some guards do just that.
func (t trial) command(variable string, args ...string) *exec.Cmd {
	cmd := exec.Command("sh", append([]string{"-c", `ulimit -d 6000000; exec "$@"`, "sh", t.program, "-test.run", t.pattern}, args...)...)
	cmd.Dir, cmd.Env = t.dir, append(os.Environ(), variable)
	return cmd
}

var (
	testName = regexp.MustCompile(`(?m)^(Test|Fuzz)\w+$`)
	// corpusCase is the one sort of subtest that is known to stand alone.
	corpusCase = regexp.MustCompile(`^=== RUN +(TestCorpus/[\w-]+/[\w-]+)$`)
)

// traceTests runs each test, and returns for each guard those in which it acts.
func traceTests(dir string) (map[int][]trial, error) {
	packages, err := goLines(append([]string{"list", "-f", "{{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}"}, tested...)...)
	if err != nil {
		return nil, err
	}
	trials := map[int][]trial{}
	for _, pkg := range packages {
		t := trial{program: filepath.Join(dir, filepath.Base(pkg)+".test"), dir: pkg}
		list, err := t.command(hook.OffVariable+"=", "-test.list", ".").Output()
		if err != nil {
			return nil, fmt.Errorf("list the tests of %s: %w", pkg, err)
		}
		for _, name := range testName.FindAllString(string(list), -1) {
			t.pattern = "^" + name + "$"
			if err := t.trace(filepath.Join(dir, "trace"), trials); err != nil {
				return nil, fmt.Errorf("%s, with every guard on: %w", name, err)
			}
		}
	}
	return trials, nil
}

func (t trial) trace(path string, trials map[int][]trial) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	cmd, start := t.command(hook.TraceVariable+"="+path, "-test.v"), time.Now()
	cmd.Stdout, cmd.Stderr = file, file
	failure := cmd.Run()
	t.took = time.Since(start)
	text, err := os.ReadFile(path)
	if err = cmp.Or(failure, err); err != nil {
		return fmt.Errorf("%w\n%s", err, regexp.MustCompile(`(?m)^\s*(===|--- PASS).*\n+`).ReplaceAll(text, nil))
	}

	patterns, marks, running, cases := map[int]map[string]bool{}, map[int]int{}, t.pattern, 1
	for line := range strings.SplitSeq(string(text), "\n") {
		if match := corpusCase.FindStringSubmatch(line); match != nil {
			running, cases = match[1]+"$", cases+1
		} else if number, ok := strings.CutPrefix(line, hook.Mark); ok {
			n, _ := strconv.Atoi(number)
			if marks[n]++; patterns[n] == nil {
				patterns[n] = map[string]bool{}
			}
			patterns[n][running] = true
		}
	}
	for n, set := range patterns {
		part := t
		part.pattern, part.took = strings.Join(slices.Sorted(maps.Keys(set)), "|"), t.took*time.Duration(len(set))/time.Duration(cases)
		if trials[n] = append(trials[n], part); marks[n] >= hook.MaxMarks && cases > 1 {
			trials[n] = append(trials[n], t) // it may have acted in later cases too
		}
	}
	return nil
}

var firstFailure = regexp.MustCompile(`--- FAIL: \S+|panic: .*|fatal error: .*`)

// try runs the tests with a guard off, the quickest first. It returns how one
// failed, or "". A guest that nothing stops fails by the test's timeout.
func try(g guard, trials []trial) string {
	slices.SortFunc(trials, func(a, b trial) int { return cmp.Compare(a.took, b.took) })
	for _, t := range trials {
		timeout := 20*time.Second + 5*t.took
		cmd := t.command(fmt.Sprintf("%s=%d", hook.OffVariable, g.number), "-test.failfast", "-test.timeout", timeout.String())
		var out strings.Builder
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &out, time.Second
		if err := cmd.Start(); err != nil {
			continue
		}
		// Such a guest can also stop Go's collector, and the timeout with it.
		kill := time.AfterFunc(timeout+5*time.Second, func() { _ = cmd.Process.Kill() })
		err := cmd.Wait()
		if kill.Stop(); err != nil {
			return cmp.Or(firstFailure.FindString(out.String()), err.Error())
		}
	}
	return ""
}
