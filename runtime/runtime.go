// Package runtime is the sandbox. It admits a WebAssembly module, compiles it
// on wasmtime or wazero, runs it under limits that are always on, and checks
// all that it returns. docs/security.md lists the limits.
//
// A Runtime loads a Module; a Module, given an input table, prepares a
// Transform; a Transform maps batches. All three are safe for concurrent use.
package runtime

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/runtime/internal/cache"
	"github.com/millrace-project/millrace/runtime/internal/engine"
)

const (
	maxCacheBytes   = 1 << 30
	maxCompilations = 4
)

// Config sets up a Runtime.
type Config struct {
	// Engine is one of Engines. "" and "auto" choose the first of them.
	Engine string
	// CacheDir is where compiled code is kept, in a private folder named
	// "compiled". If it is empty or cannot be used, nothing is kept.
	CacheDir string
	// Compiler is a command, with its arguments, that calls RunCompiler, such as
	// {"millrace", "compile"} of the same version. Each module that is not in the
	// cache is compiled by a run of it, with caps on time and memory. Without
	// it, modules are compiled in this process, where nothing can cap or stop
	// the work: set it if they come from people you do not trust.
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

	compiler []string
	turns    chan struct{} // holds a value for each compilation under way
	programs shelf

	life   context.Context // of loads; Close ends it
	end    context.CancelFunc
	closed atomic.Bool    // set under mu; running guests read it without
	busy   sync.WaitGroup // operations that use instances, or a compiler

	mu        sync.Mutex
	loads     map[string]*load // under way, by hash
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
	life, end := context.WithCancel(context.Background())
	return &Runtime{
		life: life, end: end,
		engine: engine.All()[i],
		cache: sync.OnceValue(func() *cache.Cache {
			if c.CacheDir == "" {
				return nil
			}
			return cache.Open(filepath.Join(c.CacheDir, "compiled"), maxCacheBytes)
		}),
		compiler: slices.Clone(c.Compiler),
		// With two, one slow module does not hold up all others.
		turns:     make(chan struct{}, min(max(goruntime.GOMAXPROCS(0)/2, 2), maxCompilations)),
		programs:  shelf{slots: map[string]*slot{}},
		loads:     map[string]*load{},
		instances: map[*instance]struct{}{},
	}, nil
}

// Engine returns the name of the engine in use.
func (r *Runtime) Engine() string { return r.engine.Name() }

// Close stops the guests and compilers that are running, waits for them, and
// frees all modules and transforms. Later calls on those fail with ErrClosed.
func (r *Runtime) Close() error {
	r.mu.Lock()
	again := r.closed.Swap(true)
	r.mu.Unlock()
	if again {
		return nil
	}
	r.end()
	r.busy.Wait()

	r.mu.Lock()
	instances := slices.Collect(maps.Keys(r.instances))
	r.loads, r.spare = nil, nil
	r.mu.Unlock()
	for _, i := range instances {
		i.close()
	}
	r.programs.close()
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
