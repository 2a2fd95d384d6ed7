// Package statement runs the statements of `millrace sql`.
package statement

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/millrace-project/millrace/internal/aliases"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/router"
	"github.com/millrace-project/millrace/internal/sqleval"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

// ErrFailed marks the error of a statement that was accepted, and failed as it ran.
var ErrFailed = errors.New("the statement failed")

// ErrReadOnly marks a statement that a read-only session refuses.
var ErrReadOnly = errors.New("only SELECT, EXPLAIN, SHOW and DESCRIBE can run here; run this with `millrace sql` on the server's own machine")

type failed struct{ error }

func (f failed) Is(target error) bool { return target == ErrFailed }
func (f failed) Unwrap() error        { return f.error }

// Session runs statements, one at a time.
type Session struct {
	Home  *store.Home
	Types *aliases.Registry
	// Config is what queries run with. Its Types are not used.
	Config executor.Config
	Route  router.Route
	// Output is the sink for the rows of each result.
	Output pipeline.Plugin
	// OneResult refuses a script with several results, which would overwrite each other.
	OneResult bool
	// Plain lets a statement whose result is one value print just that, and EXPLAIN its tree, to Config.Stdout.
	Plain bool
	// ReadOnly refuses a script with any statement that could change something.
	ReadOnly bool
	// Discreet is as in router.Router.
	Discreet bool
	// Notice receives the message of a statement that gives no rows.
	Notice func(message string)
}

// Run runs a script, and stops at the first error. A script that does not parse is not begun.
func (s *Session) Run(ctx context.Context, script string) error {
	var statements []sqlsyntax.Statement
	results := 0
	for statement, err := range sqlsyntax.Statements(script) {
		if err == nil && givesRows(statement) {
			if results++; results > 1 && s.OneResult {
				err = sqlsyntax.Errorf(statement, "the output holds one result, and this statement gives a second")
			}
		} else if err == nil && s.ReadOnly {
			err = sqlsyntax.Errorf(statement, "%w", ErrReadOnly)
		}
		if err != nil {
			return sqlsyntax.Locate(err, script)
		}
		statements = append(statements, statement)
	}
	for _, statement := range statements {
		if err := s.run(ctx, statement); err != nil {
			return sqlsyntax.Locate(err, script)
		}
	}
	return nil
}

// givesRows is true of exactly the statements that only read.
func givesRows(statement sqlsyntax.Statement) bool {
	switch statement.(type) {
	case *sqlsyntax.Select, *sqlsyntax.Show, *sqlsyntax.Describe, *sqlsyntax.Explain:
		return true
	}
	return false
}

func (s *Session) run(ctx context.Context, statement sqlsyntax.Statement) error {
	switch st := statement.(type) {
	case *sqlsyntax.CreateType:
		return s.tell(s.Types.Create(ctx, st))
	case *sqlsyntax.CreateTable:
		return s.createTable(ctx, st)
	case *sqlsyntax.AlterTable:
		return s.alterTable(ctx, st)
	case *sqlsyntax.Insert:
		return s.insert(ctx, st)
	case *sqlsyntax.Delete:
		return s.delete(ctx, st)
	case *sqlsyntax.Select:
		return s.selectRows(ctx, st)
	case *sqlsyntax.Describe:
		return s.describe(ctx, st)
	case *sqlsyntax.Checkpoint:
		return s.checkpoint(ctx, st)
	case *sqlsyntax.Explain:
		return s.explain(ctx, st)
	case *sqlsyntax.Drop:
		switch st.Object {
		case sqlsyntax.TypeObject:
			return s.tell(s.Types.Drop(ctx, st.Name.String(), st.IfExists))
		case sqlsyntax.TableObject:
			return s.dropTable(ctx, st)
		}
	case *sqlsyntax.Show:
		switch st.Object {
		case sqlsyntax.TypeObject:
			return s.showTypes(ctx)
		case sqlsyntax.TableObject:
			return s.showTables(ctx)
		}
		return s.showDefinitions(ctx, st.Object)
	}
	return s.define(ctx, statement)
}

// scope returns what an expression that names no table may refer to.
func (s *Session) scope(ctx context.Context) (sqleval.Scope, error) {
	set, err := s.Types.Load(ctx)
	return sqleval.Scope{Types: set.Types, TimeZone: s.Config.TimeZone}, err
}

// view is Home.Read, but creates the store, since a statement answers even if there is none.
func (s *Session) view(ctx context.Context, read func(*store.View) error) error {
	home, err := s.Home.Open(ctx)
	if err != nil {
		return err
	}
	return home.Read(ctx, read)
}

// update runs change in one transaction, and tells its message once that has committed.
func (s *Session) update(ctx context.Context, change func(*store.Tx) (message string, err error)) error {
	return commit(ctx, s, (*store.Store).Change, func(tx *store.Tx) (string, error) {
		tx.Warn = s.Config.Warn
		return change(tx)
	})
}

// edit is update for a change to a table, which keeps no other writer waiting. It may call change twice.
func (s *Session) edit(ctx context.Context, change func(*store.Draft) (message string, err error)) error {
	return commit(ctx, s, (*store.Store).Edit, func(d *store.Draft) (string, error) {
		d.Warn = s.Config.Warn
		return change(d)
	})
}

func commit[T any](ctx context.Context, s *Session,
	transact func(*store.Store, context.Context, func(T) error) error, change func(T) (string, error)) error {
	home, err := s.Home.Open(ctx)
	if err != nil {
		return err
	}
	var message string
	var refused error
	err = transact(home, ctx, func(tx T) error {
		message, refused = change(tx)
		return refused
	})
	if err != nil && refused == nil {
		return failed{err}
	}
	return s.tell(message, err)
}

func (s *Session) tell(message string, err error) error {
	if err == nil && s.Notice != nil {
		s.Notice(message)
	}
	return err
}

func (s *Session) workers() int { return cmp.Or(s.Config.Workers, runtime.GOMAXPROCS(0)) }
