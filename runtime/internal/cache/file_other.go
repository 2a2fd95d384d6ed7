//go:build !unix

package cache

import (
	"io/fs"
	"os"
)

// private relies on the access list that the user's folders pass on.
func private(fs.FileInfo) bool { return true }

func read(path string) (contents []byte, release func(), err error) {
	contents, err = os.ReadFile(path)
	return contents, func() {}, err
}
