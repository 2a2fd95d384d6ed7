package server

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/supervisor"
)

const (
	watchEvery = 500 * time.Millisecond
	// lettersBytes of dead letters are sent at a time.
	lettersBytes = 64 << 10
)

var (
	submitParameters = []string{"name", "format", "dir", "i", "rebuild"}
	// hoconBlock matches the start of a block as only HOCON writes it.
	hoconBlock = regexp.MustCompile(`(?m)^\s*(env|source|transform|sink)\s*(=\s*)?[{\[]`)
)

// Swapped is the answer to a swap.
type Swapped struct {
	Swap supervisor.SwapKind `json:"swap"`
	supervisor.Status
}

// submission reads a job file, or a JSON object that has one as its text. The parameters beat either.
func submission(c *call) (sub supervisor.Submission, err error) {
	body, err := io.ReadAll(c)
	if err != nil {
		return sub, err
	}
	// The text is stored as JSON, which would change any byte that is not UTF-8.
	if sub.Text, err = config.Decode(body); err != nil {
		return sub, failure(http.StatusBadRequest, "the body: %v", err)
	}
	var wrapper struct{ Text *string }
	switch body = []byte(sub.Text); {
	case json.Unmarshal(body, &wrapper) == nil && wrapper.Text != nil:
		err = decodeJSON(body, &sub)
	case json.Valid(body):
		sub.Format = "json"
	}
	if sub.Format == "" && hoconBlock.MatchString(sub.Text) {
		sub.Format = "conf"
	}
	sub.Name, sub.Format, sub.Dir = cmp.Or(c.query.Get("name"), sub.Name), cmp.Or(c.query.Get("format"), sub.Format), cmp.Or(c.query.Get("dir"), sub.Dir)
	for _, assignment := range c.query["i"] {
		key, value, ok := strings.Cut(assignment, "=")
		if !ok || key == "" {
			return sub, failure(http.StatusBadRequest, "i takes key=value")
		}
		if sub.Variables == nil {
			sub.Variables = map[string]string{}
		}
		sub.Variables[key] = value
	}
	return sub, err
}

func (s *Server) submitJob(c *call) error {
	sub, err := submission(c)
	rebuild, flagErr := c.flag("rebuild")
	if err = cmp.Or(err, flagErr); err != nil {
		return err
	}
	status, err := s.jobs.Submit(c.ctx, sub, rebuild)
	if err != nil {
		return err
	}
	return c.reply(http.StatusCreated, status)
}

func (s *Server) listJobs(c *call) error { return c.reply(http.StatusOK, s.jobs.List(c.ctx)) }

// onJob returns the handler for an action that answers with the job's status.
func onJob(action func(ctx context.Context, name string) (supervisor.Status, error)) func(*call) error {
	return func(c *call) error {
		status, err := action(c.ctx, c.r.PathValue("name"))
		if err != nil {
			return err
		}
		return c.reply(http.StatusOK, status)
	}
}

func (s *Server) removeJob(c *call) error {
	reset, err := c.flag("reset")
	if err != nil {
		return err
	}
	name := c.r.PathValue("name")
	if err = s.jobs.Remove(c.ctx, name, reset); err == nil {
		s.jobMetrics.Forget(name)
	}
	return c.done(err)
}

func (s *Server) swapJob(c *call) error {
	var o supervisor.SwapOptions
	rebuild, err := c.flag("rebuild")
	if err = cmp.Or(err, c.decode(&o)); err != nil {
		return err
	}
	o.Rebuild = o.Rebuild || rebuild
	kind, status, err := s.jobs.Swap(c.ctx, c.r.PathValue("name"), o)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, Swapped{kind, status})
}

// sendLines sends more of an answer in JSON Lines.
func (c *call) sendLines(lines []byte) error {
	if c.status == 0 {
		c.Header().Set("Content-Type", "application/x-ndjson")
		c.WriteHeader(http.StatusOK)
	}
	_, err := c.Write(lines)
	return err
}

// watchJob sends the job's status until it has stopped running.
func (s *Server) watchJob(c *call) error {
	for {
		status, err := s.jobs.Get(c.ctx, c.r.PathValue("name"))
		if err != nil {
			return err
		}
		line, err := json.Marshal(status)
		if err == nil {
			err = c.sendLines(append(line, '\n'))
		}
		if err != nil || status.State != supervisor.Running || c.r.Method == http.MethodHead {
			return err
		}
		select {
		case <-time.After(watchEvery):
		case <-s.stopping.Done():
			return errStopping
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		}
	}
}

func (s *Server) jobLogs(c *call) error {
	after, err := c.number("after")
	if err != nil {
		return err
	}
	lines, err := s.jobs.Logs(c.r.PathValue("name"), int64(after))
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, lines)
}

func (s *Server) deadLetters(c *call) error {
	limit, err := c.number("limit")
	if err != nil {
		return err
	}
	var lines []byte
	var sendErr error
	err = s.jobs.DeadLetters(c.r.PathValue("name"), func(letter json.RawMessage) bool {
		if lines = append(append(lines, letter...), '\n'); len(lines) > lettersBytes {
			lines, sendErr = lines[:0], c.sendLines(lines)
		}
		limit--
		return sendErr == nil && limit != 0
	})
	if err = cmp.Or(err, sendErr); err != nil {
		return err
	}
	return c.sendLines(lines)
}

func (s *Server) replayJob(c *call) error {
	// A client that leaves must not stop it halfway.
	summary, err := s.jobs.Replay(context.WithoutCancel(c.ctx), c.r.PathValue("name"))
	switch {
	case err == nil:
		return c.reply(http.StatusOK, summary)
	case statusOf(err) == 0:
		return failure(http.StatusUnprocessableEntity, "%v", err)
	}
	return err
}
