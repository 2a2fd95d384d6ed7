package batch

import "github.com/millrace-project/millrace/abi"

// Slice returns the argument's rows from start to end.
func (a *Argument) Slice(start, end int) *Argument {
	part := &Argument{Rows: end - start, Columns: make([]*abi.Vector, len(a.Columns))}
	// A guest may read one column many times, which must not multiply the copies.
	cut := map[*abi.Vector]*abi.Vector{}
	for i, v := range a.Columns {
		if cut[v] == nil {
			cut[v] = v.Slice(start, end)
		}
		part.Columns[i] = cut[v]
	}
	if a.Kinds != nil {
		part.Kinds = a.Kinds[start:end]
	}
	return part
}

// Append adds the reply to the slice of arg that begins at start. r grows from
// Shape.Empty. The errors of part are left to the caller.
func (r *Reply) Append(part *Reply, arg *Argument, start int) {
	// Kinds are set for all rows or for none, so parts that set none get their sources'.
	inherit := func(from *Rows, start int) {
		for i := range from.Len {
			r.Kinds = append(r.Kinds, arg.Kinds[start+from.source(i)])
		}
	}
	switch {
	case part.Kinds != nil:
		if r.Kinds == nil {
			inherit(&r.Rows, 0)
		}
		r.Kinds = append(r.Kinds, part.Kinds...)
	case r.Kinds != nil:
		inherit(&part.Rows, start)
	}
	r.append(&part.Rows, start)
	for i, side := range r.Side {
		side.append(part.Side[i], start)
	}
	r.Bytes += part.Bytes
}

func (r *Rows) append(part *Rows, start int) {
	for i, v := range r.Columns {
		v.AppendRange(part.Columns[i], 0, part.Len)
	}
	for i := range part.Len {
		r.Sources = append(r.Sources, int32(start+part.source(i)))
	}
	r.Len += part.Len
}
