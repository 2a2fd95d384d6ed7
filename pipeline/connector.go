package pipeline

import (
	"context"
	"io"
	"path/filepath"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

// Source is where rows come from. Its methods are called from one goroutine.
type Source interface {
	// Streams returns the tables that it reads.
	Streams() []changelog.Stream
	// Read hands over its input in order until that ends, ctx ends or emit
	// fails. emit blocks while the job is behind. Read is called at most once.
	Read(ctx context.Context, emit func(Chunk) error) error
	Close() error
}

// Chunk is a piece of a source's input, about a batch in size.
type Chunk struct {
	// Decode turns it into rows. It is called once, on any goroutine, beside
	// that of other chunks, so the costly work belongs here and not in Read.
	// Its values fit their types; the job checks NOT NULL and update pairs.
	Decode func() ([]changelog.Part, error)
	// Progress is the share of the input read so far, from 0 to 1; 0 if unknown.
	Progress float64
	// Position is set by a Resumable source if the job may commit after this
	// chunk. It is called, if at all, after Decode and before the next commit, and
	// returns what Resume needs to go on from there. People are shown its first line.
	Position func() []byte
	// CaughtUp says that the source has now given all that it held when the job
	// began. A rebuild commits nothing before that, or the source's end.
	CaughtUp bool
	// Expect makes the chunk a question, with nothing else set. emit returns the answer.
	Expect *Expectation
}

// Expectation asks whether the rows that the job keeps for a Partial stream, after all earlier chunks, are as the source has them.
type Expectation struct {
	Stream int
	// Batch has rows of the stream's table. For each one's key, the job must keep a row with the same values in Columns.
	Batch   *changelog.Batch
	Columns []int
	// Mismatch is what emit returns if it does not.
	Mismatch error
}

// Sink is where rows go. Its methods are called from one goroutine: Open, any
// number of Writes, Flush, Commit, and always Close. With Setup.Periodic there
// are many rounds of Writes, Flush and Commit.
type Sink interface {
	// Open is the first call that may change anything: planning never makes it.
	Open(ctx context.Context) error
	// Write takes the next rows of one of its streams, and may keep b.
	Write(ctx context.Context, stream int, b *changelog.Batch) error
	// Flush does whatever may still fail before Commit, so that a job with
	// several sinks seldom commits only some.
	Flush(ctx context.Context) error
	// Commit makes what was written visible and durable.
	Commit(ctx context.Context) error
	// Close discards whatever was not committed.
	Close() error
}

// Encoder is a Sink that can do the costly part of Write in parallel.
type Encoder interface {
	// Encode is called from many goroutines, after Open. The function that it
	// returns is called in Write's place, in order, or never if the job fails.
	Encode(stream int, b *changelog.Batch) (write func(context.Context) error, err error)
}

// FileUser is a Source or Sink on local files. The planner uses it to refuse a
// job that would overwrite its own input, or write one file twice.
type FileUser interface {
	// Files returns the paths that it reads or writes.
	Files() []string
}

// SourcePlugin makes a kind of source available to jobs.
type SourcePlugin struct {
	Name, Help string
	Options    []abi.Option
	// Open finds out the source's tables. It consumes nothing that Read would miss.
	Open func(ctx context.Context, s *Setup) (Source, error)
	// Release, if set, drops what the source keeps for the job on its server.
	Release func(ctx context.Context, s *Setup) error
}

// SinkPlugin makes a kind of sink available to jobs.
type SinkPlugin struct {
	Name, Help string
	Options    []abi.Option
	// Plan checks that the sink can take the streams, and changes nothing.
	Plan func(ctx context.Context, s *Setup, streams []changelog.Stream) (Sink, error)
	// Saved is set if the sinks are Checkpointers. It returns the checkpoint last
	// committed for Setup.Job and Setup.Label, or nil. It is called before Plan.
	// errors.ErrUnsupported says that with these options the sink keeps none.
	Saved func(ctx context.Context, s *Setup) ([]byte, error)
	// Replaces is set if the sinks replace their output in a job that keeps no
	// position. Such a job is right as it is, so Saved does not make it keep one.
	Replaces bool
}

// Setup is what a plugin is told about its place in a job.
type Setup struct {
	// Job is the job's name, or else its file's absolute path. Label tells the
	// plugin from the others of its role.
	Job, Label string
	// Streaming has a source follow its input, rather than stop at its end.
	Streaming bool
	// Batch has a source stop at its end, even one that follows its input by default.
	Batch bool
	// Periodic tells a sink that it will be committed as the job goes. Resumed
	// tells it that an earlier run has committed, so that it must keep what it holds.
	Periodic, Resumed bool
	// Resumable tells a sink that the job keeps its position.
	Resumable bool
	// Stored is the checkpoint in the job's store, or nil. It is for a SinkPlugin.Saved that finds none of its own.
	Stored []byte
	// Endless tells a sink that the job goes on until it is stopped.
	Endless bool
	// Running is set if the job is planned in order to run, and not only to be shown.
	Running bool
	// History is for a source that keeps something for the job on its server, to tell whose that is.
	// It may be called from Resume and Release. It is nil outside a job.
	History func(context.Context) (History, error)
	// Ahead tells a sink that it has made schema changes that a slower one has not.
	// Its streams are as they were before them, and its first Evolve may be their sum.
	Ahead bool
	// Rebuild tells a sink to replace all that it holds, at its first commit.
	Rebuild bool
	// Shared is one map for all the plugins of a plan, for use while planning.
	Shared map[string]any
	// Options have been checked against the plugin's.
	Options abi.Map
	// Output is the name of a source's stream, or "".
	Output string
	// Dir is where relative paths start; "" is the working folder.
	Dir string
	// SeaTunnel is set for a .conf job, which gets SeaTunnel's defaults where ours differ.
	SeaTunnel bool
	// Parallelism is the job's env.parallelism, at least 1. It does not set the workers.
	Parallelism int
	// BatchRows is the size that chunks should aim for.
	BatchRows int
	Types     catalog.Aliases
	Stdin     io.Reader
	Stdout    io.Writer
	// Warn reports something that does not stop the job. It is never nil.
	Warn func(error)
}

// History is what a job's store and sinks show of its earlier runs.
type History struct {
	// Store tells the job in this store from the same job in any other.
	Store string
	// Positions are those of the source that they hold, including any that a rebuild sets aside.
	Positions [][]byte
	// Reset is set if the job has been reset in this store.
	Reset bool
}

// Path resolves a path from the job's options.
func (s *Setup) Path(path string) string {
	if filepath.IsAbs(path) || path == "-" || path == "" {
		return path
	}
	return filepath.Join(s.Dir, path)
}
