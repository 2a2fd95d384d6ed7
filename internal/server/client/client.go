// Package client calls a Millrace server.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
)

const maxErrorBytes = 1 << 20

// ErrBroken marks an answer that began, and did not end.
var ErrBroken = errors.New("the server broke off its answer, so the output is incomplete")

// Error is a server's refusal.
type Error struct {
	Status  int
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// Client is safe for concurrent use.
type Client struct {
	base, token string
	http        *http.Client
}

// New returns a client of the server at a URL. caFile, if not "", has the certificates to trust.
func New(address, token, caFile string) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("the server's URL must be like http://127.0.0.1:8686 or https://host")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if caFile != "" {
		certificates, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		if transport.TLSClientConfig = (&tls.Config{RootCAs: x509.NewCertPool()}); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("%s has no PEM certificate", caFile)
		}
	}
	// Following a redirect could turn a change into a GET, which would pass for success.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{strings.TrimRight(u.String(), "/"), strings.TrimSpace(token), &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

// Local reports whether the server is at a loopback address, and so is likely to see this machine's files.
func (c *Client) Local() bool {
	u, _ := url.Parse(c.base) // New has parsed it
	return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}

// Request is a call of a route.
type Request struct {
	Method string
	// Path has the parts after /v1, as they are.
	Path  []string
	Query url.Values
	// Ordered has further parameters, each encoded as name=value, whose order matters.
	Ordered []string
	// Body is bytes, an io.Reader, a value to send as JSON, or nil.
	Body any
}

// Open returns a successful answer, whose body the caller must close.
func (c *Client) Open(ctx context.Context, q Request) (*http.Response, error) {
	target := c.base + "/v1"
	for _, part := range q.Path {
		target += "/" + url.PathEscape(part)
	}
	if query := strings.Join(append([]string{q.Query.Encode()}, q.Ordered...), "&"); query != "" {
		target += "?" + query
	}
	var body io.Reader
	contentType := "application/octet-stream"
	switch given := q.Body.(type) {
	case nil:
	case io.Reader:
		body = given
	case []byte:
		body = bytes.NewReader(given)
	default:
		text, err := json.Marshal(given)
		if err != nil {
			return nil, err
		}
		body, contentType = bytes.NewReader(text), "application/json"
	}
	request, err := http.NewRequestWithContext(ctx, q.Method, target, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", contentType)
	response, err := c.http.Do(request)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach the server at %s: %w", c.base, failure.Err)
	} else if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	refusal := &Error{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(refusal) != nil || refusal.Message == "" {
		refusal.Message = fmt.Sprintf("%s answers %s; check that it is a Millrace server, and whether it wants http or https", c.base, response.Status)
	}
	return nil, refusal
}

// Do decodes a successful answer into reply, unless that is nil, and returns its status.
func (c *Client) Do(ctx context.Context, q Request, reply any) (status int, err error) {
	response, err := c.Open(ctx, q)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if reply != nil {
		if err := json.NewDecoder(response.Body).Decode(reply); err != nil {
			return 0, fmt.Errorf("the answer of %s is not a Millrace server's: %w", c.base, err)
		}
	}
	return response.StatusCode, nil
}

// Copy writes a successful answer to out as it comes, and returns its headers and trailers together.
func (c *Client) Copy(ctx context.Context, q Request, out io.Writer) (said http.Header, err error) {
	response, err := c.Open(ctx, q)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	_, err = io.Copy(out, answer{response.Body})
	if request := response.Header.Get("Millrace-Request"); errors.Is(err, ErrBroken) && request != "" {
		if why, unknown := Call[Error](ctx, c, http.MethodGet, nil, "failures", request); unknown == nil {
			err = fmt.Errorf("%w: %s", ErrBroken, why.Message)
		}
	}
	if err != nil {
		return nil, err
	}
	for name, values := range response.Trailer {
		response.Header[name] = append(response.Header[name], values...)
	}
	return response.Header, nil
}

// answer tells the faults of reading from those of writing.
type answer struct{ io.Reader }

func (a answer) Read(p []byte) (int, error) {
	n, err := a.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w (%w)", ErrBroken, err)
	}
	return n, err
}
