package executor

import (
	"context"

	"github.com/millrace-project/millrace/pipeline"
)

// expect is called with the gate held. It compares a source's rows with those that the job keeps, after all earlier chunks.
func (e *executor) expect(ctx context.Context, r *reader, x *pipeline.Expectation) error {
	result := make(chan error, 1)
	e.alone(ctx, func(context.Context) error {
		var holds bool
		var err error
		if normalizer := r.streams[x.Stream].normalizer; normalizer != nil {
			holds, err = normalizer.Holds(x.Batch, x.Columns)
		}
		if err == nil && !holds {
			err = x.Mismatch
		}
		result <- err
		return nil
	})
	select {
	case err := <-result:
		return err
	default:
		return context.Cause(ctx)
	}
}
