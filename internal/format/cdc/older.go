package cdc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// This file decides what a change of columns means for the rows that came before it.

// errUntold stops a job whatever it does with bad records, since every later message would be one.
var errUntold = errors.New("the messages do not say")

// renames returns which of the new columns are old ones under another name. Only DDL says so.
func (s *stream) renames(was, is *catalog.Table, connector string) (map[string]string, error) {
	moved := map[string]string{}
	from := cmp.Or(was, s.table)
	if s.pending.Altered {
		for _, c := range is.Columns {
			if i := find(from, s.pending.Renames[strings.ToLower(c.Name)]); i >= 0 && from.Columns[i].Name != c.Name {
				moved[c.Name] = from.Columns[i].Name
			}
		}
		// DDL that is delivered again finds its work done.
		if s.columns != nil && catalog.Compare(was, is, nil).Same() {
			clear(moved)
		}
		return moved, nil
	}
	var unexplained []int
	for i, c := range is.Columns {
		if find(from, c.Name) >= 0 {
			continue
		}
		old := find(from, s.stated.Renames[strings.ToLower(c.Name)])
		if old >= 0 && find(is, from.Columns[old].Name) < 0 {
			moved[c.Name] = from.Columns[old].Name
		} else if !s.stated.adds(c.Name) {
			unexplained = append(unexplained, i)
		}
	}
	for j, old := range from.Columns {
		explained := slices.Contains(slices.Collect(maps.Values(moved)), old.Name) || slices.Contains(s.stated.Dropped, strings.ToLower(old.Name))
		// At the first load, a column that only the target has is its own, and stays.
		if explained || s.columns == nil || find(is, old.Name) >= 0 {
			continue
		}
		for _, i := range unexplained {
			if mayBeRenamed(from, j, is, i, connector) {
				return nil, fmt.Errorf("table %s lost column %q and gained %q, and %w whether that is a rename; "+
					"set the read option schema_changes to %q or to %q", s.table.ID, old.Name, is.Columns[i].Name, errUntold,
					"RENAME "+sqlName(old.Name)+" TO "+sqlName(is.Columns[i].Name), "DROP "+sqlName(old.Name))
			}
		}
	}
	return moved, nil
}

// sqlName quotes a column's name if it has to.
func sqlName(name string) string {
	if sqlToken.FindString(name) == name {
		return name
	}
	return backticks(name)
}

// mayBeRenamed reports whether column j of was, which is gone, could be column i of is.
func mayBeRenamed(was *catalog.Table, j int, is *catalog.Table, i int, connector string) bool {
	survivorsBefore := func(t *catalog.Table, end int, other *catalog.Table) (n int) {
		for _, c := range t.Columns[:end] {
			if find(other, c.Name) >= 0 {
				n++
			}
		}
		return n
	}
	old, typ := was.Columns[j].Type, is.Columns[i].Type
	if survivorsBefore(was, j, is) != survivorsBefore(is, i, was) {
		// PostgreSQL cannot move a column.
		return connector != postgres && old.Equal(typ)
	}
	if i < len(is.Columns)-1 && connector == postgres { // nor add one anywhere but at the end
		return true
	}
	return typ.Holds(old) || old.Kind.IsNumeric() && typ.Kind.IsNumeric() || old.Kind.IsTemporal() && typ.Kind.IsTemporal()
}

// origin is what is known of where a new column's first values come from.
type origin struct {
	// ddl has the statement that added it, if there was one.
	ddl Alteration
	// wire is from the first message that has it, and connector is that message's.
	wire      *wire
	connector string
}

// olderValue returns the text of the value that a new column has in the rows that were there before it, or nil for NULL.
func (o *Options) olderValue(c catalog.Column, from origin) (_ *string, known bool) {
	if stated, ok := o.stated.Added[strings.ToLower(c.Name)]; ok {
		return stated.Default, stated.Default == nil || holdsText(c.Type, *stated.Default)
	}
	added, told := from.ddl.Added[strings.ToLower(c.Name)]
	preset := from.wire.preset
	isMySQL := o.Format == Canal || o.Format == Maxwell || from.connector == "mysql" || from.connector == "mariadb"
	switch {
	case added.Computed:
		return nil, false
	case told && added.Default == nil && !added.Required:
		return nil, true
	case from.connector == "sqlserver" && !from.wire.required: // it fills only a NOT NULL column
		return nil, true
	case preset != "" && preset != "null":
		value, ok := o.presetText(c.Type, from.wire)
		return value, ok && (added.Default != nil || !standsForFunction(from.wire, value))
	case added.Default != nil && strings.HasPrefix(*added.Default, "0000-00-00"):
		return nil, true
	case added.Default != nil:
		return added.Default, holdsText(c.Type, *added.Default) && (c.Type.Kind != catalog.Bytes || *added.Default == "")
	case !added.Required && !from.wire.required:
		return nil, true
	case isMySQL:
		return implicitDefault(c.Type, from.wire), true
	}
	// PostgreSQL filled it from a default that has since been dropped, or that Debezium cannot express.
	return nil, from.connector != postgres
}

func holdsText(t catalog.Type, value string) bool {
	return text.ParseDefault(abi.NewVector(t, 1), value) == nil
}

// presetText returns the default in a message's schema as a value of type t.
func (o *Options) presetText(t catalog.Type, w *wire) (_ *string, ok bool) {
	v, c := abi.NewVector(t, 1), converter{Options: o}
	if c.value(v, w, w.preset) != nil {
		return nil, false
	}
	if v.IsNull(0) {
		return nil, true
	}
	value := string(text.Append(nil, v, 0))
	return &value, holdsText(t, value)
}

// standsForFunction reports whether a default is what Debezium puts for one such as now() or gen_random_uuid().
func standsForFunction(w *wire, value *string) bool {
	return value != nil && (w.typ.Kind.IsTemporal() && isFiller(w.preset, &unknownWire) || *value == "00000000-0000-0000-0000-000000000000")
}

// implicitDefault returns what MySQL puts in a NOT NULL column that has no default. A zero date is NULL.
func implicitDefault(t catalog.Type, w *wire) *string {
	switch {
	case w.firstLabel != "":
		return &w.firstLabel
	case t.Kind.IsNumeric(), t.Kind == catalog.Boolean:
		return new("0")
	case t.Kind == catalog.String, t.Kind == catalog.Bytes:
		return new("")
	case t.Kind == catalog.Time:
		return new("00:00:00")
	}
	return nil
}

func errOlderRows(column string) error {
	return fmt.Errorf("column %q is new, and %w what the source put in its older rows; load a new snapshot, or set the read option "+
		"schema_changes to %q, with NULL or their value", column, errUntold, "ADD "+sqlName(column)+" DEFAULT NULL")
}

// fillOlder gives a column that the source has just added the default that sinks fill its older rows with.
func (s *stream) fillOlder(c *catalog.Column, w *wire, connector string) error {
	value, known := s.olderValue(*c, origin{s.pending, w, connector})
	if !known {
		return fmt.Errorf("table %s: %w", s.table.ID, errOlderRows(c.Name))
	}
	c.Default = value
	return nil
}

// dropReplaced takes out the columns that DDL has dropped and added again, so that their old values go.
// The message then gives an empty part of that table before its rows.
func (s *stream) dropReplaced(m *message) {
	if len(s.pending.Dropped) == 0 {
		return
	}
	t := s.table.Clone()
	replaced := func(c catalog.Column) bool {
		return s.pending.replaces(c.Name) && !slices.Contains(t.PrimaryKey.Columns, c.Name)
	}
	t.Columns = slices.DeleteFunc(t.Columns, replaced)
	if len(t.Columns) == len(s.table.Columns) || len(t.Columns) == 0 {
		return
	}
	if s.columns != nil {
		s.columns = s.columns.Clone()
		s.columns.Columns = slices.DeleteFunc(s.columns.Columns, replaced)
	}
	t.Constraints = slices.DeleteFunc(t.Constraints, func(c catalog.Constraint) bool { return slices.ContainsFunc(c.Columns, s.pending.replaces) })
	s.table, m.interim = t, t
}

// foresee notes the columns that a table gains within the sample. A declared or inferred
// table has those from the start, so its earlier rows are given their defaults as they are read.
func (s *Survey) foresee(t *sample, m *message) {
	if m.schema == "" || m.schema == t.schema || t.layout == nil {
		return
	}
	t.schema = strings.Clone(m.schema)
	l, err := parseLayout(s.options.Format, t.schema)
	for i := 0; err == nil && i < len(l.wires); i++ {
		if name := strings.ToLower(l.table.Columns[i].Name); find(t.layout.table, name) < 0 && t.gained[name] == nil {
			t.gained[name] = &origin{t.ddl, &l.wires[i], strings.Clone(m.connector)}
		}
	}
}

// foreseeDDL takes note of DDL in the sample.
func (s *Survey) foreseeDDL(m *message) {
	ddl, _ := parseDDL(m.sql)
	if ddl.Altered && s.options.selects(m.table) && !slices.Contains(s.altered, m.table) {
		s.altered = append(s.altered, cloneID(m.table))
	}
	t := s.byID[m.table]
	if t == nil || !t.rows {
		return
	}
	t.ddl = t.ddl.then(ddl)
	for name := range ddl.Added {
		if t.layout == nil && t.byLower[name] == nil && t.gained[name] == nil {
			t.gained[name] = &origin{ddl, &unknownWire, strings.Clone(m.connector)}
			t.gainedAt[name] = m.time
		}
	}
}

// alias has a declared column read under the other name that a rename gives it, earlier or later.
func (s *stream) alias(ddl Alteration) {
	for name, old := range ddl.Renames {
		switch was, is := find(s.table, old), find(s.table, name); {
		case was >= 0 && is < 0:
			s.aliases[name] = s.table.Columns[was].Name
		case was < 0 && is >= 0:
			s.aliases[strings.ToLower(old)] = s.table.Columns[is].Name
		}
	}
	s.schema = ""
	clear(s.bindings)
	s.rebind()
}

// setDefaults gives a stream what the sample foresaw.
func (s *stream) setDefaults(table *catalog.Table, t *sample) error {
	s.defaults, s.defaultsEnd = map[string]*string{}, map[string]int64{}
	for i, c := range table.Columns {
		from := t.gained[strings.ToLower(c.Name)]
		if from == nil || from.ddl.Renames[strings.ToLower(c.Name)] != "" {
			continue
		}
		value, known := s.olderValue(c, *from)
		if !known && !s.evolves {
			return errOlderRows(c.Name)
		}
		if value == nil || !known {
			continue
		}
		s.defaults[c.Name] = value
		if at, ok := t.gainedAt[strings.ToLower(c.Name)]; ok {
			s.defaultsEnd[c.Name] = at
		}
		if s.inferred[c.Name] != nil {
			table.Columns[i].Default = value // for the rows of an earlier load
		}
	}
	return nil
}
