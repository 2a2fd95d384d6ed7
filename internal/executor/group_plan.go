package executor

import (
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/pipeline"
)

// GroupPlan is what a source that reads topics learns of its job, once the sinks are planned.
type GroupPlan struct {
	// Tables and Position are the source's, as the job last left them. Position is nil if it saved none.
	Tables   []*catalog.Table
	Position []byte
	// Sinks counts those of every kind.
	Sinks int
	// Copies is set if the rows go only to topics, through no transform.
	Copies bool
	// NeedsAll is set if a job without a position has none of the earlier rows, which a table or its state would need.
	NeedsAll bool
	// Untouched says which columns of a stream reach a sink's stream as they are. It may be called while chunks are worked on.
	Untouched func(stream int, sink pipeline.Sink, sinkStream int) []bool
}
