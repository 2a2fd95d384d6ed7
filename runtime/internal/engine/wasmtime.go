//go:build cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64))

package engine

import (
	"regexp"
	"sync"

	"github.com/bytecodealliance/wasmtime-go/v44"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/wasi"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

func nativeEngines() []Engine { return []Engine{wasmtimeEngine{}} }

type wasmtimeEngine struct{}

func (wasmtimeEngine) Name() string            { return "wasmtime" }
func (wasmtimeEngine) Needs() rewrite.Options  { return rewrite.Options{} }
func (wasmtimeEngine) SavesThroughFiles() bool { return false }
func (wasmtimeEngine) Version() string {
	return versionOf("github.com/bytecodealliance/wasmtime-go/v44")
}

// The engine and the linker hold no guest's state, so a process has one of each.
var (
	sharedEngine = sync.OnceValue(newWasmtime)
	sharedLinker = sync.OnceValues(newLinker)
)

// newWasmtime leaves epochs off: they cannot stop one call among several, as a
// cancelled context must, and they do not reach bulk operations.
func newWasmtime() *wasmtime.Engine {
	c := wasmtime.NewConfig()
	c.SetCraneliftOptLevel(wasmtime.OptLevelSpeed)
	c.SetWasmThreads(false)
	c.SetWasmRelaxedSIMD(false)
	c.SetWasmMultiMemory(false)
	c.SetWasmMemory64(false)
	c.SetWasmTailCall(false)
	c.SetWasmGC(false)
	c.SetWasmFunctionReferences(false)
	c.SetWasmWideArithmetic(false)
	c.SetWasmComponentModel(false)
	return wasmtime.NewEngineWithConfig(c)
}

func newLinker() (*wasmtime.Linker, error) {
	linker := wasmtime.NewLinker(sharedEngine())
	for _, f := range wasi.Funcs {
		err := linker.FuncNew(wasm.WASI, f.Name, wasmtimeType(f.Type), func(c *wasmtime.Caller, values []wasmtime.Val) ([]wasmtime.Val, *wasmtime.Trap) {
			i := c.Data().(*wasmtimeInstance)
			args := make([]uint64, len(values))
			for n, v := range values {
				if f.Type.Params[n] == wasm.I64 {
					args[n] = uint64(v.I64())
				} else {
					args[n] = uint64(uint32(v.I32()))
				}
			}
			errno, err := i.host.Call(f, i.view(c), args)
			return []wasmtime.Val{wasmtime.ValI32(int32(errno))}, i.stop(err)
		})
		if err != nil {
			return nil, err
		}
	}
	event := wasmtimeType(wasm.FuncType{Params: string(rune(wasm.I32))})
	return linker, linker.FuncNew(rewrite.HostModule, rewrite.HostFunc, event, func(c *wasmtime.Caller, values []wasmtime.Val) ([]wasmtime.Val, *wasmtime.Trap) {
		i := c.Data().(*wasmtimeInstance)
		return nil, i.stop(i.host.Event(uint32(values[0].I32())))
	})
}

func wasmtimeType(t wasm.FuncType) *wasmtime.FuncType {
	list := func(types string) (out []*wasmtime.ValType) {
		for _, b := range []byte(types) {
			kind := wasmtime.KindI32
			if b == wasm.I64 {
				kind = wasmtime.KindI64
			}
			out = append(out, wasmtime.NewValType(kind))
		}
		return out
	}
	return wasmtime.NewFuncType(list(t.Params), list(t.Results))
}

func (wasmtimeEngine) Compile(m *wasm.Module, save bool) (Code, []byte, error) {
	module, err := wasmtime.NewModule(sharedEngine(), rewrite.Encode(m))
	if err != nil {
		return nil, nil, err
	}
	var saved []byte
	if save {
		saved, _ = module.Serialize() // without it there is merely no caching
	}
	return wasmtimeCode{module}, saved, nil
}

func (wasmtimeEngine) Restore(saved []byte) (Code, error) {
	module, err := wasmtime.NewModuleDeserialize(sharedEngine(), saved)
	if err != nil {
		return nil, err
	}
	return wasmtimeCode{module}, nil
}

type wasmtimeCode struct{ module *wasmtime.Module }

func (c wasmtimeCode) Close() { c.module.Close() }

func (c wasmtimeCode) Instantiate(host Host, maxPages uint32) (Instance, error) {
	linker, err := sharedLinker()
	if err != nil {
		return nil, err
	}
	i := &wasmtimeInstance{host: host, funcs: map[string]*wasmtime.Func{}}
	i.store = wasmtime.NewStoreWithData(sharedEngine(), i)
	i.store.Limiter(int64(maxPages)*wasm.PageSize, wasm.MaxTableSlots, 1, 1, 1)
	if i.instance, err = linker.Instantiate(i.store, c.module); err != nil {
		i.Close()
		return nil, newTrap(err.Error(), nil, wasmtimeFrame)
	}
	i.memory = i.instance.GetExport(i.store, abi.ExportMemory).Memory()
	return i, nil
}

type wasmtimeInstance struct {
	host     Host
	store    *wasmtime.Store
	instance *wasmtime.Instance
	memory   *wasmtime.Memory
	funcs    map[string]*wasmtime.Func
	stopped  error
}

var wasmtimeFrame = regexp.MustCompile(`<wasm function (\d+)>`)

func (i *wasmtimeInstance) Call(export string, args ...uint32) (uint64, error) {
	f := i.funcs[export]
	if f == nil {
		f = i.instance.GetFunc(i.store, export)
		i.funcs[export] = f
	}
	values := make([]any, len(args))
	for n, a := range args {
		values[n] = int32(a)
	}
	result, err := f.Call(i.store, values...)
	if err != nil {
		t := newTrap(err.Error(), i.stopped, wasmtimeFrame)
		// The error keeps the module's code mapped until it is closed.
		if c, ok := err.(interface{ Close() }); ok {
			c.Close()
		}
		return 0, t
	}
	if n, ok := result.(int32); ok {
		return uint64(uint32(n)), nil
	}
	n, _ := result.(int64)
	return uint64(n), nil
}

func (i *wasmtimeInstance) stop(err error) *wasmtime.Trap {
	if i.stopped = err; err == nil {
		return nil
	}
	return wasmtime.NewTrap("stopped by the host")
}

func (i *wasmtimeInstance) view(store wasmtime.Storelike) []byte { return i.memory.UnsafeData(store) }
func (i *wasmtimeInstance) Memory() []byte                       { return i.view(i.store) }
func (i *wasmtimeInstance) Close()                               { i.store.Close() }
