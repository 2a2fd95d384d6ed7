package config

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

// A tree from YAML comes back the same from JSON, and JSON is read if encoding/json reads it.
func FuzzOptions(f *testing.F) {
	for _, seed := range []string{`{field_delimiter: ";", n: 007, l: [a, 1.5, ~], v: ${A:b}}`, "a: &m {x: 1}\nb:\n  <<: *m\n  t: |\n    é\n", `{"a": [1e3, "\u00e9", null]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > MaxDepth || !utf8.ValidString(text) {
			t.Skip()
		}
		_, err := ParseJSON(text, nil)
		if valid := json.Valid([]byte(text)); valid != (err == nil) && (err == nil || !strings.Contains(err.Error(), "twice")) {
			t.Fatalf("valid JSON: %t; error: %v", valid, err)
		}
		doc, err := ParseYAML(text, &Variables{Given: map[string]string{"A": "x"}})
		if err != nil {
			return
		}
		written, err := json.Marshal(Tree{doc.Root})
		if err != nil {
			t.Fatal(err)
		}
		var want, got any
		again, err := ParseJSON(string(written), nil)
		if err == nil {
			rewritten, _ := json.Marshal(Tree{again.Root})
			_, _ = json.Unmarshal(written, &want), json.Unmarshal(rewritten, &got)
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s comes back as %v, %v", written, got, err)
		}
	})
}
