package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-project/millrace/pipeline"
)

// positionPrefix begins the name of the compacted topic in which an exactly-once sink commits the
// checkpoints of a job with one worker. Each has its own, since another's open transaction would hide them.
const positionPrefix = "_position-"

func saved(ctx context.Context, setup *pipeline.Setup) ([]byte, error) {
	if setup.Options.String("semantics") != exactlyOnce {
		return nil, errors.ErrUnsupported
	}
	quiet := *setup
	quiet.Warn = func(error) {} // planning warns of the same settings
	c, err := connect(ctx, &quiet)
	if err != nil {
		return nil, err
	}
	defer c.conn.Close()
	last, err := c.loadCheckpoint(ctx, setup)
	if err != nil {
		return nil, positionFault(setup, err)
	}
	linksOf(setup).checkpoints[setup.Label] = last
	if !last.found { // the job is new, or has run at least once until now
		return setup.Stored, nil
	}
	return last.value, nil
}

// lastCheckpoint is what a sink's position topic ends with.
type lastCheckpoint struct {
	found bool
	// value is nil if it was for other topics than the sink's, or they are all gone.
	value []byte
}

func positionFault(setup *pipeline.Setup, err error) error {
	if errors.Is(err, pipeline.ErrTransient) || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("keep the job's position in topic %s: %w; allow that, or, %s", positionPrefix+nameOf(setup), err, orRepeat)
}

func (k *sink) positionTopic() (*target, error) {
	settings := map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("16777216")}
	t, err := k.producer.topic(positionPrefix+nameOf(k.setup), settings)
	if err != nil {
		return nil, positionFault(k.setup, err)
	}
	return t, nil
}

// checkPosition is called once the earlier run is fenced, so that its last transaction has ended one way or the other.
func (k *sink) checkPosition(ctx context.Context, planned lastCheckpoint) error {
	if _, err := k.positionTopic(); err != nil {
		return err
	}
	now, err := k.loadCheckpoint(ctx, k.setup)
	if err != nil {
		return positionFault(k.setup, err)
	}
	if !bytes.Equal(now.value, planned.value) {
		return transient{errors.New("another run of the job committed while this one was starting; run it again")}
	}
	return nil
}

// dropPosition voids the checkpoint of earlier runs with transactions, which this run leaves behind.
func (k *sink) dropPosition(ctx context.Context) error {
	// A user who may not even read the topic cannot have written it.
	if last, _ := k.loadCheckpoint(ctx, k.setup); !last.found {
		return nil
	}
	t, err := k.producer.topic(positionPrefix+nameOf(k.setup), nil)
	if err != nil {
		return err
	}
	return k.producer.sendOne(ctx, kgo.Record{Topic: t.name, Key: []byte(k.setup.Options.String("topic"))})
}

// checkpointRecord has the topic option for its key, and a header with the id of each topic that it names.
func (k *sink) checkpointRecord(checkpoint []byte) (kgo.Record, error) {
	t, err := k.positionTopic()
	if err != nil {
		return kgo.Record{}, err
	}
	r := kgo.Record{Topic: t.name, Key: []byte(k.setup.Options.String("topic")), Value: checkpoint}
	for _, name := range k.fixedTopics() {
		target, err := k.target(name)
		if err != nil {
			return r, err
		}
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(target.id)})
	}
	return r, t.check(&r)
}

func (c *cluster) loadCheckpoint(ctx context.Context, setup *pipeline.Setup) (lastCheckpoint, error) {
	r, err := c.lastMessage(ctx, partition{topic: positionPrefix + nameOf(setup)})
	if err != nil || r == nil || r.Value == nil {
		return lastCheckpoint{}, err
	}
	if string(r.Key) != setup.Options.String("topic") {
		return lastCheckpoint{found: true}, nil
	}
	for _, h := range r.Headers {
		topics, err := c.topics(ctx, h.Key)
		if t := topics[h.Key]; err != nil || t.Err == nil && fmt.Sprintf("%x", t.ID[:]) == string(h.Value) {
			return lastCheckpoint{true, r.Value}, err
		} else if t.Err != nil && !errors.Is(t.Err, kerr.UnknownTopicOrPartition) {
			return lastCheckpoint{}, c.explain(fmt.Errorf("topic %s: %w", h.Key, t.Err))
		}
	}
	if len(r.Headers) > 0 {
		return lastCheckpoint{found: true}, nil
	}
	return lastCheckpoint{true, r.Value}, nil
}

// lastMessage returns the last that is committed, or nil if there is none or no such topic.
func (c *cluster) lastMessage(ctx context.Context, p partition) (last *kgo.Record, err error) {
	if topics, err := c.topics(ctx, p.topic); err != nil || errors.Is(topics[p.topic].Err, kerr.UnknownTopicOrPartition) {
		return nil, err
	}
	starts, err := c.list(ctx, c.admin.ListStartOffsets, p.topic)
	if err != nil {
		return nil, err
	}
	ends, err := c.list(ctx, c.admin.ListCommittedOffsets, p.topic)
	for end, back := ends[p], int64(8); err == nil && last == nil && end > starts[p]; end, back = end-back, 4*back {
		err = c.scan(ctx, p, max(end-back, starts[p]), end, func(r *kgo.Record) bool { last = r; return true })
	}
	return last, err
}
