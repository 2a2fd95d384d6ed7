package cdc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/internal/text"
)

var (
	errNewColumn   = format.Unfit(errors.New("the column is new, and the table cannot take it"))
	errUndescribed = errors.New("the message's own schema does not have it")
	errNotWhole    = errors.New("the change does not carry its whole old and new row, as whole_images says that it does")
	errPlaceholder = errors.New("the value is a placeholder for one that was not sent, and an append-only stream has no earlier row to take it from")
)

// builder makes the parts of one run.
type builder struct {
	converter
	reader       *Reader
	origin, unit string
	warned       bool

	// These are for the part at hand.
	*binding
	part     changelog.Part
	decoders []*json.Decoder
	// before and after have the JSON of each column's value, or "" if it was not sent.
	before, after []string
	unsent        []int
	// doubted is set once the part needs no more word of its ambiguous columns.
	doubted bool

	// These are for the message at hand.
	message *message
	record  *Record
}

func newBuilder(r *Reader, origin, unit string) *builder {
	return &builder{converter: converter{Options: r.options, values: format.Values{Patterns: r.options.Patterns}}, reader: r, origin: origin, unit: unit}
}

// build makes a part of each stretch of messages that share a binding, so that order is kept across tables.
func (b *builder) build(messages []message, records []Record) (parts []changelog.Part) {
	truncates := func(m *message) bool { return m.op == opTruncate && m.err == nil && !m.binding.stream.appendOnly }
	for start, end := 0, 0; start < len(messages); start = end {
		first := &messages[start]
		if end = start + 1; first.binding == nil {
			continue
		}
		if truncates(first) {
			parts = append(parts, changelog.Part{Stream: first.binding.stream.index, Origin: b.origin, Unit: b.unit,
				Batch: &changelog.Batch{}, Truncate: true, Position: records[start].Position})
			continue
		}
		if t := first.interim; t != nil {
			parts = append(parts, changelog.Part{Stream: first.binding.stream.index, Origin: b.origin, Unit: b.unit,
				Batch: changelog.NewBatch(t, 0), Table: t})
		}
		rows := first.rows()
		for ; end < len(messages) && (messages[end].binding == nil || messages[end].binding == first.binding && !truncates(&messages[end])); end++ {
			rows += messages[end].rows()
		}
		b.begin(first, rows)
		for i := start; i < end; i++ {
			if b.message, b.record = &messages[i], &records[i]; b.message.binding != nil {
				b.add()
			}
			if i == start+sizingMessages {
				b.reserve(rows)
			}
		}
		if !slices.ContainsFunc(b.part.Batch.Kinds, func(k abi.RowKind) bool { return k != abi.Insert }) {
			b.part.Batch.Kinds = nil
		}
		parts = append(parts, b.part)
	}
	return parts
}

// rows returns the most rows that a message gives.
func (m *message) rows() int {
	switch {
	case m.binding == nil:
		return 0
	case m.op == opUpdate:
		return 2 * len(m.changes)
	}
	return len(m.changes)
}

func (b *builder) begin(first *message, rows int) {
	b.binding = first.binding
	batch := changelog.NewBatch(b.table, rows)
	batch.Kinds, batch.Positions = make([]abi.RowKind, 0, rows), make([]int64, 0, rows)
	batch.EventTimes = abi.NewVector(catalog.TypeOf(catalog.BigInt), rows)
	b.part = changelog.Part{Stream: b.stream.index, Origin: b.origin, Unit: b.unit, Batch: batch, Lacking: b.lacking}
	if b.reader.evolves {
		b.part.Table, b.part.Renames = b.table, first.renames
	}
	b.doubted = b.largeNulls == "cleared"
	n := len(b.columns)
	b.before, b.after, b.decoders = make([]string, n), make([]string, n), make([]*json.Decoder, n)
}

// sizingMessages is how many messages show the room that a part's strings need.
const sizingMessages = 32

// reserve spares the string columns from growing step by step.
func (b *builder) reserve(rows int) {
	for _, v := range b.part.Batch.Columns {
		if v.Offsets != nil && v.Len > 0 {
			v.Data = slices.Grow(v.Data, min(len(v.Data)*rows/v.Len*9/8, 1<<20))
		}
	}
}

func (b *builder) reject(err error, deletes bool) {
	b.part.Rejects = append(b.part.Rejects, changelog.Reject{
		Row: b.part.Batch.Len, Position: b.record.Position, Record: string(b.record.Value), Err: err, Deletes: deletes})
}

// add adds the rows of the message at hand.
func (b *builder) add() {
	m := b.message
	switch {
	case m.err != nil:
		b.reject(m.err, false)
		return
	case m.op != opInsert && b.stream.appendOnly:
		b.reject(fmt.Errorf("the message is %s, but the stream is append-only; to apply changes, read it with a key and without --changelog append", m.op), false)
		return
	}
	if !b.doubted && m.connector == postgres {
		b.doubtNulls()
	}
	for _, c := range m.changes {
		var err error
		switch m.op {
		case opUpdate:
			b.update(c)
		case opInsert:
			if err = b.place(b.after, c.after); err == nil {
				err = b.row(abi.Insert, b.after)
			}
		default:
			if err = b.placeOld(c); err == nil {
				err = b.row(abi.Delete, b.before)
			}
		}
		if err != nil {
			b.reject(err, false)
		} else if m.op != opUpdate {
			b.link(b.part.Batch.Kinds[b.part.Batch.Len-1])
		}
	}
}

// update adds a pair, or a lone +U. A half that cannot be read counts as dropped.
func (b *builder) update(c change) {
	start := b.part.Batch.Len
	bad := b.place(b.after, c.after)
	var badOld error
	if c.before == nil && b.Whole {
		b.reject(errNotWhole, false)
		return
	} else if c.before == nil {
		clear(b.before)
	} else if badOld = b.placeOld(c); badOld == nil {
		badOld = b.row(abi.UpdateBefore, b.before)
	}
	kind := abi.UpdateAfter
	if badOld != nil {
		b.reject(badOld, false)
		kind = abi.Insert
	}
	if bad == nil && (badOld == nil || !slices.Contains(b.after, "")) {
		bad = b.row(kind, b.after)
	}
	if bad == nil || badOld != nil {
		return
	}
	b.undo(start)
	for i, column := range b.columns {
		if column.key && (b.before[i] == "" || b.before[i] == "null") {
			b.before[i] = b.after[i]
		}
	}
	b.reject(bad, false)
	if (b.keyed || c.before != nil) && b.row(abi.Delete, b.before) == nil {
		b.part.Rejects[len(b.part.Rejects)-1].Deletes = true
	}
}

// undo removes the rows from start on.
func (b *builder) undo(start int) {
	batch := b.part.Batch
	delete(b.part.Unsent, start)
	batch.Len, batch.Kinds, batch.Positions = start, batch.Kinds[:start], batch.Positions[:start]
	batch.EventTimes.Truncate(start)
	batch.DiscardRow()
}

// placeOld fills before from a change's old image. For an update, after is filled already.
func (b *builder) placeOld(c change) error {
	err := b.place(b.before, c.before)
	switch m := b.message; {
	case b.Format == OGG:
	case b.Format == Debezium:
		if m.connector != ownConnector && (m.op == opDelete || m.connector == postgres && b.keyed) {
			stripFiller(b.before, b.binding, m.connector)
		}
	case m.op == opUpdate:
		for i, raw := range b.before {
			if raw == "" {
				b.before[i] = b.after[i]
			} else if b.after[i] == "" && b.Format == Maxwell && !b.columns[i].key {
				b.after[i] = "null" // it changed, and output_nulls=false left it out
			}
		}
	}
	return err
}

// place deals the values of an image out to their columns. It goes on after a fault, for the sake of the key.
func (b *builder) place(slots []string, row image) (err error) {
	clear(slots)
	next := 0
	for _, m := range row {
		// Keys nearly always come in the same order.
		if next >= len(slots) || b.columns[next].name != m.Key {
			i, known := b.lookUp(m.Key, row)
			if !known && err == nil {
				err = b.unknown(m)
			}
			if i < 0 {
				continue
			}
			next = i
		}
		if slots[next] != "" {
			err = fmt.Errorf("column %.200q: %w", m.Key, errTwice)
		}
		slots[next] = m.Value
		next++
	}
	return err
}

func (b *builder) unknown(m json.Member) error {
	switch key := m.Key; {
	case b.Schema == nil && b.stream.evolves:
		return fmt.Errorf("column %.200q: %w", key, errUndescribed)
	case b.Schema == nil && (m.Value == "null" || b.reader.unsent.has(m.Value)): // a later value will show its type
	case b.Schema == nil:
		return fmt.Errorf("column %.200q: %w", key, errNewColumn)
	case !b.warned:
		b.warned = true
		b.Warn(fmt.Errorf("columns that the schema does not name are ignored, such as %.200q%s", key, suggest.Hint(key, b.table.Names())))
	}
	return nil
}

// row adds a row, or leaves the batch as it was.
func (b *builder) row(kind abi.RowKind, slots []string) error {
	batch, toast := b.part.Batch, b.reader.unsent
	if b.message.connector == ownConnector {
		toast = nil
	}
	b.unsent = b.unsent[:0]
	for i, raw := range slots {
		v, c := batch.Columns[i], &b.columns[i]
		var err error
		switch {
		case raw == "" && kind == abi.Insert:
			c.appendAbsent(v)
			continue
		case raw == "":
		case !toast.has(raw):
			if err = b.convert(v, i, raw); err == nil {
				continue
			}
			// Only a whole value can be opaque, and the error of a nested one is wrapped.
			if word, ok := err.(infinity); ok { //nolint:errorlint // as above
				v.AppendOpaque(string(word))
				continue
			}
			if b.keyed && !c.key && !kind.Adds() && !b.Whole { // the row kept for the key stands in for it
				v.Truncate(batch.Len)
				err = nil
			}
		case b.stream.appendOnly:
			err = errPlaceholder
		}
		if err == nil && b.Whole && !slices.Contains(b.lacking, i) {
			err = errNotWhole
		}
		if err != nil {
			batch.DiscardRow()
			return fmt.Errorf("column %q: %w", b.table.Columns[i].Name, err)
		}
		c.appendAbsent(v)
		b.unsent = append(b.unsent, i)
	}
	if len(b.unsent) > 0 && !b.Whole {
		if b.part.Unsent == nil {
			b.part.Unsent = map[int][]int{}
		}
		b.part.Unsent[batch.Len] = slices.Clone(b.unsent)
	}
	if b.message.time == 0 {
		batch.EventTimes.AppendNull()
	} else {
		batch.EventTimes.AppendInt(b.message.time)
	}
	batch.Len, batch.Kinds, batch.Positions = batch.Len+1, append(batch.Kinds, kind), append(batch.Positions, b.record.Position)
	return nil
}

// appendAbsent appends what stands for a value that a message does not have.
func (c *column) appendAbsent(v *abi.Vector) {
	if c.older == nil || text.ParseDefault(v, *c.older) != nil {
		v.AppendNull()
	}
}

func (b *builder) convert(v *abi.Vector, i int, raw string) error {
	c := &b.columns[i]
	switch kind := v.Type.Kind; {
	case raw[0] != '"':
		if (kind == catalog.BigInt || kind == catalog.Int || kind == catalog.Double) && format.AppendNumber(v, raw, true) > 0 {
			return nil
		}
	case kind == catalog.String && (c.wire.coding == plain || c.wire.coding == digits):
		v.AppendString(json.Unquote(raw))
		return nil
	case kind == catalog.Bytes && b.Format == Canal:
		return latin1(v, json.Unquote(raw))
	case kind == catalog.Bytes && c.wire.typ.Kind != catalog.Bytes && b.mayBeHex(b.message):
		return b.appendBinary(v, json.Unquote(raw), b.stream.binaries[b.table.Columns[i].Name])
	}
	if c.inferred == nil {
		return b.value(v, c.wire, raw)
	}
	if b.decoders[i] == nil {
		b.decoders[i] = c.inferred.NewDecoder()
	}
	return b.decoders[i].Text(v, raw)
}
