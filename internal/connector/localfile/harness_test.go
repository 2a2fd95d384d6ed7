package localfile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/pipeline"
)

// job copies from a source to a sink in a folder of its own, and notes what happens.
type job struct {
	t         testing.TB
	dir       string
	stdin     io.Reader
	batchRows int
	seaTunnel bool
	stdout    bytes.Buffer
	// notes has the stream, then the warnings and the rejects.
	notes []string
}

func newJob(t testing.TB) *job { return &job{t: t, dir: t.TempDir()} }

func (j *job) put(name, content string) {
	j.t.Helper()
	path := filepath.Join(j.dir, name)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)); err != nil {
		j.t.Fatal(err)
	}
}

func (j *job) note(format string, args ...any) {
	j.notes = append(j.notes, j.relative(fmt.Sprintf(format, args...)))
}

func (j *job) relative(s string) string {
	return strings.ReplaceAll(s, j.dir+string(filepath.Separator), "")
}

// setup reads options in the form "a: b, c: d".
func (j *job) setup(declared []abi.Option, options string) (*pipeline.Setup, error) {
	var parsed map[string]any
	if err := yaml.Unmarshal([]byte("{"+options+"}"), &parsed); err != nil {
		j.t.Fatal(err)
	}
	var given abi.Map
	for key, value := range parsed {
		given = given.With(key, value)
	}
	checked, err := abi.CheckOptions(declared, given, nil)
	return &pipeline.Setup{Options: checked, Dir: j.dir, BatchRows: j.batchRows, SeaTunnel: j.seaTunnel, Stdin: j.stdin,
		Stdout: &j.stdout, Warn: func(err error) { j.note("warning: %v", err) }}, err
}

func (j *job) open(read string) (pipeline.Source, error) {
	setup, err := j.setup(Source.Options, read)
	if err != nil {
		return nil, err
	}
	return Source.Open(j.t.Context(), setup)
}

func (j *job) run(read, write string) error {
	j.notes = nil
	j.stdout.Reset()
	ctx := j.t.Context()
	source, err := j.open(read)
	if err != nil {
		return err
	}
	defer source.Close()
	stream := source.Streams()[0]
	var columns []string
	for _, c := range stream.Table.Columns {
		columns = append(columns, c.Name+" "+c.Type.String())
	}
	j.note("%s: %s", stream.Mode, strings.Join(columns, ", "))
	setup, err := j.setup(Sink.Options, write)
	if err != nil {
		return err
	}
	sink, err := Sink.Plan(ctx, setup, source.Streams())
	if err != nil {
		return err
	}
	defer sink.Close()
	if err := sink.Open(ctx); err != nil {
		return err
	}
	err = source.Read(ctx, func(c pipeline.Chunk) error {
		parts, err := c.Decode()
		for _, p := range parts {
			for _, r := range p.Rejects {
				j.note("%s %d: %v", p.Unit, r.Position, r.Err)
			}
			err = cmp.Or(err, sink.Write(ctx, 0, p.Batch))
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := sink.Flush(ctx); err != nil {
		return err
	}
	return sink.Commit(ctx)
}

// must runs the job and returns its standard output.
func (j *job) must(read, write string) string {
	j.t.Helper()
	if err := j.run(read, write); err != nil {
		j.t.Fatal(err)
	}
	return j.stdout.String()
}
