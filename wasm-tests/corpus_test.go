package wasmtests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime"
)

// phase is a moment in a guest's life.
type phase struct {
	name  string
	place string // in double.wat
	when  string // a condition there
	says  string // what errors call it
}

var (
	inStart      = phase{"start", "start", "", "initialisation"}
	inInitialize = phase{"initialize", "initialize", "", "initialisation"}
	inDescribe   = phase{"describe", "describe", "", abi.ExportDescribe}
	inTable      = phase{"table", "table", "", abi.ExportTable}
	inRows       = phase{"rows", "rows", "", abi.ExportMapRows}
	// The allocator tells the calls apart by their sizes. One row takes 80 bytes.
	inAllocator = []phase{
		{"alloc-describe", "alloc", "(i32.lt_u (local.get $size) (i32.const 32))", abi.ExportDescribe},
		{"alloc-table", "alloc", "(i32.gt_u (local.get $size) (i32.const 128))", abi.ExportTable},
		{"alloc-rows", "alloc", "(i32.eq (local.get $size) (i32.const 80))", abi.ExportMapRows},
	}
)

// folder is a sort of case.
type folder struct {
	name   string
	kind   string // of error, unless a case says otherwise
	phases []phase
	call   string
	extra  string // a file of further fields
}

var folders = []folder{
	{"refused", "invalid", []phase{inStart}, "(call $fault)", ""},
	{"faults", "trap", append([]phase{inStart, inInitialize, inDescribe, inTable, inRows}, inAllocator...), "(call $fault)", ""},
	{"allocators", "bad-output", inAllocator, "(return (call $fault (local.get $size)))", ""},
	{"messages", "bad-output", []phase{inDescribe, inTable}, "(call $fault)", ""},
	{"descriptions", "bad-output", []phase{inDescribe}, "(call $fault)", ""},
	{"tables", "bad-output", []phase{inTable}, "(call $fault)", ""},
	{"replies", "bad-output", []phase{inRows}, "(call $fault)", "setters.wat"},
	{"values", "row", []phase{inRows}, "(call $fault)", "setters.wat"},
}

var errorKinds = map[string]error{
	"invalid": runtime.ErrInvalidModule, "trap": runtime.ErrTrap, "memory": runtime.ErrOutOfMemory, "timeout": runtime.ErrTimeout,
	"bad-output": runtime.ErrBadOutput, "not-allowed": runtime.ErrNotAllowed,
}

const (
	// Only a guest that does real work is asked to stop, so a busy machine
	// cannot make this expire in the short calls of a well-behaved one.
	shortTimeout = 5 * time.Millisecond
	watchdog     = 3 * time.Minute
)

func TestCorpus(t *testing.T) {
	good := splice(t, "")
	for _, f := range folders {
		files := must(filepath.Glob(f.name + "/*.wat"))(t)
		if len(files) == 0 {
			t.Fatalf("%s is empty", f.name)
		}
		var extra []byte
		if f.extra != "" {
			extra = must(os.ReadFile(f.extra))(t)
		}
		for _, file := range files {
			t.Run(f.name+"/"+strings.TrimSuffix(filepath.Base(file), ".wat"), func(t *testing.T) {
				defer time.AfterFunc(watchdog, func() { panic(file + " was never stopped") }).Stop()
				c, guests := readCase(t, file), [][]byte{}
				c.kind = cmp.Or(c.kind, f.kind)
				for _, p := range f.phases {
					guests = append(guests, c.build(t, p, f.call, string(extra)))
				}
				eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
					for i, p := range f.phases {
						t.Run(p.name, func(t *testing.T) { c.run(t, r, guests[i], p) })
					}
					wantOutput(t, prepare(t, r, good, oneNumber, runtime.Options{}), numbers(t, 4), "0:8")
				})
			})
		}
	}
}

func (c *guestCase) run(t *testing.T, r *runtime.Runtime, wasm []byte, p phase) {
	m, err := r.Load(t.Context(), "guest.wasm", wasm)
	if err != nil {
		c.checkError(t, err, p)
		return
	}
	var shown logLines
	ctx, o := t.Context(), runtime.Options{CallTimeout: time.Minute, Memory: 64 << 20, Secrets: []string{"swordfish"}, Log: shown.add}
	o.Allow = strings.Fields(c.allow)
	if c.kind == "timeout" {
		if o.CallTimeout = shortTimeout; p.says == inStart.says {
			// Starting gets five seconds, so here it is the caller's deadline that stops the guest.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, shortTimeout)
			defer cancel()
		}
	}
	before := allocated()
	tr, err := m.Prepare(ctx, request(t, c.input), o)
	if err == nil {
		defer tr.Close()
		if err = c.mapRows(t, tr, p); c.kind == "none" {
			d := must(m.Describe(ctx, "", o))(t)
			shown.add(strings.ReplaceAll(d.Help+fmt.Sprint(d.Options, tr.Reply.Warnings), "\n", " "))
		}
	} else if p.says == abi.ExportMapRows {
		t.Fatalf("it failed before its rows: %v", err)
	}
	if got, limit := (allocated()-before)>>20, must(strconv.ParseUint(cmp.Or(c.host, "32"), 10, 64))(t); got > limit {
		t.Errorf("the host allocated %d MiB, more than %d", got, limit)
	}
	c.checkError(t, err, p)
	text := strings.Join(shown.take(), " ")
	if !strings.Contains(text, c.shows) || len(text) > 300<<10 || unsafeToShow(text) || strings.Contains(text, "\n") {
		t.Errorf("it showed %d bytes, starting %.200q; want %q", len(text), text, c.shows)
	}
}

// mapRows returns the error of the bad batch or of its row, after it has mapped a good one.
func (c *guestCase) mapRows(t *testing.T, tr *runtime.Transform, p phase) error {
	in, whole, rest := numbers(t, 1, 13, 3), "0:2 1:26 2:6", "0:2 2:6 !1"
	if p.name == "alloc-rows" {
		in, whole, rest = numbers(t, 13), "0:26", "!0"
	}
	out, err := tr.Map(t.Context(), in)
	if (err != nil) != (c.kind == "timeout" || c.kind == "bad-output") {
		t.Fatalf("the batch's error is %v, want %s", err, c.kind)
	}
	if err == nil {
		if len(out.Errors) > 0 {
			err, whole = out.Errors[0].Err, rest
		}
		if got, want := show(out), cmp.Or(c.output, whole); got != want {
			t.Errorf("got %q, want %q; errors: %v", got, want, out.Errors)
		}
	}
	wantOutput(t, tr, numbers(t, 4, 5), "0:8 1:10")
	return err
}

func (c *guestCase) checkError(t *testing.T, err error, p phase) {
	kind, want := errorKinds[c.kind], c.want
	_, refused := errors.AsType[abi.Refusal](err)
	switch {
	case c.kind == "none" && err == nil:
		return
	case c.kind == "timeout" && p.says == inStart.says:
		kind, want = context.DeadlineExceeded, "deadline exceeded"
	case c.kind == "timeout":
		want = strings.Replace(p.says, abi.ExportMapRows, "the row", 1) +
			" did not finish within 5ms; if it is slow rather than stuck, raise --call-timeout"
	case c.kind == "trap" && p.says != abi.ExportMapRows:
		wantError(t, err, kind, "guest.wasm: "+p.says+": ")
	case c.kind == "refusal" && refused, c.kind == "row" && !errors.Is(err, runtime.ErrTrap):
	case kind == nil:
		t.Fatalf("got the error %v, want %s", err, c.kind)
	}
	wantError(t, err, kind, want)
	if text := err.Error(); len(text) > 4<<10 || unsafeToShow(text) || strings.Count(text, "\n") != strings.Count(text, "\n  ") {
		t.Errorf("the error has %d bytes, starting %.300q", len(text), text)
	}
}

func unsafeToShow(text string) bool {
	return strings.ContainsAny(text, "\x00\a\b\r\x1b\u009b\u202e") || strings.Contains(text, "swordfish")
}

func allocated() uint64 {
	var stats goruntime.MemStats
	goruntime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

func TestStartingHasItsOwnTimeout(t *testing.T) {
	var all sync.WaitGroup
	defer all.Wait()
	for _, engine := range runtime.Engines() {
		for _, p := range []phase{inStart, inInitialize} {
			m := must(open(t, engine, "").Load(t.Context(), "guest.wasm", splice(t, "", ";; @"+p.place, "(loop $again (br $again))")))(t)
			all.Go(func() {
				_, err := m.Describe(t.Context(), "", runtime.Options{CallTimeout: time.Millisecond})
				if !errors.Is(err, runtime.ErrTimeout) || !strings.Contains(err.Error(), "initialisation did not finish within 5s") {
					t.Errorf("%s, %s: got %v", engine, p.name, err)
				}
			})
		}
	}
}
