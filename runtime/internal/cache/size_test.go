package cache

import "testing"

func TestEntryLargerThanTheCacheIsNotRead(t *testing.T) {
	dir := t.TempDir() + "/c"
	Open(dir, 1<<20).Put("k", []byte("code"))
	for room, want := range map[int64]string{4: "code", 3: ""} {
		if got := get(Open(dir, headerSize+room), "k"); got != want {
			t.Errorf("with room for %d bytes: got %q, want %q", room, got, want)
		}
	}
}
