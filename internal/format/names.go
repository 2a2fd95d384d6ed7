package format

import (
	"slices"
	"strconv"
)

// UniqueNames gives a name to each column that lacks one of its own: column_3 for an empty third, and id_3 for a second id.
func UniqueNames(given []string) []string {
	owner := make(map[string]int, len(given))
	for i, name := range slices.Backward(given) {
		owner[name] = i + 1
	}
	names := slices.Clone(given)
	for i, name := range given {
		if name != "" && owner[name] == i+1 {
			continue
		}
		if name == "" {
			names[i] = "column"
		}
		for taken := true; taken; taken = owner[names[i]] != 0 {
			names[i] += "_" + strconv.Itoa(i+1)
		}
		owner[names[i]] = i + 1
	}
	return names
}
