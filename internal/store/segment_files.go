package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/millrace-project/millrace/internal/store/lsm"
)

// segmentFiles is the lsm.Medium of a state, or of a draft's new segments. A segment's file has its data, then its index.
type segmentFiles struct {
	// path starts the files' paths, or is "" if they are temporary ones in tempDir.
	path      string
	tempDir   string
	open      map[int64]*os.File
	lastID    int64
	committed snapshot
	buffer    []byte
}

func newSegmentFiles(path string) *segmentFiles {
	return &segmentFiles{path: path, open: map[int64]*os.File{}}
}

func (m *segmentFiles) close() (err error) {
	for id := range m.open {
		err = errors.Join(err, m.drop(id))
	}
	return err
}

func (m *segmentFiles) pathOf(id int64) string { return fmt.Sprint(m.path, "-", id) }

func (m *segmentFiles) Write(s *lsm.Segment, data, index []byte) (err error) {
	var f *os.File
	m.lastID++
	if s.ID = m.lastID; m.path != "" {
		f, err = os.OpenFile(m.pathOf(s.ID), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	} else {
		f, err = createTemp(m.tempDir)
	}
	if err != nil {
		return err
	}
	m.open[s.ID] = f
	if _, err = f.Write(data); err == nil {
		_, err = f.Write(index)
	}
	return err
}

func (m *segmentFiles) Drop(s *lsm.Segment) error { return m.drop(s.ID) }

// drop closes a segment's file, and removes it unless the manifest needs it.
func (m *segmentFiles) drop(id int64) error {
	f := m.open[id]
	delete(m.open, id)
	err := f.Close()
	if !slices.ContainsFunc(m.committed.Segments, func(s *lsm.Segment) bool { return s.ID == id }) {
		_ = os.Remove(f.Name()) // if it stays, the next commit removes it
	}
	return err
}

func (m *segmentFiles) read(s *lsm.Segment, into []byte, start, end int) ([]byte, error) {
	into = slices.Grow(into[:0], end-start)[:end-start]
	_, err := m.open[s.ID].ReadAt(into, int64(start))
	if errors.Is(err, io.EOF) {
		return nil, lsm.ErrDamaged
	}
	return into, err
}

func (m *segmentFiles) ReadIndex(s *lsm.Segment) ([]byte, error) {
	info, err := m.open[s.ID].Stat()
	if err != nil {
		return nil, err
	}
	return m.read(s, nil, s.Size, max(int(info.Size()), s.Size))
}

func (m *segmentFiles) ReadRange(s *lsm.Segment, from, to int) ([]byte, error) {
	return m.read(s, nil, s.Offset(from), s.Offset(to))
}

func (m *segmentFiles) ReadBlocks(blocks []lsm.Block, visit func(i int, data []byte) error) (err error) {
	for i := 0; i < len(blocks) && err == nil; i++ {
		b := blocks[i]
		if m.buffer, err = m.read(b.Segment, m.buffer, b.Segment.Offset(b.Number), b.Segment.Offset(b.Number+1)); err == nil {
			err = visit(i, m.buffer)
		}
	}
	return err
}
