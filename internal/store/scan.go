package store

import (
	"context"
	"errors"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

// Scan says what to read of a table.
type Scan struct {
	// Columns are indexes into the schema, or nil for all.
	Columns []int
	// Within is a range of the partition column, in the units of abi.Vector.Int, that
	// leaves out NULL. It only prunes: other rows may come too.
	Within *Range
	// Keys, if set, has the key's columns, and only their rows are read.
	Keys *changelog.Batch
	// BatchRows caps the rows of a Piece. The default is 4096.
	BatchRows int
}

// Piece decodes some rows, perhaps none. It may be called on any goroutine, also after its view is closed.
type Piece func() (*changelog.Batch, error)

func (p Piece) then(change func(*changelog.Batch) *changelog.Batch) Piece {
	return func() (*changelog.Batch, error) {
		b, err := p()
		if err != nil {
			return nil, err
		}
		return change(b), nil
	}
}

// decoded returns an emit function that decodes each piece at once.
func decoded(visit func(*changelog.Batch) error) func(Piece) error {
	return func(p Piece) error {
		b, err := p()
		if err != nil {
			return err
		}
		return visit(b)
	}
}

func orDefault(batchRows int) int {
	if batchRows <= 0 {
		return blockRows
	}
	return batchRows
}

// where returns the rows of b that keep accepts.
func where(b *changelog.Batch, keep func(row int) bool) *changelog.Batch {
	rows := make([]int32, 0, b.Len)
	for i := range b.Len {
		if keep(i) {
			rows = append(rows, int32(i))
		}
	}
	if len(rows) == b.Len {
		return b
	}
	return b.Take(rows)
}

func (t *Table) allColumns() []int {
	columns := make([]int, len(t.Schema.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// Scan hands over a table's rows. One that is not partitioned comes in the order
// of its key or, with no key, as it was added.
func (v *View) Scan(ctx context.Context, t *Table, s Scan, emit func(Piece) error) error {
	e, err := v.current(ctx, t)
	if err != nil {
		return err
	}
	if s.BatchRows = orDefault(s.BatchRows); s.Columns == nil {
		s.Columns = t.allColumns()
	}
	project := func(p Piece) error {
		return emit(p.then(func(b *changelog.Batch) *changelog.Batch {
			return &changelog.Batch{Len: b.Len, Columns: b.Project(s.Columns).Columns}
		}))
	}
	if s.Keys != nil {
		return v.scanKeys(ctx, t, s.Keys, s.BatchRows, project)
	}
	if t.Partition == nil {
		return v.scanRows(ctx, t, e, s.BatchRows, project)
	}
	partitions, partitionOf := t.partitionsWithin(s.Within), t.partitioner()
	only := func(wanted func(partition int64) bool) func(Piece) error {
		return func(p Piece) error {
			return project(p.then(func(b *changelog.Batch) *changelog.Batch {
				return where(b, func(i int) bool { return wanted(partitionOf(b.Columns, i)) })
			}))
		}
	}
	tail, err := v.readTail(ctx, t, e, partitions)
	if err != nil {
		return err
	} else if tail == nil {
		return v.scanRows(ctx, t, e, s.BatchRows, only(partitions.holds))
	}
	lost, err := v.scanFiles(ctx, tail, s, emit)
	if err != nil {
		return err
	}
	if err := tail.added(ctx, s.BatchRows, only(func(p int64) bool { return partitions.holds(p) && !lost[p] })); err != nil || len(lost) == 0 {
		return err
	}
	return v.scanRows(ctx, t, e, s.BatchRows, only(func(p int64) bool { return lost[p] }))
}

// scanFiles hands over the rows of the Parquet files that the tail has not removed.
// It returns the partitions whose files are gone, as after a compaction that came
// later than the view. The database still has their rows.
func (v *View) scanFiles(ctx context.Context, tail *tail, s Scan, emit func(Piece) error) (lost map[int64]bool, err error) {
	listed, err := v.files(ctx, tail.table, tail.partitions)
	if err != nil {
		return nil, err
	}
	lost = map[int64]bool{}
	for _, files := range byPartition(listed) {
		err := readFiles(ctx, v.store.folder(tail.table.Name), files, tail, s, emit)
		if errors.Is(err, errLost) {
			lost[files[0].partition] = true
		} else if err != nil {
			return nil, err
		}
	}
	return lost, nil
}

// Estimate is what a scan would read.
type Estimate struct {
	// Partitions are those with rows that pruning leaves, of TotalPartitions. A
	// table that is not partitioned counts as one, and a lookup by key reads none.
	Partitions, TotalPartitions int
	// Rows and Bytes count all that is read, the log's tail too. Bytes are of whole rows, not compressed.
	Rows, Bytes int64
}

// Estimate tells from the store's counts what Scan would read.
func (v *View) Estimate(ctx context.Context, t *Table, s Scan) (Estimate, error) {
	e, err := v.current(ctx, t)
	if err != nil {
		return Estimate{}, err
	}
	all := Estimate{1, 1, e.Rows, e.Bytes}
	pruned, partitions := all, t.partitionsWithin(s.Within)
	if t.Partition != nil {
		const in = " FILTER (WHERE ordinal BETWEEN ?2 AND ?3)"
		if err := v.tx.QueryRowContext(ctx, "SELECT count(*)"+in+", count(*), coalesce(sum(row_count)"+in+", 0), coalesce(sum(row_bytes)"+in+", 0) "+
			"FROM partitions WHERE table_id = ?1 AND row_count > 0", t.id, partitions.Min, partitions.Max).Scan(
			&pruned.Partitions, &pruned.TotalPartitions, &pruned.Rows, &pruned.Bytes); err != nil {
			return Estimate{}, err
		}
	}
	if s.Keys != nil {
		rows := min(int64(s.Keys.Len), e.Rows)
		return Estimate{0, pruned.TotalPartitions, rows, rows * (e.Bytes / max(e.Rows, 1))}, nil
	}
	if t.Partition == nil {
		return all, nil
	}
	tail, err := v.tailSize(ctx, t, e, partitions)
	if err != nil || !e.hasFiles(tail) {
		return Estimate{pruned.Partitions, pruned.TotalPartitions, e.Rows, e.Bytes}, err
	}
	var filed int64
	err = v.tx.QueryRowContext(ctx, "SELECT coalesce(sum(row_count), 0) FROM files WHERE table_id = ? AND ordinal BETWEEN ? AND ?",
		t.id, partitions.Min, partitions.Max).Scan(&filed)
	pruned.Rows, pruned.Bytes = filed+tail.rows, max(filed*(pruned.Bytes/max(pruned.Rows, 1)), 0)+tail.bytes
	return pruned, err
}

// maxRemovals bounds the keys that are held in order to merge a tail.
const maxRemovals = 500_000

// hasFiles reports whether the files and a tail of this size are the way to read the table.
func (e Extent) hasFiles(tail tailSize) bool {
	return e.filesEpoch == e.epoch && e.compacted >= e.LogStart && tail.removals <= maxRemovals
}

// tail is the log past the Parquet files, as far as it touches some partitions.
// Only a keyed table's has removals, since a truncate voids the files.
type tail struct {
	view       *View
	table      *Table
	offsets    Range
	partitions Range
	// removed has, for each key that lost a row, the offset at which it last did.
	removed map[string]int64
	// shrunk has the partitions that lost a row.
	shrunk map[int64]bool
}

// readTail returns nil if the table must be read from the database instead.
func (v *View) readTail(ctx context.Context, t *Table, e Extent, partitions Range) (*tail, error) {
	if size, err := v.tailSize(ctx, t, e, partitions); err != nil || !e.hasFiles(size) {
		return nil, err
	}
	l := &tail{v, t, Range{e.compacted, e.LogEnd - 1}, partitions, map[string]int64{}, map[int64]bool{}}
	key, partitionOf := t.Schema.KeyIndexes(), t.partitioner()
	walk := logWalk{offsets: l.offsets, partitions: partitions, onlyRemovals: true, batchRows: blockRows}
	return l, v.walkLog(ctx, t, walk, decoded(func(b *changelog.Batch) error {
		var scratch []byte
		for i, kind := range b.Kinds {
			if !kind.Adds() {
				scratch = rowcodec.AppendSortedKey(scratch[:0], b, key, i)
				l.removed[string(scratch)], l.shrunk[partitionOf(b.Columns, i)] = b.Positions[i], true
			}
		}
		return nil
	}))
}

// surviving returns the rows of b that the tail leaves: of the log if b has positions, else of a file.
func (l *tail) surviving(b *changelog.Batch, key []int) *changelog.Batch {
	if len(l.removed) == 0 {
		return b
	}
	var scratch []byte
	return where(b, func(i int) bool {
		scratch = rowcodec.AppendSortedKey(scratch[:0], b, key, i)
		at, removed := l.removed[string(scratch)]
		return b.Kind(i).Adds() && (!removed || b.Position(i) > at)
	})
}

// added hands over the rows that the tail adds and does not remove again.
func (l *tail) added(ctx context.Context, batchRows int, emit func(Piece) error) error {
	key := l.table.Schema.KeyIndexes()
	return l.view.walkLog(ctx, l.table, logWalk{offsets: l.offsets, partitions: l.partitions, batchRows: batchRows}, func(p Piece) error {
		return emit(p.then(func(b *changelog.Batch) *changelog.Batch { return l.surviving(b, key) }))
	})
}
