package rewrite

import (
	"strings"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// These bound what writing functions twice adds to a module, and so to its compile time.
const (
	maxHotFunction = 16 << 10
	maxHotBytes    = 128 << 10
)

// hotNames start the names, as Go's linker spells them, of what runs for every
// row of most guests: the author's code, the SDK's setters and loop, and string search.
var hotNames = []string{
	"main.",
	sdk + "StringOut_.", sdk + "IntOut_.", sdk + "Table_.runPlain", sdk + "Table_.settle",
	"internal_stringslite.", "strings.Index", "unicode_utf8.",
}

// inlinedNames are small, and called for every row. The author's functions are
// not among them, so that the frames of a timeout still name them.
var inlinedNames = []string{
	sdk + "StringOut_.Set", sdk + "StringOut_.Concat", sdk + "IntOut_.Set",
	"internal_stringslite.Cut", "internal_stringslite.Index", "internal_bytealg.IndexByteString", "memchr",
	"runtime.memequal", "memeqbody",
}

// unwinders are what Go calls on a nil pointer and on a full stack. They always
// have their caller unwind. A module in which they do not gets a trap there.
var unwinders = []string{"runtime.sigpanic", "runtime.morestack", "runtime.morestack_noctxt"}

const sdk = "github.com_millrace_project_millrace_guest_sdk_go.__"

// hotFunctions guesses which of m's own functions are worth writing twice. A
// wrong guess costs only time.
func hotFunctions(m *wasm.Module) map[int]bool {
	hot, total := map[int]bool{}, 0
	for _, prefix := range hotNames {
		for i, name := range m.Names {
			if i -= len(m.Imports); i < 0 || i >= len(m.Funcs) || !strings.HasPrefix(name, prefix) {
				continue
			}
			if size := len(m.Funcs[i].Code); size <= maxHotFunction && total+size <= maxHotBytes {
				hot[i], total = true, total+size
			}
		}
	}
	return hot
}
