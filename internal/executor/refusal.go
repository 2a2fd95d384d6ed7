package executor

import (
	"context"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
)

// lateRefuser is a sink that may find only as it writes that it cannot take a row, as a database does.
type lateRefuser interface {
	// EncodeSkipping is Encode for a job that skips failed rows. The sink calls refuse for each row that
	// it leaves out, from a write or from Settle. deletes says that the row's old version is gone too.
	EncodeSkipping(stream int, b *changelog.Batch, refuse func(row int, deletes bool, err error)) (write func(context.Context) error, err error)
	// Settle writes what the sink holds back, so that no row is refused after it.
	Settle(ctx context.Context) error
}

// refuser returns the function by which a sink fails rows of a batch, after the pass has ended.
func (o *output) refuser(p *pass, b *changelog.Batch) func(int, bool, error) {
	table := o.stage.Tables[o.stream].Table
	return func(row int, deletes bool, err error) {
		fault := changes.Fault{Position: b.Position(row), Batch: b, Row: row, Err: err, Deletes: deletes}
		o.stage.refused = append(o.stage.refused, p.failure(o.stage, table, fault))
	}
}

// takeRefusals passes the rows that sinks have refused since the last call to record.
func (p *Plan) takeRefusals(record func(failure) error) error {
	for _, s := range p.Stages {
		refused := s.refused
		s.refused = nil
		for _, f := range refused {
			if err := record(f); err != nil {
				return err
			}
		}
	}
	return nil
}

// settleSinks has the sinks find all the rows that they refuse.
func (p *Plan) settleSinks(ctx context.Context) error {
	for _, s := range p.sinks() {
		if sink, ok := s.sink.(lateRefuser); ok && skips(p.job.Errors) {
			if err := sink.Settle(ctx); err != nil {
				return s.named(err)
			}
		}
	}
	return nil
}

// recordRefusals applies the error policy to the rows that sinks have refused.
func (e *executor) recordRefusals(ctx context.Context) error {
	return e.plan.takeRefusals(func(f failure) error {
		e.summary.RowsWritten--
		uncount(&e.summary.Stages[f.stage.index], f.Batch.Kind(f.Row))
		return e.errors.record(ctx, f, e.summary)
	})
}

// settleRefusals comes before a commit, so that its dead letters are complete.
func (e *executor) settleRefusals(ctx context.Context) error {
	if err := e.plan.settleSinks(ctx); err != nil {
		return err
	}
	return e.recordRefusals(ctx)
}
