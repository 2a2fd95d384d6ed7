package runtime

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime/internal/control"
	"github.com/millrace-project/millrace/runtime/internal/guestlog"
	"github.com/millrace-project/millrace/runtime/internal/message"
	"github.com/millrace-project/millrace/runtime/internal/wasi"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

const (
	defaultTimeout  = 2 * time.Second
	minSetupTimeout = 5 * time.Second
	defaultMemory   = 128 << 20
)

// Module is a compiled guest. It needs no closing, and can be used until its Runtime is closed.
type Module struct {
	runtime *Runtime
	name    string
	program *program
}

// Hash returns the SHA-256 of the module's file, in hexadecimal.
func (m *Module) Hash() string { return m.program.hash }

// Options say what a guest may use. No value turns a limit off.
type Options struct {
	// CallTimeout bounds the time that the guest runs for one row, and for each
	// answer before its rows. The default is 2s. Initialisation gets at least 5s.
	CallTimeout time.Duration
	// SpareTime, if it is not 0, bounds the time that one Transform runs for all
	// its rows: it has this much, and CallTimeout more for every 4096 rows.
	SpareTime time.Duration
	// Memory bounds each instance's memory, in bytes. The default is 128 MiB,
	// and the most is 4 GiB.
	Memory int64
	// Allow lists the capabilities that the job grants: abi.Clock, abi.Random. A
	// guest gets one only if it asks for it or uses it.
	Allow []string
	// Repeatable says that the caller relies on a row's result being the same each
	// time, unless Transform.Capabilities warn it. Map then fails if the guest uses
	// any other, even one in Allow. It always does so if the output has updates.
	Repeatable bool
	// Log receives the guest's output, a line at a time, from many goroutines.
	// It may be nil.
	Log func(line string)
	// Secrets are removed from every error, row error and log line.
	Secrets []string
}

// session is a module with the options of one Describe or one Transform.
type session struct {
	voice
	module  *Module
	timeout time.Duration
	memory  int64
	pages   uint32
	sink    *guestlog.Sink

	allowed    wasi.Grants
	repeatable bool
	// startUse is what the guest used as it started or described itself, if that is not allowed.
	startUse *ungrantedUse
}

func (m *Module) newSession(o Options) *session {
	s := &session{
		voice: newVoice(m.name, o.Secrets), module: m, sink: &guestlog.Sink{Line: o.Log},
		timeout: o.CallTimeout, memory: min(o.Memory, wasm.MaxPages*wasm.PageSize),
		allowed: grantsOf(o.Allow), repeatable: o.Repeatable,
	}
	if s.timeout <= 0 {
		s.timeout = defaultTimeout
	}
	if s.memory <= 0 {
		s.memory = defaultMemory
	}
	s.timeout = min(s.timeout, math.MaxInt64/2) // the two rows of an update get twice as long
	// Without the last page, every size fits in 32 bits.
	s.pages = uint32(min(s.memory/wasm.PageSize, wasm.MaxPages-1))
	return s
}

// badReply words the error for a reply that is a refusal, or that breaks the ABI.
func (s *session) badReply(export string, err error) error {
	if refusal, ok := errors.AsType[abi.Refusal](err); ok {
		why := s.clean.Block(string(refusal), maxErrorBytes)
		return s.failAt(abi.Refusal(why), why, nil)
	}
	return s.fail(ErrBadOutput, "bad reply from %s: %v", export, err)
}

// Describe returns what a transform in the module says of itself; an empty name
// means the first. The result is remembered, and must not be changed.
func (m *Module) Describe(ctx context.Context, transform string, o Options) (*abi.Description, error) {
	s := m.newSession(o)
	if !m.runtime.enter() {
		return nil, s.closed()
	}
	defer m.runtime.busy.Done()
	return s.describe(ctx, transform)
}

func (s *session) describe(ctx context.Context, transform string) (*abi.Description, error) {
	known := &s.module.program.descriptions
	if d := known.find(transform); d != nil {
		return d, nil
	}
	request, err := message.Encode(abi.DescribeRequest(transform))
	if err != nil {
		return nil, s.fail(nil, "the request for %s cannot be sent: %v", abi.ExportDescribe, err)
	}
	// What a guest uses as it starts, it needs always, as if it had asked for it.
	for grants := wasi.Grants(0); ; {
		d, i, err := s.describeWith(ctx, request, grants)
		use, used := errors.AsType[*ungrantedUse](err)
		switch {
		case used:
			grants |= use.needs
			err = s.checkAllowed(grants, use)
			if err == nil {
				continue
			}
			// A module can be inspected and stored with no capability. It is refused when it is to run.
			if d == nil {
				return nil, err
			}
			s.startUse = use
		case err != nil:
			return nil, err
		case grants == 0:
			i.described = transform
			s.module.runtime.swapSpare(i).close()
			return known.keep(transform, d), nil
		}
		i.close()
		d.Capabilities = namesOf(grants | grantsOf(d.Capabilities))
		return d, nil
	}
}

// describeWith asks a new instance, and returns that too unless there is an error.
// With an *ungrantedUse it still returns the description, if the guest gave one.
func (s *session) describeWith(ctx context.Context, request []byte, grants wasi.Grants) (*abi.Description, *instance, error) {
	i, err := s.start(ctx, grants)
	if err != nil {
		return nil, nil, err
	}
	tree, err := i.ask(ctx, abi.ExportDescribe, request)
	if err != nil {
		return nil, nil, i.abandon(i.blameUse(err))
	}
	d, err := control.Description(tree)
	if err != nil {
		return nil, nil, i.abandon(i.blameUse(s.badReply(abi.ExportDescribe, err)))
	}
	if err := i.blameUse(nil); err != nil {
		return d, nil, i.abandon(err)
	}
	i.flush()
	return d, i, nil
}
