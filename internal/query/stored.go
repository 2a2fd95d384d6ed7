package query

import (
	"context"
	"errors"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

// Stored is a table of the store, or its changelog, in one snapshot.
type Stored struct {
	View  *store.View
	Table *store.Table
	// Log is set for t$changelog.
	Log    bool
	Schema *catalog.Table
}

// Find returns the table that a statement names.
func Find(ctx context.Context, view *store.View, path sqlsyntax.Path) (*Stored, error) {
	name, err := TableName(path)
	if err != nil {
		return nil, err
	}
	name, isView := store.CutLogSuffix(name)
	if table, _, other := strings.Cut(name, "$"); other {
		return nil, sqlsyntax.Errorf(path, "a table's only view is %s%s", table, store.LogSuffix)
	}
	t, err := view.Table(ctx, name)
	if err != nil {
		return nil, sqlsyntax.Errorf(path, "%w", err)
	}
	if isView {
		return &Stored{view, t, true, t.LogSchema()}, nil
	}
	return &Stored{view, t, false, t.Schema}, nil
}

// TableName returns the name of a stored table, which plans show after default.default.
func TableName(path sqlsyntax.Path) (string, error) {
	if len(path) == 0 {
		return "", errors.New("the statement needs a table's name")
	}
	for _, part := range path[:len(path)-1] {
		if !strings.EqualFold(part.Text, "default") {
			return "", sqlsyntax.Errorf(path, "a stored table has a name of one part; an external table is read through a mapping")
		}
	}
	return path.Last(), nil
}

// Plan returns the least that must be read for some columns of the rows within bounds.
func (s *Stored) Plan(columns []int, bounds Bounds) store.Scan {
	scan := store.Scan{Columns: append([]int{}, columns...), BatchRows: batchRows, Keys: bounds.Keys(s.Schema.KeyIndexes())}
	if p := s.Table.Partition; p != nil && !s.Log {
		if within := bounds.Range(s.Schema.Index(p.Column)); within != store.Everything {
			scan.Within = &within
		}
	}
	return scan
}

// Rows returns at least the rows within bounds, with at least the given columns.
func (s *Stored) Rows(columns []int, bounds Bounds) Rows {
	if !s.Log {
		return s.Scan(s.Plan(columns, bounds))
	}
	return func(ctx context.Context, emit func(Piece) error) error {
		return s.View.ScanLog(ctx, s.Table, bounds.Range(store.LogOffset), bounds.Range(store.LogTime), batchRows,
			func(p store.Piece) error { return emit(p) })
	}
}

// Scan returns the rows of a scan, with each column at its place in the table.
func (s *Stored) Scan(scan store.Scan) Rows {
	return func(ctx context.Context, emit func(Piece) error) error {
		return s.View.Scan(ctx, s.Table, scan, func(p store.Piece) error {
			return emit(func() (*changelog.Batch, error) {
				b, err := p()
				if err != nil {
					return nil, err
				}
				return Spread(b, scan.Columns, len(s.Schema.Columns)), nil
			})
		})
	}
}

// Spread puts a batch's columns at the given places of a wider one, whose others are nil.
func Spread(b *changelog.Batch, places []int, width int) *changelog.Batch {
	wide := &changelog.Batch{Len: b.Len, Columns: make([]*abi.Vector, width)}
	for i, place := range places {
		wide.Columns[place] = b.Columns[i]
	}
	return wide
}
