package pgcdc

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/millrace-project/millrace/internal/connector/plugin"
)

// describeRelation takes the message that comes before a table's first change, and again after it is altered.
func (f *follower) describeRelation(ctx context.Context, m *pglogrepl.RelationMessage) error {
	stream := f.streamOf(m.RelationID)
	if stream < 0 || f.skip || f.begin == nil {
		return nil
	}
	if err := f.awaitVisible(ctx, f.begin.Xid); err != nil {
		return err
	}
	l := f.layouts[stream]
	relations, err := f.relations(ctx, l.OID)
	if err != nil {
		return err
	}
	r := relations[l.OID]
	if r == nil {
		return l.errDropped()
	}
	attributes, ok := l.number(m.Columns, r)
	if !ok {
		return needsRebuild("the columns of table %s changed in a way that cannot be followed", l.named())
	}
	var key []int16
	for i, c := range m.Columns {
		if c.Flags&1 != 0 {
			key = append(key, attributes[i].Num)
		}
	}
	if full := m.ReplicaIdentity == 'f'; l.Whole && !full || !full && !plugin.SameItems(key, l.Identity) {
		return l.errIdentity()
	}
	if l.has(attributes) {
		return nil
	}
	next, err := f.evolve(ctx, l, attributes, r)
	if err != nil {
		return err
	}
	if polled, ok := f.pending[stream]; ok && !reflect.DeepEqual(polled, r) { // it may be older than this message
		if f.pendingAt, err = f.walEnd(ctx); err != nil {
			return err
		}
		if f.pending[stream] = r; f.stop != 0 {
			f.stop = f.pendingAt
		}
	}
	return f.alter(stream, next)
}

// awaitVisible waits for the catalog to show a transaction, whose commit is in the log a moment earlier.
func (f *follower) awaitVisible(ctx context.Context, xid uint32) error {
	for start := time.Now(); time.Since(start) < patience; {
		var running bool
		err := f.conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_locks WHERE transactionid::text = $1)",
			strconv.FormatUint(uint64(xid), 10)).Scan(&running)
		if err != nil || !running {
			return err
		}
		if err := plugin.Sleep(ctx, tick); err != nil {
			return err
		}
	}
	return nil
}

// alter puts a change of columns in the stream. The job commits at one, so it
// follows the latest position as closely as it can.
func (f *follower) alter(stream int, next *layout) error {
	if f.settled > 0 || f.begin == nil {
		if err := f.handSettled(); err != nil {
			return err
		}
	}
	f.setLayout(stream, next)
	f.held.add(change{stream: stream, layout: next, kind: kindAlter}, nil)
	return nil
}

// poll looks in the catalog for what the stream tells only with a table's next change, or never.
func (f *follower) poll(ctx context.Context) error {
	f.polledAt = time.Now()
	relations, err := f.relations(ctx, f.oids()...)
	if err != nil {
		return err
	}
	waiting := len(f.pending) > 0
	for stream, l := range f.layouts {
		r := relations[l.OID]
		if r != nil && r.unidentified() {
			if err := f.unpublish(ctx, r, true); err != nil {
				return err
			}
			_, _, err := r.identity()
			return needsRebuild("%w", err)
		}
		if !waiting && !l.current(r) {
			f.pending[stream] = r
		}
	}
	if !waiting && len(f.pending) > 0 {
		f.pendingAt, err = f.walEnd(ctx)
	}
	return err
}

// takePending is called between transactions, once all that came before the last poll has been read.
func (f *follower) takePending(ctx context.Context) error {
	for _, stream := range slices.Sorted(maps.Keys(f.pending)) {
		l, r := f.layouts[stream], f.pending[stream]
		switch {
		case r == nil:
			return l.errDropped()
		case !r.Published:
			return needsRebuild("table %s is no longer in publication %s", l.named(), f.publication)
		case !l.sameIdentity(r):
			return l.errIdentity()
		}
		if !l.has(r.sent()) {
			next, err := f.evolve(ctx, l, r.sent(), r)
			if err == nil {
				err = f.alter(stream, next)
			}
			if err != nil {
				return err
			}
			l = next
		}
		f.warnUnsent(l, r)
		f.setLayout(stream, l.seen(r))
		f.settled, f.settledLayouts, f.owed = len(f.held.list), f.layouts, true
	}
	clear(f.pending)
	return nil
}

func (l *layout) errDropped() error {
	return needsRebuild("table %s was dropped; take it out of the job, or make it again", l.named())
}
