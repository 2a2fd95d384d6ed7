package store

import (
	"context"
	"database/sql"
	"fmt"
)

// isDropped is SQL that is true of a table that waits to be deleted. No table's own name has a $.
const isDropped = "folded LIKE '$%'"

// garbage has the statements that each delete a little of what no reader can reach of table ?1.
var garbage = []string{
	`DELETE FROM segments WHERE id = (SELECT segments.id FROM tables CROSS JOIN segments ON table_id = tables.id
		WHERE tables.id = ?1 AND (state = 'retired' OR ` + isDropped + `))`,

	`DELETE FROM log WHERE rowid IN (SELECT rowid FROM log
		WHERE table_id = ?1 AND first < (SELECT log_kept FROM tables WHERE id = ?1) LIMIT 16)`,

	// The last commit that expired stays on record, so that a time before it is known to be gone.
	`DELETE FROM commits WHERE table_id = ?1 AND first IN (SELECT first FROM commits WHERE table_id = ?1 AND first <
		(SELECT max(first) FROM commits WHERE table_id = ?1 AND first < (SELECT log_start FROM tables WHERE id = ?1)) LIMIT 1000)`,

	`DELETE FROM tables WHERE id = ?1 AND ` + isDropped,
}

// collectGarbage frees the room of a table's merged segments and expired log blocks or, if it is dropped, all of it.
// That takes as long as they are large, so a commit only marks them. What a crash leaves, the next call takes.
func (s *Store) collectGarbage(ctx context.Context, tables ...int64) error {
	return s.inTurns(func(t *turns) error {
		for _, id := range tables {
			for _, statement := range garbage {
				if err := t.repeat(ctx, statement, id); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// collectDropped is collectGarbage for every dropped table.
func (s *Store) collectDropped(ctx context.Context) error {
	ids, err := queryAll(ctx, s.db, func(rows *sql.Rows) (id int64, err error) {
		err = rows.Scan(&id)
		return id, err
	}, "SELECT id FROM tables WHERE "+isDropped)
	if err != nil {
		return err
	}
	return s.collectGarbage(ctx, ids...)
}

func warnOfGarbage(warn func(error), err error) {
	if err != nil && warn != nil {
		warn(fmt.Errorf("the room of deleted rows is not free yet: %w", err))
	}
}
