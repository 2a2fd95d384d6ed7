package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path"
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
	name                  string // of the test, or of the corpus's folder
}

// command limits the tests' memory, since some guards do just that.
// There is room for a guest of 4 GiB on each engine.
func (t trial) command(variable string, args ...string) *exec.Cmd {
	cmd := exec.Command("sh", append([]string{"-c", `ulimit -d 10000000; exec "$@"`, "sh", t.program, "-test.run", t.pattern}, args...)...)
	cmd.Dir, cmd.Env = t.dir, append(os.Environ(), variable)
	return cmd
}

var (
	testName = regexp.MustCompile(`(?m)^(Test|Fuzz)\w+$`)
	// The cases of the corpus are the only subtests that are known to stand alone.
	caseBegins = regexp.MustCompile(`^=== RUN +(TestCorpus/[\w-]+/[\w-]+)$`)
	casePassed = regexp.MustCompile(`--- PASS: (TestCorpus/\S+) \((\S+)\)`)
)

// fingerprint fails on any change to the rewrite's output, so it vouches for no guard.
const fingerprint = "TestVersionFollowsOutput"

// traceTests runs each test, and returns for each guard those in which it acts.
func traceTests(dir, run string) (map[int][]trial, error) {
	packages, err := goLines(append([]string{"list", "-f", "{{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}"}, tested...)...)
	if err != nil {
		return nil, err
	}
	trials := map[int][]trial{}
	for _, pkg := range packages {
		t := trial{program: filepath.Join(dir, filepath.Base(pkg)+".test"), dir: pkg}
		list, err := t.command(hook.OffVariable+"=", "-test.list", run).Output()
		if err != nil {
			return nil, fmt.Errorf("list the tests of %s: %w", pkg, err)
		}
		for _, name := range testName.FindAllString(string(list), -1) {
			if name == fingerprint {
				continue
			}
			t.name, t.pattern = name, "^"+name+"$"
			if err := t.trace(filepath.Join(dir, "trace"), trials); err != nil {
				return nil, fmt.Errorf("%s, with every guard on: %w", name, err)
			}
		}
	}
	return trials, nil
}

func (t trial) trace(name string, trials map[int][]trial) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	cmd, start := t.command(hook.TraceVariable+"="+name, "-test.v"), time.Now()
	cmd.Stdout, cmd.Stderr = file, file
	failure := cmd.Run()
	t.took = time.Since(start)
	text, err := os.ReadFile(name)
	if err = cmp.Or(failure, err); err != nil {
		return fmt.Errorf("%w\n%s", err, regexp.MustCompile(`(?m)^\s*(===|--- PASS).*\n+`).ReplaceAll(text, nil))
	}

	t.split(string(text), trials)
	return nil
}

// split adds t to the trials of each guard in its trace. The corpus is cut down
// to the cases in which the guard acts, with a trial for each folder.
func (t trial) split(trace string, trials map[int][]trial) {
	type key struct {
		guard  int
		folder string
	}
	took := map[string]time.Duration{}
	for _, match := range casePassed.FindAllStringSubmatch(trace, -1) {
		took[match[1]], _ = time.ParseDuration(match[2])
	}
	cases, marks, running := map[key][]string{}, map[int]int{}, ""
	for line := range strings.SplitSeq(trace, "\n") {
		if match := caseBegins.FindStringSubmatch(line); match != nil {
			running = match[1]
		} else if number, ok := strings.CutPrefix(line, hook.Mark); ok {
			n, _ := strconv.Atoi(number)
			if marks[n]++; running != "" {
				k := key{n, path.Dir(running)}
				cases[k] = append(cases[k], running)
			}
		}
	}
	for k, names := range cases {
		names = slices.Compact(names)
		part := trial{t.program, t.dir, strings.Join(names, "$|") + "$", 0, k.folder}
		for _, name := range names {
			part.took += took[name]
		}
		trials[k.guard] = append(trials[k.guard], part)
	}
	for n, count := range marks {
		if running == "" || count >= hook.MaxMarks {
			trials[n] = append(trials[n], t)
		}
	}
}

var firstFailure = regexp.MustCompile(`--- FAIL: \S+|panic: .*|fatal error: .*|(?m)^SIG(SEGV|BUS|ABRT|ILL): .*`)

// catchers holds, for each file, the names of the trials that caught its guards.
type catchers map[[2]string]bool

// try runs the tests with a guard off: first those that caught its neighbours,
// then the quickest. It returns how one failed, or "". It must fail twice, since
// a busy machine can fail a test too.
func (c catchers) try(g guard, trials []trial) string {
	file, _, _ := strings.Cut(g.place, ":")
	cost := func(t trial) time.Duration {
		if c[[2]string{file, t.name}] {
			return t.took / 100
		}
		return t.took
	}
	slices.SortFunc(trials, func(a, b trial) int { return cmp.Compare(cost(a), cost(b)) })
	for _, t := range trials {
		if t.without(g, 2*time.Second+2*t.took) == "" {
			continue
		}
		if failure := t.without(g, 10*time.Second+5*t.took); failure != "" {
			c[[2]string{file, t.name}] = true
			return failure
		}
	}
	return ""
}

// without runs t with a guard off. A guest that nothing stops fails by the timeout.
func (t trial) without(g guard, timeout time.Duration) (failure string) {
	cmd := t.command(fmt.Sprintf("%s=%d", hook.OffVariable, g.number), "-test.failfast", "-test.timeout", timeout.String())
	var out strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &out, time.Second
	if err := cmd.Start(); err != nil {
		return ""
	}
	// Such a guest can also stop Go's collector, and the timeout with it.
	kill := time.AfterFunc(timeout+2*time.Second, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	switch hung := !kill.Stop(); {
	case err == nil:
		return ""
	case hung:
		return "it hung"
	}
	// A test that is ended from outside says nothing, and proves nothing.
	return firstFailure.FindString(out.String())
}
