package kafka_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// describe spells a message with its headers, and a NULL as a dash.
func describe(m *kgo.Record) string {
	spell := func(b []byte) string {
		switch {
		case b == nil:
			return "-"
		case len(b) == 0:
			return "''"
		}
		return string(b)
	}
	text := spell(m.Key) + " " + spell(m.Value)
	for _, h := range m.Headers {
		text += " " + h.Key + "=" + spell(h.Value)
	}
	return text
}

func (r *rig) described(topic string) (all []string) {
	for _, m := range r.consume(topic) {
		all = append(all, describe(m))
	}
	return all
}

func TestACopyKeepsKeysHeadersAndTimes(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 3)
	r.topic("@out", 3)
	hourAgo := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	sent := r.records("@in", `a => {"id":0}`, `b => {"id":1}`, `c => {"id":2}`, `a => {"id":3}`, "a =>",
		"\x00\xff => "+`{"id":5}`, ` => {"id":6}`)
	for i, m := range sent {
		m.Timestamp = hourAgo.Add(time.Duration(i) * time.Millisecond)
		m.Headers = []kgo.RecordHeader{{Key: "trace", Value: fmt.Append(nil, i)}, {Key: "trace", Value: []byte{}}, {Key: "none"}}
	}
	r.check(r.client.ProduceSync(t.Context(), sent...).FirstErr())
	r.run("source: [{Kafka: {BROKER, topic: @in}}]\nsink: [{Kafka: {BROKER, topic: @out}}]", 0)
	r.equal(r.described("@out"), r.described("@in")...)
	originals := r.consume("@in")
	for i, m := range r.consume("@out") {
		if !m.Timestamp.Equal(originals[i].Timestamp) || m.Partition != originals[i].Partition || !m.Attrs.IsTransactional() {
			t.Errorf("%s is in partition %d at %s, or outside a transaction", describe(m), m.Partition, m.Timestamp)
		}
	}
}

func TestWhatPassesThroughTransforms(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	const ann = `{"id":7,"email":"ann@x.org","tags":["a","b"]}`
	sent := r.records("@in", "k => "+ann, ann, "ann@x.org => "+ann, "user:ann@x.org => "+ann, `{"email":"other"} => `+ann,
		`{"schema":{"type":"string"},"payload":"ann\u0040x.org"} => `+ann, `{"id":7} => `+ann)
	for i, m := range sent {
		m.Headers = []kgo.RecordHeader{{Key: "n", Value: fmt.Append(nil, i+10)}, {Key: "to", Value: []byte("ann@x.org")}}
	}
	r.check(r.client.ProduceSync(t.Context(), sent...).FirstErr())
	run := func(name, transform, options string) []string {
		if strings.HasPrefix(transform, "SELECT") {
			transform = fmt.Sprintf("Sql: {query: %q}", transform)
		}
		r.topic("@"+name, 1)
		r.run(fmt.Sprintf("env: {job.name: @%s}\nsource: [{Kafka: {BROKER, topic: @in}}]\ntransform: [{%s}]\n"+
			"sink: [{Kafka: {BROKER, topic: @%[1]s%[3]s}}]", name, transform, options), 0)
		return r.described("@" + name)
	}
	expect := func(value, header string, keys ...string) (all []string) {
		for i, key := range keys {
			all = append(all, fmt.Sprintf("%s %s n=%d%s", key, value, i+10, header))
		}
		return all
	}
	hidden := []string{"k", "-", "-", "-", "-", "-", `{"id":7}`}
	r.equal(run("dropped", "SELECT CAST(id AS INT) AS id FROM dual", ""), expect(`{"id":7}`, "", hidden...)...)
	r.equal(run("masked", "SELECT id, LEFT(email, 1) AS email FROM dual", ""), expect(`{"id":7,"email":"a"}`, "", hidden...)...)
	var keys []string
	for _, m := range sent {
		key, _, _ := strings.Cut(describe(m), " ")
		keys = append(keys, key)
	}
	r.equal(run("renamed", "SELECT id, email AS mail FROM dual WHERE id > 0", ""),
		expect(`{"id":7,"mail":"ann@x.org"}`, " to=ann@x.org", keys...)...)
	r.equal(run("declared", "SELECT id FROM dual", ", partition_key_fields: [id]")[:1], `{"id":7} {"id":7} n=10`)
	r.equal(run("exploded", "Explode: {field: tags}", "")[:2],
		`k {"id":7,"email":"ann@x.org","tags":"a"} n=10 to=ann@x.org`, `k {"id":7,"email":"ann@x.org","tags":"b"} n=10 to=ann@x.org`)
}

func TestAWithheldKeyStillChoosesThePartition(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 4)
	r.topic("@out", 4)
	for n := range 20 {
		r.produce("@in", fmt.Sprintf(`%d => {"id":%[1]d,"n":%d}`, n%5, n+100))
	}
	r.run("source: [{Kafka: {BROKER, topic: @in}}]\ntransform: [{Sql: {query: SELECT n FROM dual}}]\n"+
		"sink: [{Kafka: {BROKER, topic: @out}}]", 0)
	var want []string
	for _, m := range r.messages("@in") {
		want = append(want, "{"+m[strings.Index(m, `"n"`):])
	}
	r.equal(r.messages("@out"), want...)
}

func TestRewrittenUpdatesKeepTheirHeaders(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	r.topic("@out", 1)
	sent := r.records("@in", `1 => {"id":1,"n":1}`, `1 => {"id":1,"n":2}`, `1 => {"id":1,"n":0}`)
	for i, m := range sent {
		m.Headers = []kgo.RecordHeader{{Key: "h", Value: fmt.Append(nil, i)}}
	}
	r.check(r.client.ProduceSync(t.Context(), sent...).FirstErr())
	r.run(`source: [{Kafka: {BROKER, topic: @in, primary_keys: [id], changelog: upsert}}]
transform: [{Sql: {query: SELECT * FROM dual WHERE n > 0}}]
sink: [{Kafka: {BROKER, topic: @out}}]`, 0)
	r.equal(r.described("@out"), `{"id":1} {"id":1,"n":1} h=0`, `{"id":1} {"id":1,"n":2} h=1`, `{"id":1} - h=2`)
}

func wrap(fields, payload string) string {
	return `{"schema":{"type":"struct","fields":[` + fields + `]},"payload":` + payload + `}`
}

const idField = `{"field":"id","type":"int32"}`

func TestConnectsWrapper(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	const logical = `"name":"org.apache.kafka.connect.data.`
	const fields = idField + `,{"field":"day","type":"int32",` + logical + `Date"},{"field":"at","type":"int64",` + logical + `Timestamp"},` +
		`{"field":"price","type":"bytes",` + logical + `Decimal","parameters":{"scale":"2"}}`
	r.produce("@in", wrap(fields, `{"id":1,"day":19000,"at":1700000000123,"price":"BNI="}`), wrap(fields, `{"id":2,"price":5.5}`),
		`{"payload": {"id": 3}, "schema": null}`, `{"id":4}`)
	want := []string{`{"id":1,"day":"2022-01-08","at":"2023-11-14T22:13:20.123","price":12.34}`, `{"id":2,"day":null,"at":null,"price":5.50}`,
		`{"id":3,"day":null,"at":null,"price":null}`, `{"id":4,"day":null,"at":null,"price":null}`}
	read := func(name, options string, code int, says ...string) []string {
		return r.run("env: {job.name: @"+name+"}\nsource: [{Kafka: {BROKER, topic: @in"+options+"}}]"+toStdout, code, says...)
	}
	r.equal(read("inferred", "", 0), want...)
	r.equal(read("declared", `, schema: "id BIGINT, day DATE, at TIMESTAMP, price DECIMAL(9,2)"`, 0), want...)
	r.equal(read("instant", `, schema: "at TIMESTAMP_LTZ"`, 0)[:1], `{"at":"2023-11-14T22:13:20.123Z"}`)
	r.equal(read("whole", `, schema: "payload STRUCT<id INT>"`, 0)[:1], `{"payload":{"id":1}}`)

	r.produce("@in", wrap(idField, `{"id":1}`)+" =>", `{"schema":{"type":"int32"},"payload":2} => {"schema":null,"payload":null}`,
		wrap(`{"field":"id","type":"int64"},{"field":"new","type":"string"}`, `{"id":5000000000,"new":"x"}`))
	r.run("source: [{Kafka: {BROKER, topic: @in, infer_bytes: 10B, primary_keys: [id], changelog: upsert}}]\nsink: [{Table: {table: t}}]", 0)
	r.equal(r.sql("SELECT id, new FROM t ORDER BY id"), "3,", "4,", "5000000000,x")

	r.topic("@changes", 1)
	r.produce("@changes", `{"op":"c","after":{"id":1}}`)
	r.run("env: {job.name: @c}\nsource: [{Kafka: {BROKER, topic: @changes, schema: id INT}}]"+toStdout, 1, "set format: debezium_json")
}

func change(op, table string, id int) string {
	image := map[string]string{"c": "after", "d": "before"}[op]
	return fmt.Sprintf(`{"id":%d} => {"op":%q,%q:{"id":%[1]d,"name":"x"},"source":{"schema":"public","table":%[4]q}}`, id, op, image, table)
}

func TestLoneTombstones(t *testing.T) {
	r := newRig(t)
	const source = "source: [{Kafka: {BROKER, topic: [@db.public.a, @db.public.b], format: debezium_json, primary_keys: [id]}}]\n"
	const job = source + "sink: [{Table: {table: '${table_name}'}}]"
	for _, table := range []string{"a", "b"} {
		r.topic("@db.public."+table, 1)
		for id := range 5 {
			r.produce("@db.public."+table, change("c", table, id))
		}
	}
	r.run(job, 0)
	r.produce("@db.public.a", `{"id":0} =>`, wrap(idField, `{"id":1}`)+" =>", "2 =>", change("d", "a", 3), `{"id":3} =>`, `{"id":9} =>`)
	r.produce("@db.public.b", `{"database":"","table":"","id":4} =>`)
	r.run(job, 0, "5 written")
	r.equal(r.sql("SELECT id FROM a"), "4")
	r.equal(r.sql("SELECT id FROM b ORDER BY id"), "0", "1", "2", "3")

	r.produce("@db.public.b", change("d", "b", 0))
	r.run(job, 0, "1 row read")
	r.produce("@db.public.b", `{"id":0} =>`)
	r.run(job, 0, "0 rows read")
}

func TestATombstoneInAJobWithoutState(t *testing.T) {
	r := newRig(t)
	for name, options := range map[string]string{"whole_images": ", primary_keys: [id], whole_images: true", "primary_keys": ""} {
		r.topic("@"+name, 1)
		job := fmt.Sprintf("env: {job.name: @%s}\nsource: [{Kafka: {BROKER, topic: @%[1]s, format: debezium_json%s}}]",
			name, options) + toStdout
		r.produce("@"+name, change("c", "t", 1), change("c", "t", 2), change("d", "t", 1))
		r.run(job, 0)
		r.produce("@"+name, `{"id":1} =>`)
		r.equal(r.run(job, 0))
		r.produce("@"+name, `{"id":2} =>`)
		r.run(job, 1, "offset 4", name)
	}
}

func TestColumnsGrowWithTheMessages(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	const source = "source: [{Kafka: {BROKER, topic: @in, infer_bytes: 10B}}]\n"
	const job = source + "sink: [{Table: {table: t}}, {Kafka: {BROKER, topic: @out}}]"
	r.produce("@in", `{"id":1,"n":1,"day":"2024-01-02","at":{"x":1}}`, `{"id":2,"height":null}`)
	r.run(job, 0)
	r.produce("@in", `{"id":3,"height":12,"n":2.5}`)
	r.run(job, 0)
	r.produce("@in", `{"id":4}`)
	r.run(job, 0)
	r.produce("@in", `{"id":5,"n":0.125,"day":"soon","at":{"y":true}}`, `{"id":99999999999999999999,"height":"tall"}`)
	r.run(job, 0)
	r.equal(lines(r.exits(r.start("sql", "--to", "json", "SELECT * FROM t ORDER BY id"), 0)),
		`{"id":1,"n":1.000,"day":"2024-01-02","at":{"x":1,"y":null},"height":null}`,
		`{"id":2,"n":null,"day":null,"at":null,"height":null}`,
		`{"id":3,"n":2.500,"day":null,"at":null,"height":"12"}`,
		`{"id":4,"n":null,"day":null,"at":null,"height":null}`,
		`{"id":5,"n":0.125,"day":"soon","at":{"x":null,"y":true},"height":null}`,
		`{"id":99999999999999999999,"n":null,"day":null,"at":null,"height":"tall"}`)
	r.equal(r.messages("@out")[2:3], `{"id":3,"n":2.5,"day":null,"at":null,"height":12}`)
}

func TestASinkThatCannotGrowStops(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	const job = "source: [{Kafka: {BROKER, topic: @in, infer_bytes: 5B%s}}]\nsink: [{LocalFile: {path: out.csv}}]"
	r.produce("@in", `{"id":1}`)
	r.run(fmt.Sprintf(job, ""), 0)
	r.produce("@in", `{"id":2,"height":12}`)
	r.run(fmt.Sprintf(job, ""), 1, "height", `declare them in the source's "schema"`)
	r.run(fmt.Sprintf(job, ", schema: id BIGINT"), 0)
	written, err := os.ReadFile(filepath.Join(r.dir, "out.csv"))
	r.check(err)
	r.equal(lines(string(written)), "id", "1", "2")
}

func TestACopyOfChangesKeepsItsTombstones(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	r.produce("@in", change("c", "t", 1), change("d", "t", 1), `{"id":1} =>`)
	r.run("source: [{Kafka: {BROKER, topic: @in, format: debezium_json}}]\nsink: [{Kafka: {BROKER, topic: @out, format: debezium_json}}]", 0)
	r.equal(r.messages("@out")[2:], `{"id":1} =>`)
}

func TestATimeThatTheTargetRefusesBecomesAHeader(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1, "retention.ms=-1")
	r.topic("@out", 1, "message.timestamp.before.max.ms=3600000")
	sent := r.records("@in", `{"id":1}`)
	sent[0].Timestamp = time.UnixMilli(1600000000000)
	r.check(r.client.ProduceSync(t.Context(), sent...).FirstErr())
	r.run("source: [{Kafka: {BROKER, topic: @in}}]\nsink: [{Kafka: {BROKER, topic: @out}}]", 0)
	r.equal(r.described("@out"), `- {"id":1} millrace.timestamp=1600000000000`)
}
