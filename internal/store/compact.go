package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format/parquet"
)

// A commit compacts when the tail has minTail rows and a quarter of the table's,
// so that a row is rewritten only a few times; or when it is maxTailAge old.
const (
	minTail    = 50_000
	maxTailAge = 10 * time.Minute
	// smallFile is the rows below which a file is merged whenever its partition grows.
	smallFile = 20_000
)

// urgency says when compact writes files.
type urgency int

const (
	onlySweep urgency = iota
	ifDue
	always
	// verify is always, and also reads the files that need no change, to replace damaged ones.
	verify
)

// Checkpoint brings a table's Parquet files up to date, replaces damaged ones, and returns their folder.
func (s *Store) Checkpoint(ctx context.Context, name string) (folder string, err error) {
	return s.folder(name), s.compact(ctx, name, verify)
}

// UpdateFiles is Checkpoint, but reads only the files that it must change.
func (s *Store) UpdateFiles(ctx context.Context, name string) error {
	return s.compact(ctx, name, always)
}

// compact writes the new files under hidden names from a view, lists them in a
// short transaction, and sweeps. So it keeps no writer and no reader waiting.
func (s *Store) compact(ctx context.Context, name string, when urgency) (err error) {
	defer func() { err = s.explain(err) }()
	if when != onlySweep {
		if due, err := s.isDue(ctx, name); err != nil || !due && when == ifDue {
			return err
		}
	}
	lock, err := s.newLock("table-" + filepath.Base(s.folder(name)))
	if err != nil {
		return err
	}
	defer lock.Close()
	if free, err := lock.TryLock(); err != nil || !free && when == ifDue {
		return err
	}
	if _, err := lock.TryLockContext(ctx, 10*lockPoll); err != nil {
		return err
	}
	if when != onlySweep {
		err = s.rewrite(ctx, name, when)
	}
	return errors.Join(err, s.sweepTable(context.WithoutCancel(ctx), name))
}

func (s *Store) isDue(ctx context.Context, name string) (bool, error) {
	v, err := s.View(ctx)
	if err != nil {
		return false, err
	}
	defer v.Close()
	t, err := v.Table(ctx, name)
	if err != nil {
		return false, err
	}
	e, err := v.Extent(ctx, t)
	if err != nil {
		return false, err
	}
	recent, err := v.OffsetAt(ctx, t, s.now().Add(-maxTailAge).UnixMicro())
	return e.filesEpoch != e.epoch || recent > e.compacted || e.LogEnd-e.compacted >= max(minTail, min(e.Rows/4, 2*maxRemovals)), err
}

func (s *Store) sweepTable(ctx context.Context, name string) error {
	v, err := s.View(ctx)
	if err != nil {
		return err
	}
	defer v.Close()
	var listed []file
	t, err := v.Table(ctx, name)
	if err == nil {
		listed, err = v.files(ctx, t, Everything)
	}
	if err == nil || errors.Is(err, ErrNoTable) {
		_, err = sweep(s.folder(name), listed)
	}
	return err
}

// compaction is the files that bring a table up to its extent.
type compaction struct {
	table          *Table
	extent         Extent
	folder         string
	added, retired []file
}

func (s *Store) rewrite(ctx context.Context, name string, when urgency) error {
	c := &compaction{folder: s.folder(name)}
	v, err := s.View(ctx)
	if err != nil {
		return err
	}
	if c.table, err = v.Table(ctx, name); err == nil {
		err = c.write(ctx, v, when)
	}
	if err = errors.Join(err, v.Close()); err != nil {
		return err
	}
	_, expires := c.table.Schema.Options[RetentionOption]
	if !expires && c.added == nil && c.retired == nil && c.extent.compacted == c.extent.LogEnd && c.extent.filesEpoch == c.extent.epoch {
		return nil
	}
	var expired bool
	err = s.Change(ctx, func(tx *Tx) error {
		now, err := tx.Table(ctx, name)
		if err != nil {
			return err
		}
		if now.id != c.table.id {
			return fmt.Errorf("table %q was dropped meanwhile", name)
		}
		if err := c.list(ctx, tx); err != nil {
			return err
		}
		expired, err = tx.expire(ctx, now, math.MaxInt64)
		return err
	})
	if err != nil || !expired {
		return err
	}
	return s.collectGarbage(ctx, c.table.id)
}

func (c *compaction) list(ctx context.Context, tx *Tx) error {
	var retired, added [][]any
	for _, f := range c.retired {
		retired = append(retired, []any{c.table.id, f.partition, f.path})
	}
	for _, f := range c.added {
		added = append(added, []any{c.table.id, f.partition, f.path, f.rows, f.size, f.sum})
	}
	const remove = "DELETE FROM files WHERE (table_id, ordinal, path) IN (SELECT * FROM (VALUES "
	if err := tx.execRows(ctx, remove, "(?,?,?)", "))", retired); err != nil {
		return err
	}
	if err := tx.execRows(ctx, "INSERT INTO files VALUES ", "(?,?,?,?,?,?)", "", added); err != nil {
		return err
	}
	return tx.exec(ctx, "UPDATE tables SET compacted = ?, files_epoch = ? WHERE id = ?", c.extent.LogEnd, c.extent.epoch, c.table.id)
}

func (c *compaction) write(ctx context.Context, v *View, when urgency) (err error) {
	if c.extent, err = v.Extent(ctx, c.table); err != nil {
		return err
	}
	listed, err := v.files(ctx, c.table, Everything)
	if err != nil {
		return err
	}
	complete, err := sweep(c.folder, listed)
	if err != nil {
		return err
	}
	if complete && when == verify {
		complete = !slices.ContainsFunc(listed, func(f file) bool { return !f.isIntact(c.folder) })
	}
	var l *tail
	if complete && listed != nil {
		if l, err = v.readTail(ctx, c.table, c.extent, Everything); err != nil {
			return err
		}
	}
	if l != nil && c.extent.compacted == c.extent.LogEnd {
		return nil
	}
	// An empty file stands only for an empty table, so it goes with the first row.
	if l != nil && c.extent.Rows > 0 && listed[0].rows > 0 {
		if err := c.writePartitions(ctx, listed, l, l.added); !errors.Is(err, errLost) {
			return err
		}
	}
	c.added, c.retired = nil, listed
	return c.writePartitions(ctx, nil, &tail{table: c.table}, func(ctx context.Context, batchRows int, emit func(Piece) error) error {
		return v.scanRows(ctx, c.table, c.extent, batchRows, emit)
	})
}

// writePartitions adds rows to the listed files, and takes out what the tail removes.
func (c *compaction) writePartitions(ctx context.Context, listed []file, l *tail, rows func(context.Context, int, func(Piece) error) error) error {
	sorted := &spill{table: c.table, folder: c.folder, buckets: map[int64]*bucket{}}
	defer sorted.close()
	for partition := range l.shrunk {
		sorted.buckets[partition] = &bucket{}
	}
	if c.extent.Rows == 0 { // other engines need a file in order to learn the columns
		sorted.buckets[0] = &bucket{}
	}
	if err := rows(ctx, blockRows, decoded(sorted.add)); err != nil {
		return err
	}
	existing := map[int64][]file{}
	for _, files := range byPartition(listed) {
		existing[files[0].partition] = files
	}
	for _, partition := range slices.Sorted(maps.Keys(sorted.buckets)) {
		k, merged := sorted.buckets[partition], existing[partition]
		if !l.shrunk[partition] {
			merged = worthMerging(merged, k.rows)
		}
		f, err := c.writeFile(partition, func(emit func(Piece) error) error {
			if err := readFiles(ctx, c.folder, merged, l, Scan{Columns: c.table.allColumns(), BatchRows: blockRows}, emit); err != nil {
				return err
			}
			return sorted.each(k, emit)
		})
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		if c.retired = append(c.retired, merged...); f.rows > 0 || c.extent.Rows == 0 {
			c.added = append(c.added, f)
		}
	}
	return nil
}

// worthMerging returns the newest files that are not much larger than what they
// would join, so that a growing partition has few files and is seldom rewritten.
func worthMerging(files []file, rows int64) []file {
	keep := len(files)
	for keep > 0 && files[keep-1].rows <= max(2*rows, smallFile) {
		keep--
		rows += files[keep].rows
	}
	return files[keep:]
}

func (c *compaction) writeFile(partition int64, rows func(emit func(Piece) error) error) (f file, err error) {
	name := fmt.Sprintf("part-%015d-%s.parquet", c.extent.LogEnd, fold(rand.Text()[:8]))
	f = file{partition: partition, path: path.Join(c.table.partitionFolder(partition), name)}
	out, err := create(hidden(f.in(c.folder)))
	if err != nil {
		return f, err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	sum := crc32.New(castagnoli)
	w, err := parquet.NewWriter(io.MultiWriter(out, sum), c.table.Schema, "")
	if err != nil {
		return f, err
	}
	if err := rows(decoded(func(b *changelog.Batch) error {
		f.rows += int64(b.Len)
		return w.Write(b)
	})); err != nil {
		return f, err
	}
	if err := w.Close(); err != nil {
		return f, err
	}
	if f.size, err = out.Seek(0, io.SeekCurrent); err != nil {
		return f, err
	}
	f.sum = sql.NullInt64{Int64: int64(sum.Sum32()), Valid: true}
	return f, out.Sync()
}
