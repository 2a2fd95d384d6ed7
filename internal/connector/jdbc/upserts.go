package jdbc

import "slices"

// Upserts reports whether a row that the sink is given twice replaces itself.
func (s *sink) Upserts() bool {
	return s.query == "" && !slices.ContainsFunc(s.targets, func(t *target) bool { return t.key == nil })
}
