package runtime

import (
	"errors"
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/runtime/internal/guestlog"
)

// The kinds of error, for errors.Is. A guest's refusal of a table or of its
// options is an abi.Refusal, and a cancelled call has its context's error.
var (
	// ErrInvalidModule marks a file that cannot be run as a guest.
	ErrInvalidModule = errors.New("invalid module")
	// ErrNotAllowed marks a guest that needs a capability which the job does not grant.
	ErrNotAllowed = errors.New("capability not allowed")
	// ErrTimeout marks a guest that ran past Options.CallTimeout or Options.SpareTime.
	ErrTimeout = errors.New("timed out")
	// ErrBadOutput marks a reply that breaks the ABI, or a row with a value that its column cannot hold.
	ErrBadOutput = errors.New("bad output")
	// ErrTrap marks a guest that panicked, exited, or ran out of stack or memory.
	ErrTrap = errors.New("trap")
	// ErrOutOfMemory marks an ErrTrap that Options.Memory caused.
	ErrOutOfMemory = fmt.Errorf("%w: out of memory", ErrTrap)
	// ErrClosed marks the use of a Runtime or a Transform after Close.
	ErrClosed = errors.New("the sandbox is closed")
)

const (
	maxErrorBytes = 2000
	maxFrameBytes = 200
)

// failure is an error whose text is safe to show. It wraps only its kind, so
// that no guest's text can be had from it uncleaned.
type failure struct {
	text string
	kind error
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.kind }

// voice words the errors of one module.
type voice struct {
	name  string
	clean *guestlog.Cleaner
}

func newVoice(name string, secrets []string) voice {
	clean := guestlog.NewCleaner(secrets)
	return voice{clean.Line(name, maxErrorBytes), clean}
}

func (v voice) fail(kind error, format string, args ...any) error {
	return v.failAt(kind, v.clean.Line(fmt.Sprintf(format, args...), maxErrorBytes), nil)
}

// failAt takes a message that is already clean, and puts a few frames under it.
func (v voice) failAt(kind error, message string, frames []string) error {
	lines := []string{v.name + ": " + message}
	for _, f := range guestlog.Choose(frames) {
		lines = append(lines, v.clean.Line(f, maxFrameBytes))
	}
	return &failure{strings.Join(lines, "\n    at "), kind}
}

func (v voice) closed() error { return v.fail(ErrClosed, "%v", ErrClosed) }

// sizeText spells a size as --memory takes it.
func sizeText(n int64) string {
	for _, unit := range []struct {
		name  string
		shift int
	}{{"GiB", 30}, {"MiB", 20}, {"KiB", 10}} {
		if n > 0 && n&(1<<unit.shift-1) == 0 {
			return fmt.Sprintf("%d%s", n>>unit.shift, unit.name)
		}
	}
	return fmt.Sprintf("%dB", n)
}
