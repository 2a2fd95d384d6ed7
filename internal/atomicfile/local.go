package atomicfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// urlScheme needs two letters, since one is a Windows drive. Hadoop writes its URLs with one slash too.
var urlScheme = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.:-]+):/`)

// CheckLocal refuses a URL, which the system would take for a folder with a colon in its name.
// Call it on a path as the user gave it, before it is joined to another. The error leaves out
// all but the scheme, since a URL may hold a secret.
func CheckLocal(path string) error {
	match := urlScheme.FindStringSubmatch(path)
	switch {
	case match == nil:
		return nil
	case strings.EqualFold(match[1], "file"):
		return errors.New("the URL scheme file:// is not supported; give the path without it")
	}
	return fmt.Errorf("the URL scheme %s:// is not supported; give a local path, and copy or mount what is stored elsewhere", match[1])
}
