package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/database"
)

// SQLite makes no index for a foreign key. Without one it scans the children for each parent that is deleted,
// and for each that is inserted while some child still waits for its own. So a large commit
// makes the index, and drops it again before any reader could see it.

// indexChildren gives an index to the foreign keys that SQLite would otherwise scan for many of the staged changes.
func (r *reconciler) indexChildren(ctx context.Context) error {
	if r.Dialect() != database.SQLite {
		return nil
	}
	for i, t := range r.pending {
		for _, key := range t.rules.Incoming {
			changes := t.stage.gone + " x"
			isWrittenFirst := slices.Contains(r.pending[:i+1], r.byID[key.Child])
			switch {
			case isWrittenFirst && t.matchesRows():
				changes = "(SELECT 1 FROM " + changes + " UNION ALL SELECT 1 FROM " + t.stage.rows + " x WHERE " + t.lacks("x", t.own()) + ")"
			case isWrittenFirst:
				changes = t.stage.rows
			case !t.stage.hasGone:
				continue
			}
			if err := t.indexChild(ctx, key, changes); err != nil {
				return t.named(err)
			}
		}
	}
	return nil
}

// indexChild indexes a foreign key if it has no index, and a FROM clause gives many rows.
func (t *target) indexChild(ctx context.Context, key database.ForeignKey, changes string) error {
	s := t.session
	if many, err := s.hasMany(ctx, changes); err != nil || !many {
		return err
	}
	var unused any
	var plan string
	lookup := "SELECT 1 FROM " + s.QuoteTable(key.Child) + " WHERE " + strings.Join(eachName(s.DB, key.Columns, "%s = 0"), " AND ")
	if err := s.conn.QueryRowContext(ctx, "EXPLAIN QUERY PLAN "+lookup).Scan(&unused, &unused, &unused, &plan); err != nil {
		return err
	}
	if strings.HasPrefix(plan, "SEARCH") {
		return nil
	}
	s.temporaries++
	name := fmt.Sprint("millrace_children_", s.temporaries)
	t.stage.childIndexes = append(t.stage.childIndexes, name)
	return s.run(ctx, "CREATE INDEX "+name+" ON "+s.Quote(key.Child.Name)+" ("+s.QuoteAll(key.Columns)+")")
}

// hasMany reports whether a FROM clause gives more than manyRows.
func (s *session) hasMany(ctx context.Context, from string) (bool, error) {
	return s.hasRows(ctx, fmt.Sprintf("(SELECT 1 FROM %s LIMIT 1 OFFSET %d) beyond", from, manyRows))
}
