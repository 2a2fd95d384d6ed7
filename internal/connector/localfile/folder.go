package localfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/pipeline"
)

const (
	defaultFileRows = 1_000_000
	// maxOpenParts keeps a job with many partitions within the usual limit on open files.
	maxOpenParts = 200
)

// folder is a target that is files in a folder, perhaps in a subfolder for each partition.
type folder struct {
	styled
	sink     *sink
	path     string
	fileRows int64
	mode     string
	stem     string
	// partition has the columns that name the subfolders.
	partition []int
	subfolder []piece

	// old has the files that go once the new ones are in place.
	old   []string
	parts map[string]*part // the open file of each subfolder
	count int
	clock int64
}

// part is a file that is being written.
type part struct {
	file   *atomicfile.File
	writer *writer
	rows   int64
	used   int64
}

func (k *sink) planFolder(s *pipeline.Setup, path string, stream changelog.Stream) (target, error) {
	o := s.Options
	t := &folder{styled: styled{setup: s}, sink: k, path: path, fileRows: defaultFileRows, mode: o.String("data_save_mode"), parts: map[string]*part{}}
	f := cmp.Or(formatOption(o), csvFormat)
	if err := f.check(true); err != nil {
		return nil, err
	}
	if o.Get("batch_size") != nil {
		if t.fileRows = o.Int("batch_size"); t.fileRows < 1 {
			return nil, errors.New(`option "batch_size" must be at least 1`)
		}
	}
	names, err := t.planColumns(stream, f)
	if err = cmp.Or(err, f.refuseOptions(s), t.planNames(stream)); err != nil {
		return nil, err
	}
	if t.style, err = newStyle(s, f, o.String("compress_codec"), stream, names); err != nil {
		return nil, err
	}
	switch {
	case s.Resumed:
		t.mode = appendData
	case s.Rebuild, o.String("schema_save_mode") == recreateFolder:
		t.mode = dropData
	}
	if _, err := os.Stat(path); err != nil && o.String("schema_save_mode") == requireFolder {
		return nil, fmt.Errorf("the folder %s does not exist, and schema_save_mode is %s", path, requireFolder)
	}
	return t, nil
}

// planNames settles what the names of the files start with. A run's id sorts by time.
func (t *folder) planNames(stream changelog.Stream) error {
	o, now := t.setup.Options, time.Now()
	run := fmt.Sprintf("T_%s%06d_%s", now.UTC().Format("20060102150405"), now.Nanosecond()/1e3, rand.Text()[:4])
	pattern := cmp.Or(o.String("file_name_expression"), "${transactionId}")
	if !flag(o, "custom_filename", !t.setup.SeaTunnel) {
		t.stem = run
		return plugin.Refuse(t.setup, "a folder without custom_filename: true", "file_name_expression")
	}
	if o.Bool("is_enable_transaction") && !strings.Contains(pattern, "${transactionId}") {
		pattern = "${transactionId}_" + pattern
	}
	stamp, err := format.ParsePattern(o.String("filename_time_format"), 0)
	if err != nil {
		return fmt.Errorf(`option "filename_time_format": %w`, err)
	}
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	uuid := fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	t.stem = strings.NewReplacer("${transactionId}", run, "${now}", escapeName(stamp.Format(now)), "${uuid}", uuid).Replace(expand(pattern, stream.Table))
	if strings.ContainsAny(t.stem, `/\`) {
		return errors.New(`option "file_name_expression" names a file, and cannot hold a slash`)
	}
	return nil
}

// existing returns the folder's files of the sink's format, and one of another if there is any.
func (t *folder) existing() (found []string, foreign string, err error) {
	root := t.path + string(filepath.Separator) // so that a link to a folder is followed
	err = filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		switch _, named, _ := splitName(path); {
		case err != nil || path == root:
			return err
		case e.IsDir() && hidden(e.Name()):
			return filepath.SkipDir
		case e.IsDir() || hidden(e.Name()):
		case named == t.style.format || strings.HasSuffix(path, t.style.extension()):
			found = append(found, path)
		case named != "":
			foreign = path
		}
		return nil
	})
	return found, foreign, err
}

func (t *folder) files() []string {
	if t.mode != dropData {
		return []string{t.path}
	}
	doomed, _, _ := t.existing() // open reports a folder that cannot be read
	return append(doomed, t.path)
}

// open applies the save mode to the data that is already there.
func (t *folder) open() error {
	found, foreign, err := t.existing()
	if foreign != "" {
		t.setup.Warn(fmt.Errorf("%s also holds data in another format, such as %s, which is left as it is", t.path, filepath.Base(foreign)))
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot write to %s: %w", t.path, cause(err))
	case len(found) == 0, t.mode == appendData:
	case t.mode == dropData:
		t.old = found
	case t.mode == "" && t.setup.SeaTunnel:
		t.setup.Warn(fmt.Errorf("%s already holds data, and the new files are added to it; data_save_mode = %s replaces it", t.path, dropData))
	default:
		return fmt.Errorf("%s already holds data, such as %s; set data_save_mode to %s to replace it, or %s to add to it",
			t.path, filepath.Base(found[0]), dropData, appendData)
	}
	return nil
}

func (t *folder) encode(b *changelog.Batch) (_ func() error, err error) {
	shares := t.divide(b)
	for i := range shares {
		if shares[i].encoded, err = t.style.prepare(shares[i].rows); err != nil {
			return nil, err
		}
	}
	return func() error {
		for _, s := range shares {
			if err := t.write(s); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// write adds rows to a subfolder, and starts a new file whenever one is full.
func (t *folder) write(s share) error {
	for start, end := 0, 0; end < s.rows.Len; start = end {
		p, err := t.partFor(s.subfolder)
		if err != nil {
			return err
		}
		end = start + int(min(int64(s.rows.Len-start), t.fileRows-p.rows))
		if end < s.rows.Len && s.rows.Kind(end-1) == abi.UpdateBefore { // an update stays in one file
			end++
		}
		if end-start < s.rows.Len {
			if s.encoded, err = t.style.prepare(s.rows.Slice(start, end)); err != nil {
				return err
			}
		}
		if err := p.writer.write(s.encoded); err != nil {
			return err
		}
		if p.rows += int64(end - start); p.rows >= t.fileRows {
			if err := t.finish(s.subfolder); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *folder) partFor(subfolder string) (p *part, err error) {
	t.clock++
	if p = t.parts[subfolder]; p != nil {
		p.used = t.clock
		return p, nil
	}
	if len(t.parts) == maxOpenParts {
		idlest, since := "", t.clock
		for name, p := range t.parts {
			if p.used < since {
				idlest, since = name, p.used
			}
		}
		if err := t.finish(idlest); err != nil {
			return nil, err
		}
	}
	p = &part{used: t.clock}
	if p.file, err = t.sink.stage(t.nextPath(subfolder), false); err != nil {
		return nil, err
	}
	t.parts[subfolder] = p
	p.writer, err = t.style.newWriter(p.file, true)
	return p, err
}

// nextPath returns the path of a new file. It takes the place of an old one
// only if that is to be dropped.
func (t *folder) nextPath(subfolder string) string {
	for {
		path := filepath.Join(t.path, subfolder, fmt.Sprintf("%s_%05d%s", t.stem, t.count, t.style.extension()))
		t.count++
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		if i := slices.Index(t.old, path); i >= 0 {
			t.old = slices.Delete(t.old, i, i+1)
			return path
		}
	}
}

func (t *folder) finish(subfolder string) error {
	p := t.parts[subfolder]
	delete(t.parts, subfolder)
	if err := p.writer.close(); err != nil {
		return err
	}
	return p.file.Finish()
}

func (t *folder) message(line []byte) error {
	p, err := t.partFor("")
	if err != nil {
		return err
	}
	return p.writer.write(encoded{text: &line})
}

// evolve ends the open files, since each has one set of columns.
func (t *folder) evolve(d catalog.Diff) error {
	if err := t.finishAll(); err != nil {
		return err
	}
	names, err := t.planColumns(changelog.Stream{Table: d.To, Mode: t.style.stream.Mode}, t.style.format)
	if err == nil {
		_, _, err = t.restyle(d, names)
	}
	if err != nil || t.partition != nil {
		return err
	}
	return t.announce(t, d)
}

func (t *folder) flush() error {
	if t.count == 0 && !t.setup.Periodic { // with no rows, one file still shows the columns
		if _, err := t.partFor(""); err != nil {
			return err
		}
	}
	return t.finishAll()
}

func (t *folder) finishAll() error {
	for subfolder := range t.parts {
		if err := t.finish(subfolder); err != nil {
			return err
		}
	}
	return nil
}

func (t *folder) committed() error {
	for _, path := range t.old {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the new files are in place, but an old one remains: %w", err)
		}
		for dir := filepath.Dir(path); dir != filepath.Clean(t.path) && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
	}
	t.old = nil
	return nil
}
