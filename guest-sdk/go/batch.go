package guest

import (
	"slices"

	"github.com/millrace-project/millrace/abi"
)

// Batch is the rows of one call, for a transform that works a column at a time.
type Batch struct {
	// Len is the number of input rows.
	Len int
	// Sources gives the input row behind each output row, in order. While it is
	// nil, each input row gives one. To leave a row out or repeat it, declare
	// Table.DropsRows or Table.MultipliesRows.
	Sources []int32
	errors  []rowError
}

// EachBatch has f called with whole batches, in place of a row function. It
// reads In.Vector, and gives each Out.Vector, which starts empty, one value for
// each output row.
func (t *Table) EachBatch(f func(b *Batch)) { t.batchFunc = f }

// Fail fails an input row; any output of it is ignored. Its first error counts.
func (b *Batch) Fail(row int, err error) { b.errors = append(b.errors, rowError{row, err}) }

func (t *Table) runBatch(rows int) *output {
	for _, c := range t.outs {
		// Its buffers may be borrowed from an input column, so they are not reused.
		c.vec = *abi.NewVector(c.vec.Type, 0)
	}
	b := Batch{Len: rows}
	t.batchFunc(&b)
	if b.Sources != nil {
		rows = len(b.Sources)
	}
	slices.SortStableFunc(b.errors, func(x, y rowError) int { return x.row - y.row })
	b.errors = slices.CompactFunc(b.errors, func(x, y rowError) bool { return x.row == y.row })
	return &output{rows: rows, sources: b.Sources, errors: b.errors}
}
