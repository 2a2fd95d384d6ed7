package cdc

import (
	"maps"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/json"
)

// This file has the table follow messages that carry no schema.

// grow brings an inferred table to a message: it makes the renames of any DDL before it, and adds the columns that are new.
// A column that is no longer sent stays, since its values may be all that is left of a rename.
func (s *stream) grow(m *message) error {
	if s.columns == nil { // so that the state has them, whatever a later sample shows
		s.columns = s.table
	}
	s.applyStated(m)
	fresh := s.newColumns(m)
	if fresh == nil && !s.pending.Altered {
		return nil
	}
	was := s.table
	s.dropReplaced(m)
	t, renames := s.renamed(fresh)
	for _, c := range was.Columns {
		if find(s.table, c.Name) < 0 {
			fresh = slices.Insert(fresh, 0, c)
		}
	}
	for _, c := range fresh {
		if find(t, c.Name) >= 0 {
			continue
		}
		if err := s.fillOlder(&c, &unknownWire, m.connector); err != nil {
			return err
		}
		t.Columns = append(t.Columns, c)
	}
	s.table, s.columns, s.pending = was, was.Clone(), Alteration{}
	if t.Validate() != nil { // the message is then a bad record
		m.interim = nil
		return nil
	}
	if m.interim == nil && catalog.Compare(was, t, renames).Same() {
		return nil
	}
	inferred := maps.Clone(s.inferred)
	for name, old := range renames {
		s.inferred[name], s.aliases[strings.ToLower(old)] = inferred[old], name
	}
	s.table, s.columns, s.changed, m.renames = t, t, max(s.changed, m.time), renames
	s.rebind()
	return nil
}

// applyStated makes a rename that the user states pending, at the first message that has the new name.
func (s *stream) applyStated(m *message) {
	for name, old := range s.stated.Renames {
		isNew := func(member json.Member) bool { return strings.EqualFold(member.Key, name) }
		c := m.changes[0]
		if find(s.table, old) >= 0 && (slices.ContainsFunc(c.after, isNew) || slices.ContainsFunc(c.before, isNew)) &&
			object(c.after).get(old) == "" && object(c.before).get(old) == "" {
			s.pending = s.pending.then(Alteration{Renames: map[string]string{name: old}})
		}
	}
}

// rebind starts afresh on a table of messages without a schema.
func (s *stream) rebind() {
	s.binding, s.uncarried = s.bind(nil, nil), nil
	for i := range s.table.Columns {
		s.uncarried = append(s.uncarried, i)
	}
}

// newColumns returns the columns that a message has a value for, and the table lacks.
func (s *stream) newColumns(m *message) (fresh []catalog.Column) {
	b := s.binding
	for _, c := range m.changes {
		for _, row := range [...]image{c.after, c.before} {
			for i, member := range row {
				inPlace := !s.pending.Altered && i < len(b.columns) && b.columns[i].name == member.Key
				if inPlace || member.Value == "null" || s.unsent.has(member.Value) {
					continue
				}
				_, known := b.lookUp(member.Key, row)
				if !known || s.pending.adds(member.Key) {
					fresh = append(fresh, s.infer(member))
				}
			}
		}
	}
	return fresh
}

// infer returns the column for a key, by the sample or else by its first value.
func (s *stream) infer(member json.Member) catalog.Column {
	if i := find(s.sampled, member.Key); i >= 0 {
		return catalog.Column{Name: s.sampled.Columns[i].Name, Type: s.sampled.Columns[i].Type}
	}
	var row format.Shape
	var observer json.Observer
	observer.Values.Patterns = s.Patterns
	name := strings.Clone(member.Key)
	observer.Text(row.Field(name), strings.Clone(member.Value))
	c := catalog.Column{Name: name, Type: row.Lookup(name).Type()}
	if find(s.table, name) < 0 {
		s.inferred[name] = json.NewPlan(c.Type, json.Options{Patterns: s.Patterns, Inferred: row.Lookup(name)})
	}
	return c
}

// renamed returns a copy of the table after the pending renames, and those, new name to old.
func (s *stream) renamed(fresh []catalog.Column) (*catalog.Table, map[string]string) {
	t, renames := s.table.Clone(), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.pending.Renames)) {
		old := find(s.table, s.pending.Renames[name])
		if old < 0 || strings.EqualFold(name, s.table.Columns[old].Name) {
			continue
		}
		if seen := find(s.table, name); seen >= 0 {
			name = s.table.Columns[seen].Name
		} else if seen := find(&catalog.Table{Columns: fresh}, name); seen >= 0 {
			name = fresh[seen].Name
		}
		renames[name], t.Columns[old].Name = s.table.Columns[old].Name, name
	}
	// The sample may have shown the new name already, as a column that is still empty.
	for i := len(t.Columns) - 1; i >= 0; i-- {
		if name := s.table.Columns[i].Name; t.Columns[i].Name == name && renames[name] != "" {
			t.Columns = slices.Delete(t.Columns, i, i+1)
		}
	}
	t.PrimaryKey.Columns, t.PartitionKeys = rename(t.PrimaryKey.Columns, renames), rename(t.PartitionKeys, renames)
	for i := range t.Constraints {
		t.Constraints[i].Columns = rename(t.Constraints[i].Columns, renames)
	}
	return t, renames
}

// endDefaults stops giving rows a foreseen default once the source has the column.
func (s *stream) endDefaults(m *message) {
	for name, at := range s.defaultsEnd {
		if s.pending.adds(name) || m.time > at {
			delete(s.defaults, name)
			delete(s.defaultsEnd, name)
			s.rebind()
		}
	}
}

// noteOmittedNulls looks for the sign of Maxwell's output_nulls=false: a row that lacks columns, has no null, and
// cannot be a minimal image, whose old row is only its key. From then on a value that was never sent is NULL.
func (s *stream) noteOmittedNulls(m *message) {
	b := s.binding
	if m.op == opInsert || len(b.lacking) == len(b.columns) {
		return
	}
	row, old := m.changes[0].after, m.changes[0].before
	if m.op == opDelete {
		row = old
	}
	if len(row) >= len(b.columns) || slices.ContainsFunc(row, func(m json.Member) bool { return m.Value == "null" }) {
		return
	}
	beyondKey := slices.ContainsFunc(old, func(m json.Member) bool {
		i, _ := b.lookUp(m.Key, old)
		return i >= 0 && !b.columns[i].key
	})
	if !beyondKey || !b.keyed && m.op == opDelete && len(old) == 1 {
		return
	}
	s.binding, s.uncarried = new(*b), nil
	s.binding.lacking = nil
	for i := range b.columns {
		s.binding.lacking = append(s.binding.lacking, i)
	}
}

// forgetFormer drops the columns that only the sample has, which may be from before a rename. Any that is new comes again.
func (s *stream) forgetFormer() {
	t := s.table.Clone()
	t.Columns = slices.DeleteFunc(t.Columns, func(c catalog.Column) bool {
		return s.inferred[c.Name] != nil && find(s.columns, c.Name) < 0 && !slices.Contains(t.PrimaryKey.Columns, c.Name)
	})
	if len(t.Columns) < len(s.table.Columns) {
		s.table = t
		s.rebind()
	}
}

// widenToSample gives saved columns the types that the sample now shows, where those lose nothing.
func (s *stream) widenToSample(saved *catalog.Table) {
	for i, c := range saved.Columns {
		if j := s.sampled.Index(c.Name); j >= 0 && s.sampled.Columns[j].Type.Holds(c.Type) {
			saved.Columns[i].Type = s.sampled.Columns[j].Type
		} else {
			delete(s.inferred, c.Name)
		}
	}
}
