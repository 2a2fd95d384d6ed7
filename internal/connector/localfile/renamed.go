package localfile

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
)

// A folder that is rotated takes its journal with it, and with that rows that have yet to
// appear. The job fetches the journal back, and goes on under the old name.

// besideRoot returns where the journal would be in each folder beside root.
func (j *journal) besideRoot() (dirs []string) {
	parent := filepath.Dir(absolute(j.root))
	entries, _ := os.ReadDir(parent) // a folder that cannot be listed shows none
	for _, e := range entries {
		if e.IsDir() {
			dirs = append(dirs, filepath.Join(parent, e.Name(), journalFolder, filepath.Base(j.dir)))
		}
	}
	return dirs
}

// findRenamed looks for the journal of a job that was not running when root was renamed.
// The store's checkpoint is that journal's last, or the one before.
func (j *journal) findRenamed(stored []byte) {
	for _, dir := range j.besideRoot() {
		other := journal{dir: dir}
		if other.read() != nil || other.last.Root != absolute(j.root) {
			continue
		}
		if bytes.Equal(other.last.Checkpoint, stored) || other.last.Previous == xxh3.Hash(stored) {
			j.last, j.former = other.last, dir
			return
		}
	}
}

// isIn reports whether dir holds the lock that this process has taken.
func (j *journal) isIn(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, lockName))
	return err == nil && os.SameFile(info, j.locked)
}

// fetch brings an open journal back from a renamed folder, and reports whether it did.
func (j *journal) fetch() (bool, error) {
	if j.isIn(j.dir) {
		return false, nil
	}
	for _, dir := range j.besideRoot() {
		if j.isIn(dir) {
			return true, j.fetchFrom(dir)
		}
	}
	return false, nil
}

func (j *journal) fetchFrom(dir string) error {
	if err := os.MkdirAll(filepath.Dir(j.dir), 0o777); err != nil {
		return err
	}
	defer os.Remove(filepath.Dir(dir)) // unless it has other jobs' journals
	newer, _ := os.ReadDir(j.dir)      // what was staged since the rename, if anything
	for _, e := range newer {
		if err := os.Rename(j.file(e.Name()), filepath.Join(dir, e.Name())); err != nil {
			return err
		}
	}
	_ = os.Remove(j.dir) // if it stays, the rename says so
	return os.Rename(dir, j.dir)
}

// despiteRenames does a step of a commit, and does it again if root was renamed meanwhile.
func (j *journal) despiteRenames(step func(again bool) error) error {
	if _, err := j.fetch(); err != nil {
		return err
	}
	for again := false; ; again = true {
		err := step(again)
		fetched, fetchErr := j.fetch()
		if !fetched || fetchErr != nil {
			return cmp.Or(err, fetchErr)
		}
	}
}

// follow readies the journal for a commit. If it was deleted, or moved out of reach,
// follow starts a new one, and reports that it did.
func (j *journal) follow() (bool, error) {
	if fetched, err := j.fetch(); fetched || j.isIn(j.dir) {
		return false, err
	}
	j.unlock()
	return true, j.acquire()
}
