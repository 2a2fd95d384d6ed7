package javaregex

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzCompile checks that matches are well formed, that a quoted text matches itself, and that
// the syntax which Java shares with Go finds what Go's regexp finds.
func FuzzCompile(f *testing.F) {
	for _, pattern := range []string{`(a|b)c+?\d{1,2}`, `[^a-c]\w*$`, `(?<n>é+)\k<n>`, `(?ix) \p{L}++ # c`, `[a-z&&[^b]]`, `(?<=a)\Qb\E|\x{1F600}`, `(`} {
		f.Add(pattern, "abc12 éé😀")
	}
	// Repeated groups are left out: the two differ on an iteration that matches nothing.
	shared := regexp.MustCompile(`^(?:(?:[a-z0-9é ,.]|\\[dwDW.]|\[\^?(?:[a-z0-9é](?:-[a-z0-9])?)+\])(?:(?:[*+?]|\{\d(?:,[1-9]?)?\})\??)?|[()|^$])*$`)
	f.Fuzz(func(t *testing.T, pattern, s string) {
		if !utf8.ValidString(pattern) || !utf8.ValidString(s) || len(pattern) > 60 || len(s) > 20 {
			return
		}
		quoted, err := Compile(`\Q`+strings.ReplaceAll(s, `\E`, `\E\\E\Q`)+`\E`, 0)
		if err != nil {
			t.Fatal(err)
		}
		if ok, err := quoted.Matches(s); !ok {
			t.Fatalf("%q, quoted, does not match itself: %v", s, err)
		}
		theirs, _ := regexp.Compile(pattern)
		comparable := theirs != nil && shared.MatchString(pattern) && !strings.ContainsAny(s, "\r\n\u0085\u2028\u2029")
		re, err := Compile(pattern, 0)
		if err != nil {
			if comparable {
				t.Fatalf("%q: %v", pattern, err)
			}
			return
		}
		match, err := re.Find(s, 0)
		if err != nil {
			return // out of steps
		}
		for i := 0; i < len(match); i += 2 {
			if start, end := match[i], match[i+1]; start >= 0 && (start > end || end > len(s) || !utf8.ValidString(s[start:end])) {
				t.Fatalf("%q in %q: %v", pattern, s, match)
			}
		}
		if comparable && !slices.Equal(match, theirs.FindStringSubmatchIndex(s)) {
			t.Fatalf("%q in %q: %v, but Go finds %v", pattern, s, match, theirs.FindStringSubmatchIndex(s))
		}
		same, err := re.Template("$0")
		if err != nil {
			t.Fatal(err)
		}
		if replaced, err := re.Replace(s, same, false); err == nil && replaced != s {
			t.Fatalf("%q: replacing each match of %q by itself gives %q", pattern, s, replaced)
		}
	})
}
