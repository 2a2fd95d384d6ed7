package cli

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/metrics"
)

func metricsFlag() cli.Flag {
	return &cli.StringFlag{Name: "metrics", EnvVars: []string{"MILLRACE_METRICS"},
		Usage: "serve Prometheus metrics at `ADDRESS`, such as 127.0.0.1:9464"}
}

// serveMetrics starts the server that --metrics asks for, if any.
func serveMetrics(c *cli.Context, t *terminal) (stop func(), err error) {
	address := c.String("metrics")
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	jobs := &metrics.Jobs{}
	t.observe = jobs.Observe
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", jobs.Handler())
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = web.Serve(listener) }() // it ends only when it is closed
	t.say("Metrics are at http://%s/metrics", listener.Addr())
	return func() { _ = web.Close() }, nil
}
