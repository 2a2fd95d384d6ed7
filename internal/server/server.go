// Package server is the HTTP API. openapi.yaml specifies it, and docs/server.md is its manual.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/metrics"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/server/token"
	"github.com/millrace-project/millrace/internal/server/worker"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/supervisor"
)

const (
	headerTime     = 10 * time.Second
	keepAliveTime  = 2 * time.Minute
	maxHeaderBytes = 128 << 10
	// shutdownGrace is how long requests may go on once the server is told to stop.
	shutdownGrace = 10 * time.Second
)

// Config sets up a Server.
type Config struct {
	// Runner and Home must be of one folder, and outlive the server.
	Runner *runner.Runner
	Home   *store.Home
	// Worker is a command that calls worker.Serve, with the options of Runner.
	Worker []string
	// AdminToken, if set, stands in for the stored token named admin.
	AdminToken string
	// Allow lists the capabilities that the guests of any request may have.
	Allow  []string
	Limits Limits
	// Warn receives the faults that are the server's own.
	Warn func(error)
}

// Server answers requests. It must be closed.
type Server struct {
	Config
	mux     *http.ServeMux
	tokens  token.Store
	workers *worker.Pool
	gate    *gate
	jobs    *supervisor.Supervisor
	metrics *counters
	// jobMetrics are labelled with names and paths, so they need a token.
	jobMetrics metrics.Jobs
	failures   failures
	// compiled has the built-ins' names and the modules' hashes that are known to be in the compile cache.
	compiled sync.Map
	// stopping ends when the server begins to shut down.
	stopping   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// New returns a server, and starts the jobs that were running when the home's last one ended.
func New(ctx context.Context, c Config) (*Server, error) {
	if err := c.Limits.settle(c.Runner.Config()); err != nil {
		return nil, err
	}
	s := &Server{Config: c, tokens: token.Store{Home: c.Home}, workers: &worker.Pool{Command: c.Worker}, gate: newGate(c.Limits), metrics: newCounters()}
	var err error
	if s.jobs, err = supervisor.Open(ctx, c.Runner.With(func(c *executor.Config) { c.Progress = s.jobMetrics.Observe }), c.Home); err != nil {
		return nil, err
	}
	s.stopping, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.mux = s.newMux()
	// So that no request waits for them to be compiled. One that needs them reports what is wrong.
	s.background.Go(func() { _, _ = s.builtins(s.stopping) })
	return s, nil
}

// FirstToken makes an admin token and returns its secret, unless the server has one.
func (s *Server) FirstToken(ctx context.Context) (secret string, err error) {
	tokens, err := s.tokens.List(ctx)
	if err != nil || s.AdminToken != "" || slices.ContainsFunc(tokens, func(t token.Token) bool { return t.Role == token.Admin }) {
		return "", err
	}
	issued, err := s.tokens.Create(ctx, token.Request{Name: token.First, Role: token.Admin})
	if err != nil {
		return "", err
	}
	return issued.Secret, nil
}

// Serve answers requests until ctx ends, and then lets those that have begun finish. secure may be nil.
func (s *Server) Serve(ctx context.Context, listener net.Listener, secure *tls.Config) error {
	requests, cutShort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cutShort(nil)
	web := &http.Server{Handler: s, TLSConfig: secure, BaseContext: func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: headerTime, IdleTimeout: keepAliveTime, MaxHeaderBytes: maxHeaderBytes, ErrorLog: log.New(warner(s.Warn), "", 0)}
	ended := make(chan error, 1)
	go func() {
		if secure != nil {
			ended <- web.ServeTLS(listener, "", "")
		} else {
			ended <- web.Serve(listener)
		}
	}()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	s.stop()
	defer time.AfterFunc(shutdownGrace, func() { cutShort(errStopping) }).Stop()
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace+time.Second)
	defer cancel()
	if web.Shutdown(patience) != nil {
		return web.Close()
	}
	return nil
}

type warner func(error)

func (w warner) Write(line []byte) (int, error) {
	w(errors.New(strings.TrimSpace(string(line))))
	return len(line), nil
}

// Close stops the workers, and has the jobs commit.
func (s *Server) Close() error {
	s.stop()
	s.background.Wait()
	s.workers.Close()
	return s.jobs.Close()
}
