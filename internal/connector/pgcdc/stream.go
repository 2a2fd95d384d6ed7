package pgcdc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/millrace-project/millrace/pipeline"
)

const (
	// tick is how long a finished transaction may wait for others to share its chunk.
	tick = 20 * time.Millisecond
	// pollInterval is how often the catalog is asked for changes that no row has followed.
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
	emit func(pipeline.Chunk) error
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

	// begin is that of the transaction at hand, or nil; skip is set if an earlier run took it.
	begin *pglogrepl.BeginMessage
	skip  bool

	// pending has what the catalog said of streams, to be taken up when the stream reaches pendingAt.
	pending   map[int]*relation
	pendingAt pglogrepl.LSN
	polledAt  time.Time
	// due is set by each tick, and cleared between transactions.
	due bool
}

func (s *source) follow(ctx context.Context, emit func(pipeline.Chunk) error) (err error) {
	f := &follower{source: s, emit: emit, handed: s.lsn, handedAt: time.Now(), settledLayouts: s.layouts, pending: map[int]*relation{}}
	if err := f.poll(ctx); err != nil {
		return err
	}
	if !s.Traits().Endless {
		if f.stop, err = s.walEnd(ctx); err != nil {
			return err
		}
	}
	names := "'" + strings.ReplaceAll(quote(s.publication), "'", "''") + "'"
	if err := pglogrepl.StartReplication(ctx, s.replication, s.slot, s.lsn, pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names " + names}}); err != nil {
		return fmt.Errorf("start slot %s: %w", s.slot, explain(err))
	}
	s.feedback.start(s.replication)
	// Only now is the slot held. If another run has moved it or made it anew, the server starts from there without a word.
	slot, err := s.ownSlot(ctx)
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

// explain says what to do when the server will not stream.
func explain(err error) error {
	const inUse, missing, invalidated = "55006", "42704", "55000"
	switch e, ok := errors.AsType[*pgconn.PgError](err); {
	case ok && e.Code == inUse:
		return fmt.Errorf("%w (%w)", err, pipeline.ErrTransient)
	case ok && (e.Code == missing || e.Code == invalidated):
		return needsRebuild("%w", err)
	}
	return err
}

func (f *follower) run(ctx context.Context) error {
	err := f.reach(ctx, f.lsn)
	for silence := time.Duration(0); err == nil && !f.done(); f.due = true {
		var heard bool
		if heard, err = f.receive(ctx); heard {
			silence = 0
		} else if silence += tick; silence > silenceLimit {
			return fmt.Errorf("the server has not answered for %s (%w)", silenceLimit, pipeline.ErrTransient)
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

// receive takes messages for one tick.
func (f *follower) receive(ctx context.Context) (heard bool, err error) {
	if err := f.replication.Conn().SetReadDeadline(time.Now().Add(tick)); err != nil {
		return false, err
	}
	for ; err == nil && !f.done(); heard = true {
		var message pgproto3.BackendMessage
		if message, err = f.replication.Frontend().Receive(); errors.Is(err, os.ErrDeadlineExceeded) {
			return heard, nil
		} else if err != nil {
			return heard, fmt.Errorf("the connection was lost: %w (%w)", err, pipeline.ErrTransient)
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			err = f.take(ctx, m.Data)
		case *pgproto3.ErrorResponse:
			err = explain(pgconn.ErrorResponseToPgError(m))
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = fmt.Errorf("the server is shutting down (%w)", pipeline.ErrTransient)
		}
	}
	return heard, err
}

func (f *follower) take(ctx context.Context, data []byte) error {
	const header = 25 // the tag, two LSNs and a time
	switch {
	case len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
		k, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if k.ReplyRequested {
			f.feedback.confirm(0)
		}
		if err != nil || f.begin != nil {
			return err
		}
		return f.reach(ctx, k.ServerWALEnd)
	case len(data) <= header || data[0] != pglogrepl.XLogDataByteID:
		return errMalformed
	}
	data = data[header:]
	if kind := data[0]; kind == 'I' || kind == 'U' || kind == 'D' {
		r := cursor{data: data[1:]}
		return f.add(f.streamOf(r.uint32()), kind, r.data)
	}
	message, err := pglogrepl.Parse(data)
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		if f.stop != 0 && m.FinalLSN >= f.stop {
			return f.reach(ctx, f.stop)
		}
		f.begin, f.skip = m, m.FinalLSN < f.lsn
	case *pglogrepl.CommitMessage:
		f.begin = nil
		return f.reach(ctx, m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		return f.describeRelation(ctx, m)
	case *pglogrepl.TruncateMessage:
		for i := 0; err == nil && i < len(m.RelationIDs); i++ {
			err = f.truncate(f.streamOf(m.RelationIDs[i]))
		}
	}
	return err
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
	f.owed = true
	return f.emit(pipeline.Chunk{Decode: f.held.cut(len(f.held.list)).decode})
}

func (f *follower) full() bool {
	return len(f.held.list) >= f.setup.BatchRows || len(f.held.data) >= chunkBytes
}

func (f *follower) truncate(stream int) error {
	if stream >= 0 && !f.skip {
		l := *f.layouts[stream]
		l.Truncated = true
		f.setLayout(stream, &l)
	}
	return f.add(stream, kindTruncate, nil)
}

// setLayout leaves the list that positions may hold as it is.
func (f *follower) setLayout(stream int, l *layout) {
	f.layouts = slices.Clone(f.layouts)
	f.layouts[stream] = l
}

// reach notes that every transaction before lsn has been read.
func (f *follower) reach(ctx context.Context, lsn pglogrepl.LSN) error {
	f.lsn, f.settled, f.settledLayouts = max(f.lsn, lsn), len(f.held.list), f.layouts
	if len(f.pending) > 0 && f.lsn >= f.pendingAt {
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
