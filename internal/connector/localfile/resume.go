package localfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/pipeline"
)

// position is where a job stands in its files. Sinks store it, so its keys never change.
type position struct {
	// Files has a mark for each file, by its real path.
	Files map[string]mark `json:"files"`
	// Reading is the file that the next records come from, if it was not at its end.
	Reading string    `json:"reading,omitempty"`
	Tables  cdc.State `json:"tables,omitempty"`
}

// mark is how far one file was read.
type mark struct {
	// Offset counts bytes of text, after any decompression; Rows is for Parquet.
	Offset int64 `json:"offset,omitempty"`
	Rows   int64 `json:"rows,omitempty"`
	Done   bool  `json:"done,omitempty"`
	// Checksum is of the file's first Size bytes, which hold all that was read.
	Size     int64  `json:"size"`
	Checksum string `json:"xxh3"`
}

// progress is what a source knows of its files in a job that keeps positions.
type progress struct {
	// from is where this run started, less the marks that no longer hold.
	from position
	// These have an entry for each of the source's files: its real path, the
	// checksum of what its mark covers, and its mark once this run has read it.
	paths []string
	sums  []*checksum
	ended []*mark
	files []*file
}

func (s *source) Traits() pipeline.Traits {
	return pipeline.Traits{
		Resumable: !slices.ContainsFunc(s.files, func(f *file) bool { return f.once || f.spooled != nil }),
		Evolves:   s.changes != nil && s.changes.Evolves(),
	}
}

func (*source) Committed(context.Context, []byte) error { return nil }

func parsePosition(saved []byte) (p position, err error) {
	if saved != nil {
		if err = json.Unmarshal(saved, &p); err != nil {
			err = fmt.Errorf("the saved position is not one in files; forget it with `millrace job reset`: %w", err)
		}
	}
	return p, err
}

func realPath(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	quoted, _ := json.Marshal(path) // a name that is not UTF-8 must match as it was saved
	_ = json.Unmarshal(quoted, &path)
	return path
}

// Resume checks each file against its mark.
func (s *source) Resume(ctx context.Context, from, furthest []byte) (repeats bool, err error) {
	n := len(s.files)
	p := &progress{files: s.files, sums: make([]*checksum, n), ended: make([]*mark, n)}
	if p.from, err = parsePosition(from); err != nil {
		return false, err
	}
	ahead, err := parsePosition(furthest)
	if err != nil {
		return false, err
	}
	// The files that a sink has more of must come again, as they were and before any other.
	expected := map[string]mark{}
	for path, m := range ahead.Files {
		if m != p.from.Files[path] || path == ahead.Reading {
			expected[path] = m
		}
	}
	repeats = true
	for i, f := range s.files {
		path := realPath(f.path)
		p.paths, p.sums[i] = append(p.paths, path), &checksum{hash: xxh3.New()}
		old, known := p.from.Files[path]
		intact, err := p.sums[i].verify(ctx, f, old)
		if err != nil {
			return false, f.wrap(err)
		}
		if known && (!intact || f.format == parquetFormat && f.size != old.Size) {
			s.setup.Warn(fmt.Errorf("%s has changed since it was loaded, so it is read from its start", f.name))
			delete(p.from.Files, path)
			p.sums[i], intact = &checksum{hash: xxh3.New()}, false
		}
		m, wanted := expected[path]
		switch delete(expected, path); {
		case !wanted:
			repeats = repeats && (len(expected) == 0 || p.loaded(i) || f.format == "")
		case m == old || known && !intact:
			repeats = repeats && intact
		default:
			if intact, err = (&checksum{hash: xxh3.New()}).verify(ctx, f, m); err != nil {
				return false, f.wrap(err)
			}
			repeats = repeats && intact && (len(expected) == 0 || f.size == m.Size)
		}
	}
	maps.DeleteFunc(p.from.Files, func(path string, _ mark) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist) && !slices.Contains(p.paths, path)
	})
	if s.progress = p; s.changes != nil {
		err = s.changes.Restore(p.from.Tables)
	}
	return repeats && len(expected) == 0, err
}

// loaded reports whether nothing is left to read of a file.
func (p *progress) loaded(index int) bool {
	m := p.from.Files[p.paths[index]]
	return m.Done && m.Size == p.files[index].size
}

// position returns the position at a mark in one file, when those before it have been read.
func (p *progress) position(index int, m mark, learnt *cdc.State) []byte {
	at := position{Files: map[string]mark{}, Tables: p.from.Tables}
	maps.Copy(at.Files, p.from.Files)
	for i, ended := range p.ended[:index] {
		if ended != nil {
			at.Files[p.paths[i]] = *ended
		}
	}
	if at.Files[p.paths[index]] = m; !m.Done {
		at.Reading = p.paths[index]
	}
	if learnt != nil {
		at.Tables = *learnt
	}
	saved, _ := json.Marshal(at) // it holds nothing that JSON cannot
	return saved
}

// checksum is that of a file's first bytes.
type checksum struct {
	hash *xxh3.Hasher
	size int64
}

func (c *checksum) String() string { return fmt.Sprintf("%016x", c.hash.Sum64()) }

// extend takes in the file's bytes up to size.
func (c *checksum) extend(ctx context.Context, r io.ReaderAt, size int64) error {
	buf := make([]byte, min(max(size-c.size, 0), 64<<10))
	for c.size < size && ctx.Err() == nil {
		n, err := r.ReadAt(buf[:min(int64(len(buf)), size-c.size)], c.size)
		if errors.Is(err, io.EOF) && c.size+int64(n) < size {
			return errors.New("the file became shorter while it was read")
		} else if err != nil && !errors.Is(err, io.EOF) {
			return cause(err)
		}
		_, _ = c.hash.Write(buf[:n]) // it never fails
		c.size += int64(n)
	}
	return context.Cause(ctx)
}

// verify reports whether a file still starts with the bytes that a mark covers.
func (c *checksum) verify(ctx context.Context, f *file, m mark) (bool, error) {
	if m.Size == 0 || m.Size > f.size {
		return m.Size == 0, nil
	}
	handle, err := os.Open(f.path)
	if err != nil {
		return false, cause(err)
	}
	defer handle.Close()
	err = c.extend(ctx, handle, m.Size)
	return c.String() == m.Checksum, err
}

// tracker keeps the mark of the file that is being read.
type tracker struct {
	index int
	file  *file
	sum   *checksum
	mark  mark
	// lead is how many bytes of the file come before its text.
	lead int64
}

// track starts on an open file. A mark covers only what was read, if it can, so
// that a bad line further on can be mended without loading the rest twice.
func (s *source) track(ctx context.Context, index int) (*tracker, error) {
	f := s.files[index]
	t := &tracker{index: index, file: f, sum: s.progress.sums[index], mark: s.progress.from.Files[s.progress.paths[index]]}
	head := make([]byte, 4)
	n, _ := f.handle.ReadAt(head, 0) // reading it proper will report a fault
	var verbatim bool
	t.lead, verbatim = format.Verbatim(head[:n], s.encoding)
	// A schema change commits in the middle of a block, beyond its position.
	if t.mark.Done = false; !verbatim || f.parquet != nil || s.Traits().Evolves {
		return t, t.cover(ctx, f.size)
	}
	return t, t.cover(ctx, 0)
}

func (t *tracker) cover(ctx context.Context, size int64) error {
	err := t.sum.extend(ctx, t.file.handle, min(size, t.file.size))
	t.mark.Size, t.mark.Checksum = t.sum.size, t.sum.String()
	return err
}

func (t *tracker) advance(ctx context.Context, offset int64) error {
	t.mark.Offset = offset
	return t.cover(ctx, t.lead+offset)
}

func (t *tracker) finish(ctx context.Context) error {
	t.mark.Done = true
	return t.cover(ctx, t.file.size)
}
