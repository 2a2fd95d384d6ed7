package atomicfile

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"
)

const (
	// Direct writes need their memory, their offset and their length aligned.
	alignment   = 4096
	blockBytes  = 2 << 20
	queueBlocks = 4
)

// streams bounds the memory of a job that writes many files at once.
var streams = make(chan struct{}, 4)

// stream writes a large file beside the job, so that Sync has little left to wait
// for. Where it can, it goes past the page cache: filling that with pages that
// must go to the disk at once costs a tenth of a fast job's processor time.
type stream struct {
	file *os.File
	// block is being filled, up to its capacity. It is nil once the stream is closed.
	block      []byte
	full, free chan []byte
	done       chan struct{}
	err        atomic.Pointer[error]
}

// newStream returns nil if there are too many.
func newStream(file *os.File) *stream {
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	select {
	case streams <- struct{}{}:
	default:
		return nil
	}
	s := &stream{file: file, full: make(chan []byte, queueBlocks), free: make(chan []byte, queueBlocks), done: make(chan struct{})}
	memory := make([]byte, queueBlocks*blockBytes+alignment)
	memory = memory[-uintptr(unsafe.Pointer(&memory[0]))%alignment:]
	for i := range queueBlocks {
		s.free <- memory[i*blockBytes:][:0:blockBytes]
	}
	s.block = make([]byte, 0, alignment-offset%alignment) // it ends where the aligned ones can start
	go s.drain()
	return s
}

func (s *stream) drain() {
	defer close(s.done)
	direct, able := false, true
	for block := range s.full {
		if s.err.Load() == nil {
			if want := able && len(block) == blockBytes; want != direct {
				direct = setDirect(s.file, want)
			}
			n, err := s.file.Write(block)
			if direct && errors.Is(err, syscall.EINVAL) { // this file system wants another alignment
				direct, able = setDirect(s.file, false), false
				_, err = s.file.Write(block[n:])
			}
			if err != nil {
				s.err.Store(&err)
			} else if !direct {
				startWriteBack(s.file)
			}
		}
		if cap(block) == blockBytes {
			s.free <- block[:0]
		}
	}
	setDirect(s.file, false)
}

func (s *stream) fault() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *stream) write(p []byte) (n int, err error) {
	for n < len(p) {
		if err := s.fault(); err != nil {
			return n, err
		}
		part := p[n:min(len(p), n+cap(s.block)-len(s.block))]
		if s.block, n = append(s.block, part...), n+len(part); len(s.block) == cap(s.block) {
			s.full <- s.block
			s.block = <-s.free
		}
	}
	return n, nil
}

// close waits until all is written. It may be called again.
func (s *stream) close() error {
	if s.block != nil {
		s.full <- s.block
		close(s.full)
		<-s.done
		<-streams
		s.block = nil
	}
	return s.fault()
}
