package localfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/pipeline"
)

// oneFile is a target that is a file or standard output. Its first commit makes
// the file, and later ones add to it.
type oneFile struct {
	styled
	sink *sink
	path string
	// out takes this round's bytes. For a file it is nil between rounds.
	out io.Writer
	// writer is nil until the round's first rows, so that a job that fails at once prints no header.
	writer *writer
	// begun is set once the header is out; kept, once the file has content that must stay.
	begun, kept bool
	// table is the writer of the table format, which keeps its widths from round to round.
	table rowWriter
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
	err := cmp.Or(f.refuseOptions(s), plugin.Refuse(s, "one file; for a folder, give a path without an extension",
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
	case mode == refuseData && exists && info.Size() > 0 && !s.Resumed && !s.Rebuild:
		return nil, fmt.Errorf("%s exists, and data_save_mode is %s", path, mode)
	case f == parquetFormat && codec != "":
		return nil, fmt.Errorf("%s: Parquet is compressed inside; end the name in .parquet, and set compress_codec", path)
	case f == parquetFormat && (s.Streaming || s.Resumed && path != "-"):
		return nil, fmt.Errorf("a Parquet file cannot grow, and this job would add to %s; give a folder's path, which gets a file for each commit", path)
	}
	t := &oneFile{styled: styled{setup: s}, sink: k, path: path}
	if t.style, err = newStyle(s, f, cmp.Or(o.String("compress_codec"), codec), stream, columnsToWrite(s, stream.Table)); err != nil {
		return nil, err
	}
	if e := t.style.encoding; e != nil && s.Periodic {
		if newline, _ := e.NewEncoder().String("\n"); newline != "\n" {
			return nil, fmt.Errorf("this job would add to %s, which cannot be done in %s; write UTF-8, or give a folder's path", path, o.String("encoding"))
		}
	}
	return t, nil
}

func (t *oneFile) files() []string { return without([]string{t.path}, "-") }

func (t *oneFile) open() (err error) {
	if t.path == "-" {
		t.out = t.setup.Stdout
		return nil
	}
	if info, err := os.Stat(t.path); t.setup.Resumed && err == nil && info.Mode().IsRegular() {
		if err := t.mend(info.Size()); err != nil {
			return fmt.Errorf("cannot add to %s: %w", t.path, cause(err))
		}
	}
	if !t.kept {
		t.out, err = t.sink.stage(t.path, false)
	}
	return err
}

// mend readies the file of an earlier run for more: a crash may have torn its end.
func (t *oneFile) mend(size int64) error {
	file, err := os.OpenFile(t.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	st, whole := t.style, int64(0)
	if codecExtensions[st.codec] != "" {
		whole = format.WholeFrames(file, size, st.codec)
	} else if whole, err = format.WholeLines(file, size, st.newline, st.format == csvFormat || st.format == tsvFormat); err != nil {
		return err
	}
	// The first commit is never torn, so this is some other file.
	if whole == 0 && size > 0 {
		return errors.New("it does not start as this job wrote it; move it away, or refill it with `run --rebuild`")
	}
	header := make([]byte, len(st.header))
	if _, err := io.ReadFull(format.Plain(file, st.encoding), header); size > 0 && (err != nil || !bytes.Equal(header, st.header)) {
		return errors.New("its header is not that of the columns to be written; move it away, or refill it with `run --rebuild`")
	}
	if t.kept, t.begun = size > 0, size > 0; whole == size {
		return nil
	}
	t.setup.Warn(fmt.Errorf("%s ends in a torn record, which is cut off", t.path))
	return file.Truncate(whole)
}

// Write passes bytes on to the round's output.
func (t *oneFile) Write(p []byte) (int, error) { return t.writer.packed.Write(p) }

func (t *oneFile) start() (err error) {
	if t.writer != nil {
		return nil
	}
	if t.out == nil {
		if t.out, err = t.sink.stage(t.path, true); err != nil {
			return err
		}
	}
	if t.writer, err = t.style.newWriter(t.out, !t.begun); err != nil {
		return err
	}
	if t.begun = true; t.style.format == tableFormat {
		if t.table == nil {
			t.table = t.style.newTable(t)
		}
		t.writer.rows = t.table
	}
	return nil
}

func (t *oneFile) write(e encoded) error {
	if err := t.start(); err != nil {
		return err
	}
	return t.writer.write(e)
}

func (t *oneFile) encode(b *changelog.Batch) (func() error, error) {
	e, err := t.style.prepare(b)
	return func() error { return t.write(e) }, err
}

func (t *oneFile) message(text []byte) error { return t.write(encoded{text: &text}) }

func (t *oneFile) evolve(d catalog.Diff) error {
	was, is, err := t.restyle(d, columnsToWrite(t.setup, d.To))
	if err != nil {
		return err
	}
	change := catalog.Compare(was.stream.Table, is.stream.Table, nil)
	switch {
	case is.changes != nil:
		return t.announce(t, d)
	case !t.begun, change.Same(), is.format == jsonFormat:
	case is.format == tableFormat && t.table == nil:
	case is.format == tableFormat:
		if err = t.start(); err == nil {
			err = t.table.Close()
		}
		if err == nil {
			_, err = io.WriteString(t, "\n")
			t.table = is.newTable(t)
			t.writer.rows = t.table
		}
	case is.format == parquetFormat || !slices.Equal(was.stream.Table.Names(), is.stream.Table.Names()):
		err = fmt.Errorf("one %s file cannot change its columns; write json, or give a folder's path, which starts a new file", is.format)
	}
	return err
}

func (t *oneFile) flush() error {
	// A table's header waits for the rows that set its widths.
	if t.writer == nil && (t.begun || t.setup.Periodic && t.style.format == tableFormat) {
		return nil
	}
	if err := t.start(); err != nil {
		return err
	}
	err := t.writer.close()
	t.writer = nil
	return err
}

func (t *oneFile) committed() error {
	if t.path != "-" {
		t.out = nil
	}
	return nil
}
