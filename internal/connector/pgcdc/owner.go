package pgcdc

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/pipeline"
)

// A slot has no owner in PostgreSQL, and two stores can run the same job file. So the job's own
// publication, which has the slot's name, says in its comment which job and store made them. With a user's
// publication there is no such place, and the slot's name ends in a hash of the store's instead.

// mark is the comment on the job's publication.
type mark struct {
	// job names the job and its source.
	job   string
	store string
	// pending is set until a position in the slot has been committed.
	pending bool
}

const markStore, markPending = ", store ", ", taking its snapshot"

func (m mark) String() string {
	if m.pending {
		return m.job + markStore + m.store + markPending
	}
	return m.job + markStore + m.store
}

func parseMark(comment string) (m mark) {
	m.job, m.pending = strings.CutSuffix(comment, markPending)
	// A job's name may hold anything, but it is followed by the source's.
	if i := strings.LastIndex(m.job, markStore); i > strings.LastIndex(m.job, ", source ") {
		m.job, m.store = m.job[:i], m.job[i+len(markStore):]
	}
	return m
}

func (s *source) ownMark(pending bool) mark {
	return mark{job: fmt.Sprintf("Millrace job %s, source %s", s.setup.Job, s.setup.Label), store: s.history.Store, pending: pending}
}

func (s *source) markStatement(pending bool) string {
	return fmt.Sprintf("COMMENT ON PUBLICATION %s IS %s", quote(s.publication), literal(s.ownMark(pending).String()))
}

// markOf returns the mark of the publication with a slot's name, and its OID or 0. It fails if the mark is another job's.
func (s *source) markOf(ctx context.Context, slot string) (m mark, oid uint32, err error) {
	var comment string
	err = s.conn.QueryRow(ctx, "SELECT oid, coalesce(obj_description(oid, 'pg_publication'), '') FROM pg_publication WHERE pubname = $1",
		slot).Scan(&oid, &comment)
	if errors.Is(err, pgx.ErrNoRows) {
		return mark{}, 0, nil
	}
	m = parseMark(comment)
	if comment != "" && m.job != s.ownMark(false).job {
		return m, oid, fmt.Errorf("slot and publication %s are not this job's (%q); give each job a slot.name of its own, or none",
			slot, comment)
	}
	return m, oid, err
}

func (s *source) loadHistory(ctx context.Context) (err error) {
	if s.setup.History == nil || s.temporary {
		return nil
	}
	if s.history, err = s.setup.History(ctx); err != nil {
		return err
	}
	if s.borrowed {
		s.slot = fmt.Sprintf("%s_%.3x", s.baseSlot, sha256.Sum256([]byte(s.history.Store)))
	}
	return nil
}

// heldPositions returns the positions that the store and the sinks have, including those that a rebuild sets aside.
func (s *source) heldPositions() (held []position) {
	for _, saved := range s.history.Positions {
		if p, err := parsePosition(saved); err == nil && p.parseLayouts(saved) == nil {
			held = append(held, p)
		}
	}
	return held
}

// claim fails unless the job may drop the slot and the publication that have its names.
func (s *source) claim(ctx context.Context) error {
	if s.borrowed {
		return nil
	}
	for start := time.Now(); ; {
		// No process holds a slot during its snapshot, so this lock shows that one is under way.
		var alone bool
		if err := s.conn.QueryRow(ctx, "SELECT pg_try_advisory_lock(hashtextextended($1, 0))", "millrace "+s.slot).Scan(&alone); err != nil {
			return err
		}
		m, oid, err := s.markOf(ctx, s.slot)
		if err != nil {
			return err
		}
		slot, err := s.slotState(ctx, s.slot)
		if err != nil {
			return err
		}
		switch {
		case m.store != "" && m.store == s.history.Store:
			return nil
		case !alone && time.Since(start) < patience: // the server may be slow to notice that a run has died
		case !alone:
			return fmt.Errorf("slot %s is in use by a run of this job with another store; stop that run, "+
				"or give this one another env.job.name or slot.name", s.slot)
		default:
			return s.checkUnowned(m, oid, slot)
		}
		if err := plugin.Sleep(ctx, retryInterval); err != nil {
			return err
		}
	}
}

// checkUnowned is claim for a slot that is not marked as this store's.
func (s *source) checkUnowned(m mark, publication uint32, slot *slotState) error {
	ours := slices.ContainsFunc(s.heldPositions(), func(p position) bool {
		if p.Slot != s.slot {
			return false
		}
		// A slot that was made again since would start after the position.
		return m.store == "" || slot != nil && slot.confirmed <= p.lsn || p.Baseline != nil && p.Baseline.Publication == publication
	})
	foreign := m.job == "" && (publication != 0 || s.named)
	switch {
	case ours, m.pending, slot == nil && (m.job != "" || publication == 0):
		return nil
	case foreign && slot == nil:
		return fmt.Errorf("publication %s exists, and this job did not make it; choose another slot.name", s.slot)
	case foreign:
		return fmt.Errorf("slot %s exists, and this job did not make it; choose another slot.name or, if nothing needs it, run: "+
			"SELECT pg_drop_replication_slot('%[1]s')", s.slot)
	case m.store == "" && s.history.Reset:
		return nil // it names no store, and this one has run the job
	}
	return fmt.Errorf("slot %s belongs to a run of this job with another store, which would lose its changes; use that store's --home, "+
		"or give this run another env.job.name or slot.name, or, if nothing needs the slot, run: SELECT pg_drop_replication_slot('%[1]s')",
		s.slot)
}

// dropEarlierSlots drops, for a job with a user's publication, the slots that it made under other names.
func (s *source) dropEarlierSlots(ctx context.Context) error {
	if !s.borrowed || s.temporary {
		return nil
	}
	var names []string
	if s.history.Reset {
		names = append(names, s.baseSlot)
	}
	for _, p := range s.heldPositions() {
		if strings.HasPrefix(p.Slot, s.baseSlot) {
			names = append(names, p.Slot)
		}
	}
	for _, name := range names {
		m, _, err := s.markOf(ctx, name)
		if err != nil {
			return err
		}
		if m.store != "" && m.store != s.history.Store {
			continue
		}
		if err := s.dropSlot(ctx, name); err != nil {
			return err
		}
		if m.job != "" && name != s.publication {
			if _, err := s.conn.Exec(ctx, "DROP PUBLICATION "+quote(name)); err != nil {
				return err
			}
		}
	}
	var others []string
	err := s.conn.QueryRow(ctx, `SELECT array_agg(slot_name::text) FROM pg_replication_slots
		WHERE starts_with(slot_name, $1) AND slot_name <> $2 AND NOT active`, s.baseSlot, s.slot).Scan(&others)
	for _, name := range others {
		s.setup.Warn(fmt.Errorf("slot %s is from a run of this job with another store, and makes the server keep its log; "+
			"if nothing needs it, run: SELECT pg_drop_replication_slot('%[1]s')", name))
	}
	return err
}

// markKept says in the mark that a position now rests on the slot. It is called beside Read, so it connects anew.
func (s *source) markKept(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, s.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, s.markStatement(false))
	return err
}

// release drops the job's slot and publication. It does not need the tables.
func release(ctx context.Context, setup *pipeline.Setup) error {
	s, err := connect(ctx, setup)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.loadHistory(ctx); err != nil {
		return err
	}
	if err := s.claim(ctx); err != nil {
		return err
	}
	if err := s.dropEarlierSlots(ctx); err != nil {
		return err
	}
	return s.dropAll(ctx)
}
