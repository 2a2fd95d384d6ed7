package server_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/server"
	"github.com/millrace-project/millrace/internal/testenv"
)

// specified returns the roles and the query's parameters of each route in openapi.yaml.
func specified() (roles, parameters map[string][]string) {
	roles, parameters = map[string][]string{}, map[string][]string{}
	for path, item := range specification().Paths.Map() {
		for method, operation := range item.Operations() {
			pattern := method + " " + path
			roles[pattern], parameters[pattern] = []string{}, []string{}
			listed, _ := operation.Extensions["x-roles"].([]any)
			for _, role := range listed {
				roles[pattern] = append(roles[pattern], role.(string))
			}
			for _, p := range operation.Parameters {
				parameters[pattern] = append(parameters[pattern], p.Value.Name)
			}
		}
	}
	return roles, parameters
}

func TestRoutesAreThoseSpecified(t *testing.T) {
	roles, parameters := server.Routes()
	wantRoles, wantParameters := specified()
	for pattern, got := range roles {
		if want, ok := wantRoles[pattern]; !ok || !slices.Equal(got, want) {
			t.Errorf("%s is for %v, but in openapi.yaml (there: %t) for %v", pattern, got, ok, want)
		}
		if got, ok := parameters[pattern]; ok && !reflect.DeepEqual(got, wantParameters[pattern]) {
			t.Errorf("%s takes %v, but in openapi.yaml %v", pattern, got, wantParameters[pattern])
		}
	}
	var promised []string
	for pattern, names := range wantParameters {
		promised = append(promised, pattern)
		for _, name := range names {
			promised = append(promised, pattern+" ?"+name)
		}
	}
	testenv.Record(t, "routes.txt", promised)
	for pattern := range wantRoles {
		if roles[pattern] == nil {
			t.Errorf("%s is only in openapi.yaml", pattern)
		}
	}
}

func TestSpecificationRefusesOtherAnswers(t *testing.T) {
	for _, c := range []struct {
		path, body string
		status     int
	}{{"/v1/modules/m", `{"name": "m"}`, 200}, {"/v1/modules", `[]`, 202}, {"/v1/jobs", `{"message": "no"}`, 400}, {"/v1/nothing", `{}`, 200}} {
		response := &http.Response{StatusCode: c.status, Header: http.Header{"Content-Type": {"application/json"}}, Request: httptest.NewRequest("GET", c.path, nil)}
		if conforms(response, []byte(c.body)) == nil {
			t.Errorf("%v conforms", c)
		}
	}
}

func TestRoleMatrix(t *testing.T) {
	r := serve(t)
	tokens := map[string]string{"admin": admin, "author": r.token("team", "author"), "reader": r.token("viewer", "reader"),
		"none": "", "wrong": admin + "x", "revoked": r.token("old", "admin")}
	r.do(admin, "DELETE /v1/tokens/old", "").is(204)
	roles, _ := specified()
	for _, nowhere := range []string{"GET /v1", "GET /v1/", "GET /v1/nothing", "GET //v1/modules", "GET /v1/../v1/tokens", "PATCH /v1/modules", "GET /v1/apply"} {
		roles[nowhere] = []string{"admin", "author", "reader"}
	}
	for pattern, allowed := range roles {
		for role, token := range tokens {
			got, want := r.do(token, pathParameter.ReplaceAllString(pattern, "absent"), "").StatusCode, 0
			switch {
			case len(allowed) == 0 || slices.Contains(allowed, role):
			case role == "author" || role == "reader":
				want = 403
			default:
				want = 401
			}
			if refused := got == 401 || got == 403; got >= 500 || (refused || want != 0) && got != want {
				t.Errorf("%s as %s: %d", pattern, role, got)
			}
		}
	}
	r.do("", "GET /nothing", "").is(404)
	if allow := r.do(admin, "POST /v1/modules/m", "").is(405).Header.Get("Allow"); allow != "DELETE, GET, HEAD, PUT" {
		t.Errorf("Allow: %s", allow)
	}
	r.do(admin, "GET /v1/jobs?all=1", "").is(400, `no parameter \"all\"`)
	r.do(tokens["reader"], "GET /v1/whoami", "").is(200, `"name":"viewer","role":"reader"`, `"max_requests":16`)
	r.do(tokens["reader"], "GET /v1/transforms", "").is(200, `"name":"Split"`)
	lacks(t, r.do("", "GET /metrics", "").is(200, `millrace_http_requests_total{code="401",route="POST /v1/apply"} 3`).text, "viewer", "absent", r.dir, admin)
}

func TestTokens(t *testing.T) {
	r := newRig(t)
	r.env = append(r.env, "MILLRACE_TOKEN=")
	r.start()
	first := regexp.MustCompile(`mr_\w+`).FindString(r.log())
	r.do(first, "GET /v1/whoami", "").is(200, `"role":"admin"`)
	_, said := r.exits(2, "serve", "--listen", "127.0.0.1:0")
	has(t, said, "another server is running")
	r.restart(os.Interrupt)
	lacks(t, r.log(), "mr_")

	team := strings.TrimSpace(r.local("token", "create", "team", "--role", "author"))
	viewer := strings.TrimSpace(r.remote("token", "create", "viewer", "--role", "reader", "--token", first))
	if here, there := r.local("token", "list"), r.remote("token", "list", "--token", first); here != there || !strings.Contains(here, "viewer  reader") {
		t.Errorf("the tokens here:\n%s\nand on the server:\n%s", here, there)
	}
	r.do(first, "POST /v1/tokens", `{"name": "TEAM", "role": "reader"}`).is(409)
	r.do(first, "POST /v1/tokens", `{"name": "rival", "role": "root"}`).is(400, "admin, author or reader")
	r.do(first, "POST /v1/tokens", `{"name": "team#2", "role": "author"}`).is(400)
	r.do(first, "POST /v1/tokens", `{"name": 1}`).is(400)
	r.ok(filepath.WalkDir(r.path("home"), func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), team) || strings.Contains(string(content), first) {
			t.Errorf("%s holds a token", path)
		}
		return err
	}))

	r.do(team, "PUT /v1/modules/tag", string(testenv.Versions(t)("A"))).is(201, `"owner":"team"`)
	open := r.openApply(team)
	r.local("token", "revoke", "team")
	r.do(team, "GET /v1/modules", "").is(401)
	if a := r.read(open.response); a.broken == nil {
		t.Errorf("a stream outlived its token: %s", a.text)
	}
	r.remote("token", "revoke", "viewer", "--token", first)
	r.do(viewer, "GET /v1/whoami", "").is(401)

	r.do(strings.TrimSpace(r.local("token", "create", "team", "--role", "author", "--inherit")), "GET /v1/modules/tag", "").is(200)
	r.local("token", "revoke", "team")
	stranger := strings.TrimSpace(r.local("token", "create", "team", "--role", "author"))
	r.do(stranger, "GET /v1/modules/tag", "").is(404)

	// A token from the environment takes the place of the one that was made.
	r.env = append(r.env, "MILLRACE_TOKEN="+admin)
	r.restart(os.Interrupt)
	r.do(first, "GET /v1/whoami", "").is(401)
	r.do(admin, "DELETE /v1/tokens/admin", "").is(409, "MILLRACE_TOKEN")
	lacks(t, r.local("sql", "--help"), admin)
}

func TestTLS(t *testing.T) {
	r := newRig(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.ok(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	r.ok(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	r.ok(err)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	r.write("cert.pem", public)
	r.write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	r.exits(2, "serve", "--tls-cert", "cert.pem")
	r.start("--tls-cert", "cert.pem", "--tls-key", "key.pem")

	has(t, r.remote("sql", "SELECT 1 AS one", "--ca-cert", "cert.pem"), `{"one":1}`)
	_, said := r.exits(2, "sql", "SELECT 1", "--server", r.url)
	has(t, said, "certificate")

	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(public)
	r.http.Transport = &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true}
	const rows = 200_000
	a := r.do(admin, applying(), numbers(rows)).is(200, fmt.Sprintf(`{"k":%d,`, rows))
	if a.ProtoMajor != 2 || a.Trailer.Get("Millrace-Rows-Written") != fmt.Sprint(rows) {
		t.Errorf("%s, with the trailer %v", a.Proto, a.Trailer)
	}
	if a := r.do(admin, applying("schema=k INT, a INT"), numbers(rows)+"x,y\n"); a.broken == nil {
		t.Errorf("a failed stream ended as a success: %s", a.Status)
	}
}
