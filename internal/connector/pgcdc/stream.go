package pgcdc

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/millrace-project/millrace/pipeline"
)

const (
	// tick is how long a finished transaction may wait for others to share its chunk.
	tick = 20 * time.Millisecond
	// pollInterval is how often the catalog is checked while no change comes.
	pollInterval = time.Second
	// idleInterval is how often the position advances while only other tables change.
	idleInterval = 3 * time.Second
	// silenceLimit is how long the server may leave our questions unanswered.
	silenceLimit = 2 * time.Minute
	chunkBytes   = 4 << 20
)

// follower turns the slot's messages into chunks.
type follower struct {
	*source
	// stop is where a run that is not endless ends, or 0.
	stop pglogrepl.LSN

	// held are the changes not handed over yet. The first settled of them are of finished
	// transactions, after which the layouts were settledLayouts.
	held           changes
	settled        int
	settledLayouts []*layout
	// handed is the last position handed over; owed is set if changes have followed it.
	handed   pglogrepl.LSN
	handedAt time.Time
	owed     bool
	count    int64
	deferred deferredKeys

	// begin is that of the transaction at hand, or nil; skip is set if an earlier run took it.
	begin *pglogrepl.BeginMessage
	skip  bool

	// descriptions are the Relation messages since its last change.
	descriptions []*pglogrepl.RelationMessage
	// unsettledRows is source.rows with its changes, and changed is set if it has any.
	unsettledRows []int64
	changed       bool
	// runningChecksums are by stream, and summed has the streams whose checksums it has changed.
	runningChecksums []runningChecksum
	summed           []int

	// pending has the streams whose columns are not the view's, each with the point by which they are.
	pending             map[int]pglogrepl.LSN
	polledAt, nextCheck time.Time
	// due is set by each tick, and cleared between transactions.
	due bool
}

func (s *source) follow(ctx context.Context) error {
	if s.Traits().Endless && s.cachesPartitions() && !s.temporary {
		// One stream catches up, and a new one goes on from there.
		if err := s.followUntil(ctx, true); err != nil {
			return err
		}
		s.feedback.end()
		s.streaming = false
		_ = s.replication.Close(ctx) // the next step waits for the server to notice
		if _, err := s.idleSlot(ctx, s.slot); err != nil {
			return err
		}
		next, err := s.connectReplication(ctx)
		if err != nil {
			return err
		}
		s.replication, s.streaming = next, true // a partition that moved meanwhile needs both streams again
	}
	return s.followUntil(ctx, !s.Traits().Endless)
}

// followUntil passes on changes, for ever or until it has caught up.
func (s *source) followUntil(ctx context.Context, caughtUp bool) error {
	f := &follower{source: s, handed: s.lsn, handedAt: time.Now(), settledLayouts: s.layouts, pending: map[int]pglogrepl.LSN{}}
	defer f.deferred.close()
	if err := f.poll(ctx); err != nil {
		return err
	}
	if caughtUp {
		f.stop = f.view.End.LSN
	}
	if _, err := s.walEnd(ctx); err != nil { // so that the stream gets that far
		return err
	}
	f.unsettledRows, f.runningChecksums = slices.Clone(s.rows), make([]runningChecksum, len(s.layouts))
	if err := s.startReplication(ctx, s.replication, s.slot, s.lsn); err != nil {
		return err
	}
	s.streaming = true
	s.feedback.start(s.replication)
	// Only now is the slot held. If another run has moved it or made it anew, the server starts from there without a word.
	slot, err := s.slotState(ctx, s.slot)
	if err == nil {
		err = s.checkKept(slot, s.lsn)
	}
	if err != nil {
		return err
	}
	if err := f.run(ctx); err != nil {
		return err
	}
	return f.handSettled()
}

func (f *follower) run(ctx context.Context) error {
	err := f.reach(ctx, f.lsn)
	for silence := time.Duration(0); err == nil && !f.done(); f.due = true {
		var heard bool
		if heard, err = f.takeForTick(ctx); heard {
			silence = 0
		} else if silence += tick; silence > silenceLimit {
			return errSilent
		}
		if err == nil {
			err = context.Cause(ctx)
		}
		if err == nil && f.begin == nil {
			err = f.rest(ctx)
		}
	}
	return err
}

func (f *follower) done() bool { return f.stop != 0 && f.begin == nil && f.lsn >= f.stop }

// takeForTick takes messages for one tick.
func (f *follower) takeForTick(ctx context.Context) (heard bool, err error) {
	if err := f.replication.Conn().SetReadDeadline(time.Now().Add(tick)); err != nil {
		return false, err
	}
	for ; err == nil && !f.done(); heard = true {
		var m delivery
		m, err = f.receive(f.replication, &f.feedback)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return heard, nil
		case err != nil:
		case m.data != nil:
			err = f.take(ctx, m.data)
		case f.begin == nil:
			err = f.reach(ctx, min(m.sent, f.view.End.LSN)) // no position passes what has been checked
		}
	}
	return heard, err
}

func (f *follower) take(ctx context.Context, data []byte) error {
	if kind := data[0]; isRowChange(kind) {
		r := cursor{data: data[1:]}
		return f.takeRow(ctx, kind, r.uint32(), r.data)
	}
	message, err := pglogrepl.Parse(data)
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		if f.stop != 0 && m.FinalLSN >= f.stop {
			return f.reach(ctx, f.stop)
		}
		f.begin, f.skip = m, m.FinalLSN < f.lsn
		return f.admit(ctx, commitLag)
	case *pglogrepl.CommitMessage:
		if err := f.deferred.releaseAll(f.add); err != nil {
			return err
		}
		if f.changed {
			f.lastCommit, f.changed = commitOf(f.begin), false
			copy(f.rows, f.unsettledRows)
			f.settleChecksums()
		}
		f.begin = nil
		return f.reach(ctx, m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		if f.begin == nil || f.skip {
			return nil
		}
		f.descriptions = append(f.descriptions, m)
		return f.admit(ctx, patience) // the transaction may have altered the table
	case *pglogrepl.TruncateMessage:
		return f.takeTruncate(ctx, m)
	}
	return err
}

func (f *follower) takeTruncate(ctx context.Context, m *pglogrepl.TruncateMessage) error {
	// A new type comes after the truncate, so that a sink need not convert rows that are about to go.
	if !slices.ContainsFunc(f.descriptions, f.retypes) {
		if err := f.takeDescriptions(ctx); err != nil {
			return err
		}
	}
	for _, oid := range m.RelationIDs {
		if err := f.truncate(f.streamOf(oid)); err != nil {
			return err
		}
	}
	return f.takeDescriptions(ctx)
}

func (f *follower) takeRow(ctx context.Context, kind byte, table uint32, data []byte) error {
	if n := len(f.descriptions); n > 0 {
		// The last one is of the table or the partition in which the change was made.
		last := f.descriptions[n-1]
		if err := f.checkPartition(last.RelationID, table, last.Namespace+"."+last.RelationName); err != nil {
			return err
		}
		if err := f.takeDescriptions(ctx); err != nil {
			return err
		}
	}
	stream := f.streamOf(table)
	f.changed = f.begin != nil && !f.skip
	if stream >= 0 && f.changed {
		f.unsettledRows[stream] += rowsAdded(kind)
		if err := f.checksumRow(stream, kind, data); err != nil {
			return err
		}
	}
	return f.addRow(stream, kind, data)
}

func (f *follower) truncate(stream int) error {
	if err := f.deferred.release(stream, f.add); err != nil {
		return err
	}
	f.changed = f.begin != nil && !f.skip
	if stream >= 0 && f.changed {
		f.unsettledRows[stream] = 0
		f.summerOf(stream).truncate()
	}
	return f.add(stream, kindTruncate, nil)
}

func (f *follower) add(stream int, kind byte, data []byte) error {
	if f.begin == nil {
		return errMalformed
	} else if stream < 0 || f.skip {
		return nil
	}
	f.count++
	f.held.add(change{stream: stream, layout: f.layouts[stream], kind: kind, number: f.count, time: f.begin.CommitTime.UnixMilli()}, data)
	if !f.full() {
		return nil
	}
	if f.settled > 0 {
		return f.handSettled()
	}
	if f.awaitsAlter() {
		return nil
	}
	f.owed = true
	return f.emit(pipeline.Chunk{Decode: f.held.cut(len(f.held.list)).decode})
}

func (f *follower) full() bool {
	return len(f.held.list) >= f.setup.BatchRows || len(f.held.data) >= chunkBytes
}

// setLayout leaves the list that positions may hold as it is.
func (f *follower) setLayout(stream int, l *layout) {
	f.layouts = slices.Clone(f.layouts)
	f.layouts[stream] = l
}

// reach notes that every transaction before lsn has been read.
func (f *follower) reach(ctx context.Context, lsn pglogrepl.LSN) error {
	f.lsn, f.settled, f.settledLayouts = max(f.lsn, lsn), len(f.held.list), f.layouts
	if len(f.pending) > 0 {
		if err := f.takePending(ctx); err != nil {
			return err
		}
	}
	if f.due {
		return f.rest(ctx)
	}
	return nil
}

// rest does, between transactions, what the time calls for.
func (f *follower) rest(ctx context.Context) error {
	f.due = false
	if f.settled > 0 || f.owed || f.lsn > f.handed && time.Since(f.handedAt) >= idleInterval {
		if err := f.handSettled(); err != nil {
			return err
		}
	}
	if time.Since(f.polledAt) < pollInterval || f.stop != 0 {
		return nil
	}
	return f.poll(ctx)
}

// handSettled hands over the finished transactions, with their position.
func (f *follower) handSettled() error {
	c := pipeline.Chunk{Decode: f.held.cut(f.settled).decode, Position: f.position(f.lsn, f.settledLayouts), CaughtUp: true}
	f.settled, f.handed, f.handedAt, f.owed = 0, f.lsn, time.Now(), false
	if f.temporary {
		f.feedback.confirm(f.lsn)
	}
	return f.emit(c)
}
