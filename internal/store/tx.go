package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"
)

// turnTime is how long a writer with much to do keeps the others waiting at a time.
const turnTime = 100 * time.Millisecond

// Tx is a write transaction. As a View it sees its own writes. Every other writer
// waits for it, so it must do nothing slow: rows are changed in a Draft.
type Tx struct {
	*View
	// Warn, if set, is told of a failure to tidy up after the commit.
	Warn func(error)

	lock    *flock.Flock
	dropped []string
}

// begin waits its turn among the writers of every process.
func (s *Store) begin(ctx context.Context) (*Tx, error) {
	lock, err := s.lockFairly(ctx, "write")
	if err != nil {
		return nil, s.explain(err)
	}
	tx, err := s.db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return nil, errors.Join(s.explain(err), lock.Close())
	}
	return &Tx{View: s.newView(tx), lock: lock}, nil
}

// Change runs change in one write transaction, and commits unless it fails.
func (s *Store) Change(ctx context.Context, change func(*Tx) error) error {
	tx, err := s.begin(ctx)
	if err != nil {
		return err
	}
	defer tx.close()
	if err := change(tx); err != nil {
		return s.explain(err)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := tx.commit(); err != nil {
		return err
	}
	for _, name := range tx.dropped {
		warnOfFiles(tx.Warn, name, s.compact(ctx, name, onlySweep))
		warnOfGarbage(tx.Warn, s.collectDropped(ctx))
	}
	return nil
}

func warnOfFiles(warn func(error), table string, err error) {
	if err != nil && warn != nil {
		warn(fmt.Errorf("the Parquet files of table %q are not up to date: %w", table, err))
	}
}

// close discards whatever was not committed.
func (tx *Tx) close() {
	_ = tx.Close() // after a full disk SQLite has rolled back by itself
	_ = tx.lock.Close()
}

// commit gives up the lock first. SQLite's own lock then holds the next writer back for
// the commit, but not for the copying of the write-ahead log that may follow it.
func (tx *Tx) commit() error {
	if err := tx.lock.Close(); err != nil {
		return err
	}
	return tx.store.explain(tx.tx.Commit())
}

// exec is never interrupted, since that would roll back behind the transaction's back.
func (tx *Tx) exec(ctx context.Context, query string, args ...any) error {
	_, err := tx.tx.ExecContext(context.WithoutCancel(ctx), query, args...)
	return err
}

// turns is a series of transactions for long work, between which other writers get in.
// A crash may come between any two steps, so each must leave the store as readers expect it.
type turns struct {
	store *Store
	tx    *Tx
	began time.Time
}

// inTurns runs work, and commits its last steps unless it fails.
func (s *Store) inTurns(work func(*turns) error) error {
	t := &turns{store: s}
	err := work(t)
	if t.tx == nil {
		return s.explain(err)
	}
	defer t.tx.close()
	if err != nil {
		return s.explain(err)
	}
	return t.tx.commit()
}

// step runs a short piece of work within one transaction.
func (t *turns) step(ctx context.Context, work func(*Tx) error) (err error) {
	if t.tx != nil && time.Since(t.began) >= t.store.turnTime {
		if err := t.tx.commit(); err != nil {
			return err
		}
		t.tx = nil
	}
	if t.tx == nil {
		if t.tx, err = t.store.begin(ctx); err != nil {
			return err
		}
		t.began = time.Now()
	}
	return work(t.tx)
}

// repeat runs a statement, a step each time, until it changes no row.
func (t *turns) repeat(ctx context.Context, statement string, args ...any) error {
	for changed := int64(1); changed > 0; {
		err := t.step(ctx, func(tx *Tx) error {
			result, err := tx.tx.ExecContext(context.WithoutCancel(ctx), statement, args...)
			if err == nil {
				changed, err = result.RowsAffected()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
