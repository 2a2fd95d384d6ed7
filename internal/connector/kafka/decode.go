package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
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
	"github.com/millrace-project/millrace/internal/units"
)

const unit = "offset"

var (
	errTombstone = errors.New("the message is a tombstone, which deletes its key's row; to apply it, set changelog: upsert")
	errKinds     = fmt.Errorf("the message has %q; set changelog: retract to apply it, or changelog: append to ignore it", changelog.KindColumn)
	errUpsertKey = errors.New("an upsert changelog needs a primary key; set primary_keys")
)

// sample visits the oldest messages of each partition, and reports whether that was all of them.
func (s *source) sample(ctx context.Context, visit func(value []byte)) (whole bool, err error) {
	budget := int64(math.MaxInt64)
	if given := s.setup.Options.String("infer_bytes"); !strings.EqualFold(given, "all") {
		if budget, err = units.Memory(given); err != nil {
			return false, fmt.Errorf(`option "infer_bytes" must be all or a size: %w`, err)
		}
	}
	starts, err := s.list(ctx, s.admin.ListStartOffsets, s.ends.topics()...)
	whole = true
	for _, p := range s.ends.sorted() {
		if left := budget / int64(len(s.ends)); err == nil {
			err = s.scan(ctx, p, starts[p], s.ends[p], func(r *kgo.Record) bool {
				if whole = whole && left > 0; left > 0 && len(r.Value) > 0 && utf8.Valid(r.Value) {
					visit(r.Value)
				}
				left -= int64(len(r.Value))
				return left+int64(len(r.Value)) > 0
			})
		}
	}
	return whole, err
}

// settleStreams works out the source's tables.
func (s *source) settleStreams(ctx context.Context) (err error) {
	o, name := s.setup.Options, "default"
	if len(s.names) == 1 {
		name = s.names[0]
	}
	schema := o.Get("schema")
	if schema == nil && (o.String("format") == textFormat || o.String("format") == jsonFormat && s.setup.SeaTunnel) {
		schema = "content STRING"
	}
	var declared *catalog.Table
	if schema != nil {
		if declared, err = s.setup.Schema(schema, name); err != nil {
			return err
		}
	}
	if !isCDC(o) {
		return s.settlePlain(ctx, declared, name)
	}
	options := cdc.Options{Format: cdc.Format(o.String("format")), Schema: declared, Key: o.List("primary_keys"), Name: s.setup.TableID(name),
		Append: abi.Mode(o.String("changelog")) == abi.Append, Whole: o.Bool("whole_images"), Warn: func(err error) { s.warnOnce(err.Error(), err) }}
	if err := options.Set(o); err != nil {
		return err
	}
	survey := cdc.NewSurvey(options)
	whole, err := s.sample(ctx, survey.Add)
	if err == nil {
		s.changes, err = survey.Reader(whole && !s.setup.Streaming)
	}
	return err
}

// plainReader decodes messages that each hold one row, as JSON or as text.
type plainReader struct {
	stream changelog.Stream
	// stored is the table as messages have it: for a retract stream, with the kind column last.
	stored *catalog.Table
	// plan is nil for text. keyPlan reads the key of a tombstone.
	plan, keyPlan *json.Plan
	delimiter     string
	// ignoresTombstones is set if they cannot mean a delete, or the job says that they do not.
	ignoresTombstones bool
	warn              func(key string, err error)
}

func (s *source) settlePlain(ctx context.Context, t *catalog.Table, name string) (err error) {
	o := s.setup.Options
	given := abi.Mode(o.String("changelog"))
	var shape *format.Shape
	if t == nil {
		var observer json.Observer
		shape = new(format.Shape)
		if _, err := s.sample(ctx, func(value []byte) { _ = observer.Row(shape, value) }); err != nil { // reading will reject it
			return err
		}
		if t = (&catalog.Table{ID: s.setup.TableID(name), Columns: shape.Columns(s.setup.Warn)}); len(t.Columns) == 0 {
			return errors.New(`there is no JSON object in the topic to take the columns from; set the option "schema"`)
		}
		if kind := cdc.Detect(shape.Has); kind != "" {
			s.setup.Warn(fmt.Errorf("it looks like a change stream, but is read as plain JSON; to read its changes, set format: %s", kind))
		}
	}
	mode := cmp.Or(given, abi.Append)
	if i := t.Index(changelog.KindColumn); i >= 0 && given != abi.Append {
		t.Columns, mode = slices.Delete(t.Columns, i, i+1), abi.Retract
	}
	if keys := o.List("primary_keys"); len(keys) > 0 {
		t.SetPrimaryKey(catalog.Key{Columns: keys})
	}
	keyed := len(t.PrimaryKey.Columns) > 0
	if mode == abi.Upsert && !keyed {
		return errUpsertKey
	}
	p := &plainReader{stream: changelog.Stream{Table: t, Mode: mode}, stored: t, delimiter: delimiter(o), warn: s.warnOnce,
		ignoresTombstones: !keyed || given == abi.Append}
	if s.plain = p; mode == abi.Retract {
		p.stored = t.Clone()
		p.stored.Columns = append(p.stored.Columns, format.KindColumn())
	}
	p.keyPlan = json.NewRowPlan(p.stored, json.Options{})
	if o.String("format") == textFormat || o.Get("schema") == nil && shape == nil {
		return checkText(p.stream)
	}
	p.plan = json.NewRowPlan(p.stored, json.Options{Inferred: shape, Unknown: func(key string, nested bool) error {
		if key == changelog.KindColumn && !nested && given != abi.Append {
			return errKinds
		}
		if _, warned := s.warned.Load("keys"); !warned {
			s.warnOnce("keys", fmt.Errorf("keys that the schema does not name are ignored, such as %.200q%s", key, suggest.Hint(key, t.Names())))
		}
		return nil
	}})
	return nil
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

func (s *source) decode(c *chunk) ([]changelog.Part, error) {
	if s.links.letters == nil { // or else a dead letter may need them
		defer func() {
			for _, r := range c.records {
				r.Recycle()
			}
		}()
	}
	switch {
	case c.messages == 0:
		return nil, nil
	case s.plain != nil:
		return []changelog.Part{s.plain.decode(c)}, nil
	}
	records := make([]cdc.Record, 0, c.messages)
	for _, r := range c.records {
		if !r.Attrs.IsControl() {
			records = append(records, cdc.Record{Key: r.Key, Value: r.Value, Position: r.Offset})
		}
	}
	return c.run.Decode(c.String(), unit, records)
}

// sizingRows is how many rows show the room that a batch's strings need.
const sizingRows = 32

func (p *plainReader) decode(c *chunk) changelog.Part {
	b := changelog.NewBatch(p.stored, len(c.records))
	b.Positions, b.EventTimes = make([]int64, 0, len(c.records)), abi.NewVector(catalog.TypeOf(catalog.BigInt), len(c.records))
	part := changelog.Part{Origin: c.String(), Unit: unit, Batch: b}
	var decoder *json.Decoder
	if p.plan != nil {
		decoder = p.plan.NewDecoder()
	}
	kind := abi.Insert
	if p.stream.Mode == abi.Upsert {
		kind = abi.UpdateAfter
	}
	for _, r := range c.records {
		var err error
		kind := kind
		switch {
		case r.Attrs.IsControl():
			continue
		case r.Value == nil && p.stream.Mode == abi.Upsert:
			kind, err = abi.Delete, p.key(b, r.Key)
		case r.Value == nil && p.ignoresTombstones:
			p.warn("tombstones", errors.New("tombstones are passed over; to read them as deletes, give a primary key and set changelog: upsert"))
			continue
		case r.Value == nil:
			err = errTombstone
		case !utf8.Valid(r.Value):
			err = text.ErrNotUTF8
		case decoder != nil:
			err = decoder.Row(b.Columns, b.Len, r.Value)
		default:
			err = p.fields(b, format.View(r.Value))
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
		if format.ReadKinds(&part, p.stored); part.Batch.Kinds != nil {
			part.Batch = changes.Mend(part.Batch)
		}
		part.Batch.Columns = part.Batch.Columns[:len(p.stream.Table.Columns)]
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

// key appends a row that has only its key, from a message's key: a JSON object or, for one column, its value.
func (p *plainReader) key(b *changelog.Batch, key []byte) (err error) {
	columns := p.stream.Table.KeyIndexes()
	switch {
	case len(key) == 0 || !utf8.Valid(key):
		err = errors.New("it is missing, or not text")
	case key[0] == '{' || len(columns) > 1:
		err = p.keyPlan.NewDecoder().Row(b.Columns, b.Len, key)
	default:
		for i := 0; i < len(b.Columns) && err == nil; i++ {
			if v := b.Columns[i]; i != columns[0] {
				v.AppendNull()
			} else if bytes.HasPrefix(key, []byte(`"`)) {
				err = json.NewPlan(v.Type, json.Options{}).NewDecoder().Value(v, key)
			} else {
				err = new(format.Values).Parse(v, string(key))
			}
		}
	}
	if err != nil {
		return fmt.Errorf("the key of the tombstone: %w", err)
	}
	return nil
}

// fields appends a row of delimited text, in which an empty field is NULL. One column takes the whole message.
func (p *plainReader) fields(b *changelog.Batch, rest string) error {
	if n := strings.Count(rest, p.delimiter) + 1; len(b.Columns) > 1 && n != len(b.Columns) {
		return fmt.Errorf("the schema has %d fields, but the message has %d; check field_delimiter", len(b.Columns), n)
	}
	var values format.Values
	for i, v := range b.Columns {
		field := rest
		if len(b.Columns) > 1 {
			field, rest, _ = strings.Cut(rest, p.delimiter)
		}
		if field == "" {
			v.AppendNull()
		} else if err := values.Parse(v, field); err != nil {
			return fmt.Errorf("column %q: %w", p.stored.Columns[i].Name, err)
		}
	}
	return nil
}
