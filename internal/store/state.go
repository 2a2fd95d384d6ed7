package store

import (
	"bytes"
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

var errStateLost = errors.New("it is missing, or is not that of the sinks' position, as after the store was restored from a copy; " +
	"use the same --home as before, or refill the target with `run --rebuild`")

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
	// purged is set while the version before has values that must not stay on the disk.
	purged bool
}

var errStateDamaged = errors.New("it is damaged; refill the target with `run --rebuild`")

func newState(path string) *state {
	files := newSegmentFiles(path)
	empty, _ := lsm.Open(files, nil) // only a segment can be damaged
	return &state{Tree: empty, files: files, path: path}
}

// openAt opens the state as it was committed with a version.
func (s *state) openAt(version int64) (err error) {
	var m manifest
	if version != 0 {
		if m, err = readManifest(s.path); err != nil {
			return err
		}
		if version != m.Current.Version && version != m.Previous.Version {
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
	if s.Tree, err = lsm.Open(s.files, m.Current.Segments); err != nil {
		return errStateDamaged
	}
	return s.save(manifest{m.Current, m.Current})
}

func readManifest(path string) (m manifest, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, errStateLost
	} else if err != nil {
		return m, err
	}
	// Segments have checksums. Damage to the rest gives another version, bad JSON or an unknown name.
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&m) != nil {
		return m, errStateDamaged
	}
	return m, nil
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

func (s *state) Scan(prefix []byte, visit func(key, value []byte) error) error {
	err := s.Tree.Scan(prefix, visit)
	if errors.Is(err, lsm.ErrDamaged) {
		return s.explain(err)
	}
	return err
}

func (s *state) Purge() error {
	s.purged = true
	return s.explain(s.Tree.Purge())
}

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
	if s.path != "" && s.purged {
		s.purged = s.save(manifest{s.files.committed, s.files.committed}) != nil // if it fails, the next commit does it
	}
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
	if errors.Is(err, lsm.ErrDamaged) {
		err = errStateDamaged
	}
	if err != nil {
		return fmt.Errorf("the job's state: %w", explainDisk(err))
	}
	return nil
}

func (s *state) Close() error { return s.files.close() }
