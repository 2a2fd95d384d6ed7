package pgcdc

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
)

// spoolBytes is how much a spool keeps in memory.
const spoolBytes = 16 << 20

// spool keeps records, each after its length: the latest in memory, and the others in a temporary file.
type spool struct {
	file *os.File
	// written is the file's size, and so the place of the first record in latest.
	written int64
	latest  []byte
}

// add returns the record's place.
func (s *spool) add(record []byte) (place int64, err error) {
	if len(s.latest) >= spoolBytes {
		if err := s.spill(); err != nil {
			return 0, fmt.Errorf("keep a large transaction in a temporary file: %w; make room, or set TMPDIR", err)
		}
	}
	place = s.written + int64(len(s.latest))
	s.latest = append(binary.BigEndian.AppendUint32(s.latest, uint32(len(record))), record...)
	return place, nil
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "millrace-rows-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // where an open file can go, even a kill leaves nothing behind
	}
	if _, err := s.file.Write(s.latest); err != nil {
		return err
	}
	s.written, s.latest = s.written+int64(len(s.latest)), s.latest[:0]
	return nil
}

// appendTo appends the record at a place to b.
func (s *spool) appendTo(b []byte, place int64) ([]byte, error) {
	var length [4]byte
	if err := s.read(length[:], place); err != nil {
		return nil, err
	}
	start, size := len(b), int(binary.BigEndian.Uint32(length[:]))
	b = slices.Grow(b, size)[:start+size]
	return b, s.read(b[start:], place+int64(len(length)))
}

func (s *spool) read(into []byte, place int64) error {
	if place >= s.written {
		copy(into, s.latest[place-s.written:])
		return nil
	}
	_, err := s.file.ReadAt(into, place)
	return err
}

// close reports nothing, since the records are no longer wanted.
func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
