// Package cache keeps compiled code on disk. It never fails: whatever goes
// wrong is a miss. Processes may share a cache, since an entry appears whole,
// by a rename, and is never changed.
//
// An entry is the SHA-256 of its key, then the CRC-32C of its contents, then
// the contents. The checksum catches damage. What keeps out forgeries is that
// only the user can write to the folder.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	headerSize = sha256.Size + 4
	// touchAfter is how stale an entry's time of last use may become.
	touchAfter = time.Hour
)

// Cache is a folder of entries. A nil Cache holds nothing.
type Cache struct {
	dir      string
	maxBytes int64
}

// Open returns the cache in dir, or nil if that cannot be a private folder.
// When it grows beyond maxBytes, the entries that were used longest ago go.
func Open(dir string, maxBytes int64) *Cache {
	if os.MkdirAll(dir, 0o700) != nil {
		return nil
	}
	if info, err := os.Stat(dir); err != nil || !private(info) {
		return nil
	}
	return &Cache{dir, maxBytes}
}

func (c *Cache) locate(key string) (path string, id [sha256.Size]byte) {
	id = sha256.Sum256([]byte(key))
	return filepath.Join(c.dir, hex.EncodeToString(id[:])), id
}

func checksum(contents []byte) uint32 {
	return crc32.Checksum(contents, crc32.MakeTable(crc32.Castagnoli))
}

// Get calls use with an entry's contents, if it is there and intact. They are
// valid only during that call.
func (c *Cache) Get(key string, use func(contents []byte)) {
	if c == nil {
		return
	}
	path, id := c.locate(key)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || !private(info) || info.Size() < headerSize || info.Size() > c.maxBytes {
		return
	}
	entry, release, err := read(path)
	if err != nil {
		return
	}
	defer release()
	if len(entry) < headerSize || !bytes.HasPrefix(entry, id[:]) ||
		binary.LittleEndian.Uint32(entry[sha256.Size:]) != checksum(entry[headerSize:]) {
		return
	}
	if now := time.Now(); now.Sub(info.ModTime()) > touchAfter {
		_ = os.Chtimes(path, now, now)
	}
	use(entry[headerSize:])
}

// Put stores contents in place of any entry with that key.
func (c *Cache) Put(key string, contents []byte) {
	if c == nil {
		return
	}
	path, id := c.locate(key)
	f, err := os.CreateTemp(c.dir, "new-")
	if err != nil {
		return
	}
	// There is no sync: an entry torn by a power cut fails its checksum.
	_, err = f.Write(binary.LittleEndian.AppendUint32(id[:], checksum(contents)))
	if err == nil {
		_, err = f.Write(contents)
	}
	if errors.Join(err, f.Close()) != nil || os.Rename(f.Name(), path) != nil {
		_ = os.Remove(f.Name())
	}
	c.prune()
}

func (c *Cache) prune() {
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, f := range files {
		if total += f.Size(); total > c.maxBytes {
			_ = os.Remove(filepath.Join(c.dir, f.Name()))
		}
	}
}
