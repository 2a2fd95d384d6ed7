package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime/internal/engine"
	"github.com/millrace-project/millrace/runtime/internal/guestlog"
	"github.com/millrace-project/millrace/runtime/internal/message"
	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/stopwatch"
	"github.com/millrace-project/millrace/runtime/internal/wasi"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// instance is one running copy of a guest, used by one goroutine at a time.
// After any error it must be closed.
type instance struct {
	*session
	guest engine.Instance
	shim  *wasi.Shim
	// described is the transform that it has described, if it is the spare.
	described string
	// used says that it has seen rows.
	used bool
	// lifetime is the time that it has run in all.
	lifetime time.Duration

	// ungranted is what the guest has used beyond its grants, and excused what it may read once without that counting.
	grants, ungranted, excused wasi.Grants

	output guestlog.Buffer
	log    string // what it has written since the last flush

	// The state of the running call.
	ctx     context.Context
	watch   stopwatch.Watch
	timeout time.Duration
	ran     time.Duration // once it has ended
	refused bool          // memory.grow has failed
	// strict stops the guest as soon as it uses what it was not granted.
	strict bool
}

// start returns an initialised instance. Its log is left for the caller to flush.
func (s *session) start(ctx context.Context, grants wasi.Grants) (*instance, error) {
	p := s.module.program
	if p.Memory.Min > s.pages {
		return nil, s.fail(ErrOutOfMemory, "out of memory: it needs %s to start, limit %s; raise --memory",
			sizeText(int64(p.Memory.Min)*wasm.PageSize), sizeText(s.memory))
	}
	i := &instance{session: s, grants: grants}
	i.shim = wasi.New(&i.output, grants)
	if !p.ReportsUses {
		i.shim.OnRead = i.noteUse
	}
	var err error
	if i.guest, err = p.code.Instantiate(i, s.pages); err != nil {
		return nil, s.fail(ErrInvalidModule, "it cannot be instantiated: %v", err)
	}
	r := s.module.runtime
	r.mu.Lock()
	r.instances[i] = struct{}{}
	r.mu.Unlock()

	i.begin(ctx, max(s.timeout, minSetupTimeout))
	defer i.end()
	for _, export := range p.Setup {
		if _, err := i.guest.Call(export); err != nil {
			return nil, i.abandon(i.blameUse(i.explain("initialisation", err)))
		}
	}
	i.collectLog(false)
	return i, nil
}

// close may be called on nil, and more than once.
func (i *instance) close() {
	if i == nil {
		return
	}
	r := i.module.runtime
	r.mu.Lock()
	_, open := r.instances[i]
	delete(r.instances, i)
	r.mu.Unlock()
	if open {
		i.guest.Close()
	}
}

// abandon shows the log, closes the instance and returns err.
func (i *instance) abandon(err error) error {
	i.flush()
	i.close()
	return err
}

func (i *instance) collectLog(trapped bool) guestlog.Crash {
	log, crash := i.output.Take(i.clean, trapped)
	if i.log != "" && i.log[len(i.log)-1] != '\n' && log != "" {
		i.log += "\n"
	}
	i.log += log
	return crash
}

func (i *instance) flush() {
	i.sink.Emit(i.log)
	i.log = ""
}

func (i *instance) begin(ctx context.Context, timeout time.Duration) {
	i.ctx, i.timeout, i.refused = ctx, timeout, false
	i.watch.Start()
}

func (i *instance) end() {
	i.ran = i.watch.Stop()
	i.lifetime += i.ran
}

func (i *instance) noteUse(resource wasi.Grants) {
	i.ungranted |= resource &^ i.grants &^ i.excused
	i.excused &^= resource
}

// blameUse returns err, which may be nil, unless the guest has had false values.
// Then its outcome means nothing, and nor does its log.
func (i *instance) blameUse(err error) error {
	if i.ungranted == 0 || errors.Is(err, ErrClosed) || i.ctx.Err() != nil {
		return err
	}
	i.log = ""
	return &ungrantedUse{needs: i.ungranted}
}

// interruption returns the reason to stop the guest, if there is one.
func (i *instance) interruption() error {
	switch {
	case i.ctx.Err() != nil:
		return i.ctx.Err()
	case i.module.runtime.closed.Load():
		return ErrClosed
	case i.strict && i.ungranted != 0:
		return ErrNotAllowed
	case i.watch.Elapsed() > i.timeout:
		return ErrTimeout
	}
	return nil
}

// Call implements engine.Host.
func (i *instance) Call(f *wasi.Func, mem []byte, args []uint64) (uint32, error) {
	if err := i.interruption(); err != nil {
		return 0, err
	}
	result, err := i.shim.Call(f, mem, args)
	if i.strict && i.ungranted != 0 {
		return 0, ErrNotAllowed
	}
	return result, err
}

// Event implements engine.Host.
func (i *instance) Event(event uint32) error {
	switch event {
	case rewrite.EventGrowthRefused:
		i.refused = true
	case rewrite.EventClock:
		i.noteUse(wasi.Clock)
	case rewrite.EventRandom:
		i.noteUse(wasi.Random)
	case rewrite.EventExcuseClock:
		i.excused |= wasi.Clock
	case rewrite.EventExcuseRandom:
		i.excused |= wasi.Random
	}
	return i.interruption()
}

// call makes one of the ABI's three calls, with an argument of size bytes that
// write fills in. The reply is a view of guest memory.
func (i *instance) call(ctx context.Context, export string, timeout time.Duration, size int,
	write func(buf []byte, base uint32),
) ([]byte, error) {
	i.ran = 0
	if err := ctx.Err(); err != nil {
		return nil, i.fail(err, "%v", err)
	}
	if int64(size) > int64(i.pages)*wasm.PageSize {
		return nil, i.failAt(ErrOutOfMemory, during(export, i.outOfMemory()), nil)
	}
	i.strict = export == abi.ExportMapRows
	i.begin(ctx, timeout)
	defer i.end()
	address, err := i.guest.Call(abi.ExportAlloc, uint32(size))
	if err != nil {
		return nil, i.explain(export, err)
	}
	mem := i.guest.Memory()
	switch outside := address+uint64(size) > uint64(len(mem)); {
	case i.refused && (outside || address == 0):
		return nil, i.explain(export, &engine.Trap{Cause: ErrOutOfMemory})
	case outside:
		return nil, i.fail(ErrBadOutput, "%s returned %d bytes at address %d, outside the guest's memory", abi.ExportAlloc, size, address)
	case address%8 != 0:
		return nil, i.fail(ErrBadOutput, "%s returned the address %d, which is not aligned to 8", abi.ExportAlloc, address)
	}
	write(mem[address:address+uint64(size)], uint32(address))

	result, err := i.guest.Call(export, uint32(address), uint32(size))
	if err != nil {
		return nil, i.explain(export, err)
	}
	i.collectLog(false)
	mem = i.guest.Memory()
	start, length := result>>32, result&(1<<32-1)
	if start+length > uint64(len(mem)) {
		return nil, i.fail(ErrBadOutput, "%s returned %d bytes at address %d, outside the guest's memory", export, length, start)
	}
	return mem[start : start+length], nil
}

// ask sends a control message and decodes the answer.
func (i *instance) ask(ctx context.Context, export string, request []byte) (abi.Map, error) {
	reply, err := i.call(ctx, export, i.session.timeout, len(request), func(buf []byte, _ uint32) { copy(buf, request) })
	if err != nil {
		return nil, err
	}
	tree, err := message.Decode(reply)
	if err != nil {
		return nil, i.badReply(export, err)
	}
	return tree, nil
}

// explain words the error of a guest call that did not return.
func (i *instance) explain(phase string, err error) error {
	trap := &engine.Trap{Cause: err}
	_ = errors.As(err, &trap) // an engine's own has the frames
	frames := i.module.program.frameNames(trap.Frames)
	if errors.Is(err, ErrNotAllowed) {
		return &ungrantedUse{needs: i.ungranted, frames: fromAuthor(frames)}
	}
	if errors.Is(err, ErrTimeout) {
		i.collectLog(false)
		if phase == abi.ExportMapRows {
			phase = "the row"
		}
		return i.failAt(ErrTimeout,
			fmt.Sprintf("%s did not finish within %v; if it is slow rather than stuck, raise --call-timeout", phase, i.timeout), frames)
	}
	if errors.Is(err, ErrClosed) || i.ctx.Err() != nil && errors.Is(err, i.ctx.Err()) {
		i.collectLog(false)
		return i.fail(trap.Cause, "%v", trap.Cause)
	}
	crash := i.collectLog(true)
	if len(crash.Frames) > 0 {
		frames = crash.Frames
	}
	if i.refused {
		return i.failAt(ErrOutOfMemory, during(phase, i.outOfMemory()), frames)
	}
	return i.failAt(ErrTrap, during(phase, i.clean.Line(cmp.Or(crash.Message, trap.Error()), maxErrorBytes)), frames)
}

// during names the phase of a trap, except where the row says enough.
func during(phase, message string) string {
	if phase == abi.ExportMapRows {
		return message
	}
	return phase + ": " + message
}

func (s *session) outOfMemory() string {
	if own := s.module.program.Memory.Max; own < s.pages {
		return fmt.Sprintf("out of memory: the module limits itself to %s; build it with a higher maximum", sizeText(int64(own)*wasm.PageSize))
	}
	return fmt.Sprintf("out of memory: limit %s; raise --memory", sizeText(s.memory))
}
