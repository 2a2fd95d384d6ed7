package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/rowcodec"
	"github.com/millrace-project/millrace/internal/store/lsm"
)

// pieceBytes caps the encoded rows behind one Piece.
const pieceBytes = 4 << 20

// run is encoded rows, end to end, of one version of their table.
type run struct {
	version, rows int
	data          []byte
}

// decode returns the rows of some runs, in order, in t's columns.
func (t *Table) decode(runs ...run) (*changelog.Batch, error) {
	rows, oldest := make([]int, len(t.versions)), t.Version()
	for _, r := range runs {
		if r.version < 0 || r.version > t.Version() {
			return nil, t.changedMeanwhile()
		}
		rows[r.version] += r.rows
		oldest = min(oldest, r.version)
	}
	// The rows of each version join those of earlier ones as they pass through its changes.
	b, places := changelog.NewBatch(t.versions[oldest].schema, rows[oldest]), make([]int, len(runs))
	for v := oldest; v < len(t.versions); v++ {
		var err error
		if v > oldest {
			if b, err = b.Evolve(t.Step(v)); err != nil {
				return nil, err
			}
		}
		for i := 0; i < len(runs) && rows[v] > 0; i++ {
			if runs[i].version != v {
				continue
			}
			places[i] = b.Len
			data := runs[i].data
			for range runs[i].rows {
				if data, err = rowcodec.Decode(b, abi.Insert, data); err != nil {
					return nil, fmt.Errorf("table %q: %w", t.Name, err)
				}
			}
		}
	}
	if slices.IsSorted(places) {
		return b, nil
	}
	order := make([]int32, 0, b.Len)
	for i, r := range runs {
		for row := range r.rows {
			order = append(order, int32(places[i]+row))
		}
	}
	return b.Take(order), nil
}

// scanRows hands over all of a table's rows from the database: by key, or as they were added.
func (v *View) scanRows(ctx context.Context, t *Table, e Extent, batchRows int, emit func(Piece) error) error {
	if !t.keyed() {
		return v.walkLog(ctx, t, logWalk{offsets: Range{e.liveFrom, e.LogEnd - 1}, partitions: Everything, batchRows: batchRows}, emit)
	}
	tree, err := v.tree(ctx, t)
	if err != nil {
		return t.explain(err)
	}
	return t.explain(t.scanTree(ctx, tree, batchRows, emit))
}

func (t *Table) scanTree(ctx context.Context, tree *lsm.Tree, batchRows int, emit func(Piece) error) error {
	var runs []run
	var count, size int
	give := func() error {
		held := runs
		if runs, count, size = nil, 0, 0; held == nil || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return emit(func() (*changelog.Batch, error) { return t.decode(held...) })
	}
	err := tree.Scan(nil, func(_, value []byte) error {
		row := storedRow(value)
		if count == 0 || runs[len(runs)-1].version != row.version {
			runs = append(runs, run{version: row.version})
		}
		r := &runs[len(runs)-1]
		r.rows, r.data = r.rows+1, append(r.data, row.data...)
		if count, size = count+1, size+len(value); count < batchRows && size < pieceBytes {
			return nil
		}
		return give()
	})
	if err != nil {
		return err
	}
	return give()
}

// storedRow reads a value of a table's tree. One that is damaged fails to decode.
func storedRow(value []byte) run {
	version, n := binary.Uvarint(value)
	return run{int(version), 1, value[max(n, 0):]}
}

// explain names the table, and the next step, in an error that says that rows are damaged.
func (t *Table) explain(err error) error {
	if !errors.Is(err, lsm.ErrDamaged) {
		return err
	}
	// The cause is not wrapped, so that it is explained only once.
	return fmt.Errorf("table %q: %s; restore the store from a copy, or drop the table and load it again", t.Name, err.Error())
}

func (v *View) lookup(ctx context.Context, t *Table, keys [][]byte) ([]run, error) {
	tree, err := v.tree(ctx, t)
	if err != nil {
		return nil, t.explain(err)
	}
	found, err := lookup(tree, keys)
	return found, t.explain(err)
}

// lookup returns the row stored for each key; that of an unknown key has no data.
func lookup(tree *lsm.Tree, keys [][]byte) ([]run, error) {
	values, found := make([][]byte, len(keys)), make([]run, len(keys))
	if err := tree.Get(keys, values); err != nil {
		return nil, err
	}
	for i, value := range values {
		if value != nil {
			found[i] = storedRow(value)
		}
	}
	return found, nil
}

// sortedKeys returns the distinct keys of a batch of key columns, but for those with a NULL.
func (t *Table) sortedKeys(b *changelog.Batch) ([][]byte, error) {
	key := t.Schema.KeyIndexes()
	if len(key) == 0 || len(key) != len(b.Columns) {
		return nil, fmt.Errorf("the key of table %q has %d columns, not %d", t.Name, len(key), len(b.Columns))
	}
	for i, c := range key {
		if want, got := t.Schema.Columns[c].Type, b.Columns[i].Type; !want.Equal(got) && (!want.Kind.IsInteger() || !got.Kind.IsInteger()) {
			return nil, fmt.Errorf("the key column %q is %s, not %s", t.Schema.Columns[c].Name, want, got)
		}
		key[i] = i
	}
	var keys [][]byte
	for i := range b.Len {
		if !slices.ContainsFunc(b.Columns, func(v *abi.Vector) bool { return v.IsNull(i) }) {
			keys = append(keys, rowcodec.AppendSortedKey(nil, b, key, i))
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal), nil
}

func (v *View) scanKeys(ctx context.Context, t *Table, b *changelog.Batch, batchRows int, emit func(Piece) error) error {
	all, err := t.sortedKeys(b)
	if err != nil {
		return err
	}
	for keys := range slices.Chunk(all, batchRows) {
		found, err := v.lookup(ctx, t, keys)
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		if found = slices.DeleteFunc(found, func(r run) bool { return r.rows == 0 }); len(found) == 0 {
			continue
		}
		if err := emit(func() (*changelog.Batch, error) { return t.decode(found...) }); err != nil {
			return err
		}
	}
	return nil
}

// Find returns the row that has a key, as rowcodec.AppendSortedKey gives it, or nil.
// t may have columns that were altered in a transaction that the view does not see.
func (v *View) Find(ctx context.Context, t *Table, key []byte) (*changelog.Batch, error) {
	found, err := v.lookup(ctx, t, [][]byte{key})
	if err != nil || found[0].rows == 0 {
		return nil, err
	}
	return t.decode(found[0])
}
