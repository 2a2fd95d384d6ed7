package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-project/millrace/internal/connector/plugin"
)

const (
	// The client's bounds for a batch.
	minBatchBytes, maxBatchBytes = 512, 64 << 20
	// batchOverhead is more than a batch of one message adds to its key, value and headers.
	batchOverhead = 100
	// markerWait is the pause before a transaction asks again, while the brokers still end the one before it.
	markerWait = 5 * time.Millisecond
)

// longestLost is the age of the oldest transaction that this process has lost. The next attempt asks for
// more time, or a job with slow transforms would never commit.
var longestLost atomic.Int64

// producer sends messages, in a transaction if it has an id. After a fault it sends nothing more.
// Its methods are called from one goroutine, but for topic.
type producer struct {
	*cluster
	client *kgo.Client
	// life ends, with the cause, at the first fault.
	life context.Context
	fail context.CancelCauseFunc
	// transaction is the transactional id, or "". begun is set while one is open.
	transaction string
	begun       bool
	// began is when the latest began.
	began atomic.Pointer[time.Time]
	// sole is set if no other worker should have the id, so that being fenced ends the job.
	sole bool

	finding sync.Mutex
	targets sync.Map
}

// target is a topic that exists.
type target struct {
	name, id   string
	partitions int
	// limit is the size of the largest batch that may be sent to it.
	limit  int
	limits limits
}

func (t *target) check(r *kgo.Record) error {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value) + 6
	}
	if size+batchOverhead > t.limit {
		return fmt.Errorf("a message of %d bytes is too large for topic %s, which takes %d with the framing; raise its max.message.bytes", size, t.name, t.limit)
	}
	return nil
}

// anyPartition in a record leaves the choice to the partitioner.
const anyPartition = -1

// partitioner hashes keys as the Java client does, unless a record names its partition.
type partitioner struct{ kgo.TopicPartitioner }

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return &partitioner{kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

func (p *partitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Key != nil || r.Partition != anyPartition
}

func (p *partitioner) Partition(r *kgo.Record, n int) int {
	if r.Partition != anyPartition {
		return int(r.Partition)
	}
	return p.TopicPartitioner.Partition(r, n)
}

func (p *partitioner) OnNewBatch() { p.TopicPartitioner.(kgo.TopicPartitionerOnNewBatch).OnNewBatch() }

// newProducer makes a producer. With a transactional id, it fences every earlier one that had it.
func (c *cluster) newProducer(ctx context.Context, transaction string, timeout time.Duration) (p *producer, err error) {
	p = &producer{cluster: c, transaction: transaction}
	p.life, p.fail = context.WithCancelCause(context.Background())
	opts := []kgo.Opt{kgo.RecordPartitioner(partitioner{}), kgo.StopProducerOnDataLossDetected(), kgo.MaxBufferedBytes(maxBatchBytes),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			if t, ok := p.targets.Load(topic); ok {
				return int32(max(t.(*target).limit, minBatchBytes))
			}
			return minBatchBytes
		})}
	if transaction != "" {
		opts = append(opts, kgo.TransactionalID(transaction), kgo.TransactionTimeout(cmp.Or(c.transactionTimeout, timeout)),
			kgo.ConcurrentTransactionsBackoff(markerWait))
	}
	if p.client, err = c.newClient(opts...); err != nil {
		return nil, err
	}
	if transaction == "" {
		return p, nil
	}
	limited, cancel := context.WithTimeout(ctx, c.delivery)
	defer cancel()
	if _, _, err = p.client.ProducerID(limited); err == nil {
		return p, nil
	}
	p.close()
	switch tooLong := errors.Is(err, kerr.InvalidTransactionTimeout); {
	case tooLong && c.transactionTimeout == 0 && timeout > time.Second: // the broker does not say how long it allows
		return c.newProducer(ctx, transaction, timeout*2/3)
	case tooLong:
		err = fmt.Errorf("%w; set a lower transaction.timeout.ms in kafka.config", err)
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		err = fmt.Errorf("%w; allow the user that id, or set transaction_prefix", err)
	}
	return nil, fmt.Errorf("start transactions as %s: %w; %s", transaction, c.explain(err), orRepeat)
}

// topic returns a topic to send to. One that is missing is made with the given settings or, with none, if the broker does that by itself.
func (p *producer) topic(name string, settings map[string]*string) (*target, error) {
	if t, ok := p.targets.Load(name); ok {
		return t.(*target), nil
	}
	p.finding.Lock()
	defer p.finding.Unlock()
	ctx, cancel := p.limit(p.life)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &name}}, settings == nil
	// A topic that is being made is unknown for a moment.
	for start, made := time.Now(), settings == nil; ; {
		response, err := request.RequestWith(ctx, p.conn)
		if err != nil {
			return nil, p.explain(err)
		}
		found := response.Topics[0]
		switch err = kerr.ErrorForCode(found.ErrorCode); {
		case err == nil:
			t := &target{name: name, id: fmt.Sprintf("%x", found.TopicID), partitions: len(found.Partitions)}
			if t.limits, err = p.limitsOf(ctx, name); err == nil {
				t.limit = min(int(t.limits.bytes), cmp.Or(p.maxRequest, maxBatchBytes), maxBatchBytes)
				p.targets.Store(name, t)
			}
			return t, err
		case !kerr.IsRetriable(err):
			return nil, fmt.Errorf("topic %s: %w", name, err)
		case !made:
			if _, err = p.admin.CreateTopic(ctx, 1, -1, settings, name); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
				return nil, fmt.Errorf("create topic %s: %w", name, p.explain(err))
			}
			made = true
		case time.Since(start) > p.request/2:
			return nil, fmt.Errorf("there is no topic %q at %s, and the broker does not make one; create it first", name, p.servers)
		}
		if err := plugin.Sleep(ctx, 50*time.Millisecond); err != nil {
			return nil, p.explain(err)
		}
	}
}

// within runs a step that waits for the broker, and gives up on the producer if that takes too long or ctx ends.
func (p *producer) within(ctx context.Context, step func() error) error {
	if p.life.Err() == nil {
		defer context.AfterFunc(ctx, func() { p.fail(context.Cause(ctx)) })()
		defer time.AfterFunc(p.delivery, func() {
			p.fail(transient{fmt.Errorf("no message could be delivered to Kafka at %s for %s", p.servers, p.delivery)})
		}).Stop()
		if err := step(); err != nil {
			p.fail(p.fault(err))
		}
	}
	return context.Cause(p.life)
}

func (p *producer) fault(err error) error {
	is := func(faults ...error) (found bool) {
		for _, fault := range faults {
			found = found || errors.Is(err, fault)
		}
		return found
	}
	switch fenced := is(kerr.ProducerFenced, kerr.InvalidProducerEpoch); {
	case fenced && p.sole:
		return fmt.Errorf("another process has taken over the job, or a transaction outlasted transaction.timeout.ms; "+
			"what was not committed is discarded: %w; %s", err, orRepeat)
	case fenced, is(kerr.InvalidTxnState, kerr.InvalidProducerIDMapping, kerr.TransactionAbortable, kerr.OperationNotAttempted,
		kerr.ConcurrentTransactions, kerr.UnknownProducerID, kerr.OutOfOrderSequenceNumber):
		if began := p.began.Load(); began != nil {
			longestLost.Store(max(longestLost.Load(), int64(time.Since(*began))))
		}
		return transient{fmt.Errorf("what was not committed is read again: %w", err)}
	case p.transaction != "" && is(kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
		kerr.UnsupportedForMessageFormat, kerr.UnsupportedVersion):
		return fmt.Errorf("%w; %s", err, orRepeat)
	case is(kerr.InvalidTimestamp):
		return fmt.Errorf("%w; messages keep their time, so raise the topic's message.timestamp.before.max.ms or .after.max.ms", err)
	case is(kerr.InvalidRecord):
		return fmt.Errorf("%w; if the topic is compacted, each message needs a key, which partition_key_fields gives", err)
	case is(kerr.MessageTooLarge):
		return fmt.Errorf("%w; its max.message.bytes has changed or cannot be read, so run the job again, or give that as max.request.size in kafka.config", err)
	}
	return p.explain(err)
}

// sendOne queues a message, whose topic has been looked up.
func (p *producer) sendOne(ctx context.Context, r kgo.Record) error {
	return p.send(ctx, parcel{records: []kgo.Record{r}})
}

// send is sendOne for a parcel, which it releases once the broker has it.
func (p *producer) send(ctx context.Context, sent parcel) error {
	records, left := sent.records, len(sent.records)
	delivered := func(r *kgo.Record, err error) { // the client makes these calls one at a time
		if err != nil {
			p.fail(p.fault(fmt.Errorf("topic %s: %w", r.Topic, err)))
		} else if left--; left == 0 {
			sent.release()
		}
	}
	return p.within(ctx, func() error {
		if len(records) > 0 && p.transaction != "" && !p.begun {
			if err := p.client.BeginTransaction(); err != nil {
				return err
			}
			p.begun = true
			p.began.Store(new(time.Now()))
		}
		now := time.Now()
		for i := range records {
			if records[i].Timestamp.IsZero() {
				records[i].Timestamp = now
			}
			p.client.Produce(p.life, &records[i], delivered)
		}
		return nil
	})
}

func (p *producer) flush(ctx context.Context) error {
	return p.within(ctx, func() error { return p.client.Flush(p.life) })
}

// commit ends the transaction, if one is open. It holds the offsets of a source that shares its group, if from is one.
func (p *producer) commit(ctx context.Context, from *source) error {
	if err := p.flush(ctx); err != nil || !p.begun {
		return err
	}
	err := p.within(ctx, func() error {
		if from != nil {
			if err := p.addOffsets(from); err != nil {
				return err
			}
		}
		return p.client.EndTransaction(p.life, kgo.TryCommit)
	})
	if p.begun = err != nil; err != nil && from != nil {
		from.member.fail(err)
	}
	return err
}

// addOffsets puts a source's offsets in the transaction, under the generation in which their messages were read.
func (p *producer) addOffsets(s *source) error {
	id, epoch, err := p.client.ProducerID(p.life)
	if err != nil {
		return err
	}
	add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.transaction, ProducerID: id, ProducerEpoch: epoch, Group: s.group}
	me, next := s.member.identity(), s.takeUntold()
	commit := &kmsg.TxnOffsetCommitRequest{TransactionalID: p.transaction, ProducerID: id, ProducerEpoch: epoch,
		Group: s.group, MemberID: me.id, Generation: me.generation}
	for _, part := range next.sorted() {
		if n := len(commit.Topics); n == 0 || commit.Topics[n-1].Topic != part.topic {
			commit.Topics = append(commit.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: part.topic})
		}
		t := &commit.Topics[len(commit.Topics)-1]
		t.Partitions = append(t.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{Partition: part.id, Offset: next[part], LeaderEpoch: -1, Metadata: s.metadata()})
	}
	for {
		added, err := add.RequestWith(p.life, p.client)
		if err == nil {
			err = kerr.ErrorForCode(added.ErrorCode)
		}
		var committed *kmsg.TxnOffsetCommitResponse
		if err == nil {
			committed, err = commit.RequestWith(p.life, p.client)
		}
		for i := 0; committed != nil && i < len(committed.Topics); i++ {
			for _, answer := range committed.Topics[i].Partitions {
				err = cmp.Or(err, commitFault(answer.ErrorCode))
			}
		}
		if !kerr.IsRetriable(err) && !errors.Is(err, kerr.ConcurrentTransactions) || plugin.Sleep(p.life, 20*time.Millisecond) != nil {
			return err
		}
	}
}

// close aborts a transaction that is open, so that its readers need not wait for it to time out.
func (p *producer) close() {
	if p == nil {
		return
	}
	if p.fail(context.Canceled); p.begun {
		ctx, cancel := context.WithTimeout(context.Background(), parting)
		defer cancel()
		if p.client.AbortBufferedRecords(ctx) == nil {
			_ = p.client.EndTransaction(ctx, kgo.TryAbort) // or else it does time out
		}
	}
	p.client.Close()
}
