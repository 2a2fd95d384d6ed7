package kafka_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestStartModes(t *testing.T) {
	t.Parallel()
	for mode, first := range map[string]int{
		"start_mode: earliest, consumer.group: @g":                     0,
		"consumer.group: @g":                                           1,
		"start_mode: specific_offsets, start_mode.offsets: {@in-0: 2}": 2,
		"start_mode: timestamp, start_mode.timestamp: 4000000000003":   3,
		"start_mode: latest":                                           5,
		"kafka.config: {auto.offset.reset: latest}":                    5,
	} {
		for _, shared := range []bool{false, true} {
			t.Run(fmt.Sprint(mode, shared), func(t *testing.T) {
				r := newRig(t)
				r.topic("@in", 1, "message.timestamp.after.max.ms=9000000000000")
				records := r.records("@in", numbered(0, 5)...)
				for i, record := range records {
					record.Timestamp = time.UnixMilli(4000000000000 + int64(i))
				}
				r.check(r.client.ProduceSync(t.Context(), records...).FirstErr())
				var offsets kadm.Offsets
				offsets.AddOffset(r.expand("@in"), 0, 1, -1)
				r.check(r.admin.CommitAllOffsets(t.Context(), r.expand("@g"), offsets))
				job, sink := "source: [{Kafka: {BROKER, topic: @in, schema: id INT, "+mode+"}}]", toStdout
				if shared {
					sink = "\nsink: [{Kafka: {BROKER, topic: @out}}]"
				}
				got := r.run(job+sink, 0)
				r.produce("@in", numbered(5, 7)...) // a saved position beats the mode
				if got = append(got, r.run(job+sink, 0)...); shared {
					got = r.messages("@out")
				}
				r.equal(got, numbered(first, 7)...)
			})
		}
	}
}

func TestBatchEndsAtCommittedMessages(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 3)
	begin := func(id string, partition int32, messages ...string) *kgo.Client {
		client := r.newClient(kgo.TransactionalID(r.expand(id)), kgo.TransactionTimeout(10*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		r.check(client.BeginTransaction())
		records := r.records("@in", messages...)
		for _, record := range records {
			record.Partition = partition
		}
		r.check(client.ProduceSync(t.Context(), records...).FirstErr())
		return client
	}
	end := func(client *kgo.Client, how kgo.TransactionEndTry, stable int64) {
		r.check(client.EndTransaction(t.Context(), how))
		r.await("the marker", func() bool {
			ends, _ := r.admin.ListCommittedOffsets(t.Context(), r.expand("@in"))
			total := int64(0)
			ends.Each(func(o kadm.ListedOffset) { total += o.Offset })
			return total == stable
		})
	}
	end(begin("@a", 0, numbered(0, 2)...), kgo.TryCommit, 3)
	end(begin("@b", 0, numbered(90, 92)...), kgo.TryAbort, 6)
	// Partition 1 is to end in an aborted message whose marker lies behind an open transaction. Partition 2 is empty.
	aborted, open := begin("@c", 1, numbered(92, 93)...), begin("@d", 1, numbered(2, 3)...)
	end(aborted, kgo.TryAbort, 7)
	const job = "source: [{Kafka: {BROKER, topic: @in}}]" + toStdout
	r.equal(r.run(job, 0, "@in-1 has an open transaction"), numbered(0, 2)...)
	end(open, kgo.TryCommit, 10)
	r.equal(r.run(job, 0), numbered(2, 3)...)
	r.equal(r.run(job, 0))
}

func TestBatchOfACompactedTopic(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0")
	last := 0
	r.await("compaction", func() bool {
		last++
		r.produce("@in", fmt.Sprintf(`k => {"id":%d}`, last))
		return r.consume("@in")[0].Offset > 0
	})
	got := r.run("source: [{Kafka: {BROKER, topic: @in}}]"+toStdout, 0)
	r.equal(got[len(got)-1:], numbered(last, last+1)...)
}

func TestLostMessagesAreAnError(t *testing.T) {
	t.Parallel()
	for name, sink := range map[string]string{"alone": toStdout, "shared": "\nsink: [{Kafka: {BROKER, topic: @out}}]"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.topic("@in", 1)
			r.produce("@in", numbered(0, 2)...)
			job := "source: [{Kafka: {BROKER, topic: @in}}]" + sink
			got := r.run(job, 0)
			r.produce("@in", numbered(2, 6)...)
			var upTo kadm.Offsets
			upTo.AddOffset(r.expand("@in"), 0, 4, -1)
			_, err := r.admin.DeleteRecords(t.Context(), upTo)
			r.check(err)
			r.run(job, map[string]int{"alone": 2, "shared": 1}[name], "@in-0: offset 2 is out of range", "job reset")
			r.exits(r.start("job", "reset", "job.yaml"), 0)
			if got = append(got, r.run(job, 0)...); name == "shared" {
				got = r.messages("@out")
			}
			r.equal(got, append(numbered(0, 2), numbered(4, 6)...)...)
		})
	}
}

func TestATopicMadeAgainIsAnError(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	r.produce("@in", numbered(0, 2)...)
	const job = "source: [{Kafka: {BROKER, topic: @in, schema: id INT}}]" + toStdout
	r.run(job, 0)
	_, err := r.admin.DeleteTopic(t.Context(), r.expand("@in"))
	r.check(err)
	r.run(job, 2, `there is no topic "@in"`)
	r.topic("@in", 1)
	r.run(job, 2, "deleted and made again")
}

func TestASinkThatIsAheadSkips(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 4)
	produce := func(from, to int) {
		for _, m := range numbered(from, to) {
			r.produce("@in", m+" => "+m)
		}
	}
	const job = "source: [{Kafka: {BROKER, topic: @in, consumer.group: @g}}]\nsink: [{Table: {table: a}}%s]"
	produce(10, 30)
	r.run(fmt.Sprintf(job, ""), 0)
	produce(30, 50)
	r.run(fmt.Sprintf(job, ", {Table: {table: b}}"), 0)
	for _, table := range []string{"a", "b"} {
		r.equal(r.sql("SELECT '{\"id\":' || id || '}' FROM "+table+" ORDER BY id"), quoted(numbered(10, 50))...)
	}
	if n := r.committed("@g"); n != 40 {
		t.Errorf("the group was told of %d messages", n)
	}
}

func quoted(texts []string) (fields []string) {
	for _, text := range texts {
		fields = append(fields, `"`+strings.ReplaceAll(text, `"`, `""`)+`"`)
	}
	return fields
}

func TestRebuildStartsOver(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 2)
	r.produce("@in", numbered(0, 3)...)
	const job = "source: [{Kafka: {BROKER, topic: @in, consumer.group: @g}}]\nsink: [{Table: {table: a}}]"
	r.run(job, 0)
	r.exits(r.start("run", "job.yaml", "--rebuild"), 0, "3 rows read")
	r.equal(r.sql("SELECT count(*) FROM a"), "3")
}

func TestAPatternFindsNewTopics(t *testing.T) {
	t.Parallel()
	for name, sink := range map[string]string{"alone": toStdout, "shared": "\nsink: [{Kafka: {BROKER, topic: @out}}]"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.topic("@in1", 1)
			r.topic("@in1x", 1)
			r.produce("@in1", numbered(0, 1)...)
			r.produce("@in1x", numbered(9, 10)...)
			r.write("job.yaml", `env: {job.mode: STREAMING}
source: [{Kafka: {BROKER, topic: '@in\d', pattern: true, consumer.group: @g, partition-discovery.interval-millis: 200}}]`+sink)
			p := r.start("run", "job.yaml")
			r.await("the first topic", func() bool { return r.committed("@g") == 1 })
			r.topic("@in2", 2)
			r.produce("@in2", numbered(1, 3)...)
			r.await("the second topic", func() bool { return r.committed("@g") == 3 })
			got := lines(p.stdout.String())
			if name == "shared" {
				got = r.messages("@out")
			}
			r.equal(sorted(got), numbered(0, 3)...)
		})
	}
}

func TestFindsATopicThatAppearsWhileASinkCatchesUp(t *testing.T) {
	r := newRig(t)
	r.topic("@in1", 1)
	r.produce("@in1", numbered(0, 60)...)
	const job = `source: [{Kafka: {BROKER, topic: '@in\d', pattern: true, consumer.group: @g, partition-discovery.interval-millis: 100}}]
sink: [{Table: {table: a}}%s]`
	r.run(fmt.Sprintf(job, ""), 0)
	r.write("job.yaml", "env: {job.mode: STREAMING, read_limit.rows_per_second: 30}\n"+fmt.Sprintf(job, ", {Table: {table: b}}"))
	r.start("run", "job.yaml", "--batch-rows", "1")
	r.await("the job to start", func() bool {
		groups, _ := r.admin.DescribeGroups(t.Context(), r.expand("@g"))
		return len(groups[r.expand("@g")].Members) > 0
	})
	r.topic("@in2", 1)
	r.produce("@in2", numbered(60, 61)...)
	r.await("the second topic", func() bool { return r.committed("@g") == 61 })
}

func TestFaultsBeforeRowsMove(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	r.check(listener.Close())
	const source = "source: [{Kafka: {BROKER, topic: @in, schema: id INT%s}}]"
	for options, want := range map[string]string{
		", kafka.config: {linger.sm: 5}":                                 `did you mean "linger.ms"`,
		", kafka.config: {isolation.level: read_uncommitted}":            "is always read_committed",
		", kafka.config: {sasl.password: x}":                             "needs the security.protocol",
		", start_mode: timestamp":                                        `needs the option "start_mode.timestamp"`,
		", start_mode: specific_offsets, start_mode.offsets: {@in-1: 0}": "not among the source's partitions",
		", start_mode: specific_offsets, start_mode.offsets: {@in-0: 9}": "out of range",
		", changelog: upsert":                                            "needs a primary key",
		", dead_letter_topic: @in":                                       "which it writes itself",
	} {
		r.run(fmt.Sprintf(source, options)+toStdout, 2, want)
	}
	for sink, want := range map[string]string{
		"BROKER, topic: @in":                                                 "which it writes itself",
		"BROKER, topic: @out, partition: 1":                                  "only the partitions 0 to 0",
		"BROKER, topic: @out, partition_key_fields: x":                       `column "x"`,
		"topic: @out, bootstrap.servers: '" + listener.Addr().String() + "'": "cannot reach Kafka",
	} {
		r.run(fmt.Sprintf(source, "")+"\nsink: [{Kafka: {"+sink+"}}]", 2, want)
	}
	r.run("source: [{Kafka: {BROKER, topic: @in}}]"+toStdout, 2, `set the option "schema"`)
}

func TestDeadLetters(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1, "max.message.bytes=4000000")
	r.topic("@out", 1, "max.message.bytes=10000")
	large, huge := strings.Repeat("x", 20000), strings.Repeat("x", 2000000)
	bad := []string{"k1 => {oops", `k2 => {"id": 2, "n": "two"}`, `k3 => {"id":3,"s":"` + large + `"}`, "k4 => \xff\xfe", `k5 => {"id":5,"s":"` + huge + `"}`}
	r.produce("@in", slices.Concat([]string{`{"id":0,"n":"1"}`}, bad, []string{`{"id":6}`})...)
	const job = `env: {job.name: @%s}
source: [{Kafka: {BROKER, topic: @in, schema: "id INT, n STRING, s STRING"%s}}]
transform: [{Sql: {query: "SELECT id, CAST(n AS INT) AS n, s FROM dual"}}]
sink: [{Kafka: {BROKER, topic: @out, semantics: EXACTLY_ONCE%s}}]`
	r.run(fmt.Sprintf(job, "a", "", ""), 1, "@in-0: offset 1")
	r.run(fmt.Sprintf(job, "a", ", format_error_handle_way: skip", ""), 1, "@in-0: offset 2: transform Sql")
	r.run(fmt.Sprintf(job, "b", ", start_mode: specific_offsets, start_mode.offsets: {@in-0: 3}", ""), 1, "@in-0: offset 3", "too large for topic @out")
	r.topic("@small", 1)
	r.run(fmt.Sprintf(job, "a", "", ", dead_letter_topic: @small"), 1, "too large for topic @small", "offset 5")
	r.equal(append(r.messages("@out"), r.messages("@small")...))

	r.run(fmt.Sprintf(job, "a", ", dead_letter_topic: @dead", ""), 0, "7 rows read, 2 written, 5 skipped")
	r.equal(r.messages("@out"), `{"id":0,"n":1,"s":null}`, `{"id":6,"n":null,"s":null}`)
	r.equal(r.messages("@dead"), bad...)
	var got []string
	for _, m := range r.consume("@dead") {
		h := map[string]string{}
		for _, header := range m.Headers {
			h[strings.TrimPrefix(header.Key, "millrace.")] = string(header.Value)
		}
		if got = append(got, h["partition"]+" "+h["offset"]+" "+h["stage"]); h["topic"] != r.expand("@in") || h["reason"] == "" || !m.Attrs.IsTransactional() {
			t.Errorf("a letter has the headers %v, or is outside the transaction", h)
		}
	}
	r.equal(got, "0 1 source Kafka", "0 2 transform Sql", "0 3 sink Kafka", "0 4 source Kafka", "0 5 sink Kafka")

	r.run("source: [{Kafka: {BROKER, topic: @in, schema: id INT, dead_letter_topic: @other}}]\nsink: [{Table: {table: t}}]", 0)
	r.equal(r.messages("@other"), bad[0], bad[3])
}

func TestAnUpdateThatIsTooLargeDeletesItsRow(t *testing.T) {
	r := newRig(t)
	r.topic("@out", 1, "max.message.bytes=1000")
	r.write("changes.csv", "_change_type,id,name\n+I,1,a\n-U,1,a\n+U,1,"+strings.Repeat("x", 2000))
	r.run("env: {on_error: skip}\n"+fromChanges+"sink: [{Kafka: {BROKER, topic: @out}}]", 0, "1 update turned into a delete")
	r.equal(r.messages("@out"), `{"id":1} => {"id":1,"name":"a"}`, `{"id":1} =>`)
}

func TestAFileIsSentExactlyOnce(t *testing.T) {
	r := newRig(t)
	const job = "source: [{LocalFile: {path: 'in*.json'}}]\nsink: [{Kafka: {BROKER, topic: @out, semantics: EXACTLY_ONCE}}]"
	r.write("in1.json", strings.Join(numbered(0, 3), "\n")+"\n")
	r.run(job, 0)
	r.write("in2.json", strings.Join(numbered(3, 5), "\n")+"\n")
	r.exits(r.start("run", "job.yaml", "--home", "elsewhere"), 0, "2 rows read")
	r.equal(r.messages("@out"), numbered(0, 5)...)
}
