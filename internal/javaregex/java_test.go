package javaregex

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	casesFile = flag.String("cases", "testdata/cases.tsv", "the output of testdata/Oracle.java")
	escaped   = regexp.MustCompile(`%[[:xdigit:]]+;`)
)

func decode(s string) string {
	return escaped.ReplaceAllStringFunc(s, func(code string) string {
		r, _ := strconv.ParseInt(code[1:len(code)-1], 16, 32)
		return string(rune(r))
	})
}

// outcome is that of testdata/Oracle.java.
func outcome(t *testing.T, pattern, s, replacement string) string {
	t.Helper()
	re, err := Compile(pattern, 0)
	if err != nil {
		return "error"
	}
	template, err := re.Template(replacement)
	if err != nil {
		return "error"
	}
	groups, err1 := re.Find(s, 0)
	whole, err2 := re.Matches(s)
	parts, err3 := re.Split(nil, s, 3)
	replaced, err4 := re.Replace(s, template, false)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		t.Errorf("%s: %v", pattern, err)
	}
	return fmt.Sprintf("%v\t%v\t%s\t%s", groups, whole, strings.Join(parts, "¦"), replaced)
}

func TestAgreesWithJava(t *testing.T) {
	data, err := os.ReadFile(*casesFile)
	if err != nil || len(data) == 0 {
		t.Fatal("no cases:", err)
	}
	for line := range strings.Lines(string(data)) {
		f := strings.SplitN(strings.TrimRight(line, "\r\n"), "\t", 4)
		if got, want := outcome(t, decode(f[0]), decode(f[1]), decode(f[2])), decode(f[3]); got != want {
			t.Errorf("%s on %q: got %q, want %q", f[0], f[1], got, want)
		}
	}
}

func compile(t *testing.T, pattern string, flags Flags) *Regexp {
	t.Helper()
	re, err := Compile(pattern, flags)
	if err != nil {
		t.Fatal(err)
	}
	return re
}

func TestFindFromAndFlags(t *testing.T) {
	for _, c := range []struct {
		pattern string
		flags   Flags
		s       string
		from    int
		want    []int
	}{
		{"é", 0, "éé", 1, []int{2, 4}},
		{"", 0, "😀a", 1, []int{4, 4}},
		{"(?<=a)(x)?b", 0, "abab", 3, []int{3, 4, -1, -1}},
		{"^b", 0, "ab", 1, nil},
		{"a*", 0, "a", 2, nil},
		{"^b.c$", IgnoreCase | DotAll | Multiline, "a\nB\nC\nd", 0, []int{2, 5}},
		{"é", IgnoreCase, "É", 0, nil},
		{"é", IgnoreCase | UnicodeCase, "É", 0, []int{0, 2}},
	} {
		if got, err := compile(t, c.pattern, c.flags).Find(c.s, c.from); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestCharactersStayWhole(t *testing.T) {
	re := compile(t, "", 0)
	if got, err := re.Split([]string{"kept"}, "😀é", 9); err != nil || !slices.Equal(got, []string{"kept", "😀", "é", ""}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLiteralsNeedNoEngine(t *testing.T) {
	for pattern, want := range map[string]string{" ": " ", `\|`: "|", `\Qa.b\E\t`: "a.b\t", "(?i)1": "1", "(?i)a": "", "a+": "", "(a)": ""} {
		if re := compile(t, pattern, 0); re.literal != want || (re.engine == nil) != (want != "") {
			t.Errorf("%s: the literal is %q, want %q", pattern, re.literal, want)
		}
	}
}

func TestErrorsSayWhatAndWhere(t *testing.T) {
	for pattern, want := range map[string]string{
		"*":                       `write \* for the character itself (at character 1)`,
		`\Qé.\E(a`:                `no closing ")" (at character 8)`,
		`\p{Alfa}`:                `unknown character property "Alfa"`,
		`\N{SPACE}`:               "not supported",
		strings.Repeat("(", 9999): "nest more than",
	} {
		if _, err := Compile(pattern, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", pattern, err, want)
		}
	}
	if _, err := compile(t, "(a|bc)*d", 0).Matches(strings.Repeat("a", maxBacktrack) + "d"); !errors.Is(err, errTooDeep) {
		t.Errorf("deep backtracking gave %v", err)
	}
}
