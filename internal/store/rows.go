package store

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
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
				if data, err = b.Decode(abi.Insert, data); err != nil {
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

// eachRow calls visit for each row of a result, until it returns false.
func eachRow(rows *sql.Rows, err error, visit func() bool, into ...any) error {
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if !visit() {
			break
		}
	}
	return rows.Err()
}

// scanRows hands over all of a table's rows from the database: by key, or as they were added.
func (v *View) scanRows(ctx context.Context, t *Table, e Extent, batchRows int, emit func(Piece) error) error {
	if !t.keyed() {
		return v.walkLog(ctx, t, logWalk{offsets: Range{e.liveFrom, e.LogEnd - 1}, partitions: Everything, batchRows: batchRows}, emit)
	}
	// No query is open during emit, which may write to the same transaction.
	for from := []byte{0}; ctx.Err() == nil; {
		var runs []run
		var key, data sql.RawBytes
		var version, count, size int
		var last []byte
		rows, err := v.tx.QueryContext(context.WithoutCancel(ctx), "SELECT key, version, data FROM "+t.rowsTable()+" WHERE key >= ? ORDER BY key", from)
		err = eachRow(rows, err, func() bool {
			if count == 0 || runs[len(runs)-1].version != version {
				runs = append(runs, run{version: version})
			}
			r := &runs[len(runs)-1]
			r.rows, r.data, last = r.rows+1, append(r.data, data...), append(last[:0], key...)
			count, size = count+1, size+len(data)
			return count < batchRows && size < pieceBytes
		}, &key, &version, &data)
		if err != nil || count == 0 {
			return err
		}
		if err := emit(func() (*changelog.Batch, error) { return t.decode(runs...) }); err != nil {
			return err
		}
		from = append(last, 0)
	}
	return context.Cause(ctx)
}

// lookup returns the row stored for each key; that of an unknown key has no data.
func (v *View) lookup(ctx context.Context, t *Table, keys [][]byte) ([]run, error) {
	ctx = context.WithoutCancel(ctx) // watching it costs a goroutine for each statement
	found, args := make([]run, len(keys)), make([]any, 0, rowsPerStatement)
	statement := statementKey{"SELECT column1, version, data FROM (VALUES ", "(#,?)", ") CROSS JOIN " + t.rowsTable() + " ON key = column2", len(keys)}
	return found, v.inStatements(ctx, statement, func(stmt *sql.Stmt, start, end int) error {
		args = args[:0]
		for _, key := range keys[start:end] {
			args = append(args, key)
		}
		var i, version int64
		var data sql.RawBytes
		rows, err := stmt.QueryContext(ctx, args...)
		return eachRow(rows, err, func() bool {
			found[start+int(i)] = run{int(version), 1, slices.Clone(data)}
			return true
		}, &i, &version, &data)
	})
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
			keys = append(keys, b.AppendSortedKey(nil, key, i))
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

// Finder looks up a keyed table's committed rows, beside any transaction. It must be closed.
type Finder struct {
	table *Table
	stmt  *sql.Stmt
}

// Finder returns a Finder of rows in t's columns, even if those are not committed yet.
func (s *Store) Finder(ctx context.Context, t *Table) (*Finder, error) {
	stmt, err := s.db.PrepareContext(ctx, "SELECT version, data FROM "+t.rowsTable()+" WHERE key = ?")
	return &Finder{t, stmt}, err
}

// Find returns the row that has a key, as Batch.AppendSortedKey gives it, or nil.
func (f *Finder) Find(key []byte) (*changelog.Batch, error) {
	r := run{rows: 1}
	if err := f.stmt.QueryRow(key).Scan(&r.version, &r.data); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("table %q: %w", f.table.Name, err)
	}
	return f.table.decode(r)
}

// Close frees the Finder.
func (f *Finder) Close() error { return f.stmt.Close() }
