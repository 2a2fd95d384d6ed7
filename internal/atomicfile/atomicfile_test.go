package atomicfile

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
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

func TestDeviceIsWrittenDirectly(t *testing.T) {
	if f := start(t, os.DevNull, "x"); f.temp != "" {
		t.Errorf("made %s", f.temp)
	}
}
