package pgcdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/pipeline"
)

const (
	retryInterval = 100 * time.Millisecond
	// patience is how long the source waits for the server before it says so.
	patience = 3 * time.Second
)

type slotState struct {
	// holder is the server process that is using it, or 0.
	holder    int
	confirmed pglogrepl.LSN
	lost      bool
	// timeout is how long the server takes to notice that a client has gone.
	timeout time.Duration
}

// slotState returns nil if there is no such slot.
func (s *source) slotState(ctx context.Context, name string) (*slotState, error) {
	var slot slotState
	var here bool
	err := s.conn.QueryRow(ctx, `SELECT coalesce(active_pid, 0), coalesce(confirmed_flush_lsn, '0/0')::text,
		wal_status IS NOT DISTINCT FROM 'lost', database IS NOT DISTINCT FROM current_database(), current_setting('wal_sender_timeout')::interval
		FROM pg_replication_slots WHERE slot_name = $1`, name).Scan(&slot.holder, &slot.confirmed, &slot.lost, &here, &slot.timeout)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, nil
	case err == nil && !here:
		err = fmt.Errorf("slot %s exists outside this database, and this job did not make it; choose another slot.name", name)
	}
	return &slot, err
}

// idleSlot is slotState, once nothing uses it. The server may hold it a while for a run that has died.
func (s *source) idleSlot(ctx context.Context, name string) (*slotState, error) {
	for start, warned := time.Now(), false; ; {
		slot, err := s.slotState(ctx, name)
		if err != nil || slot == nil || slot.holder == 0 {
			return slot, err
		}
		busy := fmt.Errorf("slot %s is in use by server process %d", name, slot.holder)
		switch waited := time.Since(start); {
		case waited > slot.timeout+patience:
			return nil, fmt.Errorf("%w; stop the other run of this job or, if there is none, run: SELECT pg_terminate_backend(%d) (%w)",
				busy, slot.holder, pipeline.ErrTransient)
		case waited > patience && !warned:
			warned = true
			s.setup.Warn(fmt.Errorf("%w; waiting for it", busy))
		}
		if err := plugin.Sleep(ctx, retryInterval); err != nil {
			return nil, err
		}
	}
}

func (s *source) openReplication(ctx context.Context) (err error) {
	if s.replication, err = s.connectReplication(ctx); err != nil {
		return err
	}
	return s.identify(ctx)
}

// begin makes a new publication and slot, and opens the snapshot that the slot's changes follow.
func (s *source) begin(ctx context.Context) error {
	for _, step := range []func(context.Context) error{s.loadHistory, s.claim, s.openReplication, s.dropEarlierSlots} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := s.dropSlot(ctx, s.slot); err != nil {
		return err
	}
	s.unused = true
	if err := s.publish(ctx); err != nil {
		return fmt.Errorf("create publication %s: %w", s.publication, err)
	}
	waiting := time.AfterFunc(patience, func() {
		s.setup.Warn(fmt.Errorf("slot %s waits for the transactions that are open on the server to end", s.slot))
	})
	slot, err := pglogrepl.CreateReplicationSlot(ctx, s.replication, s.slot, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: s.temporary, SnapshotAction: "EXPORT_SNAPSHOT"})
	if waiting.Stop(); err != nil {
		return fmt.Errorf("create slot %s: %w", s.slot, err)
	}
	if s.lsn, err = pglogrepl.ParseLSN(slot.ConsistentPoint); err != nil {
		return err
	}
	s.fresh = true
	s.unmarked.Store(!s.borrowed)
	if err := s.openSnapshot(ctx, slot.SnapshotName); err != nil {
		return err
	}
	return s.takeBaseline(ctx)
}

// resume checks that the slot still has all that came after a position.
func (s *source) resume(ctx context.Context, saved []byte) error {
	p, err := parsePosition(saved)
	if err == nil {
		err = p.parseLayouts(saved)
	}
	if err != nil {
		return err
	}
	if err := s.loadHistory(ctx); err != nil {
		return err
	}
	if s.borrowed && strings.HasPrefix(p.Slot, s.baseSlot) {
		s.slot = p.Slot
	}
	if p.Slot != s.slot {
		return s.gap(CauseLog, "the saved position is in slot %s, not %s; drop that slot if nothing needs it", p.Slot, s.slot)
	}
	if err := s.openReplication(ctx); err != nil {
		return err
	}
	if p.Baseline == nil {
		err = s.upgradePublication(ctx)
	} else {
		err = s.checkOrigin(ctx, p.Origin, p.lsn)
	}
	if err != nil {
		return err
	}
	slot, err := s.idleSlot(ctx, s.slot)
	if err == nil {
		err = s.checkKept(slot, p.lsn)
	}
	if err != nil {
		return err
	}
	if end, err := s.walEnd(ctx); err != nil {
		return err
	} else if end < p.lsn {
		return s.gap(CauseLog, "the server's log ends at %s, before the saved position %s, as after a restore", end, p.lsn)
	}
	if err := s.restoreLayouts(p); err != nil {
		return err
	}
	s.lsn, s.baseline, s.lastCommit = p.lsn, p.Baseline, p.LastCommit
	if p.Baseline == nil {
		err = s.partialBaseline(ctx, p.lsn)
	} else {
		err = s.checkLastCommit(ctx, slot.confirmed)
	}
	if err != nil {
		return err
	}
	return s.renewPublication(ctx)
}

// restoreLayouts puts the tables back as they were at a position.
func (s *source) restoreLayouts(p position) error {
	for i, now := range s.layouts {
		j := slices.IndexFunc(p.layouts, func(l *layout) bool { return l.table.ID == now.table.ID })
		if j < 0 {
			return now.gap(CauseTable, "%s was not in the job when it took its snapshot", now.named())
		}
		was := p.layouts[j]
		if was.OID != now.OID {
			return now.gap(CauseTable, "it was dropped and made again, or another table was renamed to take its place")
		}
		if err := was.resume(now); err != nil {
			return err
		}
		s.layouts[i], s.checksums[was.OID] = was, p.Checksums[was.OID]
		if rows, known := p.Rows[was.OID]; known {
			s.rows[i] = rows
		}
	}
	return nil
}

// checkKept fails unless the slot has every change from lsn on.
func (s *source) checkKept(slot *slotState, lsn pglogrepl.LSN) error {
	switch {
	case slot == nil:
		return s.gap(CauseLog, "slot %s no longer exists, so the changes since %s are lost", s.slot, lsn)
	case slot.lost:
		return s.gap(CauseLog, "the server has given up slot %s, which fell more than max_slot_wal_keep_size behind", s.slot)
	case slot.confirmed > lsn:
		return s.gap(CauseLog, "slot %s is at %s, past the saved position %s, so the changes between are lost", s.slot, slot.confirmed, lsn)
	}
	return nil
}

func (s *source) dropSlot(ctx context.Context, name string) error {
	slot, err := s.idleSlot(ctx, name)
	if err == nil && slot != nil {
		_, err = s.conn.Exec(ctx, "SELECT pg_drop_replication_slot($1)", name)
	}
	return err
}

// dropAll drops the slot first, since the publication shows whose it is.
func (s *source) dropAll(ctx context.Context) error {
	err := s.dropSlot(ctx, s.slot)
	if err == nil && !s.borrowed {
		_, err = s.conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+quote(s.publication))
	}
	return err
}
