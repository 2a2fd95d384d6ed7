package atomicfile

import (
	"cmp"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func descriptorPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

// openNameless returns a new file in dir that link can give a name, or nil if the system has none.
func openNameless(dir string, perm fs.FileMode) *os.File {
	f, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, perm)
	if err != nil {
		return nil
	}
	if _, err := os.Stat(descriptorPath(f)); err != nil {
		f.Close()
		return nil
	}
	return f
}

func link(f *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, descriptorPath(f), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

// setDirect has writes go past the page cache, or through it again, and reports whether they now go past.
func setDirect(f *os.File, direct bool) bool {
	flags := 0
	if direct {
		flags = unix.O_DIRECT
	}
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETFL, flags)
	return direct && err == nil
}

func startWriteBack(f *os.File) {
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // only a hint; Sync reports errors
}

const canSyncFileSystems = true

// syncFileSystems syncs each file system that holds one of the paths.
func syncFileSystems(paths []string) error {
	done := map[uint64]bool{}
	for _, path := range paths {
		var info unix.Stat_t
		if err := unix.Stat(path, &info); err != nil {
			return err
		}
		if done[info.Dev] {
			continue
		}
		done[info.Dev] = true
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := cmp.Or(unix.Syncfs(int(f.Fd())), f.Close()); err != nil {
			return err
		}
	}
	return nil
}
