package store

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/millrace-project/millrace/internal/store/lsm"
)

// blockBits is how many bits of a block's id are its number; the rest are its segment's id.
const blockBits = 16

// segmentID is never the same for two segments, though an id that was rolled back is used again.
type segmentID struct{ id, stamp int64 }

// segmentCache has each table's segments as last listed, so that views share their indexes.
type segmentCache struct {
	mu     sync.Mutex
	tables map[int64]map[segmentID]*lsm.Segment
}

// share swaps a table's listed segments for those that are known, and forgets its others.
func (c *segmentCache) share(table int64, ids []segmentID, listed []*lsm.Segment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := make(map[segmentID]*lsm.Segment, len(ids))
	for i, id := range ids {
		if known := c.tables[table][id]; known != nil {
			listed[i] = known
		}
		now[id] = listed[i]
	}
	if c.tables == nil {
		c.tables = map[int64]map[segmentID]*lsm.Segment{}
	}
	c.tables[table] = now
}

// tree returns a keyed table's rows: for each key, a schema's version and then the encoded row.
func (v *View) tree(ctx context.Context, t *Table) (*lsm.Tree, error) {
	if tree := v.trees[t.id]; tree != nil {
		return tree, nil
	}
	listed, err := v.segments(ctx, t)
	if err != nil {
		return nil, err
	}
	v.trees[t.id], err = lsm.Open(readOnly{v.blocks(ctx)}, listed)
	return v.trees[t.id], err
}

const segmentColumns = "opens, first, last, entries, blocks, size, sum, index_sum"

func (v *View) segments(ctx context.Context, t *Table) ([]*lsm.Segment, error) {
	var ids []segmentID
	listed, err := queryAll(ctx, v.tx, func(rows *sql.Rows) (*lsm.Segment, error) {
		s, stamp := &lsm.Segment{}, int64(0)
		err := rows.Scan(&s.ID, &stamp, &s.Opens, &s.First, &s.Last, &s.Entries, &s.Blocks, &s.Size, &s.Sum, &s.IndexSum)
		ids = append(ids, segmentID{s.ID, stamp})
		return s, err
	}, "SELECT id, stamp, "+segmentColumns+" FROM segments WHERE table_id = ? AND state = 'live' ORDER BY id", t.id)
	if err != nil {
		return nil, err
	}
	v.store.segments.share(t.id, ids, listed)
	return listed, nil
}

// readOnly is the lsm.Medium of a tree that is never changed.
type readOnly struct{ lsm.Reader }

func (readOnly) Write(*lsm.Segment, []byte, []byte) error { return errors.ErrUnsupported }
func (readOnly) Drop(*lsm.Segment) error                  { return errors.ErrUnsupported }

// blocks reads the segments in the database. A segment's index follows its last block.
type blocks struct {
	ctx  context.Context
	view *View
	args []any
}

func (v *View) blocks(ctx context.Context) *blocks {
	// Watching a context would cost a goroutine for each statement.
	return &blocks{ctx: context.WithoutCancel(ctx), view: v}
}

func blockID(s *lsm.Segment, number int) int64 { return s.ID<<blockBits | int64(number) }

// insertSegment copies a segment into the database, as one that its table does not have yet.
func (tx *Tx) insertSegment(ctx context.Context, table int64, s *lsm.Segment, from lsm.Reader) error {
	data, err := from.ReadRange(s, 0, s.Blocks)
	if err != nil {
		return err
	}
	index, err := from.ReadIndex(s)
	if err != nil {
		return err
	}
	var stored lsm.Segment
	err = tx.tx.QueryRowContext(context.WithoutCancel(ctx),
		"INSERT INTO segments (state, table_id, stamp, "+segmentColumns+") VALUES ('draft', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
		table, rand.Int64(), s.Opens, s.First, s.Last, s.Entries, s.Blocks, s.Size, s.Sum, s.IndexSum).Scan(&stored.ID)
	if err != nil {
		return err
	}
	rows := make([][]any, 0, s.Blocks+1)
	for n := range s.Blocks {
		rows = append(rows, []any{blockID(&stored, n), data[s.Offset(n):s.Offset(n+1)]})
	}
	rows = append(rows, []any{blockID(&stored, s.Blocks), index})
	// OR FAIL spares SQLite a journal for each statement.
	return tx.execRows(ctx, "INSERT OR FAIL INTO blocks VALUES ", "(?,?)", "", rows)
}

func (b *blocks) ReadIndex(s *lsm.Segment) (index []byte, err error) {
	err = b.view.tx.QueryRowContext(b.ctx, "SELECT data FROM blocks WHERE id = ?", blockID(s, s.Blocks)).Scan(&index)
	if errors.Is(err, sql.ErrNoRows) {
		err = lsm.ErrDamaged
	}
	return index, err
}

func (b *blocks) ReadRange(s *lsm.Segment, from, to int) ([]byte, error) {
	var block sql.RawBytes
	data := make([]byte, 0, s.Offset(to)-s.Offset(from))
	rows, err := b.view.tx.QueryContext(b.ctx, "SELECT data FROM blocks WHERE id >= ? AND id < ? ORDER BY id", blockID(s, from), blockID(s, to))
	err = eachRow(rows, err, func() bool {
		data = append(data, block...)
		return true
	}, &block)
	return data, err
}

func (b *blocks) ReadBlocks(wanted []lsm.Block, visit func(i int, data []byte) error) error {
	statement := statementKey{"SELECT column1, data FROM (VALUES ", "(#,?)", ") CROSS JOIN blocks ON id = column2", len(wanted)}
	return b.view.inStatements(b.ctx, statement, func(stmt *sql.Stmt, start, end int) error {
		b.args = b.args[:0]
		for _, block := range wanted[start:end] {
			b.args = append(b.args, blockID(block.Segment, block.Number))
		}
		var i int64
		var data sql.RawBytes
		var failed error
		missing := end - start
		rows, err := stmt.QueryContext(b.ctx, b.args...)
		err = eachRow(rows, err, func() bool {
			failed, missing = visit(start+int(i), data), missing-1
			return failed == nil
		}, &i, &data)
		if err = errors.Join(err, failed); err == nil && missing > 0 {
			return lsm.ErrDamaged
		}
		return err
	})
}
