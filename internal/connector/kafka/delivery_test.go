package kafka_test

import (
	"fmt"
	"testing"
)

// A job that ran at least once has its position only in its store.
func TestSemanticsMayChangeBetweenRuns(t *testing.T) {
	r := newRig(t)
	r.topic("@out", 1)
	r.exits(r.start("sql", "CREATE TABLE t (id BIGINT)"), 0)
	for i, semantics := range []string{", semantics: AT_LEAST_ONCE", "", ", semantics: NON", ""} {
		r.exits(r.start("sql", fmt.Sprintf("INSERT INTO t VALUES (%d)", i)), 0)
		r.run("source: [{Table: {table: t$changelog}}]\ntransform: [{Sql: {query: SELECT id FROM dual}}]\n"+
			"sink: [{Kafka: {BROKER, topic: @out"+semantics+"}}]", 0)
	}
	r.equal(r.messages("@out"), numbered(0, 4)...)
	for i, m := range r.consume("@out") {
		if m.Attrs.IsTransactional() != (i%2 == 1) {
			t.Errorf("run %d did not obey its semantics", i)
		}
	}
}

func TestTwoSinksGoOnFromTheGroupThatTheyShared(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	const job = "env: {job.name: @j}\nsource: [{Kafka: {BROKER, topic: @in, schema: id INT%s}}]\n" +
		"sink: [{Kafka: {BROKER, topic: @a%s}}, {Kafka: {BROKER, topic: @b%[2]s}}]"
	r.produce("@in", numbered(0, 2)...)
	r.run(fmt.Sprintf(job, "", ", semantics: AT_LEAST_ONCE"), 0)
	r.produce("@in", numbered(2, 4)...)
	r.write("job.yaml", fmt.Sprintf(job, "", ""))
	r.exits(r.start("run", "job.yaml", "--home", "empty"), 2, "no position", "consumer.group: millrace-@j")
	r.run(fmt.Sprintf(job, "", ""), 0)
	r.produce("@in", numbered(4, 5)...)
	r.exits(r.start("run", "job.yaml", "--home", "empty"), 0)
	r.equal(r.messages("@a"), numbered(0, 5)...)
	r.equal(r.messages("@b"), numbered(0, 5)...)
}

func TestAGroupThatHasLostItsOffsets(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	const job = "env: {job.name: @j}\nsource: [{Kafka: {BROKER, topic: @in, consumer.group: @g}}]\nsink: [{Kafka: {BROKER, topic: @out}}]"
	r.produce("@in", numbered(0, 2)...)
	r.run(job, 0)
	_, err := r.admin.DeleteGroup(t.Context(), r.expand("@g"))
	r.check(err)
	r.run(job, 2, "lost its offsets", "@in-0 at 2")
	r.exits(r.start("job", "reset", r.expand("@j")), 0)
	r.run(job, 0, "2 rows read")
}

// The sink is not Kafka, so the letters are sent before a commit that may never come.
func TestDeadLettersAreNotSentTwice(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	r.topic("@dead", 1)
	const job = "env: {job.name: @j%s}\nsource: [{Kafka: {BROKER, topic: @in, schema: id INT, dead_letter_topic: @dead}}]\n" +
		"sink: [{Table: {table: t}}]"
	r.produce("@in", `{"id":0}`, "bad 1", "bad 2")
	r.write("job.yaml", fmt.Sprintf(job, ", job.mode: STREAMING, checkpoint.interval: 3600000"))
	p := r.start("run", "job.yaml")
	r.await("the letters", func() bool { return len(r.messages("@dead")) == 2 })
	r.check(p.Process.Kill())
	_ = p.Wait() // it was killed
	r.produce("@in", "bad 3")
	r.run(fmt.Sprintf(job, ""), 0, "4 rows read")
	r.equal(r.messages("@dead"), "bad 1", "bad 2", "bad 3")
	r.equal(r.sql("SELECT id FROM t"), "0")
}

func TestATableDoesNotStartFromTheGroupOfAnotherStore(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	r.produce("@in", numbered(0, 2)...)
	r.run("source: [{Kafka: {BROKER, topic: @in, consumer.group: @g}}]\nsink: [{Table: {table: t}}]", 0)
	r.exits(r.start("run", "job.yaml", "--home", "empty"), 2, "start_mode: earliest", "@in-0 at 2")
}

func TestTheAdviceForLostStateWorks(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	r.topic("@out", 1)
	r.produce("@in", `{"op":"c","after":{"id":1}}`)
	r.run("env: {job.name: @j}\nsource: [{Kafka: {BROKER, topic: @in, format: debezium_json, schema: id INT PRIMARY KEY}}]\n"+
		"sink: [{Kafka: {BROKER, topic: @out}}]", 0)
	r.exits(r.start("run", "job.yaml", "--home", "empty"), 2, "send every row again after `millrace job reset")
	r.exits(r.start("job", "reset", r.expand("@j"), "--home", "empty"), 0)
	r.exits(r.start("run", "job.yaml", "--home", "empty"), 0, "1 row read")
}
