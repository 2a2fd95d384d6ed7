package engine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// wazero gives up its machine code only as a file in a cache folder, and takes
// it back only after it has validated the module again, which is most of a warm
// start. So what is saved is a shell of the module, with empty functions; the
// file name that wazero expects for the shell; and the real module's machine
// code, to put under that name. Each step uses a private, temporary folder.

func (wazeroEngine) SavesThroughFiles() bool { return true }

func (wazeroEngine) Compile(m *wasm.Module, save bool) (Code, []byte, error) {
	whole := rewrite.Encode(m)
	if save {
		code, _, machine, err := compileToFile(whole)
		if err == nil {
			return code, saveWithShell(m, machine), nil
		}
	}
	// The fault may have been the folder's. If it was the module's, it repeats.
	code, err := compileWazero(whole, "")
	if err != nil {
		return nil, nil, err
	}
	return code, nil, nil
}

// compileToFile also returns the file that wazero wrote, if it wrote one.
func compileToFile(module []byte) (code *wazeroCode, name string, machine []byte, err error) {
	dir, err := os.MkdirTemp("", "millrace-")
	if err != nil {
		return nil, "", nil, err
	}
	defer os.RemoveAll(dir)
	if code, err = compileWazero(module, dir); err != nil {
		return nil, "", nil, err
	}
	if names := filesIn(dir); len(names) == 1 {
		if machine, err := os.ReadFile(filepath.Join(dir, names[0])); err == nil {
			return code, names[0], machine, nil
		}
	}
	return code, "", nil, nil
}

func filesIn(dir string) []string {
	names, _ := fs.Glob(os.DirFS(dir), "*/*")
	return names
}

func saveWithShell(m *wasm.Module, machine []byte) []byte {
	if machine == nil {
		return nil
	}
	shell := *m
	shell.Funcs = make([]wasm.Func, len(m.Funcs))
	for i, f := range m.Funcs {
		shell.Funcs[i] = wasm.Func{Type: f.Type, Code: []byte{byte(wasm.Unreachable), byte(wasm.End)}}
	}
	encoded := rewrite.Encode(&shell)
	code, name, _, err := compileToFile(encoded)
	if err != nil {
		return nil
	}
	if code.Close(); name == "" {
		return nil
	}
	return slices.Concat([]byte(name+"\n"), binary.LittleEndian.AppendUint32(nil, uint32(len(encoded))), encoded, machine)
}

func (wazeroEngine) Restore(saved []byte) (Code, error) {
	name, rest, _ := bytes.Cut(saved, []byte("\n"))
	if !filepath.IsLocal(string(name)) || len(rest) < 4 || uint64(binary.LittleEndian.Uint32(rest)) > uint64(len(rest)-4) {
		return nil, errors.New("the saved code is malformed")
	}
	size := 4 + binary.LittleEndian.Uint32(rest)
	shell, machine := bytes.Clone(rest[4:size]), rest[size:]

	dir, err := os.MkdirTemp("", "millrace-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, string(name))
	if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, machine, 0o600)); err != nil {
		return nil, err
	}
	code, err := compileWazero(shell, dir)
	if err != nil {
		return nil, err
	}
	// Had wazero not taken the file, it would have compiled the shell and written that.
	if len(filesIn(dir)) != 1 || !untouched(path, machine) {
		code.Close()
		return nil, errors.New("the saved code is for another version or processor")
	}
	return code, nil
}

// untouched tells the real code from a shell's, which is always shorter.
func untouched(path string, machine []byte) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == int64(len(machine))
}
