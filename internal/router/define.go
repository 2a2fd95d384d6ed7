package router

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

// definitionTimeout is the least time that a source gets to answer while something is defined.
const definitionTimeout = 10 * time.Second

// Definition makes a change to a catalog or a mapping, and returns its message. It contacts no source.
type Definition func(*store.Tx) (message string, err error)

func unchanged(format, name string) Definition {
	return func(*store.Tx) (string, error) { return fmt.Sprintf(format, name), nil }
}

func errChangedMeanwhile(what, name string) error {
	return fmt.Errorf("another process changed %s %s meanwhile; run this again", what, name)
}

// Define prepares a statement that creates, changes or drops a catalog or a mapping.
// It asks the source what it must, which may be slow, before any writer has to wait.
func (r *Router) Define(ctx context.Context, view *store.View, statement sqlsyntax.Statement) (Definition, error) {
	switch st := statement.(type) {
	case *sqlsyntax.CreateCatalog:
		return createCatalog(ctx, view, st)
	case *sqlsyntax.AlterCatalog:
		return alterCatalog(ctx, view, st)
	case *sqlsyntax.CreateMapping:
		return r.createMapping(ctx, view, st)
	case *sqlsyntax.Drop:
		return func(tx *store.Tx) (string, error) {
			if st.Object == sqlsyntax.CatalogObject {
				return dropCatalog(ctx, tx, st)
			}
			return dropMapping(ctx, tx, st)
		}, nil
	}
	return nil, sqlsyntax.Errorf(statement, "this statement is not supported")
}

// Show returns the columns, as a schema's text, and the rows of SHOW CATALOGS or SHOW MAPPINGS.
func (r *Router) Show(ctx context.Context, view *store.View, object sqlsyntax.Object) (schema string, rows [][]any, err error) {
	if object == sqlsyntax.MappingObject {
		rows, err = r.mappingRows(ctx, view)
		return "table STRING, source STRING, column STRING, kind STRING, definition STRING", rows, err
	}
	all, err := catalogs.All(ctx, view)
	if err != nil {
		return "", nil, err
	}
	for _, c := range all {
		b, err := c.budget()
		if err != nil {
			return "", nil, fmt.Errorf("catalog %s: %w", c.Name, err)
		}
		var address any
		if !r.Discreet {
			address = c.Properties["jdbc_uri"]
		}
		rows = append(rows, []any{c.Name, c.Dialect, address, b.enabled, b.maxKeys, b.maxRows, b.concurrent, b.timeout.String()})
	}
	return "name STRING, dialect STRING, jdbc_uri STRING, enabled BOOLEAN, max_keys_per_query BIGINT, " +
		"max_rows_per_query BIGINT, max_concurrent_lookups BIGINT, timeout STRING", rows, nil
}

func (r *Router) mappingRows(ctx context.Context, view *store.View) (rows [][]any, err error) {
	all, err := mappings.All(ctx, view)
	if err != nil {
		return nil, err
	}
	for _, m := range all {
		t, err := view.Table(ctx, m.Table)
		if err != nil {
			return nil, err
		}
		columns := m.current(t)
		for _, name := range t.Schema.Names() {
			var definition any
			if c := columns[name]; c != nil && (c.Origin != "" || !r.Discreet) {
				definition = c.definition(m)
			}
			rows = append(rows, []any{t.Name, m.path(), name, columns[name].kind(), definition})
		}
	}
	return rows, nil
}

func dropMapping(ctx context.Context, tx *store.Tx, st *sqlsyntax.Drop) (string, error) {
	name := st.Name.Last()
	switch m, err := mappings.Get(ctx, tx.View, name); {
	case err != nil:
		return "", err
	case m == nil && st.IfExists:
		return fmt.Sprintf("Table %s has no mapping.", name), nil
	case m == nil:
		return "", fmt.Errorf("table %s has no mapping", name)
	}
	return fmt.Sprintf("Dropped the mapping for %s.", name), errors.Join(registry.Hold(ctx, tx, holder(name), nil, nil), mappings.Delete(ctx, tx, name))
}

func (m *mapping) summary(t *store.Table) string {
	byKind, columns := map[string][]string{}, m.current(t)
	for _, name := range t.Schema.Names() {
		byKind[columns[name].kind()] = append(byKind[columns[name].kind()], name)
	}
	message := fmt.Sprintf("Mapped %s to %s.", t.Name, m.path())
	for _, kind := range []string{identical, derived, nativeOnly} {
		if names := byKind[kind]; names != nil {
			message += fmt.Sprintf(" %s%s: %s.", strings.ToUpper(kind[:1]), kind[1:], strings.Join(names, ", "))
		}
	}
	return message
}
