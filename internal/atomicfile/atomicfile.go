// Package atomicfile writes files that appear whole or not at all.
package atomicfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxLinks = 40
	// streamAfter is the size from which a file goes to the disk as it is written.
	streamAfter = 4 << 20
)

// File is a file being written. Its methods are called from one goroutine.
type File struct {
	name   string // as the caller spelled it, for errors
	target string
	temp   string // "" when writing straight through
	// nameless is set until temp exists. A process that is killed leaves nothing of such a file.
	nameless bool
	made     []string
	file     *os.File
	buf      *bufio.Writer
	synced   bool
	finished bool
	// stream, if it is not nil, takes the place of buf.
	stream *stream
	size   int64
}

// Create starts a file at path, with any folders that it needs. A new file gets
// perm, less the umask; one that exists keeps its mode and, until Commit, its
// content. A symbolic link is followed. A device or a pipe is written directly.
func Create(path string, perm fs.FileMode) (*File, error) {
	if err := CheckLocal(path); err != nil {
		return nil, err
	}
	f := &File{name: path}
	if err := f.open(perm); err != nil {
		f.Close()
		return nil, f.explain(err)
	}
	f.buf = bufio.NewWriterSize(f.file, 64<<10)
	return f, nil
}

func (f *File) open(perm fs.FileMode) (err error) {
	if f.target, err = Follow(f.name); err != nil {
		return err
	}
	old, err := os.Stat(f.target)
	switch {
	case err == nil && old.IsDir(), f.name != "" && os.IsPathSeparator(f.name[len(f.name)-1]):
		return errors.New("it is a folder")
	case err == nil && (!old.Mode().IsRegular() || isDescriptor(f.target)):
		f.file, err = os.OpenFile(f.target, os.O_WRONLY|os.O_APPEND, 0)
		return err
	case err == nil:
		perm = old.Mode().Perm()
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	dir := filepath.Dir(f.target)
	if err := f.makeFolder(dir); err != nil {
		return err
	}
	temp := tempName(dir)
	if f.file = openNameless(dir, perm); f.file != nil {
		f.nameless = true
	} else if f.file, err = os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm); err != nil {
		return err
	}
	sweep(dir)
	if f.temp = temp; old != nil {
		_ = f.file.Chmod(perm) // undoes the umask, where the file system has modes
	}
	return nil
}

// isDescriptor reports whether path names a file that is already open, as
// /dev/stdout does. Replacing that file would cut off whoever opened it.
func isDescriptor(path string) bool {
	return strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")
}

// IsDirect reports whether Create writes straight to path, as it does to a device or a pipe.
func IsDirect(path string) bool {
	target, err := Follow(path)
	if err != nil {
		return false
	}
	info, err := os.Stat(target)
	return err == nil && !info.IsDir() && (!info.Mode().IsRegular() || isDescriptor(target))
}

// Follow resolves links, also one whose target does not exist yet.
func Follow(path string) (string, error) {
	for range maxLinks {
		dir, base := filepath.Split(path)
		if real, err := filepath.EvalSymlinks(dir); err == nil {
			dir, path = real, filepath.Join(real, base)
		}
		link, err := os.Readlink(path)
		if err != nil || isDescriptor(path) {
			return path, nil
		}
		if path = link; !filepath.IsAbs(link) {
			path = filepath.Join(dir, link)
		}
	}
	return "", errors.New("too many levels of symbolic links")
}

func (f *File) makeFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := f.makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	err := os.Mkdir(dir, 0o777)
	if err == nil {
		f.made = append(f.made, dir)
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// explain names the caller's path in place of the temporary one.
func (f *File) explain(err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("cannot write %s: %w", f.name, err)
}

// Write adds to the file, through a buffer.
func (f *File) Write(p []byte) (int, error) {
	if f.file == nil {
		return 0, f.explain(fs.ErrClosed)
	}
	f.synced = false
	if f.size += int64(len(p)); f.stream == nil && f.size > streamAfter && f.temp != "" {
		if err := f.buf.Flush(); err != nil {
			return 0, f.explain(err)
		}
		f.stream, f.size = newStream(f.file), 0
	}
	if f.stream != nil {
		n, err := f.stream.write(p)
		return n, f.explain(err)
	}
	n, err := f.buf.Write(p)
	if err == nil && f.temp == "" { // a pipe's reader is waiting
		err = f.buf.Flush()
	}
	return n, f.explain(err)
}

// Sync puts what was written on the disk, so that Commit is unlikely to fail.
// It leaves a finished file to Commit, which syncs many at once.
func (f *File) Sync() error {
	if f.synced || f.finished {
		return nil
	}
	if f.file == nil {
		return f.explain(fs.ErrClosed)
	}
	err := cmp.Or(f.endStream(), f.buf.Flush())
	if err == nil && f.temp != "" {
		err = f.file.Sync()
	}
	f.synced = err == nil
	return f.explain(err)
}

// endStream waits for the stream, if there is one. Its error is returned ever after.
func (f *File) endStream() error {
	if f.stream == nil {
		return nil
	}
	err := f.stream.close()
	if err == nil {
		f.stream, f.size = nil, 0
	}
	return err
}

// Finish frees the file's descriptor, for a caller that holds many files until
// Commit. Nothing more can be written.
func (f *File) Finish() error { return f.finish(!canSyncFileSystems) }

// finish leaves the sync to CommitAll, unless syncNow is set.
func (f *File) finish(syncNow bool) error {
	if f.file == nil && f.finished {
		return nil
	}
	if f.file == nil {
		return f.explain(fs.ErrClosed)
	}
	if err := cmp.Or(f.endStream(), f.buf.Flush()); err != nil {
		return f.explain(err)
	}
	if f.nameless {
		// The folder may have been renamed or removed since Create.
		if err := cmp.Or(f.makeFolder(filepath.Dir(f.temp)), link(f.file, f.temp)); err != nil {
			return f.explain(err)
		}
		f.nameless, f.synced = false, false // the link must reach the disk too
	}
	var err error
	if syncNow {
		err = f.Sync()
	}
	err = cmp.Or(err, f.explain(f.file.Close()))
	f.file, f.buf, f.finished = nil, nil, err == nil
	return err
}

// Commit makes the file appear, in place of any that was there.
func (f *File) Commit() error { return CommitAll([]*File{f}) }

// Close discards a file that was not committed, and the folders made for it if
// they are empty. Files that share new folders are closed in reverse order.
func (f *File) Close() (err error) {
	if f.file != nil {
		_ = f.endStream() // its bytes are being discarded
		f.file.Close()
	}
	if f.temp != "" && !f.nameless {
		err = os.Remove(f.temp)
	}
	for _, dir := range slices.Backward(f.made) {
		os.Remove(dir)
	}
	f.file, f.temp, f.made, f.synced, f.finished = nil, "", nil, false, false
	return f.explain(err)
}
