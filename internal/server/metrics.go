package server

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// counters are open to anyone, so no label has a name that a user chose.
type counters struct {
	registry         *prometheus.Registry
	requests, broken *prometheus.CounterVec
	seconds          *prometheus.HistogramVec
	rows             prometheus.Counter
	running, memory  prometheus.Gauge
}

func newCounters() *counters {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("millrace_", registry))
	return &counters{
		registry: registry,
		requests: add.NewCounterVec(prometheus.CounterOpts{Name: "http_requests_total", Help: "Requests answered."}, []string{"route", "code"}),
		broken:   add.NewCounterVec(prometheus.CounterOpts{Name: "http_broken_streams_total", Help: "Answers that failed after they had begun."}, []string{"route"}),
		seconds:  add.NewHistogramVec(prometheus.HistogramOpts{Name: "http_request_seconds", Help: "Time from a request's header to its answer's end."}, []string{"route"}),
		rows:     add.NewCounter(prometheus.CounterOpts{Name: "apply_rows_read_total", Help: "Rows read by the applies that succeeded."}),
		running:  add.NewGauge(prometheus.GaugeOpts{Name: "requests_running", Help: "Requests that count against the limit on requests."}),
		memory:   add.NewGauge(prometheus.GaugeOpts{Name: "memory_reserved_bytes", Help: "Memory that the running requests may use."}),
	}
}

func (m *counters) count(route string, status int, broken bool, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	if m.seconds.WithLabelValues(route).Observe(took.Seconds()); broken {
		m.broken.WithLabelValues(route).Inc()
	}
}

func (m *counters) reserve(requests float64, memory Size) {
	m.running.Add(requests)
	m.memory.Add(float64(memory))
}

func (m *counters) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
