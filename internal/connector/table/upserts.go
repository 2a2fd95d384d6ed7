package table

import "slices"

// Upserts reports whether a row that the sink is given twice replaces itself.
func (k *sink) Upserts() bool {
	return !slices.ContainsFunc(k.targets, func(t *target) bool {
		schema := t.wanted.schema
		if schema == nil {
			schema = t.table.Schema
		}
		return len(schema.PrimaryKey.Columns) == 0
	})
}
