package server_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/testenv"
)

// The log of src is an append stream, and dst has no key that could hide a repeat.
const copyJob = `
env: {job.mode: STREAMING, checkpoint.interval: 20}
source: [{Table: {table: src$changelog}}]
transform: [tag, {Filter: {include_fields: [k, v]}}]
sink: [{Table: {table: dst}}]`

// operator does the same things by different means.
type operator struct {
	upload          func(file string)
	apply           func() string
	submit          func()
	rollback, swap  func()
	removeIsRefused func()
}

func TestLifeOfAModuleFromTheCommandLine(t *testing.T) {
	r := serve(t)
	r.write("in.csv", []byte(numbers(1)))
	checkLife(r, operator{
		upload:   func(file string) { has(t, r.remote("module", "add", file, "--name", "tag"), "tag@") },
		apply:    func() string { return r.remote("apply", "in.csv", "-t", "tag", "--sql", "SELECT v") },
		submit:   func() { has(t, r.remote("job", "submit", "job.yaml", "--name", "copy"), "copy\n") },
		rollback: func() { has(t, r.remote("module", "rollback", "tag"), "tag@1") },
		swap:     func() { has(t, r.remote("job", "swap", "copy", "--json"), `"swap": "hot"`) },
		removeIsRefused: func() {
			_, said := r.exits(2, "module", "remove", "tag", "--server", r.url)
			has(t, said, "in use by the job copy")
		},
	})
	for _, args := range [][]string{{"list"}, {"list", "--json"}, {"show", "tag"}, {"show", "tag@2", "--json"}, {"add", "A.wasm", "--name", "tag"}} {
		args = append([]string{"module"}, args...)
		if here, there := r.local(args...), r.remote(args...); here != there || !strings.Contains(here, "tag") {
			t.Errorf("%q here:\n%s\nand on the server:\n%s", args, here, there)
		}
	}
	has(t, r.remote("job", "list"), `"name":"copy","state":"running"`, `"modules":["tag@1"]`)
	r.remote("job", "stop", "copy")
	r.restart(os.Interrupt)
	has(t, r.remote("job", "status", "copy", "--watch"), `"state":"stopped"`)
	has(t, r.remote("job", "swap", "copy", "--module", "tag@2", "--json"), `"swap": "pinned"`)
	has(t, r.remote("job", "start", "copy", "--json"), `"state": "running"`, `"version": 2`)
	r.remote("job", "remove", "copy", "--reset")
	r.remote("module", "remove", "tag")
	r.exits(2, "module", "show", "tag")
}

func TestLifeOfAModuleWithCurl(t *testing.T) {
	testenv.Program(t, "curl")
	r := serve(t)
	checkLife(r, operator{
		upload:          func(file string) { r.curl("PUT /v1/modules/tag", "--data-binary", "@"+file).is(201) },
		apply:           func() string { return r.curl("POST /v1/apply?t=tag", "--data-binary", numbers(1)).is(200).text },
		submit:          func() { r.curl("POST /v1/jobs?name=copy", "--data-binary", "@job.yaml").is(201, `"state":"running"`) },
		rollback:        func() { r.curl("POST /v1/modules/tag/rollback").is(200, `"version":1,"sha256"`) },
		swap:            func() { r.curl("POST /v1/jobs/copy/swap").is(200, `"swap":"hot"`) },
		removeIsRefused: func() { r.curl("DELETE /v1/modules/tag").is(409, "in use") },
	})
	r.curl("POST /v1/jobs/copy/stop").is(200, `"state":"stopped"`)
	r.curl("POST /v1/jobs/copy/start").is(200, `"state":"running"`)
	r.curl("GET /v1/jobs").is(200, `"name":"copy"`)
	r.curl("GET /v1/metrics").is(200, `job_name="copy"`)
	r.curl("DELETE /v1/jobs/COPY?reset").is(204)
	lacks(t, r.curl("GET /v1/metrics").is(200).text, `job_name="copy"`)
	r.curl("DELETE /v1/modules/tag").is(204)
}

// checkLife changes a job's module, and restarts its server, while rows keep coming.
func checkLife(r *rig, o operator) {
	version := testenv.Versions(r.T)
	r.write("A.wasm", version("A"))
	r.write("B.wasm", version("B"))
	r.write("job.yaml", []byte(copyJob))
	r.local("sql", "CREATE TABLE src (k BIGINT)")
	stop := r.keepInserting()
	// reach waits for more rows than there are now, the last of them from a version.
	seen := 0
	reach := func(letter string) {
		r.Helper()
		r.await("rows of "+letter, func() bool {
			letters := r.copied()
			if grown := len(letters) > seen && letters[len(letters)-1] == letter; !grown {
				return false
			}
			seen = len(letters)
			return true
		})
	}
	o.upload("A.wasm")
	has(r.T, o.apply(), `"v":"A"`)
	o.submit()
	reach("A")
	o.upload("B.wasm")
	has(r.T, o.apply(), `"v":"B"`)
	r.restart(os.Interrupt)
	seen = len(r.copied())
	reach("A") // it has pinned that
	o.swap()
	reach("B")
	o.removeIsRefused()
	o.rollback()
	has(r.T, o.apply(), `"v":"A"`)
	r.restart(os.Kill)
	seen = len(r.copied())
	reach("B")
	o.swap()
	reach("A")
	inserted := stop()
	r.await("the last row", func() bool { return len(r.copied()) >= inserted })
	if letters := r.copied(); len(letters) != inserted || strings.Join(slices.Compact(letters), "") != "ABA" {
		r.Errorf("%d rows were inserted, and the versions in the copy are %v", inserted, slices.Compact(r.copied()))
	}
}

// keepInserting adds 1, 2, 3 and so on to src. stop returns the last.
func (r *rig) keepInserting() (stop func() int) {
	other, err := runner.New(runner.Options{Home: r.path("home")})
	r.ok(err)
	done, last := make(chan struct{}), make(chan int)
	go func() {
		for k := 0; ; k += 3 {
			select {
			case <-done:
				last <- k
				return
			case <-time.After(20 * time.Millisecond):
			}
			if err := other.SQL(r.Context(), fmt.Sprintf("INSERT INTO src VALUES (%d), (%d), (%d)", k+1, k+2, k+3), runner.SQLOptions{}); err != nil {
				r.Error(err)
			}
		}
	}()
	stop = sync.OnceValue(func() int { close(done); defer other.Close(); return <-last })
	r.Cleanup(func() { stop() })
	return stop
}

// copied checks that dst has 1, 2, 3 and so on once each, and returns the version that made each row.
func (r *rig) copied() (letters []string) {
	r.Helper()
	a := r.do(admin, "POST /v1/sql", "SELECT k, v FROM dst ORDER BY k")
	if a.StatusCode == 400 { // there is no table yet
		return nil
	}
	for line := range strings.Lines(a.is(200).text) {
		var row struct {
			K int
			V string
		}
		r.ok(json.Unmarshal([]byte(line), &row))
		if letters = append(letters, row.V); row.K != len(letters) {
			r.Fatalf("row %d has k = %d", len(letters), row.K)
		}
	}
	return letters
}

func TestDeadLettersAreReplayedAfterAFix(t *testing.T) {
	r, version := serve(t), testenv.Versions(t)
	r.do(admin, "PUT /v1/modules/tag", string(version("F"))).is(201)
	r.ok(os.Mkdir(r.path("jobs"), 0o700))
	r.write("jobs/in.csv", []byte(numbers(25)))
	r.write("jobs/load.yaml", []byte("env: {job.name: load, dead_letter: dead.jsonl}\nsource: [{LocalFile: {path: '${file}'}}]\ntransform: [tag]\nsink: [{Table: {table: dst}}]"))
	has(t, r.remote("job", "submit", "jobs/load.yaml", "-i", "file=in.csv", "--wait", "--json"), `"state": "finished"`, `"rows_failed": 2`)
	r.do(admin, "GET /v1/jobs/load/watch", "").is(200, `"state":"finished"`)
	has(t, r.remote("job", "dead-letters", "load"), `"k":10`, `"k":20`)
	lacks(t, r.do(admin, "GET /v1/jobs/load/dead-letters?limit=1", "").is(200, `"k":10`).text, `"k":20`)
	r.do(admin, "POST /v1/jobs/load/replay", "").is(200, `"rows_failed":2`)

	r.do(admin, "PUT /v1/modules/tag", string(version("A"))).is(201)
	r.do(admin, "POST /v1/jobs/load/swap", `{"modules": {"tag": "tag@9"}}`).is(400, "no version")
	r.do(admin, "POST /v1/jobs/load/swap", "").is(200, `"swap":"pinned"`)
	_, said := r.exits(0, "job", "replay", "load", "--server", r.url)
	has(t, said, "2 dead letters replayed, 2 rows written, 0 still failing")
	if rows := len(r.copied()); rows != 25 {
		t.Errorf("%d rows", rows)
	}
}

func TestJobsInEveryFormat(t *testing.T) {
	r := serve(t)
	r.write("in.csv", []byte(numbers(1)))
	for name, text := range map[string]string{
		"yaml":    "source: [{LocalFile: {path: '${f}'}}]\nsink: [Console]",
		"json":    `{"source": [{"plugin_name": "LocalFile", "path": "${f}"}], "sink": [{"plugin_name": "Console"}]}`,
		"hocon":   "source {\n  LocalFile { path = ${f} }\n}\nsink { Console {} }",
		"wrapped": `{"text": "source: [{LocalFile: {path: '${f}'}}]\nsink: [Console]"}`,
	} {
		r.do(admin, "POST /v1/jobs?i=f%3Din.csv&name="+name, text).is(201)
		r.do(admin, "GET /v1/jobs/"+name+"/watch", "").is(200, `"state":"finished"`)
		r.do(admin, "GET /v1/jobs/"+name, "").is(200, `"rows_written":1`)
		r.do(admin, "GET /v1/jobs/"+name+"/logs", "").is(200, `"stage":"stdout"`)
	}
	has(t, r.remote("job", "logs", "yaml"), "[stdout]")
	r.do(admin, "GET /v1/jobs/yaml/logs?after=99", "").is(200, "[]")
	r.do(admin, "GET /v1/jobs/yaml/dead-letters", "").is(409)
	r.do(admin, "POST /v1/jobs", "source: [Nothing]\nsink: [Console]").is(400, "line 1", "Nothing")

	r.write("fails.yaml", []byte("source: [{LocalFile: {path: in.csv, schema: 'k DATE, a INT'}}]\nsink: [Console]"))
	_, said := r.exits(1, "job", "submit", "fails.yaml", "--wait", "--server", r.url)
	has(t, said, "line 2")
	_, said = r.exits(2, "job", "stop", "yaml")
	has(t, said, "--server")
}

func TestSubmissions(t *testing.T) {
	r := serve(t)
	const load = "source: [{LocalFile: {path: in.csv}}]\nsink: [{Table: {table: dst}}]\n"
	r.write("in.csv", []byte(numbers(2)))
	r.write("load.yaml", []byte(load))
	r.write("utf16.yaml", []byte("\xff\xfe"+strings.Join(strings.Split(load, ""), "\x00")+"\x00"))
	r.write("latin1.yaml", []byte(load+"# \xe9\n"))

	// In another letter case it is the same job, with the same position.
	r.remote("job", "submit", "load.yaml", "--name", "load", "--wait")
	has(t, r.remote("job", "submit", "utf16.yaml", "--name", "LOAD", "--wait"), "load\n")
	r.do(admin, "POST /v1/sql", "SELECT count(*) AS n FROM dst").is(200, `{"n":2}`)

	_, said := r.exits(2, "job", "submit", "latin1.yaml", "--server", r.url)
	has(t, said, "line 3", "not UTF-8")
	for _, query := range []string{"name=.", "name=..", "name=%ff", "name=a%2Fb"} {
		r.do(admin, "POST /v1/jobs?"+query, load).is(400, "a job's name")
	}
	r.do(admin, "POST /v1/jobs?dir=in.csv", load).is(400, "not a folder")
	_, said = r.exits(2, "job", "replay", "load", "-i", "a=b", "--server", r.url)
	has(t, said, "-i values")

	r.local("job", "--server", r.url, "status", "load", "--json", "-o", "status.json")
	status, err := os.ReadFile(r.path("status.json"))
	r.ok(err)
	has(t, string(status), `"state": "finished"`)
}
