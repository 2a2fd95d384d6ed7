// Package wasi is all that a guest can see of the world, on either engine: a
// log, a clock and random bytes. No call blocks, and each does bounded work,
// since a guest cannot be stopped while it is in the host.
package wasi

import (
	cryptorand "crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"time"
)

const (
	maxRequestBytes = 1 << 20 // in one write, or one request for random bytes
	maxListEntries  = 1024    // buffers in one write, or subscriptions in one poll

	virtualDate = 946_684_800 * uint64(time.Second) // 2000-01-01T00:00:00Z
	virtualStep = uint64(time.Microsecond)
	maxSleep    = uint64(365 * 24 * time.Hour)
)

type errno uint32

const (
	success       errno = 0
	badDescriptor errno = 8
	badAddress    errno = 21
	invalid       errno = 28
	unsupported   errno = 52
)

const (
	wallClock = 0
	lastClock = 3
)

// Exit is the error of a guest that called proc_exit.
type Exit uint32

func (e Exit) Error() string { return fmt.Sprintf("exited with status %d", uint32(e)) }

// Grants is a set of the real resources that a guest may use.
type Grants uint32

// The resources. Without one, the guest gets values that are the same in every instance.
const (
	Clock Grants = 1 << iota
	Random
)

// Shim is one instance's view of the world.
type Shim struct {
	// OnRead, if it is set, is told each time that the guest has read a resource.
	OnRead func(Grants)

	log     io.Writer
	grants  Grants
	started time.Time
	fixed   *rand.ChaCha8
	elapsed uint64 // what the monotonic clock shows beyond real time, if it has that
}

// New returns a shim whose descriptors 1 and 2 go to log.
func New(log io.Writer, grants Grants) *Shim {
	return &Shim{log: log, grants: grants, started: time.Now(), fixed: rand.NewChaCha8([32]byte{})}
}

// Call runs f for a guest with the given memory. Its error is an Exit.
func (s *Shim) Call(f *Func, mem []byte, args []uint64) (uint32, error) {
	if f == procExit {
		return 0, Exit(args[0])
	}
	return uint32(f.run(s, mem, args)), nil
}

type memory []byte

// at returns size bytes from the 32-bit address in ptr.
func (m memory) at(ptr, size uint64) ([]byte, bool) {
	start := uint64(uint32(ptr))
	if start+size > uint64(len(m)) {
		return nil, false
	}
	return m[start : start+size], true
}

// put stores the low size bytes of v.
func (m memory) put(ptr, size, v uint64) errno {
	b, ok := m.at(ptr, size)
	if !ok {
		return badAddress
	}
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], v)
	copy(b, word[:])
	return success
}

func noEntries(_ *Shim, mem memory, args []uint64) errno {
	return max(mem.put(args[0], 4, 0), mem.put(args[1], 4, 0))
}

func clockResolution(_ *Shim, mem memory, args []uint64) errno {
	if uint32(args[0]) > lastClock {
		return invalid
	}
	return mem.put(args[1], 8, virtualStep)
}

func (s *Shim) clockTime(mem memory, args []uint64) errno {
	if uint32(args[0]) > lastClock {
		return invalid
	}
	result := mem.put(args[2], 8, s.now(uint32(args[0])))
	if result == success {
		s.read(Clock)
	}
	return result
}

func (s *Shim) read(resource Grants) {
	if s.OnRead != nil {
		s.OnRead(resource)
	}
}

func (s *Shim) now(clock uint32) uint64 {
	switch {
	case clock == wallClock && s.grants&Clock != 0:
		return uint64(time.Now().UnixNano())
	case clock == wallClock:
		return virtualDate + s.elapsed
	case s.grants&Clock != 0:
		return virtualStep + s.elapsed + uint64(time.Since(s.started))
	}
	s.elapsed += virtualStep
	return s.elapsed
}

func (s *Shim) random(mem memory, args []uint64) errno {
	b, ok := mem.at(args[0], uint64(uint32(args[1])))
	switch {
	case !ok:
		return badAddress
	case len(b) > maxRequestBytes:
		return invalid
	case s.grants&Random != 0:
		_, _ = cryptorand.Read(b) // it never fails
	default:
		_, _ = s.fixed.Read(b)
	}
	s.read(Random)
	return success
}

// write may stop short, as any write may.
func (s *Shim) write(mem memory, args []uint64) errno {
	if fd := uint32(args[0]); fd != 1 && fd != 2 {
		return badDescriptor
	}
	list, ok := mem.at(args[1], 8*uint64(min(uint32(args[2]), maxListEntries)))
	if !ok {
		return badAddress
	}
	written := 0
	for ; len(list) > 0; list = list[8:] {
		b, ok := mem.at(uint64(binary.LittleEndian.Uint32(list)), uint64(binary.LittleEndian.Uint32(list[4:])))
		if !ok {
			return badAddress
		}
		n, _ := s.log.Write(b[:min(len(b), maxRequestBytes-written)])
		written += n
	}
	return mem.put(args[3], 4, uint64(written))
}

// poll returns at once. Descriptors are reported bad; with none, the clock
// moves on to the earliest timer. Go sleeps here before it prints a panic.
func (s *Shim) poll(mem memory, args []uint64) errno {
	const subscriptionSize, eventSize, timer, absolute = 48, 32, 0, 1
	n := uint64(uint32(args[2]))
	if n == 0 || n > maxListEntries {
		return invalid
	}
	in, inOK := mem.at(args[0], n*subscriptionSize)
	out, outOK := mem.at(args[1], n*eventSize)
	if !inOK || !outOK {
		return badAddress
	}
	var event [eventSize]byte
	wait := uint64(math.MaxUint64)
	for ; len(in) > 0; in = in[subscriptionSize:] {
		timeout := binary.LittleEndian.Uint64(in[24:])
		if in[8] != timer {
			copy(event[:8], in)
			event[8], event[10], wait = byte(badDescriptor), in[8], 0
			break
		}
		if in[40]&absolute != 0 {
			timeout -= min(timeout, s.now(binary.LittleEndian.Uint32(in[16:])))
		}
		if timeout <= wait {
			copy(event[:8], in)
			wait = timeout
		}
	}
	s.elapsed += min(wait, maxSleep)
	copy(out, event[:])
	return mem.put(args[3], 4, 1)
}
