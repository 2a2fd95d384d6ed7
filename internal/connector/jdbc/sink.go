package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

type sink struct {
	setup                       *pipeline.Setup
	schemaMode, dataMode, query string
	usage                       *usage
	peers                       *peers
	// byStream has a target twice if streams share its table.
	targets, byStream []*target
	// dropOrder has the targets, children before their parents.
	dropOrder []*target
	// namespaces make the schemas that are absent, and drops remove the tables that are made anew.
	namespaces, drops []string
	// recreated has those tables, children before their parents.
	recreated []catalog.ID
	// destroys says that setting up removes rows.
	destroys bool
	// positions is nil for a job that commits once.
	positions *positions

	session            *session
	rebuilding, closed bool
}

func (s *sink) Open(ctx context.Context) error { return database.Transient(s.open(ctx)) }

// open works in the transaction of the first rows, so that a job that fails destroys nothing.
func (s *sink) open(ctx context.Context) (err error) {
	if s.session, err = s.peers.sessionFor(ctx, s); err != nil {
		return err
	}
	for _, statement := range s.namespaces {
		if _, err := s.session.conn.ExecContext(ctx, statement); err != nil { // at once, since other sinks may need it
			return err
		}
	}
	if p := s.positions; p != nil {
		kept := p.current
		if !s.setup.Resumed && !s.setup.Rebuild {
			kept.Checkpoint = nil // or it would seem to describe the tables that are about to be made
		}
		if err := p.create(ctx, s.session); err != nil {
			return err
		}
		if err := p.store(ctx, s.session, kept); err != nil { // which fences any process that is still running
			return err
		}
	}
	s.rebuilding = s.setup.Rebuild
	starting := !s.setup.Resumed && !s.rebuilding
	if err := s.session.run(ctx, s.drops...); err != nil {
		return err
	}
	for _, t := range s.targets {
		t.session = s.session
		if err := s.session.run(ctx, t.create...); err != nil {
			return t.named(err)
		}
	}
	if starting && s.dataMode == customData {
		s.destroys = true
		if err := s.session.run(ctx, s.setup.Options.String("custom_sql")); err != nil {
			return fmt.Errorf("custom_sql: %w", err)
		}
	}
	s.session.targets = append(s.session.targets, s.targets...)
	if err := s.session.inspect(ctx); err != nil {
		return err
	}
	for _, t := range s.targets { // only now, since on MySQL making a table commits all before it
		if err := s.openTarget(ctx, t, starting); err != nil {
			return err
		}
	}
	// A source that is idle brings no commit, and must not keep the tables locked.
	if s.setup.Periodic && !s.rebuilding && (!s.destroys || s.setup.Streaming) && s.session.users == 1 {
		if starting {
			return s.commit(ctx, position{}) // which records the tables that it has made
		}
		return s.session.commit(ctx)
	}
	return nil
}

func (s *sink) openTarget(ctx context.Context, t *target, starting bool) error {
	if err := t.bind(ctx); err != nil {
		return err
	}
	if misfit := t.layout.Load().misfit; misfit != nil && !s.setup.Resumed {
		return misfit
	}
	filled, err := s.session.hasRows(ctx, t.own())
	t.owned = s.setup.Resumed
	switch {
	case err != nil:
		return t.named(err)
	case !filled:
		t.emptied()
	case t.dropsData:
		return t.named(t.clear(ctx, droppingData))
	case starting && s.dataMode == requireEmpty:
		return fmt.Errorf("table %s has rows, and data_save_mode is %s; empty it, or use %s or %s", t.id, requireEmpty, appendData, dropData)
	}
	return nil
}

// CommitsOnce implements pipeline.OnceCommitter. A part of a load is no state that the source ever had:
// it may lack rows that stay, or the parents of rows that it has.
func (s *sink) CommitsOnce() bool {
	if s.session == nil || s.setup.Endless || s.setup.Streaming {
		return false
	}
	return slices.ContainsFunc(s.targets, func(t *target) bool { return t.replacing == droppingData || t.mode == abi.Append && t.isLinked() })
}

func (s *sink) Write(ctx context.Context, stream int, b *changelog.Batch) error {
	write, err := s.Encode(stream, b)
	if err != nil {
		return err
	}
	return write(ctx)
}

// Encode implements pipeline.Encoder.
func (s *sink) Encode(stream int, b *changelog.Batch) (func(context.Context) error, error) {
	if s.query != "" {
		return func(ctx context.Context) error { return database.Transient(s.runQuery(ctx, b, nil)) }, nil
	}
	t := s.byStream[stream]
	e, err := t.encode(s.session.DB, b)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return s.explain(t.named(t.write(ctx, e))) }, nil
}

func (s *sink) Flush(ctx context.Context) error {
	if s.rebuilding {
		if err := s.reshapeTables(ctx); err != nil {
			return s.explain(database.Transient(err))
		}
	}
	// The last of the sinks that share a session writes for all.
	if s.session.waiting++; s.session.waiting < s.session.users {
		return nil
	}
	return s.drain(ctx)
}

// drain writes all that is held back for the commit.
func (s *sink) drain(ctx context.Context) error {
	if s.rebuilding {
		if err := s.session.refill(ctx); err != nil {
			return s.explain(database.Transient(err))
		}
	}
	if err := s.session.reconcile(ctx); err != nil {
		return s.explain(err)
	}
	for _, t := range s.targets {
		if err := t.advanceSequences(ctx, s.setup.Warn); err != nil {
			return t.named(err)
		}
	}
	return s.explain(database.Transient(s.session.endCopy(ctx)))
}

// explain adds the next step to the database's words for a broken constraint.
func (s *sink) explain(err error) error {
	switch {
	case database.IsConflict(err):
		cause := "if the source has no such constraint"
		if slices.ContainsFunc(s.targets, (*target).hasLooseKey) {
			cause = "if its collation or type takes different values for the same, give it a binary one; " + cause
		}
		remedy := "drop it, as `run --rebuild` does with one that the sink made"
		if s.rebuilding {
			remedy = "drop it, or set schema_save_mode " + recreateSchema + " for the rebuild"
		}
		return fmt.Errorf("%w; two rows collide in a unique index; %s, %s", err, cause, remedy)
	case database.IsForeignKeyViolation(err):
		return fmt.Errorf("%w; have the job write the rows at both ends of that foreign key, or drop it%s", err, s.session.suspectKeys())
	}
	return err
}

// Commit leaves the position where it is, as a replay of dead letters needs.
func (s *sink) Commit(ctx context.Context) error {
	if s.positions != nil && s.setup.Resumed {
		return s.Checkpoint(ctx, s.positions.current.Checkpoint)
	}
	return s.Checkpoint(ctx, nil)
}

// Checkpoint implements pipeline.Checkpointer.
func (s *sink) Checkpoint(ctx context.Context, checkpoint []byte) error {
	if checkpoint != nil && s.positions == nil {
		return errors.New("a position cannot be kept for a job with no name")
	}
	if err := s.drain(ctx); err != nil {
		return err
	}
	next := position{Checkpoint: checkpoint}
	if s.rebuilding {
		return database.Transient(s.swap(ctx, next))
	}
	return database.Transient(s.commit(ctx, next))
}

func (s *sink) commit(ctx context.Context, next position) error {
	if s.positions != nil {
		next.Target = s.positions.target
		for _, t := range s.targets {
			next.Tables, next.Made = append(next.Tables, t.id), append(next.Made, t.record())
		}
		if err := s.positions.store(ctx, s.session, next); err != nil {
			return err
		}
	}
	return s.session.commit(ctx)
}

// CanTruncate implements pipeline.Truncater.
func (s *sink) CanTruncate(stream int) bool { return s.query == "" && !s.byStream[stream].merged }

// Truncate implements pipeline.Truncater.
func (s *sink) Truncate(ctx context.Context, stream int) error {
	t := s.byStream[stream]
	if err := t.refreshRules(ctx); err != nil {
		return err
	}
	return t.named(t.clear(ctx, truncated))
}

func (s *sink) Close() error {
	if s.session == nil || s.closed {
		return nil
	}
	s.closed = true
	return s.session.close()
}
