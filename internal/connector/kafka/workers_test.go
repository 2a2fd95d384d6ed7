//go:build unix

package kafka_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/internal/testenv"
)

const keys = 50

// feed sends events to @in, numbered from 0, until stop is called. That returns how many.
func (r *rig) feed() (stop func() int) {
	ctx, cancel := context.WithCancel(r.Context())
	total := make(chan int, 1)
	go func() {
		n := 0
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			var messages []string
			for range 20 {
				messages, n = append(messages, fmt.Sprintf(`%d => {"id":%[1]d,"n":%d}`, n%keys, n)), n+1
			}
			if err := r.client.ProduceSync(r.Context(), r.records("@in", messages...)...).FirstErr(); err != nil && ctx.Err() == nil {
				r.Error(err)
			}
		}
		total <- n
	}()
	return func() int { cancel(); return <-total }
}

// progress waits until the group has committed some more.
func (r *rig) progress(group string) {
	r.Helper()
	before := r.committed(group)
	r.await("a commit", func() bool { return r.committed(group) > before+100 })
}

func (r *rig) awaitMembers(group string, n int) {
	r.Helper()
	r.await(fmt.Sprint(n, " members"), func() bool {
		groups, _ := r.admin.DescribeGroups(r.Context(), r.expand(group))
		return groups[r.expand(group)].State == "Stable" && len(groups[r.expand(group)].Members) == n
	})
}

// checkEvents wants each event that eventsJob keeps, in order for each key; and only once, if that is promised.
func (r *rig) checkEvents(total int, once bool) {
	r.Helper()
	seen, last := map[int]bool{}, map[int]int{}
	for _, m := range r.consume("@out") {
		var e struct{ ID, Twice int }
		r.check(json.Unmarshal(m.Value, &e))
		n := e.Twice / 2
		if once && seen[n] || !seen[n] && n < last[e.ID] || n%7 == 0 || string(m.Key) != fmt.Sprintf(`{"id":%d}`, n%keys) {
			r.Fatalf("%s => %s is repeated, out of order or wrong", m.Key, m.Value)
		}
		seen[n], last[e.ID] = true, max(n, last[e.ID])
	}
	if want := total - (total+6)/7; len(seen) != want {
		r.Errorf("%d of %d results arrived", len(seen), want)
	}
}

const eventsJob = `env: {job.name: @job, %s}
source: [{Kafka: {BROKER, topic: @in, schema: "id INT PRIMARY KEY, n INT"}}]
transform: [{Sql: {query: "SELECT id, n * 2 AS twice FROM dual WHERE n %% 7 <> 0"}}]
sink: [{Kafka: {BROKER, topic: @out, semantics: %s}}]`

const (
	streaming = "job.mode: STREAMING, checkpoint.interval: 1000"
	jobGroup  = "millrace-@job"
)

func (r *rig) stop(workers ...*process) {
	r.Helper()
	for _, p := range workers {
		r.check(p.Process.Signal(syscall.SIGTERM))
		r.exits(p, 0)
	}
}

func TestWorkersComeAndGo(t *testing.T) {
	t.Parallel()
	for _, semantics := range []string{"EXACTLY_ONCE", "AT_LEAST_ONCE"} {
		t.Run(semantics, func(t *testing.T) {
			r := newRig(t)
			r.topic("@in", 6)
			r.topic("@out", 6)
			r.write("job.yaml", fmt.Sprintf(eventsJob, streaming, semantics))
			r.exits(r.start("plan", "job.yaml"), 0, "scale-out: yes")
			stop := r.feed()
			a, b, c := r.start("run", "job.yaml", "--metrics", "127.0.0.1:0"), r.start("run", "job.yaml"), r.start("run", "job.yaml", "--home", "other")
			r.awaitMembers(jobGroup, 3)
			r.progress(jobGroup)
			time.Sleep(300 * time.Millisecond) // into the next transaction
			r.check(b.Process.Kill())
			r.awaitMembers(jobGroup, 2)
			r.progress(jobGroup)
			d := r.start("run", "job.yaml")
			r.awaitMembers(jobGroup, 3)
			r.progress(jobGroup)
			r.stop(c)
			r.progress(jobGroup)
			total := stop()
			r.await("the last commit", func() bool { return r.committed(jobGroup) == total })
			r.await("the metrics", func() bool {
				response, err := http.Get(regexp.MustCompile(`http://\S+`).FindString(a.stderr.String()))
				r.check(err)
				defer response.Body.Close()
				body, _ := io.ReadAll(response.Body)
				return regexp.MustCompile(`(?s)millrace_lag_messages\S* 0\n.*millrace_rebalances_total\S* ([4-9]|\d\d)`).Match(body)
			})
			r.stop(a, d)
			r.checkEvents(total, semantics == "EXACTLY_ONCE")
		})
	}
}

func TestAFrozenWorkerIsFenced(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 6)
	r.topic("@out", 6)
	// Its transaction outlives its membership, so only the group's generation can stop it.
	r.write("job.yaml", fmt.Sprintf(eventsJob, streaming, "EXACTLY_ONCE, kafka.config: {transaction.timeout.ms: 300000}"))
	stop := r.feed()
	a, b := r.start("run", "job.yaml"), r.start("run", "job.yaml")
	r.awaitMembers(jobGroup, 2)
	r.progress(jobGroup)
	time.Sleep(300 * time.Millisecond)
	r.check(b.Process.Signal(syscall.SIGSTOP))
	r.awaitMembers(jobGroup, 1)
	time.Sleep(2 * time.Second) // the other one now writes the same rows, unless it waits for offsets that are pending
	r.check(b.Process.Signal(syscall.SIGCONT))
	r.awaitMembers(jobGroup, 2)
	total := stop()
	r.await("the last commit", func() bool { return r.committed(jobGroup) == total })
	r.stop(a, b)
	r.checkEvents(total, true)
}

func TestBatchWorkersFinishForOneThatDies(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 6)
	r.topic("@out", 6)
	const total = 6000
	var messages []string
	for n := range total {
		messages = append(messages, fmt.Sprintf(`%d => {"id":%[1]d,"n":%d}`, n%keys, n))
	}
	r.produce("@in", messages...)
	r.write("slow.yaml", fmt.Sprintf(eventsJob, "checkpoint.interval: 100, read_limit.rows_per_second: 100", "EXACTLY_ONCE"))
	r.write("job.yaml", fmt.Sprintf(eventsJob, "job.mode: BATCH", "EXACTLY_ONCE"))
	slow := r.start("run", "slow.yaml")
	r.progress(jobGroup)
	other := r.start("run", "job.yaml")
	r.awaitMembers(jobGroup, 2)
	r.check(slow.Process.Kill())
	r.exits(other, 0)
	r.checkEvents(total, true)
}

func TestTheBrokerRestarts(t *testing.T) {
	t.Parallel()
	address, restart := testenv.OwnKafka(t)
	r := rigAt(t, address)
	r.topic("@in", 3)
	r.topic("@out", 3)
	r.write("job.yaml", fmt.Sprintf(eventsJob, streaming, "EXACTLY_ONCE"))
	r.write("table.yaml", "env: {job.mode: STREAMING}\nsource: [{Kafka: {BROKER, topic: @in, schema: 'id INT, n INT', consumer.group: @g}}]\nsink: [{Table: {table: t}}]")
	stop := r.feed()
	a, b := r.start("run", "job.yaml"), r.start("run", "table.yaml")
	r.progress(jobGroup)
	r.progress("@g")
	restart()
	r.progress(jobGroup)
	total := stop()
	r.await("the last commits", func() bool { return r.committed(jobGroup) == total && r.committed("@g") == total })
	r.stop(a, b)
	r.checkEvents(total, true)
	r.equal(r.sql("SELECT n FROM t ORDER BY n"), upTo(total)...)
}

func upTo(total int) (numbers []string) {
	for n := range total {
		numbers = append(numbers, fmt.Sprint(n))
	}
	return numbers
}

func TestAKilledJobWritesEachRowOnce(t *testing.T) {
	r := newRig(t)
	url := testenv.Postgres(t)
	r.topic("@in", 3)
	r.write("job.yaml", `env: {job.mode: STREAMING, checkpoint.interval: 50}
source: [{Kafka: {BROKER, topic: @in, schema: 'id INT, n INT', consumer.group: @g}}]
sink: [{Table: {table: t}}, {Jdbc: {url: "${URL}", table: t}}, {Kafka: {BROKER, topic: @out}}]`)
	stop := r.feed()
	for range 2 {
		p := r.start("run", "job.yaml", "-i", "URL="+url)
		r.progress("@g")
		r.check(p.Process.Kill())
		_ = p.Wait() // it was killed
	}
	p, total := r.start("run", "job.yaml", "-i", "URL="+url), stop()
	r.await("the last commit", func() bool { return r.committed("@g") == total })
	r.stop(p)
	r.equal(r.sql("SELECT n FROM t ORDER BY n"), upTo(total)...)
	conn, err := pgx.Connect(t.Context(), url)
	r.check(err)
	defer conn.Close(t.Context())
	rows, _ := conn.Query(t.Context(), "SELECT n::text AS digits FROM t ORDER BY n")
	got, err := pgx.CollectRows(rows, pgx.RowTo[string])
	r.check(err)
	r.equal(got, upTo(total)...)
	r.equal(sorted(r.messages("@out")), sorted(r.messages("@in"))...)
}

func TestASecondWorkerIsRefused(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 2)
	r.write("job.yaml", "env: {job.name: @job, job.mode: STREAMING}\nsource: [{Kafka: {BROKER, topic: @in, schema: id INT}}]\nsink: [{Table: {table: t}}]")
	first := r.start("run", "job.yaml")
	r.awaitMembers(jobGroup, 1)
	r.exits(r.start("run", "job.yaml"), 2, "running already", "sink Table is not Kafka")
	r.exits(r.start("run", "job.yaml", "--home", "other"), 2, "running already", "sink Table is not Kafka")
	r.produce("@in", numbered(0, 3)...)
	r.await("the first worker", func() bool { return r.committed(jobGroup) == 3 })
	r.stop(first)
}

func TestPlanSaysWhatScalesOut(t *testing.T) {
	r := newRig(t)
	r.topic("@in", 1)
	const keyed = "schema: 'id INT PRIMARY KEY, n INT'"
	for _, c := range []struct{ env, source, query, sink, reason string }{
		{"", keyed, "id AS renamed, n + 1 AS m", "", ""},
		{"", "schema: 'id INT, n INT'", "*", "partition_key_fields: id", ""},
		{"", keyed + ", format: debezium_json, whole_images: true", "*", "format: canal_json", ""},
		{"", keyed, "n", "", "does not keep the key"},
		{"", keyed, "id + 1 AS id, n", "partition_key_fields: id", "does not keep the key"},
		{"", keyed, "*", "partition_key_fields: n", "does not keep the key"},
		{"", keyed + ", format: debezium_json", "*", "", "source Kafka keeps state"},
		{"", keyed + ", changelog: upsert", "*", "", "transform Sql keeps state"},
		{"dead_letter: dead.json", keyed, "*", "", "dead_letter_topic"},
	} {
		r.write("job.yaml", fmt.Sprintf("env: {%s}\nsource: [{Kafka: {BROKER, topic: @in, %s}}]\ntransform: [{Sql: {query: 'SELECT %s FROM dual'}}]\n"+
			"sink: [{Kafka: {BROKER, topic: @out, %s}}]", c.env, c.source, c.query, c.sink))
		var plan struct {
			ScaleOut struct {
				Qualifies bool
				Reason    string
			} `json:"scale_out"`
		}
		r.check(json.Unmarshal([]byte(r.exits(r.start("plan", "job.yaml", "--json"), 0)), &plan))
		if plan.ScaleOut.Qualifies != (c.reason == "") || !strings.Contains(plan.ScaleOut.Reason, c.reason) {
			t.Errorf("%+v: %+v", c, plan.ScaleOut)
		}
	}
}
