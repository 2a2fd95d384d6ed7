package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/runtime"
)

// TestLanguages runs the scripts that need more than Go. In them, $ORDERS is the
// example in the script's language, and $ONLY_MILLRACE a PATH with no compiler.
func TestLanguages(t *testing.T) {
	home, _ := os.UserHomeDir()
	for _, language := range []string{"rust", "c"} {
		t.Run(language, func(t *testing.T) {
			orders, reference := testenv.Guest(t, "examples/orders-"+language), testenv.Guest(t, "examples/orders")
			testscript.Run(t, testscript.Params{
				Files: []string{"testdata/languages/" + language + ".txtar", "testdata/languages/orders.txtar"},
				Setup: func(env *testscript.Env) error {
					env.Vars = append(env.Vars, "ORDERS="+orders, "GO_ORDERS="+reference, "ROOT="+testenv.Root(),
						"ONLY_MILLRACE="+filepath.SplitList(env.Getenv("PATH"))[0], "CLANG="+os.Getenv("CLANG"),
						"RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")),
						"CARGO_HOME="+env.WorkDir+"/cargo", "CARGO_NET_OFFLINE=true",
						"MILLRACE_CACHE="+testenv.Cache(), "MILLRACE_HOME="+env.WorkDir+"/home", "TZ=UTC")
					return nil
				},
				Condition: func(engine string) (bool, error) { return slices.Contains(runtime.Engines(), engine), nil },
				Cmds:      map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
			})
		})
	}
}
