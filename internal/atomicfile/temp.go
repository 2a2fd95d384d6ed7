package atomicfile

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"
)

// abandonedAfter is when a temporary file is taken for that of a job that was
// killed. Only its age can tell, since a folder may be shared among machines.
const abandonedAfter = 7 * 24 * time.Hour

var tempPattern = regexp.MustCompile(`^\.millrace-[A-Z2-7]{12}\.tmp$`)

// tempName starts with a dot, which hides the file from whatever reads the folder meanwhile.
func tempName(dir string) string { return filepath.Join(dir, ".millrace-"+rand.Text()[:12]+".tmp") }

// swept has the folders that this process has cleaned.
var swept sync.Map

// sweep removes a folder's abandoned temporary files, as far as it may.
func sweep(dir string) {
	if _, done := swept.LoadOrStore(dir, true); done {
		return
	}
	folder, err := os.Open(dir)
	if err != nil {
		return
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	for _, name := range names {
		if !tempPattern.MatchString(name) {
			continue
		}
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			os.Remove(path)
		}
	}
}

// Scratch is a private file that lasts until it is closed.
type Scratch struct {
	*os.File
	named bool
}

// NewScratch makes one in the system's folder for them.
func NewScratch() (*Scratch, error) { return NewScratchIn(os.TempDir()) }

// NewScratchIn makes one in a folder that exists.
func NewScratchIn(dir string) (*Scratch, error) {
	f, err := os.OpenFile(tempName(dir), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return &Scratch{f, os.Remove(f.Name()) != nil}, nil // Windows cannot remove an open file
}

// Close frees the file.
func (s *Scratch) Close() error {
	err := s.File.Close()
	if s.named {
		err = cmp.Or(err, os.Remove(s.Name()))
	}
	return err
}
