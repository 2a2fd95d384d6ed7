package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
)

var patient = runtime.Options{CallTimeout: time.Minute}

// caseKeys are explained in README.md.
var caseKeys = []abi.Option{
	{Name: "transform", Type: abi.StringOption, Required: true},
	{Name: "options", Type: abi.AnyOption},
	{Name: "schema", Type: abi.StringOption, Default: "s STRING"},
	{Name: "types", Type: abi.MapOption},
	{Name: "changelog", Type: abi.StringOption, Default: "append"},
	{Name: "time_zone", Type: abi.StringOption, Default: "UTC"},
	{Name: "allow", Type: abi.ListOption},
	{Name: "rows", Type: abi.AnyOption},
	{Name: "kinds", Type: abi.ListOption},
	{Name: "event_times", Type: abi.AnyOption},
	{Name: "description", Type: abi.AnyOption},
	{Name: "refused", Type: abi.StringOption},
	{Name: "table", Type: abi.StringOption},
	{Name: "want", Type: abi.StringOption},
	{Name: "unchanged", Type: abi.BoolOption},
	{Name: "log", Type: abi.ListOption},
}

type testCase struct {
	name string
	abi.Map
}

func readCases(t *testing.T) (cases []testCase) {
	for _, path := range must(filepath.Glob("cases/*.yaml"))(t) {
		for _, e := range must(pipeline.ParseOptions(string(must(os.ReadFile(path))(t))))(t) {
			given, _ := e.Value.(abi.Map)
			keys, err := abi.CheckOptions(caseKeys, given, nil)
			if err != nil {
				t.Fatalf("%s: %s: %v", path, e.Key, err)
			}
			cases = append(cases, testCase{strings.TrimSuffix(filepath.Base(path), ".yaml") + "/" + e.Key, keys})
		}
	}
	if cases == nil {
		t.Fatal("there are no cases")
	}
	return cases
}

// expect compares text, in which "..." stands for anything on its line.
func expect(t *testing.T, what, got, want string) {
	t.Helper()
	got, want = strings.TrimSpace(got), strings.TrimSpace(want)
	if !regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, ".*") + "$").MatchString(got) {
		t.Fatalf("%s: got\n%s\nwant\n%s", what, got, want)
	}
}

func (c testCase) run(t *testing.T, module *runtime.Module) {
	described := *must(module.Describe(t.Context(), c.String("transform"), patient))(t)
	if tree := c.Map.Map("description"); tree != nil {
		described.Transforms = nil
		expect(t, "the description", fmt.Sprintf("%+v", &described), fmt.Sprintf("%+v", must(abi.ReadDescription(tree))(t)))
		return
	}
	var log []string
	o := patient
	o.Allow, o.Log = c.List("allow"), func(line string) { log = append(log, line) }
	request := c.request(t)
	var transform *runtime.Transform
	var err error
	if request.Options, err = abi.CheckOptions(described.Options, c.Map.Map("options"), nil); err == nil {
		for _, option := range described.Options {
			if value := request.Options.String(option.Name); option.Secret && value != "" {
				o.Secrets = append(o.Secrets, value)
			}
		}
		transform, err = module.Prepare(t.Context(), request, o)
	}
	if want := c.String("refused"); want != "" && err != nil {
		expect(t, "the refusal", err.Error(), "..."+want)
		return
	} else if want != "" || err != nil {
		t.Fatalf("got the error %v, want %q", err, want)
	}
	defer transform.Close()
	if want := c.String("table"); want != "" {
		expect(t, "the table", showTable(request.Table, transform), want)
	}
	if c.Get("rows") != nil {
		c.checkRows(t, request.Table, transform, &log)
	}
}

func (c testCase) request(t *testing.T) *abi.TableRequest {
	types := catalog.Aliases{}
	for _, e := range c.Map.Map("types") {
		types[e.Key] = must(types.ParseType(e.Value.(string)))(t)
	}
	table := must(types.ParseSchema(c.String("schema")))(t)
	table.ID = catalog.DefaultID("input")
	return &abi.TableRequest{Transform: c.String("transform"), Table: table, Types: types,
		Mode: abi.Mode(c.String("changelog")), TimeZone: c.String("time_zone")}
}

// showTable spells all that a guest decides at planning.
func showTable(input *catalog.Table, t *runtime.Transform) string {
	if t.Table == nil {
		return "dropped"
	}
	var columns, reads []string
	for i, c := range t.Table.Columns {
		if from := t.Lineage[i]; from == catalog.Computed {
			columns = append(columns, c.Name+" "+c.Type.String())
		} else {
			columns = append(columns, c.Name+"="+input.Columns[from].Name)
		}
	}
	for _, i := range t.Reply.Reads {
		reads = append(reads, input.Columns[i].Name)
	}
	parts := []string{strings.Join(columns, ", ")}
	add := func(label string, names []string) {
		if len(names) > 0 {
			parts = append(parts, label+" "+strings.Join(names, ", "))
		}
	}
	add("key", t.Table.PrimaryKey.Columns)
	add("reads", slices.Sorted(slices.Values(reads)))
	add("needs", slices.Sorted(slices.Values(t.Capabilities)))
	for _, side := range t.SideTables {
		add("side "+side.ID.Name, side.Names())
	}
	if t.Mode != abi.Append {
		parts = append(parts, string(t.Mode))
	}
	if !t.NeedsRows() {
		parts = append(parts, "no calls")
	}
	return strings.Join(parts, "; ")
}
