// Package engine puts wasmtime and wazero behind one interface. An engine runs
// rewritten modules and bounds their memory and stack; time is the Host's business.
package engine

import (
	"errors"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/wasi"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// Engine compiles modules. It is safe for concurrent use.
type Engine interface {
	Name() string
	Version() string
	// Needs says what the rewrite must add for this engine.
	Needs() rewrite.Options
	// SavesThroughFiles reports whether saving and restoring use the temporary folder.
	SavesThroughFiles() bool
	// Compile compiles a rewritten module. With save, it also returns what
	// Restore takes, or nil if that cannot be had.
	Compile(m *wasm.Module, save bool) (code Code, saved []byte, err error)
	// Restore loads what Compile saved. It runs whatever it is given, so the
	// caller must have checked it. The result does not refer to saved.
	Restore(saved []byte) (Code, error)
}

// Code is a compiled module. It is safe for concurrent use, and is closed
// after its instances.
type Code interface {
	// Instantiate runs no guest code. maxPages is at least the module's initial
	// memory, and below wasm.MaxPages.
	Instantiate(host Host, maxPages uint32) (Instance, error)
	Close()
}

// Instance is a running module, for one goroutine at a time.
type Instance interface {
	// Call calls an export that gives one integer or none. Its error is a *Trap.
	Call(export string, args ...uint32) (uint64, error)
	// Memory returns a view, valid until the next Call or Close.
	Memory() []byte
	Close()
}

// Host answers an instance's imports. An error stops the guest.
type Host interface {
	Call(f *wasi.Func, mem []byte, args []uint64) (uint32, error)
	Event(event uint32) error
}

// All returns the engines in this build, the default first.
func All() []Engine { return append(nativeEngines(), wazeroEngine{}) }

// errStackOverflow is the cause of a trap in a guest that recursed too deeply.
var errStackOverflow = errors.New("stack overflow")

// Trap is a call that did not return.
type Trap struct {
	// Cause is the Host's error, or says what the guest did.
	Cause error
	// Frames are function indexes, innermost first.
	Frames []int
}

func (t *Trap) Error() string { return t.Cause.Error() }
func (t *Trap) Unwrap() error { return t.Cause }

// causes gives each trap one wording, whichever engine's phrase is found.
var causes = []struct {
	cause   error
	phrases []string
}{
	{errStackOverflow, []string{"stack overflow", "call stack exhausted"}},
	{errors.New("executed an unreachable instruction"), []string{"unreachable"}},
	{errors.New("out of bounds memory access"), []string{"out of bounds memory access"}},
	{errors.New("integer divide by zero"), []string{"integer divide by zero"}},
	{errors.New("integer overflow"), []string{"integer overflow"}},
	{errors.New("invalid conversion to integer"), []string{"invalid conversion to integer"}},
	{errors.New("invalid table access"), []string{"table access", "uninitialized element"}},
	{errors.New("indirect call type mismatch"), []string{"indirect call type mismatch"}},
}

// newTrap reads an engine's report, which is the only place where both give
// frames for every kind of trap. The guest has no say in that text, since a
// rewritten module has no names.
func newTrap(report string, stopped error, frame *regexp.Regexp) *Trap {
	const maxFrames = 32
	t := &Trap{Cause: stopped}
	for _, match := range frame.FindAllStringSubmatch(report, maxFrames) {
		if index, err := strconv.Atoi(match[1]); err == nil {
			t.Frames = append(t.Frames, index)
		}
	}
	if stopped != nil {
		return t
	}
	for _, c := range causes {
		for _, phrase := range c.phrases {
			if strings.Contains(report, phrase) {
				t.Cause = c.cause
				return t
			}
		}
	}
	t.Cause = errors.New(report)
	return t
}

// versionOf returns the version of a dependency. Where the build does not
// record it, the engines' own checks still refuse another version's code.
func versionOf(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == path {
				return dep.Version
			}
		}
	}
	return "unknown"
}
