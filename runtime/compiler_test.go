package runtime

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime/internal/engine"
	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// TestMain makes the test program a compiler too. Each run of that leaves its
// environment in a file of the given folder.
func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == "compile" {
		cpu, _ := time.ParseDuration(os.Args[2])
		memory, _ := strconv.ParseInt(os.Args[3], 10, 64)
		_ = os.WriteFile(filepath.Join(os.Args[4], strconv.Itoa(os.Getpid())), fmt.Append(nil, os.Environ()), 0o600)
		if err := RunCompiler(CompileLimits{cpu, memory}); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// apart is a Runtime that compiles in child processes.
type apart struct {
	*Runtime
	t   *testing.T
	dir string
}

func newApart(t *testing.T, c Config, l CompileLimits) apart {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	c.Compiler = []string{self, "compile", l.Time.String(), fmt.Sprint(l.Memory), dir}
	return apart{newRuntime(t, c), t, dir}
}

func newRuntime(t *testing.T, c Config) *Runtime {
	r, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func (a apart) started() []string {
	files, _ := filepath.Glob(filepath.Join(a.dir, "*"))
	return files
}

func (a apart) waiting() (n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, l := range a.loads {
		n += l.waiting
	}
	return n
}

// begin loads a module in the background, and returns what gives up on it.
func (a apart) begin(file []byte) (giveUp func() error) {
	ctx, cancel := context.WithCancel(a.t.Context())
	done := make(chan error, 1)
	go func() {
		_, err := a.Load(ctx, "bomb.wasm", file)
		done <- err
	}()
	return func() error {
		cancel()
		return <-done
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

func onEngines(t *testing.T, test func(t *testing.T, engine string)) {
	for _, name := range Engines() {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

// namedGuest returns a guest that describes itself by a short name, and has more functions.
func namedGuest(name string, more ...wasm.Func) []byte {
	reply := "\x81\xa4name" + string([]byte{0xa0 + byte(len(name))}) + name
	return rewrite.Encode(&wasm.Module{
		Types:  []wasm.FuncType{{}, {Params: "\x7f", Results: "\x7f"}, {Params: "\x7f\x7f", Results: "\x7e"}},
		Memory: &wasm.Limits{Min: 1, Max: 1},
		Funcs: append([]wasm.Func{
			{Code: []byte{0x0b}}, {Type: 1, Code: []byte{0x41, 56, 0x0b}}, {Type: 2, Code: []byte{0x42, byte(len(reply)), 0x0b}},
		}, more...),
		Exports: []wasm.Export{
			{Name: abi.ExportMemory, Kind: wasm.KindMemory}, {Name: abi.ExportVersion}, {Name: abi.ExportAlloc, Index: 1},
			{Name: abi.ExportDescribe, Index: 2}, {Name: abi.ExportTable, Index: 2}, {Name: abi.ExportMapRows, Index: 2},
		},
		Data: append([]byte{1, 0, 0x41, 0, 0x0b, byte(len(reply))}, reply...),
	})
}

func wantName(t *testing.T, m *Module, name string) {
	t.Helper()
	// Descriptions are remembered, and this must run the code.
	clear(m.program.descriptions.known)
	if d, err := m.Describe(t.Context(), "", Options{CallTimeout: time.Minute}); err != nil || d.Name != name {
		t.Fatalf("got %v, %v; want the name %s", d, err, name)
	}
}

func loadNamed(t *testing.T, r *Runtime, name string) *Module {
	t.Helper()
	m, err := r.Load(t.Context(), name, namedGuest(name))
	if err != nil {
		t.Fatal(err)
	}
	wantName(t, m, name)
	return m
}

// compileBomb is within every limit of admission. An engine traces each of its
// locals through each of its branches.
func compileBomb(name string) []byte {
	const locals, branches = 4000, 20_000
	code := slices.Repeat([]byte("\x20\x00\x04\x40\x10\x00\x0b"), branches)
	for i := range uint64(locals) {
		code = append(binary.AppendUvarint(append(code, 0x20), i), 0x10, 1, 0x1a)
	}
	f := wasm.Func{Type: 1, Locals: slices.Repeat([]byte{wasm.I32}, locals), Code: append(code, 0x20, 0, 0x0b)}
	return namedGuest(name, slices.Repeat([]wasm.Func{f}, 4)...)
}

// roomy caps are those that a bomb does not reach while a test runs.
var roomy = CompileLimits{Time: time.Hour, Memory: 4 << 30}

func TestCompilesApart(t *testing.T) {
	onEngines(t, func(t *testing.T, engine string) {
		t.Setenv("PASSWORD", "hunter2")
		cache := t.TempDir()
		for _, c := range []struct {
			cache string
			runs  int
		}{{"", 1}, {os.Args[0], 1}, {cache, 1}, {cache, 0}} {
			a := newApart(t, Config{Engine: engine, CacheDir: c.cache}, CompileLimits{})
			loadNamed(t, a.Runtime, "good")
			loadNamed(t, a.Runtime, "good")
			if len(a.started()) != c.runs {
				t.Fatalf("with the cache %q, %d compilers ran, want %d", c.cache, len(a.started()), c.runs)
			}
			for _, file := range a.started() {
				if env, _ := os.ReadFile(file); strings.Contains(string(env), "hunter2") {
					t.Errorf("the compiler got the environment %s", env)
				}
			}
		}
		a := newApart(t, Config{Engine: engine}, CompileLimits{})
		if image, err := a.compileApart(t.Context(), namedGuest("good")); err != nil || len(image) == 0 {
			t.Fatalf("the compiler sent no code: %v", err)
		}
		t.Setenv("TMPDIR", filepath.Join(cache, "missing"))
		loadNamed(t, a.Runtime, "no folders")
	})
}

func TestCompileBombIsRefused(t *testing.T) {
	onEngines(t, func(t *testing.T, engine string) {
		for want, limits := range map[string]CompileLimits{
			"it took more than 0.5 s to compile":            {500 * time.Millisecond, roomy.Memory},
			"it took more than 160MiB of memory to compile": {roomy.Time, 160 << 20},
		} {
			a, scratch := newApart(t, Config{Engine: engine}, limits), t.TempDir()
			t.Setenv("TMPDIR", scratch)
			_, err := a.Load(t.Context(), "bomb.wasm", compileBomb("bomb"))
			if !errors.Is(err, ErrInvalidModule) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			if left, _ := os.ReadDir(scratch); len(left) > 0 {
				t.Errorf("%v was left behind", left)
			}
			loadNamed(t, a.Runtime, "good")
		}
	})
}

func TestAdmissionComesFirst(t *testing.T) {
	a := newApart(t, Config{}, CompileLimits{})
	if _, err := a.Load(t.Context(), "a.wasm", []byte(wasm.Header)); !errors.Is(err, ErrInvalidModule) || len(a.started()) > 0 {
		t.Errorf("got %v, after %d compilers", err, len(a.started()))
	}
}

func TestCompilerEndsWithItsLastCaller(t *testing.T) {
	a, bomb := newApart(t, Config{}, roomy), compileBomb("bomb")
	first, second := a.begin(bomb), a.begin(bomb)
	eventually(t, "both wait for one compiler", func() bool { return a.waiting() == 2 && len(a.started()) == 1 })
	if err := first(); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	loadNamed(t, a.Runtime, "good")
	if a.waiting() != 1 || len(a.turns) != 1 || len(a.started()) != 2 {
		t.Fatal("the compiler did not go on for the second caller")
	}
	if err := second(); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	eventually(t, "the compiler has ended", func() bool { return len(a.turns) == 0 })
}

func TestFewCompileAtOnce(t *testing.T) {
	a := newApart(t, Config{}, roomy)
	var callers []func() error
	for i := range maxCompilations + 2 {
		callers = append(callers, a.begin(compileBomb(fmt.Sprint(i))))
	}
	eventually(t, "all have asked", func() bool { return a.waiting() == len(callers) && len(a.started()) >= cap(a.turns) })
	a.Close()
	if n := len(a.started()); n > maxCompilations {
		t.Errorf("%d compilers ran", n)
	}
	eventually(t, "all have left", func() bool { return a.waiting() == 0 })
	for _, result := range callers {
		if err := result(); !errors.Is(err, ErrClosed) {
			t.Error(err)
		}
	}
}

func TestCompilerEndsWithItsParent(t *testing.T) {
	c, err := startChild(t.Context(), newApart(t, Config{}, roomy).compiler)
	if err != nil {
		t.Fatal(err)
	}
	scratch := t.TempDir()
	if err := writeFrame(c.in, order{Target: target(engine.All()[0]), Scratch: scratch}, compileBomb("bomb")); err != nil {
		t.Fatal(err)
	}
	// This is all that a child sees of its parent's death.
	c.in.Close()
	if err := c.Wait(); err == nil || !strings.Contains(c.stderr.String(), "nobody waits") {
		t.Errorf("got %v, %s", err, &c.stderr)
	}
	if _, err := os.Stat(scratch); err == nil {
		t.Error("its temporary folder was left behind")
	}
}

func TestBrokenCompilerIsNotTheModulesFault(t *testing.T) {
	goTool, err := exec.LookPath("go")
	if err != nil {
		t.Fatal(err)
	}
	for want, command := range map[string][]string{
		"cannot be started": {filepath.Join(t.TempDir(), "missing")},
		"does not work":     {goTool, "version"},
	} {
		_, err := newRuntime(t, Config{Compiler: command}).Load(t.Context(), "a.wasm", namedGuest("good"))
		if err == nil || errors.Is(err, ErrInvalidModule) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := readFrame(bufio.NewReader(strings.NewReader("{}\n99999999999\n")), &verdict{}); err == nil {
		t.Error("a giant frame was read")
	}
}

func TestOneCallersBadBytesSpareAnother(t *testing.T) {
	a, file := newApart(t, Config{}, CompileLimits{}), namedGuest("good")
	reading, done := make(chan struct{}), make(chan error)
	go func() {
		_, err := a.LoadLazy(t.Context(), "liar", hashOf(file), func() ([]byte, error) {
			for close(reading); a.waiting() < 2; {
				time.Sleep(time.Millisecond)
			}
			return namedGuest("evil"), nil
		})
		done <- err
	}()
	<-reading
	loadNamed(t, a.Runtime, "good")
	if err := <-done; !errors.Is(err, ErrInvalidModule) {
		t.Error(err)
	}
}
