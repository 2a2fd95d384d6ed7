package pgcdc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

func (s *source) snapshots() bool { return s.setup.Options.String("startup.mode") == "initial" }

// openSnapshot begins a transaction that sees just what came before the slot's first change.
func (s *source) openSnapshot(ctx context.Context, name string) error {
	if _, err := s.conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "+literal(name)); err != nil {
		return err
	}
	relations, err := s.relations(ctx, s.oids()...)
	if err != nil {
		return err
	}
	for i, l := range s.layouts {
		r := relations[l.OID]
		if r == nil || !l.matches(r) {
			return errChangedAtStart(l.named())
		}
		if s.layouts[i] = l.seen(r); !s.snapshots() {
			continue
		}
		// The lock is a reader's, and keeps the table from being altered before its turn.
		// One that was rewritten before that would look empty to the snapshot.
		if _, err := s.conn.Exec(ctx, "SELECT FROM "+r.rows()+" LIMIT 0"); err != nil {
			return err
		}
		var rewritten bool
		if err := s.conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class WHERE relfilenode <> 0 AND relfilenode <> pg_relation_filenode(oid)
			AND (oid = $1 OR oid IN (SELECT relid FROM pg_partition_tree($1))))`, r.OID).Scan(&rewritten); err != nil {
			return err
		} else if rewritten {
			return errChangedAtStart(r)
		}
	}
	return nil
}

// snapshot gives every row, with a position only at the end, so that the job commits all of it or none.
func (s *source) snapshot(ctx context.Context, emit func(pipeline.Chunk) error) error {
	for i := 0; i < len(s.layouts) && s.snapshots(); i++ {
		if err := s.copyTable(ctx, i, emit); err != nil {
			return fmt.Errorf("snapshot of %s: %w", s.layouts[i].named(), err)
		}
	}
	if _, err := s.conn.Exec(ctx, "COMMIT"); err != nil {
		return err
	}
	s.unused = s.temporary
	return emit(pipeline.Chunk{Decode: (&changes{}).decode, Position: s.position(s.lsn, slices.Clone(s.layouts)), CaughtUp: true})
}

func (s *source) copyTable(ctx context.Context, stream int, emit func(pipeline.Chunk) error) error {
	l := s.layouts[stream]
	r := l.named()
	query := "SELECT " + quoteAll(l.table.Names()) + " FROM " + r.rows()
	emitPart := func(decode func() (changelog.Part, error)) error {
		return emit(pipeline.Chunk{Decode: func() ([]changelog.Part, error) {
			part, err := decode()
			part.Stream, part.Table, part.Origin = stream, l.table, r.String()
			return []changelog.Part{part}, err
		}})
	}
	if !l.Whole {
		return database.CopyWhole(ctx, s.conn, query, l.table, s.setup.BatchRows, emitPart)
	}
	g := emptyChecksum(l, s.view.Relations[l.OID]).summer(l.Columns, s.baseline.Tables[l.OID])
	row := make([]value, len(l.Columns))
	err := database.CopyWatched(ctx, s.conn, query, l.table, s.setup.BatchRows, emitPart, func(texts [][]byte) {
		setValues(row, texts)
		g.change(nil, row)
	})
	s.checksums[l.OID] = g.result()
	return err
}

// setValues makes a row of texts, of which nil is NULL.
func setValues(row []value, texts [][]byte) {
	for i, text := range texts {
		row[i] = value{tag: tagText, text: text}
		if text == nil {
			row[i].tag = tagNull
		}
	}
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}
