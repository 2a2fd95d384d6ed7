package millrace_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
)

type shelf struct {
	registry.Registry
	t        *testing.T
	runner   *runner.Runner
	version  func(string) []byte
	dir      string
	warnings []string
}

func newShelf(t *testing.T) *shelf {
	t.Parallel()
	s := &shelf{t: t, version: testenv.Versions(t), dir: t.TempDir()}
	s.Home = &store.Home{Dir: filepath.Join(s.dir, "home")}
	var err error
	if s.runner, err = runner.New(runner.Options{Home: s.Home.Dir, CacheDir: testenv.Cache(), CallTimeout: time.Minute,
		Warn: func(err error) { s.warnings = append(s.warnings, err.Error()) }}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.ok(errors.Join(s.runner.Close(), s.Home.Close())) })
	s.ok(os.WriteFile(filepath.Join(s.dir, "in.csv"), []byte("k\n1\n"), 0o600))
	return s
}

func (s *shelf) ok(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *shelf) refused(err, kind error, words string) {
	if s.t.Helper(); err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		s.t.Fatalf("got %v, want %v with %q", err, kind, words)
	}
}

func (s *shelf) add(name, letter string, version int, created bool) *store.Module {
	s.t.Helper()
	m, made, err := s.Add(s.t.Context(), s.runner.Config(), name, s.version(letter))
	if s.ok(err); m.Version != version || made != created {
		s.t.Fatalf("version %d, created %v; want %d, %v", m.Version, made, version, created)
	}
	return m
}

func (s *shelf) job(transform, sink string) *pipeline.Job {
	job, err := pipeline.ParseJob(filepath.Join(s.dir, "job.yaml"),
		fmt.Appendf(nil, "source: [{LocalFile: {path: in.csv}}]\ntransform: [%s]\nsink: [%s]", transform, sink), nil)
	s.ok(err)
	return job
}

func (s *shelf) apply(transform string, change func(*executor.Config)) (string, error) {
	var out bytes.Buffer
	_, err := s.runner.With(func(c *executor.Config) {
		if c.Stdout = &out; change != nil {
			change(c)
		}
	}).Run(s.t.Context(), s.job(transform, "{LocalFile: {path: '-', file_format_type: json}}"))
	return out.String(), err
}

func (s *shelf) gives(transform, letter string) {
	s.t.Helper()
	out, err := s.apply(transform, nil)
	if s.ok(err); out != `{"k":1,"v":"`+letter+"\"}\n" {
		s.t.Fatalf("%s gave %s, want version %s", transform, out, letter)
	}
}

func TestStoredVersions(t *testing.T) {
	s, ctx := newShelf(t), t.Context()
	first := s.add("tag", "A", 1, true).SHA256
	s.add("tag", "A", 1, false)
	s.add("TAG", "B", 2, true)
	for ref, letter := range map[string]string{"tag": "B", "tag@1": "A", "{Wasm: {module: tag@2}}": "B", "'sha256:" + first + "'": "A", "tag@" + first[:12]: "A"} {
		s.gives(ref, letter)
	}
	_, err := s.apply("tag@3", nil)
	s.refused(err, registry.ErrNotFound, "has no version")

	_, err = s.Rollback(ctx, "tag", 0)
	s.ok(err)
	s.gives("tag", "A")
	_, err = s.Rollback(ctx, "tag", 0)
	s.refused(err, registry.ErrConflict, "none before")
	s.refused(s.Remove(ctx, "tag@1"), registry.ErrConflict, "current")
	s.add("tag", "B", 2, false)

	s.add("twin", "A", 1, true)
	s.ok(s.Remove(ctx, "tag@1"))
	s.add("tag", "A", 3, true)
	s.ok(s.Remove(ctx, "tag"))
	kept, err := s.Resolve(ctx, "twin")
	s.ok(err)
	if wasm, err := kept.Read(); err != nil || !bytes.Equal(wasm, s.version("A")) {
		t.Fatalf("the twin's file went with the other name: %v", err)
	}
	s.ok(s.Remove(ctx, "twin"))
	if _, err := kept.Read(); err == nil {
		t.Fatal("the file outlived its last name")
	}
}

func TestUploadsAreRefusedWithAReason(t *testing.T) {
	s := newShelf(t)
	for name, words := range map[string]string{"a.wasm": "letters", "../a": "letters", "split": "built-in", "abcdef012345": "hash", "junk": "junk: "} {
		_, _, err := s.Add(t.Context(), s.runner.Config(), name, []byte("not a module"))
		s.refused(err, registry.ErrRefused, words)
	}
	if all, err := s.List(t.Context()); err != nil || len(all) > 0 {
		t.Fatal(all, err)
	}
}

func TestOwnersSeeOnlyTheirOwn(t *testing.T) {
	s, ctx := newShelf(t), t.Context()
	s.Owner, s.MaxVersions = "one", 1
	hash := s.add("tag", "A", 1, true).SHA256
	_, _, err := s.Add(ctx, s.runner.Config(), "more", s.version("B"))
	s.refused(err, registry.ErrFull, "1 versions")

	s.Owner = "other"
	_, _, err = s.Add(ctx, s.runner.Config(), "tag", s.version("B"))
	s.refused(err, registry.ErrNotOwner, "someone else")
	s.refused(s.Remove(ctx, "tag"), registry.ErrNotFound, "no stored module")
	s.ok(os.WriteFile(filepath.Join(s.dir, "file"), s.version("A"), 0o600))
	s.gives("file", "A")
	for transform, words := range map[string]string{"tag": "no transform", "'" + hash + "'": "no stored module", "file": "never a path", "./file": "never a path",
		"{Wasm: {module: tag, allow: [clock]}}": "the server's to set", "{Sql: {query: 'SELECT NOW() n FROM t'}}": "clock"} {
		_, err := s.apply(transform, func(c *executor.Config) { c.Modules, c.Confined = s.Resolve, true })
		s.refused(err, nil, words)
	}
}

func TestAJobKeepsTheVersionThatItBeganWith(t *testing.T) {
	s := newShelf(t)
	first := s.add("tag", "A", 1, true).SHA256
	job := s.job("tag", "{Table: {table: t}}")
	pin := func() string {
		_, err := s.runner.Run(t.Context(), job)
		s.ok(err)
		jobs, err := s.runner.Jobs(t.Context())
		s.ok(err)
		return jobs[0].Pins["tag"]
	}
	pin()
	second := s.add("tag", "B", 2, true).SHA256
	if got := pin(); got != "tag@"+first || !strings.Contains(fmt.Sprint(s.warnings), "name tag@2") {
		t.Fatal(got, s.warnings)
	}
	if job.Rebuild = true; pin() != "tag@"+second {
		t.Fatal("a rebuild kept the old version")
	}
}

func TestAStoredModuleKeepsItsTypes(t *testing.T) {
	s, ctx := newShelf(t), t.Context()
	s.ok(s.runner.SQL(ctx, "CREATE TYPE ADDRESS AS STRUCT<n INT>", runner.SQLOptions{}))
	s.add("tag", "T", 1, true)
	s.refused(s.runner.SQL(ctx, "DROP TYPE address", runner.SQLOptions{}), nil, "the module tag@1")
	s.ok(s.Remove(ctx, "tag"))
	s.ok(s.runner.SQL(ctx, "DROP TYPE address", runner.SQLOptions{}))
}
