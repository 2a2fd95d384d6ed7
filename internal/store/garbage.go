package store

import (
	"context"
	"fmt"
)

// isDropped is SQL that is true of a table that waits to be deleted. No table's own name has a $.
const isDropped = "folded LIKE '$%'"

// garbage has the statements that each delete a little of what no reader can reach.
var garbage = []string{
	`DELETE FROM segments WHERE id = (SELECT id FROM segments
		WHERE state = 'retired' OR table_id IN (SELECT id FROM tables WHERE ` + isDropped + `) LIMIT 1)`,

	`DELETE FROM log WHERE rowid IN (SELECT log.rowid FROM tables CROSS JOIN log ON table_id = id AND first < log_kept LIMIT 16)`,

	// The last commit that expired stays on record, so that a time before it is known to be gone.
	`DELETE FROM commits WHERE (table_id, first) IN (SELECT table_id, first FROM tables CROSS JOIN commits ON table_id = id
		AND first < (SELECT max(first) FROM commits WHERE table_id = id AND first < log_start) LIMIT 1000)`,

	`DELETE FROM tables WHERE ` + isDropped + ` AND NOT EXISTS (SELECT 1 FROM log WHERE table_id = tables.id)
		AND NOT EXISTS (SELECT 1 FROM segments WHERE table_id = tables.id)`,
}

// collectGarbage frees the room of merged segments, expired log blocks and dropped tables.
// That takes as long as they are large, so a commit only marks them. What a crash leaves, the next call takes.
func (s *Store) collectGarbage(ctx context.Context, warn func(error)) {
	err := s.inTurns(func(t *turns) error {
		for _, statement := range garbage {
			if err := t.repeat(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && warn != nil {
		warn(fmt.Errorf("the room of deleted rows is not free yet: %w", err))
	}
}
