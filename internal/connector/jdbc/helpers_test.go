package jdbc_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/jdbc"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
)

// server is a database of a test's own.
type server struct {
	*testing.T
	*database.DB
	url      string
	warnings []string
}

func open(t *testing.T, dialect string) *server {
	s := &server{T: t, url: "jdbc:sqlite:" + filepath.Join(t.TempDir(), "a b#%.db")}
	switch dialect {
	case database.PostgreSQL:
		s.url = "jdbc:" + testenv.Postgres(t)
	case database.MySQL:
		s.url = "jdbc:" + testenv.MySQL(t)
	}
	var err error
	s.DB, err = database.Open(t.Context(), database.Config{URL: s.url})
	s.must(err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func onEach(t *testing.T, test func(*server)) {
	for _, dialect := range []string{database.PostgreSQL, database.MySQL, database.SQLite} {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			test(open(t, dialect))
		})
	}
}

func (s *server) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *server) refuses(err error, want string) {
	if s.Helper(); err == nil || !strings.Contains(err.Error(), want) {
		s.Fatalf("got the error %v, want %q", err, want)
	}
}

func (s *server) exec(statements ...string) {
	s.Helper()
	for _, statement := range statements {
		_, err := s.SQL().ExecContext(s.Context(), statement)
		s.must(err)
	}
}

// setup takes options as names and values in turn. The table is t unless they say otherwise, and nil leaves one out.
func (s *server) setup(declared []abi.Option, options ...any) *pipeline.Setup {
	s.Helper()
	given := abi.Map{{Key: "url", Value: s.url}, {Key: "table", Value: "t"}}
	for pair := range slices.Chunk(options, 2) {
		if name := pair[0].(string); pair[1] == nil {
			given = given.Without(name)
		} else {
			given = given.With(name, pair[1])
		}
	}
	checked, err := abi.CheckOptions(declared, given, nil)
	s.must(err)
	return &pipeline.Setup{Job: "job", Label: "Jdbc", Options: checked, BatchRows: 100,
		Warn: func(err error) { s.warnings = append(s.warnings, err.Error()) }}
}

func (s *server) options(options ...any) *pipeline.Setup {
	return s.setup(jdbc.Sink.Options, options...)
}

type fullSink interface {
	pipeline.Sink
	pipeline.Checkpointer
	pipeline.Evolver
	pipeline.Truncater
	executor.Definer
}

func (s *server) plan(setup *pipeline.Setup, t *catalog.Table, mode abi.Mode) (fullSink, error) {
	sink, err := jdbc.Sink.Plan(s.Context(), setup, []changelog.Stream{{Table: t, Mode: mode}})
	if err != nil {
		return nil, err
	}
	s.Cleanup(func() { _ = sink.Close() })
	return sink.(fullSink), nil
}

// start opens the sink of a job that keeps positions.
func (s *server) start(setup *pipeline.Setup, t *catalog.Table, mode abi.Mode) fullSink {
	s.Helper()
	setup.Periodic, setup.Resumed = true, s.saved(setup) != "" && !setup.Rebuild
	sink, err := s.plan(setup, t, mode)
	s.must(err)
	s.must(sink.Open(s.Context()))
	return sink
}

func (s *server) saved(setup *pipeline.Setup) string {
	s.Helper()
	position, err := jdbc.Sink.Saved(s.Context(), setup)
	s.must(err)
	return string(position)
}

func (s *server) commit(sink fullSink, position string, batches ...*changelog.Batch) error {
	for _, b := range batches {
		if err := sink.Write(s.Context(), 0, b); err != nil {
			return err
		}
	}
	if err := sink.Flush(s.Context()); err != nil {
		return err
	} else if position == "" {
		return sink.Commit(s.Context())
	}
	return sink.Checkpoint(s.Context(), []byte(position))
}

// load is a whole job that commits once.
func (s *server) load(setup *pipeline.Setup, t *catalog.Table, mode abi.Mode, batches ...*changelog.Batch) error {
	sink, err := s.plan(setup, t, mode)
	if err != nil {
		return err
	}
	if err = sink.Open(s.Context()); err == nil {
		err = s.commit(sink, "", batches...)
	}
	return errors.Join(err, sink.Close())
}

func (s *server) table(schema string) *catalog.Table {
	s.Helper()
	t, err := catalog.Aliases(nil).ParseSchema(schema)
	s.must(err)
	t.ID = catalog.DefaultID("stream")
	return t
}

// rows makes a batch of changes such as "+I 1 a", where ~ is NULL.
func (s *server) rows(t *catalog.Table, changes ...string) *changelog.Batch {
	s.Helper()
	b := changelog.NewBatch(t, 0)
	for _, change := range changes {
		fields := strings.Fields(change)
		for i, v := range b.Columns {
			if fields[i+1] == "~" {
				v.AppendNull()
			} else {
				s.must(text.Parse(v, fields[i+1]))
			}
		}
		kind, _ := abi.ParseRowKind(fields[0])
		b.EndRow(kind)
	}
	return b
}

func lines(b *changelog.Batch) (all []string) {
	for i := range b.Len {
		var fields []string
		for _, v := range b.Columns {
			fields = append(fields, string(text.AppendJSON(nil, v, i)))
		}
		all = append(all, strings.Join(fields, " "))
	}
	return all
}

// read returns what the source gives, sorted, with a line for each reject.
func (s *server) read(options ...any) (t *catalog.Table, all []string) {
	s.Helper()
	source, err := jdbc.Source.Open(s.Context(), s.setup(jdbc.Source.Options, options...))
	s.must(err)
	defer source.Close()
	s.must(source.Read(context.Background(), func(c pipeline.Chunk) error {
		parts, err := c.Decode()
		for _, part := range parts {
			all = append(all, lines(part.Batch)...)
			for _, r := range part.Rejects {
				column, _, _ := strings.Cut(r.Err.Error(), ":")
				all = append(all, fmt.Sprint("reject ", column))
			}
		}
		return err
	}))
	slices.Sort(all)
	return source.Streams()[0].Table, all
}

func (s *server) same(got []string, want ...string) {
	s.Helper()
	if slices.Sort(want); !slices.Equal(got, want) {
		s.Fatalf("got\n%.3000s\nwant\n%.3000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// holds compares table t with rows that have no quotes.
func (s *server) holds(want ...string) {
	s.Helper()
	_, got := s.read()
	for i := range got {
		got[i] = strings.ReplaceAll(got[i], `"`, "")
	}
	slices.Sort(got)
	s.same(got, want...)
}
