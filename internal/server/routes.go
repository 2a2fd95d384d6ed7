package server

import (
	"cmp"
	_ "embed"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/server/token"
	"github.com/millrace-project/millrace/internal/suggest"
)

//go:embed openapi.yaml
var specification []byte

// Who may use a route. An open one needs no token.
var (
	open    []token.Role
	admins  = []token.Role{token.Admin}
	authors = []token.Role{token.Admin, token.Author}
	readers = []token.Role{token.Admin, token.Reader}
	anyRole = []token.Role{token.Admin, token.Author, token.Reader}
)

const (
	noBody Size = 0
	// smallBody is for statements, jobs and JSON.
	smallBody Size = 1 << 20
)

type route struct {
	// pattern is a method and a path, as for http.ServeMux.
	pattern string
	roles   []token.Role
	maxBody Size
	// handle returns an error in place of an answer. If it does costly work, it first calls admit.
	handle func(*call) error
	// parameters are all that the query may have.
	parameters []string
}

// ownParameters is for a handler that checks the query itself.
var ownParameters = []string{"*"}

func (s *Server) routes() []route {
	return []route{
		{"GET /", open, noBody, page, ownParameters},
		{"GET /web/{file}", open, noBody, page, ownParameters},
		{"GET /healthz", open, noBody, func(c *call) error { return c.reply(http.StatusOK, map[string]string{"status": "ok"}) }, ownParameters},
		{"GET /metrics", open, noBody, handler(s.metrics.handler()), ownParameters},
		{"GET /openapi.yaml", open, noBody, func(c *call) error { return c.send(http.StatusOK, "application/yaml", specification) }, ownParameters},

		{"GET /v1/whoami", anyRole, noBody, s.whoami, nil},
		{"GET /v1/tokens", admins, noBody, s.listTokens, nil},
		{"POST /v1/tokens", admins, smallBody, s.createToken, nil},
		{"DELETE /v1/tokens/{name}", admins, noBody, s.revokeToken, nil},

		{"GET /v1/transforms", anyRole, noBody, s.listTransforms, nil},
		{"GET /v1/modules", authors, noBody, s.listModules, nil},
		{"GET /v1/modules/{name}", authors, noBody, s.showModule, nil},
		{"PUT /v1/modules/{name}", authors, s.Limits.ModuleBytes, s.addModule, nil},
		{"DELETE /v1/modules/{name}", authors, noBody, s.removeModule, nil},
		{"POST /v1/modules/{name}/rollback", authors, smallBody, s.rollbackModule, []string{"version"}},

		{"POST /v1/apply", authors, s.Limits.BodyBytes, s.apply, ownParameters},
		{"POST /v1/preview", authors, s.Limits.ModuleBytes + sampleBytes + smallBody, s.preview, ownParameters},
		{"POST /v1/sql", readers, smallBody, s.sql, []string{"to", "route", "single", "plain"}},
		{"GET /v1/failures/{request}", anyRole, noBody, s.failures.show, nil},

		{"GET /v1/jobs", admins, noBody, s.listJobs, nil},
		{"POST /v1/jobs", admins, smallBody, s.submitJob, submitParameters},
		{"GET /v1/jobs/{name}", admins, noBody, onJob(s.jobs.Get), nil},
		{"DELETE /v1/jobs/{name}", admins, noBody, s.removeJob, []string{"reset"}},
		{"GET /v1/jobs/{name}/watch", admins, noBody, s.watchJob, nil},
		{"POST /v1/jobs/{name}/stop", admins, noBody, onJob(s.jobs.Stop), nil},
		{"POST /v1/jobs/{name}/start", admins, noBody, onJob(s.jobs.Start), nil},
		{"POST /v1/jobs/{name}/swap", admins, smallBody, s.swapJob, []string{"rebuild"}},
		{"GET /v1/jobs/{name}/logs", admins, noBody, s.jobLogs, []string{"after"}},
		{"GET /v1/jobs/{name}/dead-letters", admins, noBody, s.deadLetters, []string{"limit"}},
		{"POST /v1/jobs/{name}/replay", admins, noBody, s.replayJob, nil},
		{"GET /v1/metrics", admins, noBody, handler(s.jobMetrics.Handler()), nil},
	}
}

// handler adapts one that never fails.
func handler(h http.Handler) func(*call) error {
	return func(c *call) error {
		h.ServeHTTP(c, c.r)
		c.status = cmp.Or(c.status, http.StatusOK)
		return nil
	}
}

// newMux routes by path alone, since the mux's own 404 and 405 are not JSON, and need no token.
func (s *Server) newMux() *http.ServeMux {
	paths := map[string]map[string]route{}
	for _, r := range s.routes() {
		method, path, _ := strings.Cut(r.pattern, " ")
		if paths[path] == nil {
			paths[path] = map[string]route{}
		}
		if paths[path][method] = r; method == http.MethodGet {
			paths[path][http.MethodHead] = r
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", s.notFound)
	for path, methods := range paths {
		if path == "/" {
			path += "{$}" // and not all that is below it
		}
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			found, ok := methods[r.Method]
			if !ok {
				found = noRoute(r, func(c *call) error {
					allowed := slices.Sorted(maps.Keys(methods))
					c.Header().Set("Allow", strings.Join(allowed, ", "))
					return failure(http.StatusMethodNotAllowed, "this path takes %s, not %.20s", suggest.List(allowed), r.Method)
				})
			}
			s.answer(w, r, found)
		})
	}
	return mux
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if escaped := r.URL.EscapedPath(); path.Clean("/"+escaped) != escaped {
		s.notFound(w, r) // the mux would redirect
		return
	}
	s.mux.ServeHTTP(w, r)
}

func (s *Server) notFound(w http.ResponseWriter, r *http.Request) {
	s.answer(w, r, noRoute(r, func(*call) error {
		return failure(http.StatusNotFound, "there is no route %.200q; /openapi.yaml lists them", r.URL.Path)
	}))
}

// noRoute refuses a request. Under /v1, it tells only those with a token why.
func noRoute(r *http.Request, refuse func(*call) error) route {
	none := route{"none", open, Size(max(r.ContentLength, 0)), refuse, ownParameters}
	if strings.HasPrefix(strings.TrimLeft(r.URL.Path, "/")+"/", "v1/") {
		none.roles = anyRole
	}
	return none
}
