package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/query"
	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

// mapping says how a stored table follows from a source table: its rows go
// through transforms, if any, then a filter, then an expression for each column.
// It is stored as JSON.
type mapping struct {
	Table string `json:"table"`
	// Version is the table's when it was mapped.
	Version int        `json:"version"`
	Catalog string     `json:"catalog"`
	Source  catalog.ID `json:"source"`
	// Tables are what the transforms are planned with. The one at Stream is the source table.
	Tables []string `json:"tables"`
	Stream int      `json:"stream"`
	// UniqueKeys are the columns of each of the source's whole, valid unique indexes.
	UniqueKeys [][]string `json:"unique_keys,omitempty"`
	// SourceFilter is a job's own condition, in the source's dialect.
	SourceFilter string `json:"source_filter,omitempty"`

	// The transforms are those of a job, or else Modules. Code is their hash, and Guests their count.
	Job     *jobLink     `json:"job,omitempty"`
	Modules []moduleCall `json:"modules,omitempty"`
	Code    string       `json:"code,omitempty"`
	Guests  int          `json:"guests,omitempty"`
	// Pins are as in pipeline.Job.
	Pins map[string]string `json:"pins,omitempty"`

	Filter   string          `json:"filter,omitempty"`
	Columns  []*mappedColumn `json:"columns"`
	Types    string          `json:"types,omitempty"`
	TimeZone string          `json:"time_zone"`
}

const mappings store.Kind[mapping] = "mapping"

// moduleCall is WASM('module', 'column', 'options') in a mapping.
type moduleCall struct {
	Module  string `json:"module"`
	Options string `json:"options,omitempty"`
}

type mappedColumn struct {
	Name string `json:"name"`
	// Expr is over the transforms' output.
	Expr string `json:"expr"`
	// Origin is the same over the source's columns, or "" if it comes out of a module.
	Origin    string `json:"origin,omitempty"`
	Identical bool   `json:"identical,omitempty"`
}

// The kinds of column.
const (
	identical  = "identical"
	derived    = "derived"
	nativeOnly = "native only"
)

func (c *mappedColumn) kind() string {
	switch {
	case c == nil:
		return nativeOnly
	case c.Identical:
		return identical
	}
	return derived
}

// sourceName returns the source column that an identical column is.
func (c *mappedColumn) sourceName() string {
	origin, _ := sqlsyntax.ParseExpr(c.Origin) // anything but a column gives ""
	if column, ok := origin.(*sqlsyntax.Column); ok {
		return column.Path.Last()
	}
	return ""
}

func (c *mappedColumn) definition(m *mapping) string {
	if m.Job != nil {
		return cmp.Or(c.Origin, "by the job "+m.Job.File)
	}
	return cmp.Or(c.Origin, c.Expr+", from a module")
}

func (m *mapping) path() string {
	return m.Catalog + "." + cmp.Or(m.Source.Schema, m.Source.Database, "main") + "." + m.Source.Name
}

// current returns the mapped columns by the names that they have now. One that
// was added since, or whose type has changed, is native only.
func (m *mapping) current(t *store.Table) map[string]*mappedColumn {
	columns := map[string]*mappedColumn{}
	for _, c := range m.Columns {
		columns[c.Name] = c
	}
	for version := m.Version + 1; version <= t.Version(); version++ {
		d, next := t.Step(version), map[string]*mappedColumn{}
		for i, from := range d.Sources {
			if from != catalog.Computed && d.From.Columns[from].Type.Equal(d.To.Columns[i].Type) {
				next[d.To.Columns[i].Name] = columns[d.From.Columns[from].Name]
			}
		}
		columns = next
	}
	return columns
}

// mergesRows reports whether a job keeps one row for each value of source columns that may repeat.
func (m *mapping) mergesRows(native *catalog.Table, columns map[string]*mappedColumn) bool {
	if m.Job == nil || len(native.PrimaryKey.Columns) == 0 {
		return false
	}
	var key []string
	for _, name := range native.PrimaryKey.Columns {
		c := columns[name]
		if c == nil || !c.Identical {
			return false // a key that the job computes is its own claim
		}
		key = append(key, c.sourceName())
	}
	return !slices.ContainsFunc(m.UniqueKeys, func(unique []string) bool {
		return !slices.ContainsFunc(unique, func(name string) bool { return !slices.Contains(key, name) })
	})
}

func (r *Router) createMapping(ctx context.Context, view *store.View, st *sqlsyntax.CreateMapping) (Definition, error) {
	stored, err := query.Find(ctx, view, st.Table)
	if err != nil {
		return nil, err
	}
	t := stored.Table
	switch old, err := mappings.Get(ctx, view, t.Name); {
	case err != nil:
		return nil, err
	case stored.Log:
		return nil, sqlsyntax.Errorf(st.Table, "a changelog is kept only here, and cannot be mapped")
	case old != nil && st.IfNotExists:
		return unchanged("Table %s already has a mapping; it is unchanged.", t.Name), nil
	case old != nil:
		return nil, fmt.Errorf("table %s already has a mapping; DROP MAPPING FOR %[1]s first", t.Name)
	}
	asking, cancel := context.WithTimeout(ctx, 6*definitionTimeout)
	defer cancel()
	m := &mapping{Table: t.Name, Version: t.Version(), TimeZone: r.Config.TimeZone}
	if st.Job != nil {
		err = r.mapFromJob(asking, view, m, t, st.Job.Text)
	} else {
		err = r.mapFromList(asking, view, m, t, st)
	}
	if err != nil {
		return nil, err
	}
	if len(m.Columns) == 0 {
		return nil, fmt.Errorf("no column of %s follows from the source", t.Name)
	}
	return func(tx *store.Tx) (string, error) { return m.summary(t), m.save(ctx, tx, t) }, nil
}

// save stores a new mapping, if its table and its catalog are still those that it was made for.
func (m *mapping) save(ctx context.Context, tx *store.Tx, t *store.Table) error {
	if _, err := tx.Extent(ctx, t); err != nil {
		return err
	}
	if _, err := findCatalog(ctx, tx.View, m.Catalog); err != nil {
		return err
	}
	other, err := mappings.Get(ctx, tx.View, t.Name)
	if err != nil {
		return err
	}
	if other != nil {
		return errChangedMeanwhile("the mapping for", t.Name)
	}
	return errors.Join(registry.Hold(ctx, tx, holder(t.Name), t, m.Pins), mappings.Put(ctx, tx, t.Name, t, m))
}

// holder is what a table's mapping holds its stored modules as.
func holder(table string) string { return "the mapping for " + table }

// describeSource sets a mapping's source table, and returns its definition.
func (m *mapping) describeSource(ctx context.Context, c *externalCatalog, path []string) (*catalog.Table, error) {
	db, err := c.open(ctx)
	if err != nil {
		return nil, fmt.Errorf("catalog %s: %w", c.Name, err)
	}
	defer db.Close()
	m.Catalog = c.Name
	if m.Source, err = db.ResolveParts(path); err != nil {
		return nil, err
	}
	t, err := db.Describe(ctx, m.Source)
	if err != nil {
		return nil, err
	}
	indexes, err := db.Indexes(ctx, m.Source)
	for _, index := range indexes {
		if index.Unique {
			m.UniqueKeys = append(m.UniqueKeys, index.Columns)
		}
	}
	return t, err
}

func partsOf(path sqlsyntax.Path) (parts []string) {
	for _, name := range path {
		parts = append(parts, name.Text)
	}
	return parts
}

func (m *mapping) setTables(tables []*catalog.Table) error {
	for _, t := range tables {
		text, err := config.EncodeTable(t)
		if err != nil {
			return err
		}
		m.Tables = append(m.Tables, text)
	}
	return nil
}

// keepTypes stores the expansions of the aliases that expressions name, so that a later change does not alter them.
func (m *mapping) keepTypes(types catalog.Aliases, names []string) (err error) {
	t := &catalog.Table{}
	for _, name := range names {
		if name = strings.ToUpper(name); t.Index(name) < 0 {
			t.Columns = append(t.Columns, catalog.Column{Name: name, Type: types[name]})
		}
	}
	if len(names) > 0 {
		m.Types, err = config.EncodeTable(t)
	}
	return err
}

// addColumn records a column whose expression has the given type, and the given origin or nil.
func (m *mapping) addColumn(native catalog.Column, e sqlsyntax.Expr, t catalog.Type, origin sqlsyntax.Expr) {
	c := &mappedColumn{Name: native.Name, Expr: sqlsyntax.Format(e)}
	if origin != nil {
		column, bare := origin.(*sqlsyntax.Column)
		c.Origin = sqlsyntax.HideSecrets(sqlsyntax.Format(origin))
		c.Identical = bare && len(column.Path) == 1 && (t.Kind == native.Type.Kind || t.Kind.IsInteger() && native.Type.Kind.IsInteger())
	}
	m.Columns = append(m.Columns, c)
}
