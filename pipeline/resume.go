package pipeline

import (
	"context"
	"errors"

	"github.com/millrace-project/millrace/catalog"
)

// ErrTransient marks a fault, such as a lost connection, after which the job may be started again.
var ErrTransient = errors.New("transient fault")

// Traits say how a source's input behaves.
type Traits struct {
	// Resumable is set if its chunks have positions.
	Resumable bool
	// Log is set if its input only grows, so that a job remembers its position
	// even if no sink can. A file, by contrast, is then read again.
	Log bool
	// Endless is set if Read ends only with its context.
	Endless bool
	// Evolves is set if its parts carry their Table.
	Evolves bool
}

// Resumable is a Source that can go on from where an earlier run stopped.
type Resumable interface {
	Traits() Traits
	// Resume is called before Read, in a job that keeps positions. from is where
	// to go on from, or nil for the start. furthest is the position of the sink
	// that is furthest ahead; repeats says that the records up to there will come
	// again as they did, so that it can skip them by their count.
	Resume(ctx context.Context, from, furthest []byte) (repeats bool, err error)
	// Committed says that every sink has committed up to a position. It is
	// called beside Read, on another goroutine, or after it.
	Committed(ctx context.Context, position []byte) error
}

// Checkpointer is a Sink that commits a job's position in the same transaction
// as its rows, so that each is written exactly once.
type Checkpointer interface {
	// Checkpoint is Commit, with bytes for SinkPlugin.Saved to return from then on.
	Checkpoint(ctx context.Context, checkpoint []byte) error
}

// Roller is a Sink whose committed rows may wait to appear until a file is old enough.
type Roller interface {
	// Due asks for a commit even if no row has come. It is called on any goroutine.
	Due() bool
	// End says that the next commit is the job's last, so that no row may wait.
	End()
}

// OnceCommitter is a Sink whose output may be unable to grow once it is committed.
type OnceCommitter interface {
	// CommitsOnce has the job commit only at its end, which an endless one may not.
	CommitsOnce() bool
}

// Truncater is a Sink that can empty one of its tables. For any other, a job
// turns a truncate into deletes of the rows that it remembers.
type Truncater interface {
	CanTruncate(stream int) bool
	Truncate(ctx context.Context, stream int) error
}

// Evolver is a Sink whose columns can change while a job runs.
type Evolver interface {
	// Evolve is given the difference between the sink's old and new input, in
	// order with the Writes; none is under way. All before it has been committed if
	// the job is periodic. After a crash it may be asked for a change that it has made.
	Evolve(ctx context.Context, stream int, d catalog.Diff) error
}
