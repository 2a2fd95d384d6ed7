package engine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// growing has no memory at first. Its "grow" asks for a page 20 times, and
// returns how many it has.
func growing() *wasm.Module {
	return &wasm.Module{
		Types:   []wasm.FuncType{{Results: "\x7f"}},
		Memory:  &wasm.Limits{Max: 100},
		Funcs:   []wasm.Func{{Code: []byte(strings.Repeat("\x41\x01\x40\x00\x1a", 20) + "\x3f\x00\x0b")}},
		Exports: []wasm.Export{{Name: "memory", Kind: wasm.KindMemory}, {Name: "grow"}},
	}
}

func wantPages(t *testing.T, c Code, limit uint32) {
	t.Helper()
	defer c.Close()
	i, err := c.Instantiate(nil, limit)
	if err != nil {
		t.Fatal(err)
	}
	defer i.Close()
	if got, err := i.Call("grow"); got != uint64(limit) || err != nil {
		t.Errorf("got %d pages, %v; want %d", got, err, limit)
	}
}

func TestLimitOfNoPages(t *testing.T) {
	c, _, err := wazeroEngine{}.Compile(growing(), false)
	if err != nil {
		t.Fatal(err)
	}
	wantPages(t, c, 0)
}

// The module is not rewritten, so only the look at the end of a call can refuse it.
func TestWazeroStacksShareOneLimit(t *testing.T) {
	// if n != 0 { f(n - 1) }
	const descend = "\x20\x00\x04\x40\x20\x00\x41\x01\x6b\x10\x00\x0b\x0b"
	c, saved, err := wazeroEngine{}.Compile(&wasm.Module{
		Types: []wasm.FuncType{{Params: "\x7f"}}, Memory: &wasm.Limits{}, Funcs: []wasm.Func{{Code: []byte(descend)}},
		Exports: []wasm.Export{{Name: "a"}, {Name: "b"}},
	}, true)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if saved == nil {
		t.Skip("wazero's interpreter has a lower limit of its own")
	}
	i, err := c.Instantiate(nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer i.Close()
	depth := uint32(0)
	for stacks := &i.(*wazeroInstance).stacks; stacks.size() <= maxStackBytes/2; {
		depth += 10_000
		if _, err := i.Call("a", depth); err != nil {
			t.Fatalf("%d calls deep: %v", depth, err)
		}
	}
	if _, err := i.Call("b", depth); !errors.Is(err, errStackOverflow) {
		t.Errorf("a second stack of %d calls: got %v", depth, err)
	}
}

func TestWazeroRestoresOnlyWhatItSaved(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	c, saved, err := wazeroEngine{}.Compile(growing(), true)
	if err != nil {
		t.Fatal(err)
	}
	if c.Close(); saved == nil {
		t.Skip("wazero makes no machine code on this platform")
	}
	if c, err = (wazeroEngine{}).Restore(saved); err != nil {
		t.Fatal(err)
	}
	wantPages(t, c, 3)

	line, rest, _ := bytes.Cut(saved, []byte("\n"))
	name, end := string(line), 4+binary.LittleEndian.Uint32(rest)
	shell, machine := rest[:end], rest[end:]
	// wazero's file starts with WAZEVO, the length of its version, and the version.
	header := machine[:7+machine[6]]
	otherVersion := slices.Concat(header[:7], bytes.Repeat([]byte("?"), len(header)-7), machine[len(header):])
	// No functions and no code, but a source map, which wazero indexes the code for.
	panics := slices.Concat(header, make([]byte, 4+8), []byte{1}, make([]byte, 8))

	for what, c := range map[string]struct {
		name string
		rest []byte
		want string
	}{
		"a name outside the folder": {"../" + name, rest, "malformed"},
		"half a length":             {name, rest[:2], "malformed"},
		"a shell cut short":         {name, shell[:end-1], "malformed"},
		"another processor's name":  {path.Dir(name) + "/other", rest, "another version or processor"},
		"another version's code":    {name, slices.Concat(shell, otherVersion), "another version or processor"},
		"code that panics wazero":   {name, slices.Concat(shell, panics), "the compiler failed"},
	} {
		_, err := wazeroEngine{}.Restore(slices.Concat([]byte(c.name+"\n"), c.rest))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", what, err, c.want)
		}
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}
