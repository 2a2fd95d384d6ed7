// Package kafka reads and writes Kafka topics.
package kafka

import "github.com/millrace-project/millrace/pipeline"

// The plugins.
var (
	Source pipeline.SourcePlugin
	Sink   pipeline.SinkPlugin
)
