package jdbc

import (
	"context"
	"fmt"
	"regexp"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
)

// markOrQuoted matches a ?, and the things inside which one is no mark.
var markOrQuoted = regexp.MustCompile(`(?s)\?|'[^']*'|"[^"]*"|` + "`[^`]*`" + `|--[^\n]*|/\*.*?\*/`)

// checkQuery checks the option query against a stream, and words it for the database.
func (s *sink) checkQuery(db *database.DB, stream changelog.Stream) error {
	marks := 0
	s.query = markOrQuoted.ReplaceAllStringFunc(s.setup.Options.String("query"), func(match string) string {
		if match != "?" {
			return match
		}
		marks++
		return db.Placeholder(marks)
	})
	switch t := stream.Table; {
	case stream.Mode != abi.Append:
		return fmt.Errorf("table %s has updates and deletes, which one query cannot apply; give table in its place", t.ID)
	case marks != len(t.Columns):
		return fmt.Errorf("the query has %d ? marks, but table %s has %d columns", marks, t.ID, len(t.Columns))
	}
	return nil
}

// runQuery is given refuse in a job that skips failed rows.
func (s *sink) runQuery(ctx context.Context, b *changelog.Batch, refuse refuser) error {
	args := make([]any, len(b.Columns))
	for i := range b.Len {
		for j, v := range b.Columns {
			args[j] = s.session.Bind(v, i)
		}
		run := func() error {
			_, err := s.session.execOften(ctx, s.query, args...)
			return err
		}
		var err error
		if refuse == nil {
			err = run()
		} else if err = s.session.attempt(ctx, run); isRowFault(err) {
			refuse(i, false, err)
			continue
		}
		if err != nil {
			return rowError{fmt.Errorf("query: %w", err), b.Position(i)}
		}
	}
	return nil
}
