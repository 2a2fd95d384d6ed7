package query

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/changelog"
)

// Each decodes and maps the input on several goroutines, and visits the results in order.
func Each[T any](ctx context.Context, input Rows, workers int, mapRows func(*changelog.Batch) (T, error), visit func(T) error) error {
	type job struct {
		done   chan struct{}
		result T
		err    error
	}
	group, ctx := errgroup.WithContext(ctx)
	queue := make(chan *job, max(workers, 1))
	group.Go(func() error {
		defer close(queue)
		return input(ctx, func(piece Piece) error {
			j := &job{done: make(chan struct{})}
			select {
			case queue <- j:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			group.Go(func() error {
				defer close(j.done)
				var b *changelog.Batch
				if b, j.err = piece(); j.err == nil {
					j.result, j.err = mapRows(b)
				}
				return nil // its error is reported in its turn
			})
			return nil
		})
	})
	group.Go(func() error {
		for j := range queue {
			if <-j.done; j.err != nil {
				return j.err
			}
			if err := visit(j.result); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// Batches returns rows that are already in memory.
func Batches(batches ...*changelog.Batch) Rows {
	return func(_ context.Context, emit func(Piece) error) error {
		for _, b := range batches {
			if err := emit(func() (*changelog.Batch, error) { return b, nil }); err != nil {
				return err
			}
		}
		return nil
	}
}
