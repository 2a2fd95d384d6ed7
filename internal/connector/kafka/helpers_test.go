package kafka_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-project/millrace/internal/cli"
	"github.com/millrace-project/millrace/internal/testenv"
)

func TestMain(m *testing.M) {
	if testenv.IsCommand() {
		os.Exit(cli.Main(os.Args))
	}
	os.Exit(m.Run())
}

// rig is a folder and a share of a broker. In all that it is given, @ begins
// the names of its own topics and groups, and BROKER stands for the option with the address.
type rig struct {
	*testing.T
	dir, prefix, address string
	client               *kgo.Client
	admin                *kadm.Client
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return rigAt(t, testenv.Kafka(t, ""))
}

func rigAt(t *testing.T, address string) *rig {
	r := &rig{T: t, dir: t.TempDir(), prefix: "t" + strings.ToLower(rand.Text()[:8]) + "_", address: address}
	r.client = r.newClient()
	r.admin = kadm.NewClient(r.client)
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) newClient(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(r.address), kgo.MetadataMinAge(50*time.Millisecond),
		kgo.ProducerBatchMaxBytes(8<<20), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.UnknownTopicRetries(-1))...)
	r.check(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) expand(text string) string {
	return strings.NewReplacer("@", r.prefix, "BROKER", "bootstrap.servers: '"+r.address+"'").Replace(text)
}

// topic makes one, with settings such as "cleanup.policy=compact".
func (r *rig) topic(name string, partitions int32, settings ...string) {
	r.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	_, err := r.admin.CreateTopic(r.Context(), partitions, 1, configs, r.expand(name))
	r.check(err)
	r.await("topic "+name, func() bool {
		ends, err := r.admin.ListEndOffsets(r.Context(), r.expand(name))
		return err == nil && ends.Error() == nil
	})
}

// records makes messages from "value" or "key => value". With no value, one is a tombstone.
func (r *rig) records(topic string, messages ...string) (records []*kgo.Record) {
	for _, m := range messages {
		record := &kgo.Record{Topic: r.expand(topic), Value: []byte(m)}
		if key, value, ok := strings.Cut(m, " =>"); ok {
			if record.Key, record.Value = []byte(key), nil; value != "" {
				record.Value = []byte(value[1:])
			}
		}
		records = append(records, record)
	}
	return records
}

func (r *rig) produce(topic string, messages ...string) {
	r.Helper()
	r.check(r.client.ProduceSync(r.Context(), r.records(topic, messages...)...).FirstErr())
}

// consume returns a topic's committed messages, once no transaction is open in it.
func (r *rig) consume(topic string) (records []*kgo.Record) {
	r.Helper()
	topic = r.expand(topic)
	left := map[int32]int64{}
	r.await("the end of "+topic, func() bool {
		ends, err := r.admin.ListEndOffsets(r.Context(), topic)
		ends.Each(func(o kadm.ListedOffset) { left[o.Partition] = o.Offset })
		return err == nil && ends.Error() == nil
	})
	client := r.newClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(50*time.Millisecond))
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	for {
		pending := false
		for _, end := range left {
			pending = pending || end > 0
		}
		if !pending {
			slices.SortStableFunc(records, func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) })
			return records
		}
		fetches := client.PollFetches(ctx)
		r.check(fetches.Err())
		for _, record := range fetches.Records() {
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= left[record.Partition] {
				delete(left, record.Partition)
			}
		}
	}
}

// messages is consume, in the spelling of records.
func (r *rig) messages(topic string) (messages []string) {
	r.Helper()
	for _, record := range r.consume(topic) {
		switch {
		case record.Key == nil:
			messages = append(messages, string(record.Value))
		case record.Value == nil:
			messages = append(messages, string(record.Key)+" =>")
		default:
			messages = append(messages, fmt.Sprintf("%s => %s", record.Key, record.Value))
		}
	}
	return messages
}

// committed adds up a group's offsets.
func (r *rig) committed(group string) (total int) {
	offsets, _ := r.admin.FetchOffsets(r.Context(), r.expand(group))
	offsets.Each(func(o kadm.OffsetResponse) { total += int(max(o.At, 0)) })
	return total
}

const patience = 3 * time.Minute

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for start := time.Now(); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > patience {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) write(name, content string) {
	r.check(os.WriteFile(filepath.Join(r.dir, name), []byte(r.expand(content)), 0o600))
}

// output is a buffer that may be read while a process writes it.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

type process struct {
	*exec.Cmd
	stdout, stderr output
}

func (r *rig) start(args ...string) *process {
	program, err := os.Executable()
	r.check(err)
	p := &process{Cmd: exec.CommandContext(r.Context(), program, args...)}
	p.Dir, p.Stdout, p.Stderr = r.dir, &p.stdout, &p.stderr
	p.Env = append(os.Environ(), "MILLRACE_HOME=home", "MILLRACE_CACHE="+testenv.Cache(), "MILLRACE_CALL_TIMEOUT=2m")
	r.check(p.Start())
	r.Cleanup(func() {
		if _ = p.Wait(); r.Failed() { // the test's context has killed it
			r.Logf("millrace %s:\n%s", strings.Join(args, " "), &p.stderr)
		}
	})
	return p
}

// exits waits for a process to end with a code, having said each of some things.
func (r *rig) exits(p *process, code int, says ...string) string {
	r.Helper()
	defer time.AfterFunc(patience, func() { _ = p.Process.Kill() }).Stop()
	var exit *exec.ExitError
	if err := p.Wait(); err != nil && !errors.As(err, &exit) || p.ProcessState.ExitCode() != code {
		r.Fatalf("want exit code %d, got %v", code, err)
	}
	for _, text := range says {
		if !strings.Contains(p.stderr.String()+p.stdout.String(), r.expand(text)) {
			r.Errorf("it did not say %q; its output: %s", r.expand(text), &p.stdout)
		}
	}
	return p.stdout.String()
}

// run runs a job, and returns the lines of its output.
func (r *rig) run(job string, code int, says ...string) []string {
	r.Helper()
	r.write("job.yaml", job)
	return lines(r.exits(r.start("run", "job.yaml"), code, says...))
}

func (r *rig) sql(query string) []string {
	r.Helper()
	return lines(r.exits(r.start("sql", "--to", "csv", query), 0))[1:]
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == '\n' })
}

func (r *rig) equal(got []string, want ...string) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Errorf("got\n%.2000s\nwant\n%.2000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }

// numbered returns the messages {"id":from} and on, up to {"id":to-1}.
func numbered(from, to int) (messages []string) {
	for id := from; id < to; id++ {
		messages = append(messages, fmt.Sprintf(`{"id":%d}`, id))
	}
	return messages
}

const toStdout = "\nsink: [{LocalFile: {path: '-', file_format_type: json}}]"
