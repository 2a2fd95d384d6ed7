package runtime

import (
	"errors"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/runtime/internal/engine"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

func TestWasmtimeIsThereOrExplained(t *testing.T) {
	if slices.Contains(Engines(), "wasmtime") {
		if got := newRuntime(t, Config{Engine: "wasmtime"}).Engine(); got != "wasmtime" {
			t.Errorf("got the engine %s", got)
		}
	} else if _, err := New(Config{Engine: "wasmtime"}); err == nil || !strings.Contains(err.Error(), "use --engine wazero") {
		t.Errorf("got %v", err)
	}
}

func TestManyProcessorsAddNoCompilers(t *testing.T) {
	defer goruntime.GOMAXPROCS(goruntime.GOMAXPROCS(4 * maxCompilations))
	if n := cap(newRuntime(t, Config{}).turns); n != maxCompilations {
		t.Errorf("%d may compile at once, want %d", n, maxCompilations)
	}
}

func TestNoCompilerStartsAfterClose(t *testing.T) {
	a := newApart(t, Config{}, CompileLimits{})
	a.Close()
	if _, err := a.compileApart(t.Context(), namedGuest("good")); !errors.Is(err, ErrClosed) || len(a.started()) > 0 {
		t.Errorf("got %v, after %d compilers", err, len(a.started()))
	}
}

type olderEngine struct{ engine.Engine }

func (olderEngine) Version() string { return "v0.0.1" }

func TestCompilerOfAnotherVersionIsRefused(t *testing.T) {
	a := newApart(t, Config{}, CompileLimits{})
	a.engine = olderEngine{a.engine}
	_, err := a.Load(t.Context(), "a.wasm", namedGuest("good"))
	if err == nil || errors.Is(err, ErrInvalidModule) || !strings.Contains(err.Error(), "another version of Millrace") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheStartOfACompilersWordsIsKept(t *testing.T) {
	var said opening
	for _, text := range []string{"first", strings.Repeat("x", maxErrorBytes), "last"} {
		if n, err := said.Write([]byte(text)); n != len(text) || err != nil {
			t.Fatalf("it took %d of %d bytes: %v", n, len(text), err)
		}
	}
	if got := said.String(); len(got) != maxErrorBytes || !strings.HasPrefix(got, "firstx") {
		t.Errorf("it kept %d bytes: %.10s", len(got), got)
	}
}

func TestBadModuleIsTriedOnceForAllWhoWait(t *testing.T) {
	a, file := newApart(t, Config{}, CompileLimits{}), []byte(wasm.Header)
	reading, done := make(chan struct{}), make(chan error)
	go func() {
		_, err := a.LoadLazy(t.Context(), "first", hashOf(file), func() ([]byte, error) {
			for close(reading); a.waiting() < 2; {
				time.Sleep(time.Millisecond)
			}
			return file, nil
		})
		done <- err
	}()
	<-reading
	_, err := a.LoadLazy(t.Context(), "second", hashOf(file), func() ([]byte, error) {
		t.Error("the module was read again")
		return file, nil
	})
	if first := <-done; !errors.Is(first, ErrInvalidModule) || !errors.Is(err, ErrInvalidModule) {
		t.Errorf("got %v and %v", first, err)
	}
}

func TestLargeProgramIsFreedUnasked(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	s := &shelf{slots: map[string]*slot{}}
	defer s.close()
	for _, hash := range []string{"old", "new"} {
		s.add(&program{hash: hash, size: maxRecentBytes, code: watchedCode{closed: make(chan struct{})}})
	}
	eventually(t, "the older is freed", func() bool { return s.count() == 1 })
}

func TestCloseFreesCodeThatIsStillReferredTo(t *testing.T) {
	r, code := newRuntime(t, Config{}), watchedCode{closed: make(chan struct{})}
	p := &program{hash: "held", code: code}
	r.programs.add(p)
	r.Close()
	select {
	case <-code.closed:
	default:
		t.Error("the code outlived its runtime")
	}
	goruntime.KeepAlive(p)
}
