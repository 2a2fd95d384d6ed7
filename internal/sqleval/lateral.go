package sqleval

import (
	"cmp"
	"errors"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

// lateral is a LATERAL VIEW in its place.
type lateral struct {
	sqlsyntax.Lateral
	// input is what its array may refer to.
	input Scope
	// position is where its elements go: past the input's columns, or over the one of that name.
	position int
}

// Explode returns the scope of a query that has these views. A program compiled
// in it still takes the input's columns, but may give a row many times.
func (s Scope) Explode(views []sqlsyntax.Lateral) (Scope, error) {
	for _, view := range views {
		if s.Table == nil {
			s.Table = &catalog.Table{}
		}
		input := s
		input.view = nil
		p, err := input.Compile([]sqlsyntax.Expr{view.Array}, nil)
		if err != nil {
			return s, err
		}
		if t := p.Types[0]; t.Kind != catalog.Array {
			return s, sqlsyntax.Errorf(view.Array, "EXPLODE needs an ARRAY, not %s; SPLIT makes one from text, and CAST from JSON", typeName(t))
		}
		element := catalog.Column{Name: view.Column.Text, Type: p.Types[0].Fields[0].Type}
		columns, position := slices.Clone(s.Table.Columns), s.Table.Index(element.Name)
		if position < 0 {
			columns, position = append(columns, element), len(columns)
		} else {
			columns[position] = element
		}
		s.view = &lateral{view, s, position}
		s.viewNames = append(slices.Clip(s.viewNames), view.Alias.Text)
		s.Table, s.positions = &catalog.Table{ID: s.Table.ID, Columns: columns}, nil
	}
	return s, nil
}

// IsElement reports whether a column comes from a view, and not from the input.
func (s Scope) IsElement(position int) bool {
	for v := s.view; v != nil; v = v.input.view {
		if v.position == position {
			return true
		}
	}
	return false
}

// explosion is the first step of a program that has a view.
type explosion struct {
	// input gives the array, and then the columns that are carried to each of its elements.
	input   *Program
	carried []int
	view    *lateral
}

// readThrough makes p read the rows that a view gives.
func (p *Program) readThrough(view *lateral) error {
	x := &explosion{view: view}
	items := []sqlsyntax.Expr{view.Array}
	for _, position := range p.Reads {
		if position != view.position {
			x.carried = append(x.carried, position)
			items = append(items, sqlsyntax.NewColumn(view, view.input.Table.Columns[position].Name))
		}
	}
	input, err := view.input.Compile(items, nil)
	if err != nil {
		return err
	}
	x.input, p.explosion, p.Reads = input, x, input.Reads
	p.Clock, p.Random = p.Clock || input.Clock, p.Random || input.Random
	p.Aliases = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Aliases, input.Aliases))))
	return nil
}

var errExplodesTooFar = errors.New("EXPLODE would make more than 1 GiB of the batch; use smaller batches, or read fewer columns")

// evalExploded is Eval for a program that has a view.
func (p *Program) evalExploded(columns []*abi.Vector, rows int) Result {
	x := p.explosion
	in := x.input.Eval(columns, rows)
	elements, parents := x.elements(&in)
	exploded := make([]*abi.Vector, len(x.view.input.Table.Columns)+1)
	for k, position := range x.carried {
		exploded[position] = in.Vectors[k+1].Take(parents)
	}
	exploded[x.view.position] = elements
	r := p.evalRows(exploded, len(parents))
	for k, row := range r.Rows {
		r.Rows[k] = in.Rows[parents[row]]
	}
	for _, e := range r.Errors {
		in.Errors = append(in.Errors, RowError{int(in.Rows[parents[e.Row]]), e.Err})
	}
	return r.failing(in.Errors)
}

// elements returns the elements of in's arrays, and the place in it of each one's array.
func (x *explosion) elements(in *Result) (elements *abi.Vector, parents []int32) {
	arrays, spent := in.Vectors[0], 0
	elements = abi.NewVector(arrays.Children[0].Type, arrays.Children[0].Len)
	for row := range arrays.Len {
		start, end := 0, 0
		if !arrays.IsNull(row) {
			start, end = arrays.Range(row)
		}
		size := 16 // of its places in the lists of rows
		for _, v := range in.Vectors[1:] {
			size += v.Size(row, row+1)
		}
		if size*(end-start) > maxSpent-spent {
			in.Errors = append(in.Errors, RowError{int(in.Rows[row]), errExplodesTooFar})
			continue
		}
		spent += size * (end - start)
		if end > start {
			elements.AppendRange(arrays.Children[0], start, end)
		} else if x.view.Outer {
			elements.AppendNull()
		}
		for len(parents) < elements.Len {
			parents = append(parents, int32(row))
		}
	}
	return elements, parents
}

// failing returns r with the first of each input row's errors, and with no output of those rows.
func (r Result) failing(errs []RowError) Result {
	if len(errs) == 0 {
		return r
	}
	slices.SortStableFunc(errs, func(a, b RowError) int { return cmp.Compare(a.Row, b.Row) })
	out := Result{Rows: []int32{}, Errors: slices.CompactFunc(errs, func(a, b RowError) bool { return a.Row == b.Row })}
	var kept []int32
	for k, row := range r.Rows {
		_, failed := slices.BinarySearchFunc(out.Errors, int(row), func(e RowError, row int) int { return cmp.Compare(e.Row, row) })
		if !failed {
			kept, out.Rows = append(kept, int32(k)), append(out.Rows, row)
		}
	}
	for _, v := range r.Vectors {
		out.Vectors = append(out.Vectors, v.Take(kept))
	}
	return out
}
