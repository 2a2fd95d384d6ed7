package jdbc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

// session is a sink's connection. Whatever it runs is in a transaction, which it begins itself.
type session struct {
	*database.DB
	conn     *sql.Conn
	begun    bool
	copying  *copying
	prepared map[string]*sql.Stmt
	// users counts the sinks that share it, and waiting those that have flushed and not yet committed.
	users, waiting int

	// targets are those of all its sinks, and byID finds one by the table that it writes now.
	targets []*target
	byID    map[catalog.ID]*target
	// temporaries counts the temporary tables that it has made, and attempts the savepoints that are open.
	temporaries, attempts int
	// moveCount numbers the changes of keys, over all its tables.
	moveCount int64
	// shadows are the tables that a rebuild has yet to drop.
	shadows []catalog.ID
}

// copying is a COPY FROM that is under way.
type copying struct {
	statement string
	data      *io.PipeWriter
	done      chan error
	cancel    context.CancelFunc
}

func openSession(ctx context.Context, c database.Config, readsDatabase bool) (*session, error) {
	db, err := database.Open(ctx, c)
	if err != nil {
		return nil, err
	}
	s := &session{DB: db, users: 1, prepared: map[string]*sql.Stmt{}}
	var settings []string
	switch db.Dialect() {
	case database.MySQL:
		// DDL commits, and what follows it must be in a transaction again.
		settings = []string{"SET autocommit = 0", "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"}
	case database.SQLite:
		// With legacy_alter_table, a swapped table keeps the views that name it.
		settings = []string{"PRAGMA foreign_keys = on", "PRAGMA legacy_alter_table = on", "PRAGMA cache_size = -32768"}
		if readsDatabase {
			settings = append(settings, "PRAGMA cache_spill = off") // a spill would wait for the job's own source
		}
	}
	s.conn, err = db.SQL().Conn(ctx)
	for i := 0; err == nil && i < len(settings); i++ {
		_, err = s.conn.ExecContext(ctx, settings[i])
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// ready readies the connection for a statement.
func (s *session) ready(ctx context.Context) (err error) {
	if err := s.endCopy(ctx); err != nil || s.begun {
		return err
	}
	_, err = s.conn.ExecContext(ctx, s.Begin())
	s.begun = err == nil
	return err
}

// exec returns how many rows a statement matched.
func (s *session) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	if err := s.ready(ctx); err != nil {
		return 0, err
	}
	result, err := s.conn.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// execOften is exec for a statement that will be run again.
func (s *session) execOften(ctx context.Context, statement string, args ...any) (int64, error) {
	err := s.ready(ctx)
	prepared := s.prepared[statement]
	if err == nil && prepared == nil {
		prepared, err = s.conn.PrepareContext(ctx, statement)
	}
	if err != nil {
		return 0, err
	}
	s.prepared[statement] = prepared
	result, err := prepared.ExecContext(ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s *session) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// attempt undoes whatever f has done if it fails, and leaves the transaction fit to go on.
func (s *session) attempt(ctx context.Context, f func() error) error {
	// On MySQL, a savepoint replaces an outer one of the same name.
	s.attempts++
	defer func() { s.attempts-- }()
	savepoint := fmt.Sprint("SAVEPOINT attempt_", s.attempts)
	if err := s.run(ctx, savepoint); err != nil {
		return err
	}
	err := f()
	if err == nil {
		err = s.endCopy(ctx)
	}
	if err == nil {
		return s.run(ctx, "RELEASE "+savepoint)
	}
	// A deadlock or a trigger may have ended the whole transaction. Then nothing may take err for a mere refusal.
	if undoErr := s.run(ctx, "ROLLBACK TO "+savepoint, "RELEASE "+savepoint); undoErr != nil && !errors.Is(database.Transient(err), pipeline.ErrTransient) {
		return fmt.Errorf("%s, and then: %w", err.Error(), nonRefusal(undoErr))
	}
	return err
}

// nonRefusal keeps only the text of an error, unless it is one that passes.
func nonRefusal(err error) error {
	if database.IsRefusal(err) {
		return errors.New(err.Error())
	}
	return err
}

// hasRows reports whether FROM and what follows it give a row.
func (s *session) hasRows(ctx context.Context, from string, args ...any) (found bool, err error) {
	if err = s.ready(ctx); err == nil {
		err = s.conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+from+")", args...).Scan(&found)
	}
	return found, err
}

// joinsAny is hasRows for a join that most often gives none. Asked for a first row, a planner would count on finding it soon.
func (s *session) joinsAny(ctx context.Context, from string) (bool, error) {
	var rows int64
	err := s.ready(ctx)
	if err == nil {
		err = s.conn.QueryRowContext(ctx, "SELECT count(*) FROM "+from).Scan(&rows)
	}
	return rows > 0, err
}

func (s *session) define(ctx context.Context, id catalog.ID) (*database.Definition, error) {
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	return s.Define(ctx, s.conn, id)
}

// copy sends lines to a COPY statement, which stays open for more until something else is run.
func (s *session) copy(ctx context.Context, statement string, lines []byte) error {
	if s.copying == nil || s.copying.statement != statement {
		if err := s.ready(ctx); err != nil {
			return err
		}
		r, w := io.Pipe()
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		c := &copying{statement, w, make(chan error, 1), cancel}
		s.copying = c
		go func() {
			err := database.Postgres(s.conn, func(conn *pgx.Conn) error {
				_, err := conn.PgConn().CopyFrom(ctx, r, statement)
				return err
			})
			_ = r.Close()
			c.done <- err
		}()
	}
	defer context.AfterFunc(ctx, s.copying.cancel)()
	if _, err := s.copying.data.Write(lines); err != nil {
		return errors.Join(s.endCopy(ctx), ctx.Err())
	}
	return nil
}

func (s *session) endCopy(ctx context.Context) error {
	c := s.copying
	if c == nil {
		return nil
	}
	s.copying = nil
	defer c.cancel()
	defer context.AfterFunc(ctx, c.cancel)()
	_ = c.data.Close()
	return database.NameColumn(<-c.done)
}

// commit does nothing until the last of the sinks that share the session asks.
func (s *session) commit(ctx context.Context) error {
	if s.waiting = max(s.waiting-1, 0); s.waiting > 0 || !s.begun {
		return nil
	}
	if err := s.run(ctx, "COMMIT"); err != nil {
		return fmt.Errorf("commit: %w", s.explainViolation(ctx, err))
	}
	s.begun = false
	return nil
}

func (s *session) closeStatements() {
	for _, statement := range s.prepared {
		_ = statement.Close()
	}
	clear(s.prepared)
}

// close rolls back, by hanging up.
func (s *session) close() error {
	if s.users--; s.users > 0 {
		return nil
	}
	if s.copying != nil {
		s.copying.cancel()
		_ = s.endCopy(context.Background())
	}
	if s.closeStatements(); s.conn != nil {
		_ = s.conn.Close()
	}
	err := s.Close()
	if s.Dialect() != database.SQLite {
		return nil // a connection that was lost has been reported already
	}
	return err
}
