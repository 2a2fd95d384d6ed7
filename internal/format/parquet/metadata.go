package parquet

import (
	"encoding/json"
	"slices"

	"github.com/millrace-project/millrace/catalog"
)

// tableKey names the key-value entry that holds what Parquet's schema cannot.
const tableKey = "millrace.table"

type storedTable struct {
	Columns        []storedColumn     `json:"columns"`
	PrimaryKey     []string           `json:"primary_key,omitempty"`
	PrimaryKeyName string             `json:"primary_key_name,omitempty"`
	Constraints    []storedConstraint `json:"constraints,omitempty"`
	PartitionKeys  []string           `json:"partition_keys,omitempty"`
	Options        map[string]string  `json:"options,omitempty"`
	Comment        string             `json:"comment,omitempty"`
}

type storedColumn struct {
	Name       string            `json:"name"`
	Type       string            `json:"type"`
	NotNull    bool              `json:"not_null,omitempty"`
	Length     int64             `json:"length,omitempty"`
	Default    *string           `json:"default,omitempty"`
	Comment    string            `json:"comment,omitempty"`
	SourceType string            `json:"source_type,omitempty"`
	Options    map[string]string `json:"options,omitempty"`
}

type storedConstraint struct {
	Name       string                 `json:"name,omitempty"`
	Kind       catalog.ConstraintKind `json:"kind"`
	Columns    []string               `json:"columns"`
	Descending []bool                 `json:"descending,omitempty"`
}

func storeTable(t *catalog.Table) (string, error) {
	s := storedTable{PrimaryKey: t.PrimaryKey.Columns, PrimaryKeyName: t.PrimaryKey.Name,
		PartitionKeys: t.PartitionKeys, Options: t.Options, Comment: t.Comment}
	for _, c := range t.Columns {
		s.Columns = append(s.Columns, storedColumn{c.Name, c.Type.Expanded(), c.NotNull, c.Length, c.Default, c.Comment, c.SourceType, c.Options})
	}
	for _, c := range t.Constraints {
		s.Constraints = append(s.Constraints, storedConstraint(c))
	}
	b, err := json.Marshal(s)
	return string(b), err
}

// restoreTable adds what was stored to the file's own table. Other tools carry
// the entry over when they rewrite a file, so it counts only if it still
// describes the columns.
func restoreTable(own *catalog.Table, stored string) *catalog.Table {
	var s storedTable
	if json.Unmarshal([]byte(stored), &s) != nil || len(s.Columns) != len(own.Columns) {
		return own
	}
	t := &catalog.Table{PrimaryKey: catalog.Key{Name: s.PrimaryKeyName, Columns: s.PrimaryKey},
		PartitionKeys: s.PartitionKeys, Options: s.Options, Comment: s.Comment}
	for i, c := range s.Columns {
		typ, err := catalog.Aliases(nil).ParseType(c.Type)
		if o := own.Columns[i]; err != nil || c.Name != o.Name || c.NotNull != o.NotNull || !filled(typ).Equal(o.Type) {
			return own
		}
		t.Columns = append(t.Columns, catalog.Column{Name: c.Name, Type: typ, NotNull: c.NotNull, Length: c.Length,
			Default: c.Default, Comment: c.Comment, SourceType: c.SourceType, Options: c.Options})
	}
	for _, c := range s.Constraints {
		t.Constraints = append(t.Constraints, catalog.Constraint(c))
	}
	if t.Validate() != nil {
		return own
	}
	return t
}

// filled returns t with the filler in each empty STRUCT.
func filled(t catalog.Type) catalog.Type {
	if t.Kind == catalog.Struct && len(t.Fields) == 0 {
		return catalog.StructOf(filler)
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Type = filled(f.Type)
	}
	return t
}
