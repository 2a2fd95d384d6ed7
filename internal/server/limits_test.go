package server_test

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/millrace-project/millrace/internal/testenv"
)

func TestSizeLimits(t *testing.T) {
	r := serve(t, "--max-body", "1MiB", "--max-module", "8MiB", "--max-transforms", "3", "--max-versions", "1", "--max-memory", "1GiB")
	team, big := r.token("team", "author"), "k\n"+strings.Repeat("1\n", 1<<20)
	quiet := applying("schema=k INT", "sql=SELECT k WHERE k = 0")
	r.do(team, quiet, big).is(413, "1MiB")
	response, err := r.http.Do(r.request(team, quiet, io.MultiReader(strings.NewReader(big)))) // of no stated length
	r.ok(err)
	r.read(response).is(413, "1MiB")
	r.do(team, quiet, gzipped(big)).is(413, "decompressed")
	r.do(team, applying(), gzipped("PAR1\x15"+big)).is(413, "decompressed")
	r.do(team, quiet, gzipped(gzipped(big))).is(400, "twice")
	r.do(admin, "POST /v1/sql", big).is(413)
	r.do(team, applying("t=a", "t=b", "t=c", "t=d"), "").is(413, "3 transforms")
	r.do(team, applying("t=a", "t=b", "t=c"), "").is(413, "one token may use 512MiB")

	// A small Parquet file with very many keys, each of which an upsert must remember.
	var keys strings.Builder
	for k := range 400_000 {
		fmt.Fprintf(&keys, "%d,%s\n", k, strings.Repeat("x", 400))
	}
	r.write("keys.csv", []byte(keys.String()))
	parquet := r.local("apply", "keys.csv", "--schema", "k INT, a STRING", "--to", "parquet", "--write", "{compress_codec: brotli}")
	r.do(team, applying("key=k", "changelog=upsert", "sql=SELECT k WHERE k < 0"), parquet).is(413, "temporary files")

	version := testenv.Versions(t)
	r.do(team, "PUT /v1/modules/tag", strings.Repeat(big, 4)).is(413, "8MiB")
	r.do(team, "PUT /v1/modules/tag", string(version("A"))).is(201)
	r.do(team, "PUT /v1/modules/tag", string(version("A"))).is(200)
	r.do(team, "PUT /v1/modules/other", string(version("B"))).is(413, "remove some")

	_, said := r.exits(2, "serve", "--listen", "127.0.0.1:0", "--max-memory", "512MiB")
	has(t, said, "raise it to 768MiB")
}

func TestOneTokenCannotTakeEverySlot(t *testing.T) {
	r := serve(t, "--max-requests", "2", "--max-requests-per-token", "9", "--queue-timeout", "1ms")
	team, rival := r.token("team", "author"), r.token("rival", "author")
	first := r.openApply(team)
	r.do(team, applying(), numbers(1)).is(429, "this token")
	r.do(team, "GET /v1/modules", "").is(200)
	r.openApply(rival)
	r.do(admin, applying(), numbers(1)).is(429, "the server")
	first.body.Close()
	r.read(first.response).is(200)
	r.do(admin, applying(), numbers(1)).is(200)
}

func TestStalledClientLosesItsSlot(t *testing.T) {
	r := serve(t, "--stall-timeout", "300ms", "--max-requests", "2", "--queue-timeout", "1m")
	r.sendFirst("HTTP/1.1", admin, applying(), "k", 100).is(408)
	r.sendFirst("HTTP/1.1", admin, "PUT /v1/modules/m", "k", 100).is(408)

	// This one never reads its answer.
	unread, err := r.http.Do(r.request(admin, applying("schema=k STRING"), strings.NewReader(gzipped(strings.Repeat(strings.Repeat("x", 999)+"\n", 50_000)))))
	r.ok(err)
	r.await("the slot", func() bool { return r.do(admin, "POST /v1/sql", "SELECT 1").StatusCode == 200 })
	if r.read(unread).broken == nil {
		t.Error("the answer was sent whole")
	}
}

func TestBadGuestsHarmNobodyElse(t *testing.T) {
	r := serve(t, "--call-timeout", "3s", "--queue-timeout", "3m")
	bad, good := r.token("bad", "author"), r.token("good", "author")
	r.uploadProbe(bad)
	r.do(good, "PUT /v1/modules/tag", string(testenv.Versions(t)("A"))).is(201)
	var clients sync.WaitGroup
	var running atomic.Int32
	// They are more than the token has slots.
	for _, op := range []string{"loop", "hoard", "loop", "hoard", "recurse", "hoard"} {
		running.Add(1)
		clients.Go(func() {
			defer running.Add(-1)
			r.do(bad, applying("t=probe {op: "+op+"}"), numbers(2)).is(422)
		})
	}
	defer clients.Wait()
	for served := 0; served < 10 || running.Load() > 0; served++ {
		r.do(good, applying("t=tag"), numbers(100)).is(200, `{"k":100,"a":100,"v":"A"}`)
	}
}

func TestSlowRowsOfOneRequestAreBounded(t *testing.T) {
	r := serve(t, "--call-timeout", "1s", "--query-timeout", "100ms", "--queue-timeout", "3m")
	r.uploadProbe(admin)
	r.do(admin, applying("t=probe {op: loop}"), numbers(10)).is(422, "have used up the 100ms", "admin to raise --query-timeout")
}

func TestQueriesAreBounded(t *testing.T) {
	r := serve(t, "--request-memory", "64MiB", "--memory", "16MiB", "--workers", "1")
	long := "repeat(repeat('x', 4000), 4000)"
	r.do(admin, "POST /v1/sql", "SELECT cardinality(array("+strings.Repeat(long+",", 200)+"''))").is(413, "80 MiB of memory")
	r.do(admin, "POST /v1/sql", "SELECT 1").is(200)

	r = serve(t, "--query-timeout", "500ms")
	r.do(admin, "POST /v1/sql", `SELECT regexp_like(repeat('a', 60) || '!', '^(a|a?)+\1$')`).is(422, "500ms")
}
