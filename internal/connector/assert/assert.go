// Package assert is the Assert sink, which fails the job if a rule about its rows
// or tables is false. A rule that is malformed is a fault of planning. One that is
// false always fails the run, even if planning could tell: there it is a warning.
package assert

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/pipeline"
)

// Sink is the Assert plugin.
var Sink = pipeline.SinkPlugin{
	Name: "Assert",
	Help: "Fails the job unless its rows and tables meet the rules.",
	Options: []abi.Option{{Name: "rules", Type: abi.AnyOption, Required: true,
		Help: "a map of row_rules, field_rules, catalog_table_rule, table-names or tables_configs"}},
	Plan: plan,
}

var (
	ruleOptions = []abi.Option{
		{Name: "row_rules", Type: abi.AnyOption},
		{Name: "field_rules", Type: abi.AnyOption},
		{Name: "catalog_table_rule", Type: abi.AnyOption},
	}
	topOptions = append(slices.Clip(ruleOptions),
		abi.Option{Name: "table-names", Type: abi.ListOption}, abi.Option{Name: "tables_configs", Type: abi.AnyOption})
	configOptions = append(slices.Clip(ruleOptions),
		abi.Option{Name: "table_path", Type: abi.StringOption, Required: true, Help: "the table that the rules are for"},
		abi.Option{Name: "rules", Type: abi.AnyOption})
	rowOptions = []abi.Option{
		{Name: "rule_type", Type: abi.StringOption, Required: true, Choices: []string{"MIN_ROW", "MAX_ROW"}},
		{Name: "rule_value", Type: abi.FloatOption, Required: true, Help: "a number of rows"},
	}
)

// table is a table and its rules.
type table struct {
	// name is how errors call it.
	name string
	// catalog is nil for a table that the rules expect, but that does not arrive.
	catalog *catalog.Table
	counts  []abi.Map
	fields  []*fieldRule
	rows    int64
}

type sink struct {
	setup *pipeline.Setup
	// tables has one for each stream, and then those that do not arrive.
	tables []*table
	// names are the tables that must have rows, or nil.
	names []string
	// verdict is the first rule that planning found false.
	verdict error
}

func plan(_ context.Context, setup *pipeline.Setup, streams []changelog.Stream) (pipeline.Sink, error) {
	s := &sink{setup: setup}
	for _, stream := range streams {
		s.tables = append(s.tables, &table{name: "table " + stream.Table.ID.String(), catalog: stream.Table})
	}
	if len(streams) == 0 {
		s.tables = []*table{{name: "no table arrives"}}
	}
	if err := s.read(); err != nil {
		return nil, fmt.Errorf("rules: %w", err)
	}
	return s, nil
}

func (s *sink) read() error {
	rules, err := s.setup.Check(topOptions, s.setup.Options.Get("rules"))
	if err != nil {
		return err
	} else if len(rules) == 0 {
		return errors.New("there are none; give row_rules, field_rules, catalog_table_rule, table-names or tables_configs")
	}
	s.names = rules.List("table-names")
	for _, t := range s.tables {
		if err := s.addRules(t, rules); err != nil {
			return err
		}
	}
	configs, err := s.setup.CheckList(configOptions, rules.Get("tables_configs"))
	if err != nil {
		return fmt.Errorf("tables_configs: %w", err)
	}
	for i, config := range configs {
		if err := s.addConfig(config); err != nil {
			return fmt.Errorf("tables_configs: item %d: %w", i+1, err)
		}
	}
	return nil
}

func (s *sink) addConfig(config abi.Map) error {
	path := config.String("table_path")
	t := s.find(path)
	if t == nil {
		s.setup.Warn(fmt.Errorf("tables_configs: no table %s arrives, so it counts as empty; the tables are %s",
			path, suggest.List(s.ids(0))))
		t = &table{name: "table " + path + ", which does not arrive"}
		s.tables = append(s.tables, t)
	}
	if err := s.addRules(t, config); err != nil || config.Get("rules") == nil {
		return err
	}
	nested, err := s.setup.Check(ruleOptions, config.Get("rules"))
	if err != nil {
		return err
	}
	return s.addRules(t, nested)
}

// names reports whether a path is a table's. A table in no database goes by its bare name too.
func names(path string, id catalog.ID) bool {
	return path == id.String() || catalog.DefaultID(path) == id
}

func (s *sink) find(path string) *table {
	for _, t := range s.tables {
		if t.catalog != nil && names(path, t.catalog.ID) {
			return t
		}
	}
	return nil
}

// ids lists the tables that have had at least so many rows.
func (s *sink) ids(rows int64) (ids []string) {
	for _, t := range s.tables {
		if t.catalog != nil && t.rows >= rows {
			ids = append(ids, t.catalog.ID.String())
		}
	}
	return ids
}

func (s *sink) addRules(t *table, rules abi.Map) error {
	counts, err := s.setup.CheckList(rowOptions, rules.Get("row_rules"))
	if err != nil {
		return fmt.Errorf("row_rules: %w", err)
	}
	t.counts = append(t.counts, counts...)
	if err := s.addFieldRules(t, rules.Get("field_rules")); err != nil {
		return fmt.Errorf("field_rules: %w", err)
	}
	if rule := rules.Get("catalog_table_rule"); rule != nil {
		if err := s.judgeCatalog(t, rule); err != nil {
			return fmt.Errorf("catalog_table_rule: %w", err)
		}
	}
	return nil
}

// refute records a rule that is false whatever rows come.
func (s *sink) refute(t *table, rule, format string, args ...any) {
	err := fmt.Errorf("%s: the rule %s is false: %s", t.name, rule, fmt.Sprintf(format, args...))
	if s.setup.Warn(fmt.Errorf("the run will fail: %w", err)); s.verdict == nil {
		s.verdict = err
	}
}

func (s *sink) Write(_ context.Context, stream int, b *changelog.Batch) error {
	if s.verdict != nil {
		return s.verdict
	}
	t := s.tables[stream]
	for i := range b.Len {
		t.rows++
		for _, rule := range t.fields {
			if why := rule.test(b.Columns[rule.column], i); why != "" {
				return fmt.Errorf("%s: row %d: column %q: the rule %s is false: %s",
					t.name, t.rows, t.catalog.Columns[rule.column].Name, rule.name, why)
			}
		}
	}
	return nil
}

// Flush judges the rules about the whole input, before any sink commits.
func (s *sink) Flush(context.Context) error {
	if s.verdict != nil {
		return s.verdict
	}
	for _, t := range s.tables {
		for _, rule := range t.counts {
			kind, bound, rows := rule.String("rule_type"), rule.Float("rule_value"), float64(t.rows)
			if holds := kind == "MIN_ROW" && rows >= bound || kind == "MAX_ROW" && rows <= bound; !holds {
				return fmt.Errorf("%s: the rule %s %s is false: the row count is %d", t.name, kind, show(bound), t.rows)
			}
		}
	}
	if len(s.names) == 0 {
		return nil
	}
	seen, listed := s.ids(1), map[*table]bool{}
	for _, name := range s.names {
		listed[s.find(name)] = true
	}
	if listed[nil] || slices.ContainsFunc(s.tables, func(t *table) bool { return listed[t] != (t.rows > 0) }) {
		return fmt.Errorf("the rule table-names %v is false: the tables with rows are %v", s.names, seen)
	}
	return nil
}

// CommitsOnce implements pipeline.OnceCommitter. A rule that needs more rows to
// become true would be false at a commit before the end.
func (s *sink) CommitsOnce() bool {
	isMinimum := func(rule abi.Map) bool { return rule.String("rule_type") == "MIN_ROW" }
	return len(s.names) > 0 || slices.ContainsFunc(s.tables, func(t *table) bool { return slices.ContainsFunc(t.counts, isMinimum) })
}

func (*sink) Open(context.Context) error   { return nil }
func (*sink) Commit(context.Context) error { return nil }
func (*sink) Close() error                 { return nil }
