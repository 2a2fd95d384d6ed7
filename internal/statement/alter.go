package statement

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

func (s *Session) alterTable(ctx context.Context, st *sqlsyntax.AlterTable) error {
	scope, err := s.scope(ctx)
	if err != nil {
		return err
	}
	return s.edit(ctx, func(draft *store.Draft) (string, error) {
		t, err := writable(ctx, draft.View, st.Table)
		if errors.Is(err, store.ErrNoTable) && st.IfExists {
			return fmt.Sprintf("Table %s does not exist.", st.Table), nil
		} else if err != nil {
			return "", err
		}
		d, err := alteration(t.Schema, st, scope.Types)
		if err != nil {
			return "", err
		}
		altered, err := draft.Alter(ctx, t.Table, d)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("Table %s is now (%s).", altered.Name, expanded(altered.Schema)), nil
	})
}

func alteration(from *catalog.Table, st *sqlsyntax.AlterTable, types catalog.Aliases) (d catalog.Diff, err error) {
	to, name := from.Clone(), st.Column.Text
	i, missing := from.Find(name)
	var renames map[string]string
	switch {
	case st.Action == sqlsyntax.SetOptions:
		setOptions(to, st.Options)
	case st.Lenient && (st.Action == sqlsyntax.AddColumn) == (missing == nil):
	case st.Action == sqlsyntax.AddColumn:
		added, err := st.Definition.Schema(types)
		if err != nil {
			return d, err
		}
		if len(added.PrimaryKey.Columns) > 0 {
			return d, sqlsyntax.Errorf(st.Definition, "a table's primary key cannot change")
		}
		to.Columns, to.Constraints = append(to.Columns, added.Columns...), append(to.Constraints, added.Constraints...)
	case missing != nil:
		return d, sqlsyntax.Errorf(st.Column, "%w", missing)
	case st.Action == sqlsyntax.RetypeColumn:
		if to.Columns[i].Type, err = st.Definition.Type(types); err != nil {
			return d, err
		}
	default:
		if to, err = rearranged(from, i, st); err != nil {
			return d, sqlsyntax.Errorf(st.Column, "%w", err)
		}
		renames = map[string]string{st.NewName.Text: name}
	}
	return catalog.Compare(from, to, renames), errors.Join(to.Validate(), checkDefaults(to))
}

// rearranged drops or renames column i. Keys follow as they would through a transform.
func rearranged(from *catalog.Table, i int, st *sqlsyntax.AlterTable) (*catalog.Table, error) {
	var draft catalog.Draft
	for j, c := range from.Columns {
		draft.Columns = append(draft.Columns, catalog.DraftColumn{Column: catalog.Column{Name: c.Name}, From: j})
	}
	if draft.Columns[i].Name = st.NewName.Text; st.Action == sqlsyntax.DropColumn {
		draft.Columns = slices.Delete(draft.Columns, i, i+1)
	}
	to, _, err := catalog.Derive(from, draft, false)
	return to, err
}
