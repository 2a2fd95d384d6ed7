package fake

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
)

var rowOptions = []abi.Option{
	{Name: "kind", Type: abi.StringOption, Default: "INSERT"},
	{Name: "fields", Type: abi.AnyOption, Required: true, Help: "the row's values"},
}

func readRows(setup *pipeline.Setup, t *catalog.Table, value any) (*changelog.Batch, error) {
	rows, ok := value.([]any)
	if !ok {
		return nil, errors.New("expected a list, such as [{kind: INSERT, fields: [1, a]}]")
	}
	b := changelog.NewBatch(t, len(rows))
	for i, row := range rows {
		if err := appendRow(setup, t, b, row); err != nil {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
		b.Positions = append(b.Positions, int64(i+1))
	}
	return b, nil
}

func appendRow(setup *pipeline.Setup, t *catalog.Table, b *changelog.Batch, value any) error {
	if _, ok := value.([]any); ok { // a bare list is an INSERT
		value = abi.Map{{Key: "fields", Value: value}}
	}
	row, err := setup.Check(rowOptions, value)
	if err != nil {
		return err
	}
	kind, ok := abi.ParseRowKind(row.String("kind"))
	if !ok {
		return fmt.Errorf("kind %q is not INSERT, UPDATE_BEFORE, UPDATE_AFTER or DELETE", row.String("kind"))
	}
	values, err := rowValues(t, row.Get("fields"))
	if err != nil {
		return err
	}
	for i, c := range t.Columns {
		// A delete by key may leave the other columns out; the job knows whether it can.
		if values[i] == nil && c.NotNull && (kind != abi.Delete || slices.Contains(t.PrimaryKey.Columns, c.Name)) {
			return fault.Null(c.Name)
		}
		if err := appendTree(b.Columns[i], values[i]); err != nil {
			return fmt.Errorf("column %q: %w", c.Name, err)
		}
	}
	b.EndRow(kind)
	return nil
}

// rowValues returns a value for each column, from a list in column order or a map by name.
func rowValues(t *catalog.Table, fields any) ([]any, error) {
	switch fields := fields.(type) {
	case []any:
		if len(fields) < len(t.Columns) {
			return nil, fmt.Errorf("column %q has no value: fields lists %d of %d", t.Columns[len(fields)].Name, len(fields), len(t.Columns))
		} else if len(fields) > len(t.Columns) {
			return nil, fmt.Errorf("fields lists %d values, but the schema has %d columns", len(fields), len(t.Columns))
		}
		return fields, nil
	case abi.Map:
		values := make([]any, len(t.Columns))
		for _, e := range fields {
			i, err := t.Find(e.Key)
			if err != nil {
				return nil, err
			}
			values[i] = e.Value
		}
		return values, nil
	}
	return nil, errors.New("fields must be a list in column order, or a map by column name")
}

// appendTree is text.ParseTree, except that a STRING takes a list or a map as its JSON.
func appendTree(v *abi.Vector, tree any) error {
	if _, scalar := abi.Text(tree); !scalar && tree != nil && v.Type.Kind == catalog.String {
		tree = string(appendJSON(nil, tree))
	}
	return text.ParseTree(v, tree)
}

func appendJSON(b []byte, tree any) []byte {
	switch tree := tree.(type) {
	case string:
		return text.AppendQuoted(b, tree)
	case []any:
		b = append(b, '[')
		for i, item := range tree {
			b = appendJSON(append(b, ","[:min(i, 1)]...), item)
		}
		return append(b, ']')
	case abi.Map:
		b = append(b, '{')
		for i, e := range tree {
			b = text.AppendQuoted(append(b, ","[:min(i, 1)]...), e.Key)
			b = appendJSON(append(b, ':'), e.Value)
		}
		return append(b, '}')
	}
	if s, ok := abi.Text(tree); ok {
		return append(b, s...)
	}
	return append(b, "null"...)
}

// chooseMode returns the declared mode if the kinds allow it, or with none
// declared the first mode that they do allow.
func chooseMode(t *catalog.Table, kinds []abi.RowKind, declared abi.Mode) (abi.Mode, error) {
	if declared != "" {
		return declared, checkMode(t, kinds, declared)
	}
	for _, mode := range []abi.Mode{abi.Append, abi.Retract, abi.Upsert} {
		if checkMode(t, kinds, mode) == nil {
			return mode, nil
		}
	}
	return abi.Raw, nil
}

func checkMode(t *catalog.Table, kinds []abi.RowKind, mode abi.Mode) error {
	if mode == abi.Upsert && len(t.PrimaryKey.Columns) == 0 {
		return errors.New("changelog upsert needs a primary key in the schema")
	}
	for i, kind := range kinds {
		alone := kind == abi.UpdateBefore && (i+1 == len(kinds) || kinds[i+1] != abi.UpdateAfter) ||
			kind == abi.UpdateAfter && (i == 0 || kinds[i-1] != abi.UpdateBefore)
		switch {
		case mode == abi.Append && kind != abi.Insert, mode == abi.Upsert && kind == abi.UpdateBefore:
			return fmt.Errorf("rows: row %d: changelog %s has no %s rows", i+1, mode, kind.Name())
		case mode == abi.Retract && alone:
			return fmt.Errorf("rows: row %d: this %s lacks the other half of its update, which changelog retract needs", i+1, kind.Name())
		}
	}
	return nil
}
