package engine

import (
	"context"
	"fmt"
	"regexp"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/wasi"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

type wazeroEngine struct{}

func (wazeroEngine) Name() string           { return "wazero" }
func (wazeroEngine) Version() string        { return versionOf("github.com/tetratelabs/wazero") }
func (wazeroEngine) Needs() rewrite.Options { return rewrite.Options{WatchStack: true} }

// wazeroCode has a wazero runtime of its own, since wazero's cache folder is
// fixed for a runtime.
type wazeroCode struct {
	runtime wazero.Runtime
	cache   wazero.CompilationCache
	module  wazero.CompiledModule
}

// compileWazero uses dir, unless it is empty, as wazero's own cache. It compiles
// on one goroutine, so that a panic in the compiler can be recovered.
func compileWazero(binary []byte, dir string) (_ *wazeroCode, err error) {
	ctx, c := context.Background(), &wazeroCode{}
	config := wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2).WithDebugInfoEnabled(false)
	if dir != "" {
		if c.cache, err = wazero.NewCompilationCacheWithDir(dir); err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(c.cache)
	}
	c.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the compiler failed: %v", r)
		}
		if err != nil {
			c.Close()
		}
	}()
	if c.module, err = c.runtime.CompileModule(ctx, binary); err != nil {
		return nil, err
	}
	if err = c.link(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

type instanceKey struct{}

// link defines the imports. Each costs a compilation, so only those in use are defined.
func (c *wazeroCode) link(ctx context.Context) error {
	used := map[string]bool{}
	for _, f := range c.module.ImportedFunctions() {
		_, name, _ := f.Import()
		used[name] = true
	}
	system := c.runtime.NewHostModuleBuilder(wasm.WASI)
	for _, f := range wasi.Funcs {
		if !used[f.Name] {
			continue
		}
		system.NewFunctionBuilder().WithGoFunction(api.GoFunc(func(ctx context.Context, stack []uint64) {
			i := ctx.Value(instanceKey{}).(*wazeroInstance)
			errno, err := i.host.Call(f, i.Memory(), stack)
			i.stop(err)
			stack[0] = uint64(errno)
		}), []api.ValueType(f.Type.Params), []api.ValueType(f.Type.Results)).Export(f.Name)
	}
	if _, err := system.Instantiate(ctx); err != nil {
		return err
	}
	_, err := c.runtime.NewHostModuleBuilder(rewrite.HostModule).NewFunctionBuilder().
		WithGoFunction(api.GoFunc(func(ctx context.Context, stack []uint64) {
			i := ctx.Value(instanceKey{}).(*wazeroInstance)
			i.stop(i.stacks.check())
			i.stop(i.host.Event(uint32(stack[0])))
		}), []api.ValueType{api.ValueTypeI32}, nil).Export(rewrite.HostFunc).Instantiate(ctx)
	return err
}

func (c *wazeroCode) Close() {
	_ = c.runtime.Close(context.Background())
	if c.cache != nil {
		_ = c.cache.Close(context.Background())
	}
}

func (c *wazeroCode) Instantiate(host Host, maxPages uint32) (Instance, error) {
	memory, err := newLinearMemory(uint64(maxPages) * wasm.PageSize)
	if err != nil {
		return nil, fmt.Errorf("reserve guest memory: %w", err)
	}
	i := &wazeroInstance{host: host, memory: memory, funcs: map[string]api.Function{}}
	i.ctx = context.WithValue(context.Background(), instanceKey{}, i)
	ctx := experimental.WithMemoryAllocator(i.ctx,
		experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return memory }))
	i.module, err = c.runtime.InstantiateModule(ctx, c.module, wazero.NewModuleConfig().WithName("").WithStartFunctions())
	if err != nil {
		memory.release()
		return nil, newTrap(err.Error(), nil, wazeroFrame)
	}
	return i, nil
}

type wazeroInstance struct {
	ctx     context.Context
	host    Host
	module  api.Module
	memory  *linearMemory
	funcs   map[string]api.Function
	stacks  wazeroStacks
	stopped error
}

var wazeroFrame = regexp.MustCompile(`\t\.\$(\d+)\(`)

func (i *wazeroInstance) Call(export string, args ...uint32) (uint64, error) {
	f := i.funcs[export]
	if f == nil {
		f = i.module.ExportedFunction(export)
		if err := i.stacks.add(f); err != nil {
			return 0, &Trap{Cause: err}
		}
		i.funcs[export] = f
	}
	stack := make([]uint64, len(args)+1)
	for n, a := range args {
		stack[n] = uint64(a)
	}
	if err := f.CallWithStack(i.ctx, stack); err != nil {
		return 0, newTrap(err.Error(), i.stopped, wazeroFrame)
	}
	// No instance is kept with more than it may have, however soon it came back.
	if err := i.stacks.check(); err != nil {
		return 0, &Trap{Cause: err}
	}
	if results := f.Definition().ResultTypes(); len(results) == 1 && results[0] == api.ValueTypeI32 {
		return uint64(uint32(stack[0])), nil
	}
	return stack[0], nil
}

// stop unwinds the guest, in the way that wazero offers to host functions.
func (i *wazeroInstance) stop(err error) {
	if i.stopped = err; err != nil {
		panic(err)
	}
}

func (i *wazeroInstance) Memory() []byte { return i.memory.buf[:len(i.memory.buf):len(i.memory.buf)] }

func (i *wazeroInstance) Close() {
	_ = i.module.Close(i.ctx)
	i.memory.release()
}
