package server

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/router"
	"github.com/millrace-project/millrace/internal/server/token"
	"github.com/millrace-project/millrace/internal/server/worker"
	"github.com/millrace-project/millrace/pipeline"
)

// ParseAllow reads a list of capabilities, such as clock,random. name is what errors call it.
func ParseAllow(name, list string) ([]string, error) {
	checked, err := abi.CheckOptions([]abi.Option{{Name: name, Type: abi.ListOption, Choices: []string{abi.Clock, abi.Random}}},
		abi.Map{}.With(name, list), nil)
	return checked.List(name), err
}

func (s *Server) apply(c *call) error {
	if strings.HasPrefix(c.r.Header.Get("Content-Type"), "multipart/") {
		return failure(http.StatusBadRequest, "the body must be the rows themselves, not a form; with curl, use --data-binary @FILE")
	}
	task, job, err := s.applyTask(c)
	if err != nil {
		return err
	}
	out := job.Sinks[0].Options
	return s.run(c.ctx, c, task, contentOf(out.String("file_format_type"), out.String("compress_codec")), true)
}

// applyTask reads the parameters of an apply, and waits for room to run it.
func (s *Server) applyTask(c *call) (*worker.Task, *pipeline.Job, error) {
	job, err := worker.ParseApply(c.r.URL.RawQuery)
	asked, allowErr := ParseAllow("allow", c.query.Get("allow"))
	if err = cmp.Or(err, allowErr); err != nil {
		return nil, nil, failure(http.StatusBadRequest, "%v", err)
	}
	for _, capability := range asked {
		if c.who.Role != token.Admin && !slices.Contains(s.Allow, capability) {
			return nil, nil, failure(http.StatusForbidden, "only an admin can grant %s", capability)
		}
	}
	share, err := s.admit(c, len(job.Transforms))
	if err != nil {
		return nil, nil, err
	}
	for _, p := range job.Transforms {
		if err := s.compileFirst(c, p); err != nil {
			return nil, nil, err
		}
	}
	task := &worker.Task{Workers: share.workers, Memory: int64(share.memory), Apply: &worker.Apply{
		Query: []byte(c.r.URL.RawQuery), Owner: s.modules(c).Owner, Allow: slices.Concat(s.Allow, asked),
		MaxBytes: int64(s.Limits.BodyBytes), SpareTime: time.Duration(s.Limits.QueryTime)}}
	return task, job, nil
}

func (s *Server) sql(c *call) error {
	body, err := io.ReadAll(c)
	single, singleErr := c.flag("single")
	plain, plainErr := c.flag("plain")
	if err = cmp.Or(err, singleErr, plainErr); err != nil {
		return err
	}
	var q struct{ SQL, To, Route string }
	// No statement starts with a brace, and curl calls whatever it sends a form.
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		err = decodeJSON(body, &q)
	} else if q.SQL, err = config.Decode(body); err != nil {
		err = failure(http.StatusBadRequest, "the body: %v", err)
	}
	to, route := strings.ToLower(cmp.Or(c.query.Get("to"), q.To, "json")), router.Route(strings.ToLower(cmp.Or(c.query.Get("route"), q.Route, "auto")))
	switch {
	case err != nil:
		return err
	case strings.TrimSpace(q.SQL) == "":
		return failure(http.StatusBadRequest, `send the statements as the body, or as {"sql": "..."}`)
	case route != router.Auto && route != router.Native && route != router.OLTP:
		return failure(http.StatusBadRequest, "the route must be auto, native or oltp, not %.40q", route)
	}
	share, err := s.admit(c, 1) // a mapping may have one
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(c.ctx, time.Duration(s.Limits.QueryTime),
		failure(http.StatusUnprocessableEntity, "the statements ran past the server's limit of %s; narrow them with WHERE or LIMIT", s.Limits.QueryTime))
	defer cancel()
	task := &worker.Task{Workers: share.workers, Memory: int64(share.memory),
		SQL: &worker.SQL{Script: q.SQL, To: to, Route: route, OneResult: to == "parquet" || single, Plain: plain, Discreet: c.who.Role != token.Admin}}
	return s.run(ctx, c, task, contentOf(to, ""), false)
}
