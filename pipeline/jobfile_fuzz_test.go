package pipeline

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// FuzzParseJob checks that an error names the job's file, and that a text is the same
// option whether it is given in a SPEC, a YAML job or a JSON job.
func FuzzParseJob(f *testing.F) {
	for _, s := range []string{
		"env: {job.name: a, parallelism: 2, max_errors: 5%}\nsource:\n  - LocalFile: {path: '${P:x}'}\nsink: [Console]",
		`{"source": [{"plugin_name": "A", "plugin_output": "o"}], "sink": {"B": {"plugin_input": ["o"]}}}`,
		"a: &x [1, 0x2, ~]\nb: *x\n<<: {c: !!str d}", `Split {separator: " ", output_fields: [first, last]}`, "",
	} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, path := range []string{"job.yaml", "job.json"} {
			if _, err := ParseJob(path, []byte(s), nil); err != nil && !strings.HasPrefix(err.Error(), path+": ") {
				t.Fatalf("the error does not name %s: %v", path, err)
			}
		}
		if p, err := ParseSpec(s); err == nil && (p.Name == "" || !strings.HasPrefix(strings.TrimSpace(s), p.Name)) {
			t.Fatalf("the name is %q", p.Name)
		}
		// JSON leaves some characters as they are that YAML wants escaped.
		if !utf8.ValidString(s) || strings.Contains(s, "${") || strings.ContainsFunc(s, func(r rune) bool { return r > '~' && !unicode.IsPrint(r) }) {
			return
		}
		quoted, _ := json.Marshal(s)
		options := `{"o": ` + string(quoted) + "}"
		spec, err := ParseSpec("T " + options)
		if err != nil || spec.Options.Get("o") != s {
			t.Fatalf("the SPEC has %v, %v", spec.Options, err)
		}
		for _, path := range []string{"job.yaml", "job.json"} {
			job, err := ParseJob(path, []byte(`{"transform": [{"T": `+options+"}]}"), nil)
			if err != nil || !reflect.DeepEqual(job.Transforms[0].Options, spec.Options) {
				t.Fatalf("%s has %+v, %v", path, job, err)
			}
		}
	})
}
