package jdbc

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
)

// A PostgreSQL sequence does not notice the values that are written to its column,
// and would give one of them to the next row that an application inserts.

func (t *target) noteValue(s database.Sequence, value int64) {
	if t.furthest == nil {
		t.furthest = map[database.Sequence]int64{}
	}
	if known, ok := t.furthest[s]; !ok || (value < known) == s.Descending {
		t.furthest[s] = value
	}
}

// sequenced returns the stream's column that a sequence fills, or -1.
func (t *target) sequenced(s database.Sequence) int {
	c := slices.Index(t.layout.Load().names, s.Column)
	if c < 0 || !t.table.Columns[c].Type.Kind.IsInteger() {
		return -1
	}
	return c
}

func (t *target) noteSequences(b *changelog.Batch) {
	for _, s := range t.rules.Sequences {
		c := t.sequenced(s)
		if c < 0 {
			continue
		}
		furthest, v := -1, b.Columns[c]
		for i := range b.Len {
			if !v.IsNull(i) && (furthest < 0 || (v.Int(i) < v.Int(furthest)) == s.Descending) {
				furthest = i
			}
		}
		if furthest >= 0 {
			t.noteValue(s, v.Int(furthest))
		}
	}
}

// noteSequencesOf is noteSequences for the rows of a table.
func (t *target) noteSequencesOf(ctx context.Context, table string) error {
	for _, s := range t.rules.Sequences {
		if t.sequenced(s) < 0 {
			continue
		}
		var least, greatest sql.NullInt64
		query := fmt.Sprintf("SELECT min(%s)::bigint, max(%[1]s)::bigint FROM %s", t.session.Quote(s.Column), table)
		if err := t.session.conn.QueryRowContext(ctx, query).Scan(&least, &greatest); err != nil {
			return err
		}
		if least.Valid {
			t.noteValue(s, least.Int64)
			t.noteValue(s, greatest.Int64)
		}
	}
	return nil
}

// advanceSequences moves each sequence past the values that have been written.
func (t *target) advanceSequences(ctx context.Context, warn func(error)) error {
	for s, value := range t.furthest {
		if err := t.session.ready(ctx); err != nil {
			return err
		}
		var moved bool
		if err := t.session.conn.QueryRowContext(ctx, t.session.AdvanceSequence(s, value)).Scan(&moved); err != nil {
			return fmt.Errorf("advance sequence %s: %w", s.Name, err)
		}
		if !moved && !t.sequenceStuck {
			t.sequenceStuck = true
			warn(fmt.Errorf("table %s: the user may not advance sequence %s; grant it USAGE and UPDATE there before others insert rows", t.id, s.Name))
		}
	}
	clear(t.furthest)
	return nil
}
