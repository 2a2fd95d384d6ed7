package runtime

import (
	"context"
	"errors"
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
	// CallTimeout bounds each call. The default is 2s. Initialisation gets at least 5s.
	CallTimeout time.Duration
	// Memory bounds each instance's memory, in bytes. The default is 128 MiB,
	// and the most is 4 GiB.
	Memory int64
	// Allow lists the capabilities that the job grants: abi.Clock, abi.Random. A
	// guest gets one only if it also asks for it.
	Allow []string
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
}

func (m *Module) newSession(o Options) *session {
	s := &session{
		voice: newVoice(m.name, o.Secrets), module: m, sink: &guestlog.Sink{Line: o.Log},
		timeout: o.CallTimeout, memory: min(o.Memory, wasm.MaxPages*wasm.PageSize),
	}
	if s.timeout <= 0 {
		s.timeout = defaultTimeout
	}
	if s.memory <= 0 {
		s.memory = defaultMemory
	}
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
	i, err := s.start(ctx, wasi.Grants{})
	if err != nil {
		return nil, err
	}
	tree, err := i.ask(ctx, abi.ExportDescribe, request)
	if err != nil {
		return nil, i.abandon(err)
	}
	d, err := control.Description(tree)
	if err != nil {
		return nil, i.abandon(s.badReply(abi.ExportDescribe, err))
	}
	i.flush()
	i.described = transform
	s.module.runtime.swapSpare(i).close()
	return known.keep(transform, d), nil
}
