package atomicfile

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// manyPaths is the number from which syncing a whole file system is quicker than syncing each path.
const manyPaths = 64

// CommitAll commits files in order. None appears before all are on the disk.
func CommitAll(files []*File) error {
	var unsynced []string
	for _, f := range files {
		if err := f.finish(len(files) < manyPaths || !canSyncFileSystems); err != nil {
			return err
		}
		if f.temp != "" && !f.synced {
			unsynced = append(unsynced, f.temp)
		}
	}
	if err := syncAll(unsynced); err != nil {
		return files[0].explain(err)
	}
	folders := map[string]bool{}
	for _, f := range files {
		if f.temp == "" {
			continue
		}
		if err := os.Rename(f.temp, f.target); err != nil {
			return f.explain(err)
		}
		folders[filepath.Dir(f.target)] = true
		for _, made := range f.made {
			folders[filepath.Dir(made)] = true
		}
		f.temp, f.made = "", nil
	}
	SyncFolders(slices.Collect(maps.Keys(folders)))
	return nil
}

// SyncFolders puts the names in some folders on the disk.
func SyncFolders(folders []string) {
	_ = syncAll(folders) // not every system can sync a folder
}

func syncAll(paths []string) error {
	if len(paths) >= manyPaths && canSyncFileSystems {
		return syncFileSystems(paths)
	}
	var first error
	for _, path := range paths {
		f, err := os.Open(path)
		if err == nil {
			err = cmp.Or(f.Sync(), f.Close())
		}
		first = cmp.Or(first, err)
	}
	return first
}
