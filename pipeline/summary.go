package pipeline

import "time"

// Role is a stage's part in a job.
type Role string

// The roles.
const (
	SourceRole    Role = "source"
	TransformRole Role = "transform"
	SinkRole      Role = "sink"
)

// Progress is how far a running job has come.
type Progress struct {
	// Job is the job's ID.
	Job string
	// Summary is valid only during the call.
	Summary *Summary
	// Share is how much of the current source has been read, from 0 to 1; 0 if unknown.
	Share float64
	// EventTime is when the last change that was written happened at its source, if known.
	EventTime time.Time
	// Lag returns the age of the oldest change that is read and not yet committed, or 0 if there is
	// none. It may be kept and called from any goroutine, and rises while a sink is blocked.
	Lag func() time.Duration
}

// Summary is the counts and timings of a run.
type Summary struct {
	// RowsRead includes the records that could not be read.
	RowsRead int64 `json:"rows_read"`
	// RowsWritten adds up all sinks.
	RowsWritten int64 `json:"rows_written"`
	RowsFailed  int64 `json:"rows_failed"`
	// UpdatesDeleted counts the updates whose new row failed, and which so deleted the old one downstream.
	UpdatesDeleted int64 `json:"updates_turned_into_deletes"`
	// DeletesIgnored counts the deletes of keys that were never seen.
	DeletesIgnored int64 `json:"deletes_ignored"`
	SchemaChanges  int64 `json:"schema_changes"`
	Commits        int64 `json:"commits"`
	Reconnects     int64 `json:"reconnects"`
	// Rebalances counts the times that a consumer group has assigned this worker its partitions.
	Rebalances int64 `json:"rebalances,omitempty"`
	// Lag counts the offsets in them that it has yet to process.
	Lag int64 `json:"lag,omitempty"`
	// Resumed is set if the run went on from a saved position.
	Resumed bool           `json:"resumed"`
	Seconds float64        `json:"seconds"`
	Engine  string         `json:"engine"`
	Stages  []StageSummary `json:"stages"`
}

// StageSummary is one stage's part of a Summary.
type StageSummary struct {
	Name       string `json:"name"`
	Role       Role   `json:"role"`
	RowsIn     int64  `json:"rows_in"`
	RowsOut    int64  `json:"rows_out"`
	RowsFailed int64  `json:"rows_failed"`
	// Kinds splits RowsOut.
	Kinds KindCounts `json:"kinds"`
	// Seconds is a transform's time, added up over the workers.
	Seconds float64 `json:"seconds,omitempty"`
}

// KindCounts counts rows by kind.
type KindCounts struct {
	Insert       int64 `json:"+I"`
	UpdateBefore int64 `json:"-U"`
	UpdateAfter  int64 `json:"+U"`
	Delete       int64 `json:"-D"`
}
