package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/server/token"
	"github.com/millrace-project/millrace/internal/server/worker"
	"github.com/millrace-project/millrace/internal/supervisor"
)

// problem is an error whose words are for the client. It is also the body of the answer.
type problem struct {
	status  int
	Message string   `json:"error"`
	Log     []string `json:"log,omitempty"`
}

func (p *problem) Error() string { return p.Message }

func failure(status int, format string, args ...any) *problem {
	return &problem{status: status, Message: fmt.Sprintf(format, args...)}
}

func isProblem(err error) bool { return errors.As(err, new(*problem)) }

// statusClientLeft is nginx's code for an answer that nobody waits for. It shows only in metrics.
const statusClientLeft = 499

var (
	errStopping   = failure(http.StatusServiceUnavailable, "the server is shutting down; try again")
	errClientLeft = failure(statusClientLeft, "the client has gone")
)

func errTooLarge(limit Size) error {
	return failure(http.StatusRequestEntityTooLarge, "the body is over this route's limit of %s", limit)
}

// statuses has the kinds of error that are the client's doing.
var statuses = []struct {
	kind   error
	status int
}{
	{supervisor.ErrNotFound, http.StatusNotFound},
	{supervisor.ErrRefused, http.StatusBadRequest},
	{supervisor.ErrConflict, http.StatusConflict},
	{registry.ErrNotFound, http.StatusNotFound},
	{registry.ErrRefused, http.StatusBadRequest},
	{registry.ErrNotOwner, http.StatusForbidden},
	{registry.ErrConflict, http.StatusConflict},
	{registry.ErrFull, http.StatusRequestEntityTooLarge},
	{token.ErrInvalid, http.StatusBadRequest},
	{token.ErrExists, http.StatusConflict},
	{token.ErrNotFound, http.StatusNotFound},
	{context.Canceled, statusClientLeft},
}

// statusOf returns 0 for an error of no such kind.
func statusOf(err error) int {
	for _, known := range statuses {
		if errors.Is(err, known.kind) {
			return known.status
		}
	}
	return 0
}

var faultStatuses = map[worker.Fault]int{
	worker.Refused:   http.StatusBadRequest,
	worker.Failed:    http.StatusUnprocessableEntity,
	worker.Forbidden: http.StatusForbidden,
	worker.TooLarge:  http.StatusRequestEntityTooLarge,
}

// explain returns what the client is told of an error. Of one that is the server's, that is nothing.
func (s *Server) explain(c *call, err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if e, ok := errors.AsType[*worker.Error](err); ok {
		return &problem{faultStatuses[e.Fault], e.Message, c.log}
	}
	if status := statusOf(err); status != 0 {
		return failure(status, "%v", err)
	}
	s.Warn(fmt.Errorf("%s %s: %w", c.r.Method, c.r.URL.Path, err))
	return failure(http.StatusInternalServerError, "the server has failed; its log says why")
}

func (c *call) refuse(p *problem) {
	switch p.status {
	case http.StatusUnauthorized:
		c.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.Header().Set("Retry-After", "1")
	}
	_ = c.reply(p.status, p) // there is nobody else to tell
}
