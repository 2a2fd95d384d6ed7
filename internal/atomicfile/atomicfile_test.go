package atomicfile

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, path, content string) *File {
	t.Helper()
	f, err := Create(path, 0o666)
	check(t, err)
	t.Cleanup(func() { f.Close() })
	_, err = f.Write([]byte(content))
	check(t, err)
	check(t, f.Sync())
	return f
}

func expect(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q, not %q (%v)", path, got, want, err)
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	check(t, start(t, filepath.Join(dir, "a", "b", "out"), "new").Close())
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestCommitFollowsLinkAndKeepsMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs links and modes")
	}
	real, link := filepath.Join(t.TempDir(), "real"), filepath.Join(t.TempDir(), "link")
	check(t, os.WriteFile(real, []byte("old"), 0o600))
	check(t, os.Symlink(real, link))
	f := start(t, link, "new")
	expect(t, real, "old")
	check(t, f.Commit())
	check(t, f.Close())
	expect(t, real, "new")
	if info, _ := os.Stat(real); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestLargeFileKeepsEveryByte(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "out"), make([]byte, 3*streamAfter+queueBlocks*blockBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	f, at := start(t, path, ""), 0
	for piece := range slices.Chunk(content, 700_001) {
		_, err := f.Write(piece)
		if check(t, err); at == 10 { // it goes on from an odd offset
			check(t, f.Sync())
		}
		at++
	}
	check(t, f.Commit())
	if got, err := os.ReadFile(path); !bytes.Equal(got, content) || len(streams) > 0 {
		t.Errorf("read %d bytes of %d, with %d streams open (%v)", len(got), len(content), len(streams), err)
	}
}

func TestFaultOfAStreamFailsTheCommit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	f := start(t, path, "")
	_, err := f.Write(make([]byte, streamAfter+1))
	check(t, err)
	f.stream.err.Store(new(errors.New("the disk is full")))
	if f.Sync() == nil || f.Commit() == nil {
		t.Error("the fault was lost")
	}
}

func TestKilledJobLeavesNothingForGood(t *testing.T) {
	dir := t.TempDir()
	old, recent, long := tempName(dir), tempName(dir), time.Now().Add(-abandonedAfter-time.Hour)
	check(t, errors.Join(os.WriteFile(old, nil, 0o600), os.Chtimes(old, long, long), os.WriteFile(recent, nil, 0o600)))
	f := start(t, filepath.Join(dir, "out"), "new")
	left, _ := filepath.Glob(filepath.Join(dir, "*"))
	if !f.nameless {
		left = slices.DeleteFunc(left, func(path string) bool { return path == f.temp })
	}
	if !slices.Equal(left, []string{recent}) {
		t.Errorf("the folder holds %v, not just %s", left, recent)
	}
}

func TestDeviceIsWrittenDirectly(t *testing.T) {
	if f := start(t, os.DevNull, "x"); f.temp != "" {
		t.Errorf("made %s", f.temp)
	}
}
