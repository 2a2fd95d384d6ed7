package cli

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrace-project/millrace/internal/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"millrace": func() { os.Exit(Main(os.Args)) }})
}

// TestScripts runs the command line as a user would. In a script, $PROBE is the
// test guest, and `exits N PROGRAM ...` expects that exit code. `await TEXT
// GLOB` waits until a file holds the text.
func TestScripts(t *testing.T) { testscript.Run(t, scripts(t, "testdata")) }

func scripts(t *testing.T, dir string) testscript.Params {
	probe := testenv.Guest(t, "internal/testenv/guest")
	goCache, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "PROBE="+probe, "ROOT="+testenv.Root(), "MILLRACE_CACHE="+testenv.Cache(),
				"MILLRACE_HOME="+env.WorkDir+"/home", "GOCACHE="+strings.TrimSpace(string(goCache)), "GOPROXY=off", "TZ=UTC",
				"RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup")),
				"CARGO_HOME="+env.WorkDir+"/cargo", "CARGO_NET_OFFLINE=true")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "await": await},
	}
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(10 * time.Millisecond) {
		paths, err := filepath.Glob(ts.MkAbs(args[1]))
		ts.Check(err)
		for _, path := range paths {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), args[0]) {
				return
			}
		}
	}
	ts.Fatalf("%s never held %q", args[1], args[0])
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
