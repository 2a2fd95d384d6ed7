package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/store/lsm"
	"github.com/millrace-project/millrace/internal/suggest"
)

// View is the store at one moment. It is used from one goroutine at a time,
// never waits for a writer, and must be closed.
type View struct {
	store      *Store
	tx         *sql.Tx
	statements map[statementKey]*sql.Stmt
	trees      map[int64]*lsm.Tree
}

func (s *Store) newView(tx *sql.Tx) *View {
	return &View{store: s, tx: tx, statements: map[statementKey]*sql.Stmt{}, trees: map[int64]*lsm.Tree{}}
}

// View returns the store as it is now.
func (s *Store) View(ctx context.Context) (*View, error) {
	tx, err := s.db.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, s.explain(err)
	}
	v := s.newView(tx)
	// The snapshot begins with the first read.
	if err := tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM tables)").Scan(new(bool)); err != nil {
		return nil, errors.Join(s.explain(err), v.Close())
	}
	return v, nil
}

// Read calls read with the store as it is now.
func (s *Store) Read(ctx context.Context, read func(*View) error) error {
	v, err := s.View(ctx)
	if err != nil {
		return err
	}
	defer v.Close()
	return read(v)
}

// Close ends the view. Pieces that it gave stay valid.
func (v *View) Close() error {
	if err := v.tx.Rollback(); !errors.Is(err, sql.ErrTxDone) {
		return err
	}
	return nil
}

// Tables returns every table, by name.
func (v *View) Tables(ctx context.Context) ([]*Table, error) { return v.tables(ctx, "true") }

// Table returns a table by its name, in any letter case, or an ErrNoTable.
func (v *View) Table(ctx context.Context, name string) (*Table, error) {
	found, err := v.tables(ctx, "folded = ?", fold(name))
	if err != nil {
		return nil, err
	} else if len(found) > 0 {
		return found[0], nil
	}
	names, err := queryAll(ctx, v.tx, func(rows *sql.Rows) (name string, err error) {
		err = rows.Scan(&name)
		return name, err
	}, "SELECT folded FROM tables WHERE NOT "+isDropped)
	if err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%w %q%s", ErrNoTable, name, suggest.Hint(name, names))
}

func (v *View) tables(ctx context.Context, where string, args ...any) ([]*Table, error) {
	tables, err := queryAll(ctx, v.tx, func(rows *sql.Rows) (*Table, error) {
		t, p := &Table{}, &Partition{}
		err := rows.Scan(&t.id, &t.UID, &t.Derived, &p.Unit, &p.Column)
		if p.Unit != "" {
			t.Partition = p
		}
		return t, err
	}, "SELECT id, uid, derived, partition_unit, partition_column FROM tables "+
		"WHERE NOT "+isDropped+" AND "+where+" ORDER BY folded", args...)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		if t.versions, err = queryAll(ctx, v.tx, scanVersion,
			"SELECT first, column_ids, definition FROM schemas WHERE table_id = ? ORDER BY version", t.id); err != nil {
			return nil, err
		} else if len(t.versions) == 0 {
			return nil, errors.New("a stored table has no definition")
		}
		t.Schema = t.versions[t.Version()].schema
		t.Name = t.Schema.ID.Name
	}
	return tables, nil
}

func scanVersion(rows *sql.Rows) (v version, err error) {
	var ids, definition string
	if err := rows.Scan(&v.first, &ids, &definition); err != nil {
		return v, err
	}
	v.schema, err = config.DecodeTable(definition)
	return v, errors.Join(err, json.Unmarshal([]byte(ids), &v.ids))
}

// Extent is how much a table holds.
type Extent struct {
	// Version is Table.Version of its latest definition.
	Version int
	// The log has the offsets from LogStart up to LogEnd, which is the next.
	LogStart, LogEnd int64
	// Rows counts the table's rows, and Bytes their encoded size.
	Rows, Bytes int64

	// A table with no key has no other copy of its rows than the log from liveFrom on.
	liveFrom int64
	// The Parquet files hold the table as it was at the offset compacted. A truncate
	// or new columns raise epoch, which voids files of an earlier filesEpoch.
	epoch, filesEpoch, compacted int64
}

const extentColumns = "version, log_start, log_end, row_count, row_bytes, live_from, epoch, files_epoch, compacted"

// Extent returns how much a table holds, or an ErrNoTable if it has been dropped.
func (v *View) Extent(ctx context.Context, t *Table) (e Extent, err error) {
	err = v.tx.QueryRowContext(ctx, "SELECT "+extentColumns+" FROM tables WHERE id = ? AND NOT "+isDropped, t.id).Scan(
		&e.Version, &e.LogStart, &e.LogEnd, &e.Rows, &e.Bytes, &e.liveFrom, &e.epoch, &e.filesEpoch, &e.compacted)
	if errors.Is(err, sql.ErrNoRows) {
		err = fmt.Errorf("%w %q any more: it was dropped meanwhile", ErrNoTable, t.Name)
	}
	return e, err
}

// current is Extent for a table that must not have been altered since it was read.
func (v *View) current(ctx context.Context, t *Table) (Extent, error) {
	e, err := v.Extent(ctx, t)
	if err == nil && e.Version != t.Version() {
		err = t.changedMeanwhile()
	}
	return e, err
}
