package cdc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/text"
)

// Topic is where the records of a run come from, if they have keys.
type Topic struct {
	Name string
	// Only is set if the reader is given no other topic.
	Only bool
	// Earlier returns the records that come shortly before the run's, in order.
	Earlier func() ([]Record, error)
}

// physicalTable is the field that Debezium adds to a key when it routes several tables to one topic.
const physicalTable = "__dbz__physicalTableIdentifier"

var (
	errLoneUnkeyed = errors.New("the message is a tombstone with no delete before it, and the table has no key; set primary_keys")
	errLoneWhole   = errors.New("the message is a tombstone with no delete before it, so it lacks its old row; remove whole_images")
	errLoneTable   = errors.New("the message is a tombstone with no delete before it, and neither its key nor its topic says of which table")
)

// tombstones turns those of one run into deletes. A producer sends one after each delete, and
// then it adds nothing. But compaction may remove the delete, and leave only the tombstone.
type tombstones struct {
	*Reader
	topic *Topic
	// deleted says of each key whether its last message was a delete.
	deleted    map[string]bool
	lookedBack bool
	// keySchema is the last that a key carried, and keyBinding is made from it.
	keySchema  string
	keyBinding *binding
}

func (r Record) isTombstone() bool { return r.Value == nil && r.Key != nil }

// bindTombstones is called in a run's turn, once its other messages are routed.
// before has the binding that each stream had as the run began.
func (r *Reader) bindTombstones(topic *Topic, messages []message, records []Record, before []*binding) error {
	if r.topics == nil {
		r.topics = map[string][]catalog.ID{}
	}
	for i := range messages {
		r.noteTable(topic, &messages[i])
	}
	if !slices.ContainsFunc(records, Record.isTombstone) {
		return nil
	}
	t := &tombstones{Reader: r, topic: topic, deleted: map[string]bool{}}
	if records[0].isTombstone() { // most likely the run before ended with its delete
		if err := t.lookBack(); err != nil {
			return err
		}
	}
	for i, record := range records {
		m := &messages[i]
		if m.binding != nil {
			before[m.binding.stream.index] = m.binding
		}
		if record.isTombstone() && !t.deleted[string(record.Key)] {
			if err := t.bind(m, record.Key, before); err != nil {
				return err
			}
		}
		t.deleted[string(record.Key)] = record.isTombstone() || m.op == opDelete
	}
	return nil
}

// noteTable remembers that a topic holds changes of a message's table.
func (r *Reader) noteTable(topic *Topic, m *message) {
	if m.op.hasRows() && !slices.Contains(r.topics[topic.Name], m.table) {
		r.topics[topic.Name] = append(r.topics[topic.Name], cloneID(m.table))
	}
}

// bind makes m the delete of a key's row, or a bad record, or leaves it as nothing.
func (t *tombstones) bind(m *message, raw []byte, bindings []*binding) error {
	key := parseKey(raw)
	s, known := t.streamFor(key)
	// A job that keeps its rows by key ignores a second delete, so only the others need to ask the broker.
	if !known || s != nil && (key.bare != "" || key.fault(bindings[s.index]) != nil) {
		if err := t.lookBack(); err != nil || t.deleted[string(raw)] {
			return err
		}
		s, known = t.streamFor(key)
	}
	switch {
	case !known:
		m.binding, m.err = bindings[0], errLoneTable
	case s != nil:
		m.op, m.binding = opDelete, bindings[s.index]
		if m.err = key.fault(m.binding); m.err == nil {
			m.changes = []change{{before: key.image(m.binding.table)}}
			m.binding, m.err = t.describe(m.binding, key)
		}
	}
	return nil
}

// lookBack learns from the messages before the run which keys they deleted, and what tables they are of.
func (t *tombstones) lookBack() error {
	if t.lookedBack {
		return nil
	}
	t.lookedBack = true
	records, err := t.topic.Earlier()
	p := parser{format: t.options.Format}
	for _, record := range slices.Backward(records) {
		var m message
		p.reset()
		p.parse(&m, record.Value, record.Key)
		t.noteTable(t.topic, &m)
		if _, later := t.deleted[string(record.Key)]; !later {
			t.deleted[string(record.Key)] = record.isTombstone() || m.op == opDelete
		}
	}
	return err
}

// streamFor returns the stream of a tombstone's table, or nil if that is not read.
func (t *tombstones) streamFor(key messageKey) (_ *stream, known bool) {
	id, known := t.tableFor(key)
	if s, met := t.byID[id]; met || !known {
		return s, known
	}
	if t.options.selects(id) && (id.Name == "" || t.options.merges() || t.nameless != nil) {
		return t.streams[0], id.Name != "" || len(t.streams) == 1
	}
	return nil, true
}

func (t *tombstones) tableFor(key messageKey) (_ catalog.ID, known bool) {
	if key.table.Name != "" {
		return key.table, true
	}
	inTopic := t.topics[t.topic.Name]
	var all []catalog.ID
	for id := range t.byID {
		all = append(all, id)
	}
	if t.topic.Only && len(all) > len(inTopic) {
		inTopic = all
	}
	if len(inTopic) == 1 {
		return inTopic[0], true
	}
	if id, found := namedBy(key.path, all); found {
		return id, true
	}
	if len(inTopic) > 1 {
		return catalog.ID{}, false
	}
	if id, found := namedBy(t.topic.Name, all); found {
		return id, true
	}
	// Debezium names a topic prefix.schema.table.
	if parts := strings.Split(t.topic.Name, "."); len(parts) > 2 && !t.topic.Only {
		return catalog.ID{Schema: parts[len(parts)-2], Name: parts[len(parts)-1]}, true
	}
	return catalog.ID{}, len(all) == 0
}

// namedBy returns the one table that a dotted path ends in.
func namedBy(path string, ids []catalog.ID) (_ catalog.ID, found bool) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id catalog.ID) bool {
		owner := id.Schema
		if owner == "" {
			owner = id.Database
		}
		return path != id.Name && !strings.HasSuffix("."+path, strings.ReplaceAll("."+owner+"."+id.Name, "..", "."))
	})
	if len(ids) != 1 {
		return catalog.ID{}, false
	}
	return ids[0], true
}

// describe returns a binding that reads a key's values as its own schema says, if it has one.
func (t *tombstones) describe(b *binding, key messageKey) (*binding, error) {
	if key.schema == "" || key.bare != "" {
		return b, nil
	}
	if key.schema == t.keySchema && t.keyBinding.table == b.table {
		return t.keyBinding, nil
	}
	l, err := parseRowLayout(key.schema)
	if err != nil {
		return b, fmt.Errorf("the key of the tombstone: %w", err)
	}
	described := *b
	described.columns = slices.Clone(b.columns)
	for j, c := range l.table.Columns {
		if i := find(b.table, c.Name); i >= 0 {
			described.columns[i].wire, described.columns[i].inferred = &l.wires[j], nil
		}
	}
	t.keySchema, t.keyBinding = key.schema, &described
	return &described, nil
}

// messageKey is the key of a tombstone, taken apart.
type messageKey struct {
	// fields has the columns. If the key is no object, bare has its JSON instead.
	fields object
	bare   string
	// schema is that of Kafka Connect's wrapper, or "".
	schema string
	// table is named by Maxwell's keys, and path, which ends in the table, by some of Debezium's.
	table catalog.ID
	path  string
}

func parseKey(raw []byte) (k messageKey) {
	if !utf8.Valid(raw) {
		return k
	}
	value := format.View(raw)
	if schema, payload, wrapped := new(Unwrapper).split(raw); wrapped {
		k.schema, value = schema, payload
		k.path = strings.TrimSuffix(members(schema).text("name"), ".Key")
	}
	w := json.Walk(value)
	token, err := w.Raw()
	switch {
	case err != nil || w.Finish() != nil:
		k.bare = string(text.AppendQuoted(nil, value))
	case token[0] != '{':
		k.bare = token
	default:
		k.take(members(token))
	}
	return k
}

func (k *messageKey) take(fields object) {
	isMaxwells := fields.get("database") != "" && fields.get("table") != "" &&
		slices.ContainsFunc(fields, func(m json.Member) bool { return strings.HasPrefix(m.Key, "pk.") })
	if isMaxwells {
		k.table = catalog.ID{Database: fields.text("database"), Name: fields.text("table")}
	}
	for _, m := range fields {
		name, marked := strings.CutPrefix(m.Key, "pk.")
		switch {
		case m.Key == physicalTable:
			k.path = json.Unquote(m.Value)
		case !isMaxwells:
			k.fields = append(k.fields, m)
		case marked:
			k.fields = append(k.fields, json.Member{Key: name, Value: m.Value})
		}
	}
}

// image returns the values that the key has of a table's primary key.
func (k messageKey) image(t *catalog.Table) image {
	names := t.PrimaryKey.Columns
	if k.bare != "" && len(names) == 1 {
		return image{{Key: names[0], Value: k.bare}}
	}
	return slices.DeleteFunc(slices.Clone(k.fields), func(m json.Member) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, m.Key) })
	})
}

// fault says why the key cannot delete a row of a binding's table, or returns nil.
func (k messageKey) fault(b *binding) error {
	switch names := b.table.PrimaryKey.Columns; {
	case !b.keyed:
		return errLoneUnkeyed
	case b.stream.appendOnly:
		return errors.New("the message is a tombstone, but the stream is append-only; to apply deletes, read it without changelog: append")
	case b.stream.Whole:
		return errLoneWhole
	case len(k.image(b.table)) < len(names):
		return fmt.Errorf("the message is a tombstone with no delete before it, and its key does not hold the primary key %q", names)
	}
	return nil
}
