package jdbc

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

type sink struct {
	setup                       *pipeline.Setup
	schemaMode, dataMode, query string
	usage                       *usage
	// byStream has a target twice if streams share its table.
	targets, byStream []*target
	// namespaces make the schemas that are absent. destroys says that setting up removes rows.
	namespaces []string
	destroys   bool
	// positions is nil for a job that commits once.
	positions *positions

	session            *session
	rebuilding, closed bool
}

func (s *sink) Open(ctx context.Context) error { return database.Transient(s.open(ctx)) }

// open works in the transaction of the first rows, so that a job that fails destroys nothing.
func (s *sink) open(ctx context.Context) (err error) {
	if s.session, err = openSession(ctx, sinkConfig(s.setup, false), s.usage); err != nil {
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
			kept = position{} // or it would seem to describe the tables that are about to be made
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
	for _, t := range s.targets {
		if err := s.session.run(ctx, t.create...); err != nil {
			return t.named(err)
		}
	}
	for _, t := range s.targets { // only now, since on MySQL making a table commits all before it
		if err := s.session.run(ctx, t.empty...); err != nil {
			return t.named(err)
		}
	}
	if starting && s.dataMode == customData {
		s.destroys = true
		if err := s.session.run(ctx, s.setup.Options.String("custom_sql")); err != nil {
			return fmt.Errorf("custom_sql: %w", err)
		}
	}
	for _, t := range s.targets {
		if err := s.bind(ctx, t); err != nil {
			return err
		}
		if misfit := t.layout.Load().misfit; misfit != nil && !s.setup.Resumed {
			return misfit
		}
		filled, err := s.session.hasRows(ctx, s.session.QuoteTable(t.into))
		if err != nil {
			return t.named(err)
		}
		if filled && starting && s.dataMode == requireEmpty {
			return fmt.Errorf("table %s has rows, and data_save_mode is %s; empty it, or use %s or %s", t.id, requireEmpty, appendData, dropData)
		}
		if t.owned = s.setup.Resumed; !filled {
			t.emptied()
		}
	}
	// A source that is idle brings no commit, and must not keep the tables locked.
	if s.setup.Periodic && !s.rebuilding && (!s.destroys || s.setup.Streaming) && s.session.users == 1 {
		return s.session.commit(ctx)
	}
	return nil
}

// bind fits a target to its table as it now is.
func (s *sink) bind(ctx context.Context, t *target) error {
	live, err := s.session.define(ctx, t.into)
	if err != nil {
		return err
	}
	l, err := newLayout(s.session.DB, t, live)
	if err != nil {
		l = &layout{misfit: err}
	}
	t.layout.Store(l)
	return s.session.forget(ctx)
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
		return func(ctx context.Context) error { return database.Transient(s.runQuery(ctx, b)) }, nil
	}
	t := s.byStream[stream]
	e, err := t.encode(s.session.DB, b)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return t.named(s.write(ctx, t, e)) }, nil
}

func (s *sink) Flush(ctx context.Context) error {
	s.session.waiting++
	return s.drain(ctx)
}

func (s *sink) drain(ctx context.Context) error {
	for _, t := range s.targets {
		if err := s.apply(ctx, t); err != nil {
			return t.named(err)
		}
	}
	return database.Transient(s.session.endCopy(ctx))
}

func (s *sink) Commit(ctx context.Context) error { return s.Checkpoint(ctx, nil) }

// Checkpoint implements pipeline.Checkpointer.
func (s *sink) Checkpoint(ctx context.Context, checkpoint []byte) error {
	if checkpoint != nil && s.positions == nil {
		return errors.New("a position cannot be kept for a job with no name")
	}
	if err := s.drain(ctx); err != nil {
		return err
	}
	next := position{Checkpoint: checkpoint}
	for _, t := range s.targets {
		next.Tables = append(next.Tables, t.id)
	}
	if s.rebuilding {
		return database.Transient(s.swap(ctx, next))
	}
	return database.Transient(s.commit(ctx, next))
}

func (s *sink) commit(ctx context.Context, next position) error {
	if s.positions != nil {
		next.Target = s.positions.target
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
	t.window = window{}
	t.emptied()
	return t.named(s.session.run(ctx, s.emptying(s.session.DB, t.into)))
}

func (s *sink) Close() error {
	if s.session == nil || s.closed {
		return nil
	}
	s.closed = true
	return s.session.close()
}
