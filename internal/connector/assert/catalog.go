package assert

import (
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/connector/plugin"
)

var (
	catalogOptions = []abi.Option{
		{Name: "primary_key_rule", Type: abi.AnyOption},
		{Name: "constraint_key_rule", Type: abi.AnyOption},
		{Name: "column_rule", Type: abi.AnyOption},
		{Name: "table_identifier_rule", Type: abi.AnyOption},
	}
	keyOptions = []abi.Option{
		{Name: "primary_key_name", Type: abi.StringOption},
		{Name: "primary_key_columns", Type: abi.ListOption},
	}
	constraintOptions = []abi.Option{
		{Name: "constraint_key_name", Type: abi.StringOption},
		{Name: "constraint_key_type", Type: abi.StringOption, Required: true,
			Choices: []string{"INDEX_KEY", "UNIQUE_KEY", "FOREIGN_KEY", "VECTOR_INDEX_KEY"}},
		{Name: "constraint_key_columns", Type: abi.AnyOption, Required: true},
	}
	constraintColumnOptions = []abi.Option{
		{Name: "constraint_key_column_name", Type: abi.StringOption, Required: true},
		{Name: "constraint_key_sort_type", Type: abi.StringOption, Default: "ASC", Choices: []string{"ASC", "DESC"}},
	}
	columnOptions = []abi.Option{
		{Name: "name", Type: abi.StringOption, Required: true},
		{Name: "type", Type: abi.AnyOption},
		{Name: "column_length", Type: abi.IntOption},
		{Name: "nullable", Type: abi.BoolOption},
		{Name: "default_value", Type: abi.StringOption},
		{Name: "comment", Type: abi.StringOption},
	}
	identifierOptions = []abi.Option{
		{Name: "catalog_name", Type: abi.StringOption},
		{Name: "table", Type: abi.StringOption},
	}
)

// judgeCatalog refutes the rules that t breaks. Its error is for one that is malformed.
func (s *sink) judgeCatalog(t *table, value any) error {
	rules, err := s.setup.Check(catalogOptions, value)
	if err != nil {
		return err
	}
	if t.catalog == nil {
		s.refute(t, "catalog_table_rule", "there is no table to meet it")
		return nil
	}
	judges := map[string]func(*table, any) error{"primary_key_rule": s.judgeKey, "constraint_key_rule": s.judgeConstraints,
		"column_rule": s.judgeColumns, "table_identifier_rule": s.judgeIdentifier}
	for _, rule := range rules {
		if err := judges[rule.Key](t, rule.Value); err != nil {
			return fmt.Errorf("%s: %w", rule.Key, err)
		}
	}
	return nil
}

func (s *sink) judgeKey(t *table, value any) error {
	rule, err := s.setup.Check(keyOptions, value)
	if err != nil {
		return err
	}
	key := t.catalog.PrimaryKey
	if want := rule.List("primary_key_columns"); want != nil && !plugin.SameItems(want, key.Columns) {
		s.refute(t, "primary_key_rule", "the key's columns are %q, not %q", key.Columns, want)
	} else if want := rule.String("primary_key_name"); want != "" && want != key.Name {
		s.refute(t, "primary_key_rule", "the key's name is %q, not %q", key.Name, want)
	}
	return nil
}

func (s *sink) judgeConstraints(t *table, value any) error {
	rules, err := s.setup.CheckList(constraintOptions, value)
	if err != nil {
		return err
	}
	spell := func(name, kind string, columns []string) string {
		return fmt.Sprintf("%s %q on %q", kind, name, columns)
	}
	var have, want []string
	for _, c := range t.catalog.Constraints {
		var columns []string
		for i, name := range c.Columns {
			order := " ASC"
			if i < len(c.Descending) && c.Descending[i] {
				order = " DESC"
			}
			columns = append(columns, name+order)
		}
		have = append(have, spell(c.Name, string(c.Kind), columns))
	}
	for _, rule := range rules {
		items, err := s.setup.CheckList(constraintColumnOptions, rule.Get("constraint_key_columns"))
		if err != nil {
			return err
		}
		var columns []string
		for _, item := range items {
			columns = append(columns, item.String("constraint_key_column_name")+" "+item.String("constraint_key_sort_type"))
		}
		want = append(want, spell(rule.String("constraint_key_name"), rule.String("constraint_key_type"), columns))
	}
	if !plugin.SameItems(have, want) {
		s.refute(t, "constraint_key_rule", "the constraints are %v, not %v", have, want)
	}
	return nil
}

func (s *sink) judgeColumns(t *table, value any) error {
	rules, err := s.setup.CheckList(columnOptions, value)
	if err != nil {
		return err
	}
	var listed []string
	for _, rule := range rules {
		name := rule.String("name")
		listed = append(listed, name)
		i := t.catalog.Index(name)
		if i < 0 {
			continue
		}
		c := t.catalog.Columns[i]
		if rule.Get("type") != nil {
			want, err := s.setup.Type(rule.Get("type"))
			if err != nil {
				return fmt.Errorf("column %q: %w", name, err)
			} else if !want.Equal(c.Type) {
				s.refute(t, "column_rule", "column %q is %s, not %s", name, c.Type, want)
			}
		}
		have := abi.Map{{Key: "column_length", Value: c.Length}, {Key: "nullable", Value: !c.NotNull}, {Key: "comment", Value: c.Comment}}
		if c.Default != nil {
			have = have.With("default_value", *c.Default)
		}
		for _, want := range rule.Without("name", "type") {
			if have.Get(want.Key) != want.Value {
				s.refute(t, "column_rule", "column %q has %s %s, not %s", name, want.Key, show(have.Get(want.Key)), show(want.Value))
			}
		}
	}
	if !plugin.SameItems(listed, t.catalog.Names()) {
		s.refute(t, "column_rule", "the columns are %q, not %q", t.catalog.Names(), listed)
	}
	return nil
}

func (s *sink) judgeIdentifier(t *table, value any) error {
	rule, err := s.setup.Check(identifierOptions, value)
	if err != nil {
		return err
	}
	if rule.Get("catalog_name") != nil {
		s.setup.Warn(errors.New("catalog_name is not checked: a table's id has no catalog"))
	}
	if want := rule.String("table"); want != "" && !names(want, t.catalog.ID) {
		s.refute(t, "table_identifier_rule", "the table is not %s", want)
	}
	return nil
}
