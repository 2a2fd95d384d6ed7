package localfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/atomicfile"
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
	// direct is set for standard output, a pipe or a device.
	direct bool
	// begun is set once the header is out, or is left to the journal.
	begun bool
	// adds is set once rounds add to the file, and staged names this round's addition.
	adds   bool
	staged string
	// size is the file's, as this job left it.
	size int64
	// table is the writer of the table format, which keeps its widths from round to round.
	table rowWriter
}

// FolderOptions are the sink's options that only a folder takes.
var FolderOptions = []string{"partition_by", "partition_dir_expression", "file_name_expression", "batch_size", "roll_size", "roll_interval"}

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
	where := "one file; for a folder, give a path without an extension"
	if o.Bool("single_file") {
		where = "one file; for a folder, leave out single_file, and end the path with /"
	}
	err := cmp.Or(f.refuseOptions(s), plugin.Refuse(s, where, FolderOptions...))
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
	case mode == appendData && path != "-" && (!s.Periodic || f == parquetFormat):
		return nil, fmt.Errorf("%s is written whole, so data_save_mode cannot be %s; give a folder's path", path, mode)
	case mode == refuseData && exists && info.Size() > 0 && !s.Resumed && !s.Rebuild:
		return nil, fmt.Errorf("%s exists, and data_save_mode is %s", path, mode)
	case f == parquetFormat && codec != "":
		return nil, fmt.Errorf("%s: Parquet is compressed inside; end the name in .parquet, and set compress_codec", path)
	case f == parquetFormat && s.Streaming:
		return nil, errParquetGrows(path)
	}
	t := &oneFile{styled: styled{setup: s}, sink: k, path: path, direct: path == "-" || atomicfile.IsDirect(path)}
	if t.style, err = newStyle(s, f, cmp.Or(o.String("compress_codec"), codec), stream, columnsToWrite(s, stream.Table)); err != nil {
		return nil, err
	}
	if e := t.style.encoding; e != nil && s.Periodic {
		if newline, _ := e.NewEncoder().String("\n"); newline != "\n" {
			return nil, fmt.Errorf("this job would add to %s, which cannot be done in %s; write UTF-8, or give a folder's path", path, o.String("encoding"))
		}
	}
	return t, t.checkOwner()
}

func errParquetGrows(path string) error {
	return fmt.Errorf("a Parquet file cannot grow, and this job would add to %s; give a folder's path, which gets new files", path)
}

// currentSize is 0 for a file that is not there.
func (t *oneFile) currentSize() int64 {
	info, err := os.Stat(t.path)
	if err != nil || t.direct {
		return 0
	}
	return info.Size()
}

// checkOwner refuses to replace, or add to, rows that a stream may have written and that this run does not go on from.
func (t *oneFile) checkOwner() error {
	s := t.setup
	if s.Rebuild || s.Job == "" || t.currentSize() == 0 {
		return nil
	}
	mode, last := s.Options.String("data_save_mode"), t.sink.journal.last
	replaces := !s.Resumed && (mode == dropData || s.Options.String("schema_save_mode") == recreateFolder)
	switch {
	case replaces:
		return nil
	case last.Checkpoint != nil && last.Job != s.Job:
		return fmt.Errorf("%s is the output of the job %q; if this is that job, give it that env.job.name; "+
			"if not, write to another path, or replace the file with `run --rebuild`", t.path, last.Job)
	case s.Resumed && t.style.format == parquetFormat:
		return errParquetGrows(t.path)
	case s.Resumed, mode == appendData:
		return nil
	case s.Resumable, last.Checkpoint != nil:
		return fmt.Errorf("%s already holds data, and the job has no position for it, as after a reset or with another --home; "+
			"move the file away, replace it with `run --rebuild`, or set data_save_mode to %s to add to it", t.path, appendData)
	}
	return nil
}

func (t *oneFile) files() []string { return without([]string{t.path}, "-") }

func (t *oneFile) open() (err error) {
	if t.path == "-" {
		t.out = t.setup.Stdout
		return nil
	}
	if err := t.checkOwner(); err != nil { // the journal may have just finished a commit
		return err
	}
	s := t.setup
	keeps := s.Resumed || s.Options.String("data_save_mode") == appendData && !s.Rebuild
	if !keeps || t.direct || t.style.format == parquetFormat {
		t.out, err = t.sink.stage(t.path)
		return err
	}
	t.adds, t.begun = true, true
	// With its position in the store alone, the job may have crashed in the middle of a record.
	return t.checkContent(s.Resumed && !t.sink.journal.hasPosition())
}

// checkContent makes sure that rows can be added to a file that this run has not seen as it is now.
func (t *oneFile) checkContent(mayCut bool) error {
	size := t.currentSize()
	if size == 0 || size == t.size {
		return nil
	}
	if err := t.mend(size, mayCut); err != nil && !errors.Is(err, fs.ErrNotExist) && t.currentSize() > 0 { // or it was rotated just now
		return fmt.Errorf("cannot add to %s: %w", t.path, cause(err))
	}
	t.size = t.currentSize()
	return nil
}

func (t *oneFile) mend(size int64, mayCut bool) error {
	file, err := os.OpenFile(t.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	st, whole := t.style, int64(0)
	// Only a crash leaves a quote open, and only the standard quotes can be counted.
	o := t.setup.Options
	quoted := mayCut && (st.format == csvFormat || st.format == tsvFormat) && o.Get("quote_char") == nil && o.Get("escape_char") == nil
	if codecExtensions[st.codec] != "" {
		whole = format.WholeFrames(file, size, st.codec)
	} else if whole, err = format.WholeLines(file, size, st.newline, quoted); err != nil {
		return err
	}
	// The first commit is never torn, so this is some other file.
	if whole == 0 {
		return errors.New("it does not start as this job wrote it; move it away, or refill it with `run --rebuild`")
	}
	header := make([]byte, len(st.header))
	_, err = io.ReadFull(format.Plain(file, st.encoding), header)
	switch {
	case !t.sink.ahead && (err != nil || !bytes.Equal(header, st.header)):
		return errors.New("its header is not that of the columns to be written; move it away, or refill it with `run --rebuild`")
	case whole == size:
		return nil
	case !mayCut:
		return errors.New("it ends in the middle of a record that this job did not write; complete or remove that, or move the file away")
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
	switch {
	case t.out != nil:
	case t.direct:
		t.out, err = t.sink.create(t.path)
	default:
		if t.currentSize() == 0 {
			t.table = nil // a table's header comes from its writer
		}
		t.staged = newName()
		t.out, err = t.sink.create(t.sink.journal.file(t.staged))
	}
	if err != nil {
		return err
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
	case t.sink.ahead: // the file has had this change
	case is.changes != nil:
		return t.announce(t, d)
	case t.adds && t.writer == nil && t.currentSize() == 0: // it was rotated, and the next one gets the new header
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
		err = fmt.Errorf("one %s file cannot change its columns; move it away, write json, or give a folder's path, which starts a new file",
			is.format)
	}
	return err
}

func (t *oneFile) flush(bool) error {
	if j := t.sink.journal; t.sink.journaled && !t.direct {
		j.next.Files = append(j.next.Files, j.store(t.path))
	}
	// A table's header waits for the rows that set its widths.
	if t.writer == nil && (t.begun || t.setup.Periodic && t.style.format == tableFormat) {
		return nil
	}
	if err := t.start(); err != nil {
		return err
	}
	err := t.writer.close()
	t.writer = nil
	if err != nil || !t.adds {
		return err
	}
	return t.recordAddition()
}

func (t *oneFile) recordAddition() (err error) {
	if err := t.checkContent(false); err != nil {
		return err
	}
	j := t.sink.journal
	a := addition{Staged: t.staged, Path: j.store(t.path)}
	if a.Header, err = t.style.packedHeader(); err != nil {
		return err
	}
	if a.End, err = endOfPath(t.path); err != nil {
		return fmt.Errorf("cannot add to %s: %w", t.path, cause(err))
	}
	j.next.Additions = append(j.next.Additions, a)
	return nil
}

func (t *oneFile) committed() error {
	if t.path == "-" || t.out == nil {
		return nil
	}
	t.out, t.size = nil, t.currentSize()
	t.adds = !t.direct
	return nil
}

func (*oneFile) close() error { return nil }
