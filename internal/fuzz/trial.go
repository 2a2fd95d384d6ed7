package fuzz

import (
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

// A row has a value for each column: nil, a bool, an int64 for an integer or a time, a
// float64, a catalog.Dec, a string for STRING or BYTES, or an []any for a nested type.
// That of a MAP has keys and values in turn. Rows and values are never changed.
type row []any

// action is what a step does to the table, in a stream that has updates.
type action int

const (
	insert action = iota
	// update replaces a row and keeps its key; rekey does not keep it.
	update
	rekey
	remove
)

// step is one change. target picks one of the rows that the table has by then.
type step struct {
	action action
	target int
	row    row
}

// trial is an input. Any list of steps gives a valid stream, so it can be shrunk blindly.
type trial []step

type change struct {
	kind abi.RowKind
	row  row
}

// changes returns a trial as a stream, less the steps that would break a key, and the table that it leaves.
func (t trial) changes(table *catalog.Table, mode abi.Mode) (log, final []change) {
	primary, unique, taken := table.KeyIndexes(), uniqueKeys(table), map[string]bool{}
	keysOf := func(r row) []string {
		if unique == nil {
			return nil
		}
		return keyValues(batchOf(table, []change{{row: r}}), unique, 0)
	}
	for _, s := range t {
		var old row
		var freed []string
		at, next := len(final), s.row
		if s.action != insert && mode != abi.Append && len(final) > 0 {
			at = s.target % len(final)
			old, freed = final[at].row, keysOf(final[at].row)
		}
		if old != nil && s.action == update {
			next = slices.Clone(next)
			for _, c := range primary {
				next[c] = old[c]
			}
		}
		claimed := keysOf(next)
		switch {
		case old != nil && s.action == remove:
			log, final, claimed = append(log, change{abi.Delete, old}), slices.Delete(final, at, at+1), nil
		case slices.ContainsFunc(claimed, func(key string) bool { return taken[key] && !slices.Contains(freed, key) }):
			continue
		case old == nil:
			log, final = append(log, change{row: next}), append(final, change{row: next})
		case mode == abi.Retract:
			log, final[at].row = append(log, change{abi.UpdateBefore, old}, change{abi.UpdateAfter, next}), next
		case s.action == update:
			log, final[at].row = append(log, change{abi.UpdateAfter, next}), next
		default:
			log, final[at].row = append(log, change{abi.Delete, old}, change{row: next}), next
		}
		for _, key := range freed {
			delete(taken, key)
		}
		for _, key := range claimed {
			taken[key] = true
		}
	}
	return log, final
}

// uniqueKeys returns the columns of the primary key, if there is one, and of each unique key.
func uniqueKeys(t *catalog.Table) (keys [][]int) {
	if key := t.KeyIndexes(); key != nil {
		keys = append(keys, key)
	}
	for _, c := range t.Constraints {
		if c.Kind == catalog.UniqueKey {
			key := make([]int, len(c.Columns))
			for i, name := range c.Columns {
				key[i] = t.Index(name)
			}
			keys = append(keys, key)
		}
	}
	return keys
}

// keyValues returns what row i takes of each key, after that key's number. One with a NULL takes nothing.
func keyValues(b *changelog.Batch, keys [][]int, i int) (values []string) {
	for n, key := range keys {
		if !slices.ContainsFunc(key, func(c int) bool { return b.Columns[c].IsNull(i) }) {
			values = append(values, string(b.AppendKey([]byte{byte(n)}, key, i)))
		}
	}
	return values
}

func batchOf(t *catalog.Table, log []change) *changelog.Batch {
	b := changelog.NewBatch(t, len(log))
	for _, c := range log {
		for i, value := range c.row {
			put(b.Columns[i], value)
		}
		b.EndRow(c.kind)
	}
	return b
}

func put(v *abi.Vector, value any) {
	switch x := value.(type) {
	case nil:
		v.AppendNull()
	case bool:
		v.AppendBool(x)
	case int64:
		v.AppendInt(x)
	case float64:
		v.AppendFloat(x)
	case catalog.Dec:
		v.AppendDec(x)
	case string:
		v.AppendString(x)
	case []any:
		if v.Type.Kind == catalog.Map {
			x = withoutRepeatedKeys(v.Type.Fields[0].Type, x)
		}
		for i, item := range x {
			put(v.Children[i%len(v.Children)], item)
		}
		v.End()
	}
}

func withoutRepeatedKeys(keyType catalog.Type, entries []any) (kept []any) {
	seen := map[string]bool{}
	for entry := range slices.Chunk(entries, 2) {
		if key := fingerprint(keyType, entry[0]); !seen[key] {
			seen[key], kept = true, append(kept, entry...)
		}
	}
	return kept
}

// fingerprint is the same for two values of a type exactly if they are.
func fingerprint(t catalog.Type, value any) string {
	v := abi.NewVector(t, 1)
	put(v, value)
	return string(v.AppendKey(nil, 0))
}
