package server

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/server/token"
)

// recheckTime is how long a request that has begun may outlive its token.
const recheckTime = time.Second

var errRevoked = failure(http.StatusUnauthorized, "the token is unknown, or has been revoked")

// authorize finds the call's token, and ends the call's context if that is revoked.
func (s *Server) authorize(c *call, roles []token.Role) (err error) {
	scheme, secret, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return failure(http.StatusUnauthorized, "send a token, in the header Authorization: Bearer TOKEN")
	}
	if c.who, err = s.identify(c.ctx, secret); err != nil {
		return err
	}
	if !slices.Contains(roles, c.who.Role) {
		needed := string(roles[0])
		for _, role := range roles[1:] {
			needed += " or " + string(role)
		}
		return failure(http.StatusForbidden, "this needs the role %s, and the token %s has the role %s", needed, c.who.Name, c.who.Role)
	}
	ctx, cancel := context.WithCancelCause(c.ctx)
	c.ctx = ctx
	c.onEnd(func() { cancel(nil) })
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(recheckTime):
				if _, err := s.identify(ctx, secret); isProblem(err) {
					cancel(err)
				}
			}
		}
	}()
	return s.gate.enter(c)
}

func (s *Server) identify(ctx context.Context, secret string) (*token.Token, error) {
	if s.AdminToken != "" && token.Same(secret, s.AdminToken) {
		return &token.Token{Name: token.First, Role: token.Admin}, nil
	}
	who, err := s.tokens.Find(ctx, secret)
	if err == nil && (who == nil || s.replaced(who.Name)) {
		return nil, errRevoked
	}
	return who, err
}

// replaced reports whether a stored token of that name gives way to Config.AdminToken.
func (s *Server) replaced(name string) bool {
	return s.AdminToken != "" && strings.EqualFold(name, token.First)
}

var errFromEnvironment = failure(http.StatusConflict, "the token admin is the server's MILLRACE_TOKEN; change that, and restart the server")

func (s *Server) whoami(c *call) error {
	return c.reply(http.StatusOK, struct {
		Name   string     `json:"name"`
		Role   token.Role `json:"role"`
		Allow  []string   `json:"allow"`
		Limits Limits     `json:"limits"`
	}{c.who.Name, c.who.Role, append([]string{}, s.Allow...), s.Limits})
}

func (s *Server) listTokens(c *call) error {
	tokens, err := s.tokens.List(c.ctx)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, slices.DeleteFunc(tokens, func(t token.Token) bool { return s.replaced(t.Name) }))
}

func (s *Server) createToken(c *call) error {
	var q token.Request
	if err := c.decode(&q); err != nil {
		return err
	}
	if s.replaced(q.Name) {
		return errFromEnvironment
	}
	issued, err := s.tokens.Create(c.ctx, q)
	if err != nil {
		return err
	}
	return c.reply(http.StatusCreated, issued)
}

func (s *Server) revokeToken(c *call) error {
	name := c.r.PathValue("name")
	if s.replaced(name) {
		return errFromEnvironment
	}
	return c.done(s.tokens.Revoke(c.ctx, name))
}
