// Package pipeline describes jobs: their files, what a run reports, and the
// interfaces of sources and sinks. The root package plans and runs them.
package pipeline

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
)

// Job says what to run. LoadJob reads one from a file.
type Job struct {
	// Name is env.job.name, or "".
	Name string
	// Path is the job's file, for errors; relative paths start in its folder. It may be "".
	Path string
	// SeaTunnel makes unknown options warnings, and gives SeaTunnel's defaults.
	SeaTunnel bool
	// Streaming has sources follow their input, rather than stop at its end.
	Streaming bool
	// Batch has them stop at their end, even those that follow their input by default.
	Batch       bool
	Parallelism int
	// CheckpointInterval is how often a job that can resume commits; 0 is the default.
	CheckpointInterval time.Duration
	// RowsPerSecond caps how fast rows are read; 0 is no cap.
	RowsPerSecond int
	Errors        ErrorPolicy
	// Rebuild starts from nothing, and has the sinks replace what they hold.
	Rebuild bool
	// Additive says that each run that finishes is a load of its own: with other
	// transforms, the next starts from nothing, and adds to what the sinks hold.
	Additive bool
	// Pins say which version each stored module's name stands for, as name@version or
	// name@hash. A name without one stands for its current version.
	Pins map[string]string

	// AlsoWrites are files that the program will write, which must not be the job's own.
	AlsoWrites []string

	Sources, Transforms, Sinks []Plugin

	// Warnings are from reading the file; planning reports them.
	Warnings []error
}

// ID returns what a job is known by: its name, or else its file's absolute path.
func (j *Job) ID() string {
	if j.Name != "" || j.Path == "" {
		return j.Name
	}
	if abs, err := filepath.Abs(j.Path); err == nil {
		return abs
	}
	return j.Path
}

// Plugin is one source, transform or sink of a job.
type Plugin struct {
	// Name is a connector, a built-in transform, "Wasm", a stored module, or the path of a .wasm file.
	Name    string
	Options abi.Map
	// Inputs name the streams that it reads, as a union. With none, it reads the
	// latest output that has no name.
	Inputs []string
	// Output names its stream.
	Output string
	// Line is its place in the job's file, or 0.
	Line int
}

// ErrRow marks the error of a job that ended at one bad row, which another
// error policy would have passed.
var ErrRow = errors.New("a row failed")

// ErrorPolicy says what becomes of a row that cannot be read or transformed.
// The zero policy fails the job.
type ErrorPolicy struct {
	// Skip drops the row and goes on.
	Skip bool
	// DeadLetter is a file that receives the row. It implies Skip.
	DeadLetter string
	// Max, if not nil, fails the job when more rows than that have failed.
	Max *ErrorLimit
}

// ErrorLimit is a number of rows or, with Percent, a share of those read.
type ErrorLimit struct {
	Value   float64
	Percent bool
}

func (l ErrorLimit) String() string {
	text := strconv.FormatFloat(l.Value, 'f', -1, 64)
	if l.Percent {
		return text + "%"
	}
	return text
}

// ParseErrorPolicy reads a policy as flags and job files spell it. Each part may be "".
func ParseErrorPolicy(onError, deadLetter, maxErrors string) (ErrorPolicy, error) {
	p := ErrorPolicy{DeadLetter: deadLetter, Skip: deadLetter != "" || maxErrors != ""}
	if deadLetter == "-" {
		return p, errors.New("dead letters are kept in a file, not on standard output; give a path")
	}
	switch strings.ToLower(onError) {
	case "":
	case "skip":
		p.Skip = true
	case "fail":
		if p.Skip {
			return p, errors.New("the error policy is fail, which allows neither a dead-letter file nor a maximum of errors; use skip")
		}
	default:
		return p, fmt.Errorf("the error policy must be fail or skip, not %q", onError)
	}
	if maxErrors == "" {
		return p, nil
	}
	number, percent := strings.CutSuffix(maxErrors, "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if valid := n >= 0 && (percent && n <= 100 || !percent && n == float64(int64(n))); err != nil || !valid {
		return p, fmt.Errorf("the maximum of errors must be a count such as 10 or a share such as 0.5%%, not %q", maxErrors)
	}
	p.Max = &ErrorLimit{n, percent}
	return p, nil
}
