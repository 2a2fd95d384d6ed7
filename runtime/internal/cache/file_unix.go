//go:build unix

package cache

import (
	"io/fs"
	"os"
	"syscall"
)

// private reports whether only this user can change the file.
func private(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && info.Mode().Perm()&0o022 == 0
}

// read maps a file, which spares a warm start one copy of many megabytes.
func read(path string) (contents []byte, release func(), err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, nil, err
	}
	contents, err = syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE)
	return contents, func() { _ = syscall.Munmap(contents) }, err
}
