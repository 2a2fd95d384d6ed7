package cdc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/suggest"
)

// Survey works out the streams from a sample of messages, on one goroutine.
type Survey struct {
	options  Options
	parser   parser
	observer json.Observer
	unsent   *placeholders
	// given has the columns whose types are settled, or is nil.
	given *catalog.Table

	tables []*sample
	// byID is nil for a table that is not selected; passed lists those.
	byID   map[catalog.ID]*sample
	passed []string
	// altered has the selected tables whose columns some DDL changes.
	altered []catalog.ID
	// fault is why the first bad message could not be read; foreign is set if it is of another format.
	fault   error
	foreign bool
}

// sample is what was seen of one table.
type sample struct {
	id   catalog.ID
	rows bool
	// changes is set by anything but an insert.
	changes bool
	layout  *layout
	keys    string
	// schema is the last that a message carried, and ddl all that came. gained has
	// the columns that were added, in lower case, and gainedAt the times of their DDL.
	schema   string
	ddl      Alteration
	gained   map[string]*origin
	gainedAt map[string]int64
	// binaries has what the values of each settled BYTES column were.
	binaries map[string]binaryEvidence

	// fields has the keys of images that came without a schema.
	fields []*field
	byName map[string]*field
	// byLower has the first field of each name in lower case.
	byLower map[string]*field
	shape   format.Shape
}

// field is what was seen under one key.
type field struct {
	name string
	// given is its column among the settled ones, or nil; shape is for any other.
	given *catalog.Column
	shape *format.Shape
	// These say what its values were: numbers, or strings that read in some way.
	number, digits, base64, either bool
}

// NewSurvey returns a survey that has seen nothing.
func NewSurvey(o Options) *Survey {
	s := &Survey{options: o, parser: parser{format: o.Format}, given: cmp.Or(o.Schema, o.Target), byID: map[catalog.ID]*sample{}}
	if s.observer.Values.Patterns = o.Patterns; o.Format == Debezium {
		s.unsent = newPlaceholders(cmp.Or(o.placeholder, defaultPlaceholder))
	}
	return s
}

// Add shows the survey a message, which it does not keep.
func (s *Survey) Add(record []byte) {
	var m message
	s.parser.reset()
	if s.parser.parse(&m, record, nil); m.err != nil {
		s.note(m.err, record)
		return
	}
	if m.op == opDDL {
		s.foreseeDDL(&m)
	}
	if !m.op.hasRows() && m.op != opTruncate {
		return
	}
	t := s.tableOf(m.table)
	if t == nil {
		return
	}
	if t.changes = t.changes || m.op != opInsert; m.op == opTruncate {
		return
	}
	if !t.rows && m.schema != "" {
		if t.layout, m.err = parseLayout(s.options.Format, strings.Clone(m.schema)); m.err != nil {
			s.note(m.err, record)
			return
		}
	}
	s.foresee(t, &m)
	s.observeBinaries(t, &m)
	if t.rows = true; t.keys == "" && len(items(m.keys)) > 0 {
		t.keys = strings.Clone(m.keys)
	}
	for i := 0; i < len(m.changes) && t.layout == nil; i++ {
		s.observe(t, &m, m.changes[i].after)
		s.observe(t, &m, m.changes[i].before)
	}
}

func (s *Survey) note(err error, record []byte) {
	if s.fault != nil {
		return
	}
	o := members(format.View(record))
	if f := Detect(func(key string) bool { return o.get(key) != "" }); f != "" && f != s.options.Format {
		err, s.foreign = fmt.Errorf("%w; it looks like %s", err, f), true
	}
	s.fault = err
}

func (s *Survey) tableOf(id catalog.ID) *sample {
	t, known := s.byID[id]
	if known {
		return t
	}
	switch id = cloneID(id); {
	case !s.options.selects(id):
		s.passed = append(s.passed, cmp.Or(id.String(), s.options.Name.Name))
	case len(s.tables) == 1 && (s.options.merges() || id.Name == "" || s.tables[0].id.Name == ""):
		if t = s.tables[0]; t.id.Name == "" {
			t.id = id
		}
	default:
		t = &sample{id: id, byName: map[string]*field{}, byLower: map[string]*field{},
			gained: map[string]*origin{}, gainedAt: map[string]int64{}, binaries: map[string]binaryEvidence{}}
		s.tables = append(s.tables, t)
	}
	s.byID[id] = t
	return t
}

func (s *Survey) observe(t *sample, m *message, row image) {
	for i, member := range row {
		var f *field
		if i < len(t.fields) && t.fields[i].name == member.Key {
			f = t.fields[i]
		} else if f = t.byName[member.Key]; f == nil {
			f = s.newField(t, strings.Clone(member.Key), row)
		}
		switch raw := member.Value; {
		case raw == "null", s.unsent.has(raw), raw == `""` && m.op == opDelete:
		case f.shape != nil:
			s.observer.Text(f.shape, raw)
		case f.given == nil || m.schema != "":
		case raw[0] != '"':
			f.number = f.number || raw[0] == '-' || raw[0]-'0' < 10
		case f.given.Type.Kind == catalog.Decimal && s.options.Format == Debezium:
			digits, base64 := readings(json.Unquote(raw))
			f.digits, f.base64, f.either = f.digits || digits && !base64, f.base64 || base64 && !digits, f.either || digits && base64
		}
	}
}

// newField returns the field for a key not met before, which may be another spelling of one that was.
func (s *Survey) newField(t *sample, key string, row image) *field {
	lower := strings.ToLower(key)
	absent := func(name string) bool { return object(row).get(name) == "" }
	other := t.byLower[lower]
	if other != nil && absent(other.name) {
		t.byName[key] = other
		return other
	}
	f := &field{name: key}
	if s.given != nil {
		if i := find(s.given, key); i >= 0 && (s.given.Columns[i].Name == key || absent(s.given.Columns[i].Name)) {
			f.given = &s.given.Columns[i]
		}
	}
	if f.given == nil && s.options.Schema == nil {
		f.shape = t.shape.Field(key)
	}
	if len(t.fields) <= catalog.MaxColumns {
		t.fields, t.byName[key], t.byLower[lower] = append(t.fields, f), f, cmp.Or(other, f)
	}
	return f
}

// Reader ends the survey. whole says that it has seen every message there is.
func (s *Survey) Reader(whole bool) (*Reader, error) {
	o := &s.options
	tables, err := s.choose(whole)
	if err != nil {
		return nil, err
	}
	r := &Reader{options: o, unsent: s.unsent, byID: map[catalog.ID]*stream{}, last: make(chan struct{})}
	close(r.last)
	r.evolves = o.Schema == nil
	for i, t := range tables {
		st := &stream{Options: o, unsent: s.unsent, index: i,
			bindings: map[string]*binding{}, past: map[string]map[string]string{}, aliases: map[string]string{}}
		id := cmp.Or(t.id, o.Name)
		if id.Name = cmp.Or(id.Name, o.Name.Name); len(tables) == 1 && o.Schema != nil && o.Schema.ID.Name != "" {
			id = o.Schema.ID
		}
		opened, err := s.open(st, t, id)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", id, err)
		}
		described := changelog.Stream{Table: opened, Mode: abi.Retract, Partial: !o.Whole}
		if st.appendOnly = o.Append || o.PreferAppend && !st.binding.keyed && !t.changes; st.appendOnly {
			described = changelog.Stream{Table: opened, Mode: abi.Append}
		}
		r.streams, r.described = append(r.streams, st), append(r.described, described)
		if t.id.Name != "" {
			r.byID[t.id] = st
		} else {
			r.nameless = st
		}
		for id, merged := range s.byID {
			if merged == t && o.merges() {
				r.byID[id] = st
			}
		}
	}
	return r, nil
}

// choose returns the tables that become streams.
func (s *Survey) choose(whole bool) ([]*sample, error) {
	o := &s.options
	tables := slices.DeleteFunc(slices.Clone(s.tables), func(t *sample) bool { return !t.rows })
	if len(tables) == 0 && s.given != nil {
		tables = s.tables // a truncate may be all there is
	}
	if len(tables) == 0 && o.Schema == nil && o.Target != nil && len(s.altered) == 1 {
		tables = []*sample{s.tableOf(s.altered[0])} // and so may DDL, which a later load needs
	}
	var names []string
	for _, t := range tables {
		names = append(names, t.id.String())
	}
	switch {
	case len(tables) > 1 && o.OneTable:
		return nil, fmt.Errorf("the input holds the tables %s; choose one with --table", suggest.List(names))
	case len(tables) > 0:
		return tables, nil
	case s.passed != nil && (whole || s.given == nil):
		err := fmt.Errorf("--table (table_pattern) %q matches the whole name of none of the tables %s", o.pattern, suggest.List(s.passed))
		if !whole {
			err = fmt.Errorf("%w; if its table comes later, set infer_bytes: all", err)
		}
		return nil, err
	case s.passed != nil:
		o.Warn(fmt.Errorf("--table (table_pattern) %q matches none of the first tables, %s", o.pattern, suggest.List(s.passed)))
	case s.fault != nil && (s.given == nil || s.foreign):
		return nil, fmt.Errorf("no message can be read: %w", s.fault)
	case s.given == nil:
		return nil, errors.New("there is no message with a row to take the columns from; give --schema")
	}
	return []*sample{{}}, nil
}

// open settles a stream's table, and returns the one to plan with.
func (s *Survey) open(st *stream, t *sample, id catalog.ID) (*catalog.Table, error) {
	o := &s.options
	table := &catalog.Table{}
	switch {
	case s.given != nil:
		table = s.given.Clone()
	case t.layout != nil:
		table = t.layout.table.Clone()
	}
	if err := s.checkGiven(st, t); err != nil {
		return nil, err
	}
	settled := len(table.Columns)
	st.inferred, st.evolves = map[string]*json.Plan{}, o.Schema == nil && (t.layout != nil || !t.rows)
	for _, c := range t.shape.Columns(o.Warn) {
		table.Columns = append(table.Columns, c)
		st.inferred[c.Name] = json.NewPlan(c.Type, json.Options{Patterns: o.Patterns, Inferred: t.shape.Lookup(c.Name)})
	}
	table.ID, st.keys = id, s.setKey(table, t)
	if err := table.Validate(); err != nil {
		return nil, err
	}
	if err := st.setDefaults(table, t); err != nil {
		return nil, err
	}
	st.table, st.sampled, st.binaries = table, table, t.binaries
	st.rebind()
	if o.Schema != nil {
		st.alias(o.stated)
		st.alias(t.ddl)
	}
	if o.Schema != nil || o.Target == nil || settled == len(table.Columns) {
		return table, nil
	}
	opened := table.Clone() // the columns that the target lacks arrive as a change
	opened.Columns = opened.Columns[:settled]
	return opened, opened.Validate()
}

// setKey gives a table its key. If that is the one that messages name, it returns their text for it.
func (s *Survey) setKey(table *catalog.Table, t *sample) string {
	o := &s.options
	names, keys := o.Key, ""
	switch {
	case len(names) > 0:
	case len(table.PrimaryKey.Columns) > 0:
		return ""
	case o.Target != nil:
		names = o.Target.PrimaryKey.Columns
	default:
		names, keys = keyNames(t.keys), t.keys
	}
	names, all := spell(table, names)
	if !all && len(o.Key) == 0 {
		o.Warn(fmt.Errorf("the columns do not hold the key %q, so the table has none", names))
		return ""
	}
	table.SetPrimaryKey(catalog.Key{Columns: names})
	return keys
}

// checkGiven holds the settled columns against the sample.
func (s *Survey) checkGiven(st *stream, t *sample) error {
	if s.given == nil {
		return nil
	}
	var names []string
	st.decimals = map[string]coding{}
	for _, c := range s.given.Columns {
		if c.Type.Kind == catalog.Decimal {
			st.decimals[c.Name] = s.options.decimals
		}
	}
	for _, f := range t.fields {
		if names = append(names, f.name); f.given == nil {
			continue
		}
		switch name, typ := f.given.Name, f.given.Type; {
		case f.number && typ.Kind.IsTemporal() && typ.Kind != catalog.Date && !typ.HasPrecision:
			return fmt.Errorf("column %q: %w", name, errUnit(typ))
		case s.options.decimals != plain:
		case f.digits && !f.base64:
			st.decimals[name] = digits
		case f.base64 && !f.digits:
			st.decimals[name] = unscaled
		case f.either:
			return fmt.Errorf("column %q: %w", name, errAmbiguous)
		}
	}
	if t.layout != nil {
		names = t.layout.table.Names()
	}
	// Among several tables the fault is more likely that none was chosen, which the sink says.
	if len(s.tables) == 1 && names != nil && !slices.ContainsFunc(names, func(name string) bool { return find(s.given, name) >= 0 }) {
		return fmt.Errorf("its messages have none of the columns %s, but %s", suggest.List(s.given.Names()), suggest.List(names))
	}
	return nil
}
