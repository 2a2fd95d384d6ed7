package wasmtests

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	goruntime "runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/millrace-project/millrace/runtime"
)

// footprint is what the process holds.
type footprint struct{ residentKiB, virtualKiB, mappings, goroutines, files int }

func measure(t *testing.T) (f footprint) {
	debug.FreeOSMemory()
	if _, err := fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))(t)), &f.virtualKiB, &f.residentKiB); err != nil {
		t.Fatal(err)
	}
	f.virtualKiB *= os.Getpagesize() >> 10
	f.residentKiB *= os.Getpagesize() >> 10
	f.mappings = bytes.Count(must(os.ReadFile("/proc/self/maps"))(t), []byte("\n"))
	f.goroutines, f.files = goruntime.NumGoroutine(), len(must(os.ReadDir("/proc/self/fd"))(t))
	return f
}

func TestRestartsLeakNothing(t *testing.T) {
	const (
		warmUp, cycles = 1_000, 10_000
		exit           = `(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))`
		// Each instance touches 32 KiB, so that even one in ten would show.
		touch = "(memory.fill (i32.const 32768) (i32.const 1) (i32.const 32768))"
	)
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		inRows := func(code string, kind error) func() {
			o := runtime.Options{CallTimeout: time.Minute}
			if errors.Is(kind, runtime.ErrTimeout) {
				o.CallTimeout = time.Microsecond
			}
			tr := prepare(t, r, splice(t, exit, ";; @start", touch, ";; @rows", code), oneNumber, o)
			in := numbers(t, 13)
			return func() {
				out, err := tr.Map(t.Context(), in)
				if err == nil && len(out.Errors) > 0 {
					err = out.Errors[0].Err
				}
				wantError(t, err, kind, "")
			}
		}
		inSetup := func(place, code string, kind error) func() {
			m, q := must(r.Load(t.Context(), "guest.wasm", splice(t, exit, place, touch+code)))(t), request(t, oneNumber)
			return func() {
				_, err := m.Prepare(t.Context(), q, runtime.Options{CallTimeout: time.Minute})
				wantError(t, err, kind, "")
			}
		}
		trap := inRows("(unreachable)", runtime.ErrTrap)
		faults := []func(){
			trap, trap, trap,
			inRows("(call $exit (i32.const 1))", runtime.ErrTrap),
			inRows("(drop (i32.load (i32.const -8)))", runtime.ErrTrap),
			inRows("(return (i64.const -1))", runtime.ErrBadOutput),
			inRows("(loop $again (br $again))", runtime.ErrTimeout),
			inSetup(";; @start", "(unreachable)", runtime.ErrTrap),
			inSetup(";; @initialize", "(call $exit (i32.const 0))", runtime.ErrTrap),
			inSetup(";; @table", "(unreachable)", runtime.ErrTrap),
		}
		run := func(n int) footprint {
			for i := range n {
				faults[i%len(faults)]()
			}
			return measure(t)
		}
		before, after := run(warmUp), run(cycles)
		t.Logf("before: %+v", before)
		t.Logf("after:  %+v", after)
		// The slack is for the threads and arenas that Go and malloc may add. One
		// sort of fault that leaked its instances would hold 32 MiB, and reserve 128 GiB.
		if after.residentKiB > before.residentKiB+16<<10 || after.virtualKiB > before.virtualKiB+2<<20 ||
			after.mappings > before.mappings+100 || after.goroutines > before.goroutines || after.files > before.files {
			t.Errorf("%d restarts left something behind", cycles)
		}
	})
}

// Each instance reserves at least its limit, so one that is left shows in the address space.
func TestInstancesAreFreed(t *testing.T) {
	o := runtime.Options{Memory: 1 << 30, CallTimeout: time.Minute}
	for _, engine := range runtime.Engines() {
		r, before := open(t, engine, ""), measure(t)
		wantNone := func(when string) {
			t.Helper()
			if left := measure(t).virtualKiB - before.virtualKiB; left > 1<<19 {
				t.Fatalf("%s: %d KiB are still reserved %s", engine, left, when)
			}
		}
		prepare(t, r, answering(t, "table", "drop_table: true"), oneNumber, o)
		wantNone("for a transform that needs no rows")

		m := must(r.Load(t.Context(), "guest.wasm", splice(t, "", ";; @rows", "(unreachable)")))(t)
		must(m.Describe(t.Context(), "a", o))(t)
		must(m.Describe(t.Context(), "", o))(t)
		must(m.Describe(t.Context(), "b", o))(t)
		tr := must(m.Prepare(t.Context(), request(t, oneNumber), o))(t)
		wantOutput(t, tr, numbers(t, 1, 13, 3), "0:2 2:6 !1")
		tr.Close()
		wantNone("after spares were passed over, and a batch was split")

		closing := o
		closing.Log = func(string) { tr.Close() }
		tr = prepare(t, r, splice(t, `(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
			(data (i32.const 2048) "\08\08\00\00\01\00\00\00a")`,
			";; @rows", "(drop (call $write (i32.const 1) (i32.const 2048) (i32.const 1) (i32.const 2100)))"), oneNumber, closing)
		wantOutput(t, tr, numbers(t, 13), "0:26")
		wantNone("for a transform that was closed during a call")

		prepare(t, r, splice(t, ""), oneNumber, o)
		r.Close()
		wantNone("after the runtime was closed")
	}
}
