package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/pipeline"
)

const (
	// sharedTimeout is how long a killed worker's transaction holds up the others, beyond the interval of commits.
	sharedTimeout = 10 * time.Second
	// soleTimeout leaves room for a snapshot. It is the most that a broker allows by default; the next run ends the wait.
	soleTimeout = 15 * time.Minute
	// slowChunk is the time for one chunk at which the few that a commit waits for may outlast sharedTimeout.
	slowChunk = sharedTimeout / 5
)

type sink struct {
	*cluster
	setup         *pipeline.Setup
	links         *links
	transactional bool
	// encoders has one for each stream. Evolve replaces one while no chunk is being encoded.
	encoders []*encoder
	letters  *letters
	// withheld tells the user, once, that a key or a header does not pass.
	withheld sync.Once

	// These are set by Open. from is the source, if workers share its group.
	producer *producer
	from     *source
	// held has the messages that wait for the next commit.
	held []parcel
}

// RefusesRebuild marks the sink as one for which no error should advise a rebuild.
func (*sink) RefusesRebuild() {}

func planSink(ctx context.Context, setup *pipeline.Setup, streams []changelog.Stream) (pipeline.Sink, error) {
	k := &sink{setup: setup, links: linksOf(setup), transactional: setup.Options.String("semantics") == exactlyOnce}
	err := checkFormat(setup)
	switch {
	case err != nil:
	case setup.Rebuild:
		err = errors.New("a topic cannot be refilled, since its readers have had the old messages; to send all again, run `millrace job reset` on the job")
	case setup.Options.Int("partition") < 0:
		err = errors.New(`option "partition" cannot be negative`)
	case !k.transactional:
		err = plugin.Refuse(setup, "semantics other than "+exactlyOnce, "transaction_prefix")
	}
	for i := 0; err == nil && i < len(streams); i++ {
		var e *encoder
		e, err = newEncoder(setup, streams[i])
		k.encoders = append(k.encoders, e)
	}
	if err != nil {
		return nil, err
	}
	if k.cluster, err = connect(ctx, setup); err != nil {
		return nil, err
	}
	k.letters, err = k.links.planLetters(setup, k.cluster)
	for _, topic := range k.fixedTopics() {
		if d := k.links.letters; d != nil && d.id == k.id && d.name == topic {
			err = cmp.Or(err, fmt.Errorf("topic %s is also the dead_letter_topic; choose another", topic))
		}
		err = cmp.Or(err, k.links.checkLoop(k.cluster, topic))
	}
	if err != nil {
		k.conn.Close()
		return nil, err
	}
	k.links.sinks = append(k.links.sinks, k)
	return k, nil
}

// checkLoop refuses a topic to write that the job also reads.
func (l *links) checkLoop(c *cluster, topic string) error {
	if slices.ContainsFunc(l.sources, func(s *source) bool { return s.id == c.id && s.reads(topic) }) {
		return fmt.Errorf("the job would read topic %s, which it writes itself; choose another", topic)
	}
	return nil
}

// fixedTopics returns those that no row's values choose.
func (k *sink) fixedTopics() (topics []string) {
	for _, e := range k.encoders {
		if e.topic.columns == nil {
			topics = append(topics, e.topic.texts[0])
		}
	}
	return topics
}

// KeyColumns returns the columns that a stream's messages are keyed by.
func (k *sink) KeyColumns(stream int) []int { return k.encoders[stream].key }

func (k *sink) DeadLetters() any { return k.letters.orNil() }

func (k *sink) Open(ctx context.Context) (err error) {
	if len(k.links.sources) == 1 && k.links.sources[0].shared {
		k.from = k.links.sources[0]
	}
	id, timeout := "", soleTimeout
	if k.transactional {
		if id = k.setup.Options.String("transaction_prefix") + nameOf(k.setup); k.from != nil || k.setup.Job == "" {
			id += "-" + rand.Text()[:12] // the group's generation fences, not the id
		}
		if k.from != nil {
			timeout = min(sharedTimeout+k.from.interval+2*time.Duration(longestLost.Load()), soleTimeout)
		}
	}
	if k.producer, err = k.newProducer(ctx, id, timeout); err != nil {
		return err
	}
	k.producer.sole = k.from == nil
	for _, topic := range k.fixedTopics() {
		if _, err := k.target(topic); err != nil {
			return err
		}
	}
	switch planned, keeps := k.links.checkpoints[k.setup.Label]; {
	case k.from != nil:
	case keeps:
		return k.checkPosition(ctx, planned)
	case k.setup.Resumable:
		return k.dropPosition(ctx)
	}
	return nil
}

// passesTombstones reports whether a source's tombstone means the same in the sink's topic.
func (k *sink) passesTombstones() bool {
	return !slices.ContainsFunc(k.encoders, func(e *encoder) bool {
		return e.key != nil || e.topic.columns != nil || e.changes != nil || e.kinds
	})
}

// isWritten reports whether a topic exists, and has ever had a message.
func (k *sink) isWritten(ctx context.Context, topic string) (bool, error) {
	if topics, err := k.topics(ctx, topic); err != nil || topics[topic].Err != nil {
		return false, err
	}
	ends, err := k.list(ctx, k.admin.ListEndOffsets, topic)
	return slices.ContainsFunc(ends.sorted(), func(p partition) bool { return ends[p] > 0 }), err
}

func (k *sink) target(topic string) (*target, error) {
	if err := k.links.checkLoop(k.cluster, topic); err != nil {
		return nil, err
	}
	t, err := k.producer.topic(topic, nil)
	if partition := k.setup.Options.Int("partition"); err == nil && partition >= int64(t.partitions) {
		err = fmt.Errorf(`option "partition" is %d, but topic %s has only the partitions 0 to %d`, partition, topic, t.partitions-1)
	}
	return t, err
}

// refused is the rows of a batch that cannot be sent. The job's error policy decides on them.
type refused []changes.Fault

func (r refused) Error() string           { return r[0].Err.Error() }
func (r refused) Faults() []changes.Fault { return r }

func (k *sink) Encode(stream int, b *changelog.Batch) (func(context.Context) error, error) {
	encoded, faults, err := k.encoders[stream].encode(b, k.target, k.newRelay(stream, b))
	if err == nil && faults != nil {
		err = refused(faults)
	}
	return func(ctx context.Context) error {
		if len(k.held) > 0 || k.tooEarly(b) {
			k.held = append(k.held, encoded)
			return nil
		}
		return k.producer.send(ctx, encoded)
	}, err
}

// tooEarly reports whether the transforms are so slow that a transaction begun for this batch might time out before its commit.
func (k *sink) tooEarly(b *changelog.Batch) bool {
	if !k.transactional || k.producer.begun || k.from == nil || k.from.interval > sharedTimeout {
		return false
	}
	c, ok := b.Carried.(*carried)
	return ok && time.Since(c.decoded) > slowChunk
}

func (k *sink) Write(ctx context.Context, stream int, b *changelog.Batch) error {
	write, err := k.Encode(stream, b)
	if err != nil {
		return err
	}
	return write(ctx)
}

func (k *sink) Evolve(_ context.Context, stream int, d catalog.Diff) error {
	e, err := newEncoder(k.setup, changelog.Stream{Table: d.To, Mode: k.encoders[stream].stream.Mode})
	if err == nil {
		k.encoders[stream] = e
	}
	return err
}

func (k *sink) Flush(ctx context.Context) error {
	for _, held := range k.held {
		if err := k.producer.send(ctx, held); err != nil {
			return err
		}
	}
	k.held = nil
	return k.producer.flush(ctx)
}

func (k *sink) Commit(ctx context.Context) error { return k.producer.commit(ctx, k.from) }

func (k *sink) Checkpoint(ctx context.Context, checkpoint []byte) error {
	if k.transactional && k.from == nil {
		r, err := k.checkpointRecord(checkpoint)
		if err == nil {
			err = k.producer.sendOne(ctx, r)
		}
		if err != nil {
			return err
		}
	}
	return k.Commit(ctx)
}

func (k *sink) Close() error {
	k.producer.close()
	k.letters.close()
	k.conn.Close()
	return nil
}
