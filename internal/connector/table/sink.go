package table

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

// session is the draft that a job's Table sinks share, so that they commit together.
type session struct {
	// tables has the stream that goes to each table.
	tables map[string]catalog.ID
	store  *store.Store
	// draft is nil between a commit and the next write.
	draft *store.Draft
	// flushed has the sinks whose Commit is yet to come in this round. The last one commits.
	flushed map[*sink]bool
	// abandoned is set if the job ended with changes that were not committed.
	abandoned bool
}

func sessionOf(s *pipeline.Setup) *session {
	const key = "Table sinks"
	shared, ok := s.Shared[key].(*session)
	if !ok {
		shared = &session{tables: map[string]catalog.ID{}, flushed: map[*sink]bool{}}
		s.Shared[key] = shared
	}
	return shared
}

type sink struct {
	*session
	setup   *pipeline.Setup
	home    *store.Home
	targets []*target
	// committed is set once this run has committed.
	committed bool
}

func (k *sink) begin(ctx context.Context) (err error) {
	if k.draft == nil {
		if k.draft, err = k.store.Begin(ctx); err == nil {
			k.draft.Warn = k.setup.Warn
		}
	}
	return err
}

func (k *sink) end(ctx context.Context) error {
	draft := k.draft
	if draft == nil {
		return nil
	}
	k.draft = nil
	return draft.Commit(ctx)
}

// join returns a stream's target, ready for changes in k.draft.
func (k *sink) join(ctx context.Context, stream int) (*target, error) {
	if err := k.begin(ctx); err != nil {
		return nil, err
	}
	return k.targets[stream], k.targets[stream].join(ctx, k.draft)
}

func (k *sink) Open(ctx context.Context) (err error) {
	if k.store, err = k.home.Open(ctx); err != nil {
		return err
	}
	if !slices.ContainsFunc(k.targets, func(t *target) bool { return !t.isReady() }) {
		return nil
	}
	err = k.store.Change(ctx, func(tx *store.Tx) error {
		// Another process may have made a table since the plan.
		if err := k.fit(ctx, tx.View); err != nil {
			return err
		}
		for _, t := range k.targets {
			if err := t.create(ctx, tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, t := range k.targets {
		if t.isReady() {
			continue
		}
		if err := k.begin(ctx); err != nil {
			return err
		}
		if t.table, err = k.draft.Alter(ctx, t.table, catalog.Compare(t.table.Schema, t.wanted.schema, nil)); err != nil {
			return err
		}
	}
	return k.end(ctx)
}

func (k *sink) Encode(stream int, rows *changelog.Batch) (func(context.Context) error, error) {
	b := k.targets[stream].bound.Load()
	changes, err := b.prepare(rows)
	return func(ctx context.Context) error {
		t, err := k.join(ctx, stream)
		if err != nil {
			return err
		}
		if now := t.bound.Load(); now != b { // another process has altered the table
			b = now
			if changes, err = b.prepare(rows); err != nil {
				return err
			}
		}
		_, err = k.draft.Write(ctx, t.table, changes, b.rules)
		return err
	}, err
}

func (k *sink) Write(ctx context.Context, stream int, b *changelog.Batch) error {
	write, err := k.Encode(stream, b)
	if err != nil {
		return err
	}
	return write(ctx)
}

func (k *sink) CanTruncate(int) bool { return true }

func (k *sink) Truncate(ctx context.Context, stream int) error {
	t, err := k.join(ctx, stream)
	if err == nil {
		err = k.draft.Truncate(ctx, t.table)
	}
	return err
}

func (k *sink) Evolve(ctx context.Context, stream int, d catalog.Diff) error {
	if t := k.targets[stream]; k.setup.Ahead && t.checked == nil && t.hasMade(d) {
		return nil
	}
	t, err := k.join(ctx, stream)
	if err != nil {
		return err
	}
	return t.evolve(ctx, k.draft, d)
}

func (k *sink) Finder(ctx context.Context, stream int) changes.Finder {
	return k.targets[stream].newFinder(ctx, k.store)
}

func (k *sink) Flush(ctx context.Context) error {
	k.flushed[k] = true
	for i, t := range k.targets {
		if t.closeView(); !t.refill {
			continue
		}
		if _, err := k.join(ctx, i); err != nil { // a rebuild that wrote no row still empties it
			return err
		}
	}
	return nil
}

func (k *sink) Checkpoint(ctx context.Context, checkpoint []byte) error {
	if err := k.begin(ctx); err != nil {
		return err
	}
	tables := make([]*store.Table, len(k.targets))
	for i, t := range k.targets {
		tables[i] = t.table
	}
	k.draft.SavePosition(k.setup.Job, sinkID(k.setup), tables, checkpoint)
	return k.Commit(ctx)
}

func (k *sink) Commit(ctx context.Context) error {
	k.committed = true
	if delete(k.flushed, k); len(k.flushed) > 0 {
		return nil
	}
	err := k.end(ctx)
	k.abandoned = err != nil
	return err
}

// Close also brings the Parquet files up to date, unless the job failed.
func (k *sink) Close() (err error) {
	if k.draft != nil {
		err, k.draft, k.abandoned = k.draft.Close(), nil, true
	}
	for _, t := range k.targets {
		if t.closeView(); !k.committed || k.abandoned || t.table == nil || t.table.Partition == nil {
			continue
		}
		if err := k.store.UpdateFiles(context.Background(), t.name); err != nil {
			k.setup.Warn(fmt.Errorf("the Parquet files of table %q are not up to date: %w", t.name, err))
		}
	}
	return err
}
