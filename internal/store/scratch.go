package store

import (
	"errors"
	"os"
)

// scratchBytes is how much a scratch holds in memory.
const scratchBytes = 1 << 20

// scratch is bytes that are appended and read back, in a temporary file once they are many.
type scratch struct {
	dir     string
	file    *os.File
	written int64
	// buffer follows the bytes that are written. Callers append to it.
	buffer []byte
}

func (s *scratch) size() int64 { return s.written + int64(len(s.buffer)) }

func (s *scratch) flushIfFull() (err error) {
	if len(s.buffer) < scratchBytes {
		return nil
	}
	if s.file == nil {
		if s.file, err = createTemp(s.dir); err != nil {
			return err
		}
	}
	_, err = s.file.WriteAt(s.buffer, s.written)
	s.written, s.buffer = s.size(), s.buffer[:0]
	return err
}

// read returns a copy of bytes that were appended with no flush between them.
func (s *scratch) read(start, end int64) ([]byte, error) {
	data := make([]byte, end-start)
	if start >= s.written {
		copy(data, s.buffer[start-s.written:])
		return data, nil
	}
	_, err := s.file.ReadAt(data, start)
	return data, err
}

func (s *scratch) close() error {
	f := s.file
	if f == nil {
		return nil
	}
	s.file = nil
	err := f.Close()
	_ = os.Remove(f.Name()) // it is gone already, where an open file can go
	return err
}

// createTemp makes a file in a folder, or with "" in the system's.
// Where an open file can be removed, even a kill leaves nothing behind.
func createTemp(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, "millrace-")
	if errors.Is(err, os.ErrNotExist) && dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		f, err = os.CreateTemp(dir, "millrace-")
	}
	if err == nil {
		_ = os.Remove(f.Name())
	}
	return f, err
}
