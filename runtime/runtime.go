// Package runtime is the sandbox. It admits a WebAssembly module, compiles it
// on wasmtime or wazero, runs it under limits that are always on, and checks
// all that it returns. docs/sandbox.md lists the limits.
//
// A Runtime loads a Module; a Module, given an input table, prepares a
// Transform; a Transform maps batches. All three are safe for concurrent use.
package runtime

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/runtime/internal/cache"
	"github.com/millrace-project/millrace/runtime/internal/engine"
)

const maxCacheBytes = 1 << 30

// Config sets up a Runtime.
type Config struct {
	// Engine is one of Engines; or "" or "auto", for the first of them.
	Engine string
	// CacheDir is where compiled code is kept, in a private folder named
	// "compiled". If it is empty or cannot be used, nothing is kept.
	CacheDir string
	// Compiler is a command that compiles modules in a process of its own.
	Compiler []string
}

// Engines returns the engines in this build, the default first.
func Engines() []string {
	var names []string
	for _, e := range engine.All() {
		names = append(names, e.Name())
	}
	return names
}

// Runtime compiles and runs modules on one engine.
type Runtime struct {
	engine engine.Engine
	cache  func() *cache.Cache // opened by the first load

	closed atomic.Bool    // set under mu; running guests read it without
	busy   sync.WaitGroup // operations that use instances

	mu        sync.Mutex
	loads     map[string]*load // by hash
	instances map[*instance]struct{}
	spare     *instance // the last to answer describe, for a Prepare that follows
}

// New returns a Runtime, which must be closed.
func New(c Config) (*Runtime, error) {
	i := slices.Index(Engines(), c.Engine)
	switch {
	case c.Engine == "" || c.Engine == "auto":
		i = 0
	case i < 0 && c.Engine == "wasmtime":
		return nil, errors.New("this build has no wasmtime, which needs cgo and a platform that it supports; use --engine wazero")
	case i < 0:
		return nil, suggest.Unknown("engine", c.Engine, append([]string{"auto"}, Engines()...))
	}
	return &Runtime{
		engine: engine.All()[i],
		cache: sync.OnceValue(func() *cache.Cache {
			if c.CacheDir == "" {
				return nil
			}
			return cache.Open(filepath.Join(c.CacheDir, "compiled"), maxCacheBytes)
		}),
		loads:     map[string]*load{},
		instances: map[*instance]struct{}{},
	}, nil
}

// Engine returns the name of the engine in use.
func (r *Runtime) Engine() string { return r.engine.Name() }

// Close stops the guests that are running, waits for them, and frees all
// modules and transforms. Later calls on those fail with ErrClosed.
func (r *Runtime) Close() error {
	r.mu.Lock()
	again := r.closed.Swap(true)
	r.mu.Unlock()
	if again {
		return nil
	}
	r.busy.Wait()

	r.mu.Lock()
	instances, loads := slices.Collect(maps.Keys(r.instances)), r.loads
	r.loads, r.spare = nil, nil
	r.mu.Unlock()
	for _, i := range instances {
		i.close()
	}
	for _, l := range loads {
		if l.program != nil {
			l.program.code.Close()
		}
	}
	return nil
}

// enter keeps Close waiting until busy.Done is called. It reports false if it is too late.
func (r *Runtime) enter() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed.Load() {
		return false
	}
	r.busy.Add(1)
	return true
}

// swapSpare leaves i, which may be nil, in place of the spare instance.
func (r *Runtime) swapSpare(i *instance) *instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, r.spare = r.spare, i
	return i
}
