package kafka

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
)

// topicName is a topic's name with the values of some columns between its texts.
type topicName struct {
	texts   []string
	columns []int
}

var placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)

func parseTopic(pattern string, t *catalog.Table) (n topicName, err error) {
	pattern = plugin.Expand(pattern, t, "default", nil)
	between := placeholder.Split(pattern, -1)
	n.texts = between[:1:1]
	for i, m := range placeholder.FindAllStringSubmatch(pattern, -1) {
		column, err := t.Find(m[1])
		if err != nil {
			return n, err
		}
		n.texts, n.columns = append(n.texts, between[i+1]), append(n.columns, column)
	}
	return n, checkTopic(strings.Join(n.texts, "x"))
}

func (n topicName) append(name []byte, b *changelog.Batch, row int) (_ []byte, whole bool) {
	name, whole = append(name, n.texts[0]...), true
	for i, c := range n.columns {
		if whole = whole && !b.Columns[c].IsNull(row); whole {
			name = append(text.Append(name, b.Columns[c], row), n.texts[i+1]...)
		}
	}
	return name, whole
}

// encoder turns the rows of one stream into messages. It is safe for concurrent use.
type encoder struct {
	stream    changelog.Stream
	topic     topicName
	partition int32
	// pinned is set if the job has chosen that partition.
	pinned bool
	// key has the columns of a message's key, and identity all that tell a row's messages from another's.
	key, identity []int
	keys          *json.Encoder
	// One of changes, rows and delimiter gives the values.
	changes   *cdc.Encoder
	rows      *json.Encoder
	delimiter string
	// kinds is set if rows begin with their kind, and tombstones if a delete ends with one.
	kinds, tombstones bool
	// wantsTombstones is set if a delete would end with one, had it a key.
	wantsTombstones bool
}

func newEncoder(setup *pipeline.Setup, s changelog.Stream) (e *encoder, err error) {
	o, t := setup.Options, s.Table
	e = &encoder{stream: s, key: t.KeyIndexes(), partition: anyPartition}
	if e.topic, err = parseTopic(o.String("topic"), t); err != nil {
		return nil, fmt.Errorf(`option "topic": %w`, err)
	}
	names := t.PrimaryKey.Columns
	if fields := o.List("partition_key_fields"); len(fields) > 0 {
		names, e.key = fields, nil
		for _, name := range fields {
			if e.key = append(e.key, t.Index(name)); t.Index(name) < 0 {
				return nil, fmt.Errorf(`option "partition_key_fields": %w`, suggest.Unknown("column", name, t.Names()))
			}
		}
	}
	e.keys, e.identity = json.NewEncoder(names, "\n"), slices.Concat(e.key, e.topic.columns, t.KeyIndexes())
	if o.Get("partition") != nil {
		e.partition, e.pinned = int32(min(o.Int("partition"), 1<<30)), true
	} else if e.key == nil && s.Mode != abi.Append {
		e.partition = 0 // nothing else keeps a row's retraction behind it
	}
	outside := func(c int) bool { return !slices.Contains(t.KeyIndexes(), c) }
	switch moves := slices.ContainsFunc(e.identity, outside); {
	case moves && s.Mode == abi.Upsert:
		return nil, errors.New("the deletes of an upsert stream hold only the primary key, so no other column can choose a message's key or topic")
	case s.Mode != abi.Append && len(t.PrimaryKey.Columns) > 0 && e.partition == anyPartition && slices.ContainsFunc(e.key, outside):
		setup.Warn(errors.New("partition_key_fields is not within the primary key: if an update changes it, readers may get the delete after the insert"))
	}
	return e, e.chooseFormat(setup, len(e.key) > 0 && plugin.SameItems(e.key, t.KeyIndexes()))
}

// chooseFormat settles the values. keyed says that a message's key is the primary key, so that a tombstone deletes just its row.
func (e *encoder) chooseFormat(setup *pipeline.Setup, keyed bool) (err error) {
	o, s := setup.Options, e.stream
	if isCDC(o) {
		f := cdc.Format(o.String("format"))
		e.wantsTombstones = cmp.Or(o.Get("tombstones"), any(f == cdc.Debezium)) == true
		e.tombstones = keyed && e.wantsTombstones
		if o.Bool("tombstones") && !keyed {
			return errors.New(`option "tombstones" needs messages that are keyed by the primary key`)
		}
		e.changes, err = cdc.NewEncoder(f, s, o)
		return cmp.Or(err, plugin.Refuse(setup, "the "+string(f)+" format", "changelog"))
	}
	mode := abi.Mode(o.String("changelog"))
	if e.tombstones = keyed && s.Mode != abi.Raw && mode != abi.Retract; mode == abi.Upsert && !e.tombstones {
		return errors.New("changelog: upsert needs whole updates, and messages that are keyed by the primary key")
	}
	e.kinds = !e.tombstones && s.Mode != abi.Append || mode == abi.Retract
	names := s.Table.Names()
	if e.kinds {
		if names = slices.Insert(names, 0, changelog.KindColumn); s.Table.Index(changelog.KindColumn) >= 0 {
			return fmt.Errorf("the stream has updates, and a column %q of its own; rename that", changelog.KindColumn)
		}
		s.Mode = abi.Retract
	} else {
		s.Mode = abi.Append
	}
	if o.String("format") == textFormat {
		e.delimiter = delimiter(o)
		return checkText(s)
	}
	e.rows = json.NewEncoder(names, "\n")
	return nil
}

// encoding is the state of one call of encode.
type encoding struct {
	*encoder
	batch *changelog.Batch
	find  func(topic string) (*target, error)
	// relay is nil unless the rows come from messages.
	relay *relay
	// keyLines and rowLines have each row's key and value, where those are JSON. buffer holds any other values.
	keyLines, rowLines lines
	buffer, name       []byte
	target             *target
	targets            map[string]*target
	// ambiguous says that a reader would cut the latest value into other fields than its row's.
	ambiguous bool

	records []kgo.Record
	faults  []changes.Fault
	err     error
}

// lines is a batch as JSON, which has a line end only after each row.
type lines struct {
	text []byte
	ends []int32
}

func newLines(e *json.Encoder, b *changelog.Batch) lines {
	if b.Len == 0 {
		return lines{}
	}
	// The first rows show how much room the rest need.
	head := min(b.Len, sizingRows)
	room := len(e.Append(nil, b.Slice(0, head))) * b.Len / head
	l := lines{e.Append(bytePool.get(min(room+room/16, 4*chunkBytes)+64), b), make([]int32, b.Len+1)}
	for i := range b.Len {
		l.ends[i+1] = l.ends[i] + int32(bytes.IndexByte(l.text[l.ends[i]:], '\n')) + 1
	}
	return l
}

func (l lines) at(row int) []byte {
	if l.text == nil {
		return nil
	}
	return l.text[l.ends[row] : l.ends[row+1]-1]
}

// encode returns a batch's messages, and the rows that cannot be sent.
func (e *encoder) encode(b *changelog.Batch, find func(string) (*target, error), relay *relay) (parcel, []changes.Fault, error) {
	z := &encoding{encoder: e, batch: b, find: find, relay: relay, targets: map[string]*target{}, records: recordPool.get(b.Len)}
	if e.key != nil {
		z.keyLines = newLines(e.keys, b.Project(e.key))
	}
	if shown := *b; e.rows != nil {
		if e.kinds {
			shown.Columns = slices.Concat([]*abi.Vector{format.KindVector(b)}, b.Columns)
		}
		z.rowLines = newLines(e.rows, &shown)
	}
	for i := 0; i < b.Len && z.err == nil; i++ {
		switch kind := b.Kind(i); {
		case e.kinds && e.stream.Mode == abi.Raw:
			z.fail(i, z.add(-1, i), false)
		case kind == abi.UpdateBefore && i+1 < b.Len && b.Kind(i+1) == abi.UpdateAfter:
			i++
			z.update(i-1, i)
		case kind.Adds():
			err := z.add(-1, i)
			z.fail(i, err, err != nil && e.stream.Mode == abi.Upsert && z.remove(i) == nil)
		default:
			z.fail(i, z.remove(i), false)
		}
	}
	return parcel{z.records, [][]byte{z.keyLines.text, z.rowLines.text}}, z.faults, z.err
}

func (z *encoding) fail(row int, err error, deletes bool) {
	if err != nil {
		z.faults = append(z.faults, changes.Fault{Position: z.batch.Position(row), Batch: z.batch, Row: row, Err: err, Deletes: deletes})
	}
}

// update sends a pair as one change if it can. If its key or topic changes, or it is too large, it is a delete and an insert.
func (z *encoding) update(before, after int) {
	moves := slices.ContainsFunc(z.identity, func(c int) bool { return !z.batch.Columns[c].Same(before, z.batch.Columns[c], after) })
	if sent := len(z.records); !moves && z.kinds {
		if z.add(-1, before) == nil && z.add(-1, after) == nil {
			return
		}
		z.records = z.records[:sent]
	} else if !moves && z.add(before, after) == nil {
		return
	}
	removed := z.remove(before)
	z.fail(before, removed, false)
	z.fail(after, z.put(after, z.value(abi.Insert, -1, after)), removed == nil)
}

// add sends the row after, as the update of the row before unless that is -1.
func (z *encoding) add(before, after int) error {
	return z.put(after, z.value(z.batch.Kind(after), before, after))
}

func (z *encoding) remove(row int) (err error) {
	if z.changes != nil || z.kinds {
		err = z.put(row, z.value(abi.Delete, -1, row))
	}
	if z.tombstones || z.wantsTombstones && z.relay.copiesKey(row) {
		err = cmp.Or(err, z.put(row, nil))
	}
	return err
}

// value returns a row's message, taking it to be of the given kind.
func (z *encoding) value(kind abi.RowKind, before, row int) []byte {
	start := len(z.buffer)
	switch {
	case z.changes != nil:
		z.buffer = z.changes.AppendAs(z.buffer, z.batch, kind, before, row)
	case z.rows == nil:
		z.appendFields(row)
	case z.kinds && kind != z.batch.Kind(row):
		return bytes.Replace(z.rowLines.at(row), []byte(z.batch.Kind(row).String()), []byte(kind.String()), 1)
	default:
		return z.rowLines.at(row)
	}
	value := z.buffer[start:len(z.buffer):len(z.buffer)]
	// A buffer that grew would leave the earlier values in copies of it.
	if z.buffer = z.buffer[len(z.buffer):]; cap(z.buffer) < 2*len(value)+64 {
		z.buffer = make([]byte, 0, min(256<<10, (len(value)+64)*(z.batch.Len-row)))
	}
	if value == nil {
		return []byte{} // nil is a tombstone
	}
	return value
}

// appendFields adds a row to the buffer as delimited text. One column takes the whole message, whatever it holds.
func (z *encoding) appendFields(row int) {
	z.ambiguous = false
	last := len(z.batch.Columns) - 1
	for i, v := range z.batch.Columns {
		start := len(z.buffer)
		if !v.IsNull(row) {
			z.buffer = text.Append(z.buffer, v, row)
		}
		size := len(z.buffer) - start
		if i < last {
			z.buffer = append(z.buffer, z.delimiter...)
		}
		if cut := strings.Index(format.View(z.buffer[start:]), z.delimiter); last > 0 && cut >= 0 && cut < size {
			z.ambiguous = true
		}
	}
}

// put makes the message with a row's key and topic, and a value.
func (z *encoding) put(row int, value []byte) error {
	if z.target == nil || z.topic.columns != nil {
		if err := z.chooseTarget(row); err != nil || z.err != nil {
			return err
		}
	}
	if z.ambiguous && value != nil {
		return fmt.Errorf("a value holds the delimiter %q, or ends in a part of it; choose another field_delimiter, or use json", z.delimiter)
	}
	z.records = append(z.records, kgo.Record{Topic: z.target.name, Partition: z.partition, Key: z.keyLines.at(row), Value: value})
	r := &z.records[len(z.records)-1]
	if z.relay != nil {
		z.relay.pass(r, row, z.target)
	}
	err := z.target.check(r)
	if err != nil {
		z.records = z.records[:len(z.records)-1]
	}
	return err
}

func (z *encoding) chooseTarget(row int) error {
	var whole bool
	if z.name, whole = z.topic.append(z.name[:0], z.batch, row); !whole {
		return errors.New("a column that names the topic is NULL")
	}
	if t, ok := z.targets[string(z.name)]; ok {
		z.target = t
		return nil
	}
	name := string(z.name)
	if checkTopic(name) != nil {
		return errors.New("the row's values cannot name a topic, which takes up to 249 letters, digits, dots, dashes and underscores")
	}
	z.target, z.err = z.find(name)
	z.targets[name] = z.target
	return nil
}
