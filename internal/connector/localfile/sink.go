package localfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/suggest"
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
	// open changes nothing that closing the sink does not undo.
	open() error
	// encode is pipeline.Encoder's Encode.
	encode(*changelog.Batch) (write func() error, err error)
	// message writes a CDC message that is no row's.
	message(line []byte) error
	// present returns the style that rows are now written in.
	present() *style
	evolve(catalog.Diff) error
	// flush ends a round. With all set, it leaves no rows waiting for their file to be ended.
	flush(all bool) error
	// committed is called once the new files have appeared.
	committed() error
	close() error
}

type sink struct {
	setup   *pipeline.Setup
	paths   []string
	targets []target
	// staged has every file that was begun since the last commit, in order.
	staged []*atomicfile.File
	// journal is nil unless the output is in files. It is written only if journaled is set.
	journal   *journal
	journaled bool
	// due is when rows that wait should appear, in nanoseconds since 1970; or 0.
	due atomic.Int64
	// ending is set for the job's last commit.
	ending bool
	// ahead is set while the job has yet to reach what the output holds.
	ahead bool
}

func checkOutputPath(given string) error {
	if given == "" {
		return errors.New(`option "path" is empty; give a file, a folder, or - for standard output`)
	}
	return cmp.Or(atomicfile.CheckLocal(given), checkEscapes(given))
}

func planSink(_ context.Context, s *pipeline.Setup, streams []changelog.Stream) (pipeline.Sink, error) {
	given := s.Options.String("path")
	j, err := findJournal(s)
	if err != nil && (s.Job != "" || j == nil) { // a one-shot command replaces its output, whatever a journal says
		return nil, err
	}
	k := &sink{setup: s, journal: j, journaled: j != nil && s.Periodic, ahead: s.Ahead}
	for _, stream := range streams {
		path := s.Path(expand(given, stream.Table))
		if slices.Contains(k.paths, path) {
			return nil, errShared(s, given, path, streams)
		}
		if _, err := os.Stat(path); path != "-" && err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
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

// errShared lists the tables that would go to one path.
func errShared(s *pipeline.Setup, given, path string, streams []changelog.Stream) error {
	var names []string
	for _, stream := range streams {
		if s.Path(expand(given, stream.Table)) == path {
			names = append(names, stream.Table.ID.String())
		}
	}
	if path == "-" {
		path = "standard output"
	}
	return fmt.Errorf("the tables %s would all go to %s; choose one of a CDC input with --table (table_pattern), "+
		"or put ${table_name} or ${table_full_name} in the path", suggest.List(names), path)
}

func expand(path string, t *catalog.Table) string {
	return plugin.Expand(path, t, "default", escapeName)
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
	extension := filepath.Ext(plugin.Placeholder.ReplaceAllString(given, "x"))
	return len(extension) > 1
}

// columnsToWrite returns the names that sink_columns gives, or all.
func columnsToWrite(s *pipeline.Setup, t *catalog.Table) []string {
	if names := s.Options.List("sink_columns"); len(names) > 0 {
		return names
	}
	return t.Names()
}

// stage starts a file that the next commit makes visible.
func (k *sink) stage(path string) (*atomicfile.File, error) {
	if !k.journaled || atomicfile.IsDirect(path) {
		return k.create(path)
	}
	name := newName()
	k.journal.next.Moves = append(k.journal.next.Moves, move{Staged: name, Path: k.journal.store(path)})
	return k.create(k.journal.file(name))
}

func (k *sink) create(path string) (*atomicfile.File, error) {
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

func (k *sink) Open(context.Context) error {
	if k.journaled {
		if err := k.journal.open(); err != nil {
			k.journal.unlock()
			return err
		}
		if err := k.recover(); err != nil && !k.setup.Rebuild { // a rebuild replaces those rows anyway
			k.journal.unlock()
			return errors.Join(err, k.discardStaged())
		}
		if err := k.discardStaged(); err != nil {
			return err
		}
	}
	return k.each(target.open)
}

// recover makes every row of the journal's last commit appear.
func (k *sink) recover() error {
	j := k.journal
	if err := j.apply(true); err != nil {
		return err
	}
	j.sweep()
	if len(j.last.Spools) == 0 {
		return nil
	}
	for _, saved := range j.last.Spools {
		if err := k.finishSaved(saved); err != nil {
			return err
		}
	}
	if err := k.commitStaged(); err != nil {
		return err
	}
	j.next.Files = j.last.Files
	return j.commit(j.last.Checkpoint)
}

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
	all := k.ending
	if k.journaled {
		moved, err := k.journal.follow()
		if err != nil {
			return err
		}
		all = all || moved // the spools are open, but no longer in the journal
	}
	k.ahead = false
	k.due.Store(0)
	if err := k.each(func(t target) error { return t.flush(all) }); err != nil {
		return err
	}
	for _, f := range k.staged {
		if err := f.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// Due implements pipeline.Roller.
func (k *sink) Due() bool {
	due := k.due.Load()
	return due != 0 && time.Now().UnixNano() >= due
}

// End implements pipeline.Roller.
func (k *sink) End() { k.ending = true }

// Commit leaves the job's position as it is.
func (k *sink) Commit(ctx context.Context) error {
	if k.journaled && k.setup.Resumed && k.journal.hasPosition() {
		return k.Checkpoint(ctx, k.journal.last.Checkpoint)
	}
	return k.Checkpoint(ctx, nil)
}

// Checkpoint implements pipeline.Checkpointer.
func (k *sink) Checkpoint(_ context.Context, checkpoint []byte) error {
	err := k.commitStaged()
	switch {
	case err != nil:
	case k.journaled:
		err = k.journal.commit(checkpoint)
	case k.journal != nil && k.journal.last.Files != nil: // the files of that job have been replaced
		err = k.journal.discard()
	}
	if err != nil {
		return err
	}
	return k.each(target.committed)
}

func (k *sink) commitStaged() error {
	var err error
	if k.journaled {
		err = k.journal.despiteRenames(func(bool) error { return atomicfile.CommitAll(k.staged) })
	} else {
		err = atomicfile.CommitAll(k.staged)
	}
	if err == nil {
		k.staged = nil
	}
	return err
}

func (k *sink) discardStaged() (err error) {
	for _, f := range slices.Backward(k.staged) {
		err = cmp.Or(err, f.Close())
	}
	k.staged = nil
	if k.journaled {
		k.journal.next = record{}
	}
	return err
}

// CommitsOnce is true with a single Parquet file, whose footer ends it.
func (k *sink) CommitsOnce() bool {
	return slices.ContainsFunc(k.targets, func(t target) bool {
		_, single := t.(*oneFile)
		return single && t.present().format == parquetFormat
	})
}

func (k *sink) CanTruncate(stream int) bool {
	if f, ok := k.targets[stream].(*folder); ok && f.partition != nil {
		return false // its files have no one order
	}
	e := k.targets[stream].present().changes
	return e != nil && e.CanTruncate()
}

func (k *sink) Truncate(_ context.Context, stream int) error {
	t := k.targets[stream]
	return t.message(append(t.present().changes.AppendTruncate(nil), '\n'))
}

func (k *sink) Evolve(_ context.Context, stream int, d catalog.Diff) error {
	return k.targets[stream].evolve(d)
}

// Close discards what was not committed, and makes all that was appear.
func (k *sink) Close() error {
	err := errors.Join(k.each(target.close), k.discardStaged())
	j := k.journal
	if !k.journaled || j.lock == nil {
		return err
	}
	defer j.unlock()
	// A commit that failed may or may not have reached the disk.
	if readErr := j.despiteRenames(func(bool) error { return j.read() }); readErr != nil {
		return errors.Join(err, readErr)
	}
	if recoverErr := k.recover(); recoverErr != nil {
		return errors.Join(err, recoverErr, k.discardStaged())
	}
	if j.last.Checkpoint == nil {
		return errors.Join(err, j.discard())
	}
	return err
}
