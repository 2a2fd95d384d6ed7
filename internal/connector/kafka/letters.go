package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-project/millrace/pipeline"
)

const (
	maxReason = 2000
	// letterRoom is what a dead letter may add to its message.
	letterRoom = 16 << 10
)

// letters is a job's dead-letter topic.
type letters struct {
	*cluster
	links *links
	name  string
	// announce tells the user, at the first letter, where they go.
	announce func()

	// These are set by OpenLetters. The producer is a sink's if there is one on the cluster, and else its own.
	producer *producer
	own      bool
	target   *target
}

// planLetters returns nil for a plugin that names no dead-letter topic.
func (l *links) planLetters(setup *pipeline.Setup, c *cluster) (*letters, error) {
	name := setup.Options.String("dead_letter_topic")
	switch {
	case name == "":
		return nil, nil
	case l.letters != nil && (l.letters.name != name || l.letters.id != c.id):
		return nil, errors.New("another plugin has a dead_letter_topic already; a job has one, which serves all its stages")
	case l.letters != nil:
		return nil, nil
	}
	l.letters = &letters{cluster: c, links: l, name: name, announce: sync.OnceFunc(func() {
		setup.Warn(fmt.Errorf("rows that fail are skipped, and kept in topic %s", name))
	})}
	return l.letters, cmp.Or(checkTopic(name), l.checkLoop(c, name))
}

func (d *letters) orNil() any {
	if d == nil {
		return nil
	}
	return d
}

// OpenLetters is called once every sink is open.
func (d *letters) OpenLetters(ctx context.Context) (err error) {
	// Sinks commit in order. The letters go with the last, so that a crash between two does not repeat them.
	for _, k := range slices.Backward(d.links.sinks) {
		if k.id == d.id && (d.producer == nil || k.transactional && d.producer.transaction == "") {
			d.producer = k.producer
		}
	}
	if d.own = d.producer == nil; d.own {
		if d.producer, err = d.newProducer(ctx, "", 0); err != nil {
			return err
		}
	}
	// If it has to be made, it gets room for whatever the sources may hold.
	room := 1 << 20
	for _, s := range d.links.sources {
		for _, topic := range s.ends.topics() {
			limits, err := s.limitsOf(ctx, topic)
			if room = max(room, int(limits.bytes)); err != nil {
				return err
			}
		}
	}
	d.target, err = d.producer.topic(d.name, map[string]*string{"max.message.bytes": new(strconv.Itoa(min(room, maxBatchBytes) + letterRoom))})
	return err
}

// letterID names the failures of one message at one stage.
type letterID struct {
	in     partition
	offset int64
	stage  string
}

// recallLetters finds the letters that an earlier run sent after its last commit, so that none is sent twice.
// They may be outside the transaction that holds the position, as they are for a sink that is not Kafka.
func (s *source) recallLetters(ctx context.Context) error {
	d := s.links.letters
	if d == nil || s.shared || !s.resumes || s.plan.Sinks == 1 && d.producer.transaction != "" {
		s.Letters = nil
		return nil
	}
	starts, err := d.list(ctx, d.admin.ListStartOffsets, d.name)
	if err != nil {
		return err
	}
	ends, err := d.list(ctx, d.admin.ListCommittedOffsets, d.name)
	if err != nil {
		return err
	}
	lettered := map[letterID]int{}
	for p := range ends {
		if s.Letters == nil {
			break
		}
		err := d.scan(ctx, p, max(s.Letters[p], starts[p]), ends[p], func(r *kgo.Record) bool {
			if id, job := readLetter(r); job == nameOf(s.setup) && id.offset >= s.Next[id.in] {
				lettered[id]++
			}
			return true
		})
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			return fmt.Errorf("%w; the job reads it in order to send no letter twice, so allow the user that", err)
		} else if err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lettered = lettered; len(lettered) == 0 {
		s.Letters = ends
	}
	return nil
}

func readLetter(r *kgo.Record) (id letterID, job string) {
	values := map[string]string{}
	for _, h := range r.Headers { // ours come last, after any that the message had
		values[h.Key] = string(h.Value)
	}
	number, _ := strconv.ParseInt(values["millrace.partition"], 10, 32)
	offset, err := strconv.ParseInt(values["millrace.offset"], 10, 64)
	if err != nil {
		return id, ""
	}
	return letterID{partition{values["millrace.topic"], int32(number)}, offset, values["millrace.stage"]}, values["millrace.job"]
}

// original returns the message at an offset of the chunk that is being finished, and its source; or nil.
func (l *links) original(origin string, offset int64) (*kgo.Record, *source) {
	for _, s := range l.sources {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.inFlight) > 0 && s.inFlight[0].String() == origin {
			records := s.inFlight[0].records
			if i, ok := slices.BinarySearchFunc(records, offset, byOffset); ok {
				return records[i], s
			}
		}
	}
	return nil, nil
}

// takeLettered reports whether an earlier run has sent a letter, and then forgets that one.
func (s *source) takeLettered(id letterID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lettered[id] == 0 {
		return false
	}
	s.lettered[id]--
	return true
}

func byOffset(r *kgo.Record, offset int64) int { return int(r.Offset - offset) }

// WriteLetter sends a failed row's message as it was read or, if it did not come from a topic, the row.
func (d *letters) WriteLetter(ctx context.Context, origin string, position int64, stage, module, reason string, row []byte) error {
	r := kgo.Record{Topic: d.name, Partition: anyPartition, Value: row}
	add := func(key, value string) {
		if value != "" {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: "millrace." + key, Value: []byte(value)})
		}
	}
	if m, s := d.links.original(origin, position); m != nil {
		if s.takeLettered(letterID{partition{m.Topic, m.Partition}, position, stage}) {
			return nil
		}
		r.Key, r.Value, r.Headers = m.Key, m.Value, slices.Clone(m.Headers)
		add("job", nameOf(s.setup))
		add("topic", m.Topic)
		add("partition", strconv.Itoa(int(m.Partition)))
		add("offset", strconv.FormatInt(position, 10))
	} else {
		add("origin", origin)
		add("position", strconv.FormatInt(position, 10))
	}
	add("stage", stage)
	add("module_sha256", module)
	add("reason", fmt.Sprintf("%.*s", maxReason, reason))
	if err := d.target.check(&r); err != nil {
		return err
	}
	d.announce()
	return d.producer.sendOne(ctx, r)
}

// SyncLetters waits until the broker has them. Those in a sink's transaction commit with it.
func (d *letters) SyncLetters(ctx context.Context) error { return d.producer.flush(ctx) }

func (d *letters) close() {
	if d != nil && d.own {
		d.producer.close()
	}
}
