package statement

import (
	"context"
	"maps"
	"slices"
)

func (s *Session) showTypes(ctx context.Context) error {
	set, err := s.Types.Load(ctx)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, name := range slices.Sorted(maps.Keys(set.Types)) {
		rows = append(rows, []any{name, set.Types[name].Declared(), set.Source(name)})
	}
	return s.show(ctx, "name STRING, definition STRING, source STRING", rows)
}
