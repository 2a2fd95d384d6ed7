package statement

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/query"
	"github.com/millrace-project/millrace/internal/sqleval"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

func (s *Session) insert(ctx context.Context, st *sqlsyntax.Insert) error {
	scope, err := s.scope(ctx)
	if err != nil {
		return err
	}
	return s.edit(ctx, func(draft *store.Draft) (string, error) {
		t, err := writable(ctx, draft.View, st.Table)
		if err != nil {
			return "", err
		}
		rows, err := values(scope, t.Schema, st)
		if err != nil {
			return "", err
		}
		if _, err := draft.Apply(ctx, t.Table, rows); err != nil {
			return "", failed{err}
		}
		return fmt.Sprintf("Wrote %s to %s.", countRows(rows.Len), t.Table.Name), nil
	})
}

// values returns the rows of an INSERT. A column that it does not list has its default, or NULL.
func values(scope sqleval.Scope, table *catalog.Table, st *sqlsyntax.Insert) (*changelog.Batch, error) {
	listed := table
	if st.Columns != nil {
		listed = &catalog.Table{}
	}
	for _, name := range st.Columns {
		i, err := table.Find(name.Text)
		if err != nil {
			return nil, sqlsyntax.Errorf(name, "%w", err)
		} else if listed.Index(name.Text) >= 0 {
			return nil, sqlsyntax.Errorf(name, "column %q is listed twice", name.Text)
		}
		listed.Columns = append(listed.Columns, table.Columns[i])
	}
	b := changelog.NewBatch(listed, len(st.Rows))
	for _, row := range st.Rows {
		if len(row.Values) != len(b.Columns) {
			return nil, sqlsyntax.Errorf(row, "the row has %d values, for %d columns", len(row.Values), len(b.Columns))
		}
		for i, value := range row.Values {
			if err := scope.Append(b.Columns[i], value); err != nil {
				return nil, err
			}
		}
		b.EndRow(abi.Insert)
	}
	b, err := b.Evolve(catalog.Compare(listed, table, nil))
	for i := 0; err == nil && i < len(table.Columns); i++ {
		for row := 0; table.Columns[i].NotNull && row < b.Len; row++ {
			if b.Columns[i].IsNull(row) {
				return nil, sqlsyntax.Errorf(st.Rows[row], "%w", fault.Null(table.Columns[i].Name))
			}
		}
	}
	return b, err
}

func (s *Session) delete(ctx context.Context, st *sqlsyntax.Delete) error {
	scope, err := s.scope(ctx)
	if err != nil {
		return err
	}
	return s.edit(ctx, func(draft *store.Draft) (string, error) {
		t, err := writable(ctx, draft.View, st.Table)
		if err != nil {
			return "", err
		}
		if len(t.Schema.PrimaryKey.Columns) == 0 {
			return "", sqlsyntax.Errorf(st.Table, "%s has no primary key, so it is append-only", t.Table.Name)
		}
		scope.Table, scope.Name = t.Schema, t.Table.Name
		q, err := query.Compile(scope, &sqlsyntax.Select{Items: []sqlsyntax.Item{{}}, Where: st.Where})
		if err != nil {
			return "", err
		}
		// The rows are read from a view of their own, on other goroutines. If it is later than the draft's, all this runs again.
		deleted := 0
		err = s.view(ctx, func(view *store.View) error {
			from := *t
			from.View = view
			return q.Run(ctx, from.Rows(q.Reads, query.BoundsOf(scope, st.Where)), s.workers(), func(b *changelog.Batch) error {
				deleted += b.Len
				kinds := slices.Repeat([]abi.RowKind{abi.Delete}, b.Len)
				_, err := draft.Apply(ctx, t.Table, &changelog.Batch{Len: b.Len, Columns: b.Columns, Kinds: kinds})
				return err
			})
		})
		if err != nil {
			return "", failed{err}
		}
		return fmt.Sprintf("Deleted %s from %s.", countRows(deleted), t.Table.Name), nil
	})
}

func countRows(n int) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprint(n, " rows")
}
