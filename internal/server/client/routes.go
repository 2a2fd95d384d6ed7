package client

import (
	"context"
	"net/http"

	"github.com/millrace-project/millrace/internal/server/token"
	"github.com/millrace-project/millrace/internal/store"
)

// Call returns the JSON answer of a route. body is as in Request.
func Call[T any](ctx context.Context, c *Client, method string, body any, path ...string) (reply T, err error) {
	_, err = c.Do(ctx, Request{Method: method, Path: path, Body: body}, &reply)
	return reply, err
}

// Delete removes what a path names.
func (c *Client) Delete(ctx context.Context, path ...string) error {
	_, err := c.Do(ctx, Request{Method: http.MethodDelete, Path: path}, nil)
	return err
}

// Modules is a server's registry, with the methods of server.Modules.
type Modules struct{ *Client }

// Add uploads a module.
func (c Modules) Add(ctx context.Context, name string, wasm []byte) (m *store.Module, created bool, err error) {
	status, err := c.Do(ctx, Request{Method: http.MethodPut, Path: []string{"modules", name}, Body: wasm}, &m)
	return m, status == http.StatusCreated, err
}

// List returns the modules that the token may see.
func (c Modules) List(ctx context.Context) ([]*store.Module, error) {
	return Call[[]*store.Module](ctx, c.Client, http.MethodGet, nil, "modules")
}

// Show returns one module.
func (c Modules) Show(ctx context.Context, ref string) (*store.Module, error) {
	return Call[*store.Module](ctx, c.Client, http.MethodGet, nil, "modules", ref)
}

// Rollback moves a name to a version or, for 0, to the one before.
func (c Modules) Rollback(ctx context.Context, name string, to int) (*store.Module, error) {
	return Call[*store.Module](ctx, c.Client, http.MethodPost, map[string]int{"version": to}, "modules", name, "rollback")
}

// Remove removes a name, or one version.
func (c Modules) Remove(ctx context.Context, ref string) error { return c.Delete(ctx, "modules", ref) }

// Tokens is a server's tokens, with the methods of token.Store.
type Tokens struct{ *Client }

// Create makes a token.
func (c Tokens) Create(ctx context.Context, q token.Request) (*token.Issued, error) {
	return Call[*token.Issued](ctx, c.Client, http.MethodPost, q, "tokens")
}

// List returns the valid tokens.
func (c Tokens) List(ctx context.Context) ([]token.Token, error) {
	return Call[[]token.Token](ctx, c.Client, http.MethodGet, nil, "tokens")
}

// Revoke ends a token.
func (c Tokens) Revoke(ctx context.Context, name string) error { return c.Delete(ctx, "tokens", name) }
