package cli

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrace-project/millrace/internal/testenv"
)

// TestPublicChangeStreams reads Flink's and SeaTunnel's samples, which are in $CDC.
// $WORK/nulled.txt is the bare Debezium one without the old images of its updates.
func TestPublicChangeStreams(t *testing.T) {
	dir := testenv.Shared(t, "data/cdc")
	bare, err := os.ReadFile(dir + "/debezium-data-schema-exclude.txt")
	if err != nil {
		t.Fatal(err)
	}
	nulled := regexp.MustCompile(`"before":\{[^}]*\},"after":\{`).ReplaceAll(bare, []byte(`"before":null,"after":{`))
	testscript.Run(t, testscript.Params{
		Dir: "testdata/shared",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "CDC="+dir, "MILLRACE_CACHE="+testenv.Cache(), "MILLRACE_HOME="+env.WorkDir+"/home")
			return os.WriteFile(env.WorkDir+"/nulled.txt", nulled, 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "kinds": kinds},
	})
}

// kinds checks how many rows of +I, -U, +U and -D the last command printed as JSON.
func kinds(ts *testscript.TestScript, _ bool, want []string) {
	for i, kind := range []string{"+I", "-U", "+U", "-D"} {
		if got := strconv.Itoa(strings.Count(ts.ReadFile("stdout"), `"_change_type":"`+kind)); got != want[i] {
			ts.Fatalf("%s rows of %s, want %s", got, kind, want[i])
		}
	}
}
