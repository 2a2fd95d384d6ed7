package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/gofrs/flock"
)

// Tx is a write transaction. As a View it sees its own writes. A store has one
// at a time, so hold it briefly; and always Close it.
type Tx struct {
	*View
	// Warn, if set, is told of a compaction that failed after Commit had succeeded.
	Warn func(error)

	lock    *flock.Flock
	writers map[int64]*writer
	dropped []string
}

// writer is what a transaction knows of a table that it changes.
type writer struct {
	tx    *Tx
	table *Table
	Extent
	// began is the log's end when the transaction began.
	began   int64
	pending pendingBlock
	// tallies are the changes to each partition, written at the commit.
	tallies map[int64]tally
}

type tally struct{ rows, bytes int64 }

// Begin waits its turn among the writers of every process.
func (s *Store) Begin(ctx context.Context) (*Tx, error) {
	lock, err := s.lockWrites(ctx)
	if err != nil {
		return nil, s.explain(err)
	}
	tx, err := s.db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return nil, errors.Join(s.explain(err), lock.Close())
	}
	return &Tx{View: s.newView(tx), lock: lock, writers: map[int64]*writer{}}, nil
}

// Change runs change in one write transaction, and commits unless it fails.
func (s *Store) Change(ctx context.Context, change func(*Tx) error) error {
	tx, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := change(tx); err != nil {
		return s.explain(err)
	}
	return tx.Commit(ctx)
}

// Close discards whatever was not committed.
func (tx *Tx) Close() error {
	err := tx.View.Close()
	if tx.broken != nil {
		err = nil // after a full disk SQLite has rolled back by itself
	}
	return errors.Join(err, tx.lock.Close())
}

// exec is never interrupted, since that would roll back behind the transaction's back.
func (tx *Tx) exec(ctx context.Context, query string, args ...any) error {
	_, err := tx.tx.ExecContext(context.WithoutCancel(ctx), query, args...)
	return err
}

// change makes a change that may fail halfway, after which the transaction can only be closed.
func (tx *Tx) change(ctx context.Context, apply func(context.Context) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if tx.broken == nil {
		tx.broken = tx.store.explain(apply(context.WithoutCancel(ctx)))
	}
	return tx.broken
}

// changeTable is change for one table, whose extent it then saves.
func (tx *Tx) changeTable(ctx context.Context, t *Table, apply func(context.Context, *writer) error) error {
	return tx.change(ctx, func(ctx context.Context) error {
		w, err := tx.writer(ctx, t)
		if err != nil {
			return err
		}
		if err := apply(ctx, w); err != nil {
			return err
		}
		return w.save(ctx)
	})
}

func (tx *Tx) writer(ctx context.Context, t *Table) (*writer, error) {
	if w := tx.writers[t.id]; w != nil {
		if w.Version != t.Version() {
			return nil, t.changedMeanwhile()
		}
		return w, nil
	}
	e, err := tx.current(ctx, t)
	if err != nil {
		return nil, err
	}
	w := &writer{tx: tx, table: t, Extent: e, began: e.LogEnd, tallies: map[int64]tally{}}
	tx.writers[t.id] = w
	return w, nil
}

func (w *writer) save(ctx context.Context) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	return w.tx.exec(ctx, "UPDATE tables SET ("+extentColumns+") = (?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
		w.Version, w.LogStart, w.LogEnd, w.Rows, w.Bytes, w.liveFrom, w.epoch, w.filesEpoch, w.compacted, w.table.id)
}

func (w *writer) finish(ctx context.Context) error {
	if tree := w.tx.trees[w.table.id]; tree != nil {
		if err := tree.Flush(); err != nil {
			return err
		}
		if err := tree.Shrink(w.Rows); err != nil {
			return err
		}
	}
	if w.LogEnd > w.began {
		if err := w.stamp(ctx); err != nil {
			return err
		}
	}
	for ordinal, change := range w.tallies {
		if err := w.tx.exec(ctx, `INSERT INTO partitions VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
			SET row_count = row_count + excluded.row_count, row_bytes = row_bytes + excluded.row_bytes`,
			w.table.id, ordinal, change.rows, change.bytes); err != nil {
			return err
		}
	}
	if err := w.expire(ctx); err != nil {
		return err
	}
	return w.save(ctx)
}

// Commit makes the changes visible and durable. Then, with the store free for
// other writers, it compacts the partitioned tables in which enough has changed.
func (tx *Tx) Commit(ctx context.Context) error {
	if err := tx.commit(ctx); err != nil {
		return err
	}
	warn := func(name string, err error) {
		if err != nil && tx.Warn != nil {
			tx.Warn(fmt.Errorf("the Parquet files of table %q are not up to date: %w", name, err))
		}
	}
	for _, name := range tx.dropped {
		warn(name, tx.store.compact(ctx, name, onlySweep))
	}
	for _, w := range tx.writers {
		if w.table.Partition != nil {
			warn(w.table.Name, tx.store.compact(ctx, w.table.Name, ifDue))
		}
	}
	return nil
}

func (tx *Tx) commit(ctx context.Context) error {
	err := tx.change(ctx, func(ctx context.Context) error {
		for _, w := range tx.writers {
			if err := w.finish(ctx); err != nil {
				return err
			}
		}
		return tx.tx.Commit()
	})
	return errors.Join(err, tx.Close())
}
