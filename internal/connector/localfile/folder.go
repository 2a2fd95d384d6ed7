package localfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/pipeline"
)

const (
	// maxOpenParts bounds the descriptors and the memory of a job with many partitions. The others go through a spool.
	maxOpenParts = 32
)

// folder is a target that is files in a folder, perhaps in a subfolder for each partition.
type folder struct {
	styled
	sink *sink
	path string
	rolling
	mode string
	stem string
	// partition has the columns that name the subfolders.
	partition []int
	subfolder []piece

	// old has the files that go once the new ones are in place.
	old   []string
	parts map[string]*part // the unfinished file of each subfolder
	// opened counts the parts that have a file. The rows of the others are in the spool, which is nil if there are none.
	opened int
	spool  *spool
	count  int
	// added has the paths of the new files below the folder, for the manifest of a job that commits once.
	added    []string
	manifest *flock.Flock
}

// part is a file that is being written.
type part struct {
	// file and writer are nil while its rows go to the spool.
	file        *atomicfile.File
	writer      *writer
	rows, bytes int64
}

func (k *sink) planFolder(s *pipeline.Setup, path string, stream changelog.Stream) (target, error) {
	o := s.Options
	t := &folder{styled: styled{setup: s}, sink: k, path: path, mode: o.String("data_save_mode"), parts: map[string]*part{}}
	f := cmp.Or(formatOption(o), csvFormat)
	if err := f.check(true); err != nil {
		return nil, err
	}
	if err := t.planRolling(s); err != nil {
		return nil, err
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
	all, foreign, err := t.existing()
	abandoned, manifests := t.findAbandoned()
	var found []string
	for _, path := range all {
		if abandoned[path] || t.mode == dropData {
			t.old = append(t.old, path)
		} else {
			found = append(found, path)
		}
	}
	t.old = append(t.old, manifests...)
	if foreign != "" {
		t.setup.Warn(fmt.Errorf("%s also holds data in another format, such as %s, which is left as it is", t.path, filepath.Base(foreign)))
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot write to %s: %w", t.path, cause(err))
	case len(found) == 0, t.mode == appendData:
	case t.mode == "" && t.setup.SeaTunnel && !t.setup.Resumable: // a job that lost its position would repeat its rows
		t.setup.Warn(fmt.Errorf("%s already holds data, and the new files are added to it; data_save_mode = %s replaces it", t.path, dropData))
	case t.setup.Resumable:
		return fmt.Errorf("%s already holds data, such as %s, and the job has no position for it; run it with the --home that it had, "+
			"or with --rebuild to replace the data, or set data_save_mode to %s to add to it", t.path, filepath.Base(found[0]), appendData)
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
	rowBytes := t.rowBytes(s.encoded, s.rows.Len)
	for start, end := 0, 0; end < s.rows.Len; start = end {
		p, err := t.partFor(s.subfolder)
		if err != nil {
			return err
		}
		end = start + int(min(int64(s.rows.Len-start), t.room(p, rowBytes)))
		if end < s.rows.Len && s.rows.Kind(end-1) == abi.UpdateBefore { // an update stays in one file
			end++
		}
		if end-start < s.rows.Len {
			if s.encoded, err = t.style.prepare(s.rows.Slice(start, end)); err != nil {
				return err
			}
		}
		if err := t.writePart(s.subfolder, p, s.encoded); err != nil {
			return err
		}
		p.rows += int64(end - start)
		p.bytes += int64(end-start) * rowBytes
		if t.room(p, rowBytes) > 0 {
			continue
		}
		if err := t.finish(s.subfolder); err != nil {
			return err
		}
	}
	return nil
}

func (t *folder) writePart(subfolder string, p *part, e encoded) error {
	if p.writer != nil {
		return p.writer.write(e)
	}
	t.written = true
	if err := t.spool.add(subfolder, e); err != nil {
		return fmt.Errorf("cannot write to %s: %w", t.path, cause(err))
	}
	return nil
}

// partFor returns the unfinished file of a subfolder. With a journal its rows go to the
// spool, since they must be committed before the file can be ended.
func (t *folder) partFor(subfolder string) (*part, error) {
	if p := t.parts[subfolder]; p != nil {
		return p, nil
	}
	p := &part{}
	t.parts[subfolder] = p
	if !t.sink.journaled && t.opened < maxOpenParts {
		return p, t.openPart(subfolder, p)
	}
	if t.sink.journaled { // a name that the system refuses must fail before its rows are committed
		if err := os.MkdirAll(filepath.Join(t.path, subfolder), 0o777); err != nil {
			return nil, fmt.Errorf("cannot write to %s: %w", t.path, err)
		}
	}
	if t.spool != nil {
		return p, nil
	}
	if err := t.openSpool(); err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", t.path, cause(err))
	}
	return p, nil
}

func (t *folder) openPart(subfolder string, p *part) (err error) {
	path := t.nextPath(subfolder)
	if p.file, err = t.sink.stage(path); err != nil {
		return err
	}
	if !t.sink.journaled {
		t.added = append(t.added, filepath.Join(subfolder, filepath.Base(path)))
	}
	t.opened++
	p.writer, err = t.style.newWriter(p.file, true)
	return err
}

func (t *folder) openSpool() error {
	if !t.sink.journaled {
		scratch, err := atomicfile.NewScratchIn(t.path)
		if err == nil {
			t.spool = newSpool(scratch.File, "", scratch.Close)
		}
		return err
	}
	j, name := t.sink.journal, newName()
	if err := os.MkdirAll(j.dir, 0o777); err != nil { // the folder may have been rotated since the last commit
		return err
	}
	file, err := os.Create(j.file(name))
	if err == nil {
		t.spool = newSpool(file, name, func() error {
			defer os.Remove(file.Name())
			return file.Close()
		})
	}
	return err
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
	if p.writer == nil {
		if err := t.unspool(subfolder, p); err != nil {
			return err
		}
	}
	t.opened--
	if err := p.writer.close(); err != nil {
		return err
	}
	return p.file.Finish()
}

// unspool opens a part's file, and writes its rows so far.
func (t *folder) unspool(subfolder string, p *part) error {
	if err := t.openPart(subfolder, p); err != nil {
		return err
	}
	err := t.spool.take(subfolder, func(payload []byte) error { return t.style.writePayload(p.writer, payload) })
	if err != nil || len(t.spool.chains) > 0 {
		return err
	}
	return t.closeSpool()
}

func (t *folder) close() error { return cmp.Or(t.closeSpool(), t.closeManifest(false)) }

func (t *folder) closeSpool() error {
	s := t.spool
	if s == nil {
		return nil
	}
	t.spool = nil
	return s.close()
}

func (t *folder) message(line []byte) error {
	p, err := t.partFor("")
	if err != nil {
		return err
	}
	return t.writePart("", p, encoded{text: &line})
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
	if err != nil || t.partition != nil || t.sink.ahead {
		return err
	}
	return t.announce(t, d)
}

func (t *folder) flush(all bool) error {
	if !t.sink.journaled {
		if t.count == 0 { // with no rows, one file still shows the columns
			if _, err := t.partFor(""); err != nil {
				return err
			}
		}
		if err := t.finishAll(); err != nil {
			return err
		}
		if err := t.writeManifest(); err != nil {
			return fmt.Errorf("cannot write to %s: %w", t.path, cause(err))
		}
		return nil
	}
	if t.spool != nil {
		now := time.Now()
		due := t.deadline(t.spool.born, now)
		if !all && len(t.old) == 0 && (due.IsZero() || now.Before(due)) {
			t.sink.dueBy(due)
			return t.saveSpool()
		}
		t.rolled = now
	}
	if err := t.finishAll(); err != nil {
		return err
	}
	j := t.sink.journal
	for _, path := range t.old {
		j.next.Removals = append(j.next.Removals, j.store(path))
	}
	t.old = nil
	return nil
}

func (t *folder) finishAll() error {
	for _, subfolder := range slices.Sorted(maps.Keys(t.parts)) {
		if err := t.finish(subfolder); err != nil {
			return err
		}
	}
	return nil
}

func (t *folder) committed() error {
	for _, path := range t.old {
		if err := removeFile(path, t.path); err != nil {
			return fmt.Errorf("the new files are in place, but %w", err)
		}
	}
	t.old = nil
	return t.closeManifest(true)
}
