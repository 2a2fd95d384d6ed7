package worker

import (
	"context"
	"errors"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/router"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/statement"
	"github.com/millrace-project/millrace/pipeline"
)

// SQL is a script of statements that only read.
type SQL struct {
	Script, To string
	Route      router.Route
	// OneResult, Plain and Discreet are as in statement.Session.
	OneResult, Plain, Discreet bool
}

func (w *worker) sql(ctx context.Context, r *runner.Runner, q *SQL) *Error {
	session := &statement.Session{Home: w.types.Home, Types: w.types, Config: r.Config(), Route: q.Route,
		Output:   pipeline.Plugin{Name: "LocalFile", Options: abi.Map{}.With("path", "-").With("file_format_type", q.To)},
		ReadOnly: true, OneResult: q.OneResult, Plain: q.Plain, Discreet: q.Discreet,
		Notice: func(message string) { w.note(Notice, message) }}
	switch err := session.Run(ctx, q.Script); {
	case err == nil:
		return nil
	case errors.Is(err, statement.ErrReadOnly):
		return fault(Forbidden, err)
	case errors.Is(err, statement.ErrFailed):
		return fault(Failed, err)
	default:
		return fault(Refused, err)
	}
}
