package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/pipeline"
)

// config is a plugin's kafka.config, checked.
type config struct {
	// client has what every client of the plugin is made with.
	client []kgo.Opt
	// These are zero unless they were given.
	transactionTimeout time.Duration
	maxRequest         int

	session, rebalanceTimeout, delivery, request time.Duration
	offsetReset                                  string
}

var codecs = map[string]kgo.CompressionCodec{"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression()}

// fixed has the settings on which the job's guarantees rest, with the values that say so.
var fixed = map[string][]string{"acks": {"all", "-1"}, "enable.idempotence": {"true"},
	"isolation.level": {"read_committed"}, "enable.auto.commit": {"false"}}

// idle has the settings that only tune the Java client, or that an option of the plugin stands for.
var idle = []string{"batch.size", "buffer.memory", "max.poll.records", "max.block.ms", "retries", "retry.backoff.ms",
	"max.in.flight.requests.per.connection", "auto.commit.interval.ms", "client.dns.lookup",
	"key.serializer", "value.serializer", "key.deserializer", "value.deserializer"}

// decisive has the settings that change which messages are read or how they are written, which not even a .conf job may pass over.
var decisive = []string{"isolation.level", "partitioner.class", "interceptor.classes"}

// settings reads a kafka.config. It notes each name that is asked for, and the first fault. No fault shows a value.
type settings struct {
	values map[string]string
	known  []string
	err    error
}

func (s *settings) fail(name, format string, args ...any) {
	s.err = cmp.Or(s.err, fmt.Errorf("%s "+format, append([]any{name}, args...)...))
}

func (s *settings) text(name string) string {
	s.known = append(s.known, name)
	return s.values[name]
}

// choice returns one of the choices, by default the first.
func (s *settings) choice(name string, choices ...string) string {
	value := cmp.Or(s.text(name), choices[0])
	i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, value) })
	if i < 0 {
		s.fail(name, "must be %s", strings.Join(choices, " or "))
	}
	return choices[max(i, 0)]
}

func (s *settings) number(name string, otherwise int32) int32 {
	value := s.text(name)
	if value == "" {
		return otherwise
	}
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil || n < 0 {
		s.fail(name, "must be a whole number, not below 0")
	}
	return int32(n)
}

func (s *settings) millis(name string, otherwise time.Duration) time.Duration {
	return time.Duration(s.number(name, int32(otherwise.Milliseconds()))) * time.Millisecond
}

func readConfig(setup *pipeline.Setup) (*config, error) {
	s := &settings{values: map[string]string{}}
	s.err = flatten(setup.Options.Get("kafka.config"), "", s.values)
	c := &config{
		// A killed worker holds its partitions for this long. It is the least that a broker allows by default.
		session:            s.millis("session.timeout.ms", 6*time.Second),
		rebalanceTimeout:   s.millis("max.poll.interval.ms", time.Minute),
		transactionTimeout: s.millis("transaction.timeout.ms", 0),
		delivery:           s.millis("delivery.timeout.ms", time.Minute),
		request:            s.millis("request.timeout.ms", 10*time.Second),
		maxRequest:         int(s.number("max.request.size", 0)),
		offsetReset:        s.choice("auto.offset.reset", earliest, latest, "none"),
	}
	// A whole fetch is decompressed at once, so a small one saves much memory, and is decoded while it is still in the cache.
	partitionBytes := s.number("max.partition.fetch.bytes", 1<<20)
	c.client = append(s.security(setup),
		kgo.SeedBrokers(setup.Options.List("bootstrap.servers")...),
		kgo.ClientID(cmp.Or(s.text("client.id"), "millrace")),
		kgo.Rack(s.text("client.rack")),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(c.request), kgo.RequestTimeoutOverhead(c.request),
		kgo.RetryBackoffFn(func(fails int) time.Duration { return time.Duration(min(max(fails, 1), 10)) * 50 * time.Millisecond }),
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.MetadataMaxAge(s.millis("metadata.max.age.ms", time.Minute)),
		kgo.HeartbeatInterval(s.millis("heartbeat.interval.ms", 500*time.Millisecond)),
		kgo.FetchMinBytes(s.number("fetch.min.bytes", 1)),
		kgo.FetchMaxBytes(s.number("fetch.max.bytes", max(partitionBytes, 1<<20))),
		kgo.FetchMaxPartitionBytes(partitionBytes),
		kgo.FetchMaxWait(s.millis("fetch.max.wait.ms", 500*time.Millisecond)),
		kgo.ProducerLinger(s.millis("linger.ms", 10*time.Millisecond)),
		kgo.ProducerBatchCompression(codecs[s.choice("compression.type", "snappy", "none", "gzip", "lz4", "zstd")]))
	for _, name := range slices.Sorted(maps.Keys(s.values)) {
		if err := s.checkRest(name, setup); err != nil && (!setup.SeaTunnel || slices.Contains(decisive, name)) {
			s.err = cmp.Or(s.err, err)
		} else if err != nil {
			setup.Warn(fmt.Errorf(`option "kafka.config": %w`, err))
		}
	}
	if s.err == nil && (c.delivery == 0 || c.maxRequest > 0 && c.maxRequest < minBatchBytes) {
		s.err = fmt.Errorf("delivery.timeout.ms must be above 0, and max.request.size at least %d", minBatchBytes)
	}
	if s.err != nil {
		return nil, fmt.Errorf(`option "kafka.config": %w`, s.err)
	}
	return c, nil
}

// checkRest says what is wrong with a setting, if nothing has read it.
func (s *settings) checkRest(name string, setup *pipeline.Setup) error {
	switch allowed := fixed[name]; {
	case slices.Contains(s.known, name), slices.Contains(allowed, strings.ToLower(s.values[name])):
		return nil
	case allowed != nil:
		return fmt.Errorf("%s is always %s, so that nothing is lost", name, allowed[0])
	case slices.Contains(idle, name):
		setup.Warn(fmt.Errorf(`option "kafka.config": %s has no effect`, name))
		return nil
	case name == "group.id":
		return errors.New(`for group.id, set the option "consumer.group"`)
	case name == "transactional.id":
		return errors.New(`for transactional.id, set the option "transaction_prefix"`)
	}
	return suggest.Unknown("setting", name, s.known)
}
