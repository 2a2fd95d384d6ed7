package guestlog

import (
	"strings"
	"sync"
	"time"
)

const (
	maxCallBytes   = 64 << 10
	maxLineBytes   = 4 << 10
	maxMinuteBytes = 1 << 20
	// lineWeight stands for what the host adds to a line, so empty lines are not free.
	lineWeight = 64

	cutNotice   = "(the log is cut: a call may write 64KiB)"
	pauseNotice = "(the log is paused: a transform may write 1MiB a minute)"
)

// Buffer holds what a guest wrote in one call: the start, which is shown, and
// the end, where the report of a crash would be.
type Buffer struct {
	head, tail []byte
	lost       bool // something between the two was dropped
}

// Write never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	n := min(len(p), maxCallBytes-len(b.head))
	b.head = append(b.head, p[:n]...)
	rest := p[n:]
	if len(rest) > maxCallBytes {
		b.tail, rest, b.lost = b.tail[:0], rest[len(rest)-maxCallBytes:], true
	}
	if b.tail = append(b.tail, rest...); len(b.tail) > 2*maxCallBytes {
		b.tail, b.lost = append(b.tail[:0], b.tail[len(b.tail)-maxCallBytes:]...), true
	}
	return len(p), nil
}

// Take empties the buffer, and returns its text with no secrets. If the guest
// trapped, the report of that is split from the log.
func (b *Buffer) Take(c *Cleaner, trapped bool) (log string, crash Crash) {
	if len(b.head) == 0 {
		return "", crash
	}
	if b.lost {
		log = c.head(string(b.head))
		if trapped {
			_, crash = splitCrash(c.tail(string(b.tail)))
		}
	} else if log = c.Redact(string(b.head) + string(b.tail)); trapped {
		log, crash = splitCrash(log)
	}
	if b.lost || len(log) > maxCallBytes {
		log = strings.TrimSuffix(shorten(log, maxCallBytes), "\n") + "\n" + cutNotice
	}
	*b = Buffer{head: b.head[:0]}
	return log, crash
}

// Sink passes on logs a line at a time, at a bounded rate. It is safe for
// concurrent use.
type Sink struct {
	// Line receives the lines. It may be nil.
	Line func(string)

	mu    sync.Mutex
	since time.Time
	spent int
}

// Emit passes on a log that came from Take.
func (s *Sink) Emit(log string) {
	if s.Line == nil {
		return
	}
	for line := range strings.Lines(log) {
		line = Printable(strings.TrimRight(line, "\r\n"), "")
		if len(line) > maxLineBytes {
			line = shorten(line, maxLineBytes) + "..."
		}
		switch before := s.spend(len(line) + lineWeight); {
		case before > maxMinuteBytes:
			return
		case before+len(line)+lineWeight > maxMinuteBytes:
			s.Line(pauseNotice)
		default:
			s.Line(line)
		}
	}
}

func (s *Sink) spend(n int) (before int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.since) > time.Minute {
		s.since, s.spent = time.Now(), 0
	}
	s.spent += n
	return s.spent - n
}
