package kafka

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-project/millrace/changelog"
)

// messages has the parts of a chunk's messages besides their values. It is a copy,
// since the client reuses its records while a sink may still be sending.
type messages struct {
	all  []message
	keys []byte
	// headers is nil if no message has any.
	headers [][]kgo.RecordHeader
}

// message holds no pointer, so that the collector need not look at it.
type message struct {
	offset, millis    int64
	keyStart, keyEnd  int32
	hasKey, tombstone bool
}

func copyMessages(records []*kgo.Record) *messages {
	m := &messages{all: make([]message, len(records)), keys: make([]byte, 0, min((len(records[0].Key)+2)*len(records), chunkBytes))}
	for i, r := range records {
		start := len(m.keys)
		m.keys = append(m.keys, r.Key...)
		m.all[i] = message{r.Offset, r.Timestamp.UnixMilli(), int32(start), int32(len(m.keys)), r.Key != nil, r.Value == nil}
		if len(r.Headers) == 0 {
			continue
		}
		if m.headers == nil {
			m.headers = make([][]kgo.RecordHeader, len(records))
		}
		m.headers[i] = cloneHeaders(r.Headers)
	}
	return m
}

func cloneHeaders(headers []kgo.RecordHeader) []kgo.RecordHeader {
	cloned := make([]kgo.RecordHeader, len(headers))
	for i, h := range headers {
		cloned[i] = kgo.RecordHeader{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)}
	}
	return cloned
}

// find returns the index of the message at an offset.
func (m *messages) find(offset int64) (int, bool) {
	if i := offset - m.all[0].offset; i >= 0 && i < int64(len(m.all)) && m.all[i].offset == offset {
		return int(i), true
	}
	return slices.BinarySearchFunc(m.all, offset, func(each message, offset int64) int { return int(each.offset - offset) })
}

func (m *messages) key(i int) []byte {
	if each := m.all[i]; each.hasKey {
		return m.keys[each.keyStart:each.keyEnd:each.keyEnd]
	}
	return nil
}

// carried goes with the rows of one part, from a Kafka source to the Kafka sinks.
type carried struct {
	*messages
	source *source
	// part has the rows as they were read.
	part    changelog.Part
	decoded time.Time
}

// carry has the parts of a chunk carry its messages.
func (s *source) carry(c *chunk, parts []changelog.Part) {
	m := copyMessages(c.records)
	for _, part := range parts {
		if part.Table == nil {
			part.Table = s.Streams()[part.Stream].Table
		}
		part.Batch.Carried = &carried{m, s, part, time.Now()}
	}
}

// relay gives the messages of one batch the key, headers and time of those that its rows came from.
type relay struct {
	*carried
	sink    *sink
	encoder *encoder
	batch   *changelog.Batch
	// now is in milliseconds since 1970.
	now int64
	// mask is nil if every column reaches the sink untouched.
	mask   *mask
	hasher kgo.TopicPartitioner
}

// newRelay returns nil for rows that are not from Kafka.
func (k *sink) newRelay(stream int, b *changelog.Batch) *relay {
	c, ok := b.Carried.(*carried)
	if !ok {
		return nil
	}
	r := &relay{carried: c, sink: k, encoder: k.encoders[stream], batch: b, now: time.Now().UnixMilli()}
	if untouched := c.source.plan.Untouched(c.part.Stream, k, stream); slices.Contains(untouched, false) {
		r.mask = &mask{in: c.part, out: b, outputs: r.encoder.stream.Table, untouched: untouched}
		r.hasher = kgo.StickyKeyPartitioner(nil).ForTopic("")
	}
	return r
}

// copiesKey reports whether a row of a CDC topic keeps its message's key, which still stands for just that row.
func (r *relay) copiesKey(row int) bool {
	if r == nil || r.encoder.key != nil || !r.source.plan.Copies || r.source.changes == nil {
		return false
	}
	i, found := r.find(r.batch.Position(row))
	return found && r.all[i].hasKey
}

// pass completes the message of a row.
func (r *relay) pass(to *kgo.Record, row int, t *target) {
	i, found := r.find(r.batch.Position(row))
	if !found {
		return
	}
	if r.headers != nil {
		to.Headers = r.headers[i]
	}
	if len(to.Headers) > 0 && r.mask != nil {
		to.Headers = slices.DeleteFunc(slices.Clone(to.Headers), func(h kgo.RecordHeader) bool { return r.withholds(h.Value, row) })
	}
	switch millis := r.all[i].millis; {
	case millis < 0: // it has no time
	case t.limits.takesTime(r.now - millis):
		to.Timestamp = time.UnixMilli(millis)
	default:
		to.Headers = append(slices.Clip(to.Headers), kgo.RecordHeader{Key: "millrace.timestamp", Value: strconv.AppendInt(nil, millis, 10)})
	}
	if r.encoder.key != nil || !r.all[i].hasKey {
		return
	}
	if r.all[i].tombstone && r.source.plain != nil && r.source.plain.copiesTombstones {
		to.Value = nil
	}
	to.Key = r.key(i)
	if !r.encoder.pinned {
		to.Partition = anyPartition
	}
	if r.mask == nil || !r.withholds(to.Key, row) {
		return
	}
	if !r.encoder.pinned { // the key still chooses the partition, so that its messages stay in order
		to.Partition = int32(r.hasher.Partition(to, t.partitions))
	}
	to.Key = nil
}

func (r *relay) withholds(part []byte, row int) bool {
	column := r.mask.reveals(part, row)
	if column != "" {
		r.sink.withheld.Do(func() {
			r.sink.setup.Warn(fmt.Errorf("keys and headers that hold column %q are left out, since a transform changes or drops it; "+
				"partition_key_fields gives the messages a key", column))
		})
	}
	return column != ""
}
