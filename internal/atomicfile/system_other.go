//go:build !linux

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
)

func openNameless(string, fs.FileMode) *os.File { return nil }

func link(*os.File, string) error { return errors.ErrUnsupported }

func setDirect(*os.File, bool) bool { return false }

func startWriteBack(*os.File) {}

const canSyncFileSystems = false

func syncFileSystems([]string) error { return errors.ErrUnsupported }
