package localfile

import (
	"fmt"
	"io/fs"
	"os"
)

// redirected returns the file that the shell has put behind a standard stream, if any.
func redirected(stream any) (*os.File, fs.FileInfo) {
	if handle, ok := stream.(*os.File); ok {
		if info, err := handle.Stat(); err == nil && info.Mode().IsRegular() {
			return handle, info
		}
	}
	return nil, nil
}

// Files has the folders too, or a job could feed on its own earlier output.
func (s *source) Files() []string {
	var paths, folders []string
	for i, f := range s.files {
		if f.name != stdinName {
			paths = append(paths, f.name)
		} else if handle, _ := redirected(s.setup.Stdin); handle != nil {
			paths = append(paths, handle.Name())
		}
		if f.folder != "" && (i == 0 || f.folder != s.files[i-1].folder) {
			folders = append(folders, f.folder)
		}
	}
	return append(paths, folders...)
}

// checkStdout refuses to read the file that standard output goes to, which could then grow without end.
func (s *source) checkStdout() error {
	_, out := redirected(s.setup.Stdout)
	for i := 0; out != nil && i < len(s.files); i++ {
		f := s.files[i]
		in, _ := os.Stat(f.path) // opening it will report a fault
		if f.path == "-" {
			_, in = redirected(s.setup.Stdin)
		}
		if in != nil && os.SameFile(in, out) {
			return fmt.Errorf("%s is the file that standard output goes to; write to another path, as the shell empties a file that follows >", f.name)
		}
	}
	return nil
}
