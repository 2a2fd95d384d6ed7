package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
)

// copyIn puts the writer's segments and log blocks into the database, where no reader looks for them yet.
func (w *writer) copyIn(ctx context.Context, t *turns) error {
	id := w.table.id
	// A commit that was killed may have left some of its own.
	const leftSegment = "DELETE FROM segments WHERE id = (SELECT id FROM segments WHERE table_id = ? AND state = 'draft')"
	if err := t.repeat(ctx, leftSegment, id); err != nil {
		return err
	}
	const leftBlocks = "DELETE FROM log WHERE rowid IN (SELECT rowid FROM log WHERE table_id = ? AND first >= ? LIMIT 16)"
	if err := t.repeat(ctx, leftBlocks, id, w.base.LogEnd); err != nil {
		return err
	}
	var steps []func(*Tx) error
	for _, s := range w.newSegments() {
		steps = append(steps, func(tx *Tx) error { return tx.insertSegment(ctx, id, s, w.segments.files) })
	}
	for _, b := range w.blocks {
		steps = append(steps, func(tx *Tx) error { return w.insertBlock(ctx, tx, b) })
	}
	var checked *Tx
	for _, step := range steps {
		err := t.step(ctx, func(tx *Tx) error {
			if tx != checked { // the table may have been dropped between two turns
				if _, err := tx.Extent(ctx, w.table); err != nil {
					return err
				}
				checked = tx
			}
			return step(tx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// publish makes what was copied in part of the tables. It reports whether anything became garbage.
func (d *Draft) publish(ctx context.Context, tx *Tx) (leftGarbage bool, err error) {
	for _, w := range d.writers {
		left, err := w.publish(ctx, tx)
		if err != nil {
			return false, err
		}
		leftGarbage = leftGarbage || left
	}
	for _, p := range d.positions {
		if err := tx.savePosition(ctx, p); err != nil {
			return false, err
		}
	}
	return leftGarbage, nil
}

func (w *writer) publish(ctx context.Context, tx *Tx) (leftGarbage bool, err error) {
	now, err := tx.Extent(ctx, w.table)
	if err != nil {
		return false, err
	}
	// Only the fields that a compaction sets can have changed since the table was locked.
	err = tx.exec(ctx, "UPDATE tables SET (version, log_end, row_count, row_bytes, live_from, epoch) = (?, ?, ?, ?, ?, ?) WHERE id = ?",
		w.Version, w.LogEnd, w.Rows, w.Bytes, w.liveFrom, w.epoch, w.table.id)
	if err != nil {
		return false, err
	}
	for v := now.Version + 1; v <= w.Version; v++ {
		if err := tx.saveVersion(ctx, w.table, v); err != nil {
			return false, err
		}
	}
	for _, save := range []func(context.Context, *Tx) error{w.saveSegments, w.saveTallies, w.stamp} {
		if err := save(ctx, tx); err != nil {
			return false, err
		}
	}
	expired, err := tx.expire(ctx, w.table, now.LogEnd)
	return expired || w.segments != nil && w.segments.retired != nil, err
}

func (w *writer) saveSegments(ctx context.Context, tx *Tx) error {
	if w.segments == nil {
		return nil
	}
	if w.segments.retired != nil {
		ids, _ := json.Marshal(w.segments.retired) // integers always can
		const retire = "UPDATE segments SET state = 'retired' WHERE id IN (SELECT value FROM json_each(?))"
		if err := tx.exec(ctx, retire, string(ids)); err != nil {
			return err
		}
	}
	return tx.exec(ctx, "UPDATE segments SET state = 'live' WHERE table_id = ? AND state = 'draft'", w.table.id)
}

func (w *writer) saveTallies(ctx context.Context, tx *Tx) error {
	if w.truncated {
		if err := tx.exec(ctx, "DELETE FROM partitions WHERE table_id = ?", w.table.id); err != nil {
			return err
		}
	}
	var rows [][]any
	for ordinal, change := range w.tallies {
		rows = append(rows, []any{w.table.id, ordinal, change.rows, change.bytes})
	}
	const add = " ON CONFLICT DO UPDATE SET row_count = row_count + excluded.row_count, row_bytes = row_bytes + excluded.row_bytes"
	return tx.execRows(ctx, "INSERT INTO partitions VALUES ", "(?,?,?,?)", add, rows)
}

// stamp gives the commit's rows the time of day, or just after the commit before if the clock went back.
func (w *writer) stamp(ctx context.Context, tx *Tx) error {
	if w.LogEnd == w.base.LogEnd {
		return nil
	}
	return tx.exec(ctx, `INSERT INTO commits VALUES (?1, ?2, max(?3,
		coalesce((SELECT micros + 1 FROM commits WHERE table_id = ?1 ORDER BY first DESC LIMIT 1), ?3)))`,
		w.table.id, w.base.LogEnd, tx.store.now().UnixMicro())
}

// expire gives up the commits before an offset that are past the table's retention, and that no scan needs.
func (tx *Tx) expire(ctx context.Context, t *Table, before int64) (expired bool, err error) {
	retention, err := retentionOf(t.Schema)
	if err != nil || retention == 0 {
		return false, err
	}
	e, err := tx.Extent(ctx, t)
	if err != nil {
		return false, err
	}
	start, err := tx.OffsetAt(ctx, t, tx.store.now().Add(-retention).UnixMicro())
	if err != nil {
		return false, err
	}
	start = min(start, before)
	if t.Partition != nil {
		start = min(start, e.compacted)
	}
	if start <= e.LogStart {
		return false, nil
	}
	kept := start
	if !t.keyed() {
		kept = min(start, e.liveFrom)
	}
	return true, tx.exec(ctx, "UPDATE tables SET log_start = ?, log_kept = ? WHERE id = ?", start, kept, t.id)
}

// execRows runs a statement that has an item for each row, in as few pieces as it can.
func (tx *Tx) execRows(ctx context.Context, head, item, tail string, rows [][]any) error {
	ctx = context.WithoutCancel(ctx)
	return tx.inStatements(ctx, statementKey{head, item, tail, len(rows)}, func(stmt *sql.Stmt, start, end int) error {
		_, err := stmt.ExecContext(ctx, slices.Concat(rows[start:end]...)...)
		return err
	})
}
