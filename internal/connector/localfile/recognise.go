package localfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/format"
)

// A file is known by its content: it goes on from a mark if it begins with all
// that the mark covers. Two files may be equal by chance, so a mark goes to one
// file only, and names and times decide which.

// origin is a mark, and the path that its file had.
type origin struct {
	Path string `json:"path"`
	mark
}

// kinship is what, besides its content, says that a file is an origin's. The strongest comes first.
type kinship int

const (
	renamedByRotation kinship = iota
	samePath
	sameTime
	sameName
	rotatedName
	contentOnly
)

// match is a file that begins with all that was read of an origin.
type match struct {
	*origin
	entry   *entry
	kinship kinship
	// sameBytes is set unless only the text is the same, as after compression. grown is set if the file has more.
	sameBytes, grown bool
	// rotated is set if the file's name is one that log rotation gives the origin.
	rotated bool
	// sum has taken in the bytes that the mark covers, or is nil.
	sum *checksum
}

// recognition is which file each mark of a position belongs to.
type recognition struct {
	// origins has the newest first; current has those that the position has at their paths.
	origins []*origin
	current map[string]*origin
	// keys are those of the entries.
	keys    map[string]bool
	matches map[*entry]*match
	holders map[*origin]*entry
	// duplicates are the files that another entry holds too, compressed or not.
	duplicates map[*entry]bool
	// doubt is about the first file that may be new or a copy. It has no match.
	doubt error
}

func newRecognition(entries []*entry, at position) *recognition {
	r := &recognition{current: map[string]*origin{}, keys: map[string]bool{}, matches: map[*entry]*match{},
		holders: map[*origin]*entry{}, duplicates: map[*entry]bool{}}
	for _, path := range slices.Sorted(maps.Keys(at.Files)) {
		r.current[path] = &origin{path, at.Files[path]}
		r.origins = append(r.origins, r.current[path])
	}
	for i := range at.former {
		r.origins = append(r.origins, &at.former[i])
	}
	for _, e := range entries {
		r.keys[e.key] = true
	}
	return r
}

func (r *recognition) assign(m *match) { r.matches[m.entry], r.holders[m.origin] = m, m.entry }

func (s *source) recognise(ctx context.Context, entries []*entry, at position) (*recognition, error) {
	r := newRecognition(entries, at)
	index := indexOrigins(r.origins)
	var candidates []*match
	for _, e := range entries {
		own, err := e.matchOwn(ctx, r.current[e.key])
		if err != nil {
			return nil, e.wrap(err)
		}
		if own != nil && !own.grown && (own.Modified == 0 || own.Modified == e.modified()) {
			r.assign(own)
			continue
		}
		if own != nil {
			candidates = append(candidates, own)
		}
		others, err := s.matchOthers(ctx, e, index, own)
		if err != nil {
			return nil, e.wrap(err)
		}
		candidates = append(candidates, others...)
	}
	slices.SortStableFunc(candidates, func(a, b *match) int {
		return cmp.Or(cmp.Compare(b.extent(), a.extent()), cmp.Compare(a.kinship, b.kinship), cmp.Compare(b.entry.size, a.entry.size))
	})
	for _, m := range candidates {
		if r.matches[m.entry] == nil && !r.duplicates[m.entry] {
			s.judge(ctx, r, m)
		}
	}
	return r, context.Cause(ctx)
}

// judge decides whether a file is the origin whose content it begins with.
func (s *source) judge(ctx context.Context, r *recognition, m *match) {
	e := m.entry
	doubt := func(format string, args ...any) {
		if r.doubt == nil && !s.upserted {
			r.doubt = e.wrap(fmt.Errorf(format+"; if its rows are new, %s", append(args, rereadHint)...))
		}
	}
	if holder := r.holders[m.origin]; holder != nil {
		switch {
		case unpackedName(holder.key) == unpackedName(e.key):
			r.duplicates[e] = true
		case m.rotated && holder.key == m.Path && e.rotatedFrom == "":
			doubt("it begins with all that was loaded from %s, which is still there; "+
				"if that is being rotated, run again afterwards", holder.name)
		}
		return
	}
	// A table with a key may be given an earlier state of its rows on purpose, and takes no harm from a copy.
	writtenAnew := m.kinship == sameName || m.kinship == contentOnly
	if s.upserted && writtenAnew && (m.Path == e.key || s.Streams()[0].Mode == abi.Append) {
		return
	}
	if m.rotated || sameBaseName(m.Path, e.key) {
		r.assign(m)
		return
	}
	other := &entry{file: &file{path: m.Path}}
	info, err := os.Stat(m.Path)
	stays := false
	if err == nil && info.Mode().IsRegular() {
		other.size = info.Size()
		intact, _ := other.matchOwn(ctx, m.origin) // one that cannot be read is as good as gone
		stays = intact != nil
	}
	switch {
	case stays && m.grown:
	case stays, err != nil && !m.grown && m.kinship == contentOnly && m.Modified != 0:
		doubt("it is equal to %s, which was loaded before; if it is a copy, leave it out", m.Path)
	default:
		r.assign(m)
	}
}

func (e *entry) modified() int64 { return e.info.ModTime().UnixNano() }

// matchOwn checks a file against the mark of its own path, which may be nil.
func (e *entry) matchOwn(ctx context.Context, o *origin) (*match, error) {
	if o == nil || !e.mayHold(o) {
		return nil, nil
	}
	handle, err := os.Open(e.path)
	if err != nil {
		return nil, cause(err)
	}
	defer handle.Close()
	sum := newChecksum()
	if err := sum.extend(ctx, handle, o.Size); err != nil || o.Size > 0 && sum.String() != o.Checksum {
		return nil, err
	}
	return &match{origin: o, entry: e, kinship: samePath, sameBytes: true, grown: e.size > o.Size, sum: sum}, nil
}

// mayHold reports whether the file's size lets it begin with an origin's bytes. Parquet cannot grow.
func (e *entry) mayHold(o *origin) bool {
	return o.Size == e.size || o.Size < e.size && e.format != parquetFormat
}

// originIndex finds the few origins that a file may match, without reading much of it.
type originIndex struct {
	byHead   map[string][]*origin
	lengths  []int64 // that the heads have
	headless []*origin
}

func indexOrigins(origins []*origin) *originIndex {
	index := &originIndex{byHead: map[string][]*origin{}}
	for _, o := range origins {
		switch {
		case o.extent() == 0: // a header alone says nothing of whose it is
		case o.Head == "":
			index.headless = append(index.headless, o)
		default:
			index.byHead[o.Head] = append(index.byHead[o.Head], o)
			index.lengths = append(index.lengths, min(o.Offset, headBytes))
		}
	}
	slices.Sort(index.lengths)
	index.lengths = slices.Compact(index.lengths)
	return index
}

// matchOthers returns the origins that a file begins with, other than that of own.
func (s *source) matchOthers(ctx context.Context, e *entry, index *originIndex, own *match) ([]*match, error) {
	if len(index.byHead)+len(index.headless) == 0 {
		return nil, nil
	}
	handle, err := os.Open(e.path)
	if err != nil {
		return nil, cause(err)
	}
	defer handle.Close()
	origins := slices.Clone(index.headless)
	heads, _ := prefixSums(ctx, s.textOf(handle, e.size), index.lengths)
	for _, length := range index.lengths {
		origins = append(origins, index.byHead[heads[length]]...)
	}
	origins = slices.DeleteFunc(origins, func(o *origin) bool {
		if own != nil && (o == own.origin || o.extent() < own.extent()) {
			return true
		}
		return !e.samePartition(o.Path) || e.rotatedFrom != "" && e.rotatedFrom != cmp.Or(o.RotatedFrom, o.Path)
	})

	_, verbatim := s.verbatim(handle)
	var rawSizes, textSizes []int64
	for _, o := range origins {
		if e.mayHold(o) {
			rawSizes = append(rawSizes, o.Size)
		}
		if size, _ := o.text(); o.Rows == 0 && (o.Text != "" || !verbatim) {
			textSizes = append(textSizes, size)
		}
	}
	raw, _ := prefixSums(ctx, io.NewSectionReader(handle, 0, e.size), rawSizes)
	text, textRead := prefixSums(ctx, s.textOf(handle, e.size), textSizes)

	var matches []*match
	for _, o := range origins {
		m := &match{origin: o, entry: e}
		switch size, sum := o.text(); {
		case e.mayHold(o) && raw[o.Size] == o.Checksum:
			m.sameBytes, m.grown = true, e.size > o.Size
		case text[size] == sum:
			m.grown = textRead > size
		default:
			continue
		}
		m.relate()
		matches = append(matches, m)
	}
	return matches, nil
}

// text returns the size and the checksum of the text that a mark covers.
func (m mark) text() (int64, string) {
	if m.Text != "" {
		return m.Offset, m.Text
	}
	return m.Size, m.Checksum
}

// relate works out the match's kinship.
func (m *match) relate() {
	e := m.entry
	m.rotated = isRotationOf(e.key, m.origin)
	switch unmodified := m.Modified == e.modified(); {
	case m.rotated && unmodified:
		m.kinship = renamedByRotation
	case unmodified:
		m.kinship = sameTime
	case sameBaseName(m.Path, e.key):
		m.kinship = sameName
	case m.rotated:
		m.kinship = rotatedName
	default:
		m.kinship = contentOnly
	}
}

func sameBaseName(a, b string) bool {
	return filepath.Base(unpackedName(a)) == filepath.Base(unpackedName(b))
}

// samePartition reports whether a path gives the partition columns the values that the file's own does.
func (e *entry) samePartition(path string) bool {
	last := func(path string) []string {
		folders := strings.Split(filepath.ToSlash(filepath.Dir(path)), "/")
		folders = slices.DeleteFunc(folders, func(name string) bool { return !strings.Contains(name, "=") })
		return folders[max(len(folders)-len(e.partition), 0):]
	}
	return len(e.partition) == 0 || slices.Equal(last(path), last(e.key))
}

// checkReplaced looks at a file that has other content than was loaded from its path.
// New rows are read, but a file that still has some of the old ones was edited.
func (s *source) checkReplaced(ctx context.Context, e *entry, found *recognition) error {
	o := found.current[e.key]
	if o == nil || o.extent() == 0 || e.from != nil || found.holders[o] != nil || e.format == "" {
		return nil
	}
	if !s.upserted && !s.rereads() && len(o.Samples) > 0 {
		edited, err := s.holdsAny(ctx, e.file, o.Samples)
		if err != nil {
			return err
		}
		if edited {
			return fmt.Errorf("it has changed since it was loaded, and still has rows that were, "+
				"which a sink with no key would get twice; empty the target and run `millrace job reset %q`, "+
				"or to add all of the file again, %s", s.setup.Job, rereadHint)
		}
	}
	s.setup.Warn(fmt.Errorf("%s has changed since it was loaded, so it is read from its start", e.name))
	return nil
}

// holdsAny reports whether one of a file's records has one of the checksums.
func (s *source) holdsAny(ctx context.Context, f *file, samples []string) (bool, error) {
	defer f.close()
	if err := s.open(ctx, f); err != nil || f.format == "" {
		return false, err
	}
	if f.parquet != nil {
		return slices.Contains(samples, f.firstRowSum(ctx)), nil
	}
	for {
		block, err := f.input.Next(ctx, f.reader, sampleRecords)
		if errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		found := slices.ContainsFunc(block.Records, func(r format.Record) bool { return slices.Contains(samples, recordSum(block, r)) })
		block.Release()
		if found {
			return true, nil
		}
	}
}
