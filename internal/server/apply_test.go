package server_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/testenv"
)

// openApply is an apply that has answered its first row, and waits for more.
type openApply struct {
	body     *io.PipeWriter
	response *http.Response
}

func (r *rig) openApply(token string) openApply {
	r.Helper()
	rows, body := io.Pipe()
	r.Cleanup(func() { body.Close() })
	go func() { _, _ = io.WriteString(body, "{\"k\":1}\n") }()
	response, err := r.http.Do(r.request(token, applying("schema=k INT", "from=json"), rows))
	if r.ok(err); response.StatusCode != 200 {
		r.read(response).is(200)
	}
	return openApply{body, response}
}

// sendFirst sends a whole request before it reads anything, as simple clients do.
func (r *rig) sendFirst(protocol, token, route, body string, length int) answer {
	r.Helper()
	request := r.request(token, route, nil)
	conn, err := net.Dial("tcp", request.Host)
	r.ok(err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "%s %s\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", route, protocol, request.Host, token, length, body)
	r.ok(err)
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	r.ok(err)
	return r.read(response)
}

func gzipped(text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = io.WriteString(z, text)
	_ = z.Close()
	return b.String()
}

func TestApply(t *testing.T) {
	r := serve(t)
	r.uploadProbe(admin)
	equal := func(a answer, want string) {
		if t.Helper(); a.is(200).text != want {
			t.Errorf("got %q, want %q", a.text, want)
		}
	}
	equal(r.do(admin, applying("sql=SELECT k, a * 3 AS a", "t=probe {op: coarsen}", "sql=SELECT a + 1 AS a", "to=csv"), numbers(3)), "a\n2\n4\n5\n")
	equal(r.do(admin, applying(`read={field_delimiter: ";", encoding: latin1}`, "to=csv", `write={field_delimiter: "|"}`), "k;a\n1;\xe9\n"), "k|a\n1|é\n")
	equal(r.do(admin, applying("schema=k INT"), ""), "")
	equal(r.do(admin, applying("key=k", "changelog=upsert", "t=probe {op: filter}", "to=csv"), "_change_type,k,a\n+I,1,1\n+U,1,2\n"), "_change_type,k,a\n+I,1,1\n-D,1,1\n")
	parquet := r.do(admin, applying("to=parquet"), gzipped(numbers(2))).is(200).text
	equal(r.do(admin, applying("to=csv"), parquet), numbers(2))

	skipped := r.do(admin, applying("t=probe {op: fail}", "on_error=skip"), numbers(5)).is(200)
	has(t, skipped.Header.Get("Millrace-Rows-Failed")+skipped.Header.Get("Millrace-Warning"), "2skipped", "line 3")
	r.do(admin, applying("t=probe {op: fail}", "max_errors=1"), numbers(5)).is(422, "maximum of 1")
	lacks(t, r.do(admin, applying("t=probe {op: leak, token: hunter2}"), numbers(5)).is(422, "line 3", `"log":["[probe] token: [secret]"`).text, "hunter2")
	r.do(admin, applying("t=probe {op: clock}"), numbers(1)).is(400, `\"clock\"; an admin can`)
	r.do(admin, applying("t=probe {op: clock}", "allow=clock"), numbers(1)).is(200, `"now"`)
	for _, fault := range [][2]string{{"t=prob", "prob"}, {"t=probe@2", "no version"}, {"t=probe {op: fail, m: 1}", `\"m\"`}, {"t=probe {", "YAML"},
		{"sql=SELECT b", `\"b\"`}, {"schema=k WHAT", "WHAT"}, {"key=b", `\"b\"`}, {"to=xml", "xml"}, {"form=csv", "from"}, {"on_error=x", "fail or skip"}} {
		r.do(admin, applying(fault[0]), numbers(1)).is(400, fault[1])
	}
}

func TestStreams(t *testing.T) {
	r := serve(t)
	const rows = 100_000
	// Both it and its output are larger than any socket's buffers.
	big := "k,a\n" + strings.Repeat("1,"+strings.Repeat("x", 200)+"\n", rows)
	typed := applying("schema=k INT, a STRING")
	for _, protocol := range []string{"HTTP/1.1", "HTTP/1.0"} {
		if a := r.sendFirst(protocol, admin, typed, big, len(big)).is(200); strings.Count(a.text, "\n") != rows {
			t.Errorf("%s: %d rows", protocol, strings.Count(a.text, "\n"))
		}
	}
	r.sendFirst("HTTP/1.1", admin, applying("t=nothing"), big, len(big)).is(400)
	r.sendFirst("HTTP/1.1", "wrong", typed, big, len(big)).is(401)

	bad := big + "x,y\n"
	failed := r.sendFirst("HTTP/1.1", admin, typed, bad, len(bad))
	if failed.broken == nil {
		t.Errorf("a failed stream ended as a success: %s", failed.Status)
	}
	why := "GET /v1/failures/" + failed.Header.Get("Millrace-Request")
	r.do(admin, why, "").is(200, fmt.Sprint("line ", rows+2))
	r.do(r.token("team", "author"), why, "").is(404)
	r.sendFirst("HTTP/1.0", admin, typed, bad, len(bad)).is(422, fmt.Sprint("line ", rows+2))
	r.do(admin, typed, numbers(10_000)+"x,y\n").is(422, "line 10002")

	// Rows come back while the body is still open, and a shutdown lets it finish.
	open := r.openApply(admin)
	r.ok(r.process.Process.Signal(os.Interrupt))
	r.await("the listener to close", func() bool {
		conn, err := net.Dial("tcp", open.response.Request.Host)
		return err != nil || conn.Close() != nil
	})
	_, err := io.WriteString(open.body, "{\"k\":2}\n")
	r.ok(err)
	open.body.Close()
	r.read(open.response).is(200, "{\"k\":1}\n{\"k\":2}\n")
	r.ok(r.process.Wait())
	r.process = nil
	if left, _ := os.ReadDir(r.path("tmp")); len(left) > 0 {
		t.Errorf("temporary files are left: %v", left)
	}
}

func TestAuthorIsConfined(t *testing.T) {
	r := newRig(t)
	r.env = append(r.env, "SERVER_SECRET=hunter2")
	r.start()
	team, rival, version := r.token("team", "author"), r.token("rival", "author"), testenv.Versions(t)
	r.write("tag.wasm", version("A"))
	r.write("private.csv", []byte("k\nhunter2\n"))
	hash := r.do(rival, "PUT /v1/modules/tag", string(version("A"))).is(201).field("sha256")
	r.uploadProbe(team)
	r.do(rival, applying("t="+hash), numbers(1)).is(200, `"v":"A"`)
	r.do(admin, applying("t=tag"), numbers(1)).is(200, `"v":"A"`)

	lacks(t, r.do(team, "GET /v1/modules", "").is(200, "probe").text, "tag")
	for _, route := range []string{"GET /v1/modules/tag", "GET /v1/modules/" + hash, "DELETE /v1/modules/tag", "POST /v1/modules/tag/rollback"} {
		r.do(team, route, "").is(404)
	}
	r.do(team, "PUT /v1/modules/TAG", string(version("B"))).is(403)
	r.do(team, "PUT /v1/modules/..%2Fx", string(version("B"))).is(400)
	r.do(team, "PUT /v1/modules/junk", "not a module").is(400, "junk")
	r.do(team, applying("t=probe {op: clock}", "allow=clock"), numbers(1)).is(403)
	for _, parameter := range []string{
		"t=tag", "t=tag@1", "t=" + hash, "t=tag.wasm", "t=./tag.wasm", "t=" + r.path("tag.wasm"), "t=Wasm {module: tag.wasm}", "t=Wasm {module: tag}",
		"t=probe {op: clock}", "sql=SELECT now()", "sql=SELECT uuid()", "t=LocalFile {path: private.csv}",
		"t=Wasm {module: probe, options: {op: clock}, allow: [clock]}", "t=Wasm {module: probe, options: {op: filter}, memory: 4GiB}",
		"t=Wasm {module: probe, options: {op: filter}, call_timeout: 1h}",
		"read={path: private.csv}", "read={target: {table: t}}", "write={path: out.csv}", "write={partition_by: [k]}",
		"dead_letter=out.csv", "into=t", "o=out.csv", "schema=${SERVER_SECRET}", "t=${SERVER_SECRET}", "t=probe {op: '${SERVER_SECRET}'}",
	} {
		lacks(t, r.do(team, applying(parameter), numbers(1)).is(400).text, "hunter2", r.path("home"))
	}
	r.do(team, applying("sql=SELECT '${SERVER_SECRET}' AS s"), numbers(1)).is(200, "${SERVER_SECRET}")
	if _, err := os.Stat(r.path("out.csv")); err == nil {
		t.Error("an author wrote a file")
	}
}

func TestApplyCommandGoesByFileNames(t *testing.T) {
	r := serve(t)
	r.write("in.tsv.gz", []byte(gzipped("a,b\tc\nx,y\tz\n")))
	r.write("in.csv", []byte("{k},a\n1,2\n"))
	for _, name := range []string{"in.tsv.gz", "in.csv"} {
		if here, there := r.local("apply", name), r.remote("apply", name); here != there {
			t.Errorf("%s here:\n%s\non the server:\n%s", name, here, there)
		}
	}
	r.remote("apply", "in.csv", "-o", "out.csv.gz", "--write", "{compress_codec: gzip}")
	out, err := os.ReadFile(r.path("out.csv.gz"))
	if r.ok(err); !bytes.HasPrefix(out, []byte("\x1f\x8b")) {
		t.Errorf("out.csv.gz holds %q", out)
	}
	for args, words := range map[string]string{
		"in.csv -o in.csv": "would overwrite the input", "in.csv --to csv -o plain.csv.gz": "would not be compressed",
		"in.csv --to csv -o parts/": "not a folder", "tmp": "is a folder", "in.csv in.csv": "one file",
	} {
		_, said := r.exits(2, append([]string{"apply", "--server", r.url}, strings.Fields(args)...)...)
		has(t, said, words)
	}
}
