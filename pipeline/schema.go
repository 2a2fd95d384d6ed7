package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

var (
	schemaOptions = []abi.Option{
		{Name: "fields", Type: abi.AnyOption},
		{Name: "columns", Type: abi.AnyOption},
		{Name: "primaryKey", Type: abi.AnyOption, Aliases: []string{"primary_key"}},
		{Name: "constraintKeys", Type: abi.AnyOption},
		{Name: "partition_keys", Type: abi.ListOption, Aliases: []string{"partitionKeys"}},
		{Name: "table", Type: abi.StringOption},
		{Name: "schema_first", Type: abi.BoolOption},
		{Name: "comment", Type: abi.StringOption},
	}
	columnOptions = []abi.Option{
		{Name: "name", Type: abi.StringOption, Required: true},
		{Name: "type", Type: abi.AnyOption, Required: true},
		{Name: "nullable", Type: abi.BoolOption, Default: true},
		{Name: "columnLength", Type: abi.IntOption},
		{Name: "columnScale", Type: abi.IntOption},
		{Name: "defaultValue", Type: abi.StringOption},
		{Name: "comment", Type: abi.StringOption},
	}
	keyOptions = []abi.Option{
		{Name: "name", Type: abi.StringOption},
		{Name: "columnNames", Type: abi.ListOption, Required: true},
	}
	constraintOptions = []abi.Option{
		{Name: "constraintName", Type: abi.StringOption},
		{Name: "constraintType", Type: abi.StringOption, Required: true, Choices: []string{
			string(catalog.IndexKey), string(catalog.UniqueKey), string(catalog.ForeignKey), string(catalog.VectorIndexKey)}},
		{Name: "constraintColumns", Type: abi.AnyOption, Required: true},
	}
	constraintColumnOptions = []abi.Option{
		{Name: "columnName", Type: abi.StringOption, Required: true},
		{Name: "sortType", Type: abi.StringOption, Choices: []string{"ASC", "DESC"}},
	}
)

// Check checks a map nested in the plugin's options, as the options themselves were.
func (s *Setup) Check(declared []abi.Option, value any) (abi.Map, error) {
	m, ok := value.(abi.Map)
	if !ok {
		return nil, errors.New("expected a map of options, such as {a: b}")
	}
	var warn func(error)
	if s.SeaTunnel {
		warn = s.Warn
	}
	return abi.CheckOptions(declared, flatten(declared, m, ""), warn)
}

// CheckList is Check for each map in a list. Nil is an empty list.
func (s *Setup) CheckList(declared []abi.Option, value any) ([]abi.Map, error) {
	items, ok := value.([]any)
	if !ok && value != nil {
		items = []any{value}
	}
	checked := make([]abi.Map, len(items))
	for i, item := range items {
		var err error
		if checked[i], err = s.Check(declared, item); err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return checked, nil
}

// TableID returns the id of a source's table that nothing names: that of its
// stream, or else the given name.
func (s *Setup) TableID(name string) catalog.ID { return catalog.DefaultID(cmp.Or(s.Output, name)) }

// Schema reads a source's schema option: text such as "id BIGINT, name STRING",
// or SeaTunnel's map. Unless it names its table, the id is TableID(name).
func (s *Setup) Schema(value any, name string) (*catalog.Table, error) {
	var t *catalog.Table
	var err error
	if text, ok := value.(string); ok {
		t, err = s.Types.ParseSchema(text)
	} else {
		t, err = s.schemaMap(value)
	}
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	if t.ID.Name == "" {
		t.ID = s.TableID(name)
	}
	return t, nil
}

func (s *Setup) schemaMap(value any) (*catalog.Table, error) {
	m, err := s.Check(schemaOptions, value)
	if err != nil {
		return nil, err
	}
	t := &catalog.Table{Comment: m.String("comment"), PartitionKeys: m.List("partition_keys")}
	if path := m.String("table"); path != "" {
		if t.ID, err = catalog.ParseID(path); err != nil {
			return nil, err
		}
		if m.Bool("schema_first") && t.ID.Schema == "" {
			t.ID.Database, t.ID.Schema = "", t.ID.Database
		}
	}
	if t.Columns, err = s.schemaColumns(m); err != nil {
		return nil, err
	}
	if t.Constraints, err = s.schemaConstraints(m.Get("constraintKeys")); err != nil {
		return nil, fmt.Errorf("constraintKeys: %w", err)
	}
	if value := m.Get("primaryKey"); value != nil {
		if _, ok := value.(abi.Map); !ok {
			value = abi.Map{{Key: "columnNames", Value: value}}
		}
		key, err := s.Check(keyOptions, value)
		if err != nil {
			return nil, fmt.Errorf("primaryKey: %w", err)
		}
		t.SetPrimaryKey(catalog.Key{Name: key.String("name"), Columns: key.List("columnNames")})
	}
	return t, t.Validate()
}

func (s *Setup) schemaColumns(m abi.Map) ([]catalog.Column, error) {
	list := m.Get("columns")
	if fields := m.Map("fields"); (fields == nil) == (list == nil) {
		return nil, errors.New("give either fields, a map of name to type, or columns, a list")
	} else if fields != nil {
		var items []any
		for _, f := range fields {
			items = append(items, abi.Map{{Key: "name", Value: f.Key}, {Key: "type", Value: f.Value}})
		}
		list = items
	}
	specs, err := s.CheckList(columnOptions, list)
	if err != nil {
		return nil, fmt.Errorf("columns: %w", err)
	}
	columns := make([]catalog.Column, len(specs))
	for i, spec := range specs {
		c := catalog.Column{Name: spec.String("name"), NotNull: !spec.Bool("nullable"),
			Length: spec.Int("columnLength"), Comment: spec.String("comment")}
		if c.Type, err = s.Type(spec.Get("type")); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		if scale := spec.Get("columnScale"); scale != nil && c.Type.Kind.IsTemporal() && c.Type.Kind != catalog.Date {
			c.Type.Precision, c.Type.HasPrecision = int(spec.Int("columnScale")), true
		}
		if spec.Get("defaultValue") != nil {
			c.Default = new(spec.String("defaultValue"))
		}
		columns[i] = c
	}
	return columns, nil
}

// Type reads a type from a job: its name, or a map of a struct's fields.
func (s *Setup) Type(value any) (catalog.Type, error) {
	switch v := value.(type) {
	case string:
		if strings.EqualFold(v, "null") { // SeaTunnel's type for a column that is always NULL
			return catalog.TypeOf(catalog.String), nil
		}
		return s.Types.ParseType(v)
	case abi.Map:
		fields := make([]catalog.Field, len(v))
		for i, e := range v {
			t, err := s.Type(e.Value)
			if err != nil {
				return t, fmt.Errorf("field %q: %w", e.Key, err)
			}
			fields[i] = catalog.Field{Name: e.Key, Type: t}
		}
		return catalog.StructOf(fields...), nil
	}
	return catalog.Type{}, errors.New("expected a type's name, or a map of a struct's fields")
}

func (s *Setup) schemaConstraints(value any) ([]catalog.Constraint, error) {
	specs, err := s.CheckList(constraintOptions, value)
	if err != nil {
		return nil, err
	}
	var constraints []catalog.Constraint
	for _, spec := range specs {
		c := catalog.Constraint{Name: spec.String("constraintName"), Kind: catalog.ConstraintKind(spec.String("constraintType"))}
		columns, err := s.CheckList(constraintColumnOptions, spec.Get("constraintColumns"))
		if err != nil {
			return nil, err
		}
		for _, column := range columns {
			c.Columns = append(c.Columns, column.String("columnName"))
			c.Descending = append(c.Descending, column.String("sortType") == "DESC")
		}
		constraints = append(constraints, c)
	}
	return constraints, nil
}
