package pgcdc

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/millrace-project/millrace/internal/connector/plugin"
)

const (
	// restPerCheck is how many times as long as a check took the source waits before the next, to spare the server.
	restPerCheck = 4
	// commitLag is how long a commit may be in the log before the catalog shows it. With synchronous replication
	// it can be longer, and can wait for this very job, so then the stream goes on and a later check sees it.
	commitLag = 200 * time.Millisecond
)

// admit checks for gaps up to the transaction at hand, unless the last check has covered it.
// One check covers all that has committed by then, so a job that is behind seldom needs another.
func (f *follower) admit(ctx context.Context, limit time.Duration) error {
	if f.view.sees(f.begin.Xid) {
		return nil
	}
	if f.settled > 0 {
		if err := f.handSettled(); err != nil {
			return err
		}
	}
	var deadline time.Time
	for !f.view.sees(f.begin.Xid) && (deadline.IsZero() || time.Now().Before(deadline)) {
		if err := plugin.Sleep(ctx, time.Until(f.nextCheck)); err != nil {
			return err
		}
		if err := f.poll(ctx); err != nil {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(limit)
		}
	}
	return nil
}

// poll checks for gaps, and notes the changes of columns that no row has followed.
func (f *follower) poll(ctx context.Context) error {
	before, start := f.view, time.Now()
	if err := f.check(ctx); err != nil {
		return err
	}
	f.polledAt = time.Now()
	f.nextCheck = f.polledAt.Add(min(max(tick, restPerCheck*f.polledAt.Sub(start)), pollInterval))
	var changed bool
	for stream, l := range f.layouts {
		r := f.view.Relations[l.OID]
		_, waiting := f.pending[stream]
		switch {
		case l.has(r.sent()) && l.Last == r.lastColumn():
			delete(f.pending, stream)
		case !waiting || !reflect.DeepEqual(before.Relations[l.OID].Attributes, r.Attributes):
			f.pending[stream], changed = f.view.End.LSN, true
		}
	}
	if !changed {
		return nil
	}
	return f.extend(ctx)
}

// extend has the stream go at least to the end of the view.
func (f *follower) extend(ctx context.Context) error {
	if f.stop != 0 {
		f.stop = f.view.End.LSN
	}
	_, err := f.walEnd(ctx)
	return err
}

// takePending is called between transactions. It passes on the columns that the catalog has had since before f.lsn.
func (f *follower) takePending(ctx context.Context) error {
	for _, stream := range slices.Sorted(maps.Keys(f.pending)) {
		if f.pending[stream] > f.lsn {
			continue
		}
		l := f.layouts[stream]
		r := f.view.Relations[l.OID]
		if !l.has(r.sent()) {
			next, err := f.evolve(ctx, l, r.sent(), r)
			if err != nil {
				return err
			}
			if err := f.alter(stream, next); err != nil {
				return err
			}
			l = next
		}
		f.setLayout(stream, l.seen(r))
		f.settled, f.settledLayouts, f.owed = len(f.held.list), f.layouts, true
		delete(f.pending, stream)
	}
	return nil
}

// takeDescriptions takes the Relation messages that came before a change.
func (f *follower) takeDescriptions(ctx context.Context) error {
	for _, m := range f.descriptions {
		if err := f.describeRelation(ctx, m); err != nil {
			return err
		}
	}
	f.descriptions = nil
	return nil
}

// retypes reports whether a Relation message gives a column another type.
func (f *follower) retypes(m *pglogrepl.RelationMessage) bool {
	stream := f.streamOf(m.RelationID)
	if stream < 0 {
		return false
	}
	l := f.layouts[stream]
	return slices.ContainsFunc(m.Columns, func(c *pglogrepl.RelationMessageColumn) bool {
		i := l.table.Index(c.Name)
		return i >= 0 && l.Columns[i].Type != c.DataType
	})
}

// describeRelation takes the message that comes before a table's first change, and again after it is altered.
func (f *follower) describeRelation(ctx context.Context, m *pglogrepl.RelationMessage) error {
	stream := f.streamOf(m.RelationID)
	if stream < 0 {
		return nil
	}
	l := f.layouts[stream]
	r := f.view.Relations[l.OID]
	attributes, ok := l.numberCarried(m.Columns, r)
	if !ok {
		return l.gap(CauseColumn, "its columns changed in a way that cannot be followed")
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
	l, attributes, err := f.withComputed(stream, attributes, r)
	if err != nil || l.has(attributes) {
		return err
	}
	next, err := f.evolve(ctx, l, attributes, r)
	if err != nil {
		return err
	}
	// These may be columns that the table had only for a while.
	if _, waiting := f.pending[stream]; !waiting && !next.has(r.sent()) {
		f.pending[stream] = f.view.End.LSN
		if err := f.extend(ctx); err != nil {
			return err
		}
	}
	return f.alter(stream, next)
}
