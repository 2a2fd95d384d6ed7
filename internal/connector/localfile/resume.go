package localfile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/pipeline"
)

// maxFormer bounds how many files a position remembers after they have gone.
const maxFormer = 10_000

// position is where a job stands in its files. Sinks store it, so its keys never change.
type position struct {
	// Files has a mark for each file, by its real path.
	Files map[string]mark `json:"files"`
	// Reading is the file that the next records come from, if it was not at its end.
	Reading string    `json:"reading,omitempty"`
	Tables  cdc.State `json:"tables,omitempty"`
	// former has the files that are no longer at their paths, and may turn up at others.
	// It is saved on a second line, which people are not shown.
	former []origin
}

// mark is how far one file was read, and what the file can be recognised by.
type mark struct {
	// Offset counts bytes of text, after any decompression; Rows is for Parquet.
	Offset int64 `json:"offset,omitempty"`
	Rows   int64 `json:"rows,omitempty"`
	Done   bool  `json:"done,omitempty"`
	// Checksum is of the file's first Size bytes, which hold all that was read.
	Size     int64  `json:"size"`
	Checksum string `json:"xxh3"`

	// The keys from here on may be missing.

	// Modified is the file's time in nanoseconds, which a rename keeps.
	Modified int64 `json:"modified,omitempty"`
	// Head is the checksum of the text's first headBytes, or up to Offset if that is less.
	Head string `json:"head,omitempty"`
	// Text is the checksum of the text up to Offset, if the file does not hold its text as it is.
	Text string `json:"text,omitempty"`
	// Samples are the checksums of the first record that was read, and of some late ones.
	Samples []string `json:"samples,omitempty"`
	// RotatedFrom is the path of the log that the file once was.
	RotatedFrom string `json:"rotated_from,omitempty"`
}

// extent is how much was read, in the mark's own unit.
func (m mark) extent() int64 { return m.Offset + m.Rows }

// progress is what a source knows of its files in a job that keeps positions.
type progress struct {
	// from is where this run started, with each mark under the path that its file now has.
	from position
	// former is the second line of every position of this run.
	former []byte
	// entries are in the order of the source's files.
	entries []*entry
}

// entry is one file in a job that keeps positions.
type entry struct {
	*file
	// key is its real path.
	key  string
	info fs.FileInfo
	// start is the checksum of its first bytes, which shows if it is emptied and written anew during the run.
	start string
	// rotatedFrom is the key of the log, if the file lies beside one under a rotated name, and is new or not among the source's.
	rotatedFrom string
	// from is where reading goes on, or nil for the start; ended is its mark once this run has read it.
	from  *match
	ended *mark
}

func (s *source) Traits() pipeline.Traits {
	return pipeline.Traits{
		Resumable: !slices.ContainsFunc(s.files, func(f *file) bool { return f.once || f.spooled != nil }),
		Evolves:   s.changes != nil && s.changes.Evolves(),
	}
}

func (*source) Committed(context.Context, []byte) error { return nil }

// SinksUpsert tells the source, before Resume, that a row which is read twice replaces itself.
func (s *source) SinksUpsert() { s.upserted = true }

func parsePosition(saved []byte) (p position, err error) {
	if saved == nil {
		return p, nil
	}
	first, second, hasFormer := bytes.Cut(saved, []byte("\n"))
	err = json.Unmarshal(first, &p)
	if err == nil && hasFormer {
		err = json.Unmarshal(second, &p.former)
	}
	if err != nil {
		err = fmt.Errorf("the saved position is not one in files; forget it with `millrace job reset`: %w", err)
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

func newEntry(f *file) (*entry, error) {
	handle, err := os.Open(f.path)
	if err != nil {
		return nil, f.wrap(cause(err))
	}
	defer handle.Close()
	e := &entry{file: f, key: realPath(f.path)}
	if e.info, err = handle.Stat(); err != nil {
		return nil, f.wrap(cause(err))
	}
	f.size = e.info.Size()
	e.start = e.startOf(handle)
	return e, nil
}

// listEntries returns the source's files, each once however many links lead to it.
func (s *source) listEntries() ([]*entry, error) {
	var entries []*entry
	seen := map[string]bool{}
	for _, f := range s.files {
		e, err := newEntry(f)
		if err != nil {
			return nil, err
		}
		if !seen[e.key] {
			entries = append(entries, e)
		}
		seen[e.key] = true
	}
	return entries, nil
}

// Resume finds out which of the files were read before, under whatever name, and how far.
func (s *source) Resume(ctx context.Context, from, furthest []byte) (repeats bool, err error) {
	at, err := parsePosition(from)
	if err != nil {
		return false, err
	}
	entries, err := s.listEntries()
	if err != nil {
		return false, err
	}
	entries = append(entries, rotatedBeside(entries, at)...)
	found, err := s.recognise(ctx, entries, at)
	if err != nil {
		return false, err
	}
	if found.doubt != nil && !s.rereads() {
		return false, found.doubt
	}
	for _, e := range entries {
		e.from = found.matches[e]
		if err := s.checkReplaced(ctx, e, found); err != nil {
			return false, e.wrap(err)
		}
	}
	if entries, err = s.admitRotated(ctx, entries, found); err != nil {
		return false, err
	}
	if repeats, err = s.orderForRepeat(ctx, entries, at, found, furthest, bytes.Equal(from, furthest)); err != nil {
		return false, err
	}
	s.progress, s.files = newProgress(entries, at, found), nil
	for _, e := range entries {
		s.files = append(s.files, e.file)
	}
	if s.changes != nil {
		err = s.changes.Restore(at.Tables)
	}
	return repeats, err
}

// rereads reports whether the user has chosen to risk repeated rows, where the source would stop.
func (s *source) rereads() bool { return s.setup.Options.Bool("reread_changed_files") }

const rereadHint = "set reread_changed_files: true (for `apply`, --read '{reread_changed_files: true}')"

// orderForRepeat puts first the files that a sink has more of, and reports whether they will give the same records again.
func (s *source) orderForRepeat(
	ctx context.Context, entries []*entry, at position, found *recognition, furthest []byte, level bool,
) (bool, error) {
	ahead, reached := at, found
	if !level {
		var err error
		if ahead, err = parsePosition(furthest); err != nil {
			return false, err
		}
		if reached, err = s.recognise(ctx, entries, ahead); err != nil {
			return false, err
		}
	}
	// The sink skips by count, so its whole files come first, and then the one that it has a part of.
	const partly, other = 1, 2
	places := map[*entry]int{}
	var grown []string
	for _, e := range entries {
		switch m := reached.matches[e]; {
		case m != nil && m.Path == ahead.Reading:
			places[e] = partly
		case m == nil || m.extent() <= e.mark().extent():
			places[e] = other
		case m.grown:
			places[e], grown = partly, append(grown, e.name)
		}
	}
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(places[a], places[b]) })

	var changed string
	if len(grown) > 1 || len(grown) == 1 && ahead.Reading != "" {
		changed = grown[0]
	}
	for path, m := range ahead.Files {
		if m.Checksum != at.Files[path].Checksum && m.extent() > 0 && reached.holders[reached.current[path]] == nil {
			changed = path
		}
	}
	if changed != "" && !s.upserted && !s.rereads() {
		return false, fmt.Errorf("one sink has more of %s than another, and the file has changed since, so the rows that it has "+
			"cannot be told; refill the sinks with `run --rebuild`, or to let it get them twice, %s", changed, rereadHint)
	}
	return changed == "" && (ahead.Reading == "" || reached.holders[reached.current[ahead.Reading]] != nil), nil
}

// mark returns where reading of the file goes on.
func (e *entry) mark() mark {
	if e.from == nil {
		return mark{RotatedFrom: e.rotatedFrom}
	}
	m := e.from.mark
	if e.from.rotated {
		m.RotatedFrom = cmp.Or(m.RotatedFrom, e.from.Path)
	}
	return m
}

// loaded reports whether nothing is left to read of the file.
func (e *entry) loaded() bool {
	return e.from != nil && e.from.Done && e.from.sameBytes && !e.from.grown
}

// lacksSamples reports whether the file's mark is one that cannot show an edit. Going through the file once mends that.
func (e *entry) lacksSamples() bool {
	return e.from != nil && e.from.Offset > 0 && len(e.from.Samples) == 0
}

func newProgress(entries []*entry, at position, found *recognition) *progress {
	p := &progress{entries: entries, from: position{Files: map[string]mark{}, Tables: at.Tables}}
	var former []*origin
	for _, o := range found.origins {
		_, err := os.Stat(o.Path)
		switch {
		case found.current[o.Path] == o && !found.keys[o.Path] && !errors.Is(err, fs.ErrNotExist):
			p.from.Files[o.Path] = o.mark
		case found.holders[o] == nil && o.extent() > 0:
			former = append(former, o)
		}
	}
	for _, e := range entries {
		if e.from != nil {
			p.from.Files[e.key] = e.mark()
		}
	}
	if len(former) > 0 {
		saved, _ := json.Marshal(former[:min(len(former), maxFormer)]) // it holds nothing that JSON cannot
		p.former = append([]byte("\n"), saved...)
	}
	return p
}

// position returns the position at a mark in one file, when those before it have been read.
func (p *progress) position(index int, m mark, learnt *cdc.State) []byte {
	at := position{Files: maps.Clone(p.from.Files), Tables: p.from.Tables}
	for _, e := range p.entries[:index] {
		if e.ended != nil {
			at.Files[e.key] = *e.ended
		}
	}
	key := p.entries[index].key
	at.Files[key] = m
	if !m.Done {
		at.Reading = key
	}
	if learnt != nil {
		at.Tables = *learnt
	}
	saved, _ := json.Marshal(at) // it holds nothing that JSON cannot
	return append(saved, p.former...)
}
