package kafka

import (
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
	checkpoint, err := c.loadCheckpoint(ctx, setup)
	linksOf(setup).checkpoints[setup.Label] = checkpoint
	return checkpoint, err
}

// checkpointRecord has the topic option for its key, and a header with the id of each topic that it names.
func (k *sink) checkpointRecord(checkpoint []byte) (kgo.Record, error) {
	t, err := k.producer.topic(positionPrefix+nameOf(k.setup), map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("16777216")})
	if err != nil {
		return kgo.Record{}, fmt.Errorf("keep the job's position: %w", err)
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

// loadCheckpoint returns a sink's last checkpoint, unless that was for other topics, or they are all gone.
func (c *cluster) loadCheckpoint(ctx context.Context, setup *pipeline.Setup) ([]byte, error) {
	r, err := c.lastMessage(ctx, partition{topic: positionPrefix + nameOf(setup)})
	if err != nil || r == nil || string(r.Key) != setup.Options.String("topic") {
		return nil, err
	}
	for _, h := range r.Headers {
		topics, err := c.topics(ctx, h.Key)
		if t := topics[h.Key]; err != nil || t.Err == nil && fmt.Sprintf("%x", t.ID[:]) == string(h.Value) {
			return r.Value, err
		} else if t.Err != nil && !errors.Is(t.Err, kerr.UnknownTopicOrPartition) {
			return nil, c.explain(fmt.Errorf("topic %s: %w", h.Key, t.Err))
		}
	}
	if len(r.Headers) > 0 {
		return nil, nil
	}
	return r.Value, nil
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
