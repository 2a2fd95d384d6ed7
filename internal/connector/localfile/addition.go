package localfile

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/internal/atomicfile"
)

const (
	// tailBytes is how much of a file's end an addition knows it by.
	tailBytes = 4096
	// addedSuffix marks a staged file whose bytes were written, but perhaps not synced.
	addedSuffix = "-added"
)

// addition appends a staged file to a single file, which may be rotated at any time.
type addition struct {
	Staged string     `json:"staged"`
	Path   storedPath `json:"path"`
	// Header goes before the staged bytes if they start the file.
	Header []byte `json:"header,omitempty"`
	End    end    `json:"end"`
}

// end is where a file ends: its size, and a checksum of its last bytes.
type end struct {
	Size int64  `json:"size"`
	Tail uint64 `json:"tail"`
}

func endAt(f *os.File, size int64) (end, error) {
	tail := make([]byte, min(size, tailBytes))
	_, err := f.ReadAt(tail, size-int64(len(tail)))
	return end{size, xxh3.Hash(tail)}, err
}

func endOf(f *os.File) (end, error) {
	for {
		info, err := f.Stat()
		if err != nil {
			return end{}, err
		}
		if e, err := endAt(f, info.Size()); !errors.Is(err, io.EOF) { // or else it was truncated just now
			return e, err
		}
	}
}

// endOfPath takes a missing file for an empty one.
func endOfPath(path string) (end, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return end{Tail: xxh3.Hash(nil)}, nil
	}
	if err != nil {
		return end{}, err
	}
	defer f.Close()
	return endOf(f)
}

// rotatedFiles returns what rotation may have made of out.csv: out.csv.1, out.csv.2.gz, out.1.csv, out-20240229.csv.
func rotatedFiles(path string) (paths []string) {
	dir, name := filepath.Split(path)
	stem, _, _ := splitName(name)
	entries, _ := os.ReadDir(cmp.Or(dir, ".")) // a folder that cannot be listed shows none
	for _, e := range entries {
		rest, similar := strings.CutPrefix(e.Name(), stem)
		if e.Name() != name && (strings.HasPrefix(e.Name(), name) || similar && rotationNumber.MatchString(rest)) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

var rotationNumber = regexp.MustCompile(`^[._-]\d`)

// add makes an addition, or what a crash left of it if again is set.
func (j *journal) add(a *addition, again bool) error {
	name, path := j.file(a.Staged), j.resolve(a.Path)
	added := again && !exists(name)
	if added {
		name += addedSuffix
	}
	if added && !exists(name) {
		return nil
	}
	staged, err := os.Open(name)
	if err != nil {
		return err
	}
	defer staged.Close()
	var done int64
	if again {
		var holder string
		if holder, done = a.findHolder(path, staged); holder != "" {
			path = holder
		} else if added { // the file was taken away with these rows in it
			return os.Remove(name)
		}
	}
	out, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer out.Close()
	if done == 0 {
		if err := j.aim(a, out); err != nil {
			return err
		}
	}
	content, err := a.content(staged)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, content, done); err != nil {
		return err
	}
	if err := writeInLargePieces(out, content); err != nil {
		return errors.Join(err, out.Truncate(a.End.Size)) // a full disk must not leave half a line
	}
	staged.Close() // Windows cannot rename an open file
	if err := os.Rename(name, j.file(a.Staged)+addedSuffix); err != nil {
		return err
	}
	if err := out.Sync(); err != nil {
		return err
	}
	if a.End.Size == 0 {
		atomicfile.SyncFolders([]string{filepath.Dir(path)})
	}
	return os.Remove(j.file(a.Staged) + addedSuffix)
}

// writeInLargePieces writes a usual commit in one call, so that a reader meets no half line.
func writeInLargePieces(out *os.File, content io.Reader) error {
	piece := buffers.Get().(*[]byte)
	defer buffers.Put(piece)
	for {
		buffer := bytes.NewBuffer((*piece)[:0])
		n, err := buffer.ReadFrom(io.LimitReader(content, 8<<20))
		if err != nil || n == 0 {
			return err
		}
		*piece = buffer.Bytes()
		if _, err := out.Write(*piece); err != nil {
			return err
		}
	}
}

// aim corrects the record if the file has been rotated since it was saved.
func (j *journal) aim(a *addition, out *os.File) error {
	for {
		now, err := endOf(out)
		if err != nil || now == a.End {
			return err
		}
		a.End = now
		if err := j.save(); err != nil {
			return err
		}
	}
}

func (a *addition) content(staged *os.File) (io.Reader, error) {
	_, err := staged.Seek(0, io.SeekStart)
	if a.End.Size > 0 {
		return staged, err
	}
	return io.MultiReader(bytes.NewReader(a.Header), staged), err
}

// findHolder returns the file that an interrupted addition was going to, and how many of its bytes
// that has. A rotated file counts only if it has some. It returns "" if there is no such file.
func (a *addition) findHolder(path string, staged *os.File) (holder string, done int64) {
	done, matches := a.progress(path, staged)
	if matches && a.End.Size+done > 0 {
		return path, done
	}
	since, err := staged.Stat()
	if err != nil {
		return "", 0
	}
	for _, rotated := range rotatedFiles(path) {
		info, err := os.Stat(rotated)
		if err != nil || !info.Mode().IsRegular() || info.ModTime().Before(since.ModTime()) {
			continue
		}
		if done, matches := a.progress(rotated, staged); matches && done > 0 {
			return rotated, done
		}
	}
	return "", 0
}

// progress reports whether a file has the addition's End, followed only by the first bytes of its content, or by all.
func (a *addition) progress(path string, staged *os.File) (done int64, matches bool) {
	f, err := os.Open(path)
	if err != nil {
		return 0, false
	}
	defer f.Close()
	if found, err := endAt(f, a.End.Size); err != nil || found != a.End {
		return 0, false
	}
	content, err := a.content(staged)
	if err != nil {
		return 0, false
	}
	want, got := make([]byte, 64<<10), make([]byte, 64<<10)
	for {
		n, _ := io.ReadFull(content, want)
		n, _ = f.ReadAt(got[:n], a.End.Size+done)
		if !bytes.Equal(got[:n], want[:n]) {
			return 0, false
		}
		done += int64(n)
		if n < len(want) {
			return done, true
		}
	}
}
