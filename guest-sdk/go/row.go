package guest

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/millrace-project/millrace/abi"
)

// Row is the row being transformed: pass it to the handles. It is valid only
// during the call of the row function.
type Row struct {
	in, out int
	// err is the first value that a column refused.
	err     error
	table   *Table
	inKinds []abi.RowKind
	kind    abi.RowKind
	output
}

// output is a batch's result, less its columns.
type output struct {
	rows    int
	sources []int32
	kinds   []abi.RowKind
	errors  []rowError
}

type rowError struct {
	row int
	err error
}

// Index returns the row's place in the vector that In.Vector returns.
func (r *Row) Index() int { return r.in }

// Kind returns the input row's kind. See Table.WorksOnKinds.
func (r *Row) Kind() abi.RowKind {
	if r.inKinds == nil {
		panic("guest: Row.Kind needs Table.WorksOnKinds")
	}
	return r.inKinds[r.in]
}

// SetKind sets the output row's kind, which is otherwise the input's.
func (r *Row) SetKind(kind abi.RowKind) {
	r.Kind()
	r.kind = kind
}

// Emit gives an output row with the values set so far, and starts another in
// which none is set. See Table.MultipliesRows.
func (r *Row) Emit() {
	if !r.table.reply.Multiplies {
		panic("guest: Row.Emit needs Table.MultipliesRows")
	}
	r.emit()
}

func (r *Row) emit() {
	r.sources = append(r.sources[:r.out], int32(r.in))
	if r.inKinds != nil {
		if r.table.reply.Mode == abi.Append {
			r.kind = abi.Insert
		}
		r.kinds = append(r.kinds[:r.out], r.kind)
	}
	r.out++
}

// run transforms a batch. The result, and the computed columns, are valid until the next.
func (t *Table) run(rows int, columns []*abi.Vector, kinds []abi.RowKind) *output {
	for _, c := range t.ins {
		if c.vec = columns[c.slot]; c.metadata {
			c.vec = columns[len(t.reply.Reads)+c.slot]
		}
		if c.valid = c.vec.Valid; c.load != nil && t.batchFunc == nil {
			c.load()
		}
	}
	for _, side := range t.sides {
		side.truncate(0)
	}
	r := &t.row
	*r = Row{table: t, inKinds: kinds, output: output{sources: slices.Grow(r.sources[:0], rows)[:rows], kinds: r.kinds[:0]}}
	if t.batchFunc != nil {
		return t.runBatch(rows)
	}
	t.alignOuts(0)
	if kinds == nil && !t.reply.Multiplies {
		t.runPlain(rows)
	}
	for ; r.in < rows; r.in++ {
		if kinds != nil {
			r.kind = kinds[r.in]
		}
		first := r.out
		t.settle(t.rowFunc(r), first)
	}
	t.alignOuts(r.out)
	if r.rows, r.sources = r.out, r.sources[:r.out]; kinds != nil {
		r.kinds = r.kinds[:r.out]
	}
	return &r.output
}

// runPlain is run's loop for the usual transform, with the least work for a kept row.
func (t *Table) runPlain(rows int) {
	r, rowFunc := &t.row, t.rowFunc
	for ; r.in < rows; r.in++ {
		err := rowFunc(r)
		if err != nil || r.err != nil {
			t.settle(err, r.out)
			continue
		}
		*(*int32)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(r.sources)), r.out*4)) = int32(r.in) // it has room for every row
		r.out++
	}
}

var errUndeclaredDrop = errors.New("the row function returned Drop, but the schema function did not call DropsRows")

// settle acts on the row function's verdict. The row's output began at first.
func (t *Table) settle(err error, first int) {
	r := &t.row
	if err == nil {
		err = r.err
	}
	switch r.err = nil; {
	case err == nil && !t.reply.Multiplies:
		r.emit()
		return
	case err == nil:
	case err != Drop && !errors.Is(err, Drop): //nolint:errorlint // the comparison spares a call
		r.out, r.errors = first, append(r.errors, rowError{r.in, err})
	case !t.reply.Drops && !t.reply.Multiplies:
		r.errors = append(r.errors, rowError{r.in, errUndeclaredDrop})
	default:
		r.out = first
	}
	for _, c := range t.outs {
		if c.vec.Len > r.out {
			c.vec.Truncate(r.out)
		}
	}
}

func (t *Table) alignOuts(rows int) {
	for _, c := range t.outs {
		c.align(rows)
	}
}
