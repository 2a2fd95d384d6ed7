package cdc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format/json"
)

// maxLayouts bounds the schemas that a stream remembers.
const maxLayouts = 256

// stream follows one table through its messages, which it is given in order.
type stream struct {
	*Options
	unsent     *placeholders
	index      int
	appendOnly bool
	// evolves is set if the table follows the schemas that messages carry.
	evolves bool
	// inferred and decimals have what the sample showed of some columns.
	inferred map[string]*json.Plan
	decimals map[string]coding
	binaries map[string]binaryEvidence

	// sampled is the table as the sample showed it.
	sampled *catalog.Table

	table   *catalog.Table
	binding *binding
	// keys is the last key that a message named, if the table's came from there.
	keys string

	// schema is the last that a message carried, and bindings has one for each that fits table.
	schema   string
	bindings map[string]*binding
	// columns are the source's own, as of the last change; nil before its first row.
	columns *catalog.Table
	// pending is the DDL that has come since.
	pending Alteration
	// defaults has the values of added columns in older rows. For messages without
	// a schema, defaultsEnd says when each was added.
	defaults    map[string]*string
	defaultsEnd map[string]int64
	// unfilled has the columns that rows were given NULL in because their source lacked them, each after
	// its source table's id. States share it, so it is replaced and never changed.
	unfilled []string
	// noted is the last binding that was held against it; awaitsInsert is set if that has given no whole row yet.
	noted        *binding
	awaitsInsert bool
	// aliases maps the other names of renamed columns, in lower case, to those that the table has.
	aliases map[string]string
	// past has the earlier schemas, each with the present names of its columns; changed is when the last one ended.
	past    map[string]map[string]string
	changed int64

	// uncarried has the columns that no message without a schema has held yet.
	uncarried []int
	inserted  bool
}

// alter takes note of DDL, for the next change of schema.
// A table that has given rows and is created again is empty now, so that becomes a truncate. A drop alone
// does not, since another table may be renamed into its place, and the target may hold the last copy.
func (s *stream) alter(m *message) error {
	ddl, createsTable := parseDDL(m.sql)
	if createsTable && m.table.Name != "" && s.columns != nil {
		m.op = opTruncate
	}
	if !ddl.Altered || m.time != 0 && m.time < s.changed {
		return nil
	}
	if err := s.checkAdded(m, ddl); err != nil {
		return err
	}
	s.pending = s.pending.then(ddl)
	if !s.evolves && s.columns == nil { // so that the state has the DDL
		s.columns = s.table
	}
	if s.Schema != nil && len(ddl.Renames) > 0 {
		s.alias(s.pending)
	}
	return nil
}

// grows reports whether the table is inferred from messages without a schema.
func (s *stream) grows() bool { return s.Schema == nil && !s.evolves }

// follow gives a message with rows its binding, after any change of schema that it brings.
func (s *stream) follow(m *message) error {
	ddl := s.pending
	switch {
	case m.schema == "":
		if err := s.followBare(m); err != nil {
			return err
		}
	case m.schema != s.schema || s.evolves && s.pending.movesValues():
		if m.err = s.describe(m); errors.Is(m.err, errUntold) {
			return m.err
		} else if m.err != nil {
			return nil
		}
	}
	m.binding = cmp.Or(m.binding, s.binding)
	isFirst := m.binding != s.noted || s.awaitsInsert && m.op == opInsert
	if isFirst && m.binding == s.binding {
		if err := s.noteUnfilled(m, ddl); err != nil {
			return err
		}
	}
	if s.keys == "" || m.keys == "" || m.keys == s.keys || m.binding != s.binding {
		return nil
	}
	s.keys = strings.Clone(m.keys)
	if names, _ := spell(s.table, keyNames(m.keys)); len(names) > 0 &&
		!slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(s.table.PrimaryKey.Columns))) {
		return fmt.Errorf("the key of %s changes from %q to %q; give the one to use with --key", m.table, s.table.PrimaryKey.Columns, names)
	}
	return nil
}

// followBare is follow for a message without a schema.
func (s *stream) followBare(m *message) error {
	if len(s.defaultsEnd) > 0 {
		s.endDefaults(m)
	}
	if s.grows() {
		if err := s.grow(m); err != nil {
			return err
		}
	}
	s.carry(m)
	if s.Format == Maxwell {
		s.noteOmittedNulls(m)
	}
	return nil
}

func keyNames(keys string) (names []string) {
	for _, item := range items(keys) {
		names = append(names, strings.Clone(json.Unquote(item)))
	}
	return names
}

// carry keeps track of the columns that the source shows no sign of having, such
// as one that is added later. An update is not held to lack a value for them.
func (s *stream) carry(m *message) {
	if len(s.uncarried) == 0 || s.schema != "" {
		return
	}
	b, uncarried := s.binding, s.uncarried
	for _, c := range m.changes {
		for _, row := range [...]image{c.before, c.after} {
			carried := func(i int) bool {
				return i < len(row) && row[i].Key == b.columns[i].name || slices.ContainsFunc(row, func(m json.Member) bool {
					aliased := len(s.aliases) > 0 && s.aliases[strings.ToLower(m.Key)] == b.columns[i].name
					return aliased || len(m.Key) == len(b.columns[i].name) && strings.EqualFold(m.Key, b.columns[i].name)
				})
			}
			if slices.ContainsFunc(uncarried, carried) {
				uncarried = slices.DeleteFunc(slices.Clone(uncarried), carried)
			}
		}
	}
	s.uncarried, s.inserted = uncarried, s.inserted || m.op == opInsert
	// GoldenGate's updates hold only what changed, so there it takes an insert to show the columns.
	if whole := s.inserted || s.Format != OGG; whole && len(uncarried) != len(b.lacking) {
		s.binding = new(*b)
		s.binding.lacking = uncarried
	}
}

// describe binds a message whose schema is not that of the last one.
func (s *stream) describe(m *message) error {
	renamed, seen := s.past[m.schema]
	redelivered := seen && m.time != 0 && m.time < s.changed
	// Canal describes only the columns that it sends, and a minimal image is no reason to drop the rest.
	mayOmit := s.evolves && s.Format == Canal && m.op != opInsert && !s.pending.Altered && s.columns != nil
	if b := s.bindings[m.schema]; b != nil && (redelivered || !s.evolves || mayOmit && b.omits) {
		if m.binding = b; !s.evolves {
			s.binding, s.schema = b, strings.Clone(m.schema)
		}
		return nil
	}
	schema := strings.Clone(m.schema)
	l, err := parseLayout(s.Format, schema)
	if err != nil {
		return err
	}
	if len(s.bindings) >= maxLayouts {
		clear(s.bindings)
	}
	omits := mayOmit && len(l.wires) < len(s.columns.Columns) &&
		!slices.ContainsFunc(catalog.Compare(s.columns, l.table, nil).Changes(), func(c catalog.Change) bool { return c.New != nil })
	if redelivered || omits { // neither changes the table
		m.binding = s.bind(l, func(name string) string { return cmp.Or(renamed[name], name) })
		s.bindings[schema], m.binding.omits = m.binding, omits
		return nil
	}
	if s.evolves {
		if err := s.evolve(l, m); err != nil {
			return err
		}
		clear(s.bindings)
	}
	s.binding, s.schema = s.bind(l, nil), schema
	if !s.evolves {
		s.bindings[schema] = s.binding
	}
	return nil
}

// evolve brings the table to the columns of a message, and gives that its renames.
func (s *stream) evolve(l *layout, m *message) error {
	s.dropReplaced(m)
	columns, was := l.table, s.columns
	if was == nil && s.Target == nil {
		was = s.table
	}
	moved, err := s.renames(was, columns, m.connector)
	if err != nil {
		return err
	}
	var t *catalog.Table
	m.renames = map[string]string{}
	if s.Target != nil {
		t = s.reshape(was, columns, moved, m.renames)
	} else {
		t = s.replace(columns, moved, m.renames)
	}
	d := catalog.Compare(s.table, t, m.renames)
	for i, source := range d.Sources {
		c := &t.Columns[i]
		if source != catalog.Computed {
			c.Default = s.table.Columns[source].Default
			continue
		}
		// Before the source's first row, no older row is known to exist.
		if err := s.fillOlder(c, &l.wires[find(columns, c.Name)], m.connector); err != nil && s.columns != nil {
			return err
		}
		s.defaults[c.Name] = c.Default // for an older row that is delivered again
	}
	if !d.Same() {
		s.table = t
	}
	if s.schema != "" && (s.schema != m.schema || !d.Same()) {
		s.remember(moved, m.time)
	}
	s.columns, s.pending = columns, Alteration{}
	return nil
}

// replace returns a table of just the source's columns. Another letter case is no new name.
func (s *stream) replace(columns *catalog.Table, moved, renames map[string]string) *catalog.Table {
	t := columns.Clone()
	t.ID = s.table.ID
	for i, c := range t.Columns {
		if old := find(s.table, moved[c.Name]); old >= 0 {
			renames[c.Name] = s.table.Columns[old].Name
		} else if same := counterpart(s.table, columns, c.Name); same >= 0 && t.Index(s.table.Columns[same].Name) < 0 {
			t.Columns[i].Name = s.table.Columns[same].Name
		}
	}
	t.SetPrimaryKey(catalog.Key{Columns: rename(s.table.PrimaryKey.Columns, renames)})
	return t
}

// reshape makes the source's change to a target, whose other columns and types stay.
// was is nil at the source's first row, which only adds what the target lacks.
func (s *stream) reshape(was, is *catalog.Table, moved, renames map[string]string) *catalog.Table {
	t, kept := s.table.Clone(), make([]bool, len(s.table.Columns))
	for _, c := range is.Columns {
		old := cmp.Or(moved[c.Name], c.Name)
		i := counterpart(s.table, is, c.Name)
		// If the target has the new name, an earlier run made the change; unless names are being swapped.
		if from := find(s.table, moved[c.Name]); from >= 0 && (i < 0 || slices.Contains(slices.Collect(maps.Values(moved)), c.Name)) {
			i, renames[c.Name], t.Columns[from].Name = from, s.table.Columns[from].Name, c.Name
		}
		if i < 0 || kept[i] {
			t.Columns = append(t.Columns, c)
			continue
		}
		if kept[i] = true; was == nil {
			continue
		}
		if j := find(was, old); j >= 0 && !was.Columns[j].Type.Equal(c.Type) && !t.Columns[i].Type.Holds(c.Type) {
			t.Columns[i].Type = c.Type
		}
	}
	t.PrimaryKey.Columns, t.PartitionKeys = rename(t.PrimaryKey.Columns, renames), rename(t.PartitionKeys, renames)
	for i := range t.Constraints {
		t.Constraints[i].Columns = rename(t.Constraints[i].Columns, renames)
	}
	for i := len(kept) - 1; i >= 0 && was != nil; i-- {
		if name := s.table.Columns[i].Name; !kept[i] && find(was, name) >= 0 {
			t.Columns = slices.Delete(t.Columns, i, i+1)
			t.Constraints = slices.DeleteFunc(t.Constraints, func(c catalog.Constraint) bool { return slices.Contains(c.Columns, name) })
		}
	}
	return t
}

// rename returns names as they are after renames, which maps new names to old ones.
func rename(names []string, renames map[string]string) []string {
	out := slices.Clone(names)
	for name, old := range renames {
		if i := slices.Index(names, old); i >= 0 {
			out[i] = name
		}
	}
	return out
}

// remember adds the schema that ends now to the past ones.
func (s *stream) remember(moved map[string]string, at int64) {
	if len(s.past) >= maxLayouts {
		clear(s.past)
	}
	names := map[string]string{}
	for _, c := range s.columns.Columns {
		names[c.Name] = c.Name
	}
	s.past[s.schema], s.changed = names, max(at, s.changed)
	for _, names := range s.past {
		for then, now := range names {
			names[then] = rename([]string{now}, moved)[0]
		}
	}
}
