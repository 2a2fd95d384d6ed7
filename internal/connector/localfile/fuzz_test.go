package localfile

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

// Whatever the input, reading must not panic, and must give valid JSON or an error.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,\"x\"\"\ny\"\n", "sep=;\nT\n\na; b;\r1;2024-02-29 10:00:00Z;\r", "a,b\n\"[1]\",{}\n", "\xff\xfea\x00",
		`{"a":""}0` + "\n" + `{"a":0}`,
		`{"a":[1.50,null],"b":{"":"\u00e9"}}` + "\n" + `{"a":-1e-3}`, `[{"b":{"k":"1 Feb 2024"}},` + "\n" + `{"a":[]}]`,
	} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, input string) {
		for _, schema := range []string{"", "schema: 'a ARRAY<DECIMAL(5,2)>, b MAP<STRING,DATE>'", "schema: 'a STRING, b TIMESTAMP_LTZ'"} {
			j := &job{t: t, dir: dir, stdin: strings.NewReader(input)}
			if j.run("path: '-', "+schema, "path: '-'") != nil {
				continue
			}
			for line := range strings.Lines(j.stdout.String()) {
				if !json.Valid([]byte(line)) || !utf8.ValidString(line) {
					t.Fatalf("wrote %q", line)
				}
			}
			// Inference has seen every row, so none can fail to fit it.
			if notes := strings.Join(j.notes, "\n"); strings.Contains(notes, "infer_bytes") {
				t.Fatal(notes)
			}
		}
	})
}
