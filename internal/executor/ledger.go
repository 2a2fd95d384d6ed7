package executor

import (
	"context"

	"github.com/millrace-project/millrace/internal/changes"
)

// Ledger keeps what jobs need in order to resume, beyond what their sinks keep.
type Ledger interface {
	// Claim fails if the job is running already.
	Claim(ctx context.Context, job string) (release func(), err error)
	// Identify returns what tells a claimed job from the same job in any other ledger. It outlasts a reset.
	Identify(job string) (string, error)
	// Load returns the zero record for a job that it does not know. It changes nothing.
	Load(ctx context.Context, job string) (JobRecord, error)
	Save(ctx context.Context, r JobRecord) error
	// OpenState returns a lineage's state as it was committed with version, and
	// empty for version 0. With no job, the state is temporary.
	OpenState(ctx context.Context, job, lineage string, version int64) (State, error)
}

// JobRecord is a job's entry in a Ledger.
type JobRecord struct {
	Job string
	// Generation rises when the job is reset. Checkpoints of earlier ones are
	// void, wherever they are kept.
	Generation int64
	// Checkpoint is the latest, or nil. ReadStatus describes it.
	Checkpoint []byte
}

// State is what a job keeps per key.
type State interface {
	changes.State
	// Commit makes it durable under a version, before the sinks commit. The
	// version before stays available until the next change is written out.
	// A temporary state is emptied instead.
	Commit(version int64) error
	// Settled says that the sinks have committed, so other lineages may go.
	Settled()
	Close() error
}
