package jdbc

import (
	"context"
	"errors"
	"slices"

	"github.com/millrace-project/millrace/catalog"
)

// Evolve implements pipeline.Evolver. Each step looks at the table first,
// because on MySQL it may have been made before a crash.
func (s *sink) Evolve(ctx context.Context, stream int, d catalog.Diff) error {
	if s.query != "" || s.byStream[stream].merged {
		return errors.New("it cannot change the columns of a query, or of a table that several streams share")
	}
	t := s.byStream[stream]
	return t.named(s.evolve(ctx, t, d))
}

func (s *sink) evolve(ctx context.Context, t *target, d catalog.Diff) error {
	if err := s.session.reconcile(ctx); err != nil {
		return err
	}
	var key []int
	for _, k := range t.key {
		key = append(key, slices.Index(d.Sources, k))
	}
	if slices.Contains(key, -1) || !d.SameKey() && !t.keyGiven {
		return errors.New("its key is no longer the same; refill it with `run --rebuild`")
	}
	to, err := s.shape(s.session.DB, t.into, d.To, key)
	if err != nil {
		return err
	}
	if err := s.alter(ctx, t, to, d); err != nil {
		return err
	}
	t.table, t.key, t.seen = to, key, nil
	if err := t.bind(ctx); err != nil {
		return err
	}
	if err := s.session.inspect(ctx); err != nil {
		return err
	}
	return t.layout.Load().misfit
}
