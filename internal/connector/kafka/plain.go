package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/internal/text"
)

var (
	errTombstone = errors.New("the message is a tombstone, which deletes its key's row; " +
		"to apply it, give the primary key and set changelog: upsert, or to ignore it, set changelog: append")
	errKinds = fmt.Errorf("the message has %q; set changelog: retract to apply it, or changelog: append to ignore it",
		changelog.KindColumn)
	errUpsertKey = errors.New("an upsert changelog needs a primary key; set primary_keys")
	errWider     = errors.New("the message's schema has more columns, or wider ones, than a table can take")
)

// plainReader decodes messages that each hold one row, as JSON or as text.
type plainReader struct {
	stream changelog.Stream
	// delimiter is "" for JSON.
	delimiter string
	// inferred is set if the columns come from the messages, and grow with them.
	inferred bool
	// unwraps is set unless the declared columns are those of Kafka Connect's wrapper itself.
	unwraps bool
	// appendsOnly is set if the job says that no message deletes or retracts a row.
	appendsOnly bool
	// copiesTombstones has a tombstone pass as a row of NULLs, which the sinks send as a tombstone again.
	copiesTombstones bool
	warn             func(key string, err error)

	columns atomic.Pointer[columns]
}

// columns is how messages become rows of one table.
type columns struct {
	// stored is the table as messages have it: for a retract stream, with the kind column last.
	table, stored *catalog.Table
	// plan reads a value, and keyPlan the key of a tombstone.
	plan, keyPlan *json.Plan
}

func (s *source) settlePlain(ctx context.Context, t *catalog.Table, name string) (err error) {
	o := s.setup.Options
	given := abi.Mode(o.String("changelog"))
	p := &plainReader{inferred: t == nil, appendsOnly: given == abi.Append, warn: s.warnOnce}
	if p.inferred {
		if t, err = s.infer(ctx, name); err != nil {
			return err
		}
	}
	p.unwraps = p.inferred || slices.ContainsFunc(t.Names(), func(name string) bool { return name != "schema" && name != "payload" })
	mode := cmp.Or(given, abi.Append)
	if i := t.Index(changelog.KindColumn); i >= 0 && !p.appendsOnly {
		t.Columns, mode = slices.Delete(t.Columns, i, i+1), abi.Retract
	}
	if keys := o.List("primary_keys"); len(keys) > 0 {
		t.SetPrimaryKey(catalog.Key{Columns: keys})
	}
	if mode == abi.Upsert && len(t.PrimaryKey.Columns) == 0 {
		return errUpsertKey
	}
	s.plain, p.stream = p, changelog.Stream{Table: t, Mode: mode}
	p.use(t)
	if o.String("format") == textFormat || o.Get("schema") == nil && !p.inferred {
		p.delimiter = delimiter(o)
		return checkText(p.stream)
	}
	return nil
}

// use has messages read as rows of t from now on.
func (p *plainReader) use(t *catalog.Table) *columns {
	c := &columns{table: t, stored: t}
	if p.stream.Mode == abi.Retract {
		c.stored = t.Clone()
		c.stored.Columns = append(c.stored.Columns, format.KindColumn())
	}
	options := json.Options{Unknown: func(key string, nested bool) error {
		if key == changelog.KindColumn && !nested && !p.appendsOnly {
			return errKinds
		}
		p.warn("keys", unknownKey{key, t})
		return nil
	}}
	if p.inferred {
		options.Inferred = shapeOf(rowType(c.stored))
	}
	c.plan, c.keyPlan = json.NewRowPlan(c.stored, options), json.NewRowPlan(c.stored, json.Options{})
	p.columns.Store(c)
	return c
}

// unknownKey is a warning whose text is made only if it is shown, since every message may bring it.
type unknownKey struct {
	key   string
	table *catalog.Table
}

func (u unknownKey) Error() string {
	return fmt.Sprintf("keys that the schema does not name are ignored, such as %.200q%s", u.key, suggest.Hint(u.key, u.table.Names()))
}

func checkText(s changelog.Stream) error {
	if s.Mode == abi.Retract || s.Mode == abi.Raw {
		return errors.New("the text format cannot say of a row that it is retracted; use json or a CDC format")
	}
	for _, c := range s.Table.Columns {
		if c.Type.Kind.IsNested() {
			return fmt.Errorf("column %q is %s, which the text format cannot hold; use json", c.Name, c.Type)
		}
	}
	return nil
}

// decode reads chunks side by side. Inferred columns then grow in the chunks' order, so that no
// chunk has fewer than the one before it; a chunk that was read with too few is read again.
func (p *plainReader) decode(c *chunk) changelog.Part {
	used := p.columns.Load()
	part := p.read(c, used)
	if !p.inferred {
		return part
	}
	<-c.turn
	defer close(c.passed)
	if latest := p.columns.Load(); latest != used {
		used, part = latest, p.read(c, latest)
	}
	if wider := p.widen(used.table, part.Rejects); wider != used.table {
		part = p.read(c, p.use(wider))
	}
	return part
}

// sizingRows is how many rows show the room that a batch's strings need.
const sizingRows = 32

// rowReader is the state of one call of read.
type rowReader struct {
	*plainReader
	*columns
	batch     *changelog.Batch
	decoder   *json.Decoder
	unwrapper cdc.Unwrapper
	// held is the last schema of a wrapper that the table was found to hold.
	held *catalog.Table
}

func (p *plainReader) read(c *chunk, with *columns) changelog.Part {
	b := changelog.NewBatch(with.stored, len(c.records))
	b.Positions, b.EventTimes = make([]int64, 0, len(c.records)), abi.NewVector(catalog.TypeOf(catalog.BigInt), len(c.records))
	part := changelog.Part{Origin: c.String(), Unit: unit, Batch: b, Table: with.table}
	rows := &rowReader{plainReader: p, columns: with, batch: b, decoder: with.plan.NewDecoder()}
	rows.unwrapper.Warn = func(err error) { p.warn("keys", err) }
	adds := abi.Insert
	if p.stream.Mode == abi.Upsert {
		adds = abi.UpdateAfter
	}
	for _, r := range c.records {
		if r.Attrs.IsControl() {
			continue
		}
		kind, err := adds, rows.value(r.Value)
		if err == errTombstone { //nolint:errorlint // it is never wrapped, and this runs for each row
			if p.appendsOnly || r.Key == nil && p.stream.Mode != abi.Upsert { // it deletes nothing
				continue
			}
			kind, err = rows.tombstone(r)
		}
		if err != nil {
			b.DiscardRow()
			part.Rejects = append(part.Rejects, changelog.Reject{Row: b.Len, Position: r.Offset, Record: string(r.Value), Err: err})
			continue
		}
		b.EndRow(kind)
		b.EventTimes.AppendInt(r.Timestamp.UnixMilli())
		if b.Positions = append(b.Positions, r.Offset); b.Len == sizingRows {
			reserve(b, len(c.records))
		}
	}
	if p.stream.Mode == abi.Retract {
		// Another partition's messages may come between the halves of an update, so a lone half stands for itself.
		if format.ReadKinds(&part, with.stored); part.Batch.Kinds != nil {
			part.Batch = changes.Mend(part.Batch)
		}
		part.Batch.Columns = part.Batch.Columns[:len(with.table.Columns)]
	}
	return part
}

// reserve spares the string columns from growing step by step.
func reserve(b *changelog.Batch, rows int) {
	for _, v := range b.Columns {
		if v.Offsets != nil {
			v.Data = slices.Grow(v.Data, min(len(v.Data)*rows/b.Len*9/8, chunkBytes))
		}
	}
}

// value appends the row of a message's value, or returns errTombstone.
func (r *rowReader) value(value []byte) error {
	switch {
	case value == nil:
		return errTombstone
	case !utf8.Valid(value):
		return text.ErrNotUTF8
	case r.delimiter != "":
		return r.fields(format.View(value))
	case !r.unwraps || !cdc.MayBeWrapped(value):
		return r.object(value)
	}
	w, wrapped, err := r.unwrapper.Unwrap(value)
	switch {
	case err != nil:
		return err
	case !wrapped:
		return r.object(value)
	case w.Payload == "null":
		return errTombstone
	case w.Table == nil:
		return r.object([]byte(w.Payload))
	}
	if w.Table != r.held {
		if err := r.checkWrapped(w); err != nil {
			return err
		}
		r.held = w.Table
	}
	only := r.stored.Index("payload")
	if len(r.stored.Columns) == 1 {
		only = 0
	}
	return r.unwrapper.Row(r.stored, r.batch.Columns, r.batch.Len, w, only)
}

// checkWrapped holds the schema of a wrapper against the table.
func (r *rowReader) checkWrapped(w cdc.Wrapped) error {
	described := func(name string) bool { return w.Table.Index(name) >= 0 }
	switch {
	case described(changelog.KindColumn) && r.stored.Index(changelog.KindColumn) < 0 && !r.appendsOnly:
		return errKinds
	case r.inferred && r.withColumns(r.table, unite(rowType(r.table), rowType(w.Table))) != r.table:
		return errWider
	}
	return r.checkChange(described)
}

func (r *rowReader) object(value []byte) error {
	b := r.batch
	if err := r.decoder.Row(b.Columns, b.Len, value); err != nil || !b.Columns[0].IsNull(b.Len) || r.inferred {
		return err
	}
	if slices.ContainsFunc(b.Columns, func(v *abi.Vector) bool { return !v.IsNull(b.Len) }) {
		return nil
	}
	walker := json.Walk(format.View(value))
	members, _ := walker.Members(nil) // the decoder has checked it
	return r.checkChange(func(key string) bool {
		return slices.ContainsFunc(members, func(m json.Member) bool { return m.Key == key })
	})
}

// checkChange refuses a CDC message that has none of the declared columns, since it would be a row of NULLs.
func (r *rowReader) checkChange(has func(key string) bool) error {
	if kind := cdc.Detect(has); kind != "" && !r.inferred && !slices.ContainsFunc(r.table.Names(), has) {
		return fmt.Errorf("the message is a change, with its row inside; set format: %s", kind)
	}
	return nil
}

// tombstone appends the row that stands for one.
func (r *rowReader) tombstone(m *kgo.Record) (abi.RowKind, error) {
	switch {
	case r.stream.Mode == abi.Upsert:
		if err := r.key(m.Key); err != nil {
			return 0, fmt.Errorf("the key of the tombstone: %w", err)
		}
		return abi.Delete, nil
	case r.copiesTombstones && m.Value == nil:
		for _, v := range r.batch.Columns {
			v.AppendNull()
		}
		return abi.Insert, nil
	}
	return 0, errTombstone
}

// key appends a row that has only its key, from a message's key: a JSON object or, for one column, its value.
func (r *rowReader) key(key []byte) error {
	if len(key) == 0 || !utf8.Valid(key) {
		return errors.New("it is missing, or not text")
	}
	b, columns, only := r.batch, r.table.KeyIndexes(), -1
	if len(columns) == 1 {
		only = columns[0]
	}
	switch w, wrapped, err := r.unwrapper.Unwrap(key); {
	case err != nil:
		return err
	case w.Table != nil:
		return r.unwrapper.Row(r.stored, b.Columns, b.Len, w, only)
	case wrapped:
		key = []byte(w.Payload)
	}
	if key[0] == '{' || only < 0 {
		return r.keyPlan.NewDecoder().Row(b.Columns, b.Len, key)
	}
	for i, v := range b.Columns {
		if i != only {
			v.AppendNull()
		}
	}
	v := b.Columns[only]
	if bytes.HasPrefix(key, []byte(`"`)) {
		return json.NewPlan(v.Type, json.Options{}).NewDecoder().Value(v, key)
	}
	return new(format.Values).Parse(v, string(key))
}

// fields appends a row of delimited text, in which an empty field is NULL. One column takes the whole message.
func (r *rowReader) fields(rest string) error {
	b := r.batch
	if n := strings.Count(rest, r.delimiter) + 1; len(b.Columns) > 1 && n != len(b.Columns) {
		return fmt.Errorf("the schema has %d fields, but the message has %d; check field_delimiter", len(b.Columns), n)
	}
	var values format.Values
	for i, v := range b.Columns {
		field := rest
		if len(b.Columns) > 1 {
			field, rest, _ = strings.Cut(rest, r.delimiter)
		}
		if field == "" {
			v.AppendNull()
		} else if err := values.Parse(v, field); err != nil {
			return fmt.Errorf("column %q: %w", r.stored.Columns[i].Name, err)
		}
	}
	return nil
}
