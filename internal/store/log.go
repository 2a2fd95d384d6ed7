package store

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
)

// block is consecutive rows of a log, of one commit and one version.
type block struct {
	first, micros int64
	version, size int
	kinds, data   []byte
}

// logWalk picks rows of a log.
type logWalk struct {
	offsets Range
	// Blocks are left out if they have no row in partitions or, with onlyRemovals, no -U or -D.
	partitions   Range
	onlyRemovals bool
	// whole gives rows of LogSchema. Otherwise they are the table's, with their kinds.
	whole     bool
	batchRows int
}

// blockOf is SQL for the start of the block that holds offset ?2 of table ?1.
const blockOf = "coalesce((SELECT max(first) FROM log WHERE table_id = ?1 AND first <= ?2), 0)"

// walkLog hands over rows of the log in order, with their offsets as positions.
func (v *View) walkLog(ctx context.Context, t *Table, w logWalk, emit func(Piece) error) error {
	for from := w.offsets.Min; from <= w.offsets.Max; {
		var blocks []block
		var b block
		var count, size int
		rows, err := v.tx.QueryContext(context.WithoutCancel(ctx), `SELECT first, version, size, kinds, data,
			coalesce((SELECT micros FROM commits c WHERE c.table_id = ?1 AND c.first <= log.first ORDER BY c.first DESC LIMIT 1), 0)
			FROM log WHERE table_id = ?1 AND first BETWEEN `+blockOf+` AND ?3 AND high >= ?4 AND low <= ?5 AND removals >= ?6 ORDER BY first`,
			t.id, from, w.offsets.Max, w.partitions.Min, w.partitions.Max, w.onlyRemovals)
		err = eachRow(rows, err, func() bool {
			if b.first+int64(len(b.kinds)) > from {
				blocks, count, size = append(blocks, b), count+len(b.kinds), size+b.size
			}
			return count < w.batchRows/2+1 && size < pieceBytes
		}, &b.first, &b.version, &b.size, &b.kinds, &b.data, &b.micros)
		if err != nil || count == 0 {
			return err
		}
		last := blocks[len(blocks)-1]
		next := last.first + int64(len(last.kinds))
		skip, keep := int(max(from-blocks[0].first, 0)), count-int(max(next-1-w.offsets.Max, 0))
		decode := sync.OnceValues(func() (*changelog.Batch, error) { return t.decodeBlocks(blocks, w.whole) })
		for start := skip; start < keep; start += w.batchRows {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err := emit(Piece(decode).then(func(b *changelog.Batch) *changelog.Batch {
				return b.Slice(start, min(start+w.batchRows, keep))
			})); err != nil {
				return err
			}
		}
		from = next
	}
	return nil
}

func (t *Table) decodeBlocks(blocks []block, whole bool) (*changelog.Batch, error) {
	runs := make([]run, len(blocks))
	for i, b := range blocks {
		data, err := s2.Decode(nil, b.data)
		if err != nil || len(data) != b.size || slices.Max(b.kinds) > byte(abi.Delete) {
			return nil, fmt.Errorf("the log of table %q is damaged at offset %d", t.Name, b.first)
		}
		runs[i] = run{b.version, len(b.kinds), data}
	}
	out, err := t.decode(runs...)
	if err != nil {
		return nil, err
	}
	out.Kinds, out.Positions = make([]abi.RowKind, 0, out.Len), make([]int64, 0, out.Len)
	for _, b := range blocks {
		for i, kind := range b.kinds {
			out.Kinds, out.Positions = append(out.Kinds, abi.RowKind(kind)), append(out.Positions, b.first+int64(i))
		}
	}
	if !whole {
		return out, nil
	}
	lead := make([]*abi.Vector, LogColumns, LogColumns+len(out.Columns))
	for i, c := range logColumns {
		lead[i] = abi.NewVector(c.Type, out.Len)
	}
	for _, b := range blocks {
		for i, kind := range b.kinds {
			lead[LogKind].AppendString(abi.RowKind(kind).String())
			lead[LogOffset].AppendInt(b.first + int64(i))
			lead[LogTime].AppendInt(b.micros)
		}
	}
	out.Columns, out.Kinds = append(lead, out.Columns...), nil
	return out, nil
}

// OffsetAt returns the first offset that was committed at or after a time, in
// microseconds since 1970, or else the log's end. It is below Extent.LogStart if
// retention has removed rows from that time on.
func (v *View) OffsetAt(ctx context.Context, t *Table, micros int64) (offset int64, err error) {
	err = v.tx.QueryRowContext(ctx, `SELECT coalesce((SELECT first FROM commits WHERE table_id = ?1 AND micros >= ?2 ORDER BY micros LIMIT 1),
		(SELECT log_end FROM tables WHERE id = ?1), 0)`, t.id, micros).Scan(&offset)
	return offset, err
}

// ScanLog hands over, in order, the retained rows of LogSchema whose offset and
// commit time are in range. Their positions are their offsets. It reads no others.
func (v *View) ScanLog(ctx context.Context, t *Table, offsets, micros Range, batchRows int, emit func(Piece) error) error {
	e, err := v.Extent(ctx, t)
	if err != nil {
		return err
	}
	start, err := v.OffsetAt(ctx, t, micros.Min)
	if err != nil {
		return err
	}
	end, err := v.OffsetAt(ctx, t, min(micros.Max, math.MaxInt64-1)+1)
	if err != nil {
		return err
	}
	offsets = Range{max(offsets.Min, start, e.LogStart), min(offsets.Max, end-1)}
	return v.walkLog(ctx, t, logWalk{offsets: offsets, partitions: Everything, whole: true, batchRows: orDefault(batchRows)}, emit)
}

// tailSize is how much of a log lies past the Parquet files.
type tailSize struct{ rows, removals, bytes int64 }

func (v *View) tailSize(ctx context.Context, t *Table, e Extent, partitions Range) (s tailSize, err error) {
	err = v.tx.QueryRowContext(ctx, `SELECT coalesce(sum(length(kinds)), 0), coalesce(sum(removals), 0), coalesce(sum(size), 0)
		FROM log WHERE table_id = ? AND first >= ? AND high >= ? AND low <= ?`,
		t.id, e.compacted, partitions.Min, partitions.Max).Scan(&s.rows, &s.removals, &s.bytes)
	return s, err
}

// The most that a block holds, but for the last row or pair.
const (
	blockRows  = 4096
	blockBytes = 1 << 20
)

// pendingBlock is log rows that are not written yet.
type pendingBlock struct {
	kinds, data, packed []byte
	removals            int
	partitions          Range
}

// log adds a row to the log, and counts it into or out of its partition.
func (w *writer) log(kind abi.RowKind, row []byte, partition int64) {
	p := &w.pending
	if len(p.kinds) == 0 {
		p.partitions = Range{partition, partition}
	}
	p.partitions = Range{min(p.partitions.Min, partition), max(p.partitions.Max, partition)}
	p.kinds, p.data = append(p.kinds, byte(kind)), append(p.data, row...)
	change := tally{1, int64(len(row))}
	if !kind.Adds() {
		p.removals++
		change = tally{-change.rows, -change.bytes}
	}
	w.Rows, w.Bytes = w.Rows+change.rows, w.Bytes+change.bytes
	if w.table.Partition != nil {
		sum := w.tallies[partition]
		w.tallies[partition] = tally{sum.rows + change.rows, sum.bytes + change.bytes}
	}
}

func (w *writer) flushIfFull(ctx context.Context) error {
	if len(w.pending.kinds) < blockRows && len(w.pending.data) < blockBytes {
		return nil
	}
	return w.flush(ctx)
}

func (w *writer) flush(ctx context.Context) error {
	p := &w.pending
	if len(p.kinds) == 0 {
		return nil
	}
	if w.LogEnd == w.began {
		if err := w.stamp(ctx); err != nil {
			return err
		}
	}
	p.packed = s2.EncodeSnappy(p.packed[:cap(p.packed)], p.data)
	err := w.tx.exec(ctx, "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
		w.table.id, w.LogEnd, w.Version, p.removals, p.partitions.Min, p.partitions.Max, len(p.data), p.kinds, p.packed)
	w.LogEnd += int64(len(p.kinds))
	p.kinds, p.data, p.removals = p.kinds[:0], p.data[:0], 0
	return err
}

// stamp gives this transaction's rows the time of day, or just after the commit before if the clock went back.
func (w *writer) stamp(ctx context.Context) error {
	return w.tx.exec(ctx, `INSERT OR REPLACE INTO commits VALUES (?1, ?2, max(?3,
		coalesce((SELECT micros + 1 FROM commits WHERE table_id = ?1 AND first < ?2 ORDER BY first DESC LIMIT 1), ?3)))`,
		w.table.id, w.began, w.tx.store.now().UnixMicro())
}

// expire removes the commits that are past the table's retention, and that no scan needs.
func (w *writer) expire(ctx context.Context) error {
	retention, err := retentionOf(w.table.Schema)
	if err != nil || retention == 0 {
		return err
	}
	start, err := w.tx.OffsetAt(ctx, w.table, w.tx.store.now().Add(-retention).UnixMicro())
	if start = min(start, w.began); w.table.Partition != nil {
		start = min(start, w.compacted)
	}
	if err != nil || start <= w.LogStart {
		return err
	}
	w.LogStart = start
	unneeded := start
	if !w.table.keyed() {
		unneeded = min(start, w.liveFrom)
	}
	if err := w.tx.exec(ctx, "DELETE FROM log WHERE table_id = ? AND first < ?", w.table.id, unneeded); err != nil {
		return err
	}
	// The last commit that went stays on record, so that a time before it is known to be gone.
	var last sql.NullInt64
	if err := w.tx.tx.QueryRowContext(ctx, "SELECT max(first) FROM commits WHERE table_id = ? AND first < ?", w.table.id, start).Scan(&last); err != nil {
		return err
	}
	return w.tx.exec(ctx, "DELETE FROM commits WHERE table_id = ? AND first < ?", w.table.id, last)
}
