package localfile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// A job that commits once makes a folder's files appear one after another. Meanwhile a locked
// manifest lists them. If the job is killed, its next run finds the manifest unlocked, and takes
// those files for what they are: part of a run that failed, to be replaced.

func (t *folder) manifestPrefix() string {
	return fmt.Sprintf(".millrace-%.8x", sha256.Sum256([]byte(t.setup.Job)))
}

// writeManifest lists the files that are about to appear. One file appears whole without that.
func (t *folder) writeManifest() error {
	if len(t.added) < 2 {
		return nil
	}
	lock := flock.New(filepath.Join(t.path, t.manifestPrefix()+newName()), flock.SetPermissions(0o666))
	if err := lock.Lock(); err != nil {
		return err
	}
	t.manifest = lock
	f, err := os.OpenFile(lock.Path(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(strings.Join(t.added, "\x00") + "\x00")
	return cmp.Or(err, f.Sync(), f.Close())
}

// closeManifest removes the manifest, unless only some of its files have appeared.
func (t *folder) closeManifest(committed bool) (err error) {
	if t.manifest == nil {
		return nil
	}
	appeared := func(name string) bool { return exists(filepath.Join(t.path, name)) }
	if committed || !slices.ContainsFunc(t.added, appeared) {
		err = os.Remove(t.manifest.Path())
	}
	err = cmp.Or(err, t.manifest.Close())
	t.manifest = nil
	return err
}

// findAbandoned returns the files that killed runs of the job made appear, and their manifests.
func (t *folder) findAbandoned() (files map[string]bool, manifests []string) {
	files = map[string]bool{}
	entries, _ := os.ReadDir(t.path) // open reports a folder that cannot be read
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), t.manifestPrefix()) {
			continue
		}
		lock := flock.New(filepath.Join(t.path, e.Name()), flock.SetFlag(os.O_RDONLY))
		if free, _ := lock.TryRLock(); !free {
			continue
		}
		list, _ := os.ReadFile(lock.Path()) // it is gone if its run has just succeeded
		_ = lock.Close()
		if len(list) == 0 { // its run may be about to lock it
			continue
		}
		manifests = append(manifests, lock.Path())
		for name := range strings.SplitSeq(string(list), "\x00") {
			files[filepath.Join(t.path, name)] = true
		}
	}
	return files, manifests
}
