package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	kafkaPartitions = 6
	kafkaJob        = `env: {job.name: %[1]s}
source: [{Kafka: {bootstrap.servers: %[2]q, topic: %[3]s, schema: %[4]q, primary_keys: [id]}}]
transform: [{Wasm: {module: orders.wasm}}]
sink: [{Kafka: {bootstrap.servers: %[2]q, topic: %[1]s, semantics: %[5]s}}]
`
)

// topics is a topic of orders, and the runs that copy it.
type topics struct {
	*bench
	ctx            context.Context
	address, input string
	admin          *kadm.Client
	// kept is how many orders the transform keeps.
	kept int
}

func (b *bench) kafka() (err error) {
	k := &topics{bench: b, ctx: context.Background(), address: os.Getenv("MILLRACE_TEST_KAFKA")}
	if k.address == "" {
		return errors.New("set MILLRACE_TEST_KAFKA to the address of a throwaway broker, or use bench/run, which starts one")
	}
	client, err := kgo.NewClient(k.options()...)
	if err != nil {
		return err
	}
	defer client.Close()
	k.admin = kadm.NewClient(client)
	// The copy runs in this process, with the same room for garbage as the command gives itself.
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	defer runtime.KeepAlive(make([]byte, 128<<20))
	return k.withTopic(func(input string) error {
		k.input = input
		if err := k.load(client); err != nil {
			return err
		}
		return cmp.Or(k.compare("AT_LEAST_ONCE", k.copyAtLeastOnce), k.compare("EXACTLY_ONCE", k.copyExactlyOnce))
	})
}

// options are the connector's guarantees and its compression. The fetches are larger, since small ones would not help the copy.
func (k *topics) options(more ...kgo.Opt) []kgo.Opt {
	return append(more, kgo.SeedBrokers(k.address), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(8<<20), kgo.FetchMaxWait(500*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.SnappyCompression()), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)))
}

func (k *topics) groupOptions(output string, more ...kgo.Opt) []kgo.Opt {
	return k.options(slices.Concat(more, []kgo.Opt{kgo.ConsumerGroup(output), kgo.ConsumeTopics(k.input), kgo.DisableAutoCommit(),
		kgo.Balancers(kgo.StickyBalancer()), kgo.SessionTimeout(6 * time.Second), kgo.HeartbeatInterval(500 * time.Millisecond)})...)
}

func (k *topics) withTopic(use func(name string) error) error {
	name := "bench_" + strings.ToLower(rand.Text()[:8])
	if _, err := k.admin.CreateTopic(k.ctx, kafkaPartitions, 1, nil, name); err != nil {
		return err
	}
	// No run should wait for the broker to open the partitions.
	for range 100 {
		if ends, err := k.admin.ListEndOffsets(k.ctx, name); err == nil && ends.Error() == nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	err := use(name)
	_, deleteErr := k.admin.DeleteTopic(k.ctx, name)
	return errors.Join(err, deleteErr)
}

func (k *topics) load(client *kgo.Client) error {
	first := kgo.AbortingFirstErrPromise(client)
	for o := range orders(k.rows) {
		value, err := json.Marshal(o)
		if err != nil {
			return err
		}
		client.Produce(k.ctx, &kgo.Record{Topic: k.input, Key: fmt.Appendf(nil, `{"id":%d}`, o.ID), Value: value}, first.Promise())
		if o.Status != "cancelled" {
			k.kept++
		}
	}
	return first.Err()
}

// compare times the job and a bare copy in turn, each into a new topic. The first round warms the broker, and has its output counted.
func (k *topics) compare(semantics string, bare func(output string) error) error {
	ours := func(output string) error {
		err := os.WriteFile(k.path("kafka.yaml"), fmt.Appendf(nil, kafkaJob, output, k.address, k.input, ordersSchema, semantics), 0o600)
		if err == nil {
			_, err = k.run(k.millrace("run", "kafka.yaml"))
		}
		return err
	}
	var times [2][]time.Duration
	for round := range k.runs + 1 {
		for i, run := range []func(string) error{ours, bare} {
			err := k.withTopic(func(output string) error {
				start := time.Now()
				err := run(output)
				if times[i] = append(times[i], time.Since(start)); err != nil || round > 0 {
					return err
				}
				return k.expect(output, []int{k.kept, k.rows}[i])
			})
			if err != nil {
				return err
			}
		}
	}
	reportTimes("`orders`, topic to topic, "+strings.ToLower(strings.ReplaceAll(semantics, "_", " ")),
		median(times[0][1:]), "franz-go copy", median(times[1][1:]), 1.5)
	return nil
}

// expect counts a topic's committed messages.
func (k *topics) expect(topic string, want int) error {
	client, err := kgo.NewClient(k.options(kgo.ConsumeTopics(topic))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for got := 0; ; {
		ctx, cancel := context.WithTimeout(k.ctx, map[bool]time.Duration{true: time.Minute, false: time.Second}[got < want])
		n := client.PollFetches(ctx).NumRecords()
		if cancel(); n == 0 && got != want {
			return fmt.Errorf("the output has %d messages, not %d", got, want)
		} else if got += n; n == 0 {
			return nil
		}
	}
}

func (k *topics) copyAtLeastOnce(output string) error {
	client, err := kgo.NewClient(k.groupOptions(output)...)
	if err != nil {
		return err
	}
	defer client.Close()
	return k.copy(client, output, func() error { return nil }, func() error { return client.CommitUncommittedOffsets(k.ctx) })
}

func (k *topics) copyExactlyOnce(output string) error {
	session, err := kgo.NewGroupTransactSession(k.groupOptions(output, kgo.TransactionalID(output))...)
	if err != nil {
		return err
	}
	defer session.Close()
	return k.copy(session.Client(), output, session.Begin, func() error {
		committed, err := session.End(k.ctx, kgo.TryCommit)
		if err == nil && !committed {
			return errors.New("the transaction was aborted")
		}
		return err
	})
}

// copy sends each message on untouched, and commits once a second, as the job does.
func (k *topics) copy(client *kgo.Client, output string, begin, commit func() error) error {
	var failure error // promises run one at a time, and Flush waits for them
	promise := func(_ *kgo.Record, err error) { failure = cmp.Or(failure, err) }
	for left := k.rows; left > 0; {
		if err := begin(); err != nil {
			return err
		}
		for start := time.Now(); left > 0 && time.Since(start) < time.Second; {
			fetches := client.PollFetches(k.ctx)
			if err := fetches.Err(); err != nil {
				return err
			}
			fetches.EachRecord(func(r *kgo.Record) {
				r.Topic, left = output, left-1
				client.Produce(k.ctx, r, promise)
			})
		}
		if err := client.Flush(k.ctx); err != nil || failure != nil {
			return cmp.Or(err, failure)
		}
		if err := commit(); err != nil {
			return err
		}
	}
	return nil
}
