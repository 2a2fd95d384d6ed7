package runtime

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
)

// inProcessTimeout is how long a load waits where there is no Config.Compiler.
const inProcessTimeout = 5 * time.Minute

// load is the making of one program, for all the callers that want it.
type load struct {
	waiting int // under Runtime.mu
	cancel  context.CancelFunc
	done    chan struct{}

	// These are set before done is closed.
	program *program
	err     error
	// retry says that err is not the module's fault, but comes of the caller
	// that began the load: it gave up, or could not read the module.
	retry bool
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
	for ctx.Err() == nil {
		l, began := r.join(hash, read)
		p, err := r.wait(ctx, l)
		if err != nil {
			return nil, v.fail(err, "%v", err)
		}
		if p != nil {
			return &Module{runtime: r, name: name, program: p}, nil
		}
		if began || !l.retry {
			return nil, v.fail(l.err, "%s", strings.Join(strings.Fields(l.err.Error()), " "))
		}
	}
	return nil, v.fail(ctx.Err(), "%v", ctx.Err())
}

// join returns the load of a module, which may be done, and whether it is new.
func (r *Runtime) join(hash string, read func() ([]byte, error)) (l *load, began bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l = r.loads[hash]; l != nil {
		l.waiting++
		return l, false
	}
	ctx, cancel := context.WithCancel(r.life)
	l = &load{waiting: 1, cancel: cancel, done: make(chan struct{})}
	if r.closed.Load() {
		l.err = ErrClosed
	} else if l.program = r.programs.find(hash); l.program == nil {
		r.loads[hash] = l
		go r.finish(ctx, l, hash, read)
		return l, true
	}
	close(l.done)
	return l, true
}

// wait gives an error only if it stops waiting. The last to stop ends the load.
func (r *Runtime) wait(ctx context.Context, l *load) (*program, error) {
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if l.waiting--; l.waiting == 0 {
			l.cancel()
		}
	}()
	var late <-chan time.Time
	if len(r.compiler) == 0 {
		late = time.After(inProcessTimeout)
	}
	select {
	case <-l.done:
		return l.program, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-r.life.Done():
		return nil, ErrClosed
	case <-late:
		return nil, fmt.Errorf("%w: it took more than %s to compile", ErrInvalidModule, timeText(inProcessTimeout))
	}
}

func (r *Runtime) finish(ctx context.Context, l *load, hash string, read func() ([]byte, error)) {
	defer close(l.done)
	key := hash + " " + target(r.engine)
	var p *program
	var err error
	if r.cache().Get(key, func(image []byte) { p = restore(r.engine, image) }); p == nil {
		var file []byte
		file, err = read()
		if l.retry = err != nil; err == nil {
			p, err = r.build(ctx, key, file)
			l.retry = ctx.Err() != nil
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.loads, hash)
	switch {
	case r.closed.Load():
		if l.err = ErrClosed; p != nil {
			p.code.Close()
		}
	case err != nil:
		l.err = err
	default:
		p.hash, l.program = hash, p
		r.programs.add(p)
	}
}

// build compiles a module when its turn comes, and puts it in the cache.
func (r *Runtime) build(ctx context.Context, key string, file []byte) (p *program, err error) {
	if _, err := admit(file); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidModule, err)
	}
	select {
	case r.turns <- struct{}{}:
		defer func() { <-r.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var image []byte
	if len(r.compiler) > 0 {
		if image, err = r.compileApart(ctx, file); err != nil {
			return nil, err
		}
		p = restore(r.engine, image)
	}
	// wazero cannot hand over its code without a temporary folder. The compiler
	// has then at least shown that the work is within its caps.
	if p == nil {
		if p, image, err = compile(r.engine, file, r.cache() != nil); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalidModule, err)
		}
	}
	if image != nil {
		r.cache().Put(key, image)
	}
	return p, nil
}
