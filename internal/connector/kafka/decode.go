package kafka

import (
	"context"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/internal/units"
)

const unit = "offset"

// sample visits the oldest messages of each partition, and reports whether that was all of them.
func (s *source) sample(ctx context.Context, visit func(value []byte)) (whole bool, err error) {
	budget := int64(math.MaxInt64)
	if given := s.setup.Options.String("infer_bytes"); !strings.EqualFold(given, "all") {
		if budget, err = units.Size(given); err != nil {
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

func (s *source) decode(c *chunk) (parts []changelog.Part, err error) {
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
		parts = []changelog.Part{s.plain.decode(c)}
	default:
		parts, err = c.run.Decode(c.String(), unit, cdcRecords(c.records))
	}
	if len(s.links.sinks) > 0 {
		s.carry(c, parts)
	}
	return parts, err
}

func cdcRecords(records []*kgo.Record) []cdc.Record {
	converted := make([]cdc.Record, 0, len(records))
	for _, r := range records {
		if !r.Attrs.IsControl() {
			converted = append(converted, cdc.Record{Key: r.Key, Value: r.Value, Position: r.Offset})
		}
	}
	return converted
}

// lookBack is how many offsets before a chunk are searched for the delete that a tombstone follows.
const lookBack = 1000

// topicOf describes where a chunk is, for the sake of its tombstones.
func (s *source) topicOf(c *chunk) *cdc.Topic {
	ctx := context.Background() // a job that is stopping still finishes the chunks that it has read
	return &cdc.Topic{Name: c.topic, Only: len(s.names) == 1, Earlier: func() ([]cdc.Record, error) {
		starts, err := s.list(ctx, s.admin.ListStartOffsets, c.topic)
		if err != nil {
			return nil, err
		}
		var earlier []*kgo.Record
		end := c.records[0].Offset
		err = s.scan(ctx, c.partition, max(end-lookBack, starts[c.partition]), end, func(r *kgo.Record) bool {
			earlier = append(earlier, r)
			return true
		})
		return cdcRecords(earlier), err
	}}
}
