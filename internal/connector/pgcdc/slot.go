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
	"github.com/jackc/pgx/v5/pgconn"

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

// mark is the comment on the job's publication. It shows whose the slot of the same name is.
func (s *source) mark() string {
	return fmt.Sprintf("Millrace job %s, source %s", s.setup.Job, s.setup.Label)
}

// ownSlot returns the job's slot, or nil. It fails if the slot or the publication is someone else's.
func (s *source) ownSlot(ctx context.Context) (*slotState, error) {
	var mark string
	err := s.conn.QueryRow(ctx, "SELECT coalesce(obj_description(oid, 'pg_publication'), '') FROM pg_publication WHERE pubname = $1", s.slot).Scan(&mark)
	if err == nil && mark != s.mark() {
		return nil, fmt.Errorf("slot and publication %s are not this job's (%q); give each job a slot.name of its own, or none", s.slot, mark)
	} else if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, err
	}
	var slot slotState
	var here bool
	err = s.conn.QueryRow(ctx, `SELECT coalesce(active_pid, 0), coalesce(confirmed_flush_lsn, '0/0')::text,
		wal_status IS NOT DISTINCT FROM 'lost', database IS NOT DISTINCT FROM current_database(), current_setting('wal_sender_timeout')::interval
		FROM pg_replication_slots WHERE slot_name = $1`, s.slot).Scan(&slot.holder, &slot.confirmed, &slot.lost, &here, &slot.timeout)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, nil
	case err == nil && (!here || s.named && mark == ""):
		err = fmt.Errorf("slot %s exists, and this job did not make it; choose another slot.name or, if nothing needs it, run: "+
			"SELECT pg_drop_replication_slot('%[1]s')", s.slot)
	}
	return &slot, err
}

// idleSlot is ownSlot, once nothing uses it. The server may hold it a while for a run that has died.
func (s *source) idleSlot(ctx context.Context) (*slotState, error) {
	for start, warned := time.Now(), false; ; {
		slot, err := s.ownSlot(ctx)
		if err != nil || slot == nil || slot.holder == 0 {
			return slot, err
		}
		busy := fmt.Errorf("slot %s is in use by server process %d", s.slot, slot.holder)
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

func (s *source) connectReplication(ctx context.Context) (err error) {
	config := s.config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	if s.replication, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return fmt.Errorf("connect for replication: %w", err)
	}
	return nil
}

// begin makes a new publication and slot, and opens the snapshot that the slot's changes follow.
func (s *source) begin(ctx context.Context) error {
	if err := s.connectReplication(ctx); err != nil {
		return err
	}
	if err := s.dropSlot(ctx); err != nil {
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
	return s.openSnapshot(ctx, slot.SnapshotName)
}

func (s *source) publish(ctx context.Context) error {
	if s.borrowed {
		return nil
	}
	relations, err := s.relations(ctx, s.oids()...)
	if err != nil {
		return err
	}
	var tables []string
	for _, l := range s.layouts {
		r := relations[l.OID]
		if r == nil || r.unidentified() {
			return errChangedAtStart(l.named())
		}
		tables = append(tables, r.rows())
	}
	// The statements of one query are one transaction.
	_, err = s.conn.Exec(ctx, fmt.Sprintf(`DROP PUBLICATION IF EXISTS %s; CREATE PUBLICATION %[1]s FOR TABLE %s
		WITH (publish_via_partition_root = true); COMMENT ON PUBLICATION %[1]s IS %[3]s`,
		quote(s.publication), strings.Join(tables, ", "), literal(s.mark())))
	return err
}

func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// unpublish deals with a published table that has lost its identity, since the
// application's updates of it now fail. Unless it may act, it says what to do.
func (s *source) unpublish(ctx context.Context, r *relation, act bool) error {
	if s.borrowed || !r.Published || !r.unidentified() {
		return nil
	}
	statement := fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE %s", quote(s.publication), r.rows())
	if !act {
		return fmt.Errorf("until then its updates fail, unless you run: %s", statement)
	}
	_, err := s.conn.Exec(ctx, statement)
	return err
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
	if p.Slot != s.slot {
		return needsRebuild("the saved position is in slot %s, not %s; drop that slot if nothing needs it", p.Slot, s.slot)
	}
	slot, err := s.idleSlot(ctx)
	if err == nil {
		err = s.checkKept(slot, p.lsn)
	}
	if err != nil {
		return err
	}
	if end, err := s.walEnd(ctx); err != nil {
		return err
	} else if end < p.lsn {
		return needsRebuild("the server's log ends at %s, before the saved position %s, as after a restore", end, p.lsn)
	}
	for i, now := range s.layouts {
		j := slices.IndexFunc(p.layouts, func(l *layout) bool { return l.table.ID == now.table.ID })
		if j < 0 {
			return needsRebuild("table %s was not in the job when it took its snapshot", now.named())
		}
		was := p.layouts[j]
		if was.OID != now.OID {
			return needsRebuild("table %s was dropped and made again", now.named())
		}
		if was.Whole != now.Whole || !plugin.SameItems(was.Key, now.Key) {
			return was.errIdentity()
		}
		s.layouts[i] = was
	}
	s.lsn = p.lsn
	return s.connectReplication(ctx)
}

// checkKept fails unless the slot has every change from lsn on.
func (s *source) checkKept(slot *slotState, lsn pglogrepl.LSN) error {
	switch {
	case slot == nil:
		return needsRebuild("slot %s no longer exists, so the changes since %s are lost", s.slot, lsn)
	case slot.lost:
		return needsRebuild("the server has given up slot %s, which fell more than max_slot_wal_keep_size behind", s.slot)
	case slot.confirmed > lsn:
		return needsRebuild("slot %s is at %s, past the saved position %s, so the changes between are lost", s.slot, slot.confirmed, lsn)
	}
	return nil
}

func (s *source) dropSlot(ctx context.Context) error {
	slot, err := s.idleSlot(ctx)
	if err == nil && slot != nil {
		_, err = s.conn.Exec(ctx, "SELECT pg_drop_replication_slot($1)", s.slot)
	}
	return err
}

// dropAll drops the slot first, since the publication shows whose it is.
func (s *source) dropAll(ctx context.Context) error {
	err := s.dropSlot(ctx)
	if err == nil && !s.borrowed {
		_, err = s.conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+quote(s.publication))
	}
	return err
}

// release drops the job's slot and publication. It does not need the tables.
func release(ctx context.Context, setup *pipeline.Setup) error {
	s, err := connect(ctx, setup)
	if err != nil {
		return err
	}
	return errors.Join(s.dropAll(ctx), s.Close())
}
