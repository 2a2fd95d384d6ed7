package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/store/lsm"
)

const statePrefix = "state-"

var errStateLost = errors.New("it is missing, or is not that of the sinks' position; use the same --home as before, " +
	"or refill the target with `run --rebuild`")

// manifest lists a state's segments. It has those of the commit before too, so
// the last commit can be undone if the sinks never made theirs.
type manifest struct {
	Current  snapshot `json:"current"`
	Previous snapshot `json:"previous"`
}

type snapshot struct {
	Version  int64          `json:"version"`
	Segments []*lsm.Segment `json:"segments"`
}

// state is per-key state: in memory while it is small, and then in files of its
// own, so that it never waits for a table.
type state struct {
	*lsm.Tree
	files *segmentFiles
	// path is the manifest's, or "" for a temporary state.
	path    string
	settled bool
}

func newState(path string) *state {
	files := &segmentFiles{path: path, open: map[int64]*os.File{}}
	return &state{Tree: lsm.Open(files, nil), files: files, path: path}
}

// openAt opens the state as it was committed with a version.
func (s *state) openAt(version int64) error {
	var m manifest
	if version != 0 {
		text, err := os.ReadFile(s.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if json.Unmarshal(text, &m) != nil || version != m.Current.Version && version != m.Previous.Version {
			return errStateLost
		}
	}
	if version != m.Current.Version {
		m.Current = m.Previous
	}
	s.files.committed = m.Current
	for _, segment := range m.Current.Segments {
		f, err := os.Open(s.files.pathOf(segment.ID))
		if err != nil {
			return fmt.Errorf("%w (%w)", errStateLost, err)
		}
		s.files.open[segment.ID], s.files.lastID = f, max(s.files.lastID, segment.ID)
	}
	s.Tree = lsm.Open(s.files, m.Current.Segments)
	return s.save(manifest{m.Current, m.Current})
}

// save replaces the manifest, and removes the segments that it does not list.
func (s *state) save(m manifest) error {
	out, err := atomicfile.Create(s.path, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	if err := json.NewEncoder(out).Encode(m); err != nil {
		return err
	}
	if err := out.Commit(); err != nil {
		return err
	}
	s.files.committed = m.Current
	listed := map[string]bool{}
	for _, segment := range slices.Concat(m.Current.Segments, m.Previous.Segments) {
		listed[filepath.Base(s.files.pathOf(segment.ID))] = true
	}
	dir, name := filepath.Split(s.path)
	removeFiles(dir, func(other string) bool {
		return strings.HasPrefix(other, name+"-") && !listed[other] || strings.HasSuffix(other, ".tmp")
	})
	return nil
}

func (s *state) Get(key []byte) ([]byte, error) {
	var values [1][]byte
	err := s.Tree.Get([][]byte{key}, values[:])
	return values[0], s.explain(err)
}

func (s *state) Put(key, value []byte) error { return s.explain(s.Tree.Put(key, value)) }

func (s *state) Commit(version int64) error {
	if s.path == "" {
		return s.explain(s.Clear())
	}
	if err := s.Flush(); err != nil {
		return s.explain(err)
	}
	was, now := s.files.committed, snapshot{version, s.Segments()}
	if now.Version == was.Version && slices.Equal(now.Segments, was.Segments) {
		return nil
	}
	for _, segment := range now.Segments {
		if slices.Contains(was.Segments, segment) {
			continue
		}
		if err := s.files.open[segment.ID].Sync(); err != nil {
			return s.explain(err)
		}
	}
	return s.explain(s.save(manifest{now, was}))
}

func (s *state) Settled() {
	if s.path != "" && !s.settled {
		s.settled = true
		removeStates(filepath.Split(s.path))
	}
}

// removeStates removes a job's state files, but for those of one name.
func removeStates(dir, keep string) {
	removeFiles(dir, func(name string) bool {
		return strings.HasPrefix(name, statePrefix) && (keep == "" || !strings.HasPrefix(name, keep))
	})
}

// removeFiles is best effort: what it cannot remove only takes room.
func removeFiles(dir string, unwanted func(name string) bool) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if unwanted(e.Name()) {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}

func (s *state) explain(err error) error {
	if err != nil {
		return fmt.Errorf("the job's state: %w", explainDisk(err))
	}
	return nil
}

func (s *state) Close() (err error) {
	for id := range s.files.open {
		err = errors.Join(err, s.files.drop(id))
	}
	return err
}

// segmentFiles is the lsm.Medium of a state. A segment's file has its data, then its index.
type segmentFiles struct {
	// path starts the files' paths, or is "" if they are temporary.
	path      string
	open      map[int64]*os.File
	lastID    int64
	committed snapshot
	buffer    []byte
}

func (m *segmentFiles) pathOf(id int64) string { return fmt.Sprint(m.path, "-", id) }

func (m *segmentFiles) Write(s *lsm.Segment, data, index []byte) (err error) {
	var f *os.File
	m.lastID++
	if s.ID = m.lastID; m.path != "" {
		f, err = os.OpenFile(m.pathOf(s.ID), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	} else if f, err = os.CreateTemp("", "millrace-state-"); err == nil {
		_ = os.Remove(f.Name()) // where an open file can go, even a kill leaves nothing behind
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
