package server

import (
	"bytes"
	"io"
	"os"
	"sync"
)

// spoolMemory is how much a spool holds before it needs a file.
const spoolMemory = 1 << 20

// spool is a pipe whose writer never waits for its reader.
type spool struct {
	mu      sync.Mutex
	changed sync.Cond
	// head comes before what the file has between start and end.
	head             bytes.Buffer
	file             *os.File
	start, end       int64
	finished, closed bool
}

func newSpool() *spool {
	s := &spool{}
	s.changed.L = &s.mu
	return s
}

func (s *spool) Write(p []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	if s.start == s.end {
		s.start, s.end = 0, 0
	}
	switch {
	case s.closed:
		return 0, io.ErrClosedPipe
	case s.end == 0 && s.head.Len()+len(p) <= spoolMemory:
		return s.head.Write(p)
	case s.file == nil:
		if s.file, err = os.CreateTemp("", "millrace-spool-"); err != nil {
			return 0, err
		}
		_ = os.Remove(s.file.Name()) // so that a crash leaves nothing, where an open file can be removed
	}
	n, err = s.file.WriteAt(p, s.end)
	s.end += int64(n)
	return n, err
}

// finish says that nothing more will be written.
func (s *spool) finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = true
	s.changed.Broadcast()
}

func (s *spool) Read(p []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; ; s.changed.Wait() {
		switch {
		case s.closed:
			return 0, io.ErrClosedPipe
		case s.head.Len() > 0:
			return s.head.Read(p)
		case s.start < s.end:
			n, err = s.file.ReadAt(p[:min(int64(len(p)), s.end-s.start)], s.start)
			s.start += int64(n)
			return n, err
		case s.finished:
			return 0, io.EOF
		}
	}
}

// Close discards what is left, and ends a Read that is waiting.
func (s *spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil && !s.closed {
		_ = s.file.Close() // nothing in it is needed any more
		_ = os.Remove(s.file.Name())
	}
	s.closed = true
	s.changed.Broadcast()
	return nil
}
