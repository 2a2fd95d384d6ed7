package server_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/millrace-project/millrace/internal/cli"
	"github.com/millrace-project/millrace/internal/testenv"
)

const admin = "the-admin-token-of-the-tests"

// TestMain makes the test binary millrace itself, when it is given a command.
func TestMain(m *testing.M) {
	if testenv.IsCommand() {
		os.Exit(cli.Main(os.Args))
	}
	os.Exit(m.Run())
}

var specification = sync.OnceValue(func() *openapi3.T {
	doc, err := openapi3.NewLoader().LoadFromFile("openapi.yaml")
	if err == nil {
		err = doc.Validate(context.Background())
	}
	if err != nil {
		panic(err)
	}
	return doc
})

// rig is a server in a process of its own, with a folder to work in.
type rig struct {
	*testing.T
	dir, url string
	env      []string
	flags    []string
	http     *http.Client
	process  *exec.Cmd
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, dir: t.TempDir(), http: &http.Client{Transport: &http.Transport{}}}
	r.ok(os.Mkdir(r.path("tmp"), 0o700))
	r.env = []string{"MILLRACE_HOME=" + r.path("home"), "MILLRACE_CACHE=" + testenv.Cache(), "MILLRACE_CALL_TIMEOUT=1m",
		"MILLRACE_TOKEN=" + admin, "MILLRACE_SERVER=", "TMPDIR=" + r.path("tmp")}
	t.Cleanup(func() {
		if r.http.CloseIdleConnections(); r.process != nil {
			_ = r.end(os.Kill)
		}
	})
	return r
}

func serve(t *testing.T, flags ...string) *rig {
	r := newRig(t)
	r.start(flags...)
	return r
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) ok(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(name string, content []byte) { r.ok(os.WriteFile(r.path(name), content, 0o600)) }

func (r *rig) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	r.ok(err)
	cmd := exec.Command(self, args...)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), r.env...)
	return cmd
}

var listening = regexp.MustCompile(`Listening on (\S+)\n`)

func (r *rig) start(flags ...string) {
	r.Helper()
	log, err := os.Create(r.path("log"))
	r.ok(err)
	defer log.Close()
	r.flags, r.process = flags, r.command(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	r.process.Stderr = log
	r.ok(r.process.Start())
	r.await("the address", func() bool { return listening.MatchString(r.log()) || strings.Contains(r.log(), "millrace: ") })
	if !listening.MatchString(r.log()) {
		r.Fatal(r.log())
	}
	r.url = listening.FindStringSubmatch(r.log())[1]
}

func (r *rig) log() string {
	text, _ := os.ReadFile(r.path("log"))
	return string(text)
}

func (r *rig) end(signal os.Signal) error {
	process := r.process
	r.process = nil
	if err := process.Process.Signal(signal); err != nil {
		_ = process.Process.Kill() // Windows has no other
	}
	return process.Wait()
}

func (r *rig) restart(signal os.Signal) {
	if err := r.end(signal); signal != os.Kill {
		r.ok(err)
	}
	r.start(r.flags...)
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain for %s\n%s", what, r.log())
		}
	}
}

// exits runs millrace, and returns what it prints on both streams.
func (r *rig) exits(code int, args ...string) (stdout, stderr string) {
	r.Helper()
	var out, said bytes.Buffer
	cmd := r.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &said
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		r.Fatalf("millrace %q: %v, want exit code %d\n%s", args, err, code, &said)
	}
	return out.String(), said.String()
}

func (r *rig) local(args ...string) string {
	r.Helper()
	out, _ := r.exits(0, args...)
	return out
}

func (r *rig) remote(args ...string) string {
	r.Helper()
	return r.local(append(args, "--server", r.url)...)
}

// answer is a response that has been read, and held to the specification.
type answer struct {
	*http.Response
	t    *testing.T
	text string
	// broken is why the body could not be read to its end.
	broken error
}

func (r *rig) request(token, route string, body io.Reader) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(r.Context(), method, r.url+path, body)
	if r.ok(err); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request
}

func (r *rig) do(token, route, body string) answer {
	r.Helper()
	response, err := r.http.Do(r.request(token, route, strings.NewReader(body)))
	r.ok(err)
	return r.read(response)
}

func (r *rig) read(response *http.Response) answer {
	r.Helper()
	defer response.Body.Close()
	body, broken := io.ReadAll(response.Body)
	if err := conforms(response, body); err != nil {
		r.Errorf("%s %s: the answer %s breaks openapi.yaml: %v", response.Request.Method, response.Request.URL.Path, response.Status, err)
	}
	return answer{response, r.T, string(body), broken}
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

func conforms(response *http.Response, body []byte) error {
	doc, request := specification(), response.Request
	// What is no route must still be refused as routes are.
	operation := &openapi3.Operation{Responses: openapi3.NewResponses(openapi3.WithName("4XX", doc.Components.Responses["Refused"].Value))}
	for path, item := range doc.Paths.Map() {
		pattern := regexp.MustCompile("^" + pathParameter.ReplaceAllString(path, "[^/]+") + "$")
		if found := item.GetOperation(request.Method); found != nil && pattern.MatchString(request.URL.EscapedPath()) {
			operation = found
		}
	}
	if response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "" {
		return errors.New("it has no Retry-After")
	}
	return openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: &routers.Route{Spec: doc, Operation: operation}},
		Status:                 response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true}})
}

// is checks the status, that the body is whole, and that it has each of the words.
func (a answer) is(status int, words ...string) answer {
	a.t.Helper()
	if a.StatusCode != status || a.broken != nil {
		a.t.Fatalf("%s %.200s: %s (%v), want %d: %.500s", a.Request.Method, a.Request.URL, a.Status, a.broken, status, a.text)
	}
	has(a.t, a.text, words...)
	return a
}

func has(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from %.1000s", word, text)
		}
	}
}

func lacks(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if strings.Contains(text, word) {
			t.Errorf("%q is in %.1000s", word, text)
		}
	}
}

func (a answer) field(name string) string {
	var object map[string]any
	if err := json.Unmarshal([]byte(a.text), &object); err != nil {
		a.t.Fatal(err)
	}
	return fmt.Sprint(object[name])
}

func (r *rig) token(name, role string) string {
	r.Helper()
	return r.do(admin, "POST /v1/tokens", fmt.Sprintf(`{"name": %q, "role": %q}`, name, role)).is(201).field("token")
}

func (r *rig) uploadProbe(token string) {
	r.Helper()
	wasm, err := os.ReadFile(testenv.Guest(r.T, "internal/testenv/guest"))
	r.ok(err)
	r.do(token, "PUT /v1/modules/probe", string(wasm)).is(201)
}

// applying returns the route of an apply, with parameters given as name=value.
func applying(parameters ...string) string {
	for i, p := range parameters {
		name, value, _ := strings.Cut(p, "=")
		parameters[i] = name + "=" + url.QueryEscape(value)
	}
	return "POST /v1/apply?" + strings.Join(parameters, "&")
}

// numbers returns CSV in which k and a both count from 1 to n.
func numbers(n int) string {
	text := []byte("k,a\n")
	for k := 1; k <= n; k++ {
		text = fmt.Appendf(text, "%d,%[1]d\n", k)
	}
	return string(text)
}

// curl runs curl as the admin, and holds its answer to the specification.
func (r *rig) curl(route string, args ...string) answer {
	r.Helper()
	request := r.request("", route, nil)
	cmd := exec.Command(testenv.Program(r.T, "curl"), append(args, "-sSig", "--raw", "--noproxy", "*", "-H", "Authorization: Bearer "+admin,
		"-X", request.Method, request.URL.String())...)
	cmd.Dir = r.dir
	out, err := cmd.Output()
	r.ok(err)
	for printed := bufio.NewReader(bytes.NewReader(out)); ; {
		response, err := http.ReadResponse(printed, request)
		if r.ok(err); response.StatusCode != http.StatusContinue {
			return r.read(response)
		}
	}
}
