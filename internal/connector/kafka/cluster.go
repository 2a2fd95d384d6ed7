package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/pipeline"
)

// partition is one of a topic's. As text it is spelled as Kafka's tools do: orders-0.
type partition struct {
	topic string
	id    int32
}

func (p partition) String() string { return p.topic + "-" + strconv.Itoa(int(p.id)) }

func (p partition) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p *partition) UnmarshalText(text []byte) error {
	dash := strings.LastIndexByte(string(text), '-')
	id, err := strconv.ParseInt(string(text[dash+1:]), 10, 32)
	if dash < 1 || err != nil {
		return fmt.Errorf("%q is not a topic and a partition, such as orders-0", text)
	}
	*p = partition{string(text[:dash]), int32(id)}
	return nil
}

// offsets has, for each partition, the offset of the message that comes next.
type offsets map[partition]int64

func (o offsets) sorted() []partition {
	return slices.SortedFunc(maps.Keys(o), func(a, b partition) int { return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.id, b.id)) })
}

func (o offsets) String() string {
	var shown []string
	for _, p := range o.sorted() {
		shown = append(shown, fmt.Sprintf("%s at %d", p, o[p]))
	}
	return strings.Join(shown, ", ")
}

func (o offsets) topics() (topics []string) {
	for _, p := range o.sorted() {
		topics = append(topics, p.topic)
	}
	return slices.Compact(topics)
}

func (o offsets) forClient() map[string]map[int32]kgo.Offset {
	out := map[string]map[int32]kgo.Offset{}
	for p, offset := range o {
		if out[p.topic] == nil {
			out[p.topic] = map[int32]kgo.Offset{}
		}
		out[p.topic][p.id] = kgo.NewOffset().At(offset)
	}
	return out
}

// cluster is a plugin's connection for all but the flow of messages. It is safe for concurrent use.
type cluster struct {
	*config
	admin   *kadm.Client
	conn    *kgo.Client
	servers string
	// id is the same under any of the cluster's addresses.
	id string
}

func connect(ctx context.Context, setup *pipeline.Setup) (*cluster, error) {
	servers := setup.Options.List("bootstrap.servers")
	for _, server := range servers {
		if strings.Contains(server, "@") {
			return nil, errors.New(`option "bootstrap.servers" takes only host:port; put the user and the password in kafka.config`)
		}
	}
	if len(servers) == 0 {
		return nil, errors.New(`option "bootstrap.servers" is empty; give a broker as host:port`)
	}
	config, err := readConfig(setup)
	if err != nil {
		return nil, err
	}
	c := &cluster{config: config, servers: strings.Join(servers, ",")}
	if c.conn, err = c.newClient(kgo.RetryTimeout(c.request)); err != nil {
		return nil, err
	}
	c.admin = kadm.NewClient(c.conn)
	ctx, cancel := c.limit(ctx)
	defer cancel()
	var metadata kadm.Metadata
	if err = c.conn.Ping(ctx); err == nil { // it does not retry, so a wrong address shows at once
		metadata, err = c.admin.BrokerMetadata(ctx)
	}
	if err != nil {
		c.conn.Close()
		return nil, c.explain(err)
	}
	c.id = cmp.Or(metadata.Cluster, c.servers)
	return c, nil
}

// versions keeps commits to the forms that name their topics, and transactions to
// the protocol in which offsets are added by a request of their own. Every broker has both.
var versions = func() *kversion.Versions {
	v := kversion.Stable()
	v.SetMaxKeyVersion(int16(kmsg.OffsetCommit), 8)
	v.SetMaxKeyVersion(int16(kmsg.Produce), 11)
	v.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
	v.SetMaxKeyVersion(int16(kmsg.EndTxn), 4)
	return v
}()

func (c *cluster) newClient(more ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(c.client, []kgo.Opt{kgo.MaxVersions(versions)}, more)...)
	if err != nil {
		return nil, fmt.Errorf("the client's settings: %w", err)
	}
	return client, nil
}

// limit bounds a request, with its retries.
func (c *cluster) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.request*3/2)
}

// transient is a fault that may pass.
type transient struct{ error }

func (t transient) Is(target error) bool { return target == pipeline.ErrTransient }
func (t transient) Unwrap() error        { return t.error }

// explain says what to do about an error of the client, and marks it if it may pass.
func (c *cluster) explain(err error) error {
	var (
		network     net.Error
		closed      *kgo.ErrFirstReadEOF
		certificate *tls.CertificateVerificationError
		operation   *net.OpError
	)
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, pipeline.ErrTransient):
		return err
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("the broker at %s refused the login: %w; check security.protocol and the sasl settings in kafka.config", c.servers, err)
	case errors.As(err, &certificate), errors.As(err, &operation) && operation.Op == "remote error":
		return fmt.Errorf("TLS with Kafka at %s failed: %w; check the ssl settings in kafka.config", c.servers, err)
	case errors.As(err, &closed), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return transient{fmt.Errorf("the broker at %s closed the connection; if it is up, check security.protocol in kafka.config", c.servers)}
	case strings.Contains(err.Error(), "appear to be a tls alert"): // the client has no type for it
		return fmt.Errorf("the broker at %s speaks TLS; set security.protocol to SSL or SASL_SSL in kafka.config", c.servers)
	case errors.Is(err, context.DeadlineExceeded):
		return transient{fmt.Errorf("the broker at %s does not answer; check bootstrap.servers, and the addresses that the brokers advertise", c.servers)}
	case errors.As(err, &network):
		return transient{fmt.Errorf("cannot reach Kafka at %s: %w; check bootstrap.servers, and that the broker is up", c.servers, err)}
	case kerr.IsRetriable(err), kgo.IsRetryableBrokerErr(err):
		return transient{err}
	}
	return err
}

func (c *cluster) topics(ctx context.Context, names ...string) (kadm.TopicDetails, error) {
	ctx, cancel := c.limit(ctx)
	defer cancel()
	topics, err := c.admin.ListTopics(ctx, names...)
	return topics, c.explain(err)
}

type lister func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

// list returns an offset of each partition of the topics.
func (c *cluster) list(ctx context.Context, which lister, topics ...string) (offsets, error) {
	found := offsets{}
	if len(topics) == 0 {
		return found, nil
	}
	ctx, cancel := c.limit(ctx)
	defer cancel()
	listed, err := which(ctx, topics...)
	var shards *kadm.ShardErrors
	if errors.As(err, &shards) {
		err = shards.Errs[0].Err
	}
	listed.Each(func(o kadm.ListedOffset) {
		if found[partition{o.Topic, o.Partition}] = o.Offset; o.Err != nil {
			err = cmp.Or(err, fmt.Errorf("topic %s: %w", o.Topic, o.Err))
		}
	})
	return found, c.explain(err)
}

// scan visits the committed messages between two offsets, until visit returns false. Unlike
// a consumer, it can tell when only markers, aborted messages and compacted gaps are left.
func (c *cluster) scan(ctx context.Context, p partition, from, end int64, visit func(*kgo.Record) bool) error {
	if from >= end {
		return nil
	}
	topics, err := c.topics(ctx, p.topic)
	for err == nil && from < end {
		var records []*kgo.Record
		records, from, err = c.fetch(ctx, topics[p.topic], p, from)
		for _, r := range records {
			if r.Offset >= end || !visit(r) {
				return nil
			}
		}
	}
	return err
}

func (c *cluster) fetch(ctx context.Context, topic kadm.TopicDetail, p partition, from int64) (_ []*kgo.Record, next int64, err error) {
	ctx, cancel := c.limit(ctx)
	defer cancel()
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.id, from, 256<<10
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = 1 // read committed
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	leader, known := topic.Partitions[p.id]
	if !known || leader.Leader < 0 {
		return nil, 0, transient{fmt.Errorf("%s has no leader", p)}
	}
	response, err := request.RequestWith(ctx, c.conn.Broker(int(leader.Leader)))
	if err != nil {
		return nil, 0, c.explain(err)
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return nil, 0, transient{fmt.Errorf("%s: the broker sent nothing for offset %d", p, from)}
	}
	got, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted(),
		Topic: p.topic, Partition: p.id}, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	switch {
	case got.Err != nil:
		return nil, 0, c.explain(fmt.Errorf("%s: offset %d: %w", p, from, got.Err))
	case next > from:
		return got.Records, next, nil
	case got.LastStableOffset <= from: // as from a new leader, which has yet to learn what is committed
		return nil, 0, transient{fmt.Errorf("%s: offset %d is not readable yet", p, from)}
	case len(response.Topics[0].Partitions[0].RecordBatches) > 0:
		return nil, 0, transient{fmt.Errorf("%s: the broker sent no whole batch for offset %d", p, from)}
	}
	// Compaction has left nothing; or else a quota holds the answer back, which must not pass for that.
	if response.ThrottleMillis > 0 {
		return nil, from, c.explain(plugin.Sleep(ctx, time.Duration(response.ThrottleMillis)*time.Millisecond))
	}
	return nil, got.LastStableOffset, nil
}

// limits is what a topic takes.
type limits struct {
	// bytes is the size of the largest batch. before and after are how many milliseconds a message's time may be from the broker's.
	bytes, before, after int64
}

// limitsOf asks the broker. For what that will not say, it assumes Kafka's default size, and any time.
func (c *cluster) limitsOf(ctx context.Context, topic string) (limits, error) {
	ctx, cancel := c.limit(ctx)
	defer cancel()
	l := limits{bytes: 1<<20 + 12, before: math.MaxInt64, after: math.MaxInt64}
	configs, err := c.admin.DescribeTopicConfigs(ctx, topic)
	for _, resource := range configs {
		err = cmp.Or(err, resource.Err)
		for _, config := range resource.Configs {
			n, notNumber := strconv.ParseInt(config.MaybeValue(), 10, 64)
			if notNumber != nil {
				continue
			}
			switch config.Key {
			case "max.message.bytes":
				l.bytes = n
			case "message.timestamp.before.max.ms":
				l.before = min(l.before, n)
			case "message.timestamp.after.max.ms":
				l.after = min(l.after, n)
			case "message.timestamp.difference.max.ms": // both, before Kafka 4
				l.before, l.after = min(l.before, n), min(l.after, n)
			}
		}
	}
	if err = c.explain(err); errors.Is(err, pipeline.ErrTransient) {
		return l, err
	}
	return l, nil
}

// takesTime reports whether a message may be that many milliseconds old. It leaves a tenth for clocks that differ, and the way there.
func (l limits) takesTime(age int64) bool {
	return age <= l.before-l.before/10 && -age <= l.after-l.after/10
}
