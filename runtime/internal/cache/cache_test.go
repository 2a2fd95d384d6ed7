package cache

import (
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func get(c *Cache, key string) (got string) {
	c.Get(key, func(b []byte) { got = string(b) })
	return got
}

func TestReadersSeeWholeEntries(t *testing.T) {
	dir, want := t.TempDir()+"/c", strings.Repeat("x", 100_000)
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() {
			c := Open(dir, 1<<20)
			for range 20 {
				if c.Put("k", []byte(want)); get(c, "k") != want && runtime.GOOS != "windows" {
					t.Error("an entry was missing or torn")
				}
			}
		})
	}
	users.Wait()
}

func TestEntryUnderAnotherNameIsAMiss(t *testing.T) {
	c := Open(t.TempDir()+"/c", 1<<20)
	c.Put("a", []byte("code"))
	from, _ := c.locate("a")
	to, _ := c.locate("b")
	if err := os.Rename(from, to); err != nil || get(c, "b") != "" {
		t.Errorf("got %q, %v", get(c, "b"), err)
	}
}

func TestOldestEntriesGo(t *testing.T) {
	c := Open(t.TempDir()+"/c", 2*(headerSize+1))
	for age, key := range []string{"idle", "used"} {
		c.Put(key, []byte("x"))
		path, _ := c.locate(key)
		if err := os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -1-age)); err != nil {
			t.Fatal(err)
		}
	}
	get(c, "used")
	if c.Put("new", []byte("x")); get(c, "idle") != "" || get(c, "used") == "" || get(c, "new") == "" {
		t.Error("the wrong entry went")
	}
}

func TestSharedFolderIsNotUsed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o777); err != nil || Open(dir, 1<<20) != nil {
		t.Errorf("a folder that anyone can write to was opened, or %v", err)
	}
}
