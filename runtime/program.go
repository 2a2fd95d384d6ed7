package runtime

import (
	"bytes"
	"encoding/json"
	"fmt"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/runtime/internal/engine"
	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/wasi"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// program is a compiled module, shared by all the names that it is loaded under.
// Its code is freed once nothing refers to the program, so whatever uses the
// code must keep the program too.
type program struct {
	facts
	hash string
	code engine.Code
	// size is roughly the memory that it takes.
	size int
	// names has a line for each function index. It is split only after a trap.
	names        string
	descriptions descriptions
}

// facts are what running a module needs to know from admission.
type facts struct {
	Memory wasm.Limits
	// Setup lists the exports that a new instance starts with.
	Setup []string
	// ReportsUses is as in the rewrite.
	ReportsUses bool
}

// target names all that compiled code depends on, apart from the module.
func target(e engine.Engine) string {
	return fmt.Sprintln(e.Name(), e.Version(), rewrite.Version, goruntime.GOOS, goruntime.GOARCH)
}

// An image is a program in the cache, or on its way from the compiler: the facts
// as JSON, the names, and the engine's saved code, with this byte between them.
var separator = []byte{0}

// restore returns nil for an image that has to be rebuilt.
func restore(e engine.Engine, image []byte) *program {
	p, parts := &program{size: len(image)}, bytes.SplitN(image, separator, 3)
	if len(parts) != 3 || json.Unmarshal(parts[0], &p.facts) != nil {
		return nil
	}
	code, err := e.Restore(parts[2])
	if err != nil {
		return nil
	}
	p.code, p.names = code, string(parts[1])
	return p
}

// admit parses a module that is fit to be a guest.
func admit(file []byte) (*wasm.Module, error) {
	m, err := wasm.Parse(file)
	if err != nil {
		return nil, err
	}
	return m, m.CheckGuest(wasi.Signature)
}

// compile checks, rewrites and compiles a module in this process, which cannot be
// stopped. With save, it also returns the image, if the engine can give one.
func compile(e engine.Engine, file []byte, save bool) (p *program, image []byte, err error) {
	m, err := admit(file)
	if err != nil {
		return nil, nil, err
	}
	if err := m.Validate(); err != nil {
		return nil, nil, err
	}
	reportsUses := rewrite.ReportsUses(m)
	if m, err = rewrite.Module(m, e.Needs()); err != nil {
		return nil, nil, err
	}
	code, saved, err := e.Compile(m, save)
	if err != nil {
		return nil, nil, err
	}

	const growth = 4 // of a module into machine code
	p = &program{code: code, facts: facts{Memory: *m.Memory, ReportsUses: reportsUses}, size: max(len(saved), growth*len(file))}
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
		image = slices.Concat(facts, separator, []byte(p.names), separator, saved)
	}
	return p, image, nil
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
