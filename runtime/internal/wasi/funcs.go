package wasi

import (
	"strings"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// Func is one function of WASI preview 1.
type Func struct {
	Name string
	Type wasm.FuncType
	run  handler
}

type handler func(s *Shim, mem memory, args []uint64) errno

// Funcs lists all of WASI preview 1, so that any program links.
var Funcs = []*Func{
	define("args_get", "ii", always(success)),
	define("args_sizes_get", "ii", noEntries),
	define("clock_res_get", "ii", clockResolution),
	define("clock_time_get", "iIi", (*Shim).clockTime),
	define("environ_get", "ii", always(success)),
	define("environ_sizes_get", "ii", noEntries),
	define("fd_advise", "iIIi", always(badDescriptor)),
	define("fd_allocate", "iII", always(badDescriptor)),
	define("fd_close", "i", always(badDescriptor)),
	define("fd_datasync", "i", always(badDescriptor)),
	define("fd_fdstat_get", "ii", always(badDescriptor)),
	define("fd_fdstat_set_flags", "ii", always(badDescriptor)),
	define("fd_fdstat_set_rights", "iII", always(badDescriptor)),
	define("fd_filestat_get", "ii", always(badDescriptor)),
	define("fd_filestat_set_size", "iI", always(badDescriptor)),
	define("fd_filestat_set_times", "iIIi", always(badDescriptor)),
	define("fd_pread", "iiiIi", always(badDescriptor)),
	define("fd_prestat_dir_name", "iii", always(badDescriptor)),
	define("fd_prestat_get", "ii", always(badDescriptor)),
	define("fd_pwrite", "iiiIi", always(badDescriptor)),
	define("fd_read", "iiii", always(badDescriptor)),
	define("fd_readdir", "iiiIi", always(badDescriptor)),
	define("fd_renumber", "ii", always(badDescriptor)),
	define("fd_seek", "iIii", always(badDescriptor)),
	define("fd_sync", "i", always(badDescriptor)),
	define("fd_tell", "ii", always(badDescriptor)),
	define("fd_write", "iiii", (*Shim).write),
	define("path_create_directory", "iii", always(unsupported)),
	define("path_filestat_get", "iiiii", always(unsupported)),
	define("path_filestat_set_times", "iiiiIIi", always(unsupported)),
	define("path_link", "iiiiiii", always(unsupported)),
	define("path_open", "iiiiiIIii", always(unsupported)),
	define("path_readlink", "iiiiii", always(unsupported)),
	define("path_remove_directory", "iii", always(unsupported)),
	define("path_rename", "iiiiii", always(unsupported)),
	define("path_symlink", "iiiii", always(unsupported)),
	define("path_unlink_file", "iii", always(unsupported)),
	define("poll_oneoff", "iiii", (*Shim).poll),
	procExit,
	define("proc_raise", "i", always(unsupported)),
	define("random_get", "ii", (*Shim).random),
	define("sched_yield", "", always(success)),
	define("sock_accept", "iii", always(unsupported)),
	define("sock_recv", "iiiiii", always(unsupported)),
	define("sock_send", "iiiii", always(unsupported)),
	define("sock_shutdown", "ii", always(unsupported)),
}

var procExit = &Func{Name: "proc_exit", Type: wasm.FuncType{Params: string(rune(wasm.I32))}}

// define describes a function that returns an errno. In params, i is an i32 and I an i64.
func define(name, params string, run handler) *Func {
	params = strings.Map(func(r rune) rune {
		if r == 'I' {
			return wasm.I64
		}
		return wasm.I32
	}, params)
	return &Func{name, wasm.FuncType{Params: params, Results: string(rune(wasm.I32))}, run}
}

func always(e errno) handler { return func(*Shim, memory, []uint64) errno { return e } }

// Signature returns the type of the named function.
func Signature(name string) (wasm.FuncType, bool) {
	for _, f := range Funcs {
		if f.Name == name {
			return f.Type, true
		}
	}
	return wasm.FuncType{}, false
}
