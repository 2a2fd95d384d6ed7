// Package suggest words the error for a name that is not among the known ones.
package suggest

import (
	"fmt"
	"strings"
)

const (
	maxListed = 30
	// maxCompared keeps the quadratic comparison away from huge names.
	maxCompared = 100
)

// Unknown returns an error that names the nearest known name, or else lists them.
func Unknown(what, name string, known []string) error {
	if hint := Hint(name, known); hint != "" || len(known) == 0 {
		return fmt.Errorf("unknown %s %q%s", what, name, hint)
	}
	return fmt.Errorf("unknown %s %q; choose from %s", what, name, List(known))
}

// UnknownAll is Unknown for each of several names, in one error. It returns nil for none.
func UnknownAll(what string, names, known []string) error {
	var distinct []string
	seen := map[string]bool{}
	for _, name := range names {
		if !seen[name] {
			seen[name], distinct = true, append(distinct, name)
		}
	}
	switch len(distinct) {
	case 0:
		return nil
	case 1:
		return Unknown(what, names[0], known)
	}
	choices := ""
	for i, name := range distinct {
		hint := ""
		if i < maxListed { // a hint compares the name with every known one
			hint = Hint(name, known)
		}
		if distinct[i] = fmt.Sprintf("%q", name); hint != "" {
			distinct[i] += " (" + strings.TrimPrefix(hint, "; ") + ")"
		} else if choices == "" && len(known) > 0 {
			choices = "; choose from " + List(known)
		}
	}
	return fmt.Errorf("unknown %ss %s%s", what, strings.Join(distinct, ", "), choices)
}

// List joins names with commas, cutting a long list short.
func List(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}

// Hint returns `; did you mean "x"?` if a known name is near enough, or "".
func Hint(name string, known []string) string {
	if len(name) > maxCompared {
		return ""
	}
	best, limit := "", min(len(name)/3, 3)
	for _, k := range known {
		if len(k) > maxCompared {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(k)); d <= limit {
			best, limit = k, d-1
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// distance counts the insertions, deletions, changes and swaps from a to b.
func distance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, row[j]+1, last[j+1]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
