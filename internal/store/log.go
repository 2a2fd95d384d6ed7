package store

import (
	"context"
	"database/sql"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/store/lsm"
)

// block is consecutive rows of a log, of one commit and one version.
type block struct {
	first, micros int64
	version, size int
	kinds, data   []byte
	sum           sql.NullInt64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (b block) checksum() int64 {
	var sum uint32
	for _, part := range [][]byte{fmt.Appendf(nil, "%d %d ", b.first, b.version), b.kinds, b.data} {
		sum = crc32.Update(sum, castagnoli, part)
	}
	return int64(sum)
}

func (t *Table) logDamaged(offset int64) error {
	return t.explain(fmt.Errorf("%w at offset %d of its log", lsm.ErrDamaged, offset))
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
		rows, err := v.tx.QueryContext(context.WithoutCancel(ctx), `SELECT first, version, size, kinds, data, sum,
			coalesce((SELECT micros FROM commits c WHERE c.table_id = ?1 AND c.first <= log.first ORDER BY c.first DESC LIMIT 1), 0)
			FROM log WHERE table_id = ?1 AND first BETWEEN `+blockOf+` AND ?3 AND high >= ?4 AND low <= ?5 AND removals >= ?6 ORDER BY first`,
			t.id, from, w.offsets.Max, w.partitions.Min, w.partitions.Max, w.onlyRemovals)
		err = eachRow(rows, err, func() bool {
			if b.first+int64(len(b.kinds)) > from {
				blocks, count, size = append(blocks, b), count+len(b.kinds), size+b.size
			}
			return count < w.batchRows/2+1 && size < pieceBytes
		}, &b.first, &b.version, &b.size, &b.kinds, &b.data, &b.sum, &b.micros)
		if err != nil {
			return err
		}
		if err := t.checkBlocks(blocks, w, from); err != nil || count == 0 {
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

// checkBlocks verifies the blocks that a walk has found from an offset on. If it leaves none out, none may be missing.
func (t *Table) checkBlocks(blocks []block, w logWalk, from int64) error {
	gapless := w.partitions == Everything && !w.onlyRemovals
	if gapless && blocks == nil {
		return t.logDamaged(from)
	}
	for _, b := range blocks {
		if gapless && b.first > from || b.sum.Valid && b.sum.Int64 != b.checksum() {
			return t.logDamaged(from)
		}
		from = b.first + int64(len(b.kinds))
	}
	return nil
}

func (t *Table) decodeBlocks(blocks []block, whole bool) (*changelog.Batch, error) {
	runs := make([]run, len(blocks))
	for i, b := range blocks {
		data, err := s2.Decode(nil, b.data)
		if err != nil || len(data) != b.size || slices.Max(b.kinds) > byte(abi.Delete) {
			return nil, t.logDamaged(b.first)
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

// CommitBefore returns the time of the commit that logged the row before an offset, or 0 if there is no such row.
// It tells one history of a table from another, as after the store was restored from a copy.
func (v *View) CommitBefore(ctx context.Context, t *Table, offset int64) (micros int64, err error) {
	err = v.tx.QueryRowContext(ctx, `SELECT coalesce((SELECT micros FROM commits WHERE table_id = ?1 AND first < ?2
		AND ?2 <= (SELECT log_end FROM tables WHERE id = ?1) ORDER BY first DESC LIMIT 1), 0)`, t.id, offset).Scan(&micros)
	return micros, err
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
		FROM log WHERE table_id = ? AND first >= ? AND first < ? AND high >= ? AND low <= ?`,
		t.id, e.compacted, e.LogEnd, partitions.Min, partitions.Max).Scan(&s.rows, &s.removals, &s.bytes)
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

func (w *writer) flushIfFull() error {
	if len(w.pending.kinds) < blockRows && len(w.pending.data) < blockBytes {
		return nil
	}
	return w.flush()
}

// draftBlock is a block whose kinds and data are in a draft's scratch, from start to end.
type draftBlock struct {
	block
	rows, removals int
	partitions     Range
	start, end     int64
}

func (w *writer) flush() error {
	p, scratch := &w.pending, &w.draft.scratch
	if len(p.kinds) == 0 {
		return nil
	}
	p.packed = s2.EncodeSnappy(p.packed[:cap(p.packed)], p.data)
	b := block{first: w.LogEnd, version: w.Version, size: len(p.data), kinds: p.kinds, data: p.packed}
	b.sum = sql.NullInt64{Int64: b.checksum(), Valid: true}
	b.kinds, b.data = nil, nil
	start := scratch.size()
	scratch.buffer = append(append(scratch.buffer, p.kinds...), p.packed...)
	w.blocks = append(w.blocks, draftBlock{b, len(p.kinds), p.removals, p.partitions, start, scratch.size()})
	w.LogEnd += int64(len(p.kinds))
	p.kinds, p.data, p.removals = p.kinds[:0], p.data[:0], 0
	return scratch.flushIfFull()
}

func (w *writer) readBlock(b draftBlock) (block, error) {
	data, err := w.draft.scratch.read(b.start, b.end)
	b.kinds, b.data = data[:b.rows], data[b.rows:]
	return b.block, err
}

func (w *writer) insertBlock(ctx context.Context, tx *Tx, b draftBlock) error {
	whole, err := w.readBlock(b)
	if err != nil {
		return err
	}
	return tx.exec(ctx, "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		w.table.id, b.first, b.version, b.removals, b.partitions.Min, b.partitions.Max, b.size, whole.kinds, whole.data, b.sum)
}
