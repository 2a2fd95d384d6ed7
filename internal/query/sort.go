package query

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

const batchRows = 4096

// sorter orders rows in memory by their last columns. With a limit, it holds little more than that.
type sorter struct {
	order []sqlsyntax.Order
	// keep is how many of the first rows are wanted, or -1 for all.
	keep    int64
	batches []*changelog.Batch
	rows    []rowRef
}

type rowRef struct{ batch, row int32 }

func (s *sorter) add(b *changelog.Batch) error {
	for row := range b.Len {
		s.rows = append(s.rows, rowRef{int32(len(s.batches)), int32(row)})
	}
	if b.Len > 0 {
		s.batches = append(s.batches, b)
	}
	if s.keep < 0 || int64(len(s.rows)-batchRows)/2 <= s.keep {
		return nil
	}
	best := &sorter{order: s.order, keep: s.keep}
	err := s.drain(best.add)
	*s = *best
	return err
}

// drain emits the wanted rows in order.
func (s *sorter) drain(emit func(*changelog.Batch) error) error {
	slices.SortFunc(s.rows, s.compare)
	if s.keep >= 0 && int64(len(s.rows)) > s.keep {
		s.rows = s.rows[:s.keep]
	}
	for rows := range slices.Chunk(s.rows, batchRows) {
		b := &changelog.Batch{Len: len(rows)}
		for c, first := range s.batches[0].Columns {
			v := abi.NewVector(first.Type, len(rows))
			for _, r := range rows {
				v.AppendRange(s.batches[r.batch].Columns[c], int(r.row), int(r.row)+1)
			}
			b.Columns = append(b.Columns, v)
		}
		if err := emit(b); err != nil {
			return err
		}
	}
	return nil
}

// compare keeps equal rows in the order that they came.
func (s *sorter) compare(a, b rowRef) int {
	x, y := s.batches[a.batch].Columns, s.batches[b.batch].Columns
	for n, o := range s.order {
		c := len(x) - len(s.order) + n
		i, j := int(a.row), int(b.row)
		var result int
		if null, other := x[c].IsNull(i), y[c].IsNull(j); null || other {
			result = compareBools(null != o.NullsFirst, other != o.NullsFirst)
		} else if result = compareValues(x[c], i, y[c], j); o.Descending {
			result = -result
		}
		if result != 0 {
			return result
		}
	}
	return cmp.Or(cmp.Compare(a.batch, b.batch), cmp.Compare(a.row, b.row))
}

func compareValues(v *abi.Vector, i int, w *abi.Vector, j int) int {
	switch v.Type.Kind {
	case catalog.Boolean:
		return compareBools(v.Bool(i), w.Bool(j))
	case catalog.Float, catalog.Double: // NaN is the greatest, as in PostgreSQL
		return cmp.Or(compareBools(math.IsNaN(v.Float(i)), math.IsNaN(w.Float(j))), cmp.Compare(v.Float(i), w.Float(j)))
	case catalog.Decimal:
		return v.Dec(i).Cmp(w.Dec(j))
	case catalog.String, catalog.Bytes:
		return strings.Compare(v.Str(i), w.Str(j))
	}
	return cmp.Compare(v.Int(i), w.Int(j))
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
