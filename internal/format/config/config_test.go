package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
)

func TestParse(t *testing.T) {
	vars := &Variables{Given: map[string]string{"A": "x: {y}", "EMPTY": ""}}
	bomb := "a0: &a0 [1, 1]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for text, want := range map[string]string{
		"{z: 007, a: 1.50, n: 12, f: 0.5, s: '12', d: 2024-01-02}": "[{z 007} {a 1.50} {n 12} {f 0.5} {s 12} {d 2024-01-02}]",
		"{a: ${A}/b, c: ${B:d:e}, e: ${EMPTY:f}} # ${UNSET}":       "[{a x: {y}/b} {c d:e} {e f}]",
		"[$${A}, '${table_name}']":                                 "[${A} ${table_name}]",
		"a: &m {x: 1, y: 2}\nb: {<<: *m, y: 3}":                    "{b [{y 3} {x 1}]}",
		"a: 1\nb: ${UNSET}":                                        "line 2: ${UNSET} is not set",
		"a:\n  b:\u00a01":                                          "line 2: a no-break space",
		"a:\n\u00a0\u00a0b: 1":                                     "line 2: a no-break space",
		"a: 1\nb:\u00a02\nc: 3":                                    "a no-break space",
		"a:\n\tb: 1":                                               "not tabs",
		`a: "C:\Users\data"`:                                       "single quotes",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 40) + "]": "MiB of text",
		"a: 1\na: 2":      "line 2: the key \"a\" is given twice",
		"a: 1\n---\nb: 2": "more than one",
		bomb:              "more than 2000000 values",
		"json {\"a\":\t[\"\\ud83d\\ude00\\/${A}\", 1.0, null]}": "[{a [😀/x: {y} 1.0 <nil>]}]",
		"json {\n\"a\": }":                  "line 2",
		"json {}\n\"cut":                    "line 2: there is text after",
		`json ["C:\data"]`:                  "as in a Windows path",
		"json {} {}":                        "after the JSON",
		"json " + strings.Repeat("[", 1000): "nest more than",
	} {
		parse := ParseYAML
		if strings.HasPrefix(text, "json ") {
			parse, text = ParseJSON, text[5:]
		}
		doc, err := parse(text, vars)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(doc.Root)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.60s: got %.200s, want %s", text, got, want)
		}
	}
}

func TestDecodeWindowsText(t *testing.T) {
	for _, data := range []string{"\xef\xbb\xbfa\r\né\r\n\x1a", "\xff\xfea\x00\n\x00\xe9\x00\n\x00", "a\ré\r", "a\né\n"} {
		if got, err := Decode([]byte(data)); got != "a\né\n" {
			t.Errorf("%q: got %q, %v", data, got, err)
		}
	}
	for _, data := range []string{"a\r\n'caf\xe9'", "\xef\xbb\xbfa\n\xe9"} {
		if _, err := Decode([]byte(data)); err == nil || !strings.HasPrefix(err.Error(), "line 2: the text is not UTF-8") {
			t.Errorf("%q: got %v", data, err)
		}
	}
}

func TestNullFormatKeepsItsSpelling(t *testing.T) {
	for _, word := range []string{"NULL", "null", "Null", "~"} {
		doc, err := ParseYAML("{null_format: "+word+", other: "+word+"}", nil)
		if err != nil {
			t.Fatal(err)
		}
		if options := doc.Root.(abi.Map); options.Get("null_format") != word || options.Get("other") != nil {
			t.Errorf("%s: got %v", word, options)
		}
	}
}
