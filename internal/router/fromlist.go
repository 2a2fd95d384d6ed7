package router

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

func (r *Router) mapFromList(ctx context.Context, view *store.View, m *mapping, t *store.Table, st *sqlsyntax.CreateMapping) error {
	if len(st.Source) < 2 {
		return sqlsyntax.Errorf(st.Source, "name the source as catalog.schema.table")
	}
	c, err := findCatalog(ctx, view, st.Source[0].Text)
	if err != nil {
		return sqlsyntax.Errorf(st.Source[0], "%w", err)
	}
	source, err := m.describeSource(ctx, c, partsOf(st.Source[1:]))
	if err != nil {
		return sqlsyntax.Errorf(st.Source, "%w", err)
	}
	listed := slices.Clone(st.Columns)
	for _, name := range t.Schema.Names() {
		if st.Columns == nil && source.Index(name) >= 0 {
			listed = append(listed, sqlsyntax.MappedColumn{Name: sqlsyntax.Name{Span: st.Table.Place(), Text: name}})
		}
	}
	if c.Dialect == database.SQLite {
		adoptTypes(source, t.Schema, listed)
	}
	for i, column := range source.Columns { // a job may have read MySQL's tinyint(1) as a number
		j := t.Schema.Index(column.Name)
		if j >= 0 && column.SourceType == "tinyint(1)" && t.Schema.Columns[j].Type.Kind.IsInteger() {
			source.Columns[i].Type, source.Columns[i].Default = catalog.TypeOf(catalog.TinyInt), nil
		}
	}
	if err := m.setTables([]*catalog.Table{source}); err != nil {
		return err
	}
	outputs, err := m.takeModuleCalls(listed)
	if err != nil {
		return err
	}
	lineage := sourceLineage(source)
	if m.Modules != nil {
		if lineage, err = r.traceModules(ctx, m, source); err != nil {
			return err
		}
	}
	return r.mapColumns(m, t.Schema, lineage, listed, outputs, st.Where)
}

// takeModuleCalls puts each WASM(...)'s output column in its place, and returns those columns.
func (m *mapping) takeModuleCalls(listed []sqlsyntax.MappedColumn) (outputs map[sqlsyntax.Expr]bool, err error) {
	outputs = map[sqlsyntax.Expr]bool{}
	for i, item := range listed {
		call, ok := item.Expr.(*sqlsyntax.Call)
		if !ok || !strings.EqualFold(call.Name, "WASM") {
			continue
		}
		args := []string{"", item.Name.Text, ""}
		for n, arg := range call.Args {
			text, ok := arg.(*sqlsyntax.Literal)
			if !ok || text.Kind != sqlsyntax.String || n >= len(args) {
				return nil, sqlsyntax.Errorf(arg, "write WASM('module'[, 'output column'[, '{options}']])")
			}
			args[n] = text.Text
		}
		module := moduleCall{args[0], args[2]}
		if strings.ContainsAny(module.Module, `./\`) {
			if module.Module, err = filepath.Abs(module.Module); err != nil {
				return nil, err
			}
		}
		if !slices.Contains(m.Modules, module) {
			m.Modules = append(m.Modules, module)
		}
		listed[i].Expr = sqlsyntax.NewColumn(call, args[1])
		outputs[listed[i].Expr] = true
	}
	return outputs, nil
}

func (m *mapping) modulePlugins() (plugins []pipeline.Plugin, err error) {
	for _, call := range m.Modules {
		var options abi.Map
		if options, err = pipeline.ParseOptions(call.Options); err != nil {
			return nil, fmt.Errorf("the options of %s: %w", call.Module, err)
		}
		plugins = append(plugins, pipeline.Plugin{Name: call.Module, Options: options})
	}
	return plugins, nil
}

func (r *Router) traceModules(ctx context.Context, m *mapping, source *catalog.Table) (*lineage, error) {
	plugins, err := m.modulePlugins()
	if err != nil {
		return nil, err
	}
	c := &chain{job: pipeline.Job{Transforms: plugins}, streams: []changelog.Stream{{Table: source, Mode: abi.Append}}}
	plan, err := c.plan(ctx, r.Config)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	for _, s := range plan.Stages {
		if s.Guest != nil && slices.ContainsFunc(s.Guest.Description.Options, func(o abi.Option) bool { return o.Secret && s.Options.Get(o.Name) != nil }) {
			return nil, errSecret
		}
	}
	sink := plan.Stages[len(plan.Stages)-1]
	if len(sink.Tables) == 0 {
		return nil, errors.New("the modules drop the table")
	}
	path, err := tracePath(sink, sink.Tables[0])
	if err != nil {
		return nil, err
	}
	m.Code, m.Guests, m.Pins = codeOf(plan), len(plugins), plan.Pins()
	return r.traceLineage(path)
}

var errSecret = errors.New("a mapping never stores a secret; put it in the job that feeds the table, and use CREATE MAPPING ... FROM JOB")

// mapColumns checks each listed column against both tables. outputs are those that may name a module's result.
func (r *Router) mapColumns(m *mapping, native *catalog.Table, from *lineage, listed []sqlsyntax.MappedColumn, outputs map[sqlsyntax.Expr]bool, where sqlsyntax.Expr) error {
	scope := r.scope(from.table, "")
	var aliases []string
	check := func(items []sqlsyntax.Expr, where sqlsyntax.Expr, at sqlsyntax.Expr) ([]catalog.Type, error) {
		p, err := scope.Compile(items, where)
		if err != nil {
			return nil, err
		}
		if text := sqlsyntax.Format(at); sqlsyntax.HideSecrets(text) != text {
			return nil, sqlsyntax.Errorf(at, "%w", errSecret)
		}
		for _, i := range p.Reads {
			if name := from.table.Columns[i].Name; !outputs[at] && from.source.Index(name) >= 0 && from.identical(i) != name {
				return nil, sqlsyntax.Errorf(at, "a module of this mapping rewrites %s, so its source value is out of reach", name)
			}
		}
		if p.Clock || p.Random || slices.ContainsFunc(p.Reads, from.isImpure) {
			return nil, sqlsyntax.Errorf(at, "this depends on the clock or on randomness, so the source could not give the same value")
		}
		aliases = append(aliases, p.Aliases...)
		return p.Types, nil
	}
	for _, item := range listed {
		i, err := native.Find(item.Name.Text)
		if err != nil {
			return sqlsyntax.Errorf(item.Name, "table %s: %w", m.Table, err)
		}
		if slices.ContainsFunc(m.Columns, func(c *mappedColumn) bool { return c.Name == item.Name.Text }) {
			return sqlsyntax.Errorf(item.Name, "column %q is listed twice", item.Name.Text)
		}
		if item.Expr == nil {
			item.Expr = sqlsyntax.NewColumn(item.Name, item.Name.Text)
		}
		types, err := check([]sqlsyntax.Expr{item.Expr}, nil, item.Expr)
		if err != nil {
			return err
		}
		if want := native.Columns[i].Type; !compatible(want, types[0]) {
			return sqlsyntax.Errorf(item.Name, "it is %s in %s, but the source gives %s; derive it with a CAST", want, m.Table, types[0])
		}
		m.addColumn(native.Columns[i], item.Expr, types[0], from.origin(scope, item.Expr))
	}
	if where != nil {
		if _, err := check(nil, where, where); err != nil {
			return err
		}
		m.Filter = sqlsyntax.Format(where)
	}
	return m.keepTypes(r.Config.Types, aliases)
}

// adoptTypes reads an SQLite column as the table's type, where SQLite has no such
// type and keeps the value as text or as a plain number.
func adoptTypes(source, native *catalog.Table, listed []sqlsyntax.MappedColumn) {
	for _, item := range listed {
		from, to := source.Index(item.Name.Text), native.Index(item.Name.Text)
		if item.Expr != nil || from < 0 || to < 0 {
			continue
		}
		have, want := source.Columns[from].Type.Kind, native.Columns[to].Type
		if have == catalog.String && want.Kind.IsTemporal() || (have == catalog.String || have == catalog.Double) && want.Kind == catalog.Decimal ||
			have.IsInteger() && want.Kind == catalog.Boolean {
			source.Columns[from].Type = want
		}
	}
}

// compatible also allows a narrower number, since SQLite has only one size of each. A value that does not fit fails the lookup.
func compatible(native, source catalog.Type) bool {
	return native.Kind == source.Kind && (native.Kind == catalog.Decimal || native.Kind.IsTemporal()) ||
		native.Kind.IsNumeric() && source.Kind.IsNumeric() && (native.Holds(source) || source.Holds(native) ||
			native.Kind == catalog.Decimal && source.Kind.IsInteger()) ||
		native.Holds(source) && (native.Kind == source.Kind || native.Kind != catalog.String)
}
