package atomicfile

import (
	"errors"
	"io"
	"os"
)

// Append is Create for more content: nothing is added to the file at path until
// Commit. A crash during that can leave the first part of it there.
func Append(path string) (*File, error) {
	f, err := Create(path, 0o666)
	if err == nil {
		f.appends = true
	}
	return f, err
}

// addToTarget copies the temporary file to the end of the target, or leaves that as it was.
func (f *File) addToTarget() error {
	from, err := os.Open(f.temp)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(f.target, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer to.Close()
	size, err := to.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if _, err = io.Copy(to, from); err == nil {
		err = to.Sync()
	}
	if err != nil && to.Truncate(size) != nil {
		return errors.Join(err, errors.New("its end may be torn"))
	}
	return err
}
