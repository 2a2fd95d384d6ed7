// Package datavalidator is the DataValidator transform.
package datavalidator

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/internal/text"
)

var (
	fieldRules = guest.AnyOption("field_rules", "A list of {field_name, rule_type, ...} or {field_name, rules: [...]}").Required()
	policy     = guest.StringOption("row_error_handle_way", "What becomes of a row that breaks a rule: FAIL, SKIP or ROUTE_TO_TABLE").
			Choices("FAIL", "SKIP", "ROUTE_TO_TABLE").Default("FAIL").Aliases("error_handle_way")
	errorTable = guest.StringOption("row_error_handle_way.error_table", "The table for ROUTE_TO_TABLE").Aliases("error_table")
)

// Transform checks rows against rules.
var Transform = guest.Transform{
	Name:    "DataValidator",
	Help:    "Checks rows against rules, and fails, drops or routes those that break one.",
	Options: []guest.Declared{fieldRules, policy, errorTable},
	Schema:  schema,
}

// rejectFunc gives the verdict on a row that breaks rules.
type rejectFunc func(r *guest.Row, broken []*rule) error

func schema(t *guest.Table) (guest.RowFunc, error) {
	rules, err := readRules(t)
	if err != nil {
		return nil, err
	}
	var reject rejectFunc = fail
	switch policy.Get(t) {
	case "SKIP":
		t.DropsRows()
		reject = func(*guest.Row, []*rule) error { return guest.Drop }
	case "ROUTE_TO_TABLE":
		t.DropsRows()
		if reject, err = route(t); err != nil {
			return nil, err
		}
	}
	var broken []*rule
	return func(r *guest.Row) error {
		broken = broken[:0]
		for _, rule := range rules {
			if ok, err := rule.holds(r); err != nil {
				return fmt.Errorf("column %q: %w", rule.column, err)
			} else if !ok {
				broken = append(broken, rule)
			}
		}
		if len(broken) == 0 {
			return nil
		}
		return reject(r, broken)
	}, nil
}

func fail(_ *guest.Row, broken []*rule) error {
	reasons := make([]string, len(broken))
	for i, rule := range broken {
		reasons[i] = fmt.Sprintf("column %q breaks the rule %s: %s", rule.column, rule.kind, rule.message)
	}
	return errors.New(strings.Join(reasons, "; "))
}

func route(t *guest.Table) (rejectFunc, error) {
	in := t.Input()
	table := &catalog.Table{ID: in.ID}
	if table.ID.Name = errorTable.Get(t); table.ID.Name == "" {
		return nil, errors.New("ROUTE_TO_TABLE needs a table; name it with row_error_handle_way.error_table")
	}
	for _, name := range []string{"source_table_id", "source_table_path", "original_data", "validation_errors"} {
		table.Columns = append(table.Columns, catalog.Column{Name: name, Type: catalog.TypeOf(catalog.String)})
	}
	table.Columns = append(table.Columns, catalog.Column{Name: "create_time", Type: catalog.TypeOf(catalog.Timestamp)})
	t.Needs(abi.Clock)
	side, path := t.SideTable(table), in.ID.String()
	handles, vectors := make([]*guest.ValueIn, len(in.Columns)), make([]*abi.Vector, len(in.Columns))
	for i, c := range in.Columns {
		handles[i] = t.Value(c.Name)
	}
	var row, reasons []byte
	return func(r *guest.Row, broken []*rule) error {
		for i, c := range handles {
			vectors[i] = c.Vector()
		}
		row, reasons = text.AppendRowJSON(row[:0], in, vectors, r.Index()), reasons[:0]
		for _, rule := range broken {
			reasons = text.AppendQuoted(append(reasons, `,{"field_name":`...), rule.column)
			reasons = append(text.AppendQuoted(append(reasons, `,"error_message":`...), rule.message), '}')
		}
		if err := side.Emit(r, path, path, string(row), "["+string(reasons[1:])+"]", time.Now().UTC()); err != nil {
			return err
		}
		return guest.Drop
	}, nil
}
