package kafka_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/testenv"
)

const changes = `_change_type,id,name
+I,1,a
+I,2,b
+I,3,c
-U,1,a
+U,1,z
-U,2,b
+U,4,b
-D,3,c
`

const fromChanges = "source: [{LocalFile: {path: changes.csv, schema: 'id INT PRIMARY KEY, name STRING'}}]\n"

func TestChangesSurviveATopic(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ write, read string }{
		"upserts":              {"format: json", "changelog: upsert"},
		"retractions":          {"changelog: retract", "changelog: retract"},
		"text":                 {"format: text, field_delimiter: '|'", "format: text, field_delimiter: '|', changelog: upsert"},
		"debezium":             {"format: debezium_json", "format: debezium_json"},
		"debezium with schema": {"format: debezium_json, debezium_record_include_schema: true", "format: debezium_json"},
		"debezium, whole":      {"format: debezium_json", "format: debezium_json, whole_images: true"},
		"canal":                {"format: canal_json, tombstones: true", "format: canal_json"},
		"maxwell":              {"format: maxwell_json", "format: maxwell_json"},
		"ogg":                  {"format: ogg_json", "format: ogg_json"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.topic("@t", 3)
			r.write("changes.csv", changes)
			r.run(fromChanges+"sink: [{Kafka: {BROKER, topic: @t, "+c.write+"}}]", 0)
			schema := "primary_keys: [id]"
			if name == "text" {
				schema = "schema: 'id INT PRIMARY KEY, name STRING'"
			}
			r.run(fmt.Sprintf("source: [{Kafka: {BROKER, topic: @t, %s, %s}}]\nsink: [{Table: {table: t}}]", schema, c.read), 0)
			r.equal(r.sql("SELECT id, name FROM t ORDER BY id"), "1,z", "4,b")
		})
	}
}

func TestKeysAndTombstones(t *testing.T) {
	r := newRig(t)
	r.write("changes.csv", changes)
	r.run(fromChanges+"sink: [{Kafka: {BROKER, topic: @json}}, {Kafka: {BROKER, topic: @cdc, format: debezium_json}}]", 0)
	r.equal(r.messages("@json"), `{"id":1} => {"id":1,"name":"a"}`, `{"id":2} => {"id":2,"name":"b"}`, `{"id":3} => {"id":3,"name":"c"}`,
		`{"id":1} => {"id":1,"name":"z"}`, `{"id":2} =>`, `{"id":4} => {"id":4,"name":"b"}`, `{"id":3} =>`)
	var ops []string
	for _, m := range r.consume("@cdc") {
		_, op, _ := strings.Cut(string(m.Value), `"op":`)
		ops = append(ops, string(m.Key)+op)
	}
	r.equal(ops[3:], `{"id":1}"u"}`, `{"id":2}"d"}`, `{"id":2}`, `{"id":4}"c"}`, `{"id":3}"d"}`, `{"id":3}`)

	r.run("source: [{Kafka: {BROKER, topic: @json, primary_keys: id}}]"+toStdout, 1, "@json-0: offset 4", "changelog: upsert")
	r.produce("@json", "4 =>")
	r.run("env: {job.name: @j}\nsource: [{Kafka: {BROKER, topic: @json, primary_keys: id, changelog: upsert}}]\nsink: [{Table: {table: t}}]", 0)
	r.equal(r.sql("SELECT * FROM t"), "1,z")
}

// murmur2 is the hash of Kafka's Java client.
func murmur2(data []byte) uint32 {
	const m = 0x5bd1e995
	h := 0x9747b28c ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		k := (uint32(data[0]) | uint32(data[1])<<8 | uint32(data[2])<<16 | uint32(data[3])<<24) * m
		h = h*m ^ (k^k>>24)*m
	}
	for i, b := range data {
		if h ^= uint32(b) << (8 * i); i == len(data)-1 {
			h *= m
		}
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}

func TestPartitionsAndTopicsFollowColumns(t *testing.T) {
	r := newRig(t)
	r.topic("@rows_even", 5)
	r.topic("@fixed", 5)
	rows := "id,side\n"
	for id := range 60 {
		rows += fmt.Sprintf("%d,%s\n", id, []string{"even", "odd"}[id%2])
	}
	r.write("rows.csv", rows+"60,\n61,no way\n")
	r.run(`env: {on_error: skip}
source: [{LocalFile: {path: rows.csv}}]
sink:
  - Kafka: {BROKER, topic: "@${table_name}_$${side}", partition_key_fields: [id]}
  - Kafka: {BROKER, topic: @fixed, partition: 3}`, 0, "names the topic is NULL", "cannot name a topic", "122 written, 2 skipped")
	even, fixed := r.consume("@rows_even"), r.consume("@fixed")
	for _, m := range even {
		if want := int32(murmur2(m.Key)&0x7fffffff) % 5; m.Partition != want {
			t.Errorf("key %s is in partition %d, not %d", m.Key, m.Partition, want)
		}
	}
	if odd := r.consume("@rows_odd"); len(even) != 30 || len(odd) != 30 || len(fixed) != 62 || fixed[0].Partition != 3 || fixed[61].Partition != 3 {
		t.Errorf("%d even, %d odd and %d fixed messages", len(even), len(odd), len(fixed))
	}
}

func TestTextThatWouldBeCutElsewhereIsRefused(t *testing.T) {
	r := newRig(t)
	r.run(`env: {on_error: skip}
source: [{FakeSource: {schema: 'a STRING, b STRING', rows: [['w|', x], [w, 'x||'], ['w||', x], [w, '|x|']]}}]
sink: [{Kafka: {BROKER, topic: @out, format: text, field_delimiter: '||'}}]`, 0, "holds the delimiter", "3 skipped")
	r.equal(r.messages("@out"), "w|||x|")
}

func TestAnUpdateAsTwoMessages(t *testing.T) {
	r := newRig(t)
	r.topic("@t", 2)
	r.produce("@t", `1 => {"op":"c","after":{"id":1,"n":1}}`, `2 => {"op":"c","after":{"id":2,"n":1}}`,
		`1 => {"op":"d","before":{"id":1,"n":1}}`, `1 =>`, `1 => {"op":"c","after":{"id":1,"n":2}}`)
	const job = `source: [{Kafka: {BROKER, topic: @t, format: debezium_json, schema: "id INT PRIMARY KEY, n INT"}}]
transform: [{Copy: {fields: {m: n}}}]
sink: [{Table: {table: t}}]`
	r.run(job, 0)
	r.produce("@t", `2 => {"op":"u","before":null,"after":{"id":2,"n":3}}`)
	r.run(job, 0)
	r.equal(r.sql("SELECT * FROM t ORDER BY id"), "1,2,2", "2,3,3")
	r.run("env: {job.name: @whole}\nsource: [{Kafka: {BROKER, topic: @t, format: debezium_json, whole_images: true, primary_keys: id}}]"+toStdout,
		1, "does not carry its whole old and new row")
}

func TestColumnsChangeInMidTopic(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	const message = `{"type":"INSERT","database":"d","table":"t","pkNames":["id"],"mysqlType":{"id":"int"%s},"data":[{"id":"%d"%s}]}`
	r.produce("@in", fmt.Sprintf(message, "", 1, ""), fmt.Sprintf(message, `,"n":"int"`, 2, `,"n":"7"`))
	const job = `source: [{Kafka: {BROKER, topic: @in, format: canal_json}}]
sink: [{Table: {table: t}}, {Kafka: {BROKER, topic: @out, semantics: EXACTLY_ONCE}}]`
	r.run(job, 0)
	r.produce("@in", fmt.Sprintf(message, `,"n":"int"`, 3, `,"n":"8"`))
	r.run(job, 0)
	r.equal(r.sql("SELECT * FROM t ORDER BY id"), "1,", "2,7", "3,8")
	r.equal(r.messages("@out"), `{"id":1} => {"id":1}`, `{"id":2} => {"id":2,"n":7}`, `{"id":3} => {"id":3,"n":8}`)
}

func TestSeaTunnelJob(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	r.produce("@in", "1;a", "2;b", "x;c", "4;d")
	r.write("job.conf", fmt.Sprintf(`env { job.mode = "BATCH" }
source { Kafka { bootstrap.servers = "%s", topic = "@in", format = text, field_delimiter = ";", format_error_handle_way = skip
  start_mode = specific_offsets
  start_mode.offsets = { @in-0 = 1 }
  kafka.config = { client.id = one, max.poll.records = 500, auto.offset.reset = "earliest", enable.auto.commit = "false", odd.one = 1 }
  schema = { fields { id = int, name = string } } } }
sink { Kafka { bootstrap.servers = "%[1]s", topic = "@${name}", semantics = EXACTLY_ONCE, kafka.config = { acks = "all" } } }`, r.address))
	r.exits(r.start("run", "job.conf"), 0, "odd.one", "1 skipped")
	r.equal(append(r.messages("@b"), r.messages("@d")...), `{"id":2,"name":"b"}`, `{"id":4,"name":"d"}`)
}

func TestTheExample(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"fill.yaml", "job.yaml", "read.yaml"} {
		job, err := os.ReadFile(testenv.Root("examples", "kafka", name))
		r.check(err)
		r.write(name, strings.NewReplacer("${BROKERS}", r.address, "topic: ", "topic: @", "name: ", "name: @").Replace(string(job)))
		r.exits(r.start("run", name, "-i", "MODE=BATCH"), 0)
	}
	r.equal(r.sql("SELECT count(*) FROM masked WHERE email LIKE '_***'"), "1000")
}
