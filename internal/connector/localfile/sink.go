package localfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/pipeline"
)

// The save modes that change what happens.
const (
	recreateFolder = "RECREATE_SCHEMA"
	requireFolder  = "ERROR_WHEN_SCHEMA_NOT_EXIST"
	appendData     = "APPEND_DATA"
	dropData       = "DROP_DATA"
	refuseData     = "ERROR_WHEN_DATA_EXISTS"
)

// target is where one stream goes: a file, standard output or a folder.
type target interface {
	// files returns the paths that it writes or removes.
	files() []string
	// open changes nothing that closing the sink's files does not undo.
	open() error
	// encode is pipeline.Encoder's Encode.
	encode(*changelog.Batch) (write func() error, err error)
	flush() error
	// committed is called once the new files have appeared.
	committed() error
}

type sink struct {
	paths   []string
	targets []target
	// staged has every file that was begun, in order.
	staged []*atomicfile.File
}

func planSink(_ context.Context, s *pipeline.Setup, streams []changelog.Stream) (pipeline.Sink, error) {
	given := s.Options.String("path")
	if given == "" {
		return nil, errors.New(`option "path" is empty; give a file, a folder, or - for standard output`)
	}
	k := &sink{}
	for _, stream := range streams {
		path := s.Path(expand(given, stream.Table))
		if i := slices.Index(k.paths, path); i >= 0 {
			return nil, fmt.Errorf("the tables %s and %s would both go to %s; put ${table_name} or ${table_full_name} in the path",
				streams[i].Table.ID, stream.Table.ID, path)
		}
		plan := k.planFolder
		if isOneFile(s, given, path) {
			plan = k.planFile
		}
		t, err := plan(s, path, stream)
		if err != nil {
			return nil, err
		}
		k.paths, k.targets = append(k.paths, path), append(k.targets, t)
	}
	return k, nil
}

var placeholder = regexp.MustCompile(`\$\{(\w+)(?::([^}]*))?\}`)

// expand fills in the placeholders that describe a table. Others stay as they are.
func expand(pattern string, t *catalog.Table) string {
	id := t.ID
	values := map[string]string{
		"database_name": id.Database, "schema_name": id.Schema, "table_name": id.Name, "table_full_name": id.String(),
		"schema_full_name": catalog.ID{Database: id.Database, Schema: id.Schema}.String(),
		"primary_key":      strings.Join(t.PrimaryKey.Columns, ","), "field_names": strings.Join(t.Names(), ","), "unique_key": "",
	}
	if i := slices.IndexFunc(t.Constraints, func(c catalog.Constraint) bool { return c.Kind == catalog.UniqueKey }); i >= 0 {
		values["unique_key"] = strings.Join(t.Constraints[i].Columns, ",")
	}
	return placeholder.ReplaceAllStringFunc(pattern, func(whole string) string {
		m := placeholder.FindStringSubmatch(whole)
		if value, known := values[m[1]]; known {
			return cmp.Or(escapeName(value), m[2], "default")
		}
		return whole
	})
}

// escapeName makes text safe as one part of a path on any system: a table's
// name may come from a guest, and a partition's from a row.
func escapeName(name string) string {
	var b strings.Builder
	for i := range len(name) {
		if c := name[i]; c < ' ' || strings.IndexByte(`"%*/:<=>?\|`, c) >= 0 || c == '.' && (i == 0 || i == len(name)-1) {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// isOneFile looks for an extension in the path as given, since a table's name may have dots.
func isOneFile(s *pipeline.Setup, given, path string) bool {
	if given == "-" || s.Options.Bool("single_file") {
		return true
	}
	if info, err := os.Stat(path); err == nil {
		return !info.IsDir()
	}
	extension := filepath.Ext(placeholder.ReplaceAllString(given, "x"))
	return len(extension) > 1
}

// columnsToWrite returns the names that sink_columns gives, or all.
func columnsToWrite(s *pipeline.Setup, t *catalog.Table) []string {
	if names := s.Options.List("sink_columns"); len(names) > 0 {
		return names
	}
	return t.Names()
}

func (k *sink) stage(path string) (*atomicfile.File, error) {
	f, err := atomicfile.Create(path, 0o666)
	if err == nil {
		k.staged = append(k.staged, f)
	}
	return f, err
}

func (k *sink) Files() (paths []string) {
	for _, t := range k.targets {
		paths = append(paths, t.files()...)
	}
	return paths
}

func (k *sink) each(do func(target) error) error {
	for _, t := range k.targets {
		if err := do(t); err != nil {
			return err
		}
	}
	return nil
}

func (k *sink) Open(context.Context) error { return k.each(target.open) }

func (k *sink) Encode(stream int, b *changelog.Batch) (func(context.Context) error, error) {
	write, err := k.targets[stream].encode(b)
	return func(context.Context) error { return write() }, err
}

func (k *sink) Write(ctx context.Context, stream int, b *changelog.Batch) error {
	write, err := k.Encode(stream, b)
	if err != nil {
		return err
	}
	return write(ctx)
}

func (k *sink) Flush(context.Context) error {
	if err := k.each(target.flush); err != nil {
		return err
	}
	for _, f := range k.staged {
		if err := f.Sync(); err != nil {
			return err
		}
	}
	return nil
}

func (k *sink) Commit(context.Context) error {
	for _, f := range k.staged {
		if err := f.Commit(); err != nil {
			return err
		}
	}
	return k.each(target.committed)
}

func (k *sink) Close() (err error) {
	for _, f := range slices.Backward(k.staged) {
		err = cmp.Or(err, f.Close())
	}
	return err
}

// oneFile is a target that is a file or standard output.
type oneFile struct {
	sink  *sink
	path  string
	style *style
	out   io.Writer
	// writer is nil until the first rows, so that a job that fails at once prints no header.
	writer *writer
}

func (k *sink) planFile(s *pipeline.Setup, path string, stream changelog.Stream) (target, error) {
	o := s.Options
	_, named, codec := splitName(path)
	f := cmp.Or(formatOption(o), named, jsonFormat)
	if named == tsvFormat && f == csvFormat {
		f = tsvFormat
	}
	if err := f.check(true); err != nil {
		return nil, err
	}
	err := cmp.Or(f.refuseOptions(s), refuse(s, "one file; for a folder, give a path without an extension",
		"partition_by", "partition_dir_expression", "file_name_expression", "batch_size"))
	if err != nil {
		return nil, err
	}
	info, statErr := os.Stat(path)
	exists := statErr == nil && path != "-"
	_, folderErr := os.Stat(filepath.Dir(path))
	switch mode := o.String("data_save_mode"); {
	case path == "-" && s.Stdout == nil:
		return nil, errors.New("this job has no standard output; give a file's path")
	case exists && info.IsDir():
		return nil, fmt.Errorf("%s is a folder; give a file's path", path)
	case folderErr != nil && o.String("schema_save_mode") == requireFolder:
		return nil, fmt.Errorf("the folder of %s does not exist, and schema_save_mode is %s", path, requireFolder)
	case mode == appendData && path != "-":
		return nil, fmt.Errorf("%s is written whole, so data_save_mode cannot be %s; give a folder's path", path, mode)
	case mode == refuseData && exists && info.Size() > 0:
		return nil, fmt.Errorf("%s exists, and data_save_mode is %s", path, mode)
	case f == parquetFormat && codec != "":
		return nil, fmt.Errorf("%s: Parquet is compressed inside; end the name in .parquet, and set compress_codec", path)
	}
	st, err := newStyle(s, f, cmp.Or(o.String("compress_codec"), codec), stream, columnsToWrite(s, stream.Table))
	return &oneFile{sink: k, path: path, style: st, out: s.Stdout}, err
}

func (t *oneFile) files() []string { return without([]string{t.path}, "-") }

func (t *oneFile) open() (err error) {
	if t.path != "-" {
		t.out, err = t.sink.stage(t.path)
	}
	return err
}

func (t *oneFile) start() (err error) {
	if t.writer == nil {
		t.writer, err = t.style.newWriter(t.out)
	}
	return err
}

func (t *oneFile) encode(b *changelog.Batch) (func() error, error) {
	e, err := t.style.prepare(b)
	return func() error {
		if err := t.start(); err != nil {
			return err
		}
		return t.writer.write(e)
	}, err
}

func (t *oneFile) flush() error {
	if err := t.start(); err != nil {
		return err
	}
	return t.writer.close()
}

func (*oneFile) committed() error { return nil }
