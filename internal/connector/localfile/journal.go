package localfile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/pipeline"
)

// A journal's files lie two folders deep, start with a dot and have no data
// file's extension, so that a reader of the output passes over them.
const (
	journalFolder = ".millrace-output"
	recordName    = ".commit"
	lockName      = ".lock"
)

// journal makes the output of a job that commits as it goes exactly once. A commit has three steps:
//
//  1. The new bytes are staged: written to the journal's folder, and synced.
//  2. The record is replaced. It has the job's checkpoint, and says where the staged files go.
//  3. The staged files are moved or added to the output.
//
// Step 2 is the commit. After a crash before it, the staged files are discarded and the job reads
// their rows again. After a crash behind it, the next run finishes step 3. So the output never
// shows a row that was not committed, and nothing is ever taken back.
type journal struct {
	job string
	// root is the folder that the record's paths start from, and dir holds the journal's files.
	root, dir string
	// last is the record on the disk, and next collects the one for the coming commit.
	last, next record

	// former is where the journal lies, if root has been renamed since the last run.
	former string

	lock *flock.Flock
	// locked tells the lock's file from one that took its place.
	locked fs.FileInfo
	// made has the folders that were made for the journal, the deepest first.
	made []string
}

// record is a journal's last commit. It is stored, so its keys never change.
type record struct {
	Job        string `json:"job"`
	Checkpoint []byte `json:"checkpoint,omitempty"`
	// Root is where the output was, and Previous a checksum of the checkpoint before. They are for findRenamed.
	Root     string `json:"root"`
	Previous uint64 `json:"previous"`
	// Files are the single files that the job writes.
	Files []storedPath `json:"files,omitempty"`

	Removals  []storedPath `json:"removals,omitempty"`
	Moves     []move       `json:"moves,omitempty"`
	Additions []addition   `json:"additions,omitempty"`
	// Spools have the rows that are committed, and wait for their files to be ended.
	Spools []savedSpool `json:"spools,omitempty"`
}

// move makes a staged file appear.
type move struct {
	Staged string     `json:"staged"`
	Path   storedPath `json:"path"`
}

// storedPath is relative to the journal's root, so that the output may be moved.
// It is escaped, since JSON cannot hold a name that is not UTF-8.
type storedPath string

func (j *journal) store(path string) storedPath {
	relative, _ := filepath.Rel(j.root, path) // the root was cut from such a path
	return storedPath(url.PathEscape(filepath.ToSlash(relative)))
}

func (j *journal) resolve(p storedPath) string {
	relative, _ := url.PathUnescape(string(p)) // store escaped it
	return filepath.Join(j.root, filepath.FromSlash(relative))
}

func (j *journal) file(name string) string { return filepath.Join(j.dir, name) }

// findJournal reads the journal of a sink. It returns nil for standard output, a pipe or a device.
//
// A folder has a journal inside it for each job, since several may add to it. A single file has
// one beside it, which says whose the file is.
func findJournal(s *pipeline.Setup) (*journal, error) {
	given := s.Options.String("path")
	if err := checkOutputPath(given); err != nil {
		return nil, err
	}
	path := s.Path(given)
	if path == "-" || atomicfile.IsDirect(path) {
		return nil, nil
	}
	fixed, rest := given, ""
	single := isOneFile(s, given, path)
	if at := plugin.Placeholder.FindStringIndex(given); at != nil {
		fixed, _ = filepath.Split(given[:at[0]])
		rest = given[len(fixed):]
	} else if single {
		fixed, rest = filepath.Split(given)
	}
	if !single {
		rest += "\x00" + s.Job
	}
	j := &journal{job: s.Job, root: filepath.Clean(s.Path(cmp.Or(fixed, ".")))}
	j.dir = filepath.Join(j.root, journalFolder, fmt.Sprintf(".%.8x", sha256.Sum256([]byte(rest))))
	err := j.read()
	if err == nil && j.last.Root == "" && s.Stored != nil {
		j.findRenamed(s.Stored)
	}
	return j, err
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

func (j *journal) read() error {
	j.last = record{}
	text, err := os.ReadFile(j.file(recordName))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(text, &j.last)
	}
	if err != nil {
		return fmt.Errorf("cannot read the position in %s: %w; remove that folder to go on from the position in the store", j.dir, cause(err))
	}
	return nil
}

// hasPosition reports whether the job has committed a checkpoint here.
func (j *journal) hasPosition() bool { return j.last.Job == j.job && j.last.Checkpoint != nil }

// savedCheckpoint is the sink's pipeline.SinkPlugin.Saved.
func savedCheckpoint(_ context.Context, s *pipeline.Setup) ([]byte, error) {
	j, err := findJournal(s)
	switch {
	case err != nil:
		return nil, err
	case j == nil:
		return nil, errors.ErrUnsupported
	case !j.hasPosition():
		return s.Stored, nil
	case s.Stored == nil && j.filesAreGone():
		return nil, nil // whoever removes both the store and the output means to start again
	}
	return j.last.Checkpoint, nil
}

// filesAreGone reports whether the job wrote single files, and neither they nor rotated ones are left.
func (j *journal) filesAreGone() bool {
	for _, m := range j.last.Moves {
		if exists(j.file(m.Staged)) {
			return false
		}
	}
	for _, stored := range j.last.Files {
		path := j.resolve(stored)
		if exists(path) || len(rotatedFiles(path)) > 0 {
			return false
		}
	}
	return len(j.last.Files) > 0
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// open makes this process the journal's only writer.
func (j *journal) open() error {
	planned := j.last
	if j.former != "" {
		if err := j.fetchFrom(j.former); err != nil {
			return fmt.Errorf("cannot take over the position of the rotated folder: %w", err)
		}
	}
	if err := j.acquire(); err != nil {
		return err
	}
	if err := j.read(); err != nil {
		return err
	}
	if !bytes.Equal(planned.Checkpoint, j.last.Checkpoint) {
		return fault.Newf(pipeline.ErrTransient, "another run committed to %s while this one was starting; run it again", j.root)
	}
	return nil
}

func (j *journal) acquire() error {
	for dir := j.dir; !exists(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		j.made = append(j.made, dir)
	}
	if err := os.MkdirAll(j.dir, 0o777); err != nil {
		return fmt.Errorf("cannot write to %s: %w", j.root, cause(err))
	}
	for _, dir := range j.made {
		atomicfile.SyncFolders([]string{filepath.Dir(dir)})
	}
	lock := flock.New(j.file(lockName), flock.SetPermissions(0o666))
	free, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w", j.dir, cause(err))
	}
	if !free {
		return fmt.Errorf("another process is writing this output in %s; stop it first, or write to another path", j.root)
	}
	j.lock = lock
	j.locked, err = os.Stat(lock.Path())
	return err
}

func (j *journal) unlock() {
	if j.lock != nil {
		_ = j.lock.Close() // the lock goes with the process in any case
		j.lock = nil
	}
}

// newName returns a name for a staged file or a spool.
func newName() string { return "." + rand.Text()[:16] }

// commit is steps 2 and 3. A nil checkpoint is for a job that keeps none.
func (j *journal) commit(checkpoint []byte) error {
	was := j.last
	j.last, j.next = j.next, record{}
	j.last.Job, j.last.Checkpoint = j.job, checkpoint
	j.last.Root, j.last.Previous = absolute(j.root), xxh3.Hash(was.Checkpoint)
	if bytes.Equal(was.Checkpoint, checkpoint) {
		j.last.Previous = was.Previous
	}
	if err := j.despiteRenames(func(bool) error { return j.save() }); err != nil {
		return err
	}
	if err := j.despiteRenames(j.apply); err != nil {
		return err
	}
	for _, old := range was.Spools {
		if !j.needs(old.Name) {
			_ = os.Remove(j.file(old.Name)) // or else sweep will
		}
	}
	return nil
}

func (j *journal) save() error {
	f, err := atomicfile.Create(j.file(recordName), 0o666)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := json.NewEncoder(f).Encode(j.last); err != nil {
		return err
	}
	return f.Commit()
}

// apply is step 3. If it may have been begun before, again is set.
func (j *journal) apply(again bool) error {
	// Old files go first, so that no reader sees a row in both an old file and a new one.
	for _, stored := range j.last.Removals {
		if err := removeFile(j.resolve(stored), j.root); err != nil {
			return err
		}
	}
	folders := map[string]bool{}
	for _, m := range j.last.Moves {
		path := j.resolve(m.Path)
		if again && !exists(j.file(m.Staged)) {
			continue
		}
		if err := moveFile(j.file(m.Staged), path); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
		for dir := filepath.Dir(path); !folders[dir] && len(dir) >= len(j.root); dir = filepath.Dir(dir) {
			folders[dir] = true
		}
	}
	atomicfile.SyncFolders(slices.Collect(maps.Keys(folders)))
	for i := range j.last.Additions {
		a := &j.last.Additions[i]
		if err := j.add(a, again); err != nil {
			return fmt.Errorf("cannot add to %s: %w", j.resolve(a.Path), cause(err))
		}
	}
	return nil
}

// moveFile puts a staged file in the place of any at path, with that one's mode.
func moveFile(staged, path string) error {
	path, err := atomicfile.Follow(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if old, err := os.Stat(path); err == nil {
		_ = os.Chmod(staged, old.Mode().Perm()) // not every file system has modes
	}
	err = os.Rename(staged, path)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	if err := copyFile(staged, path); err != nil { // a link leads to another file system
		return err
	}
	return os.Remove(staged)
}

func copyFile(source, path string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := atomicfile.Create(path, 0o666)
	if err != nil {
		return err
	}
	defer to.Close()
	if _, err := io.Copy(to, from); err != nil {
		return err
	}
	return to.Commit()
}

// removeFile removes an old file, and the folders below root that it leaves empty.
func removeFile(path, root string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("an old file remains: %w", err)
	}
	for dir := filepath.Dir(path); dir != filepath.Clean(root) && os.Remove(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}

func (j *journal) needs(name string) bool {
	return name == recordName || name == lockName || slices.ContainsFunc(j.last.Spools, func(s savedSpool) bool { return s.Name == name })
}

// sweep removes what was staged and never committed. The last commit has been applied.
func (j *journal) sweep() {
	entries, _ := os.ReadDir(j.dir) // what stays does no harm
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), ".") && !j.needs(e.Name()) {
			_ = os.Remove(j.file(e.Name()))
		}
	}
}

// discard removes the journal, and the folders that were made for it if they are empty.
func (j *journal) discard() error {
	err := os.RemoveAll(j.dir)
	for _, dir := range append([]string{filepath.Dir(j.dir)}, j.made...) {
		_ = os.Remove(dir)
	}
	return err
}
