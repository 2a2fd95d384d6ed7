// Package metrics shows the progress of jobs to Prometheus.
package metrics

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/millrace-project/millrace/pipeline"
)

// Jobs has the latest figures of each job. The zero value is ready, and safe for concurrent use.
type Jobs struct {
	mu   sync.Mutex
	jobs map[string]*figures
}

type figures struct {
	summary pipeline.Summary
	lag     func() time.Duration
}

// Observe records a job's progress.
func (j *Jobs) Observe(p pipeline.Progress) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.jobs == nil {
		j.jobs = map[string]*figures{}
	}
	f := j.jobs[p.Job]
	if f == nil {
		f = &figures{lag: func() time.Duration { return 0 }}
		j.jobs[p.Job] = f
	}
	f.summary = *p.Summary
	f.summary.Stages = slices.Clone(p.Summary.Stages)
	if p.Lag != nil {
		f.lag = p.Lag
	}
}

// Forget drops the figures of a job, whose name may be in any letter case.
func (j *Jobs) Forget(job string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.DeleteFunc(j.jobs, func(name string, _ *figures) bool { return strings.EqualFold(name, job) })
}

// Handler serves the figures, and those of the process.
func (j *Jobs) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(j.collect), collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (j *Jobs) collect(out chan<- prometheus.Metric) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for job, f := range j.jobs {
		// Prometheus keeps the label "job" for the target that it scrapes.
		labels := prometheus.Labels{"job_name": job}
		send := func(t prometheus.ValueType, name, help string, value float64) {
			desc := prometheus.NewDesc("millrace_"+name, help, nil, labels)
			metric, err := prometheus.NewConstMetric(desc, t, value)
			if err != nil {
				metric = prometheus.NewInvalidMetric(desc, err)
			}
			out <- metric
		}
		counter := func(name, help string, n int64) { send(prometheus.CounterValue, name+"_total", help, float64(n)) }
		s := &f.summary
		counter("rows_read", "Records read from the sources.", s.RowsRead)
		counter("rows_written", "Rows written to the sinks.", s.RowsWritten)
		counter("commits", "Commits of the sinks.", s.Commits)
		counter("reconnects", "Restarts after a lost connection.", s.Reconnects)
		counter("schema_changes", "Changes to a source's columns.", s.SchemaChanges)
		counter("rebalances", "Assignments of partitions by a Kafka consumer group.", s.Rebalances)
		send(prometheus.GaugeValue, "lag_messages", "Offsets of this worker's Kafka partitions that it has yet to process.", float64(s.Lag))
		send(prometheus.GaugeValue, "lag_seconds", "The age of the oldest change that is read and not yet committed.", f.lag().Seconds())
		for _, stage := range s.Stages {
			labels["stage"], labels["role"] = stage.Name, string(stage.Role)
			counter("stage_rows", "Rows that a stage has put out.", stage.RowsOut)
			if counter("row_errors", "Rows that failed at a stage.", stage.RowsFailed); stage.Role == pipeline.TransformRole {
				send(prometheus.CounterValue, "guest_seconds_total", "Time spent in a transform, over all workers.", stage.Seconds)
			}
		}
	}
}
