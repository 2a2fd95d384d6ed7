package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/units"
)

// Limits bound what requests may take. docs/server.md explains each.
type Limits struct {
	BodyBytes   Size `json:"max_body"`
	ModuleBytes Size `json:"max_module"`
	// Requests counts those that do costly work, and TokenRequests those of one token.
	Requests      int `json:"max_requests"`
	TokenRequests int `json:"max_requests_per_token"`
	Compiles      int `json:"max_compiles"`
	Transforms    int `json:"max_transforms"`
	// Versions and StoredBytes are for each author.
	Versions    int  `json:"max_versions"`
	StoredBytes Size `json:"max_stored"`
	// Memory is shared by all requests. Each reserves RequestMemory, and GuestMemory for each instance.
	Memory        Size     `json:"max_memory"`
	RequestMemory Size     `json:"request_memory"`
	GuestMemory   Size     `json:"guest_memory"`
	QueueTime     Duration `json:"queue_timeout"`
	QueryTime     Duration `json:"query_timeout"`
	StallTime     Duration `json:"stall_timeout"`

	workers int
}

// DefaultLimits suit a machine with 8 GiB. GuestMemory is the runner's.
func DefaultLimits() Limits {
	return Limits{BodyBytes: 1 << 30, ModuleBytes: 32 << 20, Requests: 16, TokenRequests: 4, Compiles: 2, Transforms: 12,
		Versions: 100, StoredBytes: 512 << 20, Memory: 4 << 30, RequestMemory: 256 << 20,
		QueueTime: Duration(5 * time.Second), QueryTime: Duration(time.Minute), StallTime: Duration(time.Minute)}
}

// settle completes the limits, and refuses those under which nothing could run.
func (l *Limits) settle(c executor.Config) error {
	const defaultGuestMemory = 128 << 20
	l.GuestMemory, l.workers = Size(cmp.Or(c.Sandbox.Memory, defaultGuestMemory)), cmp.Or(c.Workers, runtime.GOMAXPROCS(0))
	l.TokenRequests = min(l.TokenRequests, l.Requests-1)
	switch least := l.RequestMemory + l.GuestMemory; {
	case l.Requests < 2:
		return errors.New("--max-requests must be at least 2, so that one token cannot take them all")
	case min(l.TokenRequests, l.Compiles, l.Transforms, l.Versions) < 1:
		return errors.New("each limit must be at least 1")
	case least > l.tokenMemory():
		const mebibyte = 1 << 20 // Size would print a rounded figure, which may be too little
		return fmt.Errorf("one token may use half of --max-memory, and a request needs %s (--request-memory and --memory); raise it to %dMiB",
			least, (2*least+mebibyte-1)/mebibyte)
	}
	return nil
}

func (l *Limits) tokenMemory() Size { return l.Memory / 2 }

// share is what one request may use.
type share struct {
	workers int
	memory  Size
}

// shareFor gives a request as many workers as leave room for its token's other requests, and at least one.
func (l *Limits) shareFor(transforms int) (share, error) {
	if transforms > l.Transforms {
		return share{}, failure(http.StatusRequestEntityTooLarge, "a request may have %d transforms, and this has %d", l.Transforms, transforms)
	}
	guests := Size(max(transforms, 1)) * l.GuestMemory
	workers := min(max((l.tokenMemory()/Size(l.TokenRequests)-l.RequestMemory)/guests, 1), Size(l.workers))
	s := share{int(workers), l.RequestMemory + workers*guests}
	if s.memory > l.tokenMemory() {
		return s, failure(http.StatusRequestEntityTooLarge, "%d transforms need %s of memory, and one token may use %s; use fewer", transforms, s.memory, l.tokenMemory())
	}
	return s, nil
}

// Size is a number of bytes, and a flag's value.
type Size int64

func (s Size) String() string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(s)))
}

// Set reads a size such as 64MiB.
func (s *Size) Set(text string) error {
	n, err := units.Size(text)
	*s = Size(n)
	return err
}

// Duration is a flag's value. In JSON it is in seconds.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// Set reads a length of time such as 30s.
func (d *Duration) Set(text string) error {
	value, err := units.Duration(text)
	*d = Duration(value)
	return err
}

// MarshalJSON gives seconds.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).Seconds()) }
