package atomicfile

import (
	"os"

	"golang.org/x/sys/unix"
)

func startWriteBack(f *os.File) {
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // only a hint; Sync reports errors
}
