package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/server/token"
	"github.com/millrace-project/millrace/internal/suggest"
)

// call is one request and its answer. As a Reader it is the request's body, and as a Writer the response's.
type call struct {
	*link
	// ctx also ends when the token is revoked.
	ctx   context.Context
	r     *http.Request
	query url.Values
	// who and account are nil on an open route.
	who     *token.Token
	account *account
	// status is 0 until the header is sent.
	status int
	// log has what guests printed, for an error's answer.
	log []string
	// cleanups run when the answer is complete, last to first.
	cleanups []func()
}

func (c *call) onEnd(f func()) { c.cleanups = append(c.cleanups, f) }

// answer takes a request through its route's checks and handler.
func (s *Server) answer(w http.ResponseWriter, r *http.Request, route route) {
	start := time.Now()
	c := &call{link: newLink(w, r, route.maxBody, time.Duration(s.Limits.StallTime)), ctx: r.Context(), r: r}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	err := s.handle(c, route)
	broken := err != nil && c.status != 0
	if broken {
		s.failures.add(c, s.explain(c, err))
	} else if err != nil {
		c.refuse(s.explain(c, err))
	}
	s.metrics.count(route.pattern, c.status, broken, time.Since(start))
	if broken {
		// The client has had a 200, and must not take what it got for the whole.
		panic(http.ErrAbortHandler)
	}
	c.finish()
}

func (s *Server) handle(c *call, route route) (err error) {
	defer func() {
		if err != nil && c.ctx.Err() != nil && !isProblem(err) {
			err = context.Cause(c.ctx)
		}
		for _, f := range slices.Backward(c.cleanups) {
			f()
		}
		if errors.Is(err, context.Canceled) {
			err = cmp.Or(c.fault, err) // net/http cancels the context when a read fails
		}
	}()
	if route.roles != nil {
		if err := s.authorize(c, route.roles); err != nil {
			return err
		}
	}
	if c.r.ContentLength > int64(route.maxBody) && route.maxBody != noBody {
		return errTooLarge(route.maxBody)
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); !slices.Equal(route.parameters, ownParameters) {
		if err != nil {
			return failure(http.StatusBadRequest, "the query is not URL-encoded: %v", err)
		}
		for name := range c.query {
			if !slices.Contains(route.parameters, name) {
				return failure(http.StatusBadRequest, "this route has no parameter %.40q%s", name, suggest.Hint(name, route.parameters))
			}
		}
	}
	return route.handle(c)
}

// WriteHeader sends the header.
func (c *call) WriteHeader(status int) {
	c.status = status
	c.writeHeader(status)
}

// send answers with a whole body.
func (c *call) send(status int, contentType string, body []byte) error {
	c.Header().Set("Content-Type", contentType)
	c.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c.WriteHeader(status)
	_, err := c.Write(body)
	return err
}

// reply answers with JSON.
func (c *call) reply(status int, value any) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return c.send(status, "application/json", body.Bytes())
}

// done answers with nothing, unless there is an error.
func (c *call) done(err error) error {
	if err == nil {
		c.WriteHeader(http.StatusNoContent)
	}
	return err
}

// decode reads a JSON body. An empty one leaves value as it is.
func (c *call) decode(value any) error {
	body, err := io.ReadAll(c)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	return decodeJSON(body, value)
}

func decodeJSON(body []byte, value any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(value)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("it has an unexpected %s at %q", wrong.Value, wrong.Field)
	} else if err == nil && decoder.More() {
		err = errors.New("more follows the object")
	}
	if err != nil {
		return failure(http.StatusBadRequest, "the body is not the JSON that /openapi.yaml describes: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// flag returns a parameter that is true if it has no value, and false if it is not given.
func (c *call) flag(name string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(c.query.Get(name), strconv.FormatBool(c.query.Has(name))))
	if err != nil {
		return false, failure(http.StatusBadRequest, "%s must be true or false, not %.40q", name, c.query.Get(name))
	}
	return on, nil
}

// number returns a parameter that is a count, or 0 if it is not given.
func (c *call) number(name string) (int, error) {
	n, err := strconv.Atoi(c.query.Get(name))
	if c.query.Has(name) && (err != nil || n < 0) {
		return 0, failure(http.StatusBadRequest, "%s must be a whole number, not %.40q", name, c.query.Get(name))
	}
	return n, nil
}
