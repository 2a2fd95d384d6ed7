package statement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/query"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

// writable returns the table that a statement changes.
func writable(ctx context.Context, view *store.View, path sqlsyntax.Path) (*query.Stored, error) {
	t, err := query.Find(ctx, view, path)
	if err == nil && t.Log {
		return nil, sqlsyntax.Errorf(path, "%s is read-only: it is the history of %s", path, t.Table.Name)
	}
	return t, err
}

func (s *Session) createTable(ctx context.Context, st *sqlsyntax.CreateTable) error {
	scope, err := s.scope(ctx)
	if err != nil {
		return err
	}
	name, err := query.TableName(st.Name)
	if err != nil {
		return err
	}
	schema, err := st.Body.Schema(scope.Types)
	if err != nil {
		return err
	}
	if err := checkDefaults(schema); err != nil {
		return sqlsyntax.Errorf(st.Body, "%w", err)
	}
	setOptions(schema, st.Options)
	var partition *store.Partition
	if st.PartitionBy != nil {
		if partition, err = store.ParsePartition(sqlsyntax.Format(st.PartitionBy)); err != nil {
			return sqlsyntax.Errorf(st.PartitionBy, "%w", err)
		}
	}
	return s.update(ctx, func(tx *store.Tx) (string, error) {
		t, err := tx.Create(ctx, name, schema, partition)
		if errors.Is(err, store.ErrTableExists) && st.IfNotExists {
			return fmt.Sprintf("Table %s already exists; it is unchanged.", name), nil
		} else if err != nil {
			return "", err
		}
		return fmt.Sprintf("Created table %s (%s).", t.Name, expanded(t.Schema)), nil
	})
}

func checkDefaults(t *catalog.Table) error {
	_, err := (&changelog.Batch{}).Evolve(catalog.Compare(&catalog.Table{}, t, nil))
	return err
}

func setOptions(t *catalog.Table, options []sqlsyntax.Option) {
	for _, o := range options {
		if t.Options == nil {
			t.Options = map[string]string{}
		}
		t.Options[o.Key] = o.Value
	}
}

func expanded(t *catalog.Table) string {
	columns := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		columns[i] = catalog.QuoteName(c.Name) + " " + c.Type.Expanded()
	}
	return strings.Join(columns, ", ")
}

func (s *Session) dropTable(ctx context.Context, st *sqlsyntax.Drop) error {
	return s.update(ctx, func(tx *store.Tx) (string, error) {
		t, err := writable(ctx, tx.View, st.Name)
		if errors.Is(err, store.ErrNoTable) && st.IfExists {
			return fmt.Sprintf("Table %s does not exist.", st.Name), nil
		} else if err != nil {
			return "", err
		}
		return fmt.Sprintf("Dropped table %s.", t.Table.Name), tx.Drop(ctx, t.Table)
	})
}

func (s *Session) showTables(ctx context.Context) error {
	return s.view(ctx, func(view *store.View) error {
		tables, err := view.Tables(ctx)
		if err != nil {
			return err
		}
		var rows [][]any
		for _, t := range tables {
			var key, partition any
			if columns := t.Schema.PrimaryKey.Columns; len(columns) > 0 {
				key = strings.Join(columns, ", ")
			}
			if p := t.Partition; p != nil {
				partition = p.String()
			}
			rows = append(rows, []any{t.Name, key, partition})
		}
		return s.show(ctx, "name STRING, primary_key STRING, partition_by STRING", rows)
	})
}

func (s *Session) describe(ctx context.Context, st *sqlsyntax.Describe) error {
	return s.view(ctx, func(view *store.View) error {
		t, err := query.Find(ctx, view, st.Table)
		if err != nil {
			return err
		}
		var rows [][]any
		for _, c := range t.Schema.Columns {
			var declared, fallback, comment any
			if c.Type.Declared() != c.Type.String() {
				declared = c.Type.Declared()
			}
			if c.Default != nil {
				fallback = *c.Default
			}
			if c.Comment != "" {
				comment = c.Comment
			}
			rows = append(rows, []any{c.Name, c.Type.String(), !c.NotNull, keyRole(t.Schema, c.Name), declared, fallback, comment})
		}
		return s.show(ctx, "name STRING, type STRING, nullable BOOLEAN, key STRING, declared_type STRING, default STRING, comment STRING", rows)
	})
}

func keyRole(t *catalog.Table, column string) any {
	if slices.Contains(t.PrimaryKey.Columns, column) {
		return "PRIMARY"
	}
	for _, c := range t.Constraints {
		if c.Kind == catalog.UniqueKey && slices.Contains(c.Columns, column) {
			return "UNIQUE"
		}
	}
	return nil
}

func (s *Session) checkpoint(ctx context.Context, st *sqlsyntax.Checkpoint) error {
	var name string
	err := s.view(ctx, func(view *store.View) error {
		t, err := query.Find(ctx, view, st.Table)
		if err == nil && t.Log {
			err = sqlsyntax.Errorf(st.Table, "only a table has Parquet files; write CHECKPOINT %s", t.Table.Name)
		} else if err == nil {
			name = t.Table.Name
		}
		return err
	})
	if err != nil {
		return err
	}
	home, err := s.Home.Open(ctx)
	if err != nil {
		return err
	}
	folder, err := home.Checkpoint(ctx, name)
	switch {
	case err != nil:
		return failed{err}
	case s.Plain:
		_, err = fmt.Fprintln(s.Config.Stdout, folder)
		return err
	case s.OneResult:
		return s.tell(folder, nil)
	}
	return s.show(ctx, "table STRING, folder STRING", [][]any{{name, folder}})
}
