package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/millrace-project/millrace/internal/store/lsm"
)

// Draft is changes to tables, of any size, that commit together. Until then they are in
// temporary files, and no other writer waits for them. A commit has these steps:
//
//  1. Lock the tables against other commits.
//  2. If one has changed since the draft began, make the draft's changes to it again.
//  3. Copy the new segments and log blocks into the database, in turns with other
//     writers. No reader sees them yet, and after a crash the next commit removes them.
//  4. Publish them, with the positions, in one short transaction.
//
// A Draft is used from one goroutine at a time, and must be closed.
type Draft struct {
	// View is the store as it was when the draft began, without the draft's changes.
	View *View
	// Warn, if set, is told of a failure to tidy up after the commit.
	Warn func(error)

	store     *Store
	writers   map[int64]*writer
	positions []savedPosition
	scratch   scratch
	// edit, if set, makes the changes again in step 2. Otherwise each writer's journal does.
	edit func(*Draft) error
	// broken is the error of a change that was left half made.
	broken error
}

// writer is a draft's changes to one table.
type writer struct {
	draft *Draft
	table *Table
	// Extent is the table's with the changes, and base is that without them.
	Extent
	base Extent

	// tree has the rows of a keyed table, once they are needed.
	tree     *lsm.Tree
	segments *draftSegments
	pending  pendingBlock
	blocks   []draftBlock
	// tallies are the changes to each partition: since the last truncate, if truncated is set.
	tallies   map[int64]tally
	truncated bool
	journal   []change
}

// change is something done to a table.
type change func(context.Context, *writer) error

type tally struct{ rows, bytes int64 }

// Begin starts a draft. It waits for no one.
func (s *Store) Begin(ctx context.Context) (*Draft, error) {
	v, err := s.View(ctx)
	if err != nil {
		return nil, err
	}
	return &Draft{View: v, store: s, writers: map[int64]*writer{}, scratch: scratch{dir: s.tempDir()}}, nil
}

// tempDir is beside the database, since the system's own may be in memory.
func (s *Store) tempDir() string { return filepath.Join(s.dir, "tmp") }

// Edit commits the changes that edit makes to a draft. If another writer changes one
// of its tables first, edit is called again, so it may act on what it has read of them.
func (s *Store) Edit(ctx context.Context, edit func(*Draft) error) error {
	d, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	defer d.Close()
	d.edit = edit
	if err := edit(d); err != nil {
		return err
	}
	return d.Commit(ctx)
}

// Close discards whatever was not committed.
func (d *Draft) Close() error {
	err := errors.Join(d.View.Close(), d.scratch.close())
	for _, w := range d.writers {
		err = errors.Join(err, w.close())
	}
	return err
}

func (w *writer) close() error {
	if w.segments == nil {
		return nil
	}
	return w.segments.files.close()
}

// changeTable makes a change that may fail halfway, after which the draft can only be closed.
// again is the same change, for a table that other writers have changed meanwhile.
func (d *Draft) changeTable(ctx context.Context, t *Table, first, again change) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if d.broken != nil {
		return d.broken
	}
	w, err := d.writer(ctx, t)
	if err == nil {
		w.journal = append(w.journal, again)
		err = w.apply(ctx, first)
	}
	d.broken = d.store.explain(err)
	return d.broken
}

func (w *writer) apply(ctx context.Context, c change) error {
	if err := c(ctx, w); err != nil {
		return w.table.explain(err)
	}
	return w.flush()
}

func (d *Draft) writer(ctx context.Context, t *Table) (*writer, error) {
	if w := d.writers[t.id]; w != nil {
		if w.Version != t.Version() {
			return nil, t.changedMeanwhile()
		}
		return w, nil
	}
	e, err := d.View.current(ctx, t)
	if err != nil {
		return nil, err
	}
	w := &writer{draft: d, table: t, Extent: e, base: e, tallies: map[int64]tally{}}
	d.writers[t.id] = w
	return w, nil
}

// Commit makes the changes visible and durable, and closes the draft.
// Then it compacts the partitioned tables in which enough has changed.
func (d *Draft) Commit(ctx context.Context) error {
	leftGarbage, err := d.commit(ctx)
	_ = d.Close() // it has only temporary files and a view
	if err != nil {
		return d.store.explain(err)
	}
	if leftGarbage {
		warnOfGarbage(d.Warn, d.store.collectGarbage(ctx, slices.Collect(maps.Keys(d.writers))...))
	}
	for _, w := range d.writers {
		if w.table.Partition != nil {
			warnOfFiles(d.Warn, w.table.Name, d.store.compact(ctx, w.table.Name, ifDue))
		}
	}
	return nil
}

func (d *Draft) commit(ctx context.Context) (leftGarbage bool, err error) {
	if err := d.finish(); err != nil {
		return false, err
	}
	// Taking the locks in order keeps two drafts from waiting for each other.
	for _, id := range slices.Sorted(maps.Keys(d.writers)) {
		lock, err := d.store.lockFairly(ctx, fmt.Sprint("commit-", id))
		if err != nil {
			return false, err
		}
		defer lock.Close()
	}
	if err := d.catchUp(ctx); err != nil {
		return false, err
	}
	err = d.store.inTurns(func(t *turns) error {
		for _, w := range d.writers {
			if err := w.copyIn(ctx, t); err != nil {
				return err
			}
		}
		return t.step(ctx, func(tx *Tx) (err error) {
			leftGarbage, err = d.publish(ctx, tx)
			return err
		})
	})
	return leftGarbage, err
}

// finish writes out what the trees hold in memory, and ends the view.
func (d *Draft) finish() error {
	if d.broken != nil {
		return d.broken
	}
	for _, w := range d.writers {
		if w.tree == nil {
			continue
		}
		if err := w.tree.Flush(); err != nil {
			return w.table.explain(err)
		}
		if err := w.tree.Shrink(w.Rows); err != nil {
			return w.table.explain(err)
		}
	}
	return d.View.Close()
}

// catchUp makes the changes again on each table that is no longer as the draft found it.
func (d *Draft) catchUp(ctx context.Context) error {
	if len(d.writers) == 0 {
		return nil
	}
	v, err := d.store.View(ctx)
	if err != nil {
		return err
	}
	d.View = v
	var stale []*writer
	for _, w := range d.writers {
		now, err := v.Extent(ctx, w.table)
		if err != nil {
			return err
		}
		if now.Version != w.base.Version || now.LogEnd != w.base.LogEnd || now.epoch != w.base.epoch {
			stale = append(stale, w)
		}
	}
	if stale != nil && d.edit != nil {
		for _, w := range d.writers {
			d.discard(w)
		}
		d.positions = nil
		return errors.Join(d.edit(d), d.finish())
	}
	for _, w := range stale {
		d.discard(w)
		if err := d.replay(ctx, w); err != nil {
			return err
		}
	}
	return d.finish()
}

func (d *Draft) discard(w *writer) {
	_ = w.close() // it has only temporary files
	delete(d.writers, w.table.id)
}
