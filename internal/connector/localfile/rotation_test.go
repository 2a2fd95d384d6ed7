package localfile

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/pipeline"
)

// loader loads files again and again, as a job into a table with no key does.
type loader struct {
	*job
	position []byte
	ids      []int64
	upserts  bool
	// during is called after each chunk.
	during func()
	clock  time.Time
}

func newLoader(t *testing.T) *loader {
	j := newJob(t)
	j.dir = realPath(j.dir)
	return &loader{job: j, clock: time.Now().Add(-time.Hour), during: func() {}}
}

func (l *loader) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *loader) path(name string) string { return filepath.Join(l.dir, name) }

// write gives each file a later time than the last, however coarse the file system's clock is.
func (l *loader) write(name, content string) {
	l.put(name, content)
	l.clock = l.clock.Add(time.Second)
	l.check(os.Chtimes(l.path(name), l.clock, l.clock))
}

func (l *loader) add(name, content string) { l.write(name, l.get(name)+content) }
func (l *loader) move(from, to string)     { l.check(os.Rename(l.path(from), l.path(to))) }
func (l *loader) remove(name string)       { l.check(os.Remove(l.path(name))) }

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text)) // a buffer never fails
	w.Close()
	return b.String()
}

// try commits after every chunk.
func (l *loader) try(read string) error {
	opened, err := l.open("schema: 'id BIGINT', path: " + read)
	if err != nil {
		return err
	}
	defer opened.Close()
	s := opened.(*source)
	if l.upserts {
		s.SinksUpsert()
	}
	if _, err := s.Resume(l.t.Context(), l.position, l.position); err != nil {
		return err
	}
	return s.Read(l.t.Context(), func(c pipeline.Chunk) error {
		parts, err := c.Decode()
		for _, p := range parts {
			for i := range p.Batch.Len {
				l.ids = append(l.ids, p.Batch.Columns[0].Int(i))
			}
		}
		l.position = c.Position()
		l.during()
		return err
	})
}

func (l *loader) load(read string) { l.t.Helper(); l.check(l.try(read)) }

func (l *loader) stops(read, words string) {
	l.t.Helper()
	if err := l.try(read); err == nil || !strings.Contains(err.Error(), words) {
		l.t.Fatalf("got %v, want %q", err, words)
	}
}

func records(from, to int) string { return numbered("{\"id\": %d}\n", from, to) }

func span(from, to int64) (ids []int64) {
	for id := from; id < to; id++ {
		ids = append(ids, id)
	}
	return ids
}

func TestRotationRepeatsAndLosesNothing(t *testing.T) {
	const log = "logs/app.log"
	names := map[string]func(int) string{
		"inner": func(n int) string { return fmt.Sprintf("logs/app.%d.log", n) },
		"outer": func(n int) string { return fmt.Sprintf("logs/app.log.%d", n) },
	}
	ways := map[string]func(l *loader, name func(int) string, kept int){
		"rename": func(l *loader, name func(int) string, kept int) {
			for n := kept; n > 0; n-- {
				l.move(name(n), name(n+1))
			}
			l.move(log, name(1))
		},
		"copy and truncate": func(l *loader, name func(int) string, kept int) {
			for n := kept; n > 0; n-- {
				l.move(name(n), name(n+1))
			}
			l.write(name(1), l.get(log))
		},
		"compress": func(l *loader, name func(int) string, kept int) {
			for n := kept; n > 0; n-- {
				l.move(name(n)+".gz", name(n+1)+".gz")
			}
			l.write(name(1)+".gz", gzipped(l.get(log)))
			l.remove(log)
		},
		"compress later": func(l *loader, name func(int) string, kept int) {
			for n := kept; n > 1; n-- {
				l.move(name(n)+".gz", name(n+1)+".gz")
			}
			if kept > 0 {
				info, err := os.Stat(l.path(name(1)))
				l.put(name(2)+".gz", gzipped(l.get(name(1))))
				l.check(cmp.Or(err, os.Chtimes(l.path(name(2)+".gz"), info.ModTime(), info.ModTime())))
			}
			l.move(log, name(1))
		},
	}
	formats := map[string][2]string{"json": {"", "{\"id\": %d}\n"}, "csv": {"\ufeffid\n", "%d\n"}}
	for way, rotate := range ways {
		for style, name := range names {
			for _, path := range []string{"logs", log} {
				for kind, f := range formats {
					t.Run(strings.Join([]string{way, style, path, kind}, " "), func(t *testing.T) {
						l, read := newLoader(t), path+", file_format_type: "+kind
						next, kept := 0, 0
						l.write(log, f[0])
						for _, step := range "wlwrwlrlwrwrwllwrl" { // write, load, rotate
							switch step {
							case 'w':
								l.add(log, numbered(f[1], next, next+3))
								next += 3
							case 'r':
								rotate(l, name, kept)
								l.write(log, f[0])
								kept++
							default:
								l.load(read)
								if !slices.Equal(l.ids, span(0, int64(next))) {
									t.Fatalf("after %d rotations: %v", kept, l.ids)
								}
							}
						}
					})
				}
			}
		}
	}
}

func TestRecognisesFiles(t *testing.T) {
	const first, again = "in/a.jsonl", ", reread_changed_files: true"
	twice := append(span(0, 3), span(0, 3)...)
	for _, c := range []struct {
		name string
		then func(l *loader)
		want []int64
	}{
		{"a moved folder", func(l *loader) { l.move("in", "old"); l.write("old/b.jsonl", records(3, 5)); l.load("old") }, span(0, 5)},
		{"a copied folder", func(l *loader) { l.write("copy/a.jsonl", records(0, 4)); l.load("copy"); l.load("in") }, span(0, 4)},
		{"a link", func(l *loader) {
			l.check(os.Symlink(l.path(first), l.path("in/current.jsonl")))
			l.add(first, records(3, 5))
			l.load("in")
		}, span(0, 5)},
		{"moved, with another load in between", func(l *loader) {
			l.move("in", "old")
			l.write("b.jsonl", records(3, 5))
			l.load("b.jsonl")
			l.load("old")
		}, span(0, 5)},
		{"renamed", func(l *loader) { l.move(first, "in/b.jsonl"); l.load("in") }, span(0, 3)},
		{"rotated out of sight, and not begun again", func(l *loader) {
			l.add(first, records(3, 4))
			l.move(first, first+".1")
			l.write("in/b.jsonl", records(4, 5))
			l.load("in")
		}, span(0, 5)},
		{"renamed and grown", func(l *loader) {
			l.move(first, "in/b.jsonl")
			l.add("in/b.jsonl", records(3, 5))
			l.load("in")
		}, span(0, 5)},
		{"packed and unpacked", func(l *loader) {
			l.write(first+".gz", gzipped(records(0, 4)))
			l.remove(first)
			l.load("in")
			l.write(first, records(0, 5))
			l.remove(first + ".gz")
			l.load("in")
		}, span(0, 5)},
		{"being packed", func(l *loader) { l.write(first+".gz", gzipped(records(0, 3))); l.load("in") }, span(0, 3)},
		{"being copied for rotation", func(l *loader) {
			l.write("in/a.1.jsonl", records(0, 3))
			l.stops("in", "being rotated")
		}, span(0, 3)},
		{"rotated, and the same rows come again", func(l *loader) {
			l.move(first, "in/a.1.jsonl")
			l.write(first, records(0, 3))
			l.load("in")
		}, twice},
		{"an equal file beside it", func(l *loader) { l.write("in/b.jsonl", records(0, 3)); l.load("in"); l.load("in") }, twice},
		{"an equal file alone", func(l *loader) {
			l.write("b.jsonl", records(0, 3))
			l.stops("b.jsonl", "is equal to")
			l.load("b.jsonl" + again)
		}, twice},
		{"rewritten with the same size", func(l *loader) { l.write(first, records(3, 6)); l.load("in") }, span(0, 6)},
		{"touched", func(l *loader) { l.write(first, records(0, 3)); l.load("in") }, span(0, 3)},
		{"edited", func(l *loader) { l.write(first, records(7, 8)+records(1, 3)); l.stops("in", "still has rows") }, span(0, 3)},
		{"edited, for a table with a key", func(l *loader) {
			l.upserts = true
			l.write(first, records(0, 2))
			l.load("in")
			l.write(first, records(0, 1)+records(5, 6))
			l.load("in")
			l.write(first, records(0, 3))
			l.load("in")
		}, []int64{0, 1, 2, 0, 1, 0, 5, 0, 1, 2}},
		{"half a JSON line", func(l *loader) { l.add(first, `{"id": 3`); l.load("in"); l.add(first, "}\n"); l.load("in") }, span(0, 4)},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLoader(t)
			l.write(first, records(0, 3))
			l.load("in")
			c.then(l)
			if !slices.Equal(l.ids, c.want) {
				t.Errorf("got %v, want %v", l.ids, c.want)
			}
		})
	}
}

func TestEqualFilesOfOtherPartitionsLoad(t *testing.T) {
	l := newLoader(t)
	l.write("in/day=1/a.jsonl", records(0, 2))
	l.load("in")
	l.remove("in/day=1/a.jsonl")
	l.write("in/day=2/a.jsonl", records(0, 2))
	l.load("in")
	if !slices.Equal(l.ids, []int64{0, 1, 0, 1}) {
		t.Error(l.ids)
	}
}

func TestHalfWrittenLine(t *testing.T) {
	for _, c := range []struct {
		name, was, added, stop string
		want                   []int64
	}{
		{"it gave a row", "id\n1008\n10", "09\n", "line 3 was half written", []int64{1008, 10, 1009}},
		{"it gave none", "id\n1008\n\"10", "09\"\n", "", []int64{1008, 1009}},
		{"it was whole", "id\n1008\n1009", "\n1010", "", span(1008, 1011)},
	} {
		l := newLoader(t)
		l.write("a.csv", c.was)
		l.load("a.csv")
		l.add("a.csv", c.added)
		if c.stop != "" {
			l.stops("a.csv", c.stop)
			l.load("a.csv, reread_changed_files: true")
		}
		l.load("a.csv")
		if !slices.Equal(l.ids, c.want) {
			t.Errorf("%s: %v", c.name, l.ids)
		}
	}
}

func TestChangesDuringARun(t *testing.T) {
	for name, change := range map[string]func(l *loader){
		"the next file is renamed": func(l *loader) {
			l.move("in/b.csv", "in/b.1.csv")
			l.write("in/b.csv", "id\n"+numbered("%d\n", 100_000, 100_010))
		},
		"this file is cut and grows": func(l *loader) {
			l.write("in/a.1.csv", l.get("in/a.csv"))
			l.write("in/a.csv", "id\n"+numbered("%d\n", 100_000, 200_000))
		},
	} {
		l := newLoader(t)
		l.write("in/a.csv", "id\n"+numbered("%d\n", 0, 99_999))
		l.write("in/b.csv", "id\n99999\n")
		l.during = func() {
			if len(l.ids) > 0 {
				change(l)
				l.during = func() {}
			}
		}
		if err := l.try("in"); !errors.Is(err, pipeline.ErrTransient) {
			t.Fatalf("%s: %v", name, err)
		}
		l.load("in")
		slices.Sort(l.ids)
		if len(l.ids) < 100_010 || !slices.Equal(l.ids, span(0, int64(len(l.ids)))) {
			t.Errorf("%s: the %d rows have gaps or repeats", name, len(l.ids))
		}
	}

	l := newLoader(t)
	l.write("a.csv", "id\n1008\n10")
	l.during = func() { l.add("a.csv", "09\n"); l.during = func() {} }
	l.load("a.csv")
	l.load("a.csv")
	if !slices.Equal(l.ids, []int64{1008, 1009}) {
		t.Errorf("a line that is finished meanwhile: %v", l.ids)
	}
}

// checksumPosition returns a position as the first release wrote it, at the end of a file.
func checksumPosition(path, content string) []byte {
	return fmt.Appendf(nil, `{"files":{%q:{"offset":%d,"done":true,"size":%[2]d,"xxh3":"%016x"}}}`,
		path, len(content), xxh3.HashString(content))
}

func TestResumesAPositionWithOnlyChecksums(t *testing.T) {
	for _, rotated := range []string{"", "app.1.jsonl", "app.jsonl.1", "app.1.jsonl.gz"} {
		l := newLoader(t)
		l.position = checksumPosition(l.path("app.jsonl"), records(0, 3))
		l.write("app.jsonl", records(4, 6))
		switch {
		case rotated == "":
			l.write("app.jsonl", records(0, 6))
		case strings.HasSuffix(rotated, ".gz"):
			l.write(rotated, gzipped(records(0, 4)))
		default:
			l.write(rotated, records(0, 4))
		}
		l.load("'*.jsonl'")
		if !slices.Equal(l.ids, span(3, 6)) {
			t.Errorf("%q: %v", rotated, l.ids)
		}
	}
}

func TestAPositionWithOnlyChecksumsGainsSamples(t *testing.T) {
	l := newLoader(t)
	l.position = checksumPosition(l.path("a.jsonl"), records(0, 3))
	l.write("a.jsonl", records(0, 3))
	l.load("a.jsonl")
	l.write("a.jsonl", records(0, 2))
	l.stops("a.jsonl", "still has rows")
}

func TestFilesThatASinkIsAheadInComeFirst(t *testing.T) {
	l := newLoader(t)
	l.write("in/b.jsonl", records(0, 3))
	l.load("in")
	l.move("in", "moved")
	l.write("moved/a.jsonl", records(3, 5))
	resume := func() (*source, bool, error) {
		s, err := l.open("path: moved")
		l.check(err)
		repeats, err := s.(*source).Resume(t.Context(), nil, l.position)
		return s.(*source), repeats, err
	}
	if s, repeats, err := resume(); err != nil || !repeats || filepath.Base(s.files[0].path) != "b.jsonl" {
		t.Errorf("%v, %v, %s first", err, repeats, s.files[0].path)
	}
	l.write("moved/b.jsonl", records(1, 3))
	if _, _, err := resume(); err == nil || !strings.Contains(err.Error(), "one sink has more") {
		t.Error(err)
	}
}
