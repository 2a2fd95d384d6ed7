package runtime

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	goruntime "runtime"
	"strings"
	"sync"
	"time"

	"github.com/millrace-project/millrace/runtime/internal/engine"
	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/wasi"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

const compileTimeout = 5 * time.Minute

// program is a compiled module, shared by all the names that it is loaded under.
type program struct {
	facts
	hash string
	code engine.Code
	// names has a line for each function index. It is split only after a trap.
	names        string
	descriptions sync.Map // transform name to *abi.Description
}

// facts are what running a module needs to know from admission.
type facts struct {
	Memory wasm.Limits
	// Setup lists the exports that a new instance starts with.
	Setup []string
}

// load is the making of one program. Its results are set before done is closed.
type load struct {
	done    chan struct{}
	program *program
	err     error
}

// Load admits and compiles a module, unless one with the same bytes has been
// loaded or is in the cache. name is what errors call it. The caller must not
// change wasm afterwards.
func (r *Runtime) Load(ctx context.Context, name string, wasm []byte) (*Module, error) {
	return r.load(ctx, name, hashOf(wasm), func() ([]byte, error) { return wasm, nil })
}

// LoadLazy is Load for a module whose SHA-256 is known. It calls read only if
// the module has to be compiled, and then checks that the bytes have that hash.
func (r *Runtime) LoadLazy(ctx context.Context, name, sha256hex string, read func() ([]byte, error)) (*Module, error) {
	want := strings.ToLower(sha256hex)
	return r.load(ctx, name, want, func() ([]byte, error) {
		b, err := read()
		if err != nil {
			return nil, err
		}
		if got := hashOf(b); got != want {
			return nil, fmt.Errorf("%w: its SHA-256 is %s, not %s", ErrInvalidModule, got, want)
		}
		return b, nil
	})
}

func hashOf(b []byte) string {
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:])
}

func (r *Runtime) load(ctx context.Context, name, hash string, read func() ([]byte, error)) (*Module, error) {
	v := newVoice(name, nil)
	if err := ctx.Err(); err != nil {
		return nil, v.fail(err, "%v", err)
	}
	r.mu.Lock()
	l := r.loads[hash]
	if r.closed.Load() {
		r.mu.Unlock()
		return nil, v.closed()
	}
	if l == nil {
		l = &load{done: make(chan struct{})}
		r.loads[hash] = l
		// Neither engine can be stopped while it compiles, so a caller that
		// gives up leaves this to finish alone.
		go r.finish(l, hash, read)
	}
	r.mu.Unlock()

	select {
	case <-l.done:
	case <-ctx.Done():
		return nil, v.fail(ctx.Err(), "%v", ctx.Err())
	case <-time.After(compileTimeout):
		return nil, v.fail(ErrInvalidModule, "it did not compile within %v", compileTimeout)
	}
	if l.err != nil {
		return nil, v.fail(l.err, "%s", strings.Join(strings.Fields(l.err.Error()), " "))
	}
	return &Module{runtime: r, name: name, program: l.program}, nil
}

func (r *Runtime) finish(l *load, hash string, read func() ([]byte, error)) {
	defer close(l.done)
	key := fmt.Sprintln(hash, r.engine.Name(), r.engine.Version(), rewrite.Version, goruntime.GOOS, goruntime.GOARCH)
	var p *program
	var err error
	if r.cache().Get(key, func(entry []byte) { p = r.restore(entry) }); p == nil {
		p, err = r.compile(key, read)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err != nil:
		l.err = err
		delete(r.loads, hash)
	case r.closed.Load():
		l.err = ErrClosed
		p.code.Close()
	default:
		p.hash, l.program = hash, p
	}
}

// A cache entry is the facts as JSON, the names, and the engine's saved code,
// with this byte between them.
var separator = []byte{0}

// restore returns nil for an entry that has to be rebuilt.
func (r *Runtime) restore(entry []byte) *program {
	p, parts := &program{}, bytes.SplitN(entry, separator, 3)
	if len(parts) != 3 || json.Unmarshal(parts[0], &p.facts) != nil {
		return nil
	}
	code, err := r.engine.Restore(parts[2])
	if err != nil {
		return nil
	}
	p.code, p.names = code, string(parts[1])
	return p
}

func (r *Runtime) compile(key string, read func() ([]byte, error)) (*program, error) {
	file, err := read()
	if err != nil {
		return nil, err
	}
	m, err := admit(file, r.engine.Needs())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidModule, err)
	}
	code, saved, err := r.engine.Compile(m, r.cache() != nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidModule, err)
	}

	p := &program{code: code, facts: facts{Memory: *m.Memory}}
	for _, name := range []string{rewrite.ExportStart, wasm.ExportInitialize} {
		if _, ok := m.Export(name); ok {
			p.Setup = append(p.Setup, name)
		}
	}
	plain := strings.NewReplacer("\n", " ", string(separator), " ")
	for i, name := range m.Names {
		m.Names[i] = plain.Replace(name)
	}
	p.names = strings.Join(m.Names, "\n")
	if facts, err := json.Marshal(p.facts); err == nil && saved != nil {
		r.cache().Put(key, facts, separator, []byte(p.names), separator, saved)
	}
	return p, nil
}

// admit returns the module that an engine may be given.
func admit(file []byte, needs rewrite.Options) (*wasm.Module, error) {
	m, err := wasm.Parse(file)
	if err != nil {
		return nil, err
	}
	if err := m.CheckGuest(wasi.Signature); err != nil {
		return nil, err
	}
	return rewrite.Module(m, needs)
}

// frameNames names the frames of a trap, leaving out what the rewrite added.
func (p *program) frameNames(indexes []int) []string {
	var frames []string
	names := strings.Split(p.names, "\n")
	for _, i := range indexes {
		if i < len(names) {
			frames = append(frames, names[i])
		}
	}
	return frames
}
