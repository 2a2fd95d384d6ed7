package config

import (
	"slices"

	"github.com/millrace-project/millrace/abi"
)

// SplitOptions parts the options that are declared from the rest.
func SplitOptions(declared []abi.Option, given abi.Map) (known, rest abi.Map) {
	for _, e := range given {
		if slices.ContainsFunc(declared, func(o abi.Option) bool { return o.Name == e.Key || slices.Contains(o.Aliases, e.Key) }) {
			known = append(known, e)
		} else {
			rest = append(rest, e)
		}
	}
	return known, rest
}
