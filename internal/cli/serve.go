package cli

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/aliases"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/server"
	"github.com/millrace-project/millrace/internal/server/worker"
)

// shortToken is the length below which an admin token could be guessed.
const shortToken = 16

func environmentToken() string { return strings.TrimSpace(os.Getenv("MILLRACE_TOKEN")) }

func serveCommand(t *terminal) *cli.Command {
	limits := server.DefaultLimits()
	return &cli.Command{
		Name:  "serve",
		Usage: "serve the HTTP API and the web page",
		Description: "MILLRACE_TOKEN sets the admin token. Without it, one is made at the first start and printed once.\n" +
			"`millrace token create` makes tokens for authors and readers.",
		Flags: append(limitFlags(&limits),
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:8686", EnvVars: []string{"MILLRACE_LISTEN"}, Usage: "the `ADDRESS`; port 0 takes a free one"},
			&cli.StringFlag{Name: "tls-cert", Usage: "serve HTTPS, with the PEM certificates in `FILE`"},
			&cli.StringFlag{Name: "tls-key", Usage: "the `FILE` of the certificate's private key"},
			&cli.StringFlag{Name: "allow", Usage: "grant the guests of every request these `CAPABILITIES`: clock, random"},
			&cli.BoolFlag{Name: "worker", Hidden: true}),
		Action: func(c *cli.Context) error {
			if err := noArguments(c); err != nil {
				return err
			}
			home := homeOf(c)
			defer home.Close()
			return withRunner(c, t, func(r *runner.Runner) error {
				if c.Bool("worker") {
					worker.Serve(r, &aliases.Registry{Home: home, ExtensionDir: c.String("extension-dir")})
				}
				return serve(c, t, server.Config{Runner: r, Home: home, Limits: limits, AdminToken: environmentToken(),
					Warn: func(err error) { t.log(slog.LevelWarn, "warning: ", err.Error()) }})
			}, func(o *runner.Options) { o.Progress, o.Stdin = nil, strings.NewReader("") })
		},
	}
}

func limitFlags(l *server.Limits) []cli.Flag {
	const category = "Limits"
	count := func(name string, n *int, usage string) cli.Flag {
		return &cli.IntFlag{Name: name, Category: category, Value: *n, Destination: n, Usage: usage}
	}
	amount := func(name string, value cli.Generic, usage string) cli.Flag {
		return &cli.GenericFlag{Name: name, Category: category, Value: value, Usage: usage}
	}
	return []cli.Flag{
		amount("max-body", &l.BodyBytes, "the `SIZE` of an apply's body, as sent and once decompressed"),
		amount("max-module", &l.ModuleBytes, "the `SIZE` of an upload"),
		count("max-requests", &l.Requests, "`N` applies, queries and uploads at once"),
		count("max-requests-per-token", &l.TokenRequests, "`N` of those for one token; always fewer than all"),
		count("max-compiles", &l.Compiles, "`N` compilations at once; one for each token"),
		count("max-transforms", &l.Transforms, "`N` transforms in a request"),
		count("max-versions", &l.Versions, "`N` versions of modules for each author"),
		amount("max-stored", &l.StoredBytes, "the `SIZE` of all one author's modules"),
		amount("max-memory", &l.Memory, "the `SIZE` of the memory of all requests; one token may use half"),
		amount("request-memory", &l.RequestMemory, "the `SIZE` of one request's memory, beside that of its guests"),
		amount("queue-timeout", &l.QueueTime, "the `TIME` that a request waits for room before a 429"),
		amount("query-timeout", &l.QueryTime, "the `TIME` of one request's statements, or of its slow rows"),
		amount("stall-timeout", &l.StallTime, "the `TIME` that a client may neither send nor receive"),
	}
}

func serve(c *cli.Context, t *terminal, config server.Config) (err error) {
	if config.Allow, err = allowed(c); err != nil {
		return err
	}
	if config.Worker, err = workerCommand(c); err != nil {
		return err
	}
	secure, err := tlsConfig(c)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.String("listen"))
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	s, err := server.New(c.Context, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if secret, err := s.FirstToken(c.Context); err != nil {
		return err
	} else if secret != "" {
		t.say("The admin token, which is shown only this once: %s", secret)
	}
	scheme, exposed := "https", !listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	if secure == nil {
		if scheme = "http"; exposed {
			config.Warn(errors.New("other machines can reach this address, and tokens and rows cross the network in the clear; give --tls-cert and --tls-key"))
		}
	}
	if n := len(config.AdminToken); exposed && n > 0 && n < shortToken {
		config.Warn(fmt.Errorf("MILLRACE_TOKEN is short enough to guess; use at least %d random characters", shortToken))
	}
	t.say("Listening on %s://%s", scheme, listener.Addr())
	if err := s.Serve(c.Context, listener, secure); err != nil {
		return failed{err}
	}
	return nil
}

// workerCommand returns this program as a worker, with the global flags that it was given.
func workerCommand(c *cli.Context) ([]string, error) {
	self, err := os.Executable()
	command := []string{self, "serve", "--worker"}
	for _, flag := range globalFlags() {
		if name := flag.Names()[0]; c.String(name) != "" {
			command = append(command, "--"+name+"="+c.String(name))
		}
	}
	return command, err
}

func tlsConfig(c *cli.Context) (*tls.Config, error) {
	switch cert, key := c.String("tls-cert"), c.String("tls-key"); {
	case cert == "" && key == "":
		return nil, nil
	case cert == "" || key == "":
		return nil, usageError(c, "give both --tls-cert and --tls-key")
	default:
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
	}
}
